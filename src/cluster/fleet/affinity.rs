//! The members that a propagation policy's `clusterAffinity` asks for, whether or not Karmada has chosen them.

use std::collections::BTreeMap;
use std::slice;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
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
        !self.exclude.contains(&member.name)
            && (self.cluster_names.is_empty() || self.cluster_names.contains(&member.name))
            && selects(&self.label_selector, member.cluster.labels())
            && self.field_selector.match_expressions.iter().flatten().all(|term| meets(&member.cluster.spec, term))
    }
}

/// As Karmada decides it from 1.18: a member in the zones `a` and `b` is `In [a]`, and is not `NotIn [a]`.
fn meets(cluster: &ClusterSpec, requirement: &LabelSelectorRequirement) -> bool {
    let values = match requirement.key.as_str() {
        "provider" => slice::from_ref(&cluster.provider),
        "region" => slice::from_ref(&cluster.region),
        "zone" => &cluster.zones,
        _ => &[],
    };
    let exists = values.iter().any(|value| !value.is_empty());
    let is_listed = exists && requirement.values.iter().flatten().any(|listed| values.contains(listed));
    match requirement.operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => exists,
        "DoesNotExist" => !exists,
        _ => false,
    }
}

pub(super) fn selects(selector: &LabelSelector, values: &BTreeMap<String, String>) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_listed_zone_is_enough_and_an_empty_field_does_not_exist() {
        let cluster = ClusterSpec { provider: String::new(), region: "eu".into(), zones: vec!["a".into(), "b".into()] };
        for (key, operator, value, expected) in [
            ("zone", "In", "a", true),
            ("zone", "In", "c", false),
            ("zone", "NotIn", "a", false),
            ("zone", "NotIn", "c", true),
            ("zone", "Exists", "", true),
            ("region", "In", "eu", true),
            ("region", "DoesNotExist", "", false),
            ("provider", "NotIn", "aws", true),
            ("provider", "Exists", "", false),
        ] {
            let values = Some(vec![value.into()]);
            let requirement = LabelSelectorRequirement { key: key.into(), operator: operator.into(), values };
            assert_eq!(meets(&cluster, &requirement), expected, "{key} {operator} {value}");
        }
    }
}
