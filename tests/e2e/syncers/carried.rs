//! An apply and a patch carry along what the manifest never mentions: local values, defaults and their owners.

use serde_json::{Value, json};

use crate::support::*;

fn named(prefix: &str, style: Style) -> Value {
    deployment(&format!("{prefix}-{style:?}").to_lowercase())
}

fn patch_here(member: &Member, object: &Value, patch: &Value) {
    let api = member.cluster.api.as_user("someone", "tuner");
    let patch_type = "application/strategic-merge-patch+json";
    api.send_typed("PATCH", &path_of(object), patch_type, patch).unwrap().json();
}

/// Returns the object, once a second sync has stored nothing.
#[track_caller]
fn sync_to_rest(member: &Member, style: Style, manifest: &Value) -> Value {
    let first = member.sync(style, manifest);
    assert_eq!(member.sync(style, manifest), first, "{style:?}");
    first
}

pub fn an_item_that_both_sides_added_stays_removed(member: &Member) {
    for style in Style::ALL {
        let plain = named("both-added", style);
        let with_agent = |agent: Value| with_pod(plain.clone(), json!({"containers": [container_of(&plain), agent]}));
        let names = |live: Value| {
            let containers = list(&live["spec"]["template"]["spec"]["containers"]);
            Value::from_iter(containers.iter().map(|container| container["name"].clone()))
        };
        member.enforce(&plain, json!({"rules": [{"path": "spec", "keep": "UntilHubChanges"}]}));
        member.sync(style, &plain);
        let agent = json!({"name": "agent", "image": "agent:1"});
        patch_here(member, &plain, &with_agent(agent.clone()));
        member.sync(style, &with_agent(agent.clone()));

        patch_here(member, &plain, &with_agent(json!({"name": "agent", "$patch": "delete"})));
        assert_eq!(names(sync_to_rest(member, style, &with_agent(agent.clone()))), json!(["app"]), "{style:?}");
        let changed = with_agent(merged(agent, json!({"args": ["--new"]})));
        assert_eq!(names(sync_to_rest(member, style, &changed)), json!(["app", "agent"]), "{style:?}");
    }
}

pub fn a_default_holds_nothing_back(member: &Member) {
    for style in Style::ALL {
        let plain = named("defaulted", style);
        let deadline = |seconds: Value| json!({"spec": {"progressDeadlineSeconds": seconds}});
        member.keep(&plain, &["spec"]);
        member.sync(style, &merged(plain.clone(), deadline(50.into())));
        patch_here(member, &plain, &deadline(Value::Null));

        let live = sync_to_rest(member, style, &plain);
        assert_eq!(live["spec"]["progressDeadlineSeconds"], 600, "{style:?}");
        assert!(!live["metadata"]["annotations"][BASELINE].as_str().unwrap().contains("heldBack"), "{style:?}");
        let name = plain["metadata"]["name"].as_str().unwrap();
        assert_eq!(member.cluster.status(&format!("deployment/{name}")), [Value::Null; 0], "{style:?}");
    }
}

pub fn a_map_that_both_sides_emptied_comes_to_rest(member: &Member) {
    for style in Style::ALL {
        let selecting = |selector: Value| with_pod(named("emptied", style), json!({"nodeSelector": selector}));
        let first = selecting(json!({"arch": "a", "pool": "a"}));
        member.keep(&first, &["spec"]);
        member.sync(style, &first);
        patch_here(member, &first, &json!({"spec": {"template": {"spec": {"nodeSelector": {"arch": null}}}}}));

        let live = sync_to_rest(member, style, &selecting(json!({"arch": "a"})));
        assert_eq!(live["spec"]["template"]["spec"]["nodeSelector"], Value::Null, "{style:?}");
    }
}

/// Whoever created the object owns its defaults, which does not make them local.
pub fn the_defaults_of_an_adopted_object_give_way(member: &Member) {
    for style in [Style::Apply, Style::Patch] {
        let mut manifest = named("adopted", style);
        member.keep(&manifest, &["spec"]);
        member.cluster.api.create(&manifest);
        member.sync(style, &manifest);

        container_in(&mut manifest)["imagePullPolicy"] = "Always".into();
        assert_eq!(container_of(&sync_to_rest(member, style, &manifest))["imagePullPolicy"], "Always", "{style:?}");
    }
}

