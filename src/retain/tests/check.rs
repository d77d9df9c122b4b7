//! Which kept values give way when the API server refuses a merge. A predicate plays the API server.

use std::cell::Cell;
use std::convert::Infallible;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::three_way::three_way;
use super::*;
use crate::retain::Answer;

/// The result's `spec`, the fields that gave way, and how many dry runs it took.
fn checked(case: Case, is_valid: impl Fn(&Value) -> bool) -> (Value, Vec<String>, usize) {
    let mut case = case.rule("spec", "IfLocal");
    let tries = Cell::new(0);
    let try_object = |text: String| {
        tries.set(tries.get() + 1);
        let is_valid = is_valid(&text.parse::<Value>().unwrap()["spec"]);
        async move { Ok::<_, Infallible>(if is_valid { Answer::Valid } else { Answer::Invalid("no".into()) }) }
    };
    if let Some(check) = case.review().check {
        case.checked = Some(Arc::new(check.search(try_object).now_or_never().unwrap().unwrap()));
    }
    let reviewed = case.review();
    assert!(reviewed.check.is_none() && reviewed.warnings.len() == reviewed.reverted.len());
    (reviewed.result["spec"].clone(), reviewed.reverted, tries.get())
}

#[test]
fn only_a_result_that_is_neither_sides_is_tried() {
    for (here, hub, tries) in [([1, 1], [2, 2], 0), ([2, 1], [1, 1], 0), ([2, 1], [1, 2], 1)] {
        let side = |[a, b]: [u32; 2]| json!({"a": a, "b": b});
        assert_eq!(checked(three_way(side([1, 1]), side(here), side(hub)), |_| true).2, tries);
    }
}

#[test]
fn one_culprit_among_many_is_found_in_few_tries() {
    let mut here = Value::from_iter((0..200).map(|n| (format!("n{n}"), 1)));
    here["min"] = 8.into();
    let fits = |spec: &Value| spec["min"].as_u64() <= spec["max"].as_u64();
    let (spec, lost, tries) =
        checked(three_way(json!({"min": 1, "max": 9}), with(&here, "max", 9), json!({"min": 1, "max": 5})), fits);
    assert_eq!((spec, lost), (with(&with(&here, "max", 5), "min", 1), vec!["nobody spec.min".into()]));
    assert!(tries <= 20, "{tries}");
}

fn with(spec: &Value, key: &str, value: u32) -> Value {
    let mut spec = spec.clone();
    spec[key] = value.into();
    spec
}

#[test]
fn values_that_are_valid_only_together_stay_together() {
    let is_valid =
        |spec: &Value| spec["a"] == spec["z"] && (spec["hub"] == 1 || (spec["m"].is_null() && spec["n"].is_null()));
    let case = three_way(json!({"hub": 1}), json!({"hub": 1, "a": 1, "m": 1, "n": 1, "z": 1}), json!({"hub": 2}));
    assert_eq!(checked(case, is_valid).0, json!({"hub": 2, "a": 1, "z": 1}));
}

#[test]
fn items_give_way_one_by_one_and_a_removed_one_returns() {
    let list = |names: &str| json!({"list": Value::from_iter(names.split(' ').map(|name| json!({"name": name})))});
    let is_valid = |spec: &Value| spec.to_string().contains(r#""b""#) && !spec.to_string().contains(r#""y""#);
    assert_eq!(checked(three_way(list("a b c"), list("x a y c z"), list("a b c d")), is_valid).0, list("x b a c z d"));
}

#[test]
fn a_write_that_is_refused_by_itself_costs_no_kept_value() {
    let case = three_way(json!({"hub": 1}), json!({"hub": 1, "a": 1, "b": 1}), json!({"hub": -1}));
    let (spec, lost, _) = checked(case, |spec| spec["hub"] == 1);
    assert_eq!((spec, lost), (json!({"hub": -1, "a": 1, "b": 1}), vec![]));
}
