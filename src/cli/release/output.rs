//! What a release did, or in a dry run would do.

use std::io::{self, Write};

use crate::cli::terminal::{BAD, BOLD, DIM, DiffLines, GOOD, plain, write_difference};
use crate::drift::differences::{Difference, HubValue};
use crate::drift::release::ReleaseResult;
use crate::object::Object;
use crate::retain::rule::{Builtin, RuleId};
use crate::telemetry::report::object_name;

pub struct Output<W> {
    pub out: W,
    pub is_dry_run: bool,
}

impl<W: Write> Output<W> {
    pub fn handed_back(
        &mut self,
        object: &Object<'_>,
        chosen: &[Difference<'_>],
        results: &[ReleaseResult],
    ) -> io::Result<()> {
        let legend = if chosen.is_empty() { "" } else { " (- hub, + local)" };
        writeln!(self.out, "{BOLD}{}{BOLD:#}{DIM}{legend}{DIM:#}", plain(&object_name(object)))?;
        if chosen.is_empty() {
            writeln!(self.out, "  there is nothing to hand back")?;
        }
        for (difference, result) in chosen.iter().zip(results) {
            let (style, verb) = match result {
                _ if !result.is_handed_back() => (BAD, "cannot be handed back"),
                _ if self.is_dry_run => (GOOD, "would be handed back"),
                _ => (GOOD, "handed back"),
            };
            writeln!(self.out, "  {style}{verb}:{style:#} {}", plain(&difference.path.to_string()))?;
            if let Some(why) = explanation(result, &difference.hub) {
                writeln!(self.out, "    {}", plain(&why))?;
                continue;
            }
            let minus = if let HubValue::Is(value) = &difference.hub { Some(value) } else { None };
            let sides = DiffLines { minus, plus: difference.local.as_ref() };
            write_difference(&mut self.out, object.kind(), &difference.path, sides)?;
        }
        Ok(())
    }

    /// What a release with no path passes over.
    pub fn left_alone(&mut self, others: &[Difference<'_>]) -> io::Result<()> {
        for difference in others {
            let why = match &difference.rule {
                Some(rule) => rule.to_string(),
                None => {
                    format!("set by {}, and no rule keeps it", difference.manager.as_deref().unwrap_or("a controller"))
                }
            };
            writeln!(self.out, "  {DIM}{}{DIM:#}", plain(&format!("left alone: {} ({why})", difference.path)))?;
        }
        Ok(())
    }
}

/// `None` where the diff says it all.
fn explanation(result: &ReleaseResult, hub: &HubValue<'_>) -> Option<String> {
    Some(match result {
        ReleaseResult::Written => return None,
        ReleaseResult::HandedOver if *hub == HubValue::Digest => {
            "the baseline has only a digest of the hub's value, which lands with the syncer's next write".into()
        }
        ReleaseResult::HandedOver => {
            "the hub's current value is not certain here, and lands with the syncer's next write".into()
        }
        ReleaseResult::KeptBy(RuleId::Builtin(Builtin::Replicas)) => {
            "the label resourcetemplate.karmada.io/retain-replicas or an autoscaler keeps it; \
             set that label to \"false\" on the hub"
                .into()
        }
        ReleaseResult::KeptBy(rule) => {
            format!("{rule} keeps it whoever set it; edit it here, or name {rule} in kube-retain.dev/skip on the hub")
        }
        ReleaseResult::Inseparable => "the list or map around it is atomic, with one owner; release all of that".into(),
        ReleaseResult::NeverPatched => {
            "the syncer's patches would not remove it, and the hub may have it by now; if not, remove it yourself"
                .into()
        }
        ReleaseResult::NoSyncer => {
            "no syncer owns a field of the object; name its manager with --syncer-manager".into()
        }
    })
}
