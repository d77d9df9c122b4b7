//! Each way of writing, on a ConfigMap's `data`.

use super::member::Way::*;
use super::member::{EVERY_WAY, Member, Way, config_map};

impl Member {
    /// Returns the stored data, spelled as in `a=1 b=2`.
    pub fn sync_data(&mut self, way: Way, data: &str) -> String {
        self.sync(way, &config_map(data));
        self.data()
    }

    pub fn edit_data(&mut self, data: &str) {
        self.replace("me", &config_map(data));
    }

    pub fn data(&self) -> String {
        let entries = self.stored()["data"].as_object().into_iter().flatten();
        let mut pairs: Vec<_> = entries.map(|(key, value)| format!("{key}={}", value.as_str().unwrap())).collect();
        pairs.sort();
        pairs.join(" ")
    }
}

#[test]
fn every_way_of_writing_merges_alike_and_gives_one_baseline() {
    for (first, here, second, if_local, until_hub_changes) in [
        ("a=1 b=1", "a=9 b=1", "a=1 b=2", "a=9 b=2", "a=9 b=2"),
        ("a=1 b=1", "a=9 b=1", "a=2 b=1", "a=9 b=1", "a=2 b=1"),
        ("a=1 b=1", "a=9 b=1", "b=2", "a=9 b=2", "b=2"),
        ("a=1 b=1", "b=1", "a=1 b=2", "b=2", "b=2"),
        ("a=1 b=1", "b=1", "a=2 b=1", "b=1", "a=2 b=1"),
        ("a=1 b=1", "a=1 b=1 c=9", "a=2", "a=2 c=9", "a=2 c=9"),
        // The example in docs/architecture.md.
        ("a=1 b=1", "a=1 b=9 c=9", "a=2", "a=2 b=9 c=9", "a=2 c=9"),
        ("a=1", "a=1 c=9", "a=1 c=2", "a=1 c=9", "a=1 c=2"),
    ] {
        for (keep, expected) in [("IfLocal", if_local), ("UntilHubChanges", until_hub_changes)] {
            let baselines = EVERY_WAY.map(|way| {
                let mut member = Member::under("data", keep);
                member.sync_data(way, first);
                member.edit_data(here);
                let story = format!("{way:?} {keep}: {first} to {second}, here {here}");
                assert_eq!(member.sync_data(way, second), expected, "{story}");
                let settled = member.stored().clone();
                member.sync_data(way, second);
                assert_eq!(*member.stored(), settled, "a repeated write stored something: {story}");
                member.baseline().to_owned()
            });
            assert!(baselines.iter().all(|one| *one == baselines[0]), "{baselines:#?}");
        }
    }
}

#[test]
fn a_hub_that_catches_up_is_heard_unless_its_patch_says_nothing() {
    for (way, expected) in [(Update, "a=3"), (Apply, "a=3"), (LastApplied, "a=3"), (Patch, "a=9")] {
        let mut member = Member::under("data", "IfLocal");
        member.sync_data(way, "a=1");
        member.edit_data("a=9");
        member.sync_data(way, "a=9");
        assert_eq!(member.sync_data(way, "a=3"), expected, "{way:?}");
    }
}

#[test]
fn two_appliers_do_not_erase_each_others_part() {
    let mut member = Member::under("data", "UntilHubChanges");
    member.sync_data(Apply, "a=1 b=1");
    member.sync_as(Apply, "second", &config_map("y=1 z=1"));
    let both = member.baseline().to_owned();
    member.edit_data("a=1 b=9 y=1");
    member.sync_as(Apply, "second", &config_map("y=1 z=1"));
    assert_eq!(member.data(), "a=1 b=9 y=1");
    assert_eq!(member.sync_data(Apply, "a=1 b=1"), "a=1 b=9 y=1");
    assert_eq!(member.baseline(), both);
}

#[test]
fn after_a_sync_that_went_unreviewed_ownership_decides_once() {
    for way in EVERY_WAY {
        let mut member = Member::under("data", "IfLocal");
        member.sync_data(way, "a=1 b=1");
        member.sync_unreviewed(way, &config_map("a=2"));
        assert_eq!(member.sync_data(way, "a=2 b=2"), "a=2 b=2", "{way:?}");
        member.edit_data("a=2");
        assert_eq!(member.sync_data(way, "a=3 b=2"), "a=3", "{way:?}");
    }
}

#[test]
fn what_a_rule_keeps_against_the_first_manifest_is_held_back() {
    for way in EVERY_WAY {
        let mut member = Member::under("data", "UntilHubChanges");
        member.edit_data("a=9 b=1");
        assert_eq!(member.sync(way, &config_map("a=1 b=1")).held_back, ["data.a"], "{way:?}");
        assert_eq!(member.data(), "a=9 b=1", "{way:?}");
    }
}
