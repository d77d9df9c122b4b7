//! Registers the kinds that policies and holds are for, in webhook entries whose rules the chart leaves to the
//! replicas.
//!
//! There is no leader. A replica adds what it wants at once, and is slow to remove what it does not: another may have
//! seen a policy first, or have other policy files in the middle of an upgrade.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::client::FIELD_MANAGER;
use super::kinds::Kinds;
use super::registration::{
    FIRST_BASELINE_WEBHOOK, REGISTERED_WEBHOOKS, RETAINING_REGISTERED, RETAINING_WEBHOOK, is_never_registered,
};
use super::request::{ApiError, ask};
use super::watch::Watch;
use crate::policy::{HoldStore, NeverSent, PolicyStore};
use crate::retain::Target;

const TICK: Duration = Duration::from_millis(100);
/// How often a kind that the cluster lacks is looked up again, and a failed step tried again.
const RETRY: Duration = Duration::from_secs(5);
/// How long a kind stays once this replica no longer wants it.
const OWN_GRACE: Duration = Duration::from_secs(3);
/// The same for one that it never wanted. This is longer than a rollout.
const OTHERS_GRACE: Duration = Duration::from_mins(10);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Resource {
    group: String,
    version: String,
    plural: String,
}

type Resources = BTreeSet<Resource>;

pub struct Registrar {
    pub client: Client,
    pub webhook_configuration: String,
    pub policies: Arc<PolicyStore>,
    pub holds: Arc<HoldStore>,
}

struct State {
    kinds: Kinds,
    /// An API server that is starting answers 404 for every custom resource, so what was found once stays found.
    found: HashMap<Target, Resource>,
    looked_up_at: Instant,
    /// By webhook entry, when each of its resources may go.
    removable_at: HashMap<(String, Resource), Instant>,
}

impl Registrar {
    pub async fn run(self) {
        let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        let mut watch = Watch::one(configurations.clone(), &self.webhook_configuration, Some);
        let kinds = Kinds::new(&self.client);
        let mut state =
            State { kinds, found: HashMap::new(), looked_up_at: Instant::now(), removable_at: HashMap::new() };
        loop {
            tokio::select! {
                () = watch.changed() => {}
                () = tokio::time::sleep(TICK) => {}
            }
            let Some(configuration) = watch.objects().next() else { continue };
            match self.step(configuration, &configurations, &mut state).await {
                // Another replica was first, and the watch is about to show what it wrote.
                Err(error) if error.is_conflict() => {}
                Err(error) => {
                    tracing::warn!(error = error.to_string(), "cannot register the kinds of policies and holds");
                    tokio::time::sleep(RETRY).await;
                }
                Ok(()) => {}
            }
        }
    }

