//! Karmada's overrides find a list item by its index alone, so an exported policy goes wrong once the hub moves one.

use futures_util::TryStreamExt;
use kube::api::{DynamicObject, ListParams};
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::findings::{Findings, failure};
use crate::cli::export::documents::{EXPORTED, FIELDS};
use crate::cluster::fleet::{Member, Works};
use crate::cluster::kinds::Kinds;
use crate::cluster::request;
use crate::object::{FieldPath, Json, Object, Path};

pub async fn check(hub: &Client, member: &Member, works: &Works) -> Findings {
    let mut kinds = Kinds::new(hub);
    let mut findings = Vec::new();
    for name in ["OverridePolicy", "ClusterOverridePolicy"] {
        let Some(policies) = kinds.find("policy.karmada.io/v1alpha1", name).await? else { continue };
        let all = request::each(policies.api::<DynamicObject>(hub, None), ListParams::default().labels(EXPORTED));
        let mut all: Vec<_> = all.try_collect().await?;
        all.retain(|policy| text(policy, "/spec/overrideRules/0/targetCluster/clusterNames/0") == member.name);
        for policy in &all {
            let Target { api_version, kind, namespace, name } = Target::of(policy);
            let Some(kind) = kinds.find(api_version, kind).await? else { continue };
            let Some(template) = kind.get_json(hub, namespace, name).await? else { continue };
            let Some(stored) = kind.get_json(&member.client, namespace, name).await? else { continue };
            let Some(manifest) = works.manifest_of(&Object::parse(&stored)?).await? else { continue };
            for field in missed(policy, &all, &Json::parse(&template)?, &Json::parse(&manifest)?) {
                findings.push(failure(
                    format!("{} misses {field}, which the hub has moved or removed", policies.describe(policy)),
                    "It now changes another item, or blocks the object's changes. Correct its index, or delete it.",
                ));
            }
        }
    }
    Ok(findings)
}

/// The fields that the policy no longer sets or removes. `template` is the hub's object, and `manifest` its Work's.
fn missed<'a>(
    policy: &'a DynamicObject,
    all: &'a [DynamicObject],
    template: &Json<'a>,
    manifest: &Json<'a>,
) -> Vec<FieldPath<'a>> {
    // Karmada applies them in the order of their names.
    let later =
        all.iter().filter(|other| Target::of(other) == Target::of(policy) && other.name_any() > policy.name_any());
    let superseded: Vec<_> = later.flat_map(overriders).map(|overrider| overrider.field).collect();
    let misses = |Overrider { field, value }: &Overrider<'a>| match value {
        Some(value) => field.find(manifest) != Some(value),
        None => field.find(manifest).is_some() || field.find(template).is_none(),
    };
    overriders(policy)
        .into_iter()
        .filter(|overrider| !superseded.iter().any(|field| field.overlaps(&overrider.field)))
        .filter(misses)
        .map(|overrider| overrider.field)
        .collect()
}

#[derive(PartialEq)]
struct Target<'p> {
    api_version: &'p str,
    kind: &'p str,
    namespace: &'p str,
    name: &'p str,
}

impl<'p> Target<'p> {
    fn of(policy: &'p DynamicObject) -> Self {
        let [api_version, kind, name] =
            ["apiVersion", "kind", "name"].map(|field| text(policy, &format!("/spec/resourceSelectors/0/{field}")));
        Self { api_version, kind, namespace: policy.metadata.namespace.as_deref().unwrap_or_default(), name }
    }
}

struct Overrider<'a> {
    /// What it was meant for, with items by their keys.
    field: FieldPath<'a>,
    /// `None` for a removal.
    value: Option<Json<'a>>,
}

/// It leaves out those for an item with no key, and all once someone has added or removed one.
fn overriders(policy: &DynamicObject) -> Vec<Overrider<'_>> {
    let fields = policy.annotations().get(FIELDS).map_or("", String::as_str).lines();
    let plaintext = policy.data.pointer("/spec/overrideRules/0/overriders/plaintext").and_then(Value::as_array);
    let plaintext = plaintext.filter(|plaintext| plaintext.len() == fields.clone().count());
    let both = fields.zip(plaintext.into_iter().flatten());
    both.filter_map(|(field, overrider)| {
        let field = Path::parse_without_patterns(field).ok()?.as_field_path(0)?;
        Some(Overrider { field, value: overrider.get("value").map(Json::from_value) })
    })
    .collect()
}

fn text<'p>(policy: &'p DynamicObject, pointer: &str) -> &'p str {
    policy.data.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cli::export::documents::override_policy;
    use crate::object::{ListKey, diff};

    /// `A=1 B=2` as an object in a member.
    fn object(version: u32, variables: &str) -> Value {
        let variable = |text: &str| text.split_once('=').map(|(name, value)| json!({"name": name, "value": value}));
        let annotations = json!({"work.karmada.io/namespace": "karmada-es-member1"});
        let metadata = json!({"name": "web", "resourceVersion": version.to_string(), "annotations": annotations});
        json!({"metadata": metadata, "env": Vec::from_iter(variables.split(' ').map(variable))})
    }

    fn export(version: u32, hubs: &str, local: &str) -> DynamicObject {
        let (hubs, local) = (object(version, hubs), object(version, local));
        let (hubs, local) = (Json::from_value(&hubs), Json::from_value(&local));
        let changes = diff(&FieldPath::default(), Some(&hubs), Some(&local), &|_, lists| {
            ListKey::first_of([crate::object::Candidate::name()], lists)
        });
        serde_json::from_value(override_policy(&Object::new(&local), &changes).unwrap()).unwrap()
    }

    fn missed_by_any(all: &[DynamicObject], template: &str, manifest: &str) -> Vec<String> {
        let (template, manifest) = (object(0, template), object(0, manifest));
        let (template, manifest) = (Json::from_value(&template), Json::from_value(&manifest));
        all.iter().flat_map(|one| missed(one, all, &template, &manifest)).map(|field| field.to_string()).collect()
    }

    #[test]
    fn an_overrider_misses_once_its_item_has_moved_or_gone() {
        let (removal, change) = ("env[?@.name=='B']", "env[?@.name=='B'].value");
        for (local, template, manifest, expected) in [
            ("A=1 C=1", "A=2 B=1 C=1 D=1", "A=2 C=1 D=1", None),
            ("A=1 C=1", "B=1 C=1", "B=1", Some(removal)),
            ("A=1 C=1", "A=1 C=1", "A=1", Some(removal)),
            ("A=1 B=9 C=1", "A=2 B=1", "A=2 B=9", None),
            ("A=1 B=9 C=1", "B=1 C=1", "B=1 C=9", Some(change)),
            ("A=1 B=9 C=1", "A=1 C=1", "A=1 C=9", Some(change)),
        ] {
            let found = missed_by_any(&[export(1, "A=1 B=1 C=1", local)], template, manifest);
            assert_eq!(found, Vec::from_iter(expected), "{local} against {template}");
        }
    }

    #[test]
    fn a_later_export_of_a_field_supersedes_an_earlier() {
        let all = [export(9, "A=1", "A=2"), export(10, "A=2", "A=3")];
        assert_eq!(missed_by_any(&all, "A=1", "A=3"), [""; 0]);
        assert_eq!(missed_by_any(&all, "Z=1 A=1", "Z=3 A=1"), ["env[?@.name=='A'].value"]);
    }
}