pub fn a_field_that_the_hub_drops_to_its_default_follows_the_hub_again(member: &Member) {
    for style in Style::ALL {
        let plain = named("dropped", style);
        let limit = |count: u32| json!({"spec": {"revisionHistoryLimit": count}});
        let limited = merged(plain.clone(), limit(3));
        member.keep(&plain, &["spec"]);
        member.sync(style, &limited);
        patch_here(member, &plain, &limit(10));

        sync_to_rest(member, style, &plain);
        assert_eq!(sync_to_rest(member, style, &limited)["spec"]["revisionHistoryLimit"], 3, "{style:?}");
    }
}

pub fn string_data_stands_for_data(member: &Member) {
    for style in Style::ALL {
        let metadata = json!({"name": format!("text-{style:?}").to_lowercase()});
        let secret =
            |text: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": text}});
        let sync = |text| from_base64(&member.sync(style, &secret(text))["data"]["a"]);
        let edit = |text| patch_here(member, &secret(""), &secret(text));
        member.enforce(&secret(""), json!({"rules": [{"path": "data", "keep": "UntilHubChanges"}]}));
        sync("1");

        edit("local");
        assert_eq!([sync("1"), sync("2")], ["local", "2"], "{style:?}");
        edit("again");
        assert_eq!([sync("2"), sync("1")], ["again", "1"], "{style:?}");
        edit("3");
        assert_eq!([sync("3"), sync("1")], ["3", "1"], "{style:?} after the hub has caught up");
    }
}

pub fn an_apply_drops_a_field_that_is_a_default_elsewhere(member: &Member) {
    let pulling = |policy: Option<&str>| {
        let app = merged(json!({"name": "app", "image": "app:1"}), json!({"imagePullPolicy": policy}));
        with_pod(deployment("namesake"), json!({"containers": [app, {"name": "agent", "image": "agent:1"}]}))
    };
    member.keep(&pulling(None), &["spec"]);
    member.sync(Style::Apply, &pulling(None));
    patch_here(member, &pulling(None), &pulling(Some("Always")));
    member.sync(Style::Apply, &pulling(Some("Always")));

    let live = sync_to_rest(member, Style::Apply, &pulling(None));
    assert_eq!(container_of(&live)["imagePullPolicy"], "IfNotPresent");
}

pub fn a_dropped_alternative_leaves_no_owner_behind(member: &Member) {
    for style in Style::ALL {
        let plain = named("alternative", style);
        let with_variable = |variable: Value| {
            let mut manifest = plain.clone();
            container_in(&mut manifest)["env"] = json!([merged(variable, json!({"name": "A"}))]);
            manifest
        };
        member.enforce(&plain, json!({"rules": [{"path": "spec", "keep": "UntilHubChanges"}]}));
        member.sync(style, &plain);
        patch_here(member, &plain, &with_variable(json!({"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}})));

        let live = sync_to_rest(member, style, &with_variable(json!({"value": "hub"})));
        assert_eq!(container_of(&live)["env"], json!([{"name": "A", "value": "hub"}]), "{style:?}");
        assert_eq!(owners_of(&live, "valueFrom"), [""; 0], "{style:?}");
    }
}

/// The API server sends `resources: {}` for a container that has none, and the first baseline has that.
pub fn a_carried_request_leaves_the_baseline_as_it_is(member: &Member) {
    for style in Style::ALL {
        let plain = named("void", style);
        member.keep(&plain, &[RESOURCES]);
        let created = member.sync(style, &plain);
        member.set_requests(plain["metadata"]["name"].as_str().unwrap(), "cpu=750m");

        let live = member.sync(style, &plain);
        assert_eq!(
            live["metadata"]["annotations"][BASELINE], created["metadata"]["annotations"][BASELINE],
            "{style:?}"
        );
    }
}

pub fn a_local_strategy_comes_to_rest_when_the_hub_drops_its_own(member: &Member) {
    for style in Style::ALL {
        let plain = named("recreated", style);
        let strategy = |strategy: Value| json!({"spec": {"strategy": strategy}});
        member.keep(&plain, &["spec"]);
        member.sync(style, &merged(plain.clone(), strategy(json!({"rollingUpdate": {"maxSurge": 2}}))));
        patch_here(member, &plain, &strategy(json!({"type": "Recreate", "rollingUpdate": null})));

        assert_eq!(sync_to_rest(member, style, &plain)["spec"]["strategy"], json!({"type": "Recreate"}), "{style:?}");
    }
}
