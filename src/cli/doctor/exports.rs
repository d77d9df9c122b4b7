//! Karmada's overrides find an item by its index alone. So an exported removal goes wrong once the hub changes the list.

use futures_util::TryStreamExt;
use kube::api::{DynamicObject, ListParams};
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::findings::{Findings, failure};
use crate::cli::export::documents::{EXPORTED, REMOVES};
use crate::cluster::fleet::Member;
use crate::cluster::kinds::Kinds;
use crate::cluster::request;
use crate::object::{Json, Path};

pub async fn check(hub: &Client, member: &Member) -> Findings {
    let mut kinds = Kinds::new(hub);
    let mut findings = Vec::new();
    for name in ["OverridePolicy", "ClusterOverridePolicy"] {
        let Some(policies) = kinds.find("policy.karmada.io/v1alpha1", name).await? else { continue };
        let all = request::each(policies.api::<DynamicObject>(hub, None), ListParams::default().labels(EXPORTED));
        for policy in all.try_collect::<Vec<_>>().await? {
            let text = |pointer: &str| policy.data.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let is_for_it = text("/spec/overrideRules/0/targetCluster/clusterNames/0") == member.name;
            let Some(removed) = policy.annotations().get(REMOVES).filter(|_| is_for_it) else { continue };
            let [api_version, kind, name] =
                ["apiVersion", "kind", "name"].map(|field| text(&format!("/spec/resourceSelectors/0/{field}")));
            let Some(kind) = kinds.find(api_version, kind).await? else { continue };
            let namespace = policy.namespace().unwrap_or_default();
            let Some(template) = kind.get_json(hub, &namespace, name).await? else { continue };
            let stored = kind.get_json(&member.client, &namespace, name).await?.unwrap_or_default();
            for item in
                removed.lines().filter(|item| has(&template, item) == Some(false) || has(&stored, item) == Some(true))
            {
                findings.push(failure(
                    format!("{} was to remove {item}, which the hub has moved or removed", policies.describe(&policy)),
                    "It now removes another item, or blocks the object's changes. Correct its index, or take that removal out.",
                ));
            }
        }
    }
    Ok(findings)
}

/// `None` for an item with no key.
fn has(object: &str, item: &str) -> Option<bool> {
    let path = Path::parse_without_patterns(item).ok()?.as_field_path(0)?;
    Some(path.find(&Json::parse(object).ok()?).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_found_by_its_key_wherever_it_stands() {
        let object = r#"{"spec":{"env":[{"name":"A"},{"name":"B"}]}}"#;
        let found = ["spec.env[?@.name=='B']", "spec.env[?@.name=='C']", "spec.env[1]"].map(|item| has(object, item));
        assert_eq!(found, [Some(true), Some(false), None]);
    }
}
