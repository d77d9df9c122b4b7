//! Which kept values give way when the API server refuses a merge. A predicate plays the API server.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::search::{self, DryRunRefusal};
use crate::retain::tests::three_way::three_way;
use crate::retain::tests::{Case, object, owned};
use crate::retain::validity::check::Checked;

/// What the dry runs show, and how many it takes. `refuses` gives the code for a `spec`, if it is refused.
fn search(case: &Case, refuses: impl Fn(&Value) -> Option<u16>) -> (Option<Checked>, usize) {
    let tries = Cell::new(0);
    let dry_run = |text: String| {
        tries.set(tries.get() + 1);
        let refusal = refuses(&text.parse::<Value>().unwrap()["spec"]).map(|code| DryRunRefusal { code, reason: None });
        async move { Ok::<_, Infallible>(refusal) }
    };
    (
        case.review().check.map(|check| search::search(&check, dry_run).now_or_never().unwrap().unwrap().into()),
        tries.get(),
    )
}

/// The result's `spec`, the fields that gave way, and how many dry runs it took.
fn checked(case: Case, is_valid: impl Fn(&Value) -> bool) -> (Value, Vec<String>, usize) {
    let mut case = case.rule("spec", "IfLocal");
    let (checked, tries) = search(&case, |spec| (!is_valid(spec)).then_some(422));
    case.checked = checked.map(Arc::new);
    let reviewed = case.review();
    assert!(reviewed.check.is_none() && reviewed.warnings.len() == reviewed.reverted.len().min(5));
    (reviewed.result["spec"].clone(), reviewed.reverted, tries)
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
    let has = |spec: &Value, name: &str| spec.to_string().contains(&format!(r#""{name}""#));
    let is_valid = |spec: &Value| !has(spec, "d") || (has(spec, "b") && !has(spec, "y"));
    assert_eq!(checked(three_way(list("a b c"), list("x a y c z"), list("a b c d")), is_valid).0, list("x a b c z d"));
}

#[test]
fn a_write_that_is_refused_by_itself_costs_no_kept_value() {
    let case = three_way(json!({"hub": 1}), json!({"hub": 1, "a": 1, "b": 1}), json!({"hub": -1}));
    let (spec, lost, _) = checked(case, |spec| spec["hub"] == 1);
    assert_eq!((spec, lost), (json!({"hub": -1, "a": 1, "b": 1}), vec![]));
}

#[test]
fn k_culprits_among_n_cost_only_themselves_and_about_2_k_log_n_tries() {
    let mut random = fastrand::Rng::with_seed(1);
    for (n, k) in [(300_u32, 1), (300, 5), (700, 9), (40, 40)] {
        let culprits = random.choose_multiple((0..n).map(|n| format!("n{n}")), k);
        let here = with(&Value::from_iter((0..n).map(|n| (format!("n{n}"), 1))), "hub", 1);
        let is_valid = |spec: &Value| spec["hub"] == 1 || culprits.iter().all(|key| spec[key].is_null());
        let (spec, lost, tries) = checked(three_way(json!({"hub": 1}), here, json!({"hub": 2})), is_valid);
        assert_eq!((lost.len(), spec.as_object().unwrap().len()), (k, n as usize + 1 - k));
        assert!(tries as f64 <= 2.0 * k as f64 * f64::from(n).log2(), "{k} of {n}: {tries}");
    }
}

#[test]
fn a_refusal_counts_against_a_value_only_if_it_is_about_the_merge() {
    let case =
        three_way(json!({"hub": 1}), json!({"hub": 1, "a": 1, "b": 1}), json!({"hub": 2})).rule("spec", "IfLocal");
    // The codes for a merge with `a`, for the stored object, and for the hub's manifest. 0 passes.
    for (codes, expected) in [
        ([406, 0, 0], "1 gives way"),
        ([403, 0, 403], "manifest refused"),
        ([403, 403, 0], "1 may give way"),
        ([422, 422, 0], "1 gives way"),
        ([422, 403, 403], "1 gives way"),
        ([422, 422, 422], "2 may give way"),
        ([403, 403, 403], "2 may give way"),
        ([500, 500, 500], "0 may give way"),
    ] {
        let [merge, stored, manifest] = codes;
        let refuses = |spec: &Value| match (spec["hub"] == 1, spec["a"] == 1) {
            (true, _) => stored,
            (false, true) => merge,
            (false, false) => manifest,
        };
        let found = match search(&case, |spec| Some(refuses(spec)).filter(|&code| code != 0)).0.unwrap() {
            Checked::Valid => "valid".into(),
            Checked::ManifestRefused => "manifest refused".into(),
            Checked::GiveWay(losers) => format!("{} gives way", losers.len()),
            Checked::Inconclusive(losers) => format!("{} may give way", losers.len()),
        };
        assert_eq!(found, expected, "{codes:?}");
    }
    for outage in 1..=3 {
        let left = Cell::new(outage);
        let refuses = |_: &Value| (left.replace(left.get().max(1) - 1) > 0).then_some(403);
        assert_eq!(search(&case, refuses).0, Some(Checked::Valid), "the first {outage} are refused");
    }
}

#[test]
fn an_outage_during_any_part_of_a_search_costs_no_other_value() {
    let here = json!({"hub": 1, "a": 1, "b": 1, "c": 1, "d": 1, "e": 1});
    let case = three_way(json!({"hub": 1}), here, json!({"hub": 2})).rule("spec", "IfLocal");
    for (start, length) in (0..16).flat_map(|start| (1..20).map(move |length| (start, length))) {
        for culprits in [0, 1] {
            let number = Cell::new(0);
            let refuses = |spec: &Value| {
                let is_out = (start..start + length).contains(&number.replace(number.get() + 1));
                (is_out || (culprits == 1 && spec["hub"] == 2 && spec["c"] == 1)).then_some(403)
            };
            if let Some(Checked::GiveWay(losers)) = search(&case, refuses).0 {
                assert_eq!(losers.len(), culprits, "{length} dry runs are refused after the first {start}");
            }
        }
    }
}

#[test]
fn nothing_gives_way_if_the_merge_passes_by_the_end_of_the_search() {
    let here = json!({"hub": 1, "a": 1, "b": 1, "c": 1});
    let case = three_way(json!({"hub": 1}), here, json!({"hub": 2})).rule("spec", "IfLocal");
    let is_refused = |spec: &Value| spec["hub"] == 2 && (spec["a"] == 1 || spec["c"] == 1);
    for lifted_after in 0..search(&case, |spec| is_refused(spec).then_some(403)).1 {
        let number = Cell::new(0);
        let refuses =
            |spec: &Value| (number.replace(number.get() + 1) < lifted_after && is_refused(spec)).then_some(403);
        assert_eq!(search(&case, refuses).0, Some(Checked::Valid), "{lifted_after}");
    }
}

#[test]
fn a_write_that_only_lacks_what_the_api_server_fills_in_may_store_nothing() {
    let service = |spec: Value| object("v1", "Service", json!({"spec": spec}));
    let stored = service(json!({"selector": {"app": "canary"}, "externalName": "a", "clusterIP": "10.0.0.1"}));
    let owners = [("hub", json!({"f:externalName": {}})), ("me", json!({"f:selector": {}}))];
    for (name, may_store_nothing) in [("a", true), ("b", false)] {
        let sent = service(json!({"selector": {"app": "web"}, "externalName": name}));
        let case = Case::new(sent, owned(stored.clone(), &owners)).rule("spec.selector", "Always");
        assert_eq!(case.review().check.unwrap().may_store_nothing, may_store_nothing);
    }
}

#[test]
fn a_check_is_the_same_after_a_status_write_and_another_after_any_other_change() {
    let id = |change: Value| {
        let mut case =
            three_way(json!({"hub": 1}), json!({"hub": 1, "a": 1}), json!({"hub": 2})).rule("spec", "IfLocal");
        json_patch::merge(&mut case.observed, &change);
        case.review().check.unwrap().id
    };
    assert_eq!(id(json!({})), id(json!({"status": {"n": 2}, "metadata": {"resourceVersion": "7", "generation": 2}})));
    for change in
        [json!({"spec": {"a": 2}}), json!({"metadata": {"uid": "new"}}), json!({"metadata": {"labels": {"a": "1"}}})]
    {
        assert_ne!(id(json!({})), id(change));
    }
}
