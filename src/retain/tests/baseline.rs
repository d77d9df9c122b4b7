//! What the annotation holds, and when it counts.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::object::tests::{any_json, seeded};
use crate::retain::annotations::{BASELINE, KEEP, SKIP};

fn config(kind: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "c", "namespace": "prod"}, "data": data})
}

fn sync(desired: Value, observed: Value, rule: Value) -> Reviewed {
    let mut case = Case::new(desired, observed).policy(json!({"rules": [rule]}));
    case.settings.baselines = Baselines::ReadAndWrite;
    case.review()
}

/// The object once the hub has written it, with these local changes on top.
fn synced(manifest: &Value, rule: &Value, changes: Value) -> Value {
    let mut object = sync(manifest.clone(), manifest.clone(), rule.clone()).result;
    json_patch::merge(&mut object, &changes);
    object
}

fn text_of(object: &Value) -> &str {
    object["metadata"]["annotations"][BASELINE].as_str().unwrap_or_default()
}

fn until(path: &str) -> Value {
    json!({"path": path, "keep": "UntilHubChanges"})
}

/// Users have stored this text. It must never be regenerated.
const VERSION_1: &str = concat!(
    r#"{"v":1,"object":14509912209904797672,"rules":[{"name":"p0","rule":{"path":"data"}}],"#,
    r#""hub":{"data":{"a":"sha256~k-MuQTh3mPnMiE_4s2QdAtmA","b":"2"}},"heldBack":[2538596100536516545]}"#,
);

#[test]
fn version_1_is_written_and_read_as_released() {
    let long = "x".repeat(300);
    let hub = |b: &str| config("ConfigMap", json!({"a": long, "b": b}));
    let rule = json!({"path": "data"});
    let here = synced(&hub("1"), &rule, json!({"data": {"b": "local"}}));
    let stored = sync(hub("2"), here, rule.clone()).result;
    assert_eq!(text_of(&stored), VERSION_1);

    let here = with_metadata(
        config("ConfigMap", json!({"a": long, "b": "local"})),
        json!({"annotations": {BASELINE: VERSION_1}}),
    );
    let reviewed = sync(config("ConfigMap", json!({"a": "new", "b": "2"})), here, rule);
    assert_eq!((&reviewed.result["data"], reviewed.held_back), (&json!({"a": "new", "b": "local"}), vec![]));
    assert!(text_of(&reviewed.result).contains("heldBack"));
}

#[test]
fn the_mark_of_a_held_back_change_goes_once_the_two_sides_agree() {
    let hub = |a: &str| config("ConfigMap", json!({"a": a}));
    let rule = json!({"path": "data"});
    let mut live = synced(&hub("1"), &rule, json!({"data": {"a": "local"}}));
    let marks = ["1", "2", "2", "local"].map(|value| {
        live = sync(hub(value), live.clone(), rule.clone()).result;
        text_of(&live).contains("heldBack")
    });
    assert_eq!(marks, [false, true, true, false]);
}

