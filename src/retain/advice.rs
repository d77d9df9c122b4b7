//! What would have kept a value that a write overwrote. Advice is only given where it is seen to work.

use super::builtin::replicas;
use super::evidence::Evidence;
use super::manifest::Manifest;
use super::merge::Merge;
use super::ownership::Settling;
use super::plan::Plan;
use super::repair::repair;
use super::rule::Named;
use super::{Remedy, Reverted, RuleId, guard};
use crate::object::FieldPath;

/// For how many reverted fields a line of the keep annotation is tried. Each try is a merge.
const MAX_ADVISED: usize = 8;

pub fn advise<'a>(
    reverted: &mut [Reverted<'a>],
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
    manifest: &Manifest<'a>,
    Settling { observed, result, .. }: Settling<'_, 'a>,
) {
    let keeps = |named: Named<'_>, path: &FieldPath<'a>| {
        let source = guard::for_rules(observed, result, &evidence.ownership);
        let merge = Merge::new(evidence, manifest, source, &[named.rule], plan.effort);
        let Ok(selected) = plan.effort.spend_on(|budget| merge.select([named], result, budget)) else { return false };
        let mut draft = merge.run(&selected, result);
        repair(&mut draft, &RuleId::KeepAnnotation, &evidence.schema, result, observed);
        path.find(&draft.body) == path.find(observed)
    };
    for one in reverted.iter_mut().filter(|one| one.remedy == Remedy::Unknown).take(MAX_ADVISED) {
        // A rule for the count would also keep out the replicas that a failover sends here.
        if one.path.is(replicas::COUNT) && evidence.ownership.is_autoscaled() {
            one.remedy = Remedy::RetainAutoscaled;
            continue;
        }
        let Some(rule) = &plan.annotations.with_line(&one.path.to_string()) else { continue };
        if keeps(Named { id: RuleId::KeepAnnotation, rule }, &one.path) {
            one.remedy = Remedy::KeepLine;
        } else if keeps(Named { id: RuleId::Policy("".into()), rule }, &one.path) {
            one.remedy = Remedy::Policy;
        }
    }
}
