//! What the annotation holds, and when it counts.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::drift::differences::differences;
use crate::object::digest::BaselineKey;
use crate::object::tests::{any_json, seeded};
use crate::retain::evidence::Autoscaler;
use crate::retain::rule::settings::Baselines;
use crate::retain::write::marks::{BASELINE, KEEP, SKIP};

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

/// Users have stored these texts. They must never be regenerated.
const VERSION_1: &str = concat!(
    r#"{"v":1,"object":14509912209904797672,"rules":[{"name":"p0","rule":{"path":"data"}}],"#,
    r#""hub":{"data":{"a":"sha256~k-MuQTh3mPnMiE_4s2QdAtmA","b":"2"}},"heldBack":[2538596100536516545]}"#,
);

const VERSION_2: &str = concat!(
    r#"{"v":1,"form":2,"object":14509912209904797672,"rules":[{"name":"p0","rule":{"path":"data"}}],"#,
    r#""hub":{"data":{"a":"sha256~k-MuQTh3mPnMiE_4s2QdAtmA","b":"2"}},"heldBack":[2538596100536516545]}"#,
);

const WRITTEN: &str = concat!(
    r#"{"v":2,"form":2,"object":14509912209904797672,"rules":[{"name":"p0","rule":{"path":"data"}}],"#,
    r#""hub":{"data":{"a":"sha256~k-MuQTh3mPnMiE_4s2QdAtmA","b":"2"}},"heldBack":[2538596100536516545]}"#,
);

#[test]
fn every_version_is_read_and_the_last_is_written() {
    let long = "x".repeat(300);
    let hub = |b: &str| config("ConfigMap", json!({"a": long, "b": b}));
    let rule = json!({"path": "data"});
    let here = synced(&hub("1"), &rule, json!({"data": {"b": "local"}}));
    assert_eq!(text_of(&sync(hub("2"), here, rule.clone()).result), WRITTEN);

    for text in [VERSION_1, VERSION_2, WRITTEN] {
        let here = with_metadata(hub("local"), json!({"annotations": {BASELINE: text}}));
        assert_eq!(text_of(&sync(hub("2"), here.clone(), rule.clone()).result), WRITTEN);
        let reviewed = sync(config("ConfigMap", json!({"a": "new", "b": "2"})), here, rule.clone());
        assert_eq!((&reviewed.result["data"], reviewed.held_back), (&json!({"a": "new", "b": "local"}), vec![]));
    }
}

