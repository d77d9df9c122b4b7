use serde_json::{Value, json};

use super::*;

fn spec_after(case: Case) -> Value {
    case.review().result["spec"].clone()
}

#[test]
fn each_keep_mode_decides_as_documented() {
    let observed = widget(json!({"m": {"hubs": 1, "local": 1, "unowned": 1, "removed": 1}}));
    let observed = owned(
        observed,
        &[("hub", json!({"f:m": {"f:hubs": {}, "f:removed": {}}})), ("me", json!({"f:m": {"f:local": {}}}))],
    );
    let written = json!({"hubs": 2, "local": 2, "new": 2});
    for (path, keep, expected) in [
        ("spec.m", "IfLocal", json!({"hubs": 2, "local": 1, "new": 2, "unowned": 1})),
        ("spec.m", "IfMissing", written.clone()),
        ("spec.m.*", "IfMissing", json!({"hubs": 2, "local": 2, "new": 2, "unowned": 1, "removed": 1})),
        ("spec.m", "Always", observed["spec"]["m"].clone()),
        ("spec.m.local", "Newest", written.clone()),
    ] {
        assert_eq!(
            spec_after(Case::new(widget(json!({"m": written})), observed.clone()).rule(path, keep))["m"],
            expected,
            "{path} {keep}"
        );
    }
}

#[test]
fn a_value_that_is_owned_as_a_whole_is_one_leaf() {
    let written = widget(json!({"nodeSelector": {"b": "2"}}));
    let observed = widget(json!({"nodeSelector": {"a": "1"}}));
    for (owner, path, expected) in [
        ("me", "spec", json!({"a": "1"})),
        ("me", "spec.nodeSelector.*", json!({"a": "1"})),
        ("hub", "spec", json!({"b": "2"})),
        ("me", "spec.nodeSelector.a", json!({"a": "1", "b": "2"})),
        ("hub", "spec.nodeSelector.a", json!({"b": "2"})),
    ] {
        let case = Case::new(written.clone(), owned(observed.clone(), &[(owner, json!({"f:nodeSelector": {}}))]));
        assert_eq!(spec_after(case.rule(path, "IfLocal"))["nodeSelector"], expected, "{owner} {path}");
    }
}

#[test]
fn the_empty_resources_that_every_client_sends_claim_nothing() {
    let pod = |resources: Value| deployment(json!({"template": {"spec": {"resources": resources}}}));
    let fields = json!({"f:template": {"f:spec": {"f:resources": {}}}});
    let observed = owned(pod(json!({"requests": {"cpu": "1"}})), &[("hub", fields)]);
    for keep in ["IfLocal", "IfMissing"] {
        let case = Case::new(pod(json!({})), observed.clone()).rule("spec.template.spec.resources", keep);
        assert_eq!(spec_after(case), observed["spec"]);
    }
}

