//! The override policies that Karmada is to apply to one of the hub's objects, for one member.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::Client;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;

use super::affinity::selects;
use super::{Affinity, Delivery, Member};
use crate::cluster::request::{self, ApiError, if_allowed};

const API: &str = "/apis/policy.karmada.io/v1alpha1";

/// Those of one namespace, and the cluster-wide ones.
pub struct OverridePolicies(Vec<Policy>);

/// One rule of a policy, as a Work's annotation lists it.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppliedRule {
    policy_name: String,
    overriders: Value,
}

#[derive(Deserialize)]
struct Policy {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    resource_selectors: Vec<Selector>,
    override_rules: Vec<Rule>,
    /// The older form of a policy, which has one rule and no list.
    #[serde(flatten)]
    only_rule: Rule,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
    label_selector: LabelSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    target_cluster: Affinity,
    overriders: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Subject {
    api_version: String,
    kind: String,
    metadata: Metadata,
}

impl OverridePolicies {
    /// Those that the user may not list are left out.
    pub async fn read(hub: &Client, namespace: &str) -> Result<Self, ApiError> {
        let mut policies = Vec::new();
        for path in [format!("{API}/clusteroverridepolicies"), format!("{API}/namespaces/{namespace}/overridepolicies")]
        {
            let texts: Option<Vec<_>> =
                if_allowed(request::each_as_text(hub, path, ListParams::default()).try_collect().await)?;
            policies.extend(texts.iter().flatten().filter_map(|text| serde_json::from_str::<Policy>(text.get()).ok()));
        }
        Ok(Self(policies))
    }

    /// The name of a policy that is for this object and member, and that the Work lacks in its current form.
    pub fn missing_from(&self, work: &Delivery, [template, manifest]: [&Value; 2], member: &Member) -> Option<&str> {
        // One override may change the labels by which the next selects, so a policy must select both versions.
        let subjects = [template, manifest].map(|object| Subject::deserialize(object).unwrap_or_default());
        let is_missing = |Policy { metadata, spec }: &&Policy| {
            let rules = if spec.override_rules.is_empty() {
                std::slice::from_ref(&spec.only_rule)
            } else {
                &spec.override_rules
            };
            let is_applied = |rule: &Rule| {
                let mut namesakes = work.rules.iter().filter(|applied| applied.policy_name == metadata.name);
                namesakes.any(|applied| are_alike(&applied.overriders, &rule.overriders))
            };
            subjects.iter().all(|subject| subject.is_selected_by(metadata, &spec.resource_selectors))
                && rules.iter().any(|rule| rule.target_cluster.includes(member) && !is_applied(rule))
        };
        self.0.iter().find(is_missing).map(|policy| policy.metadata.name.as_str())
    }
}

impl Subject {
    fn is_selected_by(&self, policy: &Metadata, selectors: &[Selector]) -> bool {
        let Metadata { name, namespace, labels } = &self.metadata;
        let is_in = |wanted: &String| wanted.is_empty() || wanted == namespace;
        let is_selected = |selector: &Selector| {
            (&selector.api_version, &selector.kind) == (&self.api_version, &self.kind)
                && is_in(&selector.namespace)
                && if selector.name.is_empty() {
                    selects(&selector.label_selector, labels)
                } else {
                    selector.name == *name
                }
        };
        is_in(&policy.namespace) && (selectors.is_empty() || selectors.iter().any(is_selected))
    }
}

/// Karmada writes the annotation from Go types, which leave some empty values out and add others.
fn are_alike(one: &Value, other: &Value) -> bool {
    let is_empty = |value: &Value| matches!(value.to_string().as_str(), "null" | r#""""# | "[]" | "{}");
    match (one, other) {
        (Value::Object(ours), Value::Object(theirs)) => ours
            .keys()
            .chain(theirs.keys())
            .all(|key| are_alike(ours.get(key).unwrap_or(&Value::Null), theirs.get(key).unwrap_or(&Value::Null))),
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| are_alike(ours, theirs))
        }
        _ => one == other || (is_empty(one) && is_empty(other)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::{Cluster, ClusterSpec};
    use super::*;

    #[tokio::test]
    async fn a_work_lacks_a_policy_that_is_for_it_until_it_lists_the_rule_as_it_is_now() {
        let client = crate::cluster::client::connect(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        let cluster = Cluster::new("one", ClusterSpec::default());
        let member = Member { name: "one".into(), client, url: String::new(), cluster };
        let web = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "labels": {"tier": "1"}}});
        let setting = |value: u8| json!({"plaintext": [{"path": "/a", "operator": "add", "value": value}]});
        let applied = json!([{"policyName": "p", "overriders": setting(1)}]);
        let rules = serde_json::from_value(applied).unwrap();
        let work = Delivery { manifest: String::new(), overrides: Vec::new(), rules, is_suspended: false };
        let with_empty_list = json!({"plaintext": setting(1)["plaintext"], "imageOverrider": []});
        for (selector, target, overriders, is_missing) in [
            (json!({"name": "web"}), "one", setting(1), false),
            (json!({"name": "web"}), "one", with_empty_list, false),
            (json!({"name": "web"}), "one", setting(2), true),
            (json!({"labelSelector": {"matchLabels": {"tier": "1"}}}), "one", setting(2), true),
            (json!({"labelSelector": {"matchLabels": {"tier": "2"}}}), "one", setting(2), false),
            (json!({"name": "cart"}), "one", setting(2), false),
            (json!({"name": "web"}), "two", setting(2), false),
        ] {
            let mut selector = selector;
            json_patch::merge(&mut selector, &json!({"apiVersion": "v1", "kind": "Service"}));
            let rule = json!({"targetCluster": {"clusterNames": [target]}, "overriders": overriders});
            let spec = json!({"resourceSelectors": [selector], "overrideRules": [rule]});
            let policy = serde_json::from_value(json!({"metadata": {"name": "p"}, "spec": spec})).unwrap();
            assert_eq!(
                OverridePolicies(vec![policy]).missing_from(&work, [&web, &web], &member).is_some(),
                is_missing,
                "{spec}"
            );
        }
    }
}
