//! An object that was adopted in audit mode, is older than its policy, or was restored from a backup.

use serde_json::{Value, json};

use super::member::{Member, THREE_WAYS, Way, config_map};
use super::*;
use crate::retain::rule::settings::Baselines;
use crate::retain::write::karmada::MANAGED_LABELS;

fn data_of(reviewed: &Reviewed) -> Value {
    object("v1", "ConfigMap", json!({"data": reviewed.result["data"]}))
}

/// Someone made the object, and the syncer took it on unreviewed.
fn adopted(way: Way) -> Member {
    let mut member = Member::under("data", "IfLocal");
    member.replace_unreviewed("kubectl-create", &config_map("a=1 b=1"));
    let mark = if way == Way::Update { MANAGED_LABELS } else { "synced" };
    member.sync_unreviewed(way, &with_metadata(config_map("a=1 b=1"), json!({"annotations": {mark: ""}})));
    member
}

#[test]
fn after_an_unreviewed_adoption_the_hubs_change_lands_and_a_later_local_one_stays() {
    for way in THREE_WAYS {
        assert_eq!(data_of(&adopted(way).sync(way, &config_map("a=2 b=1"))), config_map("a=2 b=1"), "{way:?}");
        for is_reviewed in [true, false] {
            let mut member = adopted(way);
            if is_reviewed {
                member.replace("me", &config_map("a=1 b=local"));
            } else {
                member.replace_unreviewed("me", &config_map("a=1 b=local"));
            }
            assert_eq!(data_of(&member.sync(way, &config_map("a=2 b=1"))), config_map("a=2 b=local"), "{way:?}");
        }
    }
}

#[test]
fn a_value_that_gives_way_for_its_age_alone_is_reported() {
    assert_eq!(adopted(Way::Update).sync(Way::Update, &config_map("a=2 b=1")).reverted, ["kubectl-create data.a"]);
}

#[test]
fn a_value_that_always_kept_is_not_taken_for_the_hubs_under_a_later_three_way_rule() {
    let mut always = Member::under("data.a", "Always");
    always.sync(Way::Update, &config_map("a=1 b=1"));
    always.replace("me", &config_map("a=local b=1"));
    always.sync(Way::Update, &config_map("a=1 b=2"));
    let mut member = Member::under("data.a", "IfLocal");
    member.case.observed = always.stored().clone();
    assert_eq!(data_of(&member.sync(Way::Update, &config_map("a=1 b=3"))), config_map("a=local b=3"));
}

#[test]
fn a_sync_that_a_script_undoes_stores_nothing_and_its_value_stays_local() {
    let mut scripted = Member::new(json!([]));
    scripted.case.observed = config_map("");
    scripted.case = scripted.case.policy(json!({"lua": "function Retain(d, o) d.data.a = o.data.a return d end"}));
    scripted.case.observed = Value::Null;
    scripted.sync(Way::Update, &config_map("a=1 b=1"));
    scripted.replace("me", &config_map("a=local b=1"));
    for b in [1, 2] {
        let manifest = config_map(&format!("a=1 b={b}"));
        if b > 1 {
            scripted.sync(Way::Update, &manifest);
        }
        let before = scripted.stored().clone();
        scripted.sync(Way::Update, &manifest);
        assert_eq!(*scripted.stored(), before);

        let mut member = Member::under("data.a", "IfLocal");
        member.case.observed = before;
        assert_eq!(data_of(&member.sync(Way::Update, &config_map("a=1 b=3"))), config_map("a=local b=3"));
    }
}

#[test]
fn with_no_evidence_a_difference_is_a_conflict_unless_baselines_are_off() {
    for way in THREE_WAYS {
        let mut original = Member::under("data", "IfLocal");
        original.sync(way, &config_map("a=old"));
        let annotations = original.stored()["metadata"]["annotations"].clone();
        let copy = |data| with_metadata(config_map(data), json!({"name": "copy"}));
        let mut member = Member::under("data", "IfLocal");
        member.replace_unreviewed("velero", &with_metadata(copy("a=old"), json!({"annotations": annotations})));
        let reviewed = member.sync(way, &copy("a=new"));
        assert_eq!(
            (data_of(&reviewed), reviewed.held_back),
            (config_map("a=old"), vec!["data.a".to_owned()]),
            "{way:?}"
        );
    }
    let observed = owned(widget(json!({"a": 1, "b": 1})), &[("me", json!({"f:a": {}})), ("hub", json!({"f:b": {}}))]);
    let mut case = Case::new(widget(json!({"a": 2, "b": 1})), observed).rule("spec", "IfLocal");
    assert_eq!(case.review().held_back, ["spec.a"]);
    case.settings.baselines = Baselines::Off;
    assert_eq!((case.review().kept.len(), case.review().held_back.len()), (1, 0));
}

#[test]
fn many_policies_with_one_rule_leave_the_baseline_small() {
    let mut member = Member::under("data", "IfLocal");
    member.case.observed = config_map("");
    member.case = (0..300).fold(member.case, |case, _| case.rule("data", "IfLocal"));
    member.case.observed = Value::Null;
    member.sync(Way::Update, &config_map("a=1"));
    assert!((1..200).contains(&member.baseline().len()), "{}", member.baseline());
}
