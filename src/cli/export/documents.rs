//! One object's exported differences, as Karmada and kustomize read them.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::cli::values::as_resource_name;
use crate::cluster::fleet::member_of;
use crate::drift::export::mark::{MARK_PREFIX, MAX_STEPS, Mark};
use crate::drift::export::overriders::{Overrider, Overriders};
use crate::object::{Fingerprint, Json, Object};

pub const EXPORTED: &str = "kube-retain.dev/exported";
/// The annotation with the field that each plaintext overrider is meant for, one a line, with items by their keys.
pub const FIELDS: &str = "kube-retain.dev/fields";
/// The annotation with what the hub had in each map or list that the policy masks, as JSON by the overrider's path.
pub const MASKED: &str = "kube-retain.dev/masked";

/// `api_version` is the hub's.
pub fn override_policy(object: &Object<'_>, api_version: &str, overriders: Overriders<'_>) -> Result<Value> {
    let member = member_of(object).context("Karmada does not propagate it; for Git, use -o kustomize")?;
    let Overriders { all, mark: steps } = overriders;
    ensure!(steps.len() <= MAX_STEPS, "it differs in too many items for one override; name fewer paths");
    let mut spelled = Spelled::default();
    all.iter().for_each(|overrider| spelled.add(overrider));

    // Karmada applies policies in the order of their names, and these indexes are those of its last result.
    // So this one has to come after the user's own, and after an earlier export.
    let version = object.metadata("resourceVersion");
    // Another export of the same version must not replace this one.
    let [a, b, ..] = Fingerprint::EMPTY.then(&spelled.overriders().to_string()).to_bytes();
    let ending = format!("{version:0>12}-{a:02x}{b:02x}");
    let name = format!("zz-{}-{member}-{ending}", as_resource_name(object.metadata("name")));
    if !steps.is_empty() {
        let mark = serde_json::to_string(&Mark { policy: name.clone(), steps })?;
        spelled.annotations.push(json!({"operator": "add", "value": {format!("{MARK_PREFIX}{ending}"): mark}}));
    }

    let mut policy = json!({
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "ClusterOverridePolicy",
        "metadata": {"name": name, "labels": {EXPORTED: "true"}},
        "spec": {
            "resourceSelectors": [{"apiVersion": api_version, "kind": object.kind(), "name": object.metadata("name")}],
            "overrideRules": [{"targetCluster": {"clusterNames": [member]}, "overriders": spelled.overriders()}],
        },
    });
    if let Some(namespace) = object.body.str_at(&["metadata", "namespace"]) {
        json_patch::merge(&mut policy, &json!({"kind": "OverridePolicy", "metadata": {"namespace": namespace}}));
    }
    let mut annotate = |key: &str, text: String| {
        json_patch::merge(&mut policy, &json!({"metadata": {"annotations": {key: text}}}));
    };
    if all.iter().any(|overrider| overrider.path.outward().any(|around| around.list().is_some())) {
        annotate(FIELDS, spelled.fields.join("\n"));
    }
    if !spelled.masked.is_empty() {
        annotate(MASKED, Value::Object(spelled.masked).to_string());
    }
    Ok(policy)
}

/// Overriders as an OverridePolicy has them.
#[derive(Default)]
struct Spelled {
    labels: Vec<Value>,
    annotations: Vec<Value>,
    plaintext: Vec<Value>,
    /// One for each of `plaintext`.
    fields: Vec<String>,
    masked: Map<String, Value>,
}

impl Spelled {
    fn add(&mut self, overrider: &Overrider<'_>) {
        let Overrider { path, value, masking, .. } = overrider;
        let value = value.as_ref().map(Json::to_value);
        // Karmada's overriders for labels and annotations make a missing map, and pass over a missing key.
        if path.is_label_or_annotation() {
            let operator = if value.is_some() { "add" } else { "remove" };
            let own = if path.is_within(&["metadata", "labels"]) { &mut self.labels } else { &mut self.annotations };
            return own.push(json!({"operator": operator, "value": {path.field(): value.unwrap_or("".into())}}));
        }
        let pointer = overrider.pointer();
        // On a map's field, `add` replaces too. Before a `remove` it keeps that from failing the Work once the hub's
        // manifest lacks the field.
        let removal = value.is_none().then(|| json!({"operator": "remove", "path": pointer}));
        let addition = json!({"operator": "add", "path": pointer, "value": value.unwrap_or("".into())});
        self.plaintext.extend([addition].into_iter().chain(removal));
        self.fields.resize(self.plaintext.len(), path.to_string());
        if let Some(hub_value) = masking.as_ref().and_then(|masking| masking.hub_value.as_ref()) {
            self.masked.insert(pointer, hub_value.to_value());
        }
    }

    fn overriders(&self) -> Value {
        let lists = [
            ("labelsOverrider", &self.labels),
            ("annotationsOverrider", &self.annotations),
            ("plaintext", &self.plaintext),
        ];
        lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(name, list)| (name, list.clone())).collect()
    }
}

/// `api_version` is the one in Git.
pub fn patch<'a>(object: &Object<'a>, api_version: &str, changes: &Json<'a>) -> Value {
    let identity: [&[&str]; 3] = [&["kind"], &["metadata", "name"], &["metadata", "namespace"]];
    let patch = changes.with(&["apiVersion"], Some(Json::String(api_version.to_owned().into())));
    identity.into_iter().fold(patch, |patch, keys| patch.with(keys, object.body.at(keys).cloned())).to_value()
}
