//! The kinds that no webhook ever sees, whatever its configuration says.

use crate::retain::rule::policy::{Policy, Target};

/// Webhook configurations and admission policies. Kubernetes exempts them so that a broken webhook can be removed.
const EXEMPT_GROUP: &str = "admissionregistration.k8s.io";

#[derive(Debug, thiserror::Error)]
#[error("Kubernetes never sends a {kind} to a webhook, so only the syncer itself can keep its fields")]
pub struct NeverSent {
    kind: String,
}

impl NeverSent {
    pub fn of(target: &Target) -> Option<Self> {
        let (group, _version) = target.api_version.split_once('/')?;
        (group == EXEMPT_GROUP).then(|| Self { kind: target.kind.clone() })
    }
}

/// Such a policy is valid, so nothing else would tell its author at load.
pub fn warn_if_never_sent(policy: &Policy) {
    for never_sent in policy.scope.targets.iter().filter_map(NeverSent::of) {
        tracing::warn!(policy = policy.name, "{never_sent}");
    }
}
