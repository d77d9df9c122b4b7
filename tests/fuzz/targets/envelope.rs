//! Any bytes are refused, or get an answer whose patch applies.
#![no_main]

mod checks;

use kube_retain::harness::Harness;

thread_local!(static HARNESS: Harness = Harness::new("").unwrap());

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    HARNESS.with(|harness| checks::result_of(harness, body));
});
