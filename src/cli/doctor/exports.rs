//! Exported overrides that no longer fit the hub's object: one misses its list item, or hides a change of the hub's.

use futures_util::TryStreamExt;
use kube::api::{DynamicObject, ListParams};
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::findings::{Findings, failure};
use crate::cli::export::documents::{EXPORTED, FIELDS, MASKED};
use crate::cluster::fleet::{Member, Works};
use crate::cluster::kinds::Kinds;
use crate::cluster::request;
use crate::drift::export::hidden::{Versions, hidden_fields};
use crate::drift::export::mark::{self, Misfit};
use crate::object::{FieldPath, Json, Object, Path};
use crate::schema::Schema;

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
            let (template, manifest) = (Object::parse(&template)?, Object::parse(&manifest)?);
            let described = policies.describe(policy);
            for field in missed(policy, &all, &template.body, &manifest) {
                findings.push(failure(
                    format!("{described} misses {field}, which the hub has moved or removed"),
                    "It blocks the object's changes, or changes another item. Delete it, and export again.",
                ));
            }
            for field in hidden(policy, &template) {
                findings.push(failure(
                    format!("{described} hides the hub's {field}"),
                    "It sets all of the map or list around that field. Delete it, and export again.",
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
    manifest: &Object<'a>,
) -> Vec<String> {
    if let Err(Misfit::Moved { policy: name, field }) = mark::check(manifest)
        && name == policy.name_any()
    {
        return vec![field];
    }
    // A policy from 0.2 has no mark, so its effect must tell. Karmada applies policies in the order of their names.
    let later =
        all.iter().filter(|other| Target::of(other) == Target::of(policy) && other.name_any() > policy.name_any());
    let superseded: Vec<_> = later.flat_map(overriders).filter_map(|overrider| overrider.field).collect();
    let is_missed = |Overrider { field, value, .. }: Overrider<'a>| {
        let field = field.filter(|field| !superseded.iter().any(|other| other.overlaps(field)))?;
        let misses = match value {
            Some(value) => field.find(&manifest.body) != Some(&value),
            None => field.find(&manifest.body).is_some() || field.find(template).is_none(),
        };
        misses.then(|| field.to_string())
    };
    let all = overriders(policy).into_iter();
    all.filter(|overrider| !overrider.is_a_safe_removal).filter_map(is_missed).collect()
}

/// The hub's fields that lie in a map or list which the policy sets or removes whole.
fn hidden<'a>(policy: &'a DynamicObject, template: &Object<'a>) -> Vec<String> {
    let masked = policy.annotations().get(MASKED).and_then(|text| Json::parse(text).ok()).unwrap_or_default();
    let schema = Schema::of(template, template);
    let hidden_by = |Overrider { pointer, field, value, .. }: Overrider<'a>| {
        let field = field.or_else(|| mark::follow(pointer, &template.body)).filter(|field| field.list().is_none())?;
        let hub_then = masked.get(pointer);
        // A probe or a volume that was removed here is one value, and no annotation says what the hub had.
        hub_then.or(value.as_ref()).filter(|whole| whole.is_container())?;
        let versions = Versions { hub_then, hub_now: field.find(&template.body), overridden: value.as_ref() };
        Some(hidden_fields(&field, schema.at(&field), versions))
    };
    overriders(policy).into_iter().filter_map(hidden_by).flatten().map(|field| field.to_string()).collect()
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
    pointer: &'a str,
    /// What it was meant for, with items by their keys. It is not known for an item with no key, nor once someone has
    /// added or removed an overrider.
    field: Option<FieldPath<'a>>,
    /// `None` for a removal.
    value: Option<Json<'a>>,
    /// Whether an `add` before it makes sure that there is something to remove.
    is_a_safe_removal: bool,
}

fn overriders(policy: &DynamicObject) -> Vec<Overrider<'_>> {
    let plaintext = policy.data.pointer("/spec/overrideRules/0/overriders/plaintext").and_then(Value::as_array);
    let plaintext = plaintext.map_or(&[][..], Vec::as_slice);
    let fields = policy.annotations().get(FIELDS).map(|text| Vec::from_iter(text.lines()));
    let fields = fields.filter(|fields| fields.len() == plaintext.len()).unwrap_or_default();
    let mut all = Vec::<Overrider<'_>>::new();
    for (number, overrider) in plaintext.iter().enumerate() {
        let pointer = overrider.get("path").and_then(Value::as_str).unwrap_or_default();
        let value = overrider.get("value").map(Json::from_value);
        let addition = all.pop_if(|last| last.pointer == pointer && last.value.is_some() && value.is_none());
        let field = fields.get(number).and_then(|field| Path::parse_without_patterns(field).ok()?.as_field_path(0));
        all.push(Overrider { pointer, field, value, is_a_safe_removal: addition.is_some() });
    }
    all
}

