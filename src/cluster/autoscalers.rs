//! Which workloads an autoscaler targets. Nothing else of an autoscaler is held.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use futures_util::TryStreamExt;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::api::ListParams;
use kube::{Api, Client, CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::{self, ApiError};
use super::watch::{Need, Watch};
use crate::object::Object;
use crate::policy::ObjectId;
use crate::retain::evidence::Autoscaler;
use crate::telemetry::readiness::Gate;

const KEDA_PAUSED: &str = "autoscaling.keda.sh/paused";
const KEDA_PAUSED_AT_COUNT: &str = "autoscaling.keda.sh/paused-replicas";

#[derive(Default)]
pub struct Autoscalers(RwLock<HashMap<Arc<ObjectId>, Autoscaler>>);

#[derive(Clone, PartialEq)]
struct Scaling {
    workload: Arc<ObjectId>,
    autoscaler: Autoscaler,
}

impl Autoscalers {
    /// From the documents of a file. Objects of other kinds are passed over.
    pub fn among<'v>(documents: impl IntoIterator<Item = &'v Value>) -> Self {
        Self::new(documents.into_iter().filter_map(|document| match document.get("kind")?.as_str()? {
            "HorizontalPodAutoscaler" => {
                // Its first version has the same target and minimum.
                let mut document = document.clone();
                document.as_object_mut()?.remove("apiVersion");
                by_autoscaler(serde_json::from_value(document).ok()?)
            }
            "ScaledObject" => by_paused_keda(ScaledObject::deserialize(document).ok()?),
            _ => None,
        }))
    }

    /// Those that are in one namespace, or in all, right now.
    pub async fn list(client: &Client, namespace: Option<&str>) -> Result<Self, ApiError> {
        let (autoscalers, scaled_objects) = match namespace {
            Some(namespace) => (Api::namespaced(client.clone(), namespace), Api::namespaced(client.clone(), namespace)),
            None => (Api::all(client.clone()), Api::all(client.clone())),
        };
        let plain: Vec<_> =
            request::each(autoscalers, ListParams::default()).map_ok(by_autoscaler).try_collect().await?;
        let paused = match request::list(scaled_objects).await {
            // Where KEDA is not installed, few have the right to ask.
            Err(error) if error.is_forbidden() => Vec::new(),
            listed => listed?,
        };
        Ok(Self::new(plain.into_iter().chain(paused.into_iter().map(by_paused_keda)).flatten()))
    }

    pub async fn follow(self: Arc<Self>, client: Client, gate: Gate) {
        let mut plain = Watch::all(&client, Need::Always, by_autoscaler);
        let mut paused = Watch::all(&client, Need::IfInstalled, by_paused_keda);
        loop {
            tokio::select! {
                () = plain.changed() => {}
                () = paused.changed() => {}
            }
            let index = index(plain.objects().chain(paused.objects()).cloned());
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = index;
            if plain.is_listed() && paused.is_listed() {
                gate.open();
            }
        }
    }

    pub fn of(&self, object: &Object<'_>) -> Option<Autoscaler> {
        let by_workload = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if by_workload.is_empty() {
            return None;
        }
        by_workload.get(&ObjectId::of(object)).copied()
    }

    fn new(all: impl Iterator<Item = Scaling>) -> Self {
        Self(RwLock::new(index(all)))
    }
}

fn index(all: impl Iterator<Item = Scaling>) -> HashMap<Arc<ObjectId>, Autoscaler> {
    let mut by_workload = HashMap::new();
    for Scaling { workload, autoscaler } in all {
        // Where two share a target, one that can leave zero is enough.
        if autoscaler == Autoscaler::LeavesZero || !by_workload.contains_key(&workload) {
            by_workload.insert(workload, autoscaler);
        }
    }
    by_workload
}

fn by_autoscaler(autoscaler: HorizontalPodAutoscaler) -> Option<Scaling> {
    let is_kedas = autoscaler.owner_references().iter().any(|owner| owner.api_version.starts_with("keda.sh/"));
    let namespace = autoscaler.metadata.namespace.unwrap_or_default();
    let spec = autoscaler.spec?;
    let target = spec.scale_target_ref;
    let workload = ObjectId::new(&target.api_version.unwrap_or_default(), &target.kind, &namespace, &target.name);
    let leaves_zero = is_kedas || spec.min_replicas == Some(0);
    let autoscaler = if leaves_zero { Autoscaler::LeavesZero } else { Autoscaler::StopsAtZero };
    Some(Scaling { workload: Arc::new(workload), autoscaler })
}

/// KEDA scales through a HorizontalPodAutoscaler, but deletes that while its ScaledObject is paused.
fn by_paused_keda(scaled: ScaledObject) -> Option<Scaling> {
    let annotations = scaled.annotations();
    let is_told_to_pause = annotations.contains_key(KEDA_PAUSED_AT_COUNT)
        || annotations.get(KEDA_PAUSED).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    // The condition outlasts the annotation until KEDA has acted on its removal.
    let mut conditions = scaled.status.iter().flat_map(|status| &status.conditions);
    if !is_told_to_pause && !conditions.any(|condition| condition.r#type == "Paused" && condition.status == "True") {
        return None;
    }
    let target = &scaled.spec.scale_target_ref;
    let api_version = if target.api_version.is_empty() { "apps/v1" } else { &target.api_version };
    let kind = if target.kind.is_empty() { "Deployment" } else { &target.kind };
    let workload = ObjectId::new(api_version, kind, &scaled.namespace().unwrap_or_default(), &target.name);
    Some(Scaling { workload: Arc::new(workload), autoscaler: Autoscaler::LeavesZero })
}

/// As much of KEDA's resource as is read here.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize)]
#[kube(group = "keda.sh", version = "v1alpha1", kind = "ScaledObject", namespaced, schema = "disabled")]
#[kube(status = "ScaledObjectStatus")]
#[serde(default, rename_all = "camelCase")]
pub struct ScaledObjectSpec {
    scale_target_ref: ScaleTarget,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ScaleTarget {
    api_version: String,
    kind: String,
    name: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ScaledObjectStatus {
    conditions: Vec<KedaCondition>,
}

/// It lacks the time that Kubernetes' own `Condition` must have.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct KedaCondition {
    r#type: String,
    status: String,
}
