//! What holds for any JSON, and the generators that other modules' properties share.

use proptest::collection;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{FieldPath, Json, Object, Text, diff, json_patch};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..ProptestConfig::default() }
}

/// Any JSON, from few enough keys that two values overlap.
pub fn any_json() -> impl Strategy<Value = Value> {
    let odd = vec![
        json!(null),
        json!({}),
        json!([]),
        json!(true),
        json!(1),
        json!(1.0),
        json!(0.1),
        json!("a"),
        json!("é\0"),
        json!(u64::MAX),
        json!((1_i64 << 53) + 1),
    ];
    let leaf =
        prop_oneof![8 => select(odd), 1 => any::<i64>().prop_map(Value::from), 1 => any::<f64>().prop_map(Value::from)];
    leaf.prop_recursive(5, 48, 4, |inner| {
        let key = select(vec![
            "a",
            "b",
            "name",
            "1",
            "",
            "x/y~z",
            "env",
            "resources",
            "volumes",
            "value",
            "valueFrom",
            "type",
        ]);
        prop_oneof![
            collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            collection::vec((key, inner), 0..4).prop_map(Value::from_iter)
        ]
    })
}

fn by_name(_: &FieldPath<'_>, versions: &[&[Json<'_>]]) -> super::ListKey {
    super::ListKey::first_of([super::Candidate::name()], versions)
}

/// The value after a third party's implementation has applied our diff to it.
pub fn patched(before: &Value, after: &Value) -> Value {
    let old = Json::from_value(before);
    let new = Json::from_value(after);
    let mut value = before.clone();
    ::json_patch::patch(
        &mut value,
        &json_patch(&diff(&FieldPath::default(), Some(&old), Some(&new), &by_name)).unwrap(),
    )
    .unwrap();
    value
}

#[test]
fn keys_and_strings_are_borrowed_unless_they_have_escapes() {
    let tree = Json::parse(r#"{"plain": "text", "with\n": "line\n"}"#).unwrap();
    let is_borrowed = |text: &Text<'_>| matches!(text, Text::Borrowed(_));
    let borrowed = tree
        .entries()
        .iter()
        .map(|(key, value)| (&**key, is_borrowed(key), matches!(value, Json::String(text) if is_borrowed(text))));
    assert_eq!(Vec::from_iter(borrowed), [("plain", true, true), ("with\n", false, false)]);
}

#[test]
fn a_long_key_is_not_repeated_for_each_change_under_it() {
    let with =
        |value: u32| json!({"k".repeat(20_000): Value::from_iter((0..4000).map(|n| (format!("leaf{n}"), value)))});
    let before = with(1);
    let after = with(2);
    let changes =
        diff(&FieldPath::default(), Some(&Json::from_value(&before)), Some(&Json::from_value(&after)), &by_name).len();
    assert_eq!((changes, patched(&before, &after)), (1, after));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_value_is_read_whole_whichever_parts_stay_text(value in any_json(), text in ".*") {
        let object = json!({"status": [value, text], "spec": [value, text]});
        let text = format!("{object:#}");
        prop_assert_eq!(Json::parse_with(&text, &Object::LAYOUT).unwrap().to_value(), object);
    }

    #[test]
    fn a_diff_turns_any_value_into_any_other(before in any_json(), after in any_json()) {
        prop_assert_eq!(patched(&before, &after), after);
    }
}
