//! Whether the hub's object has reached a Work, and whether a Work has reached its member.

use serde_json::{Value, json};

use crate::drift::arrival::{Cause, TEMPLATE_GENERATION, TEMPLATE_UID, arrival};
use crate::drift::template::{Freshness, freshness};
use crate::object::Json;
use crate::retain::evidence::StoredObject;
use crate::retain::tests::member::{Member, Way, config_map};
use crate::retain::tests::{deployment, object, with_metadata};

fn causes(member: &Member, manifest: &Value) -> Vec<Cause> {
    member.case.with_stored(|stored| {
        arrival(stored, &Json::from_value(manifest).detached()).differences.iter().map(|(_, cause)| *cause).collect()
    })
}

#[test]
fn a_local_change_counts_against_a_manifest_only_if_that_changes_the_same_field() {
    // The baseline has a long value as a digest.
    for padding in [String::new(), "x".repeat(300)] {
        let data = |a: u8, b: u8| config_map(&format!("a={a}{padding} b={b}"));
        for (keep, after_the_hubs_change) in [("IfLocal", vec![Cause::HeldBack]), ("UntilHubChanges", vec![])] {
            let mut member = Member::under("data", keep);
            member.sync(Way::Update, &data(1, 1));
            assert_eq!(causes(&member, &data(1, 1)), []);
            member.replace("me", &data(9, 1));
            assert_eq!(causes(&member, &data(1, 1)), [Cause::Local]);
            assert_eq!(causes(&member, &data(1, 2)), [Cause::Local, Cause::NotArrived]);
            assert_eq!(causes(&member, &data(2, 1)), [Cause::NotArrived], "it has not been sent yet");
            member.sync(Way::Update, &data(2, 1));
            assert_eq!(causes(&member, &data(2, 1)), after_the_hubs_change, "{keep}");
            assert_eq!(causes(&member, &data(3, 1)), [Cause::NotArrived], "the conflict was with an earlier manifest");
        }
    }
}

#[test]
fn what_no_baseline_can_show_is_not_taken_for_certain() {
    let mut member = Member::under("data.a", "Always");
    member.sync(Way::Update, &config_map("a=1 b=1"));
    member.replace("me", &config_map("a=9 b=9"));
    assert_eq!(causes(&member, &config_map("a=1 b=1")), [Cause::LocalAsFarAsKnown, Cause::NotArrived]);
}

#[test]
fn a_secrets_rotation_is_told_from_a_local_change_only_with_the_key() {
    let secret = |data: &str| object("v1", "Secret", json!({"data": config_map(data)["data"]}));
    let mut member = Member::under("data", "IfLocal");
    member.sync(Way::Update, &secret("a=1"));
    member.replace("me", &secret("a=9"));
    for (manifest, with_the_key) in [(secret("a=1"), Cause::Local), (secret("a=2"), Cause::NotArrived)] {
        assert_eq!(causes(&member, &manifest), [Cause::Unreadable]);
        let found = member.case.with_write(|write, context| {
            arrival(&StoredObject::new(write.observed, context), &Json::from_value(&manifest).detached()).differences[0]
                .1
        });
        assert_eq!(found, with_the_key);
    }
}

#[test]
fn a_field_that_came_with_the_current_generation_is_not_waited_for() {
    let manifest = |generation: &str, data: &str| {
        with_metadata(config_map(data), json!({"annotations": {TEMPLATE_GENERATION: generation}}))
    };
    let mut member = Member::new(json!([]));
    member.sync(Way::Update, &manifest("1", "a=1 retained=1"));
    assert_eq!(causes(&member, &manifest("1", "a=1")), [Cause::AddedOnTheWay]);
    assert_eq!(causes(&member, &manifest("2", "a=1")), [Cause::NotArrived]);
}

fn patched(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

#[test]
fn a_work_is_current_only_if_the_template_and_its_overrides_give_its_manifest() {
    use Freshness::*;
    let template = with_metadata(config_map("a=1 b=1"), json!({"uid": "u"}));
    let work = with_metadata(config_map("a=1 b=1"), json!({"annotations": {TEMPLATE_UID: "u"}}));
    let set_a = json!({"plaintext": [{"path": "/data/a", "operator": "replace", "value": "5"}]});
    let label = json!({"labelsOverrider": [{"operator": "add", "value": {"a.io/b": "c"}}]});
    let in_a_file = json!({"fieldOverrider": [{"fieldPath": "/data/a"}]});
    let (same, a_is_5) = (json!({}), json!({"data": {"a": "5"}}));
    for (on_the_hub, overriders, in_the_work, expected) in [
        (&same, &same, &same, Current),
        (&a_is_5, &same, &same, Outdated),
        (&json!({"data": {"b": null}}), &same, &same, Outdated),
        (&json!({"metadata": {"labels": {"tier": "1"}}}), &same, &same, Outdated),
        (&json!({"metadata": {"uid": "made-again"}}), &same, &same, Outdated),
        (&same, &set_a, &a_is_5, Current),
        (&same, &set_a, &same, Current),
        (&json!({"data": {"b": "2"}}), &set_a, &a_is_5, Outdated),
        (&same, &label, &json!({"metadata": {"labels": {"a.io/b": "c"}}}), Current),
        (&same, &in_a_file, &a_is_5, CurrentAsFarAsKnown),
    ] {
        let overrides = serde_json::from_value(json!([{"policyName": "any", "overriders": overriders}])).unwrap();
        let found =
            freshness(&patched(work.clone(), in_the_work), &[overrides], &patched(template.clone(), on_the_hub), None);
        assert_eq!(found, expected, "{on_the_hub} {overriders}");
    }
}

#[test]
fn a_workloads_work_must_have_its_generation_and_the_schedulers_count() {
    let template = with_metadata(deployment(json!({"replicas": 6})), json!({"uid": "u", "generation": 4}));
    let work = |generation: &str, replicas: u8| {
        let marks = json!({"annotations": {TEMPLATE_UID: "u", TEMPLATE_GENERATION: generation}});
        freshness(&with_metadata(deployment(json!({"replicas": replicas})), marks), &[], &template, Some(3))
    };
    assert_eq!(
        [work("4", 3), work("3", 3), work("4", 2)],
        [Freshness::Current, Freshness::Outdated, Freshness::Outdated]
    );
}
