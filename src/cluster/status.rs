//! Writes into each policy's status whether it is in force.
//!
//! All replicas work out the same status, and write only what differs, so they need no leader.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::coverage::{Gap, Kinds};
use super::mirror::only;
use super::policies::Loaded;
use super::{Cluster, MUTATING, POLICIES, Refused, Request};
use crate::policy::PolicyStatus;
use crate::retain::{Action, Policy};
use crate::untyped::text;

/// Also bounds the writes of replicas that disagree in the middle of an upgrade.
const PAUSE: Duration = Duration::from_millis(500);
const RECHECK: Duration = Duration::from_secs(30);

pub struct Reporter {
    /// Without its name, coverage is not checked.
    pub webhook_configuration: Option<String>,
    pub audit: bool,
}

impl Reporter {
    pub(super) async fn run(self, cluster: Cluster, mut policies: watch::Receiver<Vec<Loaded>>) {
        let (_never_changes, unchecked) = watch::channel(Some(Default::default()));
        let name = self.webhook_configuration.as_deref();
        let mut webhooks =
            name.map_or(unchecked, |name| cluster.mirror(MUTATING, ("", name), |configuration| configuration));
        let (mut kinds, mut recheck) = (Kinds::new(cluster.clone()), tokio::time::interval(RECHECK));
        loop {
            tokio::select! {
                _ = policies.changed() => {}
                _ = webhooks.changed() => {}
                _ = recheck.tick() => kinds.forget_misses(),
            }
            let Some(configuration) = only(&mut webhooks) else { continue };
            let all = policies.borrow_and_update().clone();
            for loaded in all {
                match self.report(&cluster, &loaded, configuration.as_ref(), &mut kinds).await {
                    // Another replica was first, or the policy is gone. The watch will tell.
                    Err(error) if Refused::has_code(&error, 409) || Refused::has_code(&error, 404) => {}
                    Err(error) => {
                        tracing::warn!(
                            policy = loaded.policy.name,
                            error = error.to_string(),
                            "cannot update the status"
                        );
                        if !error.is::<Refused>() || Refused::has_code(&error, 403) {
                            break;
                        }
                    }
                    Ok(()) => {}
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn report(
        &self,
        cluster: &Cluster,
        loaded: &Loaded,
        configuration: Option<&Value>,
        kinds: &mut Kinds,
    ) -> Result<()> {
        let Loaded { object, policy } = loaded;
        let (status, reason, message) = match self.obstacle(policy, configuration, kinds).await? {
            Some(Gap { reason, message }) => ("False", reason, message),
            None if self.audit || policy.audit => {
                ("True", "Auditing", "The policy reports and changes nothing.".into())
            }
            None => ("True", "InForce", "The policy is in force.".into()),
        };
        let old = object.get("status").and_then(|status| PolicyStatus::deserialize(status).ok()).unwrap_or_default();
        let since =
            old.conditions.first().filter(|old| old.status == status).map(|old| old.last_transition_time.clone());
        let new = PolicyStatus {
            targets: policy.scope.targets.iter().map(|target| target.kind.as_str()).collect::<Vec<_>>().join(","),
            conditions: vec![Condition {
                type_: "Ready".into(),
                status: status.into(),
                reason: reason.into(),
                message,
                observed_generation: object.pointer("/metadata/generation").and_then(Value::as_i64),
                last_transition_time: since.unwrap_or_else(|| Time(jiff::Timestamp::now())),
            }],
        };
        if new != old {
            let patch =
                json!({"metadata": {"resourceVersion": text(object, "/metadata/resourceVersion")}, "status": new});
            cluster.send(&format!("{}/status", POLICIES.one("", &policy.name)), Request::MergePatch(&patch)).await?;
        }
        Ok(())
    }

    async fn obstacle(&self, policy: &Policy, configuration: Option<&Value>, kinds: &mut Kinds) -> Result<Option<Gap>> {
        if let Action::Fail(cause) = &policy.action {
            let effect = if policy.denies_on_error && !policy.audit && !self.audit {
                "denies syncers' writes"
            } else {
                "is skipped"
            };
            return Ok(Some(Gap { reason: "Invalid", message: format!("The policy {effect}, because {cause}") }));
        }
        match (&self.webhook_configuration, configuration) {
            (None, _) => Ok(None),
            (Some(_), Some(configuration)) => kinds.gap(&policy.scope.targets, configuration).await,
            (Some(name), None) => Ok(Some(Gap {
                reason: "NotRegistered",
                message: format!("There is no MutatingWebhookConfiguration {name}."),
            })),
        }
    }
}
