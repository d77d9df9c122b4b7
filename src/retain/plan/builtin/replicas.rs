//! The replica count stays where a label, or an autoscaler, hands scaling to this cluster.

use std::cmp::Ordering;
use std::sync::LazyLock;

use crate::object::quantity::Quantity;
use crate::object::{FieldPath, Json, Path, REPLICAS};
use crate::retain::evidence::{Autoscaler, Evidence};
use crate::retain::rule::decide::{Origin, Reason};
use crate::retain::rule::keep::Keep;
use crate::retain::rule::{Rule, Spelling};
use crate::retain::write::karmada::{RETAIN_REPLICAS, RETAIN_REPLICAS_FIELD};

static KEEP_COUNT: LazyLock<Rule> = LazyLock::new(|| Rule::builtin(Path::of(REPLICAS), Keep::Always));
static KEEP_LABEL: LazyLock<Rule> = LazyLock::new(|| Rule::builtin(Path::of(RETAIN_REPLICAS_FIELD), Keep::Always));
/// What the baseline of an autoscaled workload covers.
pub static AUTOSCALED: LazyLock<Rule> = LazyLock::new(|| Rule {
    spelling: Spelling::of(REPLICAS.join(".")),
    ..Rule::builtin(Path::of(REPLICAS), Keep::IfLocal)
});

/// The rules to apply, or why the write's count lands.
pub(super) fn rules<'a>(written: &Json<'a>, evidence: &Evidence<'_, 'a>) -> Result<Vec<&'static Rule>, Reason> {
    let write = evidence.facts.write;
    let (count, Some(observed)) = (written.at(REPLICAS), write.observed.body.at(REPLICAS)) else {
        return Ok(Vec::new());
    };
    let was_labelled = write.observed.label(RETAIN_REPLICAS) == Some("true");
    let label_is_local = || evidence.facts.origin(&FieldPath::of(RETAIN_REPLICAS_FIELD), None) != Origin::Hub;
    match (written.str_at(RETAIN_REPLICAS_FIELD), evidence.context.autoscaler) {
        (None, _) if was_labelled && label_is_local() => Ok(vec![&KEEP_COUNT, &KEEP_LABEL]),
        _ if count == Some(observed) => Ok(Vec::new()),
        (Some("true"), _) => Ok(vec![&KEEP_COUNT]),
        (Some(_), _) => Err(Reason::LabelSaysNo),
        (None, Some(autoscaler)) => autoscaled(autoscaler, count, observed, evidence).map(|()| vec![&*KEEP_COUNT]),
        (None, None) if was_labelled => Err(Reason::LabelRemoved),
        (None, None) => Err(Reason::NoLabel),
    }
}

fn autoscaled<'a>(
    autoscaler: Autoscaler,
    written: Option<&Json<'a>>,
    observed: &Json<'a>,
    evidence: &Evidence<'_, 'a>,
) -> Result<(), Reason> {
    let zero = Json::Number(0.into());
    let is_above = |other: &Json<'a>| {
        let counts = written.and_then(Quantity::of).zip(Quantity::of(other));
        counts.is_some_and(|(written, other)| written.compare(other) == Ordering::Greater)
    };
    let path = FieldPath::of(REPLICAS);
    let baseline = evidence.baseline.as_ref().filter(|one| one.was_written_for(&AUTOSCALED) && !one.has_unknown(&path));
    let previous_count = baseline
        .and_then(|one| one.hub.at(REPLICAS).cloned().or_else(|| evidence.facts.schema.at(&path).default(None)));
    if written == Some(&zero) {
        Err(Reason::ScaledToZero)
    } else if previous_count.as_ref().is_some_and(is_above) && is_above(observed) {
        Err(Reason::CapacityMoves)
    } else if *observed == zero && autoscaler == Autoscaler::StopsAtZero {
        Err(Reason::StuckAtZero)
    } else {
        Ok(())
    }
}
