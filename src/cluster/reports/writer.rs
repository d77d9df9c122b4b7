//! Follows the cluster's reports, and writes the edits that reviews have left in the ledger.
//!
//! There is no leader. Each write is conditional on the `resourceVersion`, and one that loses is made again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::core::DeserializeGuard;
use kube::{Api, Client};

use super::genuine;
use super::ledger::{Due, Ledger, StoredReport};
use crate::cluster::client::FIELD_MANAGER;
use crate::cluster::request::{ApiError, ask, ask_if_there};
use crate::cluster::watch::{Need, Watch};
use crate::policy::{HoldStore, KEPT_BY_A_HOLD, RetentionReport, report_name};
use crate::reports::edits::{Author, Edit};
use crate::telemetry::readiness::Readiness;

const TICK: Duration = Duration::from_millis(100);
/// At most fifty writes a second.
const AFTER_A_WRITE: Duration = Duration::from_millis(20);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

pub struct ReportWriter {
    pub client: Client,
    pub ledger: Arc<Ledger>,
    pub holds: Arc<HoldStore>,
    pub readiness: Readiness,
    /// For the reports of objects that have no namespace.
    pub own_namespace: String,
}

/// A replica is ready without this, since no review depends on a report.
pub async fn follow(client: Client, ledger: Arc<Ledger>) {
    let mut watch = Watch::all(&client, Need::IfInstalled, reduced);
    let mut known: HashMap<String, Arc<StoredReport>> = HashMap::new();
    let key = |uid: &str, report: &StoredReport| report.owner_uid.clone().unwrap_or_else(|| uid.to_owned());
    loop {
        let uids = watch.changed_uids().await;
        // A report that was deleted and made again has two uids for one object, so the old one goes first.
        for uid in &uids {
            let Some(old) = known.remove(uid) else { continue };
            if watch.get(uid).is_none_or(|new| new.owner_uid != old.owner_uid) {
                ledger.set_stored(&key(uid, &old), None);
            }
        }
        for (uid, report) in uids.into_iter().filter_map(|uid| watch.get(&uid).map(|report| (uid, report))) {
            ledger.set_stored(&key(&uid, report), Some(report.clone()));
            known.insert(uid, report.clone());
        }
    }
}

fn reduced(guarded: DeserializeGuard<RetentionReport>) -> Option<Arc<StoredReport>> {
    let RetentionReport { metadata, mut spec } = genuine(guarded)?;
    spec.kept.shrink_to_fit();
    spec.overwritten.shrink_to_fit();
    Some(Arc::new(StoredReport {
        owner_uid: metadata.owner_references.into_iter().flatten().next().map(|owner| owner.uid),
        namespace: metadata.namespace?,
        resource_version: metadata.resource_version?,
        spec: spec.into(),
    }))
}

impl ReportWriter {
    pub async fn run(self) {
        let (mut last_sweep, mut is_failing) = (Instant::now(), false);
        loop {
            // Until the holds are listed, every hold would seem to have ended.
            if last_sweep.elapsed() > SWEEP_INTERVAL && self.readiness.check().is_ok() {
                self.sweep(Timestamp::now());
                last_sweep = Instant::now();
            }
            let Some(due) = self.ledger.next_due(Instant::now(), Timestamp::now()) else {
                tokio::time::sleep(TICK).await;
                continue;
            };
            let stored_in = due.stored.as_ref().map(|stored| &stored.namespace);
            let namespace = stored_in.or(due.spec.target.namespace.as_ref()).unwrap_or(&self.own_namespace).clone();
            match self.write(&due, &namespace).await {
                Ok(resource_version) => {
                    self.ledger.written(due, &namespace, resource_version);
                    is_failing = false;
                }
                Err(error) => {
                    self.ledger.refused(&due);
                    if !error.is_conflict() && !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(error = error.to_string(), "cannot write RetentionReports");
                    }
                    tokio::time::sleep(TICK).await;
                }
            }
            tokio::time::sleep(AFTER_A_WRITE).await;
        }
    }

    /// Finds what ends by the clock and not by a review: holds, overwrites of 30 days ago, and reports with no object.
    fn sweep(&self, now: Timestamp) {
        self.ledger.forget_old_edits();
        for (uid, stored) in self.ledger.all_stored() {
            let report = &stored.spec;
            let has_hold_ended = || self.holds.last_on(&report.target.id()).is_none_or(|hold| hold.until <= now);
            let mut edits = Vec::new();
            for entry in report.kept.iter().filter(|entry| entry.rule == KEPT_BY_A_HOLD && has_hold_ended()) {
                // The next sync may overwrite the field, and that entry is to have the user too.
                let author = entry.user.clone().zip(entry.digest());
                let author = author.map(|(user, digest)| Author { user, digest, is_removal: false });
                edits.extend(author.map(|author| Edit::Attribute(entry.path.clone(), author)));
                edits.push(Edit::End(entry.path.clone()));
            }
            let has_expired = report.overwritten.iter().any(|entry| !entry.is_recent(now));
            if !edits.is_empty() || has_expired || stored.owner_uid.is_none() || report.is_empty() {
                self.ledger.add_for(&uid, || report.target.clone(), edits, now);
            }
        }
    }

    /// Returns the new `resourceVersion`, or `None` after a deletion.
    async fn write(
        &self,
        Due { owner_uid, stored, spec, .. }: &Due,
        namespace: &str,
    ) -> Result<Option<String>, ApiError> {
        let reports = Api::<RetentionReport>::namespaced(self.client.clone(), namespace);
        let name = report_name(&spec.target.id());
        let resource_version = stored.as_ref().map(|stored| stored.resource_version.clone());
        if spec.is_empty() {
            let params = DeleteParams::default().preconditions(Preconditions { resource_version, uid: None });
            return ask_if_there(reports.delete(&name, &params)).await.map(|_| None);
        }
        // With `controller` or `blockOwnerDeletion`, the report would hold up a foreground deletion. With the object's
        // labels, a syncer would take it for its own and prune it.
        let owner = OwnerReference {
            api_version: spec.target.api_version.clone(),
            kind: spec.target.kind.clone(),
            name: spec.target.name.clone(),
            uid: owner_uid.clone(),
            ..OwnerReference::default()
        };
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            owner_references: Some(vec![owner]),
            resource_version,
            ..ObjectMeta::default()
        };
        let report = RetentionReport { metadata, spec: spec.clone() };
        let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
        let written = match stored {
            Some(_) => ask(reports.replace(&name, &params, &report)).await?,
            None => ask(reports.create(&params, &report)).await?,
        };
        Ok(written.metadata.resource_version)
    }
}
