//! What is reported must be true, and what is advised must work.

use serde_json::{Value, json};

use super::*;
use crate::retain::review::reverted::Remedy;
use crate::retain::write::marks::{KEEP, SKIP};

const LATER: &str = "2026-03-01T04:00:00Z";

fn edited(object: Value, entries: &[(&str, &str, Value)]) -> Value {
    let entries: Value = entries.iter().map(|(manager, time, fields)| entry(manager, time, fields.clone())).collect();
    with_metadata(object, json!({"managedFields": entries}))
}

fn hubs(time: &str) -> (&str, &str, Value) {
    ("hub", time, json!({"f:spec": {"f:other": {}}}))
}

#[test]
fn a_restart_that_the_hub_rightly_won_is_not_reverted() {
    let observed = edited(
        widget(json!({"restartAt": EARLY})),
        &[hubs(EARLY), ("me", LATE, json!({"f:spec": {"f:restartAt": {}}}))],
    );
    let reviewed = Case::new(widget(json!({"restartAt": LATE})), observed).review();
    assert_eq!((reviewed.kept, reviewed.reverted), (vec![], vec![]));
}

#[test]
fn a_field_that_was_merely_adopted_is_not_reverted() {
    let made = json!({"f:spec": {"f:selector": {}, "f:a": {}}});
    let set = json!({"f:spec": {"f:a": {}}});
    for (entries, is_reported) in [
        (vec![("creator", EARLY, made.clone())], false),
        (vec![("creator", EARLY, made.clone()), hubs(EARLY)], false),
        (vec![("creator", LATER, made), hubs(LATE)], true),
        (vec![("agreed-with", EARLY, set.clone()), hubs(LATE)], false),
        (vec![("ancient-changes", LATER, set.clone()), hubs(LATE)], false),
        (vec![("me", LATE, set), hubs(LATE)], true),
    ] {
        let reviewed = Case::new(widget(json!({"a": 2})), edited(widget(json!({"a": 1})), &entries)).review();
        assert_eq!(!reviewed.reverted.is_empty(), is_reported, "{entries:?}");
    }
}

#[test]
fn nothing_is_reverted_where_the_hub_is_meant_to_win() {
    let observed = edited(widget(json!({"a": 1})), &[hubs(EARLY), ("me", LATE, json!({"f:spec": {"f:a": {}}}))]);
    for (before, keep) in [(1, "IfLocal"), (0, "UntilHubChanges")] {
        let mut case = Case::new(widget(json!({"a": 2})), observed.clone()).rule("spec", keep);
        case.previous = Some(widget(json!({"a": before})));
        assert_eq!((case.review().result["spec"]["a"].as_u64(), case.review().reverted), (Some(2), vec![]), "{keep}");
    }
    let skipping = with_metadata(widget(json!({"a": 2})), json!({"annotations": {SKIP: "true"}}));
    assert_eq!(Case::new(skipping, observed).review().reverted, [""; 0]);
}

#[test]
fn a_keep_line_is_advised_only_where_it_would_work() {
    let item = |fields: Value| json!({"f:spec": {"f:env": {r#"k:{"name":"A"}"#: fields}}});
    let observed = with_metadata(widget(json!({"env": [{"name": "A", "value": "1"}]})), json!({"finalizers": ["f"]}));
    let hubs_item = item(json!({".": {}, "f:name": {}}));
    let my_value = item(json!({"f:value": {}}));
    let my_finalizer = json!({"f:metadata": {"f:finalizers": {r#"v:"f""#: {}}}});
    let changed = json!({"env": [{"name": "A", "value": "2"}]});
    for (mine, written, annotations, remedy) in [
        (&my_value, changed.clone(), json!({}), Remedy::KeepLine),
        (&my_value, json!({}), json!({}), Remedy::Unknown),
        (&my_value, changed.clone(), json!({SKIP: "keep"}), Remedy::Unknown),
        (&my_value, changed.clone(), json!({KEEP: "spec.x\n".repeat(32)}), Remedy::Unknown),
        (&my_finalizer, changed, json!({}), Remedy::Policy),
    ] {
        let observed = edited(observed.clone(), &[("hub", EARLY, hubs_item.clone()), ("me", LATE, mine.clone())]);
        let case = Case::new(with_metadata(widget(written), json!({"annotations": annotations})), observed);
        assert_eq!(case.review().remedies, [remedy], "{}", case.desired);
    }
}

#[test]
fn a_keep_line_that_is_there_already_is_not_advised() {
    let routes =
        |routes: Value| with_metadata(widget(json!({"routes": routes})), json!({"annotations": {KEEP: "spec.routes"}}));
    let first = json!({"name": "/", "to": "a"});
    let second = |to| json!({"name": "/old", "to": to});
    let hubs = ("hub", EARLY, json!({"f:metadata": {"f:annotations": {format!("f:{KEEP}"): {}}}}));
    let observed =
        edited(routes(json!([first, second("mine")])), &[hubs, ("me", LATE, json!({"f:spec": {"f:routes": {}}}))]);
    let mut case = Case::new(routes(json!([first])), observed);
    case.previous = Some(routes(json!([first, second("b")])));
    assert_eq!(
        case.review().remedies,
        [Remedy::Nothing("the hub has removed its item, or has it under another key".into())]
    );
}

#[test]
fn a_default_is_not_reverted() {
    let service = |spec: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": spec});
    for (policy, reverted) in [("Cluster", 0), ("Local", 1)] {
        let mine = ("me", LATE, json!({"f:spec": {"f:externalTrafficPolicy": {}}}));
        let mut observed = edited(service(json!({"externalTrafficPolicy": policy})), &[hubs(EARLY), mine]);
        observed["metadata"]["managedFields"][1]["apiVersion"] = "v1".into();
        assert_eq!(Case::new(service(json!({})), observed).review().reverted.len(), reverted, "{policy}");
    }

    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}});
    let case = Case::new(
        deployment(json!({"strategy": {"type": "Recreate"}})),
        owned(deployment(json!({"other": 1, "strategy": strategy})), &[("hub", json!({"f:other": {}}))]),
    );
    let reviewed = case.rule("spec.strategy", "IfLocal").review();
    assert_eq!((reviewed.warnings, reviewed.reverted), (vec![], vec![]));
}

#[test]
fn what_a_script_undid_is_not_kept() {
    let case =
        Case::new(widget(json!({"a": 2, "m": {"x": 2}})), widget(json!({"a": 1, "b": 1, "c": 1, "m": {"x": 1}})));
    let script = "function Retain(d, o) d.spec.a = 2 d.spec.b = nil d.spec.m.x = 2 return d end";
    assert_eq!(case.policy(json!({"rules": [{"path": "spec"}], "lua": script})).review().kept, ["p0 spec.c missing"]);
}

#[test]
fn only_a_script_that_names_managed_fields_sees_them_and_it_cannot_change_them() {
    let observed = edited(widget(json!({})), &[("me", LATE, json!({"f:spec": {"f:a": {}}}))]);
    let run = |body: &str| {
        let script = json!({"lua": format!("function Retain(d, o) {body} return d end")});
        Case::new(widget(json!({"a": 1})), observed.clone()).policy(script).review().result
    };
    let looking = "local all = o.metadata.managedFields d.spec.a = next(all[1].fieldsV1['f:spec']) d.metadata.managedFields = all";
    assert_eq!(run(looking), widget(json!({"a": "f:a"})));
    assert_eq!(run("d.spec.a = o.metadata['managed' .. 'Fields'] == nil"), widget(json!({"a": true})));
}
