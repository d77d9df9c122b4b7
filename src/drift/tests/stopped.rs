//! What a hold's status remembers of a write that it stopped.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::drift::differences::differences;
use crate::drift::release::Release;
use crate::drift::release::ReleaseResult::{HandedOver, NeverPatched, Written};
use crate::drift::stopped::{StoppedManifest, stopped_fields};
use crate::retain::tests::member::{Member, THREE_WAYS, Way, config_map};
use crate::retain::tests::object;

#[test]
fn a_stopped_write_is_remembered_as_the_fields_in_which_it_differs() {
    let stopped = |way: Way, kind: &str, next: &str| {
        let of_kind = |data: &str| object("v1", kind, json!({"data": config_map(data)["data"]}));
        let mut member = Member::new(json!([]));
        member.sync(way, &of_kind("a=1 b=1 gone=1"));
        member.replace("me", &of_kind("a=9 b=1 gone=1 mine=9"));
        member.send(way, "hub", &of_kind(next));
        let stopped = member.case.with_write(stopped_fields).unwrap();
        let field = |one: &Value| {
            format!(
                "{}={}",
                one["path"].as_str().unwrap(),
                one["hub"].as_str().unwrap_or(if one["hidden"] == true { "?" } else { "" })
            )
        };
        let fields = serde_json::to_value(&stopped.fields).unwrap();
        (Vec::from_iter(fields.as_array().unwrap().iter().map(field)).join(" "), stopped.truncated)
    };
    let long = format!("a=9 b={} gone=1", "x".repeat(3000));
    for way in THREE_WAYS {
        let all = r#"data.a="1" data.b="2" data.gone= data.mine= data.new="2""#;
        assert_eq!(stopped(way, "ConfigMap", "a=1 b=2 new=2"), (all.into(), false), "{way:?}");
        assert_eq!(stopped(way, "Secret", "a=1 b=1 gone=1"), ("data.a=? data.mine=".into(), false), "{way:?}");
        assert_eq!(stopped(way, "ConfigMap", &long), ("data.b=? data.mine=".into(), false), "{way:?}");
    }
    // Helm 3's patch does not say which fields its chart lacks.
    assert_eq!(stopped(Way::Patch, "ConfigMap", "a=1 b=1 gone=1"), (r#"data.a="1""#.into(), true));
}

#[test]
fn after_a_stopped_write_no_addition_is_left_to_a_patch_that_would_never_remove_it() {
    let released = |way: Way, next: &str, is_known: bool| {
        let mut member = Member::under("data", "IfLocal");
        member.sync(way, &config_map("a=1"));
        member.replace("me", &config_map("a=1 mine=9"));
        let mut held = member.clone();
        held.send(way, "hub", &config_map(next));
        let stopped = held.case.with_write(stopped_fields).filter(|_| is_known);
        let stopped = stopped.as_ref().map(|fields| StoppedManifest { fields, since: Some(Timestamp::MAX) });
        let (stored, results) = member.case.with_stored(|stored| {
            let (chosen, write_stopped_at) = (&differences(stored), Some(Timestamp::MAX));
            let plan = Release { stored, chosen, others: &[], write_stopped_at, stopped }.plan();
            (plan.object.whole().to_value(), plan.results)
        });
        member.case.observed = stored;
        (results, member.sync(way, &config_map(next)).result["data"]["mine"].clone())
    };
    for (way, next, is_known, result, mine) in [
        (Way::Update, "a=2", true, HandedOver, Value::Null),
        (Way::Apply, "a=2", false, HandedOver, Value::Null),
        (Way::LastApplied, "a=2", true, Written, Value::Null),
        (Way::LastApplied, "a=2 mine=2", true, HandedOver, json!("2")),
        (Way::LastApplied, "a=2 mine=9", true, HandedOver, json!("9")),
        (Way::LastApplied, "a=2", false, NeverPatched, json!("9")),
        (Way::Patch, "a=2", true, NeverPatched, json!("9")),
    ] {
        assert_eq!(released(way, next, is_known), (vec![result], mine), "{way:?} {next} {is_known}");
    }
}
