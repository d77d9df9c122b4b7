//! Each way of writing, on a ConfigMap's `data`. `Member` plays the API server's part in ownership.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::retain::annotations::BASELINE;
use crate::retain::marks::LAST_APPLIED;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Update,
    Apply,
    LastApplied,
    /// As from Helm 3.
    Patch,
}
use Way::*;

const EVERY_WAY: [Way; 4] = [Update, Apply, LastApplied, Patch];

struct Member {
    stored: Value,
    keep: &'static str,
    /// What a patch is made against.
    last_manifest: Value,
    clock: u32,
    held_back: Vec<String>,
}

/// `a=1 b=2` as a map.
fn data(text: &str) -> Value {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    Value::Object(pairs.map(|(key, value)| (key.to_owned(), value.into())).collect())
}

fn keys(map: &Value) -> Vec<String> {
    map.as_object().into_iter().flat_map(|map| map.keys().cloned()).collect()
}

impl Member {
    fn new(keep: &'static str) -> Self {
        let stored =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "uid": "u"}, "data": {}});
        Self { stored, keep, last_manifest: json!({}), clock: 0, held_back: Vec::new() }
    }

    /// The object with this data, and the owners that the API server works out before admission.
    fn written(&mut self, next: &Value, manager: &str, applied: Option<&Value>) -> Value {
        self.clock += 1;
        let old = &self.stored["data"];
        let operation = if applied.is_some() { "Apply" } else { "Update" };
        let entries = self.stored["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
        let (own, mut entries): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry["manager"] == manager && entry["operation"] == operation);
        let owned = |entry: &Value| {
            keys(&entry["fieldsV1"]["f:data"]).iter().map(|key| key.replacen("f:", "", 1)).collect::<Vec<_>>()
        };
        let set = |keys: Vec<String>| {
            let data: BTreeMap<_, _> = keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect();
            json!({"f:metadata": {"f:labels": {"f:x": {}}}, "f:data": data})
        };
        for entry in entries.iter_mut().filter(|entry| entry["fieldsV1"].get("f:data").is_some()) {
            entry["fieldsV1"] = set(owned(entry).into_iter().filter(|key| next.get(key) == old.get(key)).collect());
        }
        let earlier = own.first().map(owned).unwrap_or_default();
        let is_its = |key: &String| next.get(key) != old.get(key) || earlier.contains(key);
        let fields = set(applied.map_or_else(|| keys(next).into_iter().filter(is_its).collect(), keys));
        let is_dated = next != old || own.first().is_none_or(|own| own["fieldsV1"] != fields);
        let time =
            if is_dated { format!("2026-03-01T00:00:{:02}Z", self.clock).into() } else { own[0]["time"].clone() };
        entries.push(
            json!({"manager": manager, "operation": operation, "apiVersion": "v1", "time": time, "fieldsV1": fields}),
        );
        for entry in &mut entries {
            if entry["fieldsV1"]["f:data"] == json!({}) {
                entry["fieldsV1"].as_object_mut().unwrap().remove("f:data");
            }
        }
        entries.sort_by_key(|entry| ["operation", "time", "manager"].map(|field| entry[field].to_string()));
        let mut object = self.stored.clone();
        (object["data"], object["metadata"]["managedFields"]) = (next.clone(), entries.into());
        object
    }

    fn edit(&mut self, next: &str) {
        self.stored = self.written(&data(next), "me", None);
    }

    fn write(&mut self, way: Way, manager: &str, manifest: &Value) -> Value {
        let mut next = self.stored["data"].clone();
        let entries = self.stored["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
        let owners = |key: &str| {
            let owning = entries.iter().filter(|entry| entry["fieldsV1"]["f:data"].get(format!("f:{key}")).is_some());
            owning.map(|entry| entry["manager"].clone()).collect::<Vec<_>>()
        };
        next.as_object_mut().unwrap().retain(|key, _| match way {
            Update => false,
            Apply => owners(key) != [manager],
            LastApplied | Patch => self.last_manifest.get(key).is_none(),
        });
        json_patch::merge(&mut next, manifest);
        self.last_manifest = manifest.clone();
        let mut object = self.written(&next, manager, (way == Apply).then_some(manifest));
        match way {
            Update => drop(object["metadata"].as_object_mut().unwrap().remove("uid")),
            LastApplied => {
                object["metadata"]["annotations"][LAST_APPLIED] = json!({"data": manifest}).to_string().into()
            }
            Apply | Patch => {}
        }
        object
    }

    fn sync_as(&mut self, way: Way, manager: &'static str, manifest: &str) -> Value {
        let mut case =
            Case::new(self.write(way, manager, &data(manifest)), self.stored.clone()).rule("data", self.keep);
        case.settings.baselines = Baselines::ReadAndWrite;
        case.settings.syncers.managers = Globs::new(["hub", "second"]);
        case.field_manager = (way != Update).then_some(manager);
        let reviewed = case.review();
        (self.stored, self.held_back) = (reviewed.result, reviewed.held_back);
        self.stored["metadata"]["uid"] = "u".into();
        self.stored["data"].clone()
    }

    fn sync(&mut self, way: Way, manifest: &str) -> Value {
        self.sync_as(way, "hub", manifest)
    }

    fn baseline(&self) -> Value {
        self.stored["metadata"]["annotations"][BASELINE].clone()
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
        ("a=1", "a=1 c=9", "a=1 c=2", "a=1 c=9", "a=1 c=2"),
    ] {
        for (keep, expected) in [("IfLocal", if_local), ("UntilHubChanges", until_hub_changes)] {
            let baselines = EVERY_WAY.map(|way| {
                let mut member = Member::new(keep);
                member.sync(way, first);
                member.edit(here);
                let story = format!("{way:?} {keep}: {first} to {second}, here {here}");
                assert_eq!(member.sync(way, second), data(expected), "{story}");
                let settled = member.stored.clone();
                member.sync(way, second);
                assert_eq!(member.stored, settled, "a repeated write stored something: {story}");
                member.baseline()
            });
            assert!(baselines.iter().all(|one| *one == baselines[0]), "{baselines:#?}");
        }
    }
}

