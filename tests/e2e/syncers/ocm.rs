//! The `Update` strategy of Open Cluster Management's work agent.

use serde_json::{Value, json};

use crate::support::*;

const AGENT: &str = "system:serviceaccount:open-cluster-management-agent:klusterlet-work-sa";
const SKIP: &str = "kube-retain.dev/skip";

/// The manifest replaces the live object, but its labels and annotations are merged into the live ones.
/// Only a key that ends in a dash removes one.
fn sync(member: &Member, manifest: &Value) -> Value {
    // It sends no `fieldManager`, so the API server names the manager after its user agent.
    let agent = member.cluster.api.as_user(AGENT, "work-agent");
    let Some(live) = agent.find(&path_of(manifest)) else { return agent.create(manifest) };
    let mut write = manifest.clone();
    write["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    for part in ["labels", "annotations"] {
        let mut map = live["metadata"][part].as_object().cloned().unwrap_or_default();
        for (key, value) in manifest["metadata"][part].as_object().into_iter().flatten() {
            match key.strip_suffix('-') {
                Some(removed) => map.remove(removed),
                None => map.insert(key.clone(), value.clone()),
            };
        }
        write["metadata"][part] = map.into();
    }
    agent.put(&write)
}

pub fn merged_labels_are_not_taken_for_the_hubs(member: &Member) {
    let hub =
        |memory, labels| merged(requesting("ocm-merged", "100m", memory), json!({"metadata": {"labels": labels}}));
    let first = hub("1Gi", json!({"release": "1", "tier": "web"}));
    member.keep(&first, &[RESOURCES, "metadata.labels"]);
    sync(member, &first);
    member.set_requests("ocm-merged", "cpu=750m");
    member.cluster.kubectl("label deployment/ocm-merged --overwrite tier=edge team=here");

    let second = hub("2Gi", json!({"release": "2", "tier": "web"}));
    let live = sync(member, &second);
    assert_eq!(*requests_of(&live), requests("750m", "2Gi"));
    assert_eq!(live["metadata"]["labels"], json!({"release": "2", "tier": "edge", "team": "here"}));
    assert_eq!(sync(member, &second), live);

    // Two writes have carried `team` along, and it is still local when the hub sets it.
    let live = sync(member, &hub("2Gi", json!({"release-": "", "tier": "web", "team": "hub"})));
    assert_eq!(live["metadata"]["labels"], json!({"tier": "edge", "team": "here"}));
}

pub fn the_skip_annotation_stays_until_it_is_removed_by_name(member: &Member) {
    let hub = |annotations| {
        merged(requesting("ocm-skipped", "100m", "1Gi"), json!({"metadata": {"annotations": annotations}}))
    };
    let cpu_after_tuning_and_sync = |annotations| {
        member.set_requests("ocm-skipped", "cpu=750m");
        requests_of(&sync(member, &hub(annotations)))["cpu"].clone()
    };
    member.keep(&hub(json!({})), &[RESOURCES]);
    sync(member, &hub(json!({})));

    assert_eq!(cpu_after_tuning_and_sync(json!({SKIP: "true"})), "100m");
    assert_eq!(cpu_after_tuning_and_sync(json!({})), "100m");
    assert_eq!(cpu_after_tuning_and_sync(json!({SKIP: "false"})), "750m");
    assert_eq!(cpu_after_tuning_and_sync(json!({SKIP: "true"})), "100m");
    assert_eq!(cpu_after_tuning_and_sync(json!({format!("{SKIP}-"): ""})), "750m");
}
