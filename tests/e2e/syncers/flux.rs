//! Flux's kustomize-controller, and the real `flux diff`.

use serde_json::{Value, json};

use crate::support::*;

/// Flux's own patch, which it sends before each apply if it finds anything of kubectl's. Returns whether it did.
fn clean_up(member: &Member, manifest: &Value) -> bool {
    let live = member.live(manifest);
    let mut patch = Vec::from_iter(takeover_of_kubectls_fields(&live));
    if live["metadata"]["annotations"][LAST_APPLIED].is_string() {
        let path = format!("/metadata/annotations/{}", LAST_APPLIED.replace('/', "~1"));
        patch.push(json!({"op": "remove", "path": path}));
    }
    if patch.is_empty() {
        return false;
    }
    patch_as_flux(&member.cluster.api, &path_of(manifest), patch);
    true
}

#[track_caller]
fn assert_at_rest(member: &Member, manifest: &Value) {
    let before = member.live(manifest);
    assert!(!clean_up(member, manifest), "Flux would patch at every reconcile: {before}");
    assert_eq!(member.sync(Style::Apply, manifest), before);
}

pub fn cleaning_up_after_kubectl_apply_takes_one_patch(member: &Member) {
    let git = requesting("flux-cleaned", "100m", "1Gi");
    member.keep(&git, &["metadata.annotations"]);
    member.sync(Style::Apply, &git);
    member
        .cluster
        .kubectl_apply(&merged(git.clone(), json!({"metadata": {"annotations": {"note": "ours"}}})))
        .success();
    assert!(member.live(&git)["metadata"]["annotations"][LAST_APPLIED].is_string());

    assert!(clean_up(member, &git));
    let annotations = &member.sync(Style::Apply, &git)["metadata"]["annotations"];
    assert_eq!(annotations[LAST_APPLIED], Value::Null);
    assert_eq!(annotations["note"], "ours");
    assert_at_rest(member, &git);
}

pub fn fields_taken_over_from_kubectl_stay_local(member: &Member) {
    let git = |cpu, memory| requesting("flux-taken", cpu, memory);
    let first = git("100m", "1Gi");
    member.keep(&first, &[RESOURCES]);
    member.sync(Style::Apply, &first);
    member.set_requests("flux-taken", "cpu=750m");
    member.cluster.kubectl("set env deployment/flux-taken UNCOVERED=1");

    assert!(clean_up(member, &first));
    let live = member.sync(Style::Apply, &first);
    assert_eq!(*requests_of(&live), requests("750m", "1Gi"));
    assert_eq!(owners_of(&live, "cpu"), ["kept-for-kubectl-set"]);
    assert_eq!(container_of(&live)["env"], Value::Null, "Flux still undoes what no rule keeps");
    assert_at_rest(member, &first);

    let next = git("200m", "2Gi");
    assert_eq!(*requests_of(&member.sync(Style::Apply, &next)), requests("750m", "2Gi"));
    assert_at_rest(member, &next);
}

pub fn a_part_of_an_atomic_list_survives_the_takeover(member: &Member) {
    let tolerating =
        |value| with_pod(deployment("flux-part"), json!({"tolerations": [{"key": "pool", "value": value}]}));
    let git = tolerating("git");
    member.keep(&git, &["spec.template.spec.tolerations[*].value"]);
    member.sync(Style::Apply, &git);
    member.cluster.api.patch(
        &path_of(&git),
        json!({"spec": {"template": {"spec": {"tolerations": [{"key": "pool", "value": "local"}]}}}}),
    );

    assert!(clean_up(member, &git));
    assert!(includes(
        &member.sync(Style::Apply, &git)["spec"]["template"]["spec"]["tolerations"][0],
        &json!({"value": "local"})
    ));
    assert_at_rest(member, &git);
}

pub fn a_kept_surge_does_not_stand_in_the_way_of_another_strategy(member: &Member) {
    let git = deployment("flux-strategy");
    member.keep(&git, &["spec.strategy"]);
    member.sync(Style::Apply, &git);
    member.cluster.api.patch(&path_of(&git), json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 2}}}}));

    assert!(clean_up(member, &git));
    let recreating = merged(git, json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert_eq!(member.sync(Style::Apply, &recreating)["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_at_rest(member, &recreating);
}

pub fn diff_shows_real_drift_and_no_retained_field(member: &Member) {
    let cluster = &member.cluster;
    cluster.install_custom_kind("kustomize.toolkit.fluxcd.io", "v1", "Kustomization");
    cluster.api.create(&json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "shop"},
        "spec": {"interval": "10m", "prune": false, "sourceRef": {"kind": "GitRepository", "name": "shop"}},
    }));
    let git = |memory| {
        let labels =
            json!({"kustomize.toolkit.fluxcd.io/name": "shop", "kustomize.toolkit.fluxcd.io/namespace": "default"});
        let metadata = json!({"metadata": {"namespace": "default", "labels": labels}});
        merged(labelled(requesting("flux-diffed", "100m", memory)), metadata)
    };
    let diff = |manifest: &Value| {
        cluster.folder.write("shop/app.yaml", manifest.to_string());
        let mut flux = cluster.tool("flux");
        flux.args(["diff", "kustomization", "shop", "--namespace=default", "--progress-bar=false"]);
        run(flux.args(["--path", &cluster.folder.path("shop"), "--cache-dir", &cluster.folder.path("flux")]), "")
    };
    let first = git("1Gi");
    member.keep(&first, &[RESOURCES]);
    member.sync(Style::Apply, &first);
    cluster.kubectl("rollout restart deployment/flux-diffed");
    cluster.kubectl("scale deployment/flux-diffed --replicas=7");
    member.set_requests("flux-diffed", "cpu=750m");
    assert_eq!(diff(&first).success(), "");
    assert!(clean_up(member, &first));
    assert_eq!(diff(&first).success(), "");

    assert_has(diff(&git("2Gi")).ending_with(1), &["drifted", "requests.memory", "2Gi"]);

    cluster.kubectl("set image deployment/flux-diffed app=app:by-hand");
    let drift = diff(&first).ending_with(1);
    assert_has(&drift, &["drifted", "app:by-hand"]);
    let drifted_in_spec = Vec::from_iter(drift.lines().filter(|line| line.starts_with("spec")));
    assert_eq!(drifted_in_spec, ["spec.template.spec.containers.app.image"]);
}