fn text<'p>(policy: &'p DynamicObject, pointer: &str) -> &'p str {
    policy.data.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const B: &str = "env[?@.name=='B']";

    /// `A=1 B=2` as a list of variables.
    fn env(variables: &str) -> Value {
        let variable = |text: &str| text.split_once('=').map(|(name, value)| json!({"name": name, "value": value}));
        variables.split(' ').filter_map(variable).collect()
    }

    fn policy(name: &str, annotations: Value, plaintext: Value) -> DynamicObject {
        let spec = json!({"overrideRules": [{"overriders": {"plaintext": plaintext}}]});
        serde_json::from_value(json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec})).unwrap()
    }

    /// As 0.2 exported a change to the variable at this index.
    fn setting(name: &str, variable: &str, index: usize, value: &str) -> DynamicObject {
        let overrider = json!({"operator": "add", "path": format!("/env/{index}/value"), "value": value});
        policy(name, json!({FIELDS: format!("env[?@.name=='{variable}'].value")}), json!([overrider]))
    }

    fn missed_by_any(all: &[DynamicObject], template: &str, manifest: &str) -> Vec<String> {
        let [template, manifest] = [template, manifest].map(|variables| json!({"env": env(variables)}));
        let (template, manifest) = (Json::from_value(&template), Object::new(&Json::from_value(&manifest)));
        all.iter().flat_map(|one| missed(one, all, &template, &manifest)).collect()
    }

    #[test]
    fn an_overrider_from_0_2_misses_once_its_item_has_moved_or_gone() {
        let removal = &policy("zz", json!({FIELDS: B}), json!([{"operator": "remove", "path": "/env/1"}]));
        let (change, value) = (&setting("zz", "B", 1, "9"), &*format!("{B}.value"));
        for (policy, template, manifest, expected) in [
            (removal, "A=2 B=1 C=1 D=1", "A=2 C=1 D=1", None),
            (removal, "B=1 C=1", "B=1", Some(B)),
            (removal, "A=1 C=1", "A=1", Some(B)),
            (change, "A=2 B=1", "A=2 B=9", None),
            (change, "B=1 C=1", "B=1 C=9", Some(value)),
            (change, "A=1 C=1", "A=1 C=9", Some(value)),
        ] {
            let found = missed_by_any(std::slice::from_ref(policy), template, manifest);
            assert_eq!(found, Vec::from_iter(expected), "{template}");
        }
    }

    #[test]
    fn a_later_export_of_a_field_supersedes_an_earlier() {
        let all = [setting("zz-09", "A", 0, "2"), setting("zz-10", "A", 0, "3")];
        assert_eq!(missed_by_any(&all, "A=1", "A=3"), [""; 0]);
        assert_eq!(missed_by_any(&all, "Z=1 A=1", "Z=3 A=1"), ["env[?@.name=='A'].value"]);
    }

    #[test]
    fn a_removal_with_an_addition_before_it_never_misses() {
        let both =
            json!([{"operator": "add", "path": "/env/0/x", "value": ""}, {"operator": "remove", "path": "/env/0/x"}]);
        assert_eq!(
            missed_by_any(&[policy("zz", json!({FIELDS: format!("{B}.x\n{B}.x")}), both)], "B=1", "B=1"),
            [""; 0]
        );
    }

    #[test]
    fn a_whole_list_hides_what_the_hub_has_changed_since_but_not_what_it_was_made_to_override() {
        for (hub_then, overridden, hub_now, expected) in [
            ("", "A=9", "", None),
            ("", "A=9", "A=1", None),
            ("", "A=9", "B=1", Some(B)),
            ("A=1 B=1", "B=1", "A=1 B=1", None),
            ("A=1 B=1", "B=1", "A=2 B=1", None),
            ("A=1 B=1", "B=1", "B=1", None),
            ("A=1 B=1", "B=1", "A=1 B=2", Some(B)),
            ("A=1 B=1", "B=1", "A=1", Some(B)),
            ("A=1", "", "A=1 B=1", Some(B)),
        ] {
            let mut plaintext = vec![json!({"operator": "add", "path": "/env", "value": env(overridden)})];
            plaintext.extend(overridden.is_empty().then(|| json!({"operator": "remove", "path": "/env"})));
            let masked = json!({MASKED: json!({"/env": env(hub_then)}).to_string()});
            let policy = policy("zz", if hub_then.is_empty() { json!({}) } else { masked }, plaintext.into());
            let template = json!({"env": env(hub_now)});
            let found = hidden(&policy, &Object::new(&Json::from_value(&template)));
            assert_eq!(found, Vec::from_iter(expected), "{hub_then}, {overridden}, {hub_now}");
        }
    }
}
