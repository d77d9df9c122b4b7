//! With the hub's last manifest at hand. These objects have no owners, so all that differs from it is local.

use serde_json::{Value, json};

use super::*;
use crate::retain::write::marks::KEEP;

/// The hub went from `base` to `hub`, while the member had `here`.
pub fn three_way(base: Value, here: Value, hub: Value) -> Case {
    let mut case = Case::new(widget(hub), widget(here));
    case.previous = Some(widget(base));
    case
}

#[test]
fn each_mode_decides_as_its_table_says() {
    let side = |value: Option<u32>| value.map_or(json!({"other": 1}), |value| json!({"a": value, "other": 1}));
    let one = Some(1);
    let two = Some(2);
    let three = Some(3);
    for (base, here, hub, if_local, until_hub_changes) in [
        (one, two, one, two, two),
        (one, one, two, two, two),
        (one, two, three, two, three),
        (one, None, one, None, None),
        (one, None, two, None, two),
        (one, one, None, None, None),
        (one, two, None, two, None),
        (None, one, None, one, one),
        (None, one, two, one, two),
        (None, None, one, one, one),
    ] {
        for (keep, expected) in [("IfLocal", if_local), ("UntilHubChanges", until_hub_changes)] {
            for path in ["spec", "spec.a", "spec.*"] {
                let reviewed = three_way(side(base), side(here), side(hub)).rule(path, keep).review();
                let story = format!("{keep} {path}: {base:?} to {hub:?}, here {here:?}");
                assert_eq!(reviewed.result["spec"], side(expected), "{story}");
                assert_eq!(reviewed.held_back.len(), usize::from(hub != base && expected != hub), "{story}");
            }
        }
    }
}

#[test]
fn the_larger_number_or_quantity_stays() {
    for (here, hub, expected) in [
        (json!("30Gi"), json!("31G"), json!("30Gi")),
        (json!("30Gi"), json!("0.5Ti"), json!("0.5Ti")),
        (json!("1Gi"), json!("1024Mi"), json!("1Gi")),
        (json!(3), json!(2.5), json!(3)),
        (json!("500m"), json!(1), json!(1)),
        (json!("large"), json!(1), json!(1)),
        (json!(3), json!(null), json!(3)),
    ] {
        let case = Case::new(widget(json!({"a": hub})), widget(json!({"a": here})));
        assert_eq!(case.rule("spec.a", "Largest").review().result["spec"]["a"], expected, "{here} {hub}");
    }
}

#[test]
fn another_spelling_of_a_request_is_no_change_on_the_hub() {
    let cpu = |cpu: &str| json!({"template": {"spec": {"containers": [{"name": "a", "resources": {"requests": {"cpu": cpu}}}]}}});
    for (hub, expected) in [("0.5", "750m"), ("0.6", "0.6")] {
        let reviewed = three_way(cpu("500m"), cpu("750m"), cpu(hub)).rule("spec", "UntilHubChanges").review();
        assert_eq!(reviewed.result["spec"], cpu(expected));
    }
}

#[test]
fn a_line_of_the_keep_annotation_may_name_its_mode() {
    let review = |lines: &str| {
        let mut case = three_way(json!({"a": 1, "a:b": 1}), json!({"a": 2, "a:b": 2}), json!({"a": 3, "a:b": 1}));
        case.desired = with_metadata(case.desired, json!({"annotations": {KEEP: lines}}));
        case.review()
    };
    assert_eq!(review("UntilHubChanges: spec").result["spec"], json!({"a": 3, "a:b": 2}));
    assert_eq!(review("Always:spec.a\nspec['a:b']").result["spec"], json!({"a": 2, "a:b": 2}));
    let misspelt = review("untilHubChanges: spec");
    assert!(misspelt.kept.is_empty() && misspelt.warnings[0].contains("expected one of `IfLocal`, `UntilHubChanges`"));
}

