//! Any bytes are refused exactly when serde_json finds no review in them, or get a patch that applies.
#![no_main]

mod checks;

use kube_retain::harness::Harness;

thread_local!(static HARNESS: Harness = Harness::new("").unwrap());

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let is_answered = HARNESS.with(|harness| harness.review(body).is_some());
    let Ok(review) = serde_json::from_slice::<serde_json::Value>(body) else {
        // The reader takes more depth than serde_json's tree does, and a BOM.
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        return assert!(!is_answered || serde_json::from_slice::<&serde_json::value::RawValue>(json).is_ok());
    };
    let has = |field: &str| review["request"][field].is_string();
    assert_eq!(is_answered, review["apiVersion"] == "admission.k8s.io/v1" && has("uid") && has("operation"));
    HARNESS.with(|harness| checks::result_of(harness, body));
});
