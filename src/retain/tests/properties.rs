//! What holds for any review. `Case::review` itself checks that the patch applies and gives the result.

use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::*;
use crate::object::tests::{any_json, patched, seeded};

/// A map with some of these fields, each with one of its values.
fn some_of(fields: Vec<(&'static str, Vec<Value>)>) -> impl Strategy<Value = Value> {
    let fields: Vec<_> = fields.into_iter().map(|(key, values)| option::of((Just(key), select(values)))).collect();
    fields.prop_map(|fields| fields.into_iter().flatten().collect())
}

fn container(name: &'static str) -> impl Strategy<Value = Value> {
    let variables = subsequence(vec!["A", "B", "STAKATER_X_SECRET", "STAKATER_Y_CONFIGMAP"], 0..=4).prop_shuffle();
    let contexts = vec![json!({}), json!({"capabilities": {}}), json!({"runAsUser": 1})];
    let fields = some_of(vec![
        ("image", vec![json!("1"), json!("2")]),
        ("lifecycle", vec![json!({})]),
        ("securityContext", contexts),
    ]);
    (fields, variables).prop_map(move |(mut container, variables)| {
        container["name"] = name.into();
        if !variables.is_empty() {
            container["env"] = variables.iter().map(|name| json!({"name": name})).collect();
        }
        container
    })
}

fn workload() -> impl Strategy<Value = Value> {
    let stamps = some_of(vec![
        (RESTARTED_AT, vec![json!(EARLY), json!(LATE), json!("?")]),
        ("note", vec![json!("1"), json!("2")]),
    ]);
    let pod = some_of(vec![
        ("affinity", vec![json!({}), json!({"nodeAffinity": {}}), json!({"podAffinity": {"x": 1}})]),
        ("os", vec![json!({"name": "windows"})]),
    ]);
    let containers = ["a", "b", "c"].map(|name| option::weighted(0.8, container(name))).prop_shuffle();
    let labels = some_of(vec![("resourcetemplate.karmada.io/retain-replicas", vec![json!("true"), json!("false")])]);
    (stamps, pod, containers, labels, 0..3, any_json()).prop_map(
        |(stamps, mut pod, containers, labels, replicas, unknown)| {
            pod["containers"] = containers.into_iter().flatten().collect();
            let template = json!({"metadata": {"annotations": stamps}, "spec": pod});
            with_metadata(
                widget(json!({"replicas": replicas, "template": template, "unknown": unknown})),
                json!({"labels": labels}),
            )
        },
    )
}

/// Removes all that a built-in rule may retain.
fn without_retained(value: &Value) -> Value {
    let is_void = |value: &Value| *value == json!({}) || *value == json!([]);
    let is_retained = |key: &str| key == RESTARTED_AT || key.ends_with("replicas");
    match value {
        Value::Object(map) => {
            let rest = map
                .iter()
                .filter(|(key, _)| !is_retained(key))
                .map(|(key, value)| (key.clone(), without_retained(value)));
            rest.filter(|(_, value)| !is_void(value)).collect()
        }
        Value::Array(items) => {
            items.iter().filter(|item| !item["name"].to_string().contains("STAKATER")).map(without_retained).collect()
        }
        scalar => scalar.clone(),
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn built_in_rules_touch_only_their_paths_and_settle_at_once(desired in workload(), observed in workload()) {
        let result = Case::new(desired.clone(), observed.clone()).review().result;
        let names = |object: &Value| {
            let containers = object["spec"]["template"]["spec"]["containers"].as_array().unwrap();
            containers.iter().map(|one| one["name"].clone()).collect::<Value>()
        };
        prop_assert_eq!(names(&result), names(&desired));
        prop_assert_eq!(&result["spec"]["unknown"], &desired["spec"]["unknown"]);
        prop_assert_eq!(without_retained(&result), without_retained(&desired));
        prop_assert_eq!(Case::new(result, observed).review().patch, Vec::<Value>::new());
    }

    #[test]
    fn any_rule_on_any_json_stays_under_its_path_and_settles_at_once(
        desired in any_json(),
        observed in any_json(),
        path in select(vec!["spec.x", "spec.x.*", "spec.x.*.*", "spec.x[*].a", "spec.x[0]", "spec.x[?@.name]"]),
        keep in select(vec!["IfLocal", "IfMissing", "Newest", "Largest", "Always", "Never"]),
    ) {
        let mut case = Case::new(widget(json!({
            "x": desired,
            "y": 2,
        })), widget(json!({"x": observed, "y": 1}))).rule(path, keep);
        let first = case.review();
        prop_assert!(first.patch.iter().all(|change| change["path"].as_str().unwrap().starts_with("/spec/x")));
        case.desired = first.result;
        prop_assert_eq!(case.review().patch, Vec::<Value>::new());
    }

    #[test]
    fn objects_of_any_shape_get_a_patch_that_applies(parts in [any_json(), any_json(), any_json(), any_json()]) {
        let object = |odd: &Value, spec: &Value| {
            json!({"metadata": {"labels": odd, "managedFields": odd}, "spec": {"restartAt": spec, "template": spec}})
        };
        let reviewed = Case::new(object(&parts[0], &parts[1]), object(&parts[2], &parts[3])).review();
        prop_assert_eq!(reviewed.patch.is_empty(), reviewed.kept.is_empty());
    }

    #[test]
    fn a_diff_turns_any_workload_into_any_other(before in workload(), after in workload()) {
        prop_assert_eq!(patched(&before, &after), after);
    }
}
