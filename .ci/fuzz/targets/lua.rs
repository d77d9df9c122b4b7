//! Any JSON crosses Lua exactly, whether it stays or is moved over.
#![no_main]

mod checks;

use kube_retain::harness::Harness;
use serde_json::json;

thread_local!(static HARNESS: Harness = {
    Harness::new(&checks::policy(json!({"lua": "function Retain(d, o) pairs(o) d.moved = o.spec return d end"}))).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let bytes = &mut data.iter().copied();
    let own = serde_json::from_slice(data).unwrap_or_else(|_| checks::grow(bytes, &["a", "1", "", "*"], 8));
    let object = |value| json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"x": value}});
    let (mut desired, observed) = (object(own), object(checks::grow(bytes, &["a", "1", "", "*"], 8)));
    let review = checks::review(&desired, &observed);
    desired["moved"] = observed["spec"].clone();
    let result = HARNESS.with(|harness| checks::result_of(harness, &review));
    assert!(result.is_none_or(|result| result == desired));
});
