use serde_json::{Value, json};

use super::*;
use crate::retain::rule::Builtin;

const LABEL: &str = "resourcetemplate.karmada.io/retain-replicas";

fn stamped(key: &str, stamp: Option<&str>) -> Value {
    widget(json!({"template": {"metadata": stamp.map_or(json!({}), |stamp| json!({"annotations": {key: stamp}}))}}))
}

#[test]
fn the_later_restart_wins() {
    for (written, observed, stays) in [
        (None, EARLY, true),
        (None, "not a time", true),
        (Some(EARLY), LATE, true),
        (Some(LATE), EARLY, false),
        (Some("soon"), LATE, false),
        (Some(EARLY), "yesterday", false),
        (Some(EARLY), "2026-03-01T10:00:00+08:00", true),
        (Some(LATE), "2026-03-01T10:00:00+08:00", false),
        (Some("2026-03-01T02:00:00.5Z"), EARLY, false),
    ] {
        for key in [
            RESTARTED_AT,
            "vso.secrets.hashicorp.com/restartedAt",
            "cattle.io/timestamp",
            "operator.1password.io/last-restarted",
        ] {
            let result = Case::new(stamped(key, written), stamped(key, Some(observed))).review().result;
            assert_eq!(
                result,
                stamped(key, if stays { Some(observed) } else { written }),
                "{key}: {written:?} over {observed}"
            );
        }
        let restart_at = |stamp: Option<&str>| widget(stamp.map_or(json!({}), |stamp| json!({"restartAt": stamp})));
        assert_eq!(Case::new(restart_at(written), restart_at(Some(observed))).review().patch.len(), usize::from(stays));
    }
}

#[test]
fn a_stamp_from_a_wrong_clock_counts_as_the_time_it_was_stored() {
    let fields = json!({"f:template": {"f:metadata": {"f:annotations": {format!("f:{RESTARTED_AT}"): {}}}}});
    for (observed, written, stays) in [
        ("2099-01-01T00:00:00Z", "2026-03-01T02:00:01Z", false),
        ("2099-01-01T00:00:00Z", "2026-03-01T01:59:59Z", true),
        ("2026-03-01T02:10:00Z", "2026-03-01T02:05:00Z", true),
        ("2026-03-01T02:10:01Z", "2026-03-01T02:05:00Z", false),
    ] {
        let observed = owned(stamped(RESTARTED_AT, Some(observed)), &[("kubectl-rollout", fields.clone())]);
        assert_eq!(
            Case::new(stamped(RESTARTED_AT, Some(written)), observed).review().kept.len(),
            usize::from(stays),
            "{written}"
        );
    }
}

#[test]
fn a_removed_template_is_not_rebuilt_around_a_stamp() {
    assert!(Case::new(widget(json!({})), stamped(RESTARTED_AT, Some(EARLY))).review().patch.is_empty());
}

#[test]
fn reload_markers_stay_only_where_the_write_has_none() {
    for (key, is_marker) in [
        ("reloader.stakater.com/last-reloaded-from", true),
        ("wave.pusher.com/config-hash", true),
        ("reloader.external-secrets.io/last-reloaded", true),
        ("secrets.doppler.com/secretsupdate.db", true),
        ("secrets.infisical.com/managed-secret.db", true),
        ("checksum/config", false),
    ] {
        let kept = |written| Case::new(stamped(key, written), stamped(key, Some("a"))).review().kept.len();
        assert_eq!((kept(None), kept(Some("b"))), (usize::from(is_marker), 0), "{key}");
    }
}

#[test]
fn a_reloader_variable_returns_to_its_place_in_its_container() {
    let pod = |list: &str, names: &str| {
        let env: Value =
            names.split_whitespace().map(|name| json!({"name": name.replace('*', "STAKATER_DB_SECRET")})).collect();
        with_pod(json!({
            list: [
                {"name": "other"},
                if names.is_empty() { json!({"name": "app"}) } else { json!({"name": "app", "env": env}) },
            ],
        }))
    };
    for (observed, written, expected) in [
        ("A * Z", "A Z", "A * Z"),
        ("A * Z", "NEW A Z", "NEW A * Z"),
        ("A * Z", "X Z", "X * Z"),
        ("A B *", "B", "B *"),
        ("A * Z", "Z A", "Z * A"),
        ("* A", "", "*"),
        ("A A *", "A A", "A A *"),
        ("STAKATER_OTHER A", "A", "A"),
    ] {
        for list in ["containers", "initContainers"] {
            assert_eq!(
                Case::new(pod(list, written), pod(list, observed)).review().result,
                pod(list, expected),
                "{observed} / {written}"
            );
        }
    }
}

fn scaled(replicas: u32, label: Option<&str>) -> Value {
    with_metadata(
        widget(json!({"replicas": replicas})),
        label.map_or(json!({}), |label| json!({"labels": {LABEL: label}})),
    )
}

#[test]
fn the_label_decides_whose_replica_count_stays() {
    let by_manager = json!({
        "managedFields": [entry("hub", EARLY, json!({"f:metadata": {"f:labels": {format!("f:{LABEL}"): {}}}}))],
    });
    let by_karmada = json!({"annotations": {"resourcetemplate.karmada.io/managed-labels": format!("app,{LABEL}")}});
    for (written, observed, expected) in [
        (Some("true"), scaled(0, None), scaled(0, Some("true"))),
        (Some("true"), scaled(7, Some("false")), scaled(7, Some("true"))),
        (Some("false"), scaled(7, Some("true")), scaled(2, Some("false"))),
        (Some("True"), scaled(7, Some("true")), scaled(2, Some("True"))),
        (None, scaled(7, Some("true")), scaled(7, Some("true"))),
        (None, scaled(2, Some("true")), scaled(2, Some("true"))),
        (None, with_metadata(scaled(7, Some("true")), by_manager), scaled(2, None)),
        (None, with_metadata(scaled(7, Some("true")), by_karmada), scaled(2, None)),
        (None, scaled(7, None), scaled(2, None)),
    ] {
        assert_eq!(
            Case::new(scaled(2, written), observed.clone()).review().result,
            expected,
            "{written:?} over {observed}"
        );
    }
}

