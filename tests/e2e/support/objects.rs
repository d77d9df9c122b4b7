//! Objects and reviews to test with.

use base64::prelude::*;
use serde_json::{Value, json};

use super::project;

pub const KARMADA: &str = "system:serviceaccount:karmada-cluster:karmada-member1";
pub const REPLICA: &str = "system:serviceaccount:retain-system:kube-retain";
pub const RESOURCES: &str = "spec.template.spec.containers[*].resources";
pub const RETAIN_REPLICAS: &str = "resourcetemplate.karmada.io/retain-replicas";
pub const BASELINE: &str = "kube-retain.dev/baseline";
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub const STAMP: &str = "2026-03-01T02:00:00Z";

pub fn merged(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

/// Whether `whole` has every field of `part`, with the same value.
pub fn includes(whole: &Value, part: &Value) -> bool {
    merged(whole.clone(), part.clone()) == *whole
}

pub fn deployment(name: &str) -> Value {
    let template =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

pub fn labelled(workload: Value) -> Value {
    merged(workload, json!({"metadata": {"labels": {RETAIN_REPLICAS: "true"}}}))
}

pub fn with_pod(workload: Value, pod: Value) -> Value {
    merged(workload, json!({"spec": {"template": {"spec": pod}}}))
}

pub fn with_image(workload: Value, image: &str) -> Value {
    with_pod(workload, json!({"containers": [{"name": "app", "image": image}]}))
}

pub fn restart_patch(stamp: &str) -> Value {
    json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: stamp}}}}})
}

pub fn stamp_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT]
}

pub fn image_of(workload: &Value) -> &Value {
    &container_of(workload)["image"]
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// A policy for the kind of `target`.
pub fn policy(name: &str, target: &Value, spec: Value) -> Value {
    let spec = merged(json!({"targets": [{"apiVersion": target["apiVersion"], "kind": target["kind"]}]}), spec);
    json!({"apiVersion": "kube-retain.dev/v1alpha1", "kind": "RetentionPolicy", "metadata": {"name": name}, "spec": spec})
}

pub fn script(body: &str) -> Value {
    json!({"lua": format!("function Retain(d, o) {body} return d end")})
}

/// One of the requests that a real Karmada sent.
pub fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(project(&format!("tests/reviews/{name}.json"))).unwrap()
}

pub fn review(desired: &Value, observed: &Value) -> Vec<u8> {
    let request = json!({
        "uid": "1",
        "operation": "UPDATE",
        "userInfo": {"username": KARMADA},
        "object": desired,
        "oldObject": observed,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string().into()
}

/// The review of a write that would undo a restart.
pub fn review_of_restarted(workload: &Value) -> Vec<u8> {
    review(workload, &merged(workload.clone(), restart_patch(STAMP)))
}

/// What the API server makes of `object` with the patch in this answer.
pub fn patched(object: &Value, answer: &Value) -> Value {
    let patch: json_patch::Patch = serde_json::from_str(&from_base64(&answer["patch"])).unwrap();
    let mut result = object.clone();
    json_patch::patch(&mut result, &patch).unwrap();
    result
}

pub fn from_base64(text: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text.as_str().unwrap_or_default()).unwrap()).unwrap()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn object(api_version: &str, kind: &str, fields: Value) -> Value {
    merged(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "any"}}), fields)
}

pub fn named(object: Value, name: &str) -> Value {
    merged(object, json!({"metadata": {"name": name}}))
}

/// Of the custom kind Gadget in example.com/v1. It has a keyed list, an atomic struct, a `oneOf` and a CEL rule.
pub fn gadget_schema() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let of = |properties: Value| json!({"type": "object", "properties": properties});
    let variable = merged(of(json!({"id": text, "value": text, "valueFrom": text})), json!({"required": ["id"]}));
    let spec = of(json!({
        "owner": text,
        "min": number,
        "max": number,
        "tags": {"type": "array", "items": text},
        "volumes": {"type": "array", "items": of(json!({"id": text, "size": number, "type": text}))},
        "env": {"type": "array", "items": variable, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]},
        "window": merged(of(json!({"start": number, "end": number})), json!({"x-kubernetes-map-type": "atomic"})),
        "source": merged(of(json!({"git": text, "oci": text})), json!({"oneOf": [{"required": ["git"]}, {"required": ["oci"]}]})),
    }));
    let ordered = json!([{"rule": "!has(self.min) || !has(self.max) || self.min <= self.max", "message": "min must not exceed max"}]);
    of(json!({"spec": merged(spec, json!({"x-kubernetes-validations": ordered}))}))
}

pub fn requests(cpu: &str, memory: &str) -> Value {
    json!({"cpu": cpu, "memory": memory})
}

pub fn requesting(name: &str, cpu: &str, memory: &str) -> Value {
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": requests(cpu, memory)}});
    with_pod(deployment(name), json!({"containers": [container]}))
}

pub fn container_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

pub fn container_in(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]["containers"][0]
}

/// The managers that own a field of this name anywhere in the object.
pub fn owners_of<'o>(object: &'o Value, field: &str) -> Vec<&'o str> {
    let entries = list(&object["metadata"]["managedFields"]).iter();
    let owners = entries.filter(|entry| entry["fieldsV1"].to_string().contains(&format!("\"f:{field}\"")));
    owners.map(|entry| entry["manager"].as_str().unwrap()).collect()
}

/// A Deployment with this CPU request, and 1Gi of memory.
pub fn sized(name: &str, cpu: &str) -> Value {
    requesting(name, cpu, "1Gi")
}

pub fn requests_of(workload: &Value) -> &Value {
    &container_of(workload)["resources"]["requests"]
}

pub fn right_sizing() -> Value {
    policy("right-sizing", &deployment(""), json!({"rules": [{"path": RESOURCES}]}))
}
