//! What differs from the hub, and handing it back.

use serde_json::{Value, json};

use crate::drift::differences::{Difference, HubValue, differences};
use crate::drift::release::values::last_write_of_the_syncer;
use crate::drift::release::{Release, ReleaseResult};
use crate::object::{Json, Path};
use crate::retain::evidence::StoredObject;
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::rule::settings::Baselines;
use crate::retain::tests::*;
use crate::retain::write::Write;
use crate::retain::write::marks::BASELINE;

/// A stored object, and the rules that it is under.
struct Synced(Case);

impl Synced {
    /// After the hub has written it, so with a baseline if the rules call for one.
    fn new(manifest: Value, rules: Value) -> Self {
        let mut case = Case::new(manifest.clone(), manifest).policy(json!({"rules": rules}));
        case.settings.baselines = Baselines::ReadAndWrite;
        case.observed = case.review().result;
        Self(case)
    }

    /// After a local merge patch, which leaves each manager with so much of `spec`.
    fn edited(mut self, patch: Value, owners: &[(&str, Value)]) -> Self {
        json_patch::merge(&mut self.0.observed, &patch);
        self.0.observed = owned(self.0.observed, owners);
        // An applier's baseline has all of its manifest.
        self.0.observed["metadata"]["managedFields"][0]["operation"] = "Apply".into();
        self
    }

    /// Each as `path local hub manager rule`.
    fn rows(&self) -> Vec<String> {
        let row = |one: &Difference<'_>| {
            let hub = match &one.hub {
                HubValue::Is(value) => value.to_string(),
                other => format!("{other:?}"),
            };
            let local = one.local.as_ref().map_or("Absent".into(), Json::to_string);
            let manager = one.manager.as_deref();
            let rule = one.rule.as_ref().map(|rule| rule.name());
            format!("{} {local} {hub} {} {}", one.path, manager.unwrap_or("-"), rule.unwrap_or("-"))
        };
        let mut rows: Vec<_> = self.0.with_stored(|stored| differences(stored).iter().map(row).collect());
        rows.sort();
        rows
    }

    fn release(&mut self, path: &str) -> Vec<ReleaseResult> {
        let (stored, results) = self.0.with_stored(|stored| {
            let path = Path::parse(path).unwrap();
            let (chosen, others): (Vec<_>, Vec<_>) =
                differences(stored).into_iter().partition(|one| one.is_under(&path, stored.object));
            let plan =
                Release { stored, chosen: &chosen, others: &others, write_stopped_at: None, stopped: None }.plan();
            (plan.object.whole().to_value(), plan.results)
        });
        self.0.observed = stored;
        results
    }

    /// What the hub's next write leaves.
    fn after_sync(&self) -> Value {
        self.0.review().result
    }

    fn spec(&self) -> &Value {
        &self.0.observed["spec"]
    }
}

fn everything() -> Value {
    json!([{"path": "spec"}])
}

#[test]
fn a_change_an_addition_and_a_removal_show_both_sides_and_are_undone_one_by_one() {
    let hub = json!({"changed": 1, "removed": 2, "same": 3});
    let mut stored = Synced::new(widget(hub.clone()), everything()).edited(
        json!({"spec": {"changed": 5, "removed": null, "new": {"added": 6}}}),
        &[("hub", json!({"f:same": {}})), ("tuner", json!({"f:changed": {}, "f:new": {".": {}, "f:added": {}}}))],
    );
    let rows = ["spec.changed 5 1 tuner p0", "spec.new.added 6 Absent tuner p0", "spec.removed Absent 2 - p0"];
    assert_eq!(stored.rows(), rows);
    assert_eq!(
        stored.0.with_stored(|stored| last_write_of_the_syncer(stored, &differences(stored)).body.to_value())["spec"],
        hub
    );

    assert_eq!(stored.release("spec.same"), []);
    assert_eq!(stored.release("/spec/removed"), [ReleaseResult::Written]);
    assert_eq!(stored.rows(), rows[..2]);
    assert_eq!(stored.release("{.spec}"), [ReleaseResult::Written, ReleaseResult::Written]);
    assert_eq!((stored.spec(), stored.rows()), (&hub, vec![]));
}

