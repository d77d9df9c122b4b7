//! A Work holds the manifest that Karmada means one member to have, with all overrides applied.

use std::collections::HashMap;
use std::pin::pin;

use futures_util::TryStreamExt;
use kube::api::ListParams;
use kube::{Api, Client, CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::request::{self, ApiError, ask_if_there};
use crate::object::Object;

const NAMESPACE_PREFIX: &str = "karmada-es-";

/// One member's.
pub struct Works {
    api: Api<Work>,
    /// As JSON, by the Work's name. With `None`, each is fetched when it is needed.
    listed: Option<HashMap<String, String>>,
}

impl Works {
    pub fn of_member(hub: &Client, member: &str) -> Self {
        Self { api: Api::namespaced(hub.clone(), &format!("{NAMESPACE_PREFIX}{member}")), listed: None }
    }

    /// Reads all at once, and keeps those for one namespace if it is given.
    pub async fn list(&mut self, namespace: Option<&str>) -> Result<(), ApiError> {
        let mut listed = HashMap::new();
        let mut works = pin!(request::each(self.api.clone(), ListParams::default()));
        while let Some(work) = works.try_next().await? {
            let is_wanted = |manifest: &&Value| {
                namespace.is_none() || manifest.pointer("/metadata/namespace").and_then(Value::as_str) == namespace
            };
            listed.extend(
                work.spec
                    .workload
                    .manifests
                    .first()
                    .filter(is_wanted)
                    .map(|manifest| (work.name_any(), manifest.to_string())),
            );
        }
        self.listed = Some(listed);
        Ok(())
    }

    /// The manifest for an object of this member, as JSON.
    pub async fn manifest_of(&self, object: &Object<'_>) -> Result<Option<String>, ApiError> {
        let Some(name) = object.annotation("work.karmada.io/name") else { return Ok(None) };
        if let Some(listed) = &self.listed {
            return Ok(listed.get(name).cloned());
        }
        let work = ask_if_there(self.api.get(name)).await?;
        Ok(work.and_then(|work| work.spec.workload.manifests.first().map(Value::to_string)))
    }
}

/// The hub's name for the member that has this object.
pub fn member_of<'o>(object: &'o Object<'_>) -> Option<&'o str> {
    object.annotation("work.karmada.io/namespace")?.strip_prefix(NAMESPACE_PREFIX)
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "work.karmada.io", version = "v1alpha1", kind = "Work", namespaced, schema = "disabled")]
pub struct WorkSpec {
    #[serde(default)]
    workload: Workload,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct Workload {
    manifests: Vec<Value>,
}
