//! Keeps the cluster's RetentionHolds in force, and lists them for commands.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::core::DeserializeGuard;
use kube::{Api, Client};
use tokio::sync::mpsc::Sender;

use super::ready::{AUDITING, current_report};
use super::request::{self, ApiError};
use super::status::Queue;
use super::stopped_writes::Consequence;
use super::watch::{Need, Watch};
use crate::policy::{BadHold, Hold, HoldStore, RetentionHold};
use crate::telemetry::readiness::Gate;

/// A stored hold, and what came of checking it. The validating webhook fails open, so bad ones do get stored.
#[derive(Clone)]
pub struct Checked {
    pub stored: Arc<RetentionHold>,
    pub hold: Result<Arc<Hold>, BadHold>,
}

pub struct HoldFollower {
    pub max_hold: SignedDuration,
    pub store: Arc<HoldStore>,
    /// Is told of each hold once it is in force.
    pub to_report: Arc<Queue<Checked>>,
    pub consequences: Sender<Consequence>,
}

impl HoldFollower {
    pub async fn follow(self, client: Client, gate: Gate) {
        let mut watch = Watch::all(&client, Need::IfInstalled, readable);
        loop {
            let uids = watch.changed_uids().await;
            let changes: Vec<_> = uids.iter().map(|uid| (uid, watch.get(uid).map(|one| self.check(one)))).collect();
            let deleted = uids.iter().filter(|uid| watch.get(uid).is_none());
            for hold in deleted.filter_map(|uid| self.store.with_uid(uid)).filter(|hold| hold.stopped.is_some()) {
                let _ = self.consequences.try_send(Consequence::HoldDeleted(hold));
            }
            let valid = |checked: &Option<Checked>| checked.as_ref()?.hold.clone().ok();
            self.store.update(changes.iter().map(|(uid, checked)| ((*uid).clone(), valid(checked))));
            for (uid, checked) in changes {
                self.to_report.set(uid, checked);
            }
            gate.open();
        }
    }

    fn check(&self, stored: &Arc<RetentionHold>) -> Checked {
        let hold = stored.check(stored.written_at(Timestamp::now()), self.max_hold).map(Arc::new);
        Checked { stored: stored.clone(), hold }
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