#[test]
fn a_change_that_is_nested_too_deeply_to_merge_blocks_no_sync_once_it_is_handed_back() {
    let nested = |key: &str, leaf: Value| (0..170).fold(leaf, |inner, _| json!({key: inner}));
    let side = |leaf: u32| widget(nested("a", leaf.into()));
    let mut case = Case::new(side(1), side(1)).policy(json!({"rules": everything()}));
    case.settings.baselines = Baselines::ReadAndWrite;
    // serde_json reads no value that deep, so only the baseline is taken from the result.
    let baseline = case.with_write(|write, context| {
        review_sync(write, context, SyncOptions::default()).result.annotation(BASELINE).unwrap().to_owned()
    });
    let edited = with_metadata(side(9), json!({"annotations": {BASELINE: baseline}}));
    case.observed = owned(edited, &[("hub", json!({".": {}})), ("tuner", nested("f:a", json!({})))]);
    case.with_write(|write, context| {
        let is_denied =
            |observed| review_sync(Write { observed, ..write }, context, SyncOptions::default()).denial().is_some();
        let stored = &StoredObject::new(write.observed, context);
        let released =
            Release { stored, chosen: &differences(stored), others: &[], write_stopped_at: None, stopped: None }.plan();
        assert_eq!(released.results, [ReleaseResult::HandedOver]);
        assert_eq!([write.observed, &released.object].map(is_denied), [true, false]);
    });
}

#[test]
fn items_with_no_key_go_back_to_their_places() {
    let item = |key: &str, seconds: u32| json!({"key": key, "effect": key, "seconds": seconds});
    let hub = json!({"list": [item("a", 1), item("b", 2), item("c", 3), item("d", 4)]});
    let local = json!([item("x", 7), item("y", 8), item("a", 1), item("c", 30), item("d", 4), item("z", 9)]);
    let mut stored = Synced::new(widget(hub.clone()), everything())
        .edited(json!({"spec": {"list": local}}), &[("hub", json!({".": {}})), ("tuner", json!({"f:list": {}}))]);
    let rows = stored.rows();
    assert_eq!(rows.iter().filter(|row| row.contains("} Absent tuner")).count(), 4, "{rows:#?}");
    assert_eq!(stored.release("spec.list").len(), 6);
    assert_eq!(stored.spec(), &hub);
}