#[test]
fn no_mode_lets_the_keep_annotation_reach_finalizers() {
    let observed = with_metadata(widget(json!({"a": 1})), json!({"finalizers": ["f"], "labels": {"a": "1"}}));
    for line in ["Always: $", "Always: metadata", "IfMissing: metadata.*"] {
        let result =
            Case::new(with_metadata(widget(json!({})), json!({"annotations": {KEEP: line}})), observed.clone())
                .review()
                .result;
        assert_eq!(
            (&result["metadata"]["finalizers"], &result["metadata"]["labels"]),
            (&Value::Null, &json!({"a": "1"})),
            "{line}"
        );
    }
}

#[test]
fn lists_of_maps_merge_item_by_item_and_lists_of_scalars_are_one_value() {
    let route = |host: &str, weight: u32| json!({"host": host, "port": 80, "weight": weight});
    let a = route("a", 1);
    let b = route("b", 1);
    let c = route("c", 1);
    let x = json!({"x": 1});
    let y = json!({"y": 1});
    for (base, here, hub, expected) in [
        (json!([a, b]), json!([route("a", 9), b]), json!([b, a, c]), json!([b, route("a", 9), c])),
        (json!([a, b]), json!([b]), json!([a, b, c]), json!([b, c])),
        (json!([a]), json!([a, x]), json!([a, y]), json!([a, x, y])),
        (json!([a]), json!([a, x]), json!([x, a]), json!([x, a])),
        (json!([a]), json!([a, b]), json!([b]), json!([b])),
        (json!([a, b]), json!([route("a", 9), b]), json!([b]), json!([route("a", 9), b])),
        (json!([a, x]), json!([a]), json!([a, y]), json!([a, y])),
        (json!([x, a]), json!([x]), json!([x, route("a", 9)]), json!([x, route("a", 9)])),
        (json!(["a"]), json!(["a", "here"]), json!(["a", "hub"]), json!(["a", "here"])),
    ] {
        let case = three_way(json!({"list": base}), json!({"list": here}), json!({"list": hub}));
        assert_eq!(case.rule("spec.list", "IfLocal").review().result["spec"]["list"], expected, "{base} {here} {hub}");
    }
}

#[test]
fn the_order_of_rules_does_not_matter() {
    let item = |a: u32, b: u32| json!({"id": 1, "a": a, "b": b});
    let rules = [("spec.list[*].a", "Always"), ("spec.list[*].b", "IfLocal"), ("spec.list[?@.mine]", "IfMissing")];
    for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
        let case = three_way(
            json!({"list": [item(1, 1)]}),
            json!({"list": [{"mine": true}, item(2, 2)]}),
            json!({"list": [item(1, 1), {"new": true}]}),
        );
        let case = order.into_iter().fold(case, |case, index| case.rule(rules[index].0, rules[index].1));
        assert_eq!(case.review().result["spec"]["list"], json!([{"mine": true}, item(2, 2), {"new": true}]));
    }
}

#[test]
fn a_policy_may_be_for_some_names() {
    for (names, kept) in [(json!(["x", "w*"]), 1), (json!(["x"]), 0)] {
        let case = Case::new(widget(json!({})), widget(json!({"a": 1})));
        assert_eq!(case.policy(json!({"names": names, "rules": [{"path": "spec.a"}]})).review().kept.len(), kept);
    }
}

#[test]
fn a_policy_whose_paths_cost_too_much_fails_as_its_on_error_says() {
    let observed = widget(json!({"a": 1, "env": vec![json!({"name": "n"}); 600]}));
    let review = |on_error| {
        let rules = json!([{"path": "spec.a"}, {"path": "$..[?$..[?$..name]]", "keep": "Always"}]);
        Case::new(widget(json!({})), observed.clone()).policy(json!({"onError": on_error, "rules": rules})).review()
    };
    assert_eq!(review("Deny").denial.unwrap(), "policy p0: its paths take too long on this object");
    assert_eq!((review("Skip").denial, review("Skip").kept), (None, vec![]));
}