#[test]
fn an_autoscalers_count_stays_unless_zero_is_involved() {
    use Autoscaler::{LeavesZero, StopsAtZero};
    for (autoscaler, label, written, observed, expected) in [
        (StopsAtZero, None, 2, 7, 7),
        (StopsAtZero, None, 0, 7, 0),
        (StopsAtZero, None, 2, 0, 2),
        (LeavesZero, None, 2, 0, 0),
        (LeavesZero, None, 0, 7, 0),
        (StopsAtZero, Some("false"), 2, 7, 2),
        (StopsAtZero, Some("true"), 0, 7, 7),
    ] {
        let case = Case { autoscaler: Some(autoscaler), ..Case::new(scaled(written, label), scaled(observed, None)) };
        assert_eq!(case.review().result, scaled(expected, label), "{autoscaler:?} {written} over {observed}");
    }
}

#[test]
fn revisions_stay_unless_the_rule_is_off() {
    for key in ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"] {
        let at = |revision: &str| with_metadata(widget(json!({})), json!({"annotations": {key: revision}}));
        assert_eq!(Case::new(widget(json!({})), at("5")).review().result, at("5"));
        let mut case = Case::new(at("1"), at("5"));
        assert_eq!(case.review().kept, [format!("revision metadata.annotations['{key}'] overridden")]);
        case.settings.disabled.push(Builtin::Revision);
        assert_eq!(case.review().result, at("1"));
    }
}

#[test]
fn empty_structs_stay_where_they_mean_nothing_and_are_valid() {
    let app = |fields: Value| {
        let mut container = json!({"name": "app"});
        json_patch::merge(&mut container, &fields);
        json!([container])
    };
    let windows = json!({"name": "windows"});
    let linux = json!({"name": "linux"});
    let real = json!({"x": 1});
    let both = json!({"seLinuxOptions": {}, "windowsOptions": {}});
    // The observed pod, the written one, and what is added to it. Each write also makes a real change.
    for (observed, written, added) in [
        (
            json!({"affinity": {}, "dnsConfig": {}, "resources": {}}),
            json!({}),
            json!({"affinity": {}, "dnsConfig": {}, "resources": {}}),
        ),
        (json!({"affinity": {"nodeAffinity": {}}}), json!({}), json!({"affinity": {"nodeAffinity": {}}})),
        (
            json!({"affinity": {"nodeAffinity": {}}}),
            json!({"affinity": {"podAffinity": real}}),
            json!({"affinity": {"nodeAffinity": {}}}),
        ),
        (json!({"affinity": {"nodeAffinity": {}, "podAffinity": real}}), json!({}), json!({})),
        (json!({"affinity": {}}), json!({"affinity": {"nodeAffinity": real}}), json!({})),
        (json!({}), json!({"affinity": {}}), json!({})),
        (json!({"securityContext": both}), json!({"securityContext": {}}), json!({"securityContext": both})),
        (
            json!({"securityContext": both}),
            json!({"securityContext": {}, "os": linux}),
            json!({"securityContext": {"seLinuxOptions": {}}}),
        ),
        (
            json!({"securityContext": both, "resources": {}}),
            json!({"securityContext": {}, "os": windows}),
            json!({"securityContext": {"windowsOptions": {}}}),
        ),
        (
            json!({"containers": app(json!({"securityContext": {"capabilities": {}}}))}),
            json!({"containers": app(json!({})), "os": windows}),
            json!({"containers": app(json!({"securityContext": {}}))}),
        ),
        (
            json!({"containers": app(json!({"securityContext": {"seLinuxOptions": {}}}))}),
            json!({"containers": app(json!({}))}),
            json!({}),
        ),
        (
            json!({"initContainers": app(json!({"lifecycle": {}, "restartPolicy": "Always"}))}),
            json!({"initContainers": app(json!({}))}),
            json!({}),
        ),
        (
            json!({"initContainers": app(json!({"lifecycle": {}}))}),
            json!({"initContainers": app(json!({"restartPolicy": "Always"}))}),
            json!({"initContainers": app(json!({"lifecycle": {}, "restartPolicy": "Always"}))}),
        ),
        (json!({"volumes": app(json!({"emptyDir": {}}))}), json!({"volumes": app(json!({}))}), json!({})),
    ] {
        let mut written = with_pod(written);
        written["spec"]["template"]["spec"]["hostname"] = "changed".into();
        let mut expected = written.clone();
        json_patch::merge(&mut expected["spec"]["template"]["spec"], &added);
        assert_eq!(Case::new(written, with_pod(observed.clone())).review().result, expected, "{observed}");
    }
}

#[test]
fn new_empty_structs_are_dropped_when_all_else_was_retained() {
    let observed = widget(json!({
        "template": {
            "metadata": {"annotations": {RESTARTED_AT: EARLY}},
            "spec": {"dnsConfig": {}, "containers": [{"name": "a"}]},
        },
    }));
    let written = with_pod(json!({"affinity": {"podAffinity": {}}, "containers": [{"name": "a", "lifecycle": {}}]}));
    assert_eq!(Case::new(written, observed.clone()).review().result, observed);
}
