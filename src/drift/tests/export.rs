//! A stored object beside a manifest that is known in full, and its differences as a change to that manifest.

use serde_json::{Value, json};

use crate::drift::compare::differences_from;
use crate::drift::differences::{HubValue, differences};
use crate::drift::export::Export;
use crate::drift::export::mark::{self, MARK_PREFIX, Mark, Misfit};
use crate::drift::export::overriders::{MaskingCause, Overriders};
use crate::object::{Json, Object};
use crate::retain::tests::member::{Member, THREE_WAYS, Way};
use crate::retain::tests::{deployment, with_metadata};
use crate::retain::write::karmada::MANAGED_ANNOTATIONS;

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

/// Runs `read` on the export of the differences whose path has this text.
fn exported<T>(member: &Member, chosen: &str, read: impl FnOnce(&Export<'_, '_, '_>) -> T) -> T {
    member.case.with_stored(|stored| {
        let all = differences(stored).into_iter();
        let (chosen, others): (Vec<_>, Vec<_>) = all.partition(|one| one.path.to_string().contains(chosen));
        read(&Export::new(stored, &chosen, &others))
    })
}

/// An exported override, as far as Karmada and the member care.
struct Override {
    patch: json_patch::Patch,
    mark: String,
    masks: Vec<(String, MaskingCause)>,
}

impl Override {
    fn of(way: Way, hub: &Value, here: &Value, chosen: &str) -> Self {
        exported(&changed_here(way, hub, here), chosen, |export| {
            let Overriders { all, mark: steps } = export.overriders();
            let operations = all.iter().flat_map(|one| {
                let value = one.value.as_ref().map_or(json!(""), Json::to_value);
                let removal = one.value.is_none().then(|| json!({"op": "remove", "path": one.pointer()}));
                [json!({"op": "add", "path": one.pointer(), "value": value})].into_iter().chain(removal)
            });
            Self {
                patch: serde_json::from_value(operations.collect()).unwrap(),
                mark: serde_json::to_string(&Mark { policy: "zz-web".into(), steps }).unwrap(),
                masks: all
                    .iter()
                    .filter_map(|one| Some((one.path.field().into(), one.masking.as_ref()?.cause)))
                    .collect(),
            }
        })
    }

    fn between(hub: &Value, here: &Value) -> Self {
        Self::of(Way::Update, hub, here, "")
    }
}

/// What a member lets through once Karmada has applied these overrides. `None` if either of them stops the write.
fn arriving(hub: &Value, overrides: &[&Override]) -> Option<Value> {
    let mut manifest = hub.clone();
    let mut marks = serde_json::Map::new();
    for (number, one) in overrides.iter().enumerate() {
        json_patch::patch(&mut manifest, &one.patch).ok()?;
        marks.insert(format!("{MARK_PREFIX}{number}"), one.mark.clone().into());
    }
    marks.insert(MANAGED_ANNOTATIONS.into(), Vec::from_iter(marks.keys().cloned()).join(",").into());
    check(&with_metadata(manifest.clone(), json!({"annotations": marks}))).ok().map(|()| manifest)
}

fn check(manifest: &Value) -> Result<(), Misfit> {
    mark::check(&Object::new(&Json::from_value(manifest)))
}

#[test]
fn an_export_turns_the_hubs_manifest_into_the_members_object() {
    for way in THREE_WAYS {
        for (here, chosen, expected, masks) in [
            ("A=1 B=9 C=1", "", "A=1 B=9 C=1", false),
            ("A=1 X=9 B=1 C=9 Y=9", "", "A=1 X=9 B=1 C=9 Y=9", false),
            ("B=1", "", "B=1", true),
            ("X=9 A=1 B=9", "'B'", "A=1 B=9 C=1", false),
            ("X=9 A=1 B=9", "'C'", "A=1 B=1", true),
        ] {
            let hub = app(env("A=1 B=1 C=1"));
            let exported = Override::of(way, &hub, &app(env(here)), chosen);
            assert_eq!(arriving(&hub, &[&exported]), Some(app(env(expected))), "{way:?}: {here} {chosen}");
            assert_eq!(!exported.masks.is_empty(), masks, "{way:?}: {here} {chosen}");
        }
    }
}

#[test]
fn an_override_changes_its_own_item_or_nothing_arrives() {
    for (here, hub_later, expected) in [
        ("A=1 B=9", "A=2 B=2 C=2", Some("A=2 B=9 C=2")),
        ("A=1 B=9", "C=1 A=1 B=1", None),
        ("A=1 B=9", "A=1 C=1", None),
        ("A=1 B=9", "B=1 A=1", None),
        ("A=1 B=1 X=9", "C=1", Some("C=1 X=9")),
        ("A=1 X=9 B=1", "A=1 C=1", Some("A=1 X=9 C=1")),
        ("A=1 X=9 B=1", "C=1 A=1 B=1", None),
        ("X=9 A=1 B=9", "C=1 B=1", Some("X=9 C=1 B=9")),
        ("X=9 A=1 B=9", "B=1 C=1", None),
    ] {
        let exported = Override::between(&app(env("A=1 B=1")), &app(env(here)));
        let expected = expected.map(|variables| app(env(variables)));
        assert_eq!(arriving(&app(env(hub_later)), &[&exported]), expected, "{here}, then {hub_later}");
    }
}

#[test]
fn an_item_with_no_key_is_known_by_its_whole_value() {
    let sources = |text: &str| {
        let source = |(prefix, name)| json!({"prefix": prefix, "configMapRef": {"name": name}});
        app(json!({"envFrom": Value::from_iter(text.split(' ').map(|pair| source(pair.split_once('=').unwrap())))}))
    };
    let exported = Override::between(&sources("A=a B=b"), &sources("A=a B=mine"));
    assert_eq!(exported.masks, []);
    for (hub_later, expected) in
        [("A=z B=b C=c", Some("A=z B=mine C=c")), ("C=c A=a B=b", None), ("A=a B=other B=b", None), ("A=a C=c", None)]
    {
        assert_eq!(arriving(&sources(hub_later), &[&exported]), expected.map(sources), "{hub_later}");
    }
}

#[test]
fn a_later_override_may_shift_or_replace_the_items_of_an_earlier_one() {
    let hub = app(env("A=1 B=1"));
    let first = Override::between(&hub, &app(env("A=1 B=9")));
    for here in ["X=9 A=1 B=9", "X=9 A=8 Y=9 B=8", "B=9"] {
        let second = Override::between(&app(env("A=1 B=9")), &app(env(here)));
        assert_eq!(arriving(&hub, &[&first, &second]), Some(app(env(here))), "{here}");
    }
    let second = Override::between(&app(env("A=1 B=9")), &app(env("X=9 A=1 B=9")));
    assert_eq!(arriving(&app(env("C=1 A=1 B=1")), &[&first, &second]), None);
}

#[test]
fn a_mark_counts_only_if_karmada_lists_it() {
    let key = "kube-retain.dev/override-000000000350-779b";
    // As it is stored in users' policies.
    let mark = r#"{"policy":"zz-web","steps":[{"item":{"at":"/spec/template/spec/containers/0/env/0","field":"B",
        "key":["name"],"is":{"name":"B"}}},{"inserted":"/spec/template/spec/containers/0/env/-"},{"replaced":"/spec/x"}]}"#;
    let marked = |variables, mark: &str, listed: &str| {
        check(&with_metadata(app(env(variables)), json!({"annotations": {key: mark, MANAGED_ANNOTATIONS: listed}})))
    };
    assert_eq!(marked("B=1 X=1", mark, key), Ok(()));
    assert_eq!(marked("A=1 B=1 X=1", mark, key), Err(Misfit::Moved { policy: "zz-web".into(), field: "B".into() }));
    assert_eq!(marked("A=1 B=1 X=1", mark, "other"), Ok(()));
    assert_eq!(marked("B=1", "{", key), Err(Misfit::Unreadable { annotation: key.into() }));
    assert_eq!(marked("B=1", "{", "other"), Ok(()));
}

