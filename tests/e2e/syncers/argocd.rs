//! Argo CD in a cluster that it has registered, where its controller and its UI are one user.

use serde_json::{Value, json};

use crate::support::*;

/// With `Replace=true` it sends no `fieldManager`, so the API server names the manager after the program.
pub fn replacing_leaves_gits_fields_to_git(member: &Member) {
    let controller = member.cluster.api.as_user(ARGO, "argocd-application-controller");
    let git = |cpu, memory| requesting("argo-replaced", cpu, memory);
    let first = git("100m", "1Gi");

    // The policy comes after the object, so at the first sync only ownership tells what is Git's.
    controller.create(&merged(first.clone(), json!({"spec": {"minReadySeconds": 5}})));
    member.keep(&first, &["spec"]);
    member.set_requests("argo-replaced", "cpu=750m");
    let live = controller.put(&git("200m", "2Gi"));
    assert_eq!(*requests_of(&live), requests("750m", "2Gi"));
    assert_eq!(live["spec"]["minReadySeconds"], Value::Null);
    assert_eq!(owners_of(&live, "memory"), ["argocd-application-controller"]);

    // A write that only removes a field credits no manager.
    let mut without_memory = git("200m", "");
    container_in(&mut without_memory)["resources"]["requests"] = json!({"cpu": "200m"});
    assert_eq!(*requests_of(&controller.put(&without_memory)), json!({"cpu": "750m"}));
}

pub fn a_person_in_the_ui_is_local(member: &Member) {
    let ui = member.cluster.api.as_user(ARGO, "argocd-server");
    let git = |memory| merged(requesting("argo-ui", "100m", memory), json!({"spec": {"minReadySeconds": 5}}));
    let first = git("1Gi");
    member.keep(&first, &["spec"]);
    member.sync(Style::Patch, &first);
    member.set_requests("argo-ui", "cpu=500m");

    // A syncer's write would not get past the local 500m.
    let mut containers = member.live(&first)["spec"]["template"]["spec"]["containers"].take();
    containers[0]["resources"]["requests"]["cpu"] = "750m".into();
    let edited = ui.patch(&path_of(&first), with_pod(json!({}), json!({"containers": containers})));
    assert_eq!(*requests_of(&edited), requests("750m", "1Gi"));
    ui.patch(&path_of(&first), json!({"spec": {"minReadySeconds": null}}));

    let live = member.sync(Style::Patch, &git("2Gi"));
    assert_eq!(*requests_of(&live), requests("750m", "2Gi"));
    assert_eq!(live["spec"]["minReadySeconds"], Value::Null);
    assert_eq!(owners_of(&live, "cpu"), ["argocd-server"]);
}

/// That diff compares the live object with a dry run of what `ServerSideApply=true` sends.
pub fn a_server_side_diff_shows_only_what_a_sync_would_change(member: &Member) {
    let controller = member.cluster.api.as_user(ARGO, "argocd-application-controller");
    let apply = |manifest: &Value, query: &str| {
        controller.patch(
            &format!("{}?fieldManager=argocd-controller&force=true&{query}", path_of(manifest)),
            manifest.clone(),
        )
    };
    let is_in_sync = |manifest: &Value| {
        let predicted = apply(manifest, "dryRun=All");
        let live = member.live(manifest);
        predicted["spec"] == live["spec"] && predicted["metadata"]["annotations"] == live["metadata"]["annotations"]
    };
    let git = |cpu, memory| requesting("argo-diffed", cpu, memory);
    let first = git("100m", "1Gi");
    member.keep(&first, &[RESOURCES]);
    apply(&first, "");
    member.set_requests("argo-diffed", "cpu=750m");

    assert!(is_in_sync(&first), "a retained field");
    assert!(is_in_sync(&with_pod(first.clone(), json!({"affinity": {}}))), "a new empty struct");
    assert!(!is_in_sync(&git("100m", "2Gi")), "a real change");

    // When Git catches up, the baseline alone differs. The sync that follows makes the field Git's again.
    let caught_up = git("750m", "1Gi");
    assert!(!is_in_sync(&caught_up), "before the sync");
    apply(&caught_up, "");
    assert!(is_in_sync(&caught_up), "after the sync");
    assert_eq!(*requests_of(&apply(&git("900m", "1Gi"), "")), requests("900m", "1Gi"));
}
