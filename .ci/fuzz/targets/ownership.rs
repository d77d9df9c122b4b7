//! Any values with any sets of owned fields get a patch that applies.
#![no_main]

mod checks;

use kube_retain::harness::Harness;
use serde_json::json;

const FIELDS: &[&str] = &["a", "name", "ports", "port", "resources"];
const NAMES: &[&str] = &[
    ".",
    "f:a",
    "f:name",
    "f:ports",
    "f:resources",
    r#"k:{"name":1}"#,
    r#"k:{"port":1, "a":0}"#,
    "k:{}",
    "k:[",
    "v:1",
    "v:{}",
    "i:0",
    "",
];

thread_local!(static HARNESS: Harness = {
    Harness::new(&checks::policy(json!({"rules": [{"fieldManager": "me"}, {"path": "spec.*"}]}))).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let bytes = &mut data.iter().copied();
    let [desired, observed] = [(); 2].map(|()| {
        let spec = checks::grow(bytes, FIELDS, 4);
        let entries = ["karmada-agent", "me", "other"].map(|manager| {
            let time = format!("2026-03-01T02:00:0{}Z", bytes.next().unwrap_or(0) % 3);
            json!({
                "manager": manager,
                "operation": "Update",
                "time": time,
                "fieldsV1": {"f:spec": checks::grow(bytes, NAMES, 5)},
            })
        });
        let entries = &entries[..usize::from(bytes.next().unwrap_or(3) % 4)];
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"managedFields": entries}, "spec": spec})
    });
    let review = checks::review(&desired, &observed);
    HARNESS.with(|harness| checks::result_of(harness, &review).unwrap());
});
