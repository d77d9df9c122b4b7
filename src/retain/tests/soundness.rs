//! A merge invents nothing, for any JSON and for real kinds.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::member::{Member, THREE_WAYS, Way};
use super::*;
use crate::object::tests::{any_json, seeded};

/// The object after the hub wrote `base`, someone here made it `here`, and the hub wrote `hub`.
fn merged([base, here, hub]: [&Value; 3], keep: &str, way: Way) -> Reviewed {
    let mut member = Member::under(if base.get("rules").is_some() { "rules" } else { "spec" }, keep);
    member.sync(way, base);
    member.replace("me", here);
    let mut reviewed = member.sync(way, hub);
    reviewed.result["metadata"] = hub["metadata"].clone();
    reviewed
}

fn grant(resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [""], "resources": resources, "verbs": verbs})
}

fn role(rules: Vec<Value>) -> Value {
    object("rbac.authorization.k8s.io/v1", "Role", json!({"rules": rules}))
}

fn network_policy(rules: Vec<Value>) -> Value {
    object("networking.k8s.io/v1", "NetworkPolicy", json!({"spec": {"podSelector": {}, "ingress": rules}}))
}

fn peers(apps: &[&str]) -> Value {
    json!({"from": Value::from_iter(apps.iter().map(|app| json!({"podSelector": {"matchLabels": {"app": app}}})))})
}

fn ingress(paths: &[(&str, &str)]) -> Value {
    let paths = paths.iter().map(|(path, name)| json!({"path": path, "backend": {"service": {"name": name}}}));
    object(
        "networking.k8s.io/v1",
        "Ingress",
        json!({"spec": {"rules": [{"host": "h", "http": {"paths": Value::from_iter(paths)}}]}}),
    )
}

fn any_role() -> impl Strategy<Value = Value> {
    let rule = (subsequence(vec!["pods", "secrets"], 1..=2), subsequence(vec!["get", "delete"], 1..=2));
    vec(rule.prop_map(|(resources, verbs)| grant(&resources, &verbs)), 1..4).prop_map(role)
}

fn any_network_policy() -> impl Strategy<Value = Value> {
    vec(subsequence(vec!["a", "b", "c"], 1..=3).prop_map(|apps| peers(&apps)), 1..3).prop_map(network_policy)
}

fn any_ingress() -> impl Strategy<Value = Value> {
    vec((select(vec!["/", "/old", "/pay"]), select(vec!["a", "b"])), 1..4).prop_map(|paths| ingress(&paths))
}

fn any_deployment() -> impl Strategy<Value = Value> {
    let sources =
        vec![json!({"value": "1"}), json!({"value": "2"}), json!({"valueFrom": {"secretKeyRef": {"name": "s"}}})];
    let env = (subsequence(vec!["A", "B", "C"], 1..=3).prop_shuffle(), vec(select(sources), 3));
    let probes = vec![
        json!({}),
        json!({"livenessProbe": {"exec": {"command": ["x"]}}}),
        json!({"livenessProbe": {"tcpSocket": {"port": 1}}}),
    ];
    let tolerations =
        vec(select(vec![json!({"key": "a"}), json!({"key": "a", "value": "1"}), json!({"key": "b"})]), 1..3);
    (env, select(probes), tolerations, 2..4).prop_map(|((names, mut sources), mut app, tolerations, replicas)| {
        sources.truncate(names.len());
        sources.iter_mut().zip(names).for_each(|(source, name)| source["name"] = name.into());
        json_patch::merge(&mut app, &json!({"name": "app", "env": sources}));
        let pod = json!({"containers": [app], "tolerations": tolerations});
        object("apps/v1", "Deployment", json!({"spec": {"replicas": replicas, "template": {"spec": pod}}}))
    })
}

fn any_widget() -> impl Strategy<Value = Value> {
    any_json().prop_map(|value| widget(json!({"x": value})))
}

fn three<S: Strategy<Value = Value>>(any: fn() -> S) -> impl Strategy<Value = [Value; 3]> {
    [any(), any(), any()]
}

fn any_three_versions() -> impl Strategy<Value = [Value; 3]> {
    prop_oneof![
        4 => three(any_widget),
        1 => three(any_role),
        1 => three(any_network_policy),
        1 => three(any_ingress),
        2 => three(any_deployment),
    ]
}

fn any_mode() -> impl Strategy<Value = &'static str> {
    select(vec!["IfLocal", "UntilHubChanges"])
}

fn any_way() -> impl Strategy<Value = Way> {
    select(&THREE_WAYS[..])
}

/// The items of all lists in which no item has a name or a path, which are the keys that these kinds have.
fn keyless_items(value: &Value, found: &mut Vec<Value>) {
    match value {
        Value::Array(items)
            if items.iter().all(|item| ["name", "host", "path", "key"].iter().all(|key| item.get(key).is_none())) =>
        {
            found.extend(items.iter().cloned());
        }
        Value::Array(items) => items.iter().for_each(|item| keyless_items(item, found)),
        Value::Object(map) => map.values().for_each(|child| keyless_items(child, found)),
        _ => {}
    }
}

/// A typed client leaves such a field out, so its absence is no local change.
fn has_zero(value: &Value) -> bool {
    let mut children =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    value.as_f64() == Some(0.0) || *value == json!([]) || children.any(has_zero)
}

