//! Keeps the cluster's RetentionPolicies in force.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::ObjectMeta;
use kube::{Client, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::status::Queue;
use super::watch::{Need, Watch};
use crate::policy::{self, Origin, PolicyStatus, PolicyStore, RetentionPolicy};
use crate::retain::rule::policy::{Action, Policy};
use crate::telemetry::readiness::Gate;

/// A script's time limit is longer than this, so a quicker failure is the policy's own fault.
const SLOW_FAILURE: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// A RetentionPolicy as the API server has it. It is read loosely, so that a bad one does not fail the whole list.
#[derive(Clone, Debug, PartialEq, Deserialize, Resource)]
#[resource(inherit = RetentionPolicy)]
pub struct StoredPolicy {
    pub metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl StoredPolicy {
    pub fn status(&self) -> PolicyStatus {
        PolicyStatus::deserialize(&self.status).unwrap_or_default()
    }

    /// An invalid policy is not left out: it fails, as its `onError` says.
    pub fn compile(&self) -> Option<Arc<Policy>> {
        let document = json!({
            "apiVersion": Self::api_version(&()),
            "kind": Self::kind(&()),
            "metadata": {"name": self.name_any()},
            "spec": self.spec,
        });
        policy::compile(&document).unwrap_or_else(|problem| Some(policy::failing(&document, &problem))).map(Arc::new)
    }
}

/// A stored policy, and what it compiled to.
#[derive(Clone)]
pub struct Loaded {
    pub stored: Arc<StoredPolicy>,
    pub policy: Arc<Policy>,
    /// It ran out of time, and that also happens to a sound script when the process is paused or starved.
    may_compile_later: bool,
}

/// `to_report` is told of each set once it is in force.
pub async fn follow(client: Client, store: Arc<PolicyStore>, gate: Gate, to_report: Arc<Queue<Loaded>>) {
    let mut watch = Watch::all(&client, Need::IfInstalled, |mut stored: StoredPolicy| {
        stored.metadata.managed_fields = None;
        Some(Arc::new(stored))
    });
    let mut pause = FIRST_RETRY;
    let mut reusable: Vec<Loaded> = Vec::new();
    loop {
        let has_doubts = reusable.iter().any(|one| one.may_compile_later);
        tokio::select! {
            () = watch.changed() => pause = FIRST_RETRY,
            () = tokio::time::sleep(pause), if has_doubts => {
                reusable.retain(|one| !one.may_compile_later);
                pause = (pause * 2).min(SLOWEST_RETRY);
            }
        }
        let stored = watch.objects().cloned().collect();
        // Compiling runs each script's top level.
        let Ok(current) = tokio::task::spawn_blocking(move || load_all(stored, &reusable)).await else { return };
        store.replace(Origin::Cluster, current.iter().map(|one| one.policy.clone()).collect());
        to_report.replace_all(current.iter().map(|one| (one.stored.uid().unwrap_or_default(), one.clone())).collect());
        reusable = current;
        gate.open();
    }
}

fn load_all(all: Vec<Arc<StoredPolicy>>, reusable: &[Loaded]) -> Vec<Loaded> {
    let reusable: HashMap<&str, &Loaded> = reusable.iter().map(|one| (one.policy.name.as_str(), one)).collect();
    let load_or_reuse = |stored: Arc<StoredPolicy>| match reusable.get(stored.name_any().as_str()) {
        Some(&earlier) if earlier.stored.spec == stored.spec => Some(Loaded { stored, ..earlier.clone() }),
        _ => load(stored),
    };
    all.into_iter().filter_map(load_or_reuse).collect()
}

fn load(stored: Arc<StoredPolicy>) -> Option<Loaded> {
    let start = Instant::now();
    let policy = stored.compile()?;
    let may_compile_later = matches!(policy.action, Action::Fail(_)) && start.elapsed() >= SLOW_FAILURE;
    if may_compile_later {
        tracing::warn!(policy = policy.name, "a policy did not compile in time; trying again");
    } else {
        tracing::info!(policy = policy.name, "loaded a policy from the cluster");
        policy::warn_if_never_sent(&policy);
    }
    Some(Loaded { stored, policy, may_compile_later })
}