#[test]
fn a_removed_item_returns_only_if_the_syncer_owned_none_of_it() {
    let item = |fields: Value| json!({"f:containers": {r#"k:{"name":"side"}"#: fields}});
    let all = json!({".": {}, "f:name": {}, "f:image": {}});
    let bare = json!({".": {}, "f:name": {}});
    let image = json!({"f:image": {}});
    for (owners, if_local, by_manager) in [
        (vec![("injector", item(all.clone()))], true, true),
        (vec![("hub", item(bare.clone())), ("injector", item(image.clone()))], false, false),
        (vec![("other", item(all)), ("injector", item(bare))], true, false),
        (vec![], true, false),
    ] {
        let observed = owned(widget(json!({"containers": [{"name": "side", "image": "s"}, {"name": "app"}]})), &owners);
        let case = Case::new(widget(json!({"containers": [{"name": "app"}]})), observed);
        let returns = |case: Case| spec_after(case)["containers"][0]["name"] == "side";
        assert_eq!(returns(case.clone().rule("spec.containers", "IfLocal")), if_local, "{owners:?}");
        assert_eq!(
            returns(case.clone().policy(json!({"rules": [{"fieldManager": "inj*"}]}))),
            by_manager,
            "{owners:?}"
        );
        assert!(!returns(case.rule("spec.containers[*].image", "Always")));
    }
}

#[test]
fn items_pair_by_declared_key_then_by_name_then_by_being_otherwise_equal() {
    let route = json!({"f:routes": {r#"k:{"host":"a"}"#: {"f:host": {}}}});
    for (list, observed, written, expected) in [
        ("routes", json!([{"host": "a", "x": 1}]), json!([{"host": "b"}, {"host": "a"}]), json!([null, 1])),
        ("steps", json!([{"name": "a", "x": 1}]), json!([{"name": "b"}, {"name": "a"}]), json!([null, 1])),
        (
            "steps",
            json!([{"name": "a", "x": 1}, {"name": "a", "x": 2}]),
            json!([{"name": "b"}, {"name": "a"}]),
            json!([null, null]),
        ),
        ("steps", json!([{"a": 1, "x": 1}, {"a": 1, "x": 2}]), json!([{"a": 1}, {"a": 1}]), json!([1, 2])),
        ("steps", json!([{"a": 1, "x": 1}, {"a": 2, "x": 2}]), json!([{"a": 2}, {"a": 1}]), json!([2, 1])),
        ("steps", json!([{"a": 1, "b": 1, "x": 1}]), json!([{"a": 2}, {"a": 1, "b": 2}]), json!([null, null])),
        ("steps", json!([{"a": 1, "x": 1}, {"a": 2}]), json!([{"a": 3}, {"a": 2}]), json!([null, null])),
        ("steps", json!([{"x": 1}]), json!([{"y": 1}, {"y": 2}]), json!([null, null])),
    ] {
        let case = Case::new(
            widget(json!({list: written})),
            owned(widget(json!({list: observed})), &[("hub", route.clone())]),
        );
        let result = spec_after(case.rule(&format!("spec.{list}[*].x"), "Always"));
        assert_eq!(
            result[list].as_array().unwrap().iter().map(|item| item["x"].clone()).collect::<Value>(),
            expected,
            "{observed}"
        );
    }
}

#[test]
fn a_custom_resources_own_key_counts() {
    let ports = |port| widget(json!({"ports": [{"name": "http", "port": port}]}));
    let observed = owned(ports(80), &[("me", json!({"f:ports": {r#"k:{"name":"http"}"#: {"f:port": {}}}}))]);
    assert_eq!(spec_after(Case::new(ports(81), observed).rule("spec.ports", "IfLocal")), ports(80)["spec"]);
}

#[test]
fn rules_add_up_even_when_one_has_begun_a_map_that_the_write_lacks() {
    let observed = widget(json!({"template": {"metadata": {"annotations": {RESTARTED_AT: EARLY, "mine": "1"}}}}));
    let case = Case::new(widget(json!({"template": {}})), observed.clone())
        .rule("spec.template.metadata.annotations", "IfMissing");
    assert_eq!(case.review().result, observed);
}

#[test]
fn not_even_a_rule_for_everything_touches_identity_or_a_dying_objects_finalizers() {
    let server_set =
        json!({"uid": "u", "resourceVersion": "9", "generation": 3, "finalizers": ["f"], "deletionTimestamp": EARLY});
    for keep in ["Always", "IfLocal"] {
        let reviewed = Case::new(widget(json!({"a": 2})), with_metadata(widget(json!({"a": 1})), server_set.clone()))
            .rule("$", keep)
            .review();
        assert_eq!(reviewed.result, widget(json!({"a": 1})));
    }
    let living = with_metadata(widget(json!({})), json!({"finalizers": ["f"]}));
    assert_eq!(
        Case::new(widget(json!({})), living.clone()).rule("metadata.finalizers", "IfLocal").review().result,
        living
    );
}

#[test]
fn a_kept_strategy_type_takes_the_other_types_settings_away() {
    let written = deployment(json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}}));
    let observed = deployment(json!({"strategy": {"type": "Recreate"}}));
    for path in ["spec.strategy", "spec.strategy.type"] {
        assert_eq!(Case::new(written.clone(), observed.clone()).rule(path, "IfLocal").review().result, observed);
    }
}

#[test]
fn status_is_retained_like_any_field_unless_it_is_a_subresource() {
    let mut observed = widget(json!({}));
    observed["status"] = json!({"phase": "Done", "big": u64::MAX});
    assert_eq!(Case::new(widget(json!({})), observed.clone()).rule("status.*", "IfMissing").review().result, observed);
    observed["metadata"]["managedFields"] = json!([{"manager": "controller", "subresource": "status"}]);
    assert!(Case::new(widget(json!({})), observed).rule("status.*", "IfMissing").review().patch.is_empty());
}

#[test]
fn scope_goes_by_namespace_and_by_the_labels_of_either_side() {
    let expression = |operator, values: &[&str]| {
        json!({
            "selector": {"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]},
        })
    };
    for (scope, applies) in [
        (json!({"namespaces": ["dev", "pr?d*"]}), true),
        (json!({"namespaces": ["prod-*"]}), false),
        (json!({"selector": {"matchLabels": {"tier": "web"}}}), true),
        (json!({"selector": {"matchLabels": {"tier": "db"}}}), true),
        (json!({"selector": {"matchLabels": {"tier": "web", "other": "x"}}}), false),
        (expression("In", &["cache"]), false),
        (expression("NotIn", &["web"]), true),
        (expression("NotIn", &["web", "db"]), false),
        (expression("Exists", &[]), true),
        (expression("DoesNotExist", &[]), false),
    ] {
        let mut spec = scope.clone();
        spec["rules"] = json!([{"path": "spec.a"}]);
        let side = |a, tier| with_metadata(widget(json!({"a": a})), json!({"labels": {"tier": tier}}));
        assert_eq!(
            Case::new(side(2, "web"), side(1, "db")).policy(spec).review().kept.len(),
            usize::from(applies),
            "{scope}"
        );
    }
}

#[test]
fn an_auditing_policy_reports_beside_one_that_enforces() {
    let case = Case::new(widget(json!({})), widget(json!({"a": 1, "b": 1})));
    let reviewed =
        case.policy(json!({"mode": "Audit", "rules": [{"path": "spec.a"}]})).rule("spec.b", "Always").review();
    assert_eq!((reviewed.result, reviewed.audited), (widget(json!({"b": 1})), vec!["p0 spec.a missing".into()]));
}
