//! Any text is refused as a path, or works in a rule and in the keep annotation.
#![no_main]

mod checks;

use kube_retain::harness::Harness;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|path: &str| {
    let rules = checks::policy(json!({"rules": [{"path": path, "keep": "Always"}]}));
    let harness = Harness::new(&rules).unwrap_or_else(|_| Harness::new("").unwrap());
    let object = |spec| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "n"}, "spec": spec});
    let mut desired = object(json!({"a": [{"name": "b"}, 2], "b": {}}));
    desired["metadata"]["annotations"] = json!({"kube-retain.dev/keep": path});
    let observed = object(json!({"a": [{"name": "a", "b": 1}, 1], "b": {"a.b/c": null, "0": []}}));
    let review = checks::review(&desired, &observed);
    assert_eq!(checks::result_of(&harness, &review).unwrap()["metadata"]["name"], "n");
});
