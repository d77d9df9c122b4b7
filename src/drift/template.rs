//! Whether a Work was made from the hub's object as it is now. Karmada calls that object the resource template.
//!
//! Straight after `kubectl apply` each Work is still the old one, and says that it is applied. A template's generation
//! is in its Works, but a label does not raise it, and a ConfigMap has none. So the contents are compared too.

use json_patch::PatchOperation;
use json_patch::jsonptr::PointerBuf;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arrival::{TEMPLATE_GENERATION, TEMPLATE_UID};
use crate::retain::plan::builtin::revision;
use crate::retain::write::karmada;

/// What Karmada takes out of a template, for the kinds whose contents are compared.
const PRUNED: [(&str, &str); 5] = [
    ("Service", "/spec/clusterIP"),
    ("Service", "/spec/clusterIPs"),
    ("ServiceAccount", "/secrets"),
    ("Secret", "/metadata/annotations/kubernetes.io~1service-account.uid"),
    ("PersistentVolumeClaim", "/metadata/annotations/volume.kubernetes.io~1selected-node"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    Current,
    /// All that can be compared is current. A `fieldOverrider` has rewritten the rest, such as a file in a ConfigMap.
    CurrentAsFarAsKnown,
    Outdated,
}

/// The value of a Work's annotation for the override policies that were applied to it.
#[derive(Clone, Debug, Deserialize)]
pub struct AppliedOverrides(Vec<AppliedPolicy>);

#[derive(Clone, Debug, Deserialize)]
struct AppliedPolicy {
    overriders: Overriders,
}

/// The other overriders are for pods, whose templates have a generation.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overriders {
    plaintext: Vec<Plaintext>,
    labels_overrider: Vec<Entries>,
    annotations_overrider: Vec<Entries>,
    field_overrider: Vec<Field>,
}

#[derive(Clone, Debug, Deserialize)]
struct Plaintext {
    path: String,
    operator: String,
    #[serde(default)]
    value: Value,
}

#[derive(Clone, Debug, Deserialize)]
struct Entries {
    value: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    field_path: String,
}

/// The replica count of a kind whose count the scheduler divides among the members.
pub fn scheduled_replicas(template: &Value) -> Option<i64> {
    let is_scheduled =
        text(template, "/apiVersion") == "apps/v1" && matches!(text(template, "/kind"), "Deployment" | "StatefulSet");
    template.pointer("/spec/replicas").filter(|_| is_scheduled)?.as_i64()
}

/// `share` is the count that the scheduler has given this member.
pub fn freshness(manifest: &Value, overrides: &[AppliedOverrides], template: &Value, share: Option<i64>) -> Freshness {
    // Karmada leaves a Work's annotation in place when the last policy that it lists is deleted.
    let candidates = [&[][..]].into_iter().chain(overrides.chunks(1)).chain((overrides.len() > 1).then_some(overrides));
    let mut found = candidates.map(|overrides| freshness_under(overrides, manifest, template, share));
    found.find(|one| *one != Freshness::Outdated).unwrap_or(Freshness::Outdated)
}

fn freshness_under(
    overrides: &[AppliedOverrides],
    manifest: &Value,
    template: &Value,
    share: Option<i64>,
) -> Freshness {
    let mark = |key: &str| manifest.pointer("/metadata/annotations")?.get(key)?.as_str();
    let generation = template.pointer("/metadata/generation").map(Value::to_string);
    if mark(TEMPLATE_UID) != Some(text(template, "/metadata/uid")) || mark(TEMPLATE_GENERATION) != generation.as_deref()
    {
        return Freshness::Outdated;
    }

    let mut expected = template.clone();
    let share = share.filter(|_| scheduled_replicas(template).is_some());
    if let Some(share) = share {
        apply(&mut expected, json!({"op": "replace", "path": "/spec/replicas", "value": share}));
    }
    let kind = text(template, "/kind");
    let mut ignored: Vec<_> = PRUNED.iter().filter(|(of, _)| *of == kind).map(|(_, path)| (*path).to_owned()).collect();
    ignored.extend((text(template, "/type") == "kubernetes.io/service-account-token").then(|| "/data".into()));
    let mut is_partly_unknown = false;
    for AppliedPolicy { overriders } in overrides.iter().flat_map(|applied| &applied.0) {
        for Plaintext { path, operator, value } in &overriders.plaintext {
            apply(&mut expected, json!({"op": operator, "path": path, "value": value}));
        }
        for (map, entries) in
            [("labels", &overriders.labels_overrider), ("annotations", &overriders.annotations_overrider)]
        {
            let keys = entries.iter().flat_map(|entries| entries.value.keys());
            ignored.extend(keys.map(|key| PointerBuf::from_tokens(["metadata", map, key.as_str()]).to_string()));
        }
        ignored.extend(overriders.field_overrider.iter().map(|field| field.field_path.clone()));
        is_partly_unknown |= generation.is_none() && !overriders.field_overrider.is_empty();
    }

    let comparable = |mut object: Value| {
        ignored.iter().for_each(|path| apply(&mut object, json!({"op": "remove", "path": path})));
        let is_the_users = |key: &str| !karmada::is_own_key(key) && !revision::COUNTERS.contains(&key);
        let is_content = |key: &str| generation.is_none() && !matches!(key, "metadata" | "status");
        json!({
            "labels": entries(&object, "/metadata/labels", &is_the_users),
            "annotations": entries(&object, "/metadata/annotations", &is_the_users),
            "replicas": share.and(object.pointer("/spec/replicas")),
            "content": entries(&object, "", &is_content),
        })
    };
    match comparable(expected) == comparable(manifest.clone()) {
        false => Freshness::Outdated,
        true if is_partly_unknown => Freshness::CurrentAsFarAsKnown,
        true => Freshness::Current,
    }
}

/// An operation that does not apply changes nothing, and the comparison then shows whether that matters.
fn apply(object: &mut Value, operation: Value) {
    if let Ok(operation) = PatchOperation::deserialize(operation) {
        let _ = json_patch::patch(object, &[operation]);
    }
}

fn entries(object: &Value, pointer: &str, is_wanted: &dyn Fn(&str) -> bool) -> Map<String, Value> {
    let all = object.pointer(pointer).and_then(Value::as_object).into_iter().flatten();
    all.filter(|(key, value)| is_wanted(key) && !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn text<'v>(object: &'v Value, pointer: &str) -> &'v str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