#[test]
fn a_secrets_keyed_digests_are_read_as_they_were_stored() {
    const STORED: &str = concat!(
        r#"{"v":2,"form":2,"object":11311309656325029106,"key":"hmac256~9pouQ7tE2_vHCYPT84_bNhYn","#,
        r#""rules":[{"name":"p0","rule":{"path":"data"}}],"hub":{"data":{"a":"hmac256~aWEpgatdmn10z02OGe_bdZor"}}}"#,
    );
    let secret = |value: &str| config("Secret", json!({"a": value}));
    assert_eq!(text_of(&synced(&secret("MQ=="), &until("data"), json!({}))), STORED);
    let live = with_metadata(secret("OQ=="), json!({"annotations": {BASELINE: STORED}}));
    assert_eq!(["MQ==", "Mg=="].map(|hub| sync(secret(hub), live.clone(), until("data")).kept.len()), [1, 0]);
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
fn a_rule_that_is_widened_or_narrowed_keeps_the_baseline_that_it_had() {
    let with_keys = |keys: &[&str]| json!({"path": "data", "keys": keys, "keep": "UntilHubChanges"});
    for (narrow, wide) in [
        (until("data.a"), until("data")),
        (with_keys(&["a"]), with_keys(&["a", "b"])),
        (with_keys(&["*"]), with_keys(&["a"])),
    ] {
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
    let later = text_of(&live).replace(r#""v":2"#, r#""v":3"#);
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
fn a_secrets_has_keyed_and_salted_digests_and_shows_a_conflict() {
    let secret = config("Secret", json!({"a": "aHVudGVyMg==", "b": "aHVudGVyMg=="}));
    let live = synced(&secret, &json!({"path": "data"}), json!({"data": {"a": "OQ==", "b": null}}));
    let rotated = sync(config("Secret", json!({"a": "Mg==", "b": "aHVudGVyMg=="})), live, json!({"path": "data"}));
    assert_eq!((&rotated.result["data"], &rotated.held_back[..]), (&json!({"a": "OQ=="}), &["data.a".to_owned()][..]));
    let data_in = |secret: &Value| {
        text_of(&synced(secret, &until("data"), json!({}))).parse::<Value>().unwrap()["hub"]["data"].take()
    };
    let data = data_in(&secret);
    let elsewhere = data_in(&with_metadata(secret.clone(), json!({"name": "other"})));
    assert!(
        data["a"].as_str().unwrap().starts_with("hmac256~") && data["a"] != data["b"] && data["a"] != elsewhere["a"]
    );
}

#[test]
fn another_keys_digests_count_as_no_baseline() {
    let secret = |value: &str| config("Secret", json!({"a": value}));
    for (key, expected) in [("first", "Mg=="), ("second", "OQ==")] {
        let live = synced(&secret("MQ=="), &until("data"), json!({"data": {"a": "OQ=="}}));
        let mut case = Case::new(secret("Mg=="), live).policy(json!({"rules": [until("data")]}));
        case.baseline_key = BaselineKey::derive(key.as_bytes());
        assert_eq!(case.review().result["data"]["a"], expected);
    }
}

#[test]
fn a_certificate_stays_with_its_key() {
    let pair = |certificate: &str, key: &str| config("Secret", json!({"tls.crt": certificate, "tls.key": key}));
    let live = synced(&pair("1", "1"), &until("data"), json!({"data": {"tls.crt": "9", "tls.key": "9"}}));
    for (hub, expected) in [(pair("1", "1"), pair("9", "9")), (pair("2", "1"), pair("2", "1"))] {
        assert_eq!(sync(hub, live.clone(), until("data")).result["data"], expected["data"]);
    }
}

#[test]
fn with_too_little_room_it_gets_coarser_and_goes_only_when_there_is_none() {
    let sized = |keys: usize, other_bytes: usize| {
        let data = Value::from_iter((0..keys).map(|n| (n.to_string(), "v".repeat(200))));
        let manifest =
            with_metadata(config("ConfigMap", data), json!({"annotations": {"other": "x".repeat(other_bytes)}}));
        let reviewed = sync(manifest.clone(), manifest, until("data"));
        (!text_of(&reviewed.result).is_empty(), reviewed.warnings.concat())
    };
    assert_eq!(sized(100, 0), (true, String::new()));
    for (keys, other_bytes) in [(1000, 0), (3000, 0), (100, 245 << 10), (100, 254 << 10)] {
        assert!(matches!(sized(keys, other_bytes), (true, warning) if warning.contains("is coarse")));
    }
    assert!(matches!(sized(100, 255 << 10), (false, warning) if warning.contains("there is no room")));
}

#[test]
fn a_coarse_baseline_still_tells_which_side_changed_which_item() {
    let items = |changed: &[(usize, &str)]| {
        let item = |n: usize| {
            let to = changed.iter().find(|(at, _)| *at == n).map_or("hub", |(_, to)| to);
            json!({"name": n.to_string(), "routes": vec![json!({"to": to, "through": "x".repeat(20)}); 9]})
        };
        widget(json!({"items": Value::from_iter((0..600).map(item))}))
    };
    let rule = json!({"path": "spec"});
    let live = synced(&items(&[]), &rule, json!({"spec": items(&[(3, "mine"), (5, "mine")])["spec"]}));
    assert!(text_of(&live).contains("$digest"));
    let reviewed = sync(items(&[(5, "new"), (9, "new")]), live, rule);
    assert!(reviewed.result["spec"] == items(&[(3, "mine"), (5, "mine"), (9, "new")])["spec"]);
}

#[test]
fn a_dry_run_that_changes_a_value_gets_the_stored_baseline_there() {
    let hub = |a: &str, b: &str| config("ConfigMap", json!({"a": a, "b": b}));
    let live = synced(&hub("1", "1"), &until("data"), json!({"data": {"b": "2"}}));
    let mut case = Case::new(hub("2", "2"), live).policy(json!({"rules": [until("data")]}));
    (case.settings.baselines, case.is_dry_run) = (Baselines::ReadAndWrite, true);
    assert!(text_of(&case.review().result).contains(r#"{"a":"1","b":"2"}"#));
}

#[test]
fn karmada_is_made_to_write_again_by_listing_the_baseline_as_its_own() {
    let list = "resourcetemplate.karmada.io/managed-annotations";
    let hub = with_metadata(config("ConfigMap", json!({"a": "1"})), json!({"annotations": {list: list}}));
    assert_eq!(synced(&hub, &until("data"), json!({}))["metadata"]["annotations"][list], format!("{list},{BASELINE}"));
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
    fn any_tree_in_the_annotation_gets_a_patch_that_applies(trees in [any_json(), any_json(), any_json()]) {
        let mut live = synced(&widget(trees[0].clone()), &until("spec"), json!({}));
        let mut stored: Value = text_of(&live).parse().unwrap();
        stored["hub"]["spec"] = trees[1].clone();
        live["metadata"]["annotations"][BASELINE] = stored.to_string().into();
        let result = sync(widget(trees[2].clone()), live, until("spec")).result;
        prop_assert!(text_of(&result).contains(r#""form":2,"#), "{}", result);
    }
}

#[test]
fn under_a_coarse_digest_a_difference_is_a_conflict_and_the_hubs_value_is_not_taken_for_absent() {
    let data = |first: &str, second: &str| {
        let mut data = Value::from_iter((2..3000).map(|n| (format!("key{n}"), "v".repeat(200))));
        data["key0"] = first.into();
        data["key1"] = second.into();
        config("ConfigMap", data)
    };
    let rule = json!({"path": "data"});
    let observed = synced(&data("hub", "1"), &rule, json!({"data": {"key0": "local"}}));
    let found = Case::new(Value::Null, observed.clone())
        .with_stored(|stored| Vec::from_iter(differences(stored).iter().map(|one| one.hub.is_known())));
    assert!(!found.is_empty() && !found.contains(&true));

    let reviewed = sync(data("changed", "2"), observed, rule);
    assert_eq!(reviewed.result["data"]["key0"], "local");
    assert!(reviewed.held_back.contains(&"data.key0".to_owned()));
}
