//! `keep: Never`: after a sync the field has the hub's value, whatever else would keep it.

use serde_json::{Value, json};

use super::member::{Member, THREE_WAYS, Way};
use super::*;
use crate::drift::differences::differences;
use crate::retain::write::marks::{KEEP, SKIP};

fn pod(pod: Value) -> Value {
    let mut spec = json!({"containers": [{"name": "app", "image": "app:1"}]});
    json_patch::merge(&mut spec, &pod);
    deployment(json!({"template": {"spec": spec}}))
}

fn never(path: &str) -> Value {
    json!({"path": path, "keep": "Never"})
}

#[track_caller]
fn assert_synced(rules: &Value, [hub, here, expected]: [&Value; 3]) {
    for way in THREE_WAYS {
        let mut member = Member::new(rules.clone());
        member.sync(way, hub);
        member.replace("me", here);
        for manifest in [hub.clone(), with_metadata(hub.clone(), json!({"labels": {"release": "2"}}))] {
            let result = member.clone().sync(way, &manifest).result;
            assert_eq!([&result["spec"], &result["rules"]], [&expected["spec"], &expected["rules"]], "{way:?} {rules}");
        }
    }
}

#[test]
fn it_beats_every_mode_and_takes_out_what_a_write_carries_along() {
    let host_pid = never("spec.template.spec.hostPID");
    let here = pod(json!({"hostPID": true, "priorityClassName": "mine"}));
    for keep in ["IfLocal", "UntilHubChanges", "Always"] {
        let rules = json!([{"path": "spec.template", "keep": keep}, host_pid]);
        assert_synced(&rules, [&pod(json!({})), &here, &pod(json!({"priorityClassName": "mine"}))]);
    }
    assert_synced(&json!([host_pid]), [&pod(json!({})), &pod(json!({"hostPID": true})), &pod(json!({}))]);
}

#[test]
fn a_patch_that_changes_nothing_is_an_apply_only_if_the_object_agrees_with_the_last_one() {
    for (image, host_pid) in [("app:1", Value::Null), ("app:local", json!(true))] {
        let mut member = Member::new(json!([{"path": "spec"}, never("spec.template.spec.hostPID")]));
        member.sync(Way::LastApplied, &pod(json!({})));
        member.replace("me", &pod(json!({"hostPID": true, "containers": [{"name": "app", "image": image}]})));
        let (stored, baseline) = (member.stored().clone(), member.baseline().to_owned());
        let result = member.sync(Way::Patch, &stored).result;
        assert_eq!((&result["spec"]["template"]["spec"]["hostPID"], member.baseline()), (&host_pid, &*baseline));
    }
}

#[test]
fn the_hubs_value_comes_back_after_a_local_change_or_removal() {
    let running_as = |user: Value| pod(json!({"securityContext": {"runAsUser": user, "fsGroup": 1}}));
    let rules = json!([{"path": "spec"}, never("spec.template.spec.securityContext.runAsUser")]);
    for here in [json!(0), Value::Null] {
        assert_synced(&rules, [&running_as(json!(1000)), &running_as(here), &running_as(json!(1000))]);
    }
}

#[test]
fn it_reaches_into_a_kept_item_that_has_a_key() {
    let with_sidecar = |sidecar: Value| pod(json!({"containers": [{"name": "app", "image": "app:1"}, sidecar]}));
    let rules = json!([{"path": "spec"}, never("spec.template.spec.containers[*].securityContext.privileged")]);
    let here = with_sidecar(json!({"name": "debug", "securityContext": {"privileged": true, "runAsUser": 1}}));
    let expected = with_sidecar(json!({"name": "debug", "securityContext": {"runAsUser": 1}}));
    assert_synced(&rules, [&pod(json!({})), &here, &expected]);
}

