//! What the API server sends to the webhook, and what it does when there is no answer.

use super::findings::{Finding, failure, note, ok};
use crate::cli::installation::Installation;
use crate::cli::serve::Mode;
use crate::cluster::registration::{BASELINE_WEBHOOK, DRY_RUNS_WEBHOOK, is_switched_off};
use crate::retain::rule::settings::Baselines;

const RESTORE: &str = "Run helm upgrade to restore the configuration.";

pub fn check(installation: &Installation) -> Vec<Finding> {
    let registration = &installation.registration;
    let resources = registration.update_rules().flat_map(|rule| rule.resources.iter().flatten());
    let mut seen = std::collections::HashSet::new();
    let resources: Vec<_> = resources.map(String::as_str).filter(|resource| seen.insert(*resource)).collect();
    if resources.is_empty() {
        return vec![failure("the webhook is sent no updates", RESTORE)];
    }
    let mut findings = vec![ok(format!("the webhook is sent updates of {}", resources.join(", ")))];
    if installation.flags.as_ref().is_some_and(|flags| flags.mode == Mode::Audit) {
        findings
            .push(note("audit mode: nothing is kept", "Set the chart value mode=enforce when the reports look right."));
        return findings;
    }
    if registration.all_retaining().any(|webhook| webhook.failure_policy.as_deref() == Some("Ignore")) {
        let remedy = "Remove any annotation kube-retain.dev/fail-open from the configuration, and see that the chart value \
                      webhook.failurePolicy is Fail.";
        findings.push(note("a sync during an outage loses local values", remedy));
    }
    findings.extend(check_other_entries(installation));
    findings
}

pub fn switched_off(webhook: &str) -> Finding {
    failure(
        format!("{webhook} is switched off in this cluster"),
        "The chart's ClusterOverridePolicy switches it on in members. On the hub: kubectl get clusteroverridepolicies",
    )
}

/// Only syncers' real updates may fail closed.
fn check_other_entries(Installation { registration, flags, .. }: &Installation) -> Vec<Finding> {
    let mut findings = Vec::new();
    for webhook in &registration.webhooks {
        let is_retaining = registration.all_retaining().any(|retaining| retaining.name == webhook.name);
        if is_switched_off(webhook) {
            findings.push(switched_off(&webhook.name));
        } else if !is_retaining && webhook.failure_policy.as_deref() != Some("Ignore") {
            findings.push(failure(
                format!("{} fails closed, so an outage would refuse more than syncers' updates", webhook.name),
                RESTORE,
            ));
        }
    }
    let Some(settings) = flags.as_ref().map(|flags| flags.rules.settings()) else { return findings };
    if settings.baselines != Baselines::Off && registration.named(BASELINE_WEBHOOK).is_none() {
        findings.push(note(
            format!("there is no webhook {BASELINE_WEBHOOK}, so an object has no baseline until its first update"),
            RESTORE,
        ));
    }
    match registration.named(DRY_RUNS_WEBHOOK) {
        Some(_) => findings.push(ok("Argo CD's dry runs fail open, so an outage hides no commit")),
        None if settings.syncers.managers.matches("argocd-controller") => {
            findings.push(note(
                format!("there is no webhook {DRY_RUNS_WEBHOOK}, so Argo CD takes a commit in an outage for synced"),
                RESTORE,
            ));
        }
        None => {}
    }
    findings
}
