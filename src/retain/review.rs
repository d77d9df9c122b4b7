//! One review of a syncer's update, from the evidence to the patch.

use super::baseline::Baseline;
use super::draft::Findings;
use super::evidence::Evidence;
use super::ownership::{Sides, Stripped, Stripping};
use super::plan::{Effort, Plan};
use super::rule::Named;
use super::stages::{self, Staged};
use super::walk::{self, Selected, Versions};
use super::write::Style;
use super::{Outcome, Policies, Remedy, Reverted, RuleId, Settings, Warning, Write, guard, together, upkeep, word};
use crate::object::{Json, Object, Place, Selection};

/// For how many reverted fields a line of the keep annotation is tried. Each try is a walk.
const MAX_ADVISED: usize = 8;
const MAX_WARNINGS_OF_A_KIND: usize = 5;

pub fn review<'a>(write: Write<'_, 'a>, settings: &Settings, policies: &Policies) -> Outcome<'a> {
    review_with(write, settings, policies, &Effort::full())
}

pub fn review_with<'a>(write: Write<'_, 'a>, settings: &Settings, policies: &Policies, effort: &Effort) -> Outcome<'a> {
    let mut evidence = Evidence::gather(write, settings);
    let plan = Plan::new(&evidence, settings, policies, effort);
    let covering = plan.covering(&evidence);
    if let Some(previous) = write.previous {
        evidence.baseline = Baseline::of_manifest(previous, &covering);
    }
    if evidence.style == Style::Housekeeping && evidence.ownership.is_taken_over() {
        return review_takeover(&plan, &covering, &evidence);
    }

    let (desired, observed) = readable(&plan, write);
    let written = word::without_withdrawn(&desired.body, &covering, &plan, &evidence);
    let Staged { draft, audited, failures, mut warnings } = stages::run(&plan, &evidence, &written, &observed);

    let next = upkeep::next_baseline(&covering, &plan, &evidence, &written, &draft);
    let body = next.body;
    let findings = draft.findings;
    warnings.extend(next.warning);

    let sides = Sides { written: &desired.body, observed: &observed, result: &body };
    let settled = evidence.ownership.settle(sides, &next.still_local);
    let mut reverted = Vec::new();
    if !plan.annotations.skips_everything() {
        reverted = evidence.ownership.reverted(&settled, sides, evidence.style, &findings);
        advise(&mut reverted, &plan, &evidence, sides);
    }
    warnings.extend(warnings_about(&findings));

    let outcome = Outcome::between(&desired, Object { body, managed_fields: settled.managed_fields });
    drop(covering);
    warnings.splice(0..0, plan.annotations.warnings);
    Outcome { kept: findings.kept, passed: findings.passed, audited, reverted, failures, warnings, ..outcome }
}

/// The write and the observed body. Their `status` is read only if a rule or a script may look at it.
fn readable<'a>(plan: &Plan<'_>, write: Write<'_, 'a>) -> (Object<'a>, Json<'a>) {
    let mut rules = plan.users_rules();
    if rules.any(|named| named.rule.path.may_read_status()) || plan.policies.iter().any(|one| one.script().is_some()) {
        (Object { body: write.desired.full_body(), ..write.desired.clone() }, write.observed.full_body())
    } else {
        (write.desired.clone(), write.observed.body.clone())
    }
}

/// Flux takes over the fields of `kubectl`, so that its next apply removes them. Those that the rules would
/// keep then are given to a manager that Flux leaves alone.
fn review_takeover<'a>(plan: &Plan<'_>, covering: &[Named<'_>], evidence: &Evidence<'_, 'a>) -> Outcome<'a> {
    let (desired, observed) = readable(plan, evidence.write);
    let Stripped { rest: next_write, removed } = evidence.ownership.strip(&desired.body, Stripping::TakenOver);
    let mut result = stages::run(plan, evidence, &next_write, &observed).draft.body;

    // Of a value that is owned whole, a rule may keep a mere part, or a removal. That takes the owner of all of it.
    let reach = reach_of_running_rules(plan, covering, &desired.body);
    for (place, value) in removed {
        let is_one_container =
            value.is_container() && place.list().is_none() && evidence.ownership.of(&place).are_of_a_whole();
        if is_one_container && reach.reaches(&place, &desired.body) && place.find(&result).is_none() {
            result = place.insert(&result, value);
        }
    }
    let sides = Sides { written: &next_write, observed: &observed, result: &result };
    let managed_fields = evidence.ownership.settle_takeover(sides);
    Outcome::between(&desired, Object { body: desired.body.clone(), managed_fields })
}

/// All that the rules for anyone's changes could select. If that costs too much, the policy has failed already.
fn reach_of_running_rules(plan: &Plan<'_>, covering: &[Named<'_>], body: &Json<'_>) -> Selection {
    let mut reach = Selection::default();
    let mut running =
        covering.iter().filter(|named| !plan.annotations.skips(&named.id) && named.rule.managers.is_none());
    let _ = plan
        .effort
        .spend_on(|budget| running.try_for_each(|named| named.rule.path.add_reach(body, budget, &mut reach)));
    reach
}

/// Advice is only given where it is seen to work.
fn advise<'a>(reverted: &mut [Reverted<'a>], plan: &Plan<'_>, evidence: &Evidence<'_, 'a>, sides: Sides<'_, 'a>) {
    let mut open = reverted.iter_mut().filter(|one| one.remedy == Remedy::Unknown).take(MAX_ADVISED).peekable();
    if open.peek().is_none() {
        return;
    }
    let source = guard::for_rules(sides.observed, sides.result, &evidence.ownership);
    let versions = Versions { written: sides.result, observed: &source, baseline: evidence.baseline.as_ref() };
    let keeps = |named: Named<'_>, place: &Place<'a>| {
        let Ok(selected) = plan.effort.spend_on(|budget| Selected::all([named], versions, budget)) else {
            return false;
        };
        let mut draft = walk::merge(&selected, versions, evidence);
        together::mend(&mut draft, &RuleId::KeepAnnotation, sides.result, sides.observed);
        place.find(&draft.body) == place.find(sides.observed)
    };
    for one in open {
        let Some(rule) = &plan.annotations.with_line(&one.place.to_string()) else { continue };
        if keeps(Named { id: RuleId::KeepAnnotation, rule }, &one.place) {
            one.remedy = Remedy::KeepLine;
        } else if keeps(Named { id: RuleId::Policy("".into()), rule }, &one.place) {
            one.remedy = Remedy::Policy;
        }
    }
}

fn warnings_about<'a>(findings: &Findings<'a>) -> impl Iterator<Item = Warning<'a>> {
    let gave_way = findings.gave_way.iter().map(|one| Warning::GaveWay { place: one.place.clone(), why: one.why });
    let unclear = findings.unclear.iter().cloned().map(Warning::UnclearItems);
    gave_way.take(MAX_WARNINGS_OF_A_KIND).chain(unclear.take(MAX_WARNINGS_OF_A_KIND))
}
