//! Any text in the baseline annotation, and any damage to a real baseline, gets a patch that applies.
#![no_main]

mod checks;

use kube_retain::harness::Harness;
use serde_json::{Value, json};

const BASELINE: &str = "kube-retain.dev/baseline";
/// The keys of the stored format and of the Deployment below.
const KEYS: &[&str] = &[
    "v",
    "form",
    "key",
    "unknown",
    "awaitsAdoption",
    "rules",
    "rule",
    "path",
    "keys",
    "hub",
    "applied",
    "manager",
    "defaults",
    "heldBack",
    "annotations",
    "spec",
    "containers",
    "name",
    "image",
    "env",
    "value",
    "tolerations",
];

thread_local! {
    static HARNESS: Harness = {
        let rules = json!([{"path": "spec.template"}, {"path": "metadata.labels", "keep": "UntilHubChanges"}]);
        Harness::new(&checks::policy(json!({"rules": rules}))).unwrap()
    };
    static REAL: Value = real_baseline();
}

fn deployment(image: &str) -> Value {
    let env = json!([{"name": "LONG", "value": image.repeat(100)}, {"name": "LONG", "value": "again"}]);
    let pod = json!({"containers": [{"name": "app", "image": image, "env": env}], "tolerations": [{"key": image}]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "labels": {"image": image}, "annotations": {"kube-retain.dev/keep": "spec.paused"}},
        "spec": {"template": {"spec": pod}},
    })
}

/// What the hub's write of this image makes of a member that runs `local` and has this baseline.
fn sync(image: &str, baseline: &str) -> Value {
    let mut observed = deployment("local");
    observed["metadata"]["annotations"][BASELINE] = baseline.into();
    let review = checks::review(&deployment(image), &observed);
    HARNESS.with(|harness| checks::result_of(harness, &review).unwrap())
}

fn baseline_of(object: &Value) -> &str {
    object["metadata"]["annotations"][BASELINE].as_str().unwrap()
}

/// After two writes it has digests and held-back places too.
fn real_baseline() -> Value {
    let real: Value = serde_json::from_str(baseline_of(&sync("second", baseline_of(&sync("first", ""))))).unwrap();
    assert!(real["heldBack"].is_array(), "the first baseline was not read");
    real
}

/// Goes down into the value as the bytes say, and puts another value there.
fn replace_a_part(value: &mut Value, bytes: &mut impl Iterator<Item = u8>) {
    let choice = usize::from(bytes.next().unwrap_or(0));
    let mut parts: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => entries.values_mut().collect(),
        _ => Vec::new(),
    };
    if choice < 224 && !parts.is_empty() {
        return replace_a_part(parts.swap_remove(choice % parts.len()), bytes);
    }
    *value = checks::grow(bytes, KEYS, 4);
}

fn with_parts_replaced(data: &[u8]) -> String {
    let (mut baseline, mut bytes) = (REAL.with(Value::clone), data.iter().copied().peekable());
    while bytes.peek().is_some() {
        replace_a_part(&mut baseline, &mut bytes);
    }
    baseline.to_string()
}

/// The first two bytes say where the text is cut open, the third how much of it goes, and the rest is put in.
fn with_text_spliced_in(data: &[u8]) -> String {
    let mut text = REAL.with(Value::to_string).into_bytes();
    if let [high, low, length, inserted @ ..] = data {
        let start = usize::from(u16::from_be_bytes([*high, *low])) % text.len();
        let end = text.len().min(start + usize::from(*length));
        text.splice(start..end, inserted.iter().copied());
    }
    String::from_utf8_lossy(&text).into_owned()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((choice, data)) = data.split_first() else { return };
    let text = match choice % 3 {
        0 => String::from_utf8_lossy(data).into_owned(),
        1 => with_parts_replaced(data),
        _ => with_text_spliced_in(data),
    };
    // Whatever was there, the write leaves a baseline that is whole again.
    let next: Value = serde_json::from_str(baseline_of(&sync("third", &text))).unwrap();
    REAL.with(|real| assert_eq!((&next["form"], &next["object"]), (&real["form"], &real["object"])));
});
