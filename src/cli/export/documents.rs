//! One object's exported differences, as Karmada and kustomize read them.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::cli::values::as_resource_name;
use crate::cluster::fleet::member_of;
use crate::object::{Change, Fingerprint, Json, Object, Operation, pointer};

pub const EXPORTED: &str = "kube-retain.dev/exported";
/// The annotation with the field that each overrider is meant for, one a line, with items by their keys.
pub const FIELDS: &str = "kube-retain.dev/fields";

pub fn override_policy(object: &Object<'_>, changes: &[Change<'_>]) -> Result<Value> {
    let member = member_of(object).context("Karmada does not propagate it; for Git, use -o kustomize")?;
    // Karmada applies policies in the order of their names, and these indexes are those of its last result.
    // So this one has to come after the user's own, and after an earlier export.
    let version = object.metadata("resourceVersion");
    let overriders = Value::from_iter(changes.iter().map(overrider));
    // Another export of the same version must not replace this one.
    let [a, b, ..] = Fingerprint::EMPTY.then(&overriders.to_string()).to_bytes();
    let name = format!("zz-{}-{member}-{version:0>12}-{a:02x}{b:02x}", as_resource_name(object.metadata("name")));
    let mut policy = json!({
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "ClusterOverridePolicy",
        "metadata": {"name": name, "labels": {EXPORTED: "true"}},
        "spec": {
            "resourceSelectors": [{"apiVersion": object.api_version(), "kind": object.kind(), "name": object.metadata("name")}],
            "overrideRules": [{
                "targetCluster": {"clusterNames": [member]},
                "overriders": {"plaintext": overriders},
            }],
        },
    });
    if let Some(namespace) = object.body.str_at(&["metadata", "namespace"]) {
        json_patch::merge(&mut policy, &json!({"kind": "OverridePolicy", "metadata": {"namespace": namespace}}));
    }
    if changes.iter().any(goes_by_index) {
        let fields = Vec::from_iter(changes.iter().map(|change| change.path.to_string())).join("\n");
        json_patch::merge(&mut policy, &json!({"metadata": {"annotations": {FIELDS: fields}}}));
    }
    Ok(policy)
}

fn goes_by_index(change: &Change<'_>) -> bool {
    change.path.outward().any(|around| around.list().is_some())
}

fn overrider(change: &Change<'_>) -> Value {
    let path = pointer(&change.path).to_string();
    let Some(value) = change.value() else { return json!({"operator": "remove", "path": path}) };
    // On a map's key, `add` replaces too, and does not fail once the hub's manifest lacks the key.
    let replaces_an_item = matches!(change.operation, Operation::Replace(_)) && change.path.list().is_some();
    json!({"operator": if replaces_an_item { "replace" } else { "add" }, "path": path, "value": value.to_value()})
}

pub fn patch<'a>(object: &Object<'a>, changes: &Json<'a>) -> Value {
    let identity: [&[&str]; 4] = [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
    identity.into_iter().fold(changes.clone(), |patch, keys| patch.with(keys, object.body.at(keys).cloned())).to_value()
}
