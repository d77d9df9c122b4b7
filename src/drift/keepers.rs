//! Which rule would keep a difference at the next sync. The answer comes from running the rules, as a review does.

use std::collections::HashMap;

use super::differences::{Difference, HubValue};
use super::release::values::with_hub_values;
use crate::object::{Fingerprint, Json};
use crate::retain::evidence::StoredObject;
use crate::retain::manifest::Manifest;
use crate::retain::merge::draft::{Draft, Kept};
use crate::retain::plan::{Plan, stages};
use crate::retain::rule::RuleId;

/// What today's rules make of one write.
pub struct Keepers<'a> {
    result: Json<'a>,
    at: HashMap<Fingerprint, Vec<Kept<'a>>>,
    /// For each map or list around a kept field, one rule that keeps something in it.
    inside: HashMap<Fingerprint, RuleId>,
}

impl<'a> Keepers<'a> {
    pub fn of(StoredObject { object, evidence }: &StoredObject<'_, 'a>, written: &Json<'a>) -> Self {
        let Draft { body, findings } =
            stages::run(&Plan::new(evidence), evidence, &Manifest::default(), written, &object.body).draft;
        let mut keepers = Self { result: body, at: HashMap::new(), inside: HashMap::new() };
        for kept in findings.kept {
            keepers.inside.extend(kept.path.outward().skip(1).map(|around| (around.fingerprint(), kept.rule.clone())));
            keepers.at.entry(kept.path.fingerprint()).or_default().push(kept);
        }
        keepers
    }

    pub fn rule_for(&self, Difference { path, local, .. }: &Difference<'a>) -> Option<RuleId> {
        // Items with no key share a fingerprint, and their values tell them apart.
        let is_this_one = |kept: &&Kept<'a>| !path.goes_by_position() || kept.value == *local;
        if let Some(kept) = self.at.get(&path.fingerprint()).into_iter().flatten().find(is_this_one) {
            return Some(kept.rule.clone());
        }
        // A rule for more or for less than this field counts only if the field comes out as it is now.
        let around = path.outward().skip(1).find_map(|around| self.at.get(&around.fingerprint())?.first());
        let rule = around.map(|kept| &kept.rule).or_else(|| self.inside.get(&path.fingerprint()));
        rule.filter(|_| path.goes_by_position() || path.find(&self.result) == local.as_ref()).cloned()
    }
}

/// Names the rule that would keep each difference if the hub sent its last manifest again. A baseline cannot say that:
/// the policy that it was written for may have been narrowed or deleted since.
pub(super) fn name_keepers<'a>(stored: &StoredObject<'_, 'a>, differences: &mut [Difference<'a>]) {
    // The others have their rule from a trial of a write that lacks them, and no better write is known.
    let is_open =
        |one: &Difference<'a>| one.rule.as_ref().is_none_or(|rule| !rule.is_builtin() && one.hub != HubValue::Unknown);
    let Some(baseline) = stored.evidence.baseline.as_ref().filter(|_| differences.iter().any(is_open)) else { return };
    let as_written = |one: &Difference<'a>| {
        let value = match &one.hub {
            HubValue::Is(value) => Some(value),
            HubValue::Digest => one.path.find(&baseline.hub),
            HubValue::Absent | HubValue::Unknown => None,
        };
        Difference { hub: value.cloned().map_or(HubValue::Absent, HubValue::Is), ..one.clone() }
    };
    let undone: Vec<_> = differences.iter().map(as_written).collect();
    let keepers = Keepers::of(stored, &with_hub_values(&stored.evidence, &undone, &[]));
    for one in differences.iter_mut().filter(|one| is_open(one)) {
        one.rule = keepers.rule_for(one);
    }
}
