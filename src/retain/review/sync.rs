//! A syncer's UPDATE, which is the one request in which local values are kept.

use super::next_baseline::{self, WithBaseline, with_our_entries};
use super::outcome::Outcome;
use super::reverted::find_reverted;
use super::takeover::review_takeover;
use crate::object::Object;
use crate::retain::baseline::Baseline;
use crate::retain::evidence::{Context, Evidence};
use crate::retain::manifest::Manifest;
use crate::retain::merge::draft::{Findings, Kept};
use crate::retain::ownership::settle::Settling;
use crate::retain::ownership::style::Style;
use crate::retain::plan::Plan;
use crate::retain::plan::problems::{Failure, Warning};
use crate::retain::plan::stages;
use crate::retain::rule::policy::ScriptError;
use crate::retain::validity::check::{Checked, Trial, Validity};
use crate::retain::write::Write;

const MAX_WARNINGS_OF_A_KIND: usize = 5;
const CUT_TOO_MUCH: &str = "the API server refuses this write once keep: Never has taken its fields out. Undo the local \
                            changes that need them, or correct the manifest";

#[derive(Clone, Copy, Default)]
pub struct SyncOptions<'o, 'a> {
    /// The API server's verdict on the merge, if an earlier review of this write asked for one.
    pub checked: Option<&'o Checked>,
    /// For `test` and `explain`: the hub's previous manifest, in place of the stored baseline.
    pub previous: Option<&'o Object<'a>>,
}

pub fn review_sync<'a>(write: Write<'_, 'a>, context: Context<'_>, options: SyncOptions<'_, 'a>) -> Outcome<'a> {
    // 1. Find the rules for this object, and its baseline.
    let mut evidence = Evidence::gather(write, context);
    let plan = Plan::new(&evidence);
    let covering = plan.covering(write);
    if let Some(previous) = options.previous {
        evidence.baseline = Baseline::of_manifest(&previous.body, &covering, &evidence.facts);
    }
    if evidence.facts.style == Style::Housekeeping && evidence.facts.is_taken_over() {
        return review_takeover(&plan, &covering, &evidence);
    }

    // 2. Work out the hub's manifest.
    evidence.fall_back_on_last_applied(&covering);
    let (desired, observed) = plan.readable_objects(write);
    let manifest = Manifest::of(&desired.body, &covering, &evidence);
    if let Some((baseline, covered)) = evidence.baseline.as_mut().zip(manifest.covered.as_ref()) {
        baseline.resolve_with(covered, write.observed, context.baseline_key);
    }
    let (evidence, facts) = (&evidence, &evidence.facts);

    // 3. Run the rules, and let kept values give way that would get the write refused.
    let mut staged = stages::run(&plan, evidence, &manifest, &desired.body, &observed);
    let trial = Trial { facts, without_local: &staged.without_local, cut_by: staged.cut_by.as_ref() };
    trial.give_way(&mut staged.draft, options.checked);
    if let Some(rule) = trial.cut_by.filter(|_| options.checked == Some(&Checked::ManifestRefused)) {
        // The API server's own 422 would make Flux's `force` delete the object.
        staged.failures.push(Failure { policy: rule.to_string(), error: ScriptError::new(CUT_TOO_MUCH), denies: true });
    }

    // 4. Write the next baseline, and make `managedFields` follow the kept values.
    let WithBaseline { body, warning } =
        next_baseline::after_sync(&covering, &plan, evidence, &manifest, &staged.draft);
    let settling = Settling { written: &desired.body, observed: &observed, result: &body };
    let settled = facts.settle(settling, &manifest.atomic_values_taken_along(facts));

    // 5. Say what was kept, what was lost, and whether the API server must check the result.
    let findings = &staged.draft.findings;
    let reverted = find_reverted(&settled, settling, findings, &plan, evidence, &manifest);
    let is_decided = options.checked.is_some() || staged.failures.iter().any(|failure| failure.denies);
    let validity =
        if is_decided { Validity::NeedsNoCheck } else { trial.validity(settling, &findings.kept, context.settings) };
    let warnings = plan.annotations.warnings.iter().cloned().chain(staged.warnings).chain(warning);
    let holds = next_baseline::holds(&findings.kept, &plan, &settled, facts);
    let managed_fields = with_our_entries(settled.managed_fields, &body, holds, evidence, &manifest);
    let warnings = warnings.chain(warnings_about(findings)).collect();
    let (kept, carried) = staged.draft.findings.kept.into_iter().partition(|kept| is_worth_reporting(kept, &manifest));
    Outcome {
        warnings,
        kept,
        carried,
        held_back_before: evidence.baseline.as_ref().map(|old| old.held_back.clone()).unwrap_or_default(),
        audited: staged.audited.into_iter().filter(|kept| is_worth_reporting(kept, &manifest)).collect(),
        landed: staged.draft.findings.landed,
        failures: staged.failures,
        reverted,
        validity,
        ..Outcome::between(facts, &desired, Object { body, managed_fields })
    }
}

/// A value that the write only carried along would have stayed without us. It is reported only if it is in conflict.
fn is_worth_reporting<'a>(kept: &Kept<'a>, manifest: &Manifest<'a>) -> bool {
    kept.is_held_back() || !manifest.carries(&kept.path)
}

fn warnings_about<'a>(findings: &Findings<'a>) -> impl Iterator<Item = Warning<'a>> {
    let gave_way =
        findings.gave_way.iter().map(|one| Warning::GaveWay { path: one.path.clone(), why: one.why.to_string() });
    gave_way.take(MAX_WARNINGS_OF_A_KIND)
}
