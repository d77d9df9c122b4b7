//! Flux and Argo CD rewrite `managedFields` to take over what `kubectl` has set, so that their next apply removes it.
//!
//! The patch changes no value, but it erases the evidence of who set what. So the fields that a rule would keep get an
//! owner that the syncer leaves alone, such as `kept-for-kubectl-edit`.

use super::next_baseline::{stored_in, with_our_entries};
use super::outcome::Outcome;
use crate::object::{Json, Object, Selection};
use crate::retain::baseline::Baseline;
use crate::retain::evidence::Evidence;
use crate::retain::manifest::Manifest;
use crate::retain::ownership::marker::Holds;
use crate::retain::ownership::settle::Settling;
use crate::retain::ownership::strip::{Stripped, Stripping};
use crate::retain::plan::Plan;
use crate::retain::plan::stages::{self, Staged};
use crate::retain::rule::Named;
use crate::retain::rule::settings::Baselines;

pub fn review_takeover<'a>(plan: &Plan<'_>, covering: &[Named<'_>], evidence: &Evidence<'_, 'a>) -> Outcome<'a> {
    let facts = &evidence.facts;
    let (desired, observed) = plan.readable_objects(facts.write);
    let Stripped { rest: next_write, removed } = facts.strip(&desired.body, Stripping::TakenOver);
    let no_manifest = Manifest::default();
    let Staged { draft, failures, .. } = stages::run(plan, evidence, &no_manifest, &next_write, &observed);

    // An atomic list has one owner, so one kept item or one kept removal in it needs that owner for the whole list.
    let reach = reach_of_running_rules(plan, covering, &desired.body);
    let mut result = draft.body;
    for (path, value) in removed {
        let is_atomic = value.is_container() && path.list().is_none() && facts.owners(&path).are_atomic();
        if is_atomic && reach.reaches(&path, &desired.body) && path.find(&result).is_none() {
            result = path.insert(&result, value);
        }
    }
    let managed_fields = facts.settle_takeover(Settling { written: &next_write, observed: &observed, result: &result });

    // After Flux takes over kubectl's fields, the object looks synced. Flag it, so that its first apply still counts as
    // an adoption.
    let is_adoption = evidence.baseline.is_none() && !covering.is_empty() && facts.was_never_synced();
    let body = match evidence.context.settings.baselines {
        Baselines::ReadAndWrite if is_adoption => {
            stored_in(&desired.body, &Baseline::awaiting_adoption(), evidence).body
        }
        Baselines::ReadAndWrite | Baselines::ReadOnly | Baselines::Off => desired.body.clone(),
    };
    let managed_fields = with_our_entries(managed_fields, &body, Holds::NothingKept, evidence, &no_manifest);
    Outcome { failures, ..Outcome::between(facts, &desired, Object { body, managed_fields }) }
}

/// All that the rules without a `fieldManager` could select. If that costs too much, their policy has failed already.
fn reach_of_running_rules(plan: &Plan<'_>, covering: &[Named<'_>], body: &Json<'_>) -> Selection {
    let mut reach = Selection::default();
    let mut running =
        covering.iter().filter(|named| !plan.annotations.skips(&named.id) && named.rule.managers.is_none());
    let effort = plan.context.effort;
    let _ = effort.spend_on(|budget| running.try_for_each(|named| named.rule.path.add_reach(body, budget, &mut reach)));
    reach
}
