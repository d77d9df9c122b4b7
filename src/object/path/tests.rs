use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json_path::JsonPath;

use super::*;
use crate::object::Json;
use crate::object::tests::{any_json, seeded};

const SEGMENTS: &[&str] = &[
    ".a",
    ".b",
    ".*",
    "[*]",
    "..a",
    "..*",
    "..[0]",
    "['x/y~z']",
    r#"["a", 'b', 1]"#,
    r"['\u0061']",
    " [-1]",
    "[1:]",
    "[:-1]",
    "[::2]",
    "[::-2]",
    "[2:0:-1]",
    "[::0]",
    "[?@.name]",
    "[?!@.a]",
    "[?@ == 1]",
    "[?@.a == @.b]",
    "[?@.a != 'a']",
    "[?@ < 1e0]",
    "[?@ >= 'a']",
    "[?@ == null || (@ == true && !(@.a))]",
    "[?@[0] == $.a]",
    "[?@..name]",
    "[?@[?@.a]]",
    "[?length(@) > 1]",
    "[?count(@..*) == 2]",
    "[?value(@.*) == 1]",
    "[?match(@, '[a-z]')]",
    "[?search(@, 'é')]",
    "[?match(@, $.a)]",
];

fn pointers(selection: &Selection, value: &Json<'_>, here: &str, found: &mut BTreeSet<String>) {
    if selection.itself {
        found.insert(here.to_owned());
    }
    for (&position, inner) in &selection.inside {
        let key = value.entries().get(position).map(|(key, _)| key.replace('~', "~0").replace('/', "~1"));
        let there = format!("{here}/{}", key.unwrap_or(position.to_string()));
        pointers(inner, value.child(position).unwrap(), &there, found);
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_path_selects_what_serde_json_path_selects(value in any_json(), segments in vec(select(SEGMENTS), 1..3)) {
        let text = format!("${}", segments.concat());
        let expected = JsonPath::parse(&text).unwrap().query_located(&value);
        let expected: BTreeSet<_> = expected.locations().map(|location| location.to_json_pointer()).collect();
        let object = Json::from_value(&value);
        let mut found = BTreeSet::new();
        let selection = Path::parse(&text).unwrap().select(&object, &object, &Budget::of(usize::MAX)).unwrap();
        pointers(&selection, &object, "", &mut found);
        prop_assert_eq!(found, expected, "{}", text);
    }
}

#[test]
fn a_path_stops_when_its_budget_is_spent() {
    let value = serde_json::json!({"env": vec![serde_json::json!({"name": "a"}); 50]});
    let object = Json::from_value(&value);
    let run = |text| Path::parse(text).unwrap().select(&object, &object, &Budget::of(10_000)).map(drop);
    assert_eq!((run("$..name"), run("$..[?$..[?$..name]]")), (Ok(()), Err(Exhausted)));
}

#[test]
fn a_regular_expression_that_does_not_compile_is_refused() {
    for pattern in ["'(app'", "'a)(b'", "'[z-a]'", "1"] {
        let error = Path::parse(&format!("containers[?search(@.name, {pattern})]")).unwrap_err();
        assert_eq!(error, PathError::Pattern, "{pattern}");
    }
}
