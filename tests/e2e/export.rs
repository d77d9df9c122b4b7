//! `export`: once the hub has what it prints, a sync changes nothing and no difference is left.

use serde_json::{Value, json};

use crate::support::*;

fn manifest(name: &str) -> Value {
    let env = json!([{"name": "A", "value": "1"}, {"name": "DEBUG", "value": "on"}, {"name": "Z", "value": "1"}]);
    let app = json!({"name": "app", "image": "app:1", "env": env, "resources": {"requests": {"cpu": "100m"}}});
    let pod = json!({"containers": [{"name": "proxy", "image": "proxy:1", "env": [{"name": "ONLY"}]}, app], "tolerations": [{"key": "a", "operator": "Exists"}]});
    let work = json!({"metadata": {"annotations": {"work.karmada.io/namespace": "karmada-es-member1"}}});
    merged(with_pod(deployment(name), pod), work)
}

/// A changed, an added and a removed value, in lists with and without a merge key.
fn change_here(cluster: &Cluster, name: &str) {
    cluster
        .kubectl(&format!("set resources deployment/{name} --containers=app --requests=cpu=350m --limits=memory=1Gi"));
    cluster.kubectl(&format!("set env deployment/{name} --containers=app DEBUG- NEW=on"));
    cluster.kubectl(&format!("set env deployment/{name} --containers=proxy ONLY-"));
    let additions = json!([
        {"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "agent", "image": "agent:1"}},
        {"op": "add", "path": "/spec/template/spec/tolerations/-", "value": {"key": "b", "operator": "Exists"}},
    ]);
    cluster.kubectl(&format!("patch deployment/{name} --type=json --patch={additions}"));
    cluster.kubectl(&format!("rollout restart deployment/{name}"));
}

/// As Karmada applies a policy's plaintext overriders.
fn overridden(manifest: &Value, exported: &str) -> Value {
    let policy: Value = serde_saphyr::from_str(exported).unwrap();
    let rule = &policy["spec"]["overrideRules"][0];
    assert_eq!(
        (&policy["kind"], &rule["targetCluster"]["clusterNames"]),
        (&json!("OverridePolicy"), &json!(["member1"]))
    );
    let operations =
        list(&rule["overriders"]["plaintext"]).iter().map(|one| merged(one.clone(), json!({"op": one["operator"]})));
    let mut result = manifest.clone();
    json_patch::patch(&mut result, &serde_json::from_value::<json_patch::Patch>(operations.collect()).unwrap())
        .unwrap();
    result
}

fn kustomized(cluster: &Cluster, manifest: &Value, exported: &str) -> Value {
    cluster.folder.write("git/app.yaml", manifest.to_string());
    cluster.folder.write("git/patch.yaml", exported);
    cluster.folder.write("git/kustomization.yaml", "resources: [app.yaml]\npatches: [{path: patch.yaml}]\n");
    serde_saphyr::from_str(&cluster.kubectl(&format!("kustomize {}", cluster.folder.path("git")))).unwrap()
}

#[test]
fn what_is_exported_becomes_the_hubs_and_starts_no_rollout() {
    let member =
        Member::start(&[policy("template", &deployment(""), json!({"rules": [{"path": "spec.template"}]}))], &[]);
    let cluster = &member.cluster;
    for (style, format) in [(Style::Update, "override"), (Style::Apply, "kustomize"), (Style::Patch, "kustomize")] {
        let name = &format!("{style:?}").to_lowercase();
        member.create(style, &manifest(name));
        change_here(cluster, name);
        let before = member.live(&manifest(name));

        let exported = cluster.kube_retain(&format!("export deployment/{name} -o {format}")).success();
        assert!(!["restartedAt", "env: null", "/env\n"].iter().any(|part| exported.contains(part)), "{exported}");
        let next = if style == Style::Update {
            overridden(&manifest(name), &exported)
        } else {
            kustomized(cluster, &manifest(name), &exported)
        };
        assert_eq!(member.sync(style, &next)["spec"], before["spec"], "{exported}");
        let rules =
            Vec::from_iter(cluster.status(&format!("deployment/{name}")).into_iter().map(|mut row| row["rule"].take()));
        assert_eq!(rules, ["restart-stamps"], "{exported}");
    }

    member.create(Style::Update, &manifest("chosen"));
    change_here(cluster, "chosen");
    let export = |words: &str| cluster.kube_retain(&format!("export deployment/chosen -o override {words}"));
    let app = overridden(&manifest("chosen"), &export("spec.template.spec.containers[*].resources.requests").success())
        ["spec"]["template"]["spec"]["containers"][1]
        .take();
    assert_eq!((&app["resources"], list(&app["env"]).len()), (&json!({"requests": {"cpu": "350m"}}), 3));
    assert_eq!(
        stamp_of(&overridden(&manifest("chosen"), &export("--restart-stamps").success())),
        stamp_of(&member.live(&manifest("chosen")))
    );
    assert_has(export("spec.paused").ending_with(2), &["nothing at or under spec.paused differs"]);

    member.create(Style::Update, &object("v1", "Secret", json!({"data": {"pin": "MTExMQ=="}})));
    cluster.api.patch("/api/v1/namespaces/default/secrets/any", json!({"stringData": {"pin": "4711"}}));
    assert_has(cluster.kube_retain("export secret/any -o kustomize").ending_with(2), &["a Secret's values"]);
    let all = cluster.kube_retain("export -o override").ending_with(0);
    assert!(
        all.contains("Secret default/any is not exported") && all.contains("350m") && !all.contains("NDcxMQ"),
        "{all}"
    );
}

/// With no baseline, both look like a field that only the hub has.
#[test]
fn under_a_hold_what_was_removed_here_is_exported_and_what_the_hub_added_is_not() {
    let member = Member::start(&[], &[]);
    let cluster = &member.cluster;
    member.create(Style::Update, &manifest("held"));
    cluster.kube_retain("hold deployment/held --for=1h --reason=INC-7").success();
    cluster.kubectl("set env deployment/held --containers=app DEBUG- NEW=on");
    let mut fixed = manifest("held");
    let app = &mut fixed["spec"]["template"]["spec"]["containers"][1];
    app["env"].as_array_mut().unwrap().push(json!({"name": "FIX", "value": "1"}));
    app["workingDir"] = "/fixed".into();
    let sync_until = |manifest: &Value, rows: usize| {
        wait_until("the hub's side", || {
            Style::Update.sync(&cluster.api, manifest).unwrap();
            let found = cluster.status("deployment/held");
            found.len() == rows && found.iter().all(|row| row["hold"].is_object())
        });
    };
    sync_until(&fixed, 4);

    let exported = cluster.kube_retain("export deployment/held -o override");
    assert_has(&exported.err, &["FIX'] is left out: the hub may have just added it", "DEBUG'] by its index"]);
    let next = overridden(&fixed, &exported.success());
    let app = &next["spec"]["template"]["spec"]["containers"][1];
    let mut names = Vec::from_iter(list(&app["env"]).iter().map(|variable| variable["name"].as_str().unwrap()));
    names.sort();
    assert_eq!((names, &app["workingDir"]), (vec!["A", "FIX", "NEW", "Z"], &json!("/fixed")));

    // Once the hub sends what is here, nothing is left to export.
    let agreed = with_pod(manifest("held"), member.live(&fixed)["spec"]["template"]["spec"].take());
    sync_until(&agreed, 0);
    assert_eq!(cluster.kube_retain("export deployment/held -o override").success(), "");
}
