//! The members that a propagation policy's `clusterAffinity` asks for, whether or not Karmada has chosen them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};

use super::{ClusterSpec, Member};
use crate::cluster::request::{ApiError, ask_if_there};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    cluster_names: Vec<String>,
    exclude: Vec<String>,
    label_selector: LabelSelector,
    /// Over `provider`, `region` and `zone`.
    field_selector: LabelSelector,
}

impl Affinity {
    /// That of the ClusterPropagationPolicy with this name.
    pub async fn of_policy(hub: &Client, name: &str) -> Result<Option<Self>, ApiError> {
        let policy = ask_if_there(Api::<ClusterPropagationPolicy>::all(hub.clone()).get(name)).await?;
        Ok(policy.map(|policy| policy.spec.placement.cluster_affinity))
    }

    pub fn includes(&self, member: &Member) -> bool {
        let ClusterSpec { provider, region, zones } = &member.cluster.spec;
        let fields = |zone: &str| {
            let all = [("provider", provider.as_str()), ("region", region), ("zone", zone)];
            all.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
        };
        let mut zones = zones.iter().map(String::as_str).chain(zones.is_empty().then_some(""));
        !self.exclude.contains(&member.name)
            && (self.cluster_names.is_empty() || self.cluster_names.contains(&member.name))
            && selects(&self.label_selector, member.cluster.labels())
            && zones.all(|zone| selects(&self.field_selector, &fields(zone)))
    }
}

fn selects(selector: &LabelSelector, values: &BTreeMap<String, String>) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(values))
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "policy.karmada.io", version = "v1alpha1", kind = "ClusterPropagationPolicy", schema = "disabled")]
pub struct PropagationSpec {
    #[serde(default)]
    placement: Placement,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Placement {
    cluster_affinity: Affinity,
}