#[test]
fn it_holds_the_covered_paths_and_what_it_takes_to_know_their_items() {
    let containers =
        json!([{"name": "a", "image": "i", "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]}]);
    let manifest = widget(json!({"other": 1, "containers": containers, "routes": [{"host": "h", "weight": 1}]}));
    for (path, expected) in [
        ("spec.none", json!({})),
        ("spec.containers[*].image", json!({"containers": [{"name": "a", "image": "i"}]})),
        (
            "spec.containers[*].env[?@.name=='B']",
            json!({"containers": [{"name": "a", "env": [{"name": "B", "value": "2"}]}]}),
        ),
        ("spec.routes[*].weight", json!({"routes": [{"host": "h", "weight": 1}]})),
    ] {
        let stored: Value = text_of(&synced(&manifest, &until(path), json!({}))).parse().unwrap();
        assert_eq!(stored["hub"], json!({"spec": expected}), "{path}");
    }
}

#[test]
fn a_path_that_it_does_not_cover_starts_without_one() {
    let hub = |value: u32| widget(json!({"a": {"x": value}, "b": value}));
    let live = synced(&hub(1), &until("spec.a"), json!({"spec": {"a": {"x": 9}, "b": 9}}));
    let kept = |path| sync(hub(2), live.clone(), until(path)).kept.len();
    assert_eq!([kept("spec.a"), kept("/spec/a/x"), kept("spec.b")], [0, 0, 1]);
}

#[test]
fn a_rule_that_is_widened_keeps_the_baseline_that_it_had() {
    let with_keys = |keys: &[&str]| json!({"path": "data", "keys": keys, "keep": "UntilHubChanges"});
    for (narrow, wide) in [(until("data.a"), until("data")), (with_keys(&["a"]), with_keys(&["a", "b"]))] {
        for (here, hub, expected) in [(json!("local"), "2", json!("2")), (Value::Null, "1", Value::Null)] {
            let live = synced(&config("ConfigMap", json!({"a": "1", "b": "1"})), &narrow, json!({"data": {"a": here}}));
            let result = sync(config("ConfigMap", json!({"a": hub, "b": "1"})), live, wide.clone()).result;
            assert_eq!(result["data"]["a"], expected, "{wide}");
        }
    }
}

#[test]
fn one_of_another_object_or_version_counts_as_none() {
    let live = synced(&config("ConfigMap", json!({"a": "1"})), &until("data"), json!({"data": {"a": "local"}}));
    let kept = |change: Value| {
        let live = with_metadata(live.clone(), change);
        sync(Value::from_iter([("data", json!({"a": "2"})), ("metadata", json!({}))]), live, until("data")).kept.len()
    };
    let later = text_of(&live).replace(r#""v":1"#, r#""v":2"#);
    assert_eq!(
        [kept(json!({})), kept(json!({"name": "copy"})), kept(json!({"annotations": {BASELINE: later}}))],
        [0, 1, 1]
    );
}

#[test]
fn it_follows_the_hub_while_retention_is_skipped_and_goes_when_it_is_turned_off() {
    let hub = |a: &str| config("ConfigMap", json!({"a": a}));
    let live = synced(&hub("1"), &until("data"), json!({}));
    let skipping = with_metadata(hub("second"), json!({"annotations": {SKIP: "true"}}));
    assert!(text_of(&sync(skipping, live.clone(), until("data")).result).contains("second"));

    let mut case = Case::new(live.clone(), live).policy(json!({"rules": [until("data")]}));
    case.settings.baselines = Baselines::Off;
    assert_eq!(case.review().result, hub("1"));
}

#[test]
fn a_secret_has_one_only_for_until_hub_changes_and_with_salted_digests() {
    let secret = config("Secret", json!({"a": "aHVudGVyMg==", "b": "aHVudGVyMg=="}));
    assert_eq!(text_of(&synced(&secret, &json!({"path": "data"}), json!({}))), "");
    let data_in = |secret: &Value| {
        text_of(&synced(secret, &until("data"), json!({}))).parse::<Value>().unwrap()["hub"]["data"].take()
    };
    let data = data_in(&secret);
    let elsewhere = data_in(&with_metadata(secret.clone(), json!({"name": "other"})));
    assert!(
        data["a"].as_str().unwrap().starts_with("sha256~") && data["a"] != data["b"] && data["a"] != elsewhere["a"]
    );
}

#[test]
fn with_too_little_room_it_is_digests_and_then_none() {
    let sized = |keys: usize, other_bytes: usize| {
        let data = Value::from_iter((0..keys).map(|n| (n.to_string(), "v".repeat(200))));
        let manifest =
            with_metadata(config("ConfigMap", data), json!({"annotations": {"other": "x".repeat(other_bytes)}}));
        let reviewed = sync(manifest.clone(), manifest, until("data"));
        (!text_of(&reviewed.result).is_empty(), reviewed.warnings.concat())
    };
    assert_eq!(sized(100, 0), (true, String::new()));
    for (keys, other_bytes) in [(1000, 0), (100, 245 << 10)] {
        assert_eq!(sized(keys, other_bytes), (true, format!("{BASELINE} holds only digests: the values do not fit")));
    }
    for (keys, other_bytes) in [(3000, 0), (100, 255 << 10)] {
        assert!(matches!(sized(keys, other_bytes), (false, warning) if warning.contains("there is no room")));
    }
}

#[test]
fn the_hubs_keep_annotation_still_counts_when_its_owner_is_forgotten() {
    let hub = with_metadata(widget(json!({"a": 1})), json!({"annotations": {KEEP: "spec.a"}}));
    let unrelated = json!({"path": "spec.none", "keep": "Always"});
    let mut live = sync(hub.clone(), widget(json!({"a": 1})), unrelated.clone()).result;
    live["spec"]["a"] = 2.into();
    assert_eq!(sync(hub, live, unrelated).kept, ["keep spec.a overridden"]);
}

#[test]
fn an_autoscaled_count_lands_when_the_hub_has_just_raised_it_above_the_observed_one() {
    for (before, observed, hub, expected) in
        [(3, 1, 3, 1), (3, 1, 6, 6), (3, 9, 6, 9), (6, 1, 2, 1), (3, 0, 6, 6), (3, 0, 3, 0)]
    {
        let counted = |count: u32| json!({"replicas": count});
        let mut case = three_way::three_way(counted(before), counted(observed), counted(hub));
        case.autoscaler = Some(Autoscaler::LeavesZero);
        assert_eq!(case.review().result["spec"], counted(expected), "{before} to {hub}, here {observed}");
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn whatever_one_side_alone_changed_is_the_result(base in any_json(), changed in any_json()) {
        let holding = |value: &Value| widget(json!({"x": value}));
        let rule = json!({"path": "spec.x"});
        let live = synced(&holding(&base), &rule, json!({}));
        prop_assert_eq!(&sync(holding(&changed), live.clone(), rule.clone()).result["spec"]["x"], &changed);

        let mut edited = live;
        edited["spec"]["x"] = changed;
        let first = sync(holding(&base), edited, rule.clone()).result;
        prop_assert_eq!(&sync(holding(&base), first.clone(), rule).result, &first);
    }

    #[test]
    fn any_tree_in_the_annotation_gets_a_patch_that_applies(trees in [any_json(), any_json(), any_json()]) {
        let mut live = synced(&widget(trees[0].clone()), &until("spec"), json!({}));
        let mut stored: Value = text_of(&live).parse().unwrap();
        stored["hub"]["spec"] = trees[1].clone();
        live["metadata"]["annotations"][BASELINE] = stored.to_string().into();
        let result = sync(widget(trees[2].clone()), live, until("spec")).result;
        prop_assert!(text_of(&result).starts_with(r#"{"v":1,"#), "{}", result);
    }
}
