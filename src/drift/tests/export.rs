//! A stored object beside a manifest that is known in full, and its differences as a change to that manifest.

use serde_json::{Value, json};

use crate::drift::compare::differences_from;
use crate::drift::differences::{HubValue, differences};
use crate::drift::export::Export;
use crate::object::{Json, json_patch};
use crate::retain::tests::member::{Member, THREE_WAYS, Way};
use crate::retain::tests::{deployment, with_metadata};

fn app(fields: Value) -> Value {
    let mut container = json!({"name": "app", "image": "app:1"});
    json_patch::merge(&mut container, &fields);
    deployment(json!({"template": {"spec": {"containers": [container]}}}))
}

fn env(text: &str) -> Value {
    let variables = text.split(' ').map(|pair| pair.split_once('=').unwrap());
    json!({"env": Value::from_iter(variables.map(|(name, value)| json!({"name": name, "value": value})))})
}

fn changed_here(way: Way, manifest: &Value, here: &Value) -> Member {
    let mut member = Member::under("spec", "IfLocal");
    member.sync(way, manifest);
    member.replace("me", here);
    member
}

#[test]
fn an_object_differs_from_its_work_in_what_either_side_changed_and_not_in_defaults() {
    let hub = app(env("A=1 B=1"));
    let with = |fields: Value| {
        let mut all = env("A=1 B=1");
        json_patch::merge(&mut all, &fields);
        app(all)
    };
    let annotated = with_metadata(hub.clone(), json!({"annotations": {"work.karmada.io/name": "w"}}));
    for (here, work, expected) in [
        (hub.clone(), annotated, &[][..]),
        (hub.clone(), with(json!({"imagePullPolicy": "IfNotPresent", "args": [], "resources": {}})), &[]),
        (with(json!({"image": "mine"})), hub.clone(), &[r#"image: "app:1" kept"#]),
        (hub.clone(), with(json!({"image": "app:2"})), &[r#"image: "app:2" not kept"#]),
        (app(env("A=1")), hub.clone(), &[r#"env[?@.name=='B']: {"name":"B","value":"1"} kept"#]),
        (app(env("A=1 B=1 C=9")), hub.clone(), &["env[?@.name=='C']: Absent kept"]),
        (with(json!({"imagePullPolicy": "Never"})), hub.clone(), &[r#"imagePullPolicy: "IfNotPresent" kept"#]),
    ] {
        let member = changed_here(Way::Update, &hub, &here);
        let rows = member.case.with_stored(|stored| {
            let known = differences(stored);
            let work = Json::from_value(&work).detached();
            let found = differences_from(stored, &work, &known).into_iter();
            Vec::from_iter(found.map(|one| {
                let hub = if let HubValue::Is(value) = &one.hub { value.to_string() } else { format!("{:?}", one.hub) };
                let path = one.path.to_string().replace("spec.template.spec.containers[?@.name=='app'].", "");
                format!("{path}: {hub} {}", if one.rule.is_some() { "kept" } else { "not kept" })
            }))
        });
        assert_eq!(rows, expected, "{here} {work}");
    }
}

/// The JSONPatch and the strategic merge patch for the differences whose path has this text.
fn exported(member: &Member, chosen: &str) -> (json_patch::Patch, Value) {
    member.case.with_stored(|stored| {
        let all = differences(stored).into_iter();
        let (chosen, others): (Vec<_>, Vec<_>) = all.partition(|one| one.path.to_string().contains(chosen));
        let export = Export::new(stored, &chosen, &others);
        (json_patch(&export.changes()).unwrap(), export.merge_patch().to_value())
    })
}

#[test]
fn an_export_turns_the_hubs_manifest_into_the_members_object() {
    for way in THREE_WAYS {
        for (here, chosen, expected) in [
            ("A=1 B=9 C=1", "", "A=1 B=9 C=1"),
            ("A=1 X=9 B=1 C=1", "", "A=1 X=9 B=1 C=1"),
            ("B=1", "", "B=1"),
            ("X=9 A=1 B=9", "'B'", "A=1 B=9 C=1"),
            ("X=9 A=1 B=9", "'C'", "A=1 B=1"),
        ] {
            let mut manifest = app(env("A=1 B=1 C=1"));
            let (patch, _) = exported(&changed_here(way, &manifest, &app(env(here))), chosen);
            json_patch::patch(&mut manifest, &patch).unwrap();
            assert_eq!(manifest, app(env(expected)), "{way:?}: {here} {chosen}");
        }
    }
}

#[test]
fn a_merge_patch_names_every_item_and_deletes_by_key() {
    let member = changed_here(Way::Apply, &app(env("A=1 B=1 C=1")), &app(env("A=1 B=9")));
    let env = json!([{"name": "A"}, {"name": "B", "value": "9"}, {"name": "C", "$patch": "delete"}]);
    let expected = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "env": env}]}}}});
    assert_eq!(exported(&member, "").1, expected);
}
