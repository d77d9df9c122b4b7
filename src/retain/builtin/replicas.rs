//! The replica count stays where a label, or an autoscaler, hands scaling to this cluster.

use std::cmp::Ordering;
use std::sync::LazyLock;

use crate::object::quantity::Quantity;
use crate::object::{FieldPath, Json, Object, Path};
use crate::retain::decide::{Origin, Reason};
use crate::retain::evidence::Evidence;
use crate::retain::marks::KarmadaKeys;
use crate::retain::rule::Spelling;
use crate::retain::write::Autoscaler;
use crate::retain::{Keep, Rule};

const LABEL: &str = "resourcetemplate.karmada.io/retain-replicas";
const LABEL_FIELD: &[&str] = &["metadata", "labels", LABEL];
pub const COUNT: &[&str] = &["spec", "replicas"];

static KEEP_COUNT: LazyLock<Rule> = LazyLock::new(|| Rule::builtin(Path::of(COUNT), Keep::Always));
static KEEP_LABEL: LazyLock<Rule> = LazyLock::new(|| Rule::builtin(Path::of(LABEL_FIELD), Keep::Always));
/// What the baseline of an autoscaled workload covers.
pub static AUTOSCALED: LazyLock<Rule> =
    LazyLock::new(|| Rule { spelling: Spelling::of(COUNT.join(".")), ..Rule::builtin(Path::of(COUNT), Keep::IfLocal) });

/// The rules to apply, or why the write's count lands.
pub(super) fn rules<'a>(written: &Json<'a>, evidence: &Evidence<'_, 'a>) -> Result<Vec<&'static Rule>, Reason> {
    let write = evidence.write;
    let (count, Some(observed)) = (written.at(COUNT), write.observed.body.at(COUNT)) else { return Ok(Vec::new()) };
    let was_labelled = write.observed.label(LABEL) == Some("true");
    let label_is_local = || evidence.ownership.origin(&FieldPath::of(LABEL_FIELD), None) != Origin::Hub;
    match (written.str_at(LABEL_FIELD), write.autoscaler) {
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
    let path = FieldPath::of(COUNT);
    let baseline = evidence.baseline.as_ref().filter(|one| one.was_written_for(&AUTOSCALED) && !one.has_unknown(&path));
    let hubs_last =
        baseline.and_then(|one| one.hub.at(COUNT).cloned().or_else(|| evidence.schema.at(&path).default(None)));
    if written == Some(&zero) {
        Err(Reason::ScaledToZero)
    } else if hubs_last.as_ref().is_some_and(is_above) && is_above(observed) {
        Err(Reason::CapacityMoves)
    } else if *observed == zero && autoscaler == Autoscaler::StopsAtZero {
        Err(Reason::StuckAtZero)
    } else {
        Ok(())
    }
}

/// Whether Karmada itself puts the member's count into its write: for a Deployment that is labelled on the hub.
pub fn is_kept_by_karmada(object: &Object<'_>) -> bool {
    object.kind() == "Deployment"
        && object.label(LABEL) == Some("true")
        && KarmadaKeys::of(object).is_some_and(|keys| keys.include(&FieldPath::of(LABEL_FIELD)))
}
