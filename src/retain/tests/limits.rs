//! What happens past the limits of size, depth and effort.

use serde_json::{Value, json};

use super::member::{Member, THREE_WAYS, Way};
use super::*;
use crate::retain::evidence::Context;
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::rule::effort::Effort;
use crate::retain::rule::settings::Baselines;
use crate::retain::write::marks::BASELINE;

#[test]
fn the_largest_kept_values_give_way_until_etcd_can_store_the_merge() {
    let text = |letter: &str, kib: usize| letter.repeat(kib << 10);
    // Go spells `<` with six bytes.
    for (large, hub_kib, lost) in [(text("x", 700), 700, 0), (text("x", 700), 900, 1), (text("<", 120), 900, 1)] {
        let here = json!({"hub": "", "large": large, "small": text("x", 10)});
        let case = three_way::three_way(json!({"hub": ""}), here, json!({"hub": text("x", hub_kib)}));
        let reviewed = case.rule("spec", "IfLocal").review();
        assert_eq!(reviewed.reverted, ["nobody spec.large"][..lost]);
        assert!(reviewed.result["spec"]["small"].is_string());
    }
}

#[test]
fn a_built_in_rule_keeps_only_ordinary_markers_that_fit() {
    const MARKER: &str = "wave.pusher.com/config-hash";
    let annotated = |annotations: Value| deployment(json!({"template": {"metadata": {"annotations": annotations}}}));
    let kept = |hub: Value, here: Value| Case::new(annotated(hub), annotated(here)).review().kept.len();
    let other = "reloader.external-secrets.io/a";
    assert_eq!(kept(json!({}), json!({MARKER: "x".repeat(300), other: "1"})), 2);
    assert_eq!(kept(json!({}), json!({MARKER: "x".repeat(5000), other: "1"})), 1);
    assert_eq!(kept(json!({}), json!({RESTARTED_AT: "x".repeat(5000)})), 0);
    assert_eq!(kept(json!({"hub": "x".repeat((256 << 10) - 20)}), json!({MARKER: "1"})), 0);
    assert_eq!(kept(json!({}), Value::from_iter((0..60).map(|n| (format!("{other}{n:02}"), "x".repeat(4000))))), 16);

    let with_env = |env: Value| with_pod(json!({"containers": [{"name": "app", "env": env}]}));
    let from_a_volume = json!([{"name": "STAKATER_A_SECRET", "valueFrom": {"fileKeyRef": {"volumeName": "gone"}}}]);
    assert_eq!(Case::new(with_env(json!([])), with_env(from_a_volume)).review().kept, [""; 0]);
}

#[test]
fn only_a_covered_local_change_past_the_depth_limit_is_refused() {
    let sides = |[deep, other]: [u32; 2]| {
        let nested = (0..170).fold(json!({"leaf": deep}), |inner, _| json!({"a": inner}));
        widget(json!({"deep": nested, "other": other, "local": 1}))
    };
    for (path, keep, here, hub, is_refused) in [
        ("spec", "IfLocal", [9, 1], [1, 2], true),
        ("$..leaf", "Always", [9, 1], [1, 2], true),
        ("spec.deep", "Always", [9, 1], [1, 2], false),
        ("spec.local", "IfLocal", [9, 1], [1, 2], false),
        ("spec", "IfLocal", [1, 9], [2, 1], false),
    ] {
        for way in THREE_WAYS {
            let mut member = Member::under(path, keep);
            member.sync_unreviewed(way, &sides([1, 1]));
            member.send(way, "hub", &sides([1, 1]));
            let review = |member: &Member| {
                member.case.with_write(|write, context| {
                    let outcome = review_sync(write, context, SyncOptions::default());
                    (outcome.result.body.get("metadata").unwrap().to_value(), outcome.denial().map(ToString::to_string))
                })
            };
            let baseline = json!({"annotations": {BASELINE: review(&member).0["annotations"][BASELINE]}});
            member.case.observed = with_metadata(member.stored().clone(), baseline);
            member.replace_unreviewed("me", &sides(here));
            member.send(way, "hub", &sides(hub));
            let denial = review(&member).1;
            assert_eq!(denial.is_some(), is_refused, "{way:?} {path} {keep}");
            assert!(denial.is_none_or(|text| text.contains("nested over 160 levels")));
        }
    }
}

/// Such a review runs on the thread that all connections share, and is done again elsewhere if the effort runs out.
#[test]
fn a_brief_review_reads_a_coarse_baseline_with_brief_effort() {
    let manifest = widget(Value::from_iter((0..6000).map(|n| (format!("key{n}"), json!({"a": "x".repeat(60)})))));
    let mut case = Case::new(manifest.clone(), manifest).rule("spec.*.a", "IfLocal");
    case.settings.baselines = Baselines::ReadAndWrite;
    let stored = case.review().result;
    assert!(stored["metadata"]["annotations"][BASELINE].as_str().unwrap().contains("$digest"));

    // No policy is left, so only the baseline's own rules can cost anything.
    let ran_out = &std::cell::Cell::new(false);
    let effort = Effort::Brief { ran_out };
    let case = Case::new(stored.clone(), stored);
    case.with_write(|write, context| drop(review_sync(write, Context { effort, ..context }, SyncOptions::default())));
    assert!(ran_out.get());
}

#[test]
fn a_takeover_is_denied_while_a_policy_fails() {
    let mut member = Member::new(json!([]));
    member.sync(Way::Apply, &widget(json!({"a": 1})));
    member.case =
        member.case.policy(json!({"lua": "function Retain(d, o) error('broken') end"})).rule("spec", "IfLocal");
    member.edit("kubectl-edit", json!({"spec": {"a": 9}}));
    assert!(member.take_over().denial.unwrap().contains("broken"));
}