#[test]
fn an_override_masks_only_where_it_must_cover_a_whole_map_or_list() {
    use MaskingCause::*;
    let limits = |limits: Value| json!({"resources": {"limits": limits}});
    let probe = json!({"livenessProbe": {"exec": {"command": ["true"]}}});
    let secret = json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]});
    for (hub, here, expected) in [
        (json!({}), env("A=1"), Some(("env", HubLacksIt))),
        (json!({}), limits(json!({"cpu": "1"})), Some(("limits", HubLacksIt))),
        (json!({}), json!({"securityContext": {"runAsUser": 1}}), Some(("securityContext", HubLacksIt))),
        (limits(json!({"cpu": "1"})), json!({}), Some(("limits", Emptied))),
        (limits(json!({"cpu": "1"})), limits(json!({"memory": "1"})), Some(("limits", Emptied))),
        (env("A=1"), json!({}), Some(("env", Emptied))),
        (env("A=1 B=1"), env("A=1"), Some(("env", ItemsDiffer))),
        (limits(json!({"cpu": "1", "memory": "1"})), limits(json!({"memory": "2"})), None),
        (json!({}), json!({"workingDir": "/"}), None),
        (json!({"args": ["a", "b"]}), json!({"args": ["a", "c"]}), None),
        (json!({}), probe.clone(), None),
        (probe, json!({}), None),
        (env("A=1"), secret, None),
    ] {
        let exported = Override::between(&app(hub.clone()), &app(here.clone()));
        let masks = Vec::from_iter(exported.masks.iter().map(|(field, cause)| (field.as_str(), *cause)));
        assert_eq!(masks, Vec::from_iter(expected), "{hub} to {here}");
    }
}

#[test]
fn a_merge_patch_names_every_item_and_deletes_by_key() {
    let member = changed_here(Way::Apply, &app(env("A=1 B=1 C=1")), &app(env("A=1 B=9")));
    let env = json!([{"name": "A"}, {"name": "B", "value": "9"}, {"name": "C", "$patch": "delete"}]);
    let expected = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "env": env}]}}}});
    assert_eq!(exported(&member, "", |export| export.merge_patch().to_value()), expected);
}
