//! What would have kept a value that a write overwrote. Advice is only given where it is seen to work.

use super::reverted::{Remedy, Reverted};
use crate::object::{FieldPath, REPLICAS};
use crate::retain::evidence::Evidence;
use crate::retain::manifest::Manifest;
use crate::retain::merge::{Merge, never};
use crate::retain::ownership::settle::Settling;
use crate::retain::plan::Plan;
use crate::retain::rule::guard;
use crate::retain::rule::{Named, RuleId};
use crate::retain::validity::repair::repair;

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
        let source = guard::for_rules(observed, result, evidence.facts.write.observed);
        let merge = Merge::new(evidence, manifest, source, [named.rule]);
        let Ok(selected) = plan.context.effort.spend_on(|budget| merge.select([named], budget)) else {
            return false;
        };
        let mut draft = merge.run(&selected, result);
        repair(&mut draft, &RuleId::KeepAnnotation, &evidence.facts, result, observed);
        path.find(&draft.body) == path.find(observed)
    };
    let forbidden = plan.forbidden(evidence.facts.write);
    for one in reverted.iter_mut().filter(|one| one.remedy == Remedy::Unknown).take(MAX_ADVISED) {
        if let Some(rule) = forbidden.rule_for(&one.path, observed) {
            one.remedy = Remedy::Nothing(never::why(rule));
            continue;
        }
        // A keep line for an autoscaled count would also keep out the replicas that a failover sends here.
        if one.path.is(REPLICAS) && evidence.facts.is_autoscaled() {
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