#[test]
fn a_removed_item_is_chosen_by_the_path_that_status_prints() {
    let hub = with_pod(json!({"containers": [{"name": "app", "env": [{"name": "A"}, {"name": "B"}, {"name": "C"}]}]}));
    let local = with_pod(json!({"containers": [{"name": "app", "env": [{"name": "C"}]}]}));
    let mut stored = Synced::new(hub.clone(), everything()).edited(local, &[("hub", json!({"f:other": {}}))]);
    let path = "spec.template.spec.containers[?@.name=='app'].env[?@.name=='B']";
    assert_eq!(stored.rows()[1], format!(r#"{path} Absent {{"name":"B"}} - p0"#));
    assert_eq!(stored.release(path), [ReleaseResult::Written]);
    assert_eq!(stored.release("spec.template.spec.containers[*].env"), [ReleaseResult::Written]);
    assert_eq!(stored.spec()["template"]["spec"]["containers"][0]["env"].as_array().unwrap().len(), 3);
    assert_eq!(stored.rows(), [""; 0]);
}

#[test]
fn a_digest_is_handed_over_so_that_the_next_write_lands() {
    let hub = json!({"changed": "x".repeat(300), "removed": "y".repeat(300), "same": 1});
    let mut stored = Synced::new(widget(hub.clone()), everything()).edited(
        json!({"spec": {"changed": "short", "removed": null}}),
        &[("hub", json!({"f:same": {}})), ("tuner", json!({"f:changed": {}}))],
    );
    assert_eq!(stored.rows(), [r#"spec.changed "short" Digest tuner p0"#, "spec.removed Absent Digest - p0"]);
    assert_eq!(stored.after_sync()["spec"], json!({"changed": "short", "same": 1}));
    assert_eq!(stored.release("spec"), [ReleaseResult::HandedOver, ReleaseResult::HandedOver]);
    assert_eq!(stored.after_sync()["spec"], hub);
}

#[test]
fn a_digest_that_shares_its_owner_with_another_change_does_not_take_that_along() {
    let pod = |selector: Value| json!({"template": {"spec": {"nodeSelector": selector}}});
    let hub = pod(json!({"long": "x".repeat(300), "other": "1"}));
    let mut stored = Synced::new(deployment(hub.clone()), everything()).edited(
        json!({"spec": pod(json!({"long": "short", "other": "2"}))}),
        &[("hub", json!({".": {}})), ("tuner", json!({"f:template": {"f:spec": {"f:nodeSelector": {}}}}))],
    );
    assert_eq!(stored.release("spec.template.spec.nodeSelector.long"), [ReleaseResult::Inseparable]);
    assert_eq!(stored.after_sync()["spec"]["template"]["spec"]["nodeSelector"]["other"], "2");
    assert_eq!(stored.release("spec.template"), [ReleaseResult::HandedOver, ReleaseResult::Written]);
    assert_eq!(stored.after_sync()["spec"], hub);
}

#[test]
fn a_secrets_baseline_gives_no_value_away() {
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "aHVi", "b": "Yg=="}});
    let mut stored = Synced::new(secret, json!([{"path": "data", "keep": "UntilHubChanges"}]));
    let owner = |manager, key: &str| {
        let mut entry = entry(manager, EARLY, json!({"f:data": {key: {}}}));
        entry["apiVersion"] = "v1".into();
        entry
    };
    let metadata = json!({"managedFields": [owner("hub", "f:b"), owner("rotator", "f:a")]});
    json_patch::merge(&mut stored.0.observed, &json!({"data": {"a": "bmV3"}, "metadata": metadata}));
    assert_eq!(stored.rows(), [r#"data.a "bmV3" Digest rotator p0"#]);
    assert_eq!(stored.release("data"), [ReleaseResult::HandedOver]);
    assert_eq!(stored.after_sync()["data"]["a"], "aHVi");
}

#[test]
fn a_rule_for_one_manager_shows_the_others_changes_as_kept_by_nothing() {
    let stored = Synced::new(widget(json!({"a": 1, "b": 1})), json!([{"fieldManager": "tun*"}])).edited(
        json!({"spec": {"a": 2, "b": 3}}),
        &[("hub", json!({".": {}})), ("tuner", json!({"f:a": {}})), ("other", json!({"f:b": {}}))],
    );
    assert_eq!(stored.rows(), ["spec.a 2 1 tuner p0", "spec.b 3 1 other -"]);
}

#[test]
fn a_skipped_rule_is_not_said_to_keep_anything() {
    let skip = "kube-retain.dev/skip";
    let annotations = json!({skip: "p0", "resourcetemplate.karmada.io/managed-annotations": skip});
    let manifest = with_metadata(widget(json!({"a": 1})), json!({"annotations": annotations}));
    let stored = Synced::new(manifest, everything())
        .edited(json!({"spec": {"a": 2}}), &[("hub", json!({".": {}})), ("tuner", json!({"f:a": {}}))]);
    assert_eq!(stored.rows(), ["spec.a 2 1 tuner -"]);
}

#[test]
fn what_a_rule_keeps_whoever_owns_it_is_left_with_its_owner() {
    let label = json!({"labels": {"resourcetemplate.karmada.io/retain-replicas": "true"}});
    let manifest = with_metadata(widget(json!({"a": 1, "replicas": 2})), label);
    let mut stored = Synced::new(manifest, json!([{"path": "spec.a", "keep": "Always"}])).edited(
        json!({"spec": {"a": 2, "replicas": 7}}),
        &[("hub", json!({".": {}})), ("tuner", json!({"f:a": {}, "f:replicas": {}}))],
    );
    let rows = stored.rows();
    assert_eq!(rows, ["spec.a 2 Unknown tuner p0", "spec.replicas 7 Unknown tuner replicas"]);
    let keepers = stored.release("spec").into_iter().map(|fate| match fate {
        ReleaseResult::KeptBy(rule) => rule.to_string(),
        other => panic!("{other:?}"),
    });
    assert_eq!(keepers.collect::<Vec<_>>(), ["replicas", "p0"]);
    assert_eq!(stored.rows(), rows);
}

#[test]
fn of_an_adopted_object_only_what_a_rule_keeps_counts_as_local() {
    let mut stored = Synced::new(widget(json!({"a": 1, "b": 1, "c": 1})), json!([{"path": "spec.a"}]));
    stored.0.observed = widget(json!({"a": 2, "b": 1, "c": 1}));
    let creator = ("creator", json!({".": {}, "f:a": {}, "f:b": {}}));
    let stored = stored.edited(json!({}), std::slice::from_ref(&creator));
    assert!(!stored.0.with_stored(|stored| stored.is_synced()));

    let mut stored = stored.edited(json!({}), &[creator, ("hub", json!({"f:c": {}}))]);
    assert_eq!(stored.rows(), ["spec.a 2 Unknown creator p0"]);
    assert_eq!(stored.release("$"), [ReleaseResult::HandedOver]);
    assert_eq!(stored.after_sync()["spec"]["a"], 1);
}

#[test]
fn a_map_that_the_baseline_has_only_in_part_is_not_cut_down_to_that_part() {
    let hub = widget(json!({"map": {"covered": 1, "other": 1}}));
    let mut stored = Synced::new(hub, json!([{"path": "spec.map.covered"}]))
        .edited(json!({"spec": {"map": {"other": 2}}}), &[("hub", json!({".": {}})), ("tuner", json!({"f:map": {}}))]);
    stored.release("spec");
    assert_eq!(stored.spec()["map"], json!({"covered": 1, "other": 2}));
}
