//! A binding is Karmada's record of where one of the hub's objects goes, and of how that went.

use std::collections::BTreeMap;

use kube::Client;
use serde::Deserialize;

use crate::cluster::request::{ApiError, ask_if_there, get_text};

/// As much of a ResourceBinding or ClusterResourceBinding as is read here.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Binding {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    resource: Template,
    replicas: i64,
    clusters: Vec<Share>,
    /// It is missing for an object that only goes along with others, as a ConfigMap does under `propagateDeps`.
    placement: Option<serde::de::IgnoredAny>,
    required_by: Vec<Dependent>,
}

/// The hub's object, as Karmada last saw it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Template {
    pub uid: String,
    pub resource_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Share {
    name: String,
    replicas: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dependent {
    clusters: Vec<Share>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    scheduler_observed_generation: i64,
    conditions: Vec<Condition>,
    aggregated_status: Vec<InMember>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InMember {
    cluster_name: String,
    applied: bool,
    applied_message: String,
}

impl Binding {
    /// `namespace` is empty for an object that is in none. `None` if Karmada does not propagate the object.
    pub async fn of(hub: &Client, kind: &str, namespace: &str, name: &str) -> Result<Option<Self>, ApiError> {
        let collection = match namespace {
            "" => "clusterresourcebindings".to_owned(),
            _ => format!("namespaces/{namespace}/resourcebindings"),
        };
        let path = format!("/apis/work.karmada.io/v1alpha2/{collection}/{}", binding_name(kind, name));
        let text = ask_if_there(get_text(hub, &path)).await?;
        text.map(|text| serde_json::from_str(&text).map_err(|_| ApiError::Unreadable)).transpose()
    }

    pub fn template(&self) -> &Template {
        &self.spec.resource
    }

    /// The count that the scheduler divides.
    pub fn replicas(&self) -> i64 {
        self.spec.replicas
    }

    /// The members that are to have the object, each with its replicas if the scheduler chose it.
    pub fn members(&self) -> BTreeMap<&str, Option<i64>> {
        let for_others = self.spec.required_by.iter().flat_map(|dependent| &dependent.clusters);
        let chosen = self.spec.clusters.iter().map(|share| (share.name.as_str(), Some(share.replicas)));
        for_others.map(|share| (share.name.as_str(), None)).chain(chosen).collect()
    }

    /// Why [`Self::members`] may yet change.
    pub fn why_unscheduled(&self) -> Option<&str> {
        self.spec.placement?;
        match self.status.conditions.iter().find(|condition| condition.r#type == "Scheduled") {
            Some(scheduled) if scheduled.status != "True" => Some(&scheduled.message),
            Some(_) if self.status.scheduler_observed_generation == self.metadata.generation => None,
            _ => Some("the scheduler has not seen the change yet"),
        }
    }

    /// Karmada's words for a write that failed in this member.
    pub fn failure_in(&self, member: &str) -> Option<&str> {
        let status = self.status.aggregated_status.iter().find(|status| status.cluster_name == member)?;
        Some(status.applied_message.as_str()).filter(|message| !status.applied && !message.is_empty())
    }
}

/// Karmada's name for an object's binding. A Role's name may have a colon, and a binding's may not.
pub fn binding_name(kind: &str, name: &str) -> String {
    format!("{name}-{kind}").replace(':', ".").to_lowercase()
}
