//! Registers the kinds that policies and holds are for, in webhook entries whose rules the chart leaves to the
//! replicas.
//!
//! There is no leader. A replica adds what it wants at once, and is slow to remove what it does not: another may have
//! seen a policy first, or have other policy files in the middle of an upgrade.

mod mismatches;
mod rules;
mod wanted;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::Instant;

use self::mismatches::Mismatches;
use self::rules::{Removals, resources_of};
use super::client::FIELD_MANAGER;
use super::kinds::Kinds;
use super::registration::{REGISTERED_WEBHOOKS, Registration};
use super::request::ask;
use super::watch::Watch;
use crate::policy::{HoldStore, Origin, PolicyStore};

const TICK: Duration = Duration::from_millis(100);
/// How often a kind is looked up again, and a failed step tried again.
const RETRY: Duration = Duration::from_secs(5);

pub struct Registrar {
    pub client: Client,
    pub webhook_configuration: String,
    pub policies: Arc<PolicyStore>,
    pub holds: Arc<HoldStore>,
}

struct State {
    kinds: Kinds,
    removals: Removals,
    mismatches: Mismatches,
}

impl Registrar {
    pub async fn run(self) {
        let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        let mut watch = Watch::one(configurations.clone(), &self.webhook_configuration, |found| {
            Some((found.resource_version(), Registration::from(found)))
        });
        let kinds = Kinds::refreshed_after(&self.client, RETRY);
        let mut state = State { kinds, removals: Removals::default(), mismatches: Mismatches::default() };
        loop {
            tokio::select! {
                () = watch.changed() => {}
                () = tokio::time::sleep(TICK) => {}
            }
            let found = watch.objects().next().filter(|_| self.policies.has_loaded(Origin::Cluster));
            let Some((resource_version, registration)) = found else {
                self.policies.set_lasting_mismatches(None);
                continue;
            };
            let Some(entries) = self.changed_entries(registration, &mut state).await else { continue };
            let patch = json!({"metadata": {"resourceVersion": resource_version}, "webhooks": entries});
            let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
            match ask(configurations.patch(&self.webhook_configuration, &params, &Patch::Strategic(patch))).await {
                Ok(_) => tracing::info!("updated the registered kinds"),
                // Another replica was first, and the watch is about to show what it wrote.
                Err(error) if error.is_conflict() => {}
                Err(error) => {
                    tracing::warn!(error = error.to_string(), "cannot register the kinds of policies and holds");
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    /// The webhook entries for a strategic merge patch, or `None` if their rules are right.
    async fn changed_entries(&self, registration: &Registration, state: &mut State) -> Option<Vec<Value>> {
        let State { kinds, removals, mismatches } = state;
        let webhooks = &registration.webhooks;
        if !webhooks.iter().any(|webhook| REGISTERED_WEBHOOKS.iter().any(|(name, _)| *name == webhook.name)) {
            self.policies.set_lasting_mismatches(None);
            return None;
        }
        let policies = self.policies.current();
        let targets = policies.all().flat_map(|policy| &policy.scope.targets).collect();
        let held = self.holds.kinds_in_force(Timestamp::now());
        let reviewed = wanted::reviewed(&targets, &held, registration, kinds).await;
        let lasting = mismatches.lasting(&policies, &reviewed, registration, kinds).await;
        self.policies.set_lasting_mismatches(Some(lasting));

        let mut has_changed = false;
        let mut entry = |webhook: &MutatingWebhook| {
            let Some((_, operations)) = REGISTERED_WEBHOOKS.iter().find(|(name, _)| *name == webhook.name) else {
                return json!({"name": webhook.name});
            };
            let present = resources_of(webhook);
            let next = removals.next(&webhook.name, &present, &reviewed, Instant::now());
            has_changed |= next != present;
            let rules: Vec<_> = next.iter().map(|resource| resource.rule(operations)).collect();
            json!({"name": webhook.name, "rules": (!rules.is_empty()).then_some(rules)})
        };
        // All entries are named, so that the patch keeps their order.
        let entries: Vec<_> = webhooks.iter().map(&mut entry).collect();
        has_changed.then_some(entries)
    }
}
