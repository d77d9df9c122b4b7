//! One review of a syncer's update: the manifest, the merge and its repairs, the check, the next baseline, ownership.

use super::baseline::{Baseline, update};
use super::check::{Check, Checked, Trial};
use super::draft::Findings;
use super::evidence::Evidence;
use super::manifest::{Manifest, News, Style, heard};
use super::marks::BASELINE;
use super::ownership::{Settling, Stripped, Stripping};
use super::plan::{Effort, Plan};
use super::rule::Named;
use super::stages::{self, Staged};
use super::write::changes_content;
use super::{Baselines, Outcome, Policies, Settings, Warning, Write, advice};
use crate::object::{Json, Object, Selection};

const MAX_WARNINGS_OF_A_KIND: usize = 5;

pub fn review<'a>(write: Write<'_, 'a>, settings: &Settings, policies: &Policies) -> Outcome<'a> {
    review_with(write, settings, policies, &Effort::full())
}

pub fn review_with<'a>(write: Write<'_, 'a>, settings: &Settings, policies: &Policies, effort: &Effort) -> Outcome<'a> {
    let mut evidence = Evidence::gather_with(write, settings, effort);
    let plan = Plan::new(&evidence, settings, policies, effort);
    let covering = plan.covering(&evidence);
    if let Some(previous) = write.previous {
        evidence.baseline = Baseline::of_manifest(previous, &covering, &evidence);
    }
    if evidence.style == Style::Housekeeping && evidence.ownership.is_taken_over() {
        return review_takeover(&plan, &covering, &evidence);
    }

    let (desired, observed) = readable(&plan, write);
    let manifest = plan.manifest(&desired.body, &covering, &evidence);
    if let Some((baseline, covered)) = evidence.baseline.as_mut().zip(manifest.covered.as_ref()) {
        baseline.resolve_with(covered, write);
    }
    let Staged { mut draft, hubs, mut audited, failures, mut warnings } =
        stages::run(&plan, &evidence, &manifest, &desired.body, &observed);

    let trial = Trial { schema: &evidence.schema, hubs: &hubs, stored: write.observed };
    // The API server stores any other write without its `managedFields` if they do not fit.
    let applied_owners = desired.managed_fields.as_ref().filter(|_| evidence.style == Style::Apply);
    trial.fit_into_etcd(&mut draft, applied_owners.map_or(0, Json::bytes));
    if let Some(Checked::GiveWay(losers)) = write.checked {
        trial.give_way(&mut draft, losers);
    }
    let update::Updated { body, warning } = update::after_sync(&covering, &plan, &evidence, &manifest, &draft);
    let mut findings = draft.findings;
    let is_new = write.checked.is_none()
        && findings.kept.iter().any(|kept| !kept.rule.is_builtin())
        && changes_content(&body, &observed);
    let check = match is_new && !failures.iter().any(|one| one.denies) {
        false => None,
        true if settings.skips_checks => Some(Check::default()),
        true => Some(trial.check(&body, &findings.kept)),
    };

    let settling = Settling { written: &desired.body, observed: &observed, result: &body };
    let settled = evidence.ownership.settle(settling, &evidence.ownership.taken_along(&manifest));
    let mut reverted = Vec::new();
    if !plan.annotations.skips_everything() {
        reverted = evidence.ownership.reverted(&settled, settling, evidence.style, &findings);
        advice::advise(&mut reverted, &plan, &evidence, &manifest, settling);
    }
    warnings.extend(warning.into_iter().chain(warnings_about(&findings)));
    // The write would have left these alone, so they are no news unless they hold a change back.
    for kept in [&mut findings.kept, &mut audited] {
        kept.retain(|kept| kept.is_held_back() || !manifest.carries(&kept.path));
    }

    let managed_fields = with_our_entries(settled.managed_fields, &body, &plan, &evidence, &manifest);
    let outcome = Outcome::between(&evidence.schema, &desired, Object { body, managed_fields });
    drop(covering);
    warnings.splice(0..0, plan.annotations.warnings);
    Outcome { kept: findings.kept, passed: findings.passed, audited, reverted, failures, warnings, check, ..outcome }
}

fn with_our_entries<'a>(
    managed_fields: Option<Json<'a>>,
    body: &Json<'a>,
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
    manifest: &Manifest<'a>,
) -> Option<Json<'a>> {
    let Evidence { write, ownership, .. } = evidence;
    // Housekeeping leaves a baseline that has missed a sync as it is, so it must still count as having missed one.
    let stays_stale = || manifest.news == News::Nothing && ownership.has_unreviewed_sync();
    if plan.settings.baselines == Baselines::ReadOnly || stays_stale() {
        return managed_fields;
    }
    let managed_fields = ownership.marked_as_reviewed(managed_fields, body, heard(evidence));
    let baseline = body.str_at(&["metadata", "annotations", BASELINE]);
    let is_new = baseline.is_some() && baseline != write.observed.annotation(BASELINE);
    if is_new && write.is_dry_run && plan.settings.syncers.caches_diffs(write.field_manager) {
        return ownership.with_baseline_applied(managed_fields);
    }
    managed_fields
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

/// Flux and Argo CD take over the fields of `kubectl`, so that their next apply removes them. Those that the rules
/// would keep then are given to a manager that they leave alone.
fn review_takeover<'a>(plan: &Plan<'_>, covering: &[Named<'_>], evidence: &Evidence<'_, 'a>) -> Outcome<'a> {
    let (desired, observed) = readable(plan, evidence.write);
    let ownership = &evidence.ownership;
    let Stripped { rest: next_write, removed } = ownership.strip(&desired.body, Stripping::TakenOver);
    let no_news = Manifest::default();
    let Staged { draft, failures, .. } = stages::run(plan, evidence, &no_news, &next_write, &observed);
    let mut result = draft.body;

    // An atomic list has one owner, so to keep one item or one removal in it is to keep that owner.
    let reach = reach_of_running_rules(plan, covering, &desired.body);
    for (path, value) in removed {
        let is_atomic = value.is_container() && path.list().is_none() && ownership.of(&path).are_atomic();
        if is_atomic && reach.reaches(&path, &desired.body) && path.find(&result).is_none() {
            result = path.insert(&result, value);
        }
    }
    let managed_fields =
        ownership.settle_takeover(Settling { written: &next_write, observed: &observed, result: &result });
    let is_adoption = evidence.baseline.is_none() && !covering.is_empty() && ownership.is_someone_elses();
    let body = match plan.settings.baselines {
        Baselines::ReadAndWrite if is_adoption => update::awaiting_adoption(&desired.body, evidence),
        _ => desired.body.clone(),
    };
    let managed_fields = with_our_entries(managed_fields, &body, plan, evidence, &no_news);
    Outcome { failures, ..Outcome::between(&evidence.schema, &desired, Object { body, managed_fields }) }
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

fn warnings_about<'a>(findings: &Findings<'a>) -> impl Iterator<Item = Warning<'a>> {
    let gave_way =
        findings.gave_way.iter().map(|one| Warning::GaveWay { path: one.path.clone(), why: one.why.to_string() });
    let unclear = findings.unclear.iter().cloned().map(Warning::UnclearItems);
    gave_way.take(MAX_WARNINGS_OF_A_KIND).chain(unclear.take(MAX_WARNINGS_OF_A_KIND))
}
