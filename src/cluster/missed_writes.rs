//! An Event that remembers a write that a hold stopped, for when the hold has been deleted.
//!
//! The object's baseline lacks that write, so `release` must not take the baseline's values for the hub's current ones.
//! A refused write leaves no trace on the object, and the replicas may not write there.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::client::FIELD_MANAGER;
use super::request::{self, ApiError, ask};
use crate::object::Fingerprint;
use crate::policy::{Hold, ObjectId, StoppedWrite, WriteOutcome};

const REASON: &str = "HoldStoppedWrite";

/// All replicas apply the same Event. Each apply restarts the hour for which the API server keeps it.
pub async fn record(client: &Client, hold: &Hold, stopped: &StoppedWrite) -> Result<(), ApiError> {
    if stopped.outcome == WriteOutcome::ChangedNothing {
        return Ok(());
    }
    let ObjectId { kind, namespace, name, .. } = &hold.target;
    let id = Fingerprint::EMPTY.then(&hold.name).then(kind).then(name).to_bytes();
    let event_name = format!("kube-retain-hold.{}", String::from_iter(id.iter().map(|byte| format!("{byte:02x}"))));
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": event_name},
        "involvedObject": {"apiVersion": hold.api_version, "kind": kind, "namespace": namespace, "name": name},
        "type": "Normal",
        "reason": REASON,
        "message": format!("The RetentionHold {} stopped a syncer's write.", hold.name),
        "source": {"component": FIELD_MANAGER},
        "firstTimestamp": stopped.since,
        "lastTimestamp": format!("{:.0}", Timestamp::now()),
    });
    let events = Api::<Event>::namespaced(client.clone(), namespace);
    ask(events.patch(&event_name, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(event))).await.map(drop)
}

/// When a hold last stopped a new write to each object of a namespace, as far as Events remember.
pub struct MissedWrites(HashMap<ObjectId, Timestamp>);

impl MissedWrites {
    /// The API server goes through all of the namespace's Events for this.
    pub async fn read(client: &Client, namespace: &str) -> Result<Self, ApiError> {
        let events = Api::<Event>::namespaced(client.clone(), namespace);
        let params = ListParams::default().fields(&format!("reason={REASON}"));
        let events: Vec<_> = request::each(events, params).try_collect().await?;
        let missed = events.into_iter().filter_map(|Event { involved_object: object, first_timestamp, .. }| {
            Some((ObjectId::new(&object.api_version?, &object.kind?, namespace, &object.name?), first_timestamp?.0))
        });
        let mut missed = Vec::from_iter(missed);
        // The last time for each object stays in the map.
        missed.sort();
        Ok(Self(HashMap::from_iter(missed)))
    }

    pub fn latest(&self, object: &ObjectId) -> Option<Timestamp> {
        self.0.get(object).copied()
    }
}
