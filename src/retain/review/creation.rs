//! A syncer's CREATE. There is nothing local to keep yet, so the object only gets its first baseline.

use super::next_baseline::{self, WithBaseline};
use super::outcome::Outcome;
use crate::object::Object;
use crate::retain::evidence::{Context, Evidence};
use crate::retain::manifest::Manifest;
use crate::retain::merge::draft::Draft;
use crate::retain::ownership::marker::Holds;
use crate::retain::plan::Plan;
use crate::retain::write::Write;

pub fn review_creation<'a>(write: Write<'_, 'a>, context: Context<'_>) -> Outcome<'a> {
    let evidence = Evidence::gather(write, context);
    let (facts, desired) = (&evidence.facts, write.desired);
    let plan = Plan::new(&evidence);
    let covering = plan.covering(write);
    let manifest = Manifest::of(&desired.body, &covering, &evidence);
    let WithBaseline { body, warning } =
        next_baseline::after_sync(&covering, &plan, &evidence, &manifest, &Draft::new(desired.body.clone()));
    let managed_fields = facts.marked_as_reviewed(desired.managed_fields.clone(), &body, Holds::NothingKept);
    Outcome {
        warnings: plan.annotations.warnings.iter().cloned().chain(warning).collect(),
        ..Outcome::between(facts, desired, Object { body, managed_fields })
    }
}