#[test]
fn an_item_with_no_key_that_differs_in_the_field_is_the_hubs_whole() {
    let role = |rules: &[&Value]| object("rbac.authorization.k8s.io/v1", "Role", json!({"rules": rules}));
    let hubs = json!({"resources": ["secrets"], "verbs": ["get"], "resourceNames": ["a"]});
    let widened = json!({"resources": ["secrets"], "verbs": ["get", "delete"]});
    let added = json!({"resources": ["secrets"], "verbs": ["delete"], "resourceNames": ["b"]});
    let unrelated = json!({"resources": ["pods"], "verbs": ["list"]});
    let rules = json!([{"path": "rules"}, never("rules[*].resourceNames")]);
    assert_synced(&rules, [&role(&[&hubs]), &role(&[&widened]), &role(&[&hubs])]);
    assert_synced(&rules, [&role(&[&hubs]), &role(&[&hubs, &added, &unrelated]), &role(&[&hubs, &unrelated])]);
}

#[test]
fn it_beats_scripts_and_both_annotations() {
    let (hub, here) = (pod(json!({})), pod(json!({"hostPID": true})));
    let script = json!({"lua": "function Retain(d, o) d.spec = o.spec return d end"});
    for annotations in [json!({KEEP: "Always: spec"}), json!({SKIP: "p0"})] {
        let written = with_metadata(hub.clone(), json!({"annotations": annotations}));
        let case = Case::new(written, here.clone()).rule("spec.template.spec.hostPID", "Never").policy(script.clone());
        assert_eq!(case.review().result["spec"], hub["spec"]);
    }
}

#[test]
fn no_command_calls_such_a_field_kept() {
    let mut member = Member::new(json!([{"path": "spec"}, never("spec.template.spec.hostPID")]));
    member.sync(Way::Update, &pod(json!({})));
    member.replace("me", &pod(json!({"hostPID": true, "hostname": "mine"})));
    let rows = member.case.with_stored(|stored| {
        Vec::from_iter(differences(stored).iter().map(|one| (one.path.field().to_owned(), one.rule.is_some())))
    });
    assert_eq!(rows, [("hostPID".to_owned(), false), ("hostname".to_owned(), true)]);
}

#[test]
fn a_field_of_an_items_key_takes_the_whole_item_with_it() {
    let tolerating = |keys: &[&str]| {
        pod(json!({"tolerations": Vec::from_iter(keys.iter().map(|key| json!({"key": key, "operator": "Exists"})))}))
    };
    let rules = json!([{"path": "spec"}, never("spec.template.spec.tolerations[*].key")]);
    // A toleration without its key would tolerate every taint.
    for here in [&["spot", "gpu"][..], &["gpu"]] {
        assert_synced(&rules, [&tolerating(&["spot"]), &tolerating(here), &tolerating(&["spot"])]);
    }

    let route = |name: &str| json!({"name": name, "route": [{"destination": {"host": name}}]});
    let service = |http: Value| object("networking.istio.io/v1", "VirtualService", json!({"spec": {"http": http}}));
    let rules = json!([{"path": "spec"}, never("spec.http[*].route[*].destination.host")]);
    let hub = service(json!([route("shop")]));
    assert_synced(&rules, [&hub, &service(json!([route("mine"), route("shop")])), &hub]);
}

#[test]
fn it_leaves_no_mount_without_its_volume_and_no_container_without_its_image() {
    let app = json!({"name": "app", "image": "app:1"});
    let mounting = json!({"name": "app", "image": "app:1", "volumeMounts": [{"name": "host", "mountPath": "/host"}]});
    for (path, here) in [
        ("volumes", json!({"containers": [mounting], "volumes": [{"name": "host", "hostPath": {"path": "/"}}]})),
        ("containers[*].image", json!({"containers": [app, {"name": "debug", "image": "debug:1"}]})),
    ] {
        let never = never(&format!("spec.template.spec.{path}"));
        for rules in [json!([never]), json!([{"path": "spec"}, never])] {
            assert_synced(&rules, [&pod(json!({})), &pod(here.clone()), &pod(json!({}))]);
        }
    }
}
