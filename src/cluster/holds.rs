//! Keeps the cluster's RetentionHolds in force, and lists them for commands.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::core::DeserializeGuard;
use kube::{Api, Client};
use tokio::sync::watch::Sender;

use super::ready::{AUDITING, current_report};
use super::request::{self, ApiError};
use super::watch::{Need, Watch};
use crate::policy::{BadHold, Hold, HoldStore, RetentionHold};
use crate::telemetry::readiness::Gate;

/// A stored hold, and what came of checking it. The validating webhook fails open, so bad ones do get stored.
#[derive(Clone)]
pub struct Checked {
    pub stored: Arc<RetentionHold>,
    pub hold: Result<Hold, BadHold>,
}

/// `checked` is told of each set once it is in force.
pub async fn follow(
    client: Client,
    max_hold: SignedDuration,
    store: Arc<HoldStore>,
    gate: Gate,
    checked: Sender<Vec<Checked>>,
) {
    let mut watch = Watch::all(&client, Need::IfInstalled, readable);
    loop {
        watch.changed().await;
        let now = Timestamp::now();
        let check = |stored: &Arc<RetentionHold>| Checked {
            hold: stored.check(stored.written_at(now), max_hold),
            stored: stored.clone(),
        };
        let all: Vec<_> = watch.objects().map(check).collect();
        store.replace(all.iter().filter_map(|one| one.hold.clone().ok()).collect());
        checked.send_replace(all);
        gate.open();
    }
}

/// Those in one namespace, or in all, that have not ended, unless a replica has said that they stop nothing.
pub async fn current(client: &Client, namespace: Option<&str>) -> Result<Vec<Hold>, ApiError> {
    let holds: Api<RetentionHold> = match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let is_idle = |hold: &RetentionHold| {
        current_report(&hold.metadata, hold.conditions())
            .is_some_and(|report| report.status != "True" || report.reason == AUDITING)
    };
    let now = Timestamp::now();
    let stored = request::list(holds).await?;
    let accepted = stored.iter().filter(|hold| !is_idle(hold));
    Ok(accepted.filter_map(|hold| hold.check_new(now, SignedDuration::MAX).ok()).collect())
}

/// One that does not fit this version's schema must not fail the whole list.
fn readable(guarded: DeserializeGuard<RetentionHold>) -> Option<Arc<RetentionHold>> {
    match guarded.0 {
        Ok(mut hold) => {
            // Tenants write holds, so only what is needed stays in memory. Of managedFields that is the times.
            hold.metadata.annotations = None;
            hold.metadata.labels = None;
            hold.metadata.managed_fields.iter_mut().flatten().for_each(|entry| entry.fields_v1 = None);
            Some(Arc::new(hold))
        }
        Err(invalid) => {
            let namespace = invalid.metadata.namespace;
            let hold = invalid.metadata.name;
            tracing::warn!(namespace, hold, "ignoring a hold that cannot be read");
            None
        }
    }
}