    async fn step(
        &self,
        configuration: &MutatingWebhookConfiguration,
        configurations: &Api<MutatingWebhookConfiguration>,
        state: &mut State,
    ) -> Result<(), ApiError> {
        let webhooks = configuration.webhooks.as_deref().unwrap_or_default();
        if !webhooks.iter().any(|webhook| REGISTERED_WEBHOOKS.iter().any(|(name, _)| *name == webhook.name)) {
            return Ok(());
        }
        let policies = self.policies.current();
        let targets = || policies.all().flat_map(|policy| &policy.scope.targets);
        let mut wanted = Vec::from_iter(state.resources(targets().cloned().collect()).await?);
        let present: Resources =
            webhooks.iter().filter(|webhook| webhook.name == RETAINING_REGISTERED).flat_map(resources_of).collect();
        wanted.sort_by_key(|resource| !present.contains(resource));
        // A hold applies in every version, so a policy's comes first.
        wanted.extend(state.resources(self.holds.kinds_in_force(Timestamp::now())).await?);
        // The API server converts each write to the one registered version. With two, a policy for the one that the
        // syncer does not write would never apply, and nobody could tell.
        let mut kinds = HashSet::new();
        let reviewed: Resources =
            wanted.into_iter().filter(|one| kinds.insert((one.group.clone(), one.plural.clone()))).collect();
        let covering: Vec<_> = policies.all().flat_map(|policy| policy.targets_with_a_baseline()).cloned().collect();
        let mut covered = state.resources(covering.clone()).await?;
        covered.retain(|resource| reviewed.contains(resource));
        if covering.iter().any(Target::has_wildcard) {
            let charts = webhooks.iter().filter(|webhook| webhook.name == RETAINING_WEBHOOK).flat_map(resources_of);
            covered.extend(charts.chain(reviewed.iter().cloned()));
        }

        let mut has_changed = false;
        let mut entry = |webhook: &MutatingWebhook| {
            let (wanted, operations) = match REGISTERED_WEBHOOKS.iter().find(|(name, _)| *name == webhook.name) {
                Some((_, operations)) => (&reviewed, *operations),
                None if webhook.name == FIRST_BASELINE_WEBHOOK => (&covered, &["UPDATE"][..]),
                None => return json!({"name": webhook.name}),
            };
            let present = resources_of(webhook);
            let next = state.next(&webhook.name, &present, wanted);
            has_changed |= next != present;
            let rules: Vec<_> = next.iter().map(|resource| resource.rule(operations)).collect();
            json!({"name": webhook.name, "rules": (!rules.is_empty()).then_some(rules)})
        };
        // All entries are named, so that the patch keeps their order.
        let entries: Vec<_> = webhooks.iter().map(&mut entry).collect();
        if has_changed {
            let patch = Patch::Strategic(
                json!({"metadata": {"resourceVersion": configuration.resource_version()}, "webhooks": entries}),
            );
            let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
            ask(configurations.patch(&self.webhook_configuration, &params, &patch)).await?;
            tracing::info!("updated the registered kinds");
        }
        Ok(())
    }
}

impl State {
    async fn resources(&mut self, targets: Vec<Target>) -> Result<Resources, ApiError> {
        if self.looked_up_at.elapsed() > RETRY {
            self.kinds.forget_misses();
            self.looked_up_at = Instant::now();
        }
        let mut resources = Resources::new();
        for target in targets.into_iter().filter(|target| !target.has_wildcard() && NeverSent::of(target).is_none()) {
            if !self.found.contains_key(&target) {
                // One aggregated API that is down must not keep all other kinds from being registered.
                let kind = match self.kinds.find_or_pass_over(&target.api_version, &target.kind).await? {
                    Some(kind) if !is_never_registered(&kind.resource) => kind.resource,
                    _ => continue,
                };
                self.found
                    .insert(target.clone(), Resource { group: kind.group, version: kind.version, plural: kind.plural });
            }
            resources.extend(self.found.get(&target).cloned());
        }
        Ok(resources)
    }

    /// What an entry is to have now.
    fn next(&mut self, webhook: &str, present: &Resources, wanted: &Resources) -> Resources {
        let now = Instant::now();
        self.removable_at.retain(|(own, resource), _| own != webhook || present.contains(resource));
        for resource in wanted {
            self.removable_at.insert((webhook.to_owned(), resource.clone()), now + OWN_GRACE);
        }
        let stays = |resource: &&Resource| {
            *self.removable_at.entry((webhook.to_owned(), (*resource).clone())).or_insert(now + OTHERS_GRACE) > now
        };
        present.union(wanted).filter(stays).cloned().collect()
    }
}

impl Resource {
    fn rule(&self, operations: &[&str]) -> Value {
        let Self { group, version, plural } = self;
        json!({"operations": operations, "apiGroups": [group], "apiVersions": [version], "resources": [plural], "scope": "*"})
    }
}

fn resources_of(webhook: &MutatingWebhook) -> Resources {
    let mut resources = Resources::new();
    for rule in webhook.rules.iter().flatten() {
        for group in rule.api_groups.iter().flatten() {
            for version in rule.api_versions.iter().flatten() {
                let resource = |plural: &String| Resource {
                    group: group.clone(),
                    version: version.clone(),
                    plural: plural.clone(),
                };
                resources.extend(rule.resources.iter().flatten().map(resource));
            }
        }
    }
    resources
}
