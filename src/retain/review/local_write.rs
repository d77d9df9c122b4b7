//! An UPDATE by anyone but a syncer. Its values always land, but it must not alter the baseline.
//!
//! `kubectl rollout undo`, for one, copies an old baseline back from a ReplicaSet, and `kubectl replace` drops it.

use super::next_baseline::{room_for_baseline, with_baseline, with_stored_baseline};
use super::outcome::Outcome;
use crate::object::{Json, Object};
use crate::retain::baseline::text::only_moves_toward_the_object;
use crate::retain::evidence::{Context, StoredObject};
use crate::retain::manifest::Manifest;
use crate::retain::ownership::Facts;
use crate::retain::ownership::marker::Holds;
use crate::retain::ownership::settle::Settling;
use crate::retain::plan::Plan;
use crate::retain::plan::problems::Warning;
use crate::retain::rule::settings::Baselines;
use crate::retain::write::Write;
use crate::retain::write::marks::{BASELINE, RELEASE_MANAGER};

pub fn review_local_write<'a>(write: Write<'_, 'a>, context: Context<'_>) -> Outcome<'a> {
    let Write { desired, observed, .. } = write;
    let facts = &Facts::of_write(write, &context.settings.syncers);
    let outcome = |result| Outcome::between(facts, desired, result);
    let without_baseline = || Object { body: with_baseline(&desired.body, None), ..desired.clone() };
    // The Deployment controller copies a Deployment's annotations to its ReplicaSet, and would fight us over them.
    if context.settings.baselines != Baselines::ReadAndWrite || observed.kind() == "ReplicaSet" {
        return outcome(desired.clone());
    }
    let Some(stored) = observed.annotation(BASELINE) else {
        return outcome(with_first_baseline(facts, context).unwrap_or_else(without_baseline));
    };
    // Anyone can write under the name of `kube-retain release`, so its edit is verified.
    let is_released =
        |text: &str| write.field_manager == Some(RELEASE_MANAGER) && only_moves_toward_the_object(stored, text, facts);
    if desired.annotation(BASELINE).is_some_and(|text| text == stored || is_released(text)) {
        return outcome(desired.clone());
    }
    if stored.len() > room_for_baseline(&desired.body, facts) {
        return Outcome { warnings: vec![Warning::NoBaseline], ..outcome(without_baseline()) };
    }
    let body = with_stored_baseline(&desired.body, facts);
    let settling = Settling { written: &desired.body, observed: &observed.body, result: &body };
    let managed_fields = facts.settle(settling, &[]).managed_fields;
    outcome(Object { body, managed_fields })
}

/// An object that was last synced before a rule covered it has no baseline. It gets one here, from what the syncer owns
/// before this write changes that. Otherwise a local removal could never be told from an addition on the hub.
fn with_first_baseline<'a>(facts: &Facts<'_, 'a>, context: Context<'_>) -> Option<Object<'a>> {
    let Write { desired, observed, .. } = facts.write;
    let stored = Some(StoredObject::new(observed, context)).filter(StoredObject::is_synced)?;
    let before = &stored.evidence;
    let plan = Plan::new(before);
    let covering = Some(plan.covering(before.facts.write)).filter(|rules| !rules.is_empty())?;
    let manifest = Manifest::from_ownership(&covering, &stored)?;
    let first = manifest.as_baseline(&covering, &plan.annotations.from_hub)?;
    let (text, _) = first.write(&before.facts, context.baseline_key, room_for_baseline(&desired.body, facts))?;
    let body = with_baseline(&desired.body, Some(Json::String(text.into())));
    let managed_fields = before.facts.marked_as_reviewed(desired.managed_fields.clone(), &body, Holds::NothingKept);
    Some(Object { body, managed_fields })
}
