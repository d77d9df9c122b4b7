//! What the fuzz targets share. Each uses only some of it.
#![allow(dead_code)]

use base64::prelude::*;
use kube_retain::harness::Harness;
use serde_json::{Value, json};

pub fn policy(spec: Value) -> String {
    let mut policy = json!({"apiVersion": "kube-retain.dev/v1alpha1", "kind": "RetentionPolicy", "spec": spec});
    policy["metadata"] = json!({"name": "p"});
    policy["spec"]["targets"] = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
    policy.to_string()
}

pub fn review(desired: &Value, observed: &Value) -> Vec<u8> {
    let mut request = json!({"uid": "", "operation": "UPDATE", "object": desired, "oldObject": observed});
    request["userInfo"] = json!({"username": "karmada"});
    json!({"apiVersion": "admission.k8s.io/v1", "request": request}).to_string().into()
}

/// Grows a value from the fuzzer's bytes, out of few enough keys that two values overlap.
pub fn grow(bytes: &mut impl Iterator<Item = u8>, keys: &[&str], depth: usize) -> Value {
    let Some(byte) = bytes.next().filter(|_| depth > 0) else { return json!({}) };
    let (count, choice) = (byte / 8 % 4, usize::from(byte / 8));
    let key = |byte: Option<u8>| keys[usize::from(byte.unwrap_or(0)) % keys.len()];
    match byte % 8 {
        0 => [json!(null), json!(true), json!(u64::MAX), json!((1_i64 << 53) + 1), json!(0.1), json!("\0é")]
            [choice % 6]
            .clone(),
        1 => json!(count),
        2 | 3 => (0..count).map(|_| grow(bytes, keys, depth - 1)).collect(),
        _ => (0..count).map(|_| (key(bytes.next()), grow(bytes, keys, depth - 1))).collect(),
    }
}

/// The write after the answer's patch, which must apply. `None` if the review is malformed.
pub fn result_of(harness: &Harness, review: &[u8]) -> Option<Value> {
    let answer: Value = serde_json::from_slice(&harness.review(review)?).unwrap();
    let response = &answer["response"];
    assert_eq!(response["allowed"], true, "{response}");
    for warning in response["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        assert!(warning.len() < 256 && !warning.contains(char::is_control));
    }
    let mut write = serde_json::from_slice::<Value>(review).ok()?.get("request")?.get("object")?.clone();
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut write, &patch).unwrap();
    }
    Some(write)
}