#[test]
fn a_hub_that_catches_up_is_heard_unless_its_patch_says_nothing() {
    for (way, expected) in [(Update, "a=3"), (Apply, "a=3"), (LastApplied, "a=3"), (Patch, "a=9")] {
        let mut member = Member::new("IfLocal");
        member.sync(way, "a=1");
        member.edit("a=9");
        member.sync(way, "a=9");
        assert_eq!(member.sync(way, "a=3"), data(expected), "{way:?}");
    }
}

#[test]
fn two_appliers_do_not_erase_each_others_part() {
    let mut member = Member::new("UntilHubChanges");
    member.sync(Apply, "a=1 b=1");
    member.sync_as(Apply, "second", "y=1 z=1");
    let both = member.baseline();
    member.edit("a=1 b=9 y=1");
    assert_eq!(member.sync_as(Apply, "second", "y=1 z=1"), data("a=1 b=9 y=1"));
    assert_eq!(member.sync(Apply, "a=1 b=1"), data("a=1 b=9 y=1"));
    assert_eq!(member.baseline(), both);
}

#[test]
fn after_a_sync_that_went_unreviewed_ownership_decides_once() {
    for way in EVERY_WAY {
        let mut member = Member::new("IfLocal");
        member.sync(way, "a=1 b=1");
        member.stored = member.write(way, "hub", &data("a=2"));
        member.stored["metadata"]["uid"] = "u".into();
        assert_eq!(member.sync(way, "a=2 b=2"), data("a=2 b=2"), "{way:?}");
        member.edit("a=2");
        assert_eq!(member.sync(way, "a=3 b=2"), data("a=3"), "{way:?}");
    }
}

#[test]
fn what_a_rule_keeps_against_the_first_manifest_is_held_back() {
    for way in EVERY_WAY {
        let mut member = Member::new("UntilHubChanges");
        member.edit("a=9 b=1");
        assert_eq!(member.sync(way, "a=1 b=1"), data("a=9 b=1"), "{way:?}");
        assert_eq!(member.held_back, ["data.a"], "{way:?}");
    }
}
