//! The reviews beside a sync's: a creation, a local write, a takeover, and a write to an object on hold.

use serde_json::{Value, json};

use super::member::Way::*;
use super::member::{Member, THREE_WAYS, config_map};
use super::*;
use crate::retain::review::hold::{Held, Raise, review_under_hold};
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::write::marks::{BASELINE, KEEP};
use crate::retain::write::syncers::Writer;

impl Member {
    /// The manifest's part in the baseline.
    fn hub_in_baseline(&self) -> Value {
        self.baseline().parse().map_or(Value::Null, |mut baseline: Value| baseline["hub"].take())
    }

    fn managers(&self) -> Vec<&str> {
        let entries = self.stored()["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.map(|entry| entry["manager"].as_str().unwrap()).collect()
    }
}

#[test]
fn a_creation_gets_a_baseline_and_a_mark_only_if_a_three_way_rule_covers_it() {
    let annotated = with_metadata(config_map("a=1 b=2"), json!({"annotations": {KEEP: "data.b"}}));
    for way in THREE_WAYS {
        for (rules, manifest, covered) in [
            (json!([{"path": "data.a"}]), config_map("a=1 b=2"), json!({"data": {"a": "1"}})),
            (json!([{"fieldManager": "tuner", "path": "data"}]), config_map("a=1"), json!({"data": {"a": "1"}})),
            (json!([]), annotated.clone(), json!({"data": {"b": "2"}})),
            (json!([{"path": "data", "keep": "Always"}]), config_map("a=1"), Value::Null),
            (json!([]), config_map("a=1"), Value::Null),
        ] {
            let mut member = Member::new(rules.clone());
            let reviewed = member.sync(way, &manifest);
            assert_eq!((member.hub_in_baseline(), &member.stored()["data"]), (covered.clone(), &manifest["data"]));
            let is_covered = !covered.is_null();
            assert_eq!(member.managers().contains(&"reviewed-for-hub"), is_covered, "{way:?} {rules}");
            assert_eq!(reviewed.patch.is_empty(), !is_covered, "{way:?} {rules}");
        }
    }
}

#[test]
fn a_creation_does_not_bring_a_baseline_along() {
    let planted = with_metadata(config_map("a=1"), json!({"annotations": {BASELINE: "{}"}}));
    let mut member = Member::new(json!([]));
    member.sync(Update, &planted);
    assert_eq!(member.baseline(), "");
}

#[test]
fn a_local_write_changes_its_values_and_never_the_baseline() {
    for way in THREE_WAYS {
        for annotations in [json!({}), json!({BASELINE: null}), json!({BASELINE: "{}"}), Value::Null] {
            let mut member = Member::under("data", "IfLocal");
            member.sync_data(way, "a=1");
            let baseline = member.baseline().to_owned();
            let reviewed = member.edit("me", json!({"metadata": {"annotations": annotations}, "data": {"a": "9"}}));
            assert_eq!((member.data(), member.baseline()), ("a=9".into(), &*baseline), "{way:?} {annotations}");
            assert_eq!(reviewed.patch.is_empty(), annotations == json!({}));
        }
    }
}

#[test]
fn the_first_local_write_gives_a_synced_object_a_baseline_of_what_the_syncer_owned() {
    for way in THREE_WAYS {
        let mut member = Member::under("data", "IfLocal");
        member.sync_unreviewed(way, &config_map("a=1 b=1"));
        member.edit_data("a=1 c=9");
        assert_eq!(member.hub_in_baseline(), json!({"data": {"a": "1", "b": "1"}}), "{way:?}");
        assert_eq!(member.sync_data(way, "a=2 b=1"), "a=2 c=9", "{way:?}");
    }
    let mut never_synced = Member::under("data", "IfLocal");
    never_synced.edit_data("a=1");
    never_synced.edit("me", json!({"metadata": {"annotations": {BASELINE: "{}"}}}));
    assert_eq!(never_synced.baseline(), "");
}

#[test]
fn a_takeover_leaves_the_fields_that_a_rule_keeps_with_a_stand_in() {
    for (path, has_stand_in, after_the_apply) in
        [("data", true, "a=9 b=2 c=9"), ("data.c", true, "a=1 b=2 c=9"), ("data.other", false, "a=1 b=2")]
    {
        let mut member = Member::under(path, "IfLocal");
        member.sync_data(Apply, "a=1 b=1");
        member.replace("kubectl-edit", &config_map("a=9 b=1 c=9"));
        let baseline = member.baseline().to_owned();
        member.take_over();
        assert_eq!((member.data(), member.baseline()), ("a=9 b=1 c=9".into(), &*baseline), "{path}");
        assert_eq!(member.managers().contains(&"kept-for-kubectl-edit"), has_stand_in, "{path}");
        assert_eq!(member.sync_data(Apply, "a=1 b=2"), after_the_apply, "{path}");
    }
}

/// What a hold makes of the write, and the count that it lets through.
fn held(member: &Member) -> (&'static str, Option<Raise>) {
    let case = &member.case;
    case.with_write(|write, context| {
        let writer = Writer { user: "syncer", groups: &[], manager: write.field_manager };
        match review_under_hold(write, writer, &case.settings, &review_sync(write, context, SyncOptions::default())) {
            Held::Harmless => ("lands", None),
            Held::NoOp(_) => ("filled in", None),
            Held::Stopped(stopped) => match stopped.frozen {
                Some(frozen) => {
                    assert_eq!(case.applied(frozen).result, case.observed);
                    ("frozen", stopped.raise)
                }
                None => ("refused", stopped.raise),
            },
        }
    })
}

#[test]
fn a_hold_stops_each_write_that_would_change_something_but_lets_a_raised_count_through() {
    let raise = Some(Raise { from: 2, to: 5 });
    for (here, hub, expected) in [
        (json!({}), json!({}), ("lands", None)),
        (json!({"kept": 9}), json!({}), ("lands", None)),
        (json!({"other": 9}), json!({}), ("refused", None)),
        (json!({}), json!({"kept": 2}), ("refused", None)),
        (json!({}), json!({"replicas": 5}), ("refused", raise)),
        (json!({}), json!({"replicas": 1}), ("refused", None)),
        (json!({"replicas": 3}), json!({"replicas": 5}), ("refused", None)),
    ] {
        for way in THREE_WAYS {
            let manifest = widget(json!({"replicas": 2, "kept": 1, "other": 1}));
            let mut member = Member::under("spec.kept", "IfLocal");
            member.sync(way, &manifest);
            member.edit("me", json!({"spec": here}));
            let mut next = manifest.clone();
            json_patch::merge(&mut next["spec"], &hub);
            member.send(way, "hub", &next);
            assert_eq!(held(&member), expected, "{way:?}: here {here}, hub {hub}");

            // A syncer that would stall over a refusal gets a write that changes nothing instead.
            member.case.settings.syncers.reconcilers = Globs::new(["hub"]);
            if way != Update && expected.0 == "refused" {
                assert_eq!(held(&member), ("frozen", expected.1), "{way:?}: here {here}, hub {hub}");
            }
        }
    }
}

#[test]
fn a_hold_fills_in_what_the_api_server_allocated_and_freezes_a_takeover() {
    let mut member = Member::new(json!([]));
    member.sync(Update, &widget(json!({"port": 80})));
    member.case.observed["spec"]["nodePort"] = 30_000.into();
    member.send(Update, "hub", &widget(json!({"port": 80})));
    assert_eq!(held(&member), ("filled in", None));

    let mut member = Member::new(json!([]));
    member.case.settings.syncers.reconcilers = Globs::new(["hub"]);
    member.sync_data(Apply, "a=1 b=1");
    member.replace("kubectl-edit", &config_map("a=9 b=1"));
    member.send_takeover();
    assert_eq!(held(&member), ("frozen", None));
}
