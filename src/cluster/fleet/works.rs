//! A Work holds the manifest that Karmada means one member to have, with all overrides applied.

use std::collections::HashMap;
use std::pin::pin;

use futures_util::TryStreamExt;
use kube::api::ListParams;
use kube::{Api, Client, CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::overrides::AppliedRule;
use crate::cluster::request::{self, ApiError, ask_if_there};
use crate::drift::template::AppliedOverrides;
use crate::object::Object;

const NAMESPACE_PREFIX: &str = "karmada-es-";
/// A Work's annotations, in the order in which Karmada applies those overrides.
const APPLIED_OVERRIDES: [&str; 2] =
    ["policy.karmada.io/applied-cluster-overrides", "policy.karmada.io/applied-overrides"];

/// One member's.
pub struct Works {
    api: Api<Work>,
    /// By the Work's name. With `None`, each is fetched when it is needed.
    listed: Option<HashMap<String, Delivery>>,
}

/// What one Work has for its member.
#[derive(Clone)]
pub struct Delivery {
    /// As JSON.
    pub manifest: String,
    pub overrides: Vec<AppliedOverrides>,
    /// The same, as they are compared with the hub's policies.
    pub(super) rules: Vec<AppliedRule>,
    /// Whether a propagation policy's `suspension` keeps Karmada from writing it.
    pub is_suspended: bool,
}

impl Delivery {
    fn of(work: &Work) -> Option<Self> {
        let applied = || APPLIED_OVERRIDES.into_iter().filter_map(|key| work.annotations().get(key));
        Some(Self {
            manifest: work.spec.workload.manifests.first()?.to_string(),
            overrides: applied().filter_map(|text| serde_json::from_str(text).ok()).collect(),
            rules: applied().filter_map(|text| serde_json::from_str::<Vec<_>>(text).ok()).flatten().collect(),
            is_suspended: work.spec.suspend_dispatching,
        })
    }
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
                    .and_then(|_| Some((work.name_any(), Delivery::of(&work)?))),
            );
        }
        self.listed = Some(listed);
        Ok(())
    }

    /// The manifest for an object of this member, as JSON.
    pub async fn manifest_of(&self, object: &Object<'_>) -> Result<Option<String>, ApiError> {
        Ok(self.delivery_of(object).await?.map(|delivery| delivery.manifest))
    }

    pub async fn delivery_of(&self, object: &Object<'_>) -> Result<Option<Delivery>, ApiError> {
        let Some(name) = object.annotation("work.karmada.io/name") else { return Ok(None) };
        if let Some(listed) = &self.listed {
            return Ok(listed.get(name).cloned());
        }
        let work = ask_if_there(self.api.get(name)).await?;
        Ok(work.as_ref().and_then(Delivery::of))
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
    #[serde(default, rename = "suspendDispatching")]
    suspend_dispatching: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct Workload {
    manifests: Vec<Value>,
}