fn all_items(value: &Value) -> Vec<Value> {
    let items = value.as_array().into_iter().flatten();
    let children = items.clone().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    items.cloned().chain(children.flat_map(all_items)).collect()
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn with_no_local_change_the_result_is_the_write([base, _, hub] in any_three_versions(), keep in any_mode(), way in any_way()) {
        let reviewed = merged([&base, &base, &hub], keep, way);
        prop_assert_eq!((reviewed.result, reviewed.kept), (hub, vec![]));
    }

    #[test]
    fn with_no_change_on_the_hub_the_result_is_observed([base, here, _] in any_three_versions(), keep in any_mode(), way in any_way()) {
        prop_assume!(!has_zero(&base));
        let reviewed = merged([&base, &here, &base], keep, way);
        prop_assert_eq!((reviewed.result, reviewed.held_back), (here, vec![]));
    }

    #[test]
    fn every_keyless_item_of_a_result_is_one_that_a_side_wrote([base, here, hub] in any_three_versions(), keep in any_mode(), way in any_way()) {
        let mut items = Vec::new();
        keyless_items(&merged([&base, &here, &hub], keep, way).result, &mut items);
        let written = [all_items(&here), all_items(&hub)].concat();
        prop_assert!(items.iter().all(|item| written.contains(item)), "{:?}", items);
    }
}

#[test]
fn what_both_sides_changed_and_nothing_identifies_is_a_conflict() {
    let split =
        |weights: [u32; 2]| widget(json!({"split": [{"weight": weights[0]}, {"to": "b", "weight": weights[1]}]}));
    let one = |resources, verbs| role(vec![grant(&[resources], verbs)]);
    for (base, here, hub, path) in [
        (one("pods", &["get"]), one("pods", &["get", "delete"]), one("secrets", &["get"]), "rules"),
        (
            network_policy(vec![peers(&["a", "b"])]),
            network_policy(vec![peers(&["a"])]),
            network_policy(vec![peers(&["b"])]),
            "spec.ingress",
        ),
        (
            network_policy(vec![peers(&["a"]), peers(&["b"])]),
            network_policy(vec![peers(&["a"])]),
            network_policy(vec![peers(&["b"])]),
            "spec.ingress",
        ),
        (split([100, 0]), split([50, 50]), split([0, 100]), "spec.split"),
        (widget(json!({"s": {"a": 1, "b": 1}})), widget(json!({})), widget(json!({"s": {"a": 1, "b": 2}})), "spec.s"),
    ] {
        for way in THREE_WAYS {
            let kept = merged([&base, &here, &hub], "IfLocal", way);
            assert_eq!((kept.result, kept.held_back), (here.clone(), vec![path.to_owned()]), "{way:?}");
            assert_eq!(merged([&base, &here, &hub], "UntilHubChanges", way).result, hub, "{way:?}");
        }
    }
}

#[test]
fn what_a_key_identifies_merges_and_what_the_hub_removed_is_gone() {
    let backup = |backup: Value| widget(json!({"backup": backup, "other": 1}));
    for (base, here, hub, expected) in [
        (
            ingress(&[("/old", "a")]),
            ingress(&[("/old", "debug")]),
            ingress(&[("/pay", "a")]),
            ingress(&[("/pay", "a")]),
        ),
        (
            ingress(&[("/", "a"), ("/old", "a")]),
            ingress(&[("/", "debug")]),
            ingress(&[("/", "a"), ("/pay", "a")]),
            ingress(&[("/", "debug"), ("/pay", "a")]),
        ),
        (
            backup(json!({"a": 1, "b": 1})),
            backup(json!({"a": 1, "b": 2})),
            widget(json!({"other": 1})),
            widget(json!({"other": 1})),
        ),
        (
            backup(json!({"a": 1})),
            backup(json!({"a": 2, "mine": 1})),
            widget(json!({"other": 1})),
            backup(json!({"mine": 1})),
        ),
        (
            widget(json!({"on": false, "n": 1})),
            widget(json!({"n": 1})),
            widget(json!({"on": true, "n": 1})),
            widget(json!({"on": true, "n": 1})),
        ),
    ] {
        for way in THREE_WAYS {
            assert_eq!(merged([&base, &here, &hub], "IfLocal", way).result, expected, "{way:?} {here}");
        }
    }
}

#[test]
fn a_rule_can_take_what_it_selects_whole() {
    let split =
        |weights: [u32; 2]| json!({"to": [{"name": "a", "weight": weights[0]}, {"name": "b", "weight": weights[1]}]});
    for (whole, expected) in [(false, split([90, 30])), (true, split([90, 0]))] {
        let case = three_way::three_way(split([100, 0]), split([90, 0]), split([100, 30]));
        assert_eq!(
            case.policy(json!({"rules": [{"path": "spec.to", "whole": whole}]})).review().result["spec"],
            expected
        );
    }
}

#[test]
fn a_later_restart_from_the_hub_lands_under_any_rule_but_always() {
    let stamped = |stamp: &str| json!({"template": {"metadata": {"annotations": {RESTARTED_AT: stamp}}}});
    for (rule, expected) in
        [(json!({"keep": "IfLocal"}), LATE), (json!({"whole": true}), LATE), (json!({"keep": "Always"}), EARLY)]
    {
        let mut rule = rule;
        rule["path"] = "spec.template".into();
        let case = three_way::three_way(json!({"template": {}}), stamped(EARLY), stamped(LATE));
        assert_eq!(case.policy(json!({"rules": [rule]})).review().result["spec"], stamped(expected), "{rule}");
    }
}
