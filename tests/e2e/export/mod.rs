//! `export`: once the hub has what it prints, a sync changes nothing and no difference is left.

mod lists;

use serde_json::{Value, json};

use crate::support::*;

fn manifest(name: &str) -> Value {
    let env = json!([{"name": "A", "value": "1"}, {"name": "DEBUG", "value": "on"}, {"name": "Z", "value": "1"}]);
    let app = json!({"name": "app", "image": "app:1", "env": env, "resources": {"requests": {"cpu": "100m"}}});
    let pod = json!({"containers": [{"name": "proxy", "image": "proxy:1", "env": [{"name": "ONLY"}]}, app], "tolerations": [{"key": "a", "operator": "Exists"}]});
    from_karmada(with_pod(deployment(name), pod))
}

fn from_karmada(object: Value) -> Value {
    merged(object, json!({"metadata": {"annotations": {"work.karmada.io/namespace": "karmada-es-member1"}}}))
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

/// Its webhook is sent every kind.
fn member_with_widgets() -> Member {
    let cluster = Cluster::start("");
    cluster.install_crd();
    cluster.install_custom_kind("example.com", "v1", "Widget");
    Member { webhook: cluster.start_webhook_for_all(&["--kubeconfig", &cluster.kubeconfig]), cluster }
}

fn parsed(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

/// As Karmada applies a policy's overriders.
fn overridden(manifest: &Value, policy: &Value) -> Value {
    let rule = &policy["spec"]["overrideRules"][0];
    assert_eq!(
        (&policy["kind"], &rule["targetCluster"]["clusterNames"]),
        (&json!("OverridePolicy"), &json!(["member1"]))
    );
    assert_eq!(policy["spec"]["resourceSelectors"][0]["apiVersion"], manifest["apiVersion"]);
    let mut result = manifest.clone();
    for part in ["labels", "annotations"] {
        for one in list(&rule["overriders"][format!("{part}Overrider")]) {
            for (key, value) in one["value"].as_object().unwrap() {
                result =
                    merged(result, json!({"metadata": {part: {key: (one["operator"] == "add").then_some(value)}}}));
            }
        }
    }
    let operations =
        list(&rule["overriders"]["plaintext"]).iter().map(|one| merged(one.clone(), json!({"op": one["operator"]})));
    json_patch::patch(&mut result, &serde_json::from_value::<json_patch::Patch>(operations.collect()).unwrap())
        .unwrap();
    result
}

fn kustomize(cluster: &Cluster, base: &str, patch: &str) -> String {
    cluster.folder.write("git/app.yaml", base);
    cluster.folder.write("git/patch.yaml", patch);
    cluster.folder.write("git/kustomization.yaml", "resources: [app.yaml]\npatches: [{path: patch.yaml}]\n");
    cluster.kubectl(&format!("kustomize {}", cluster.folder.path("git")))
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

        let exported = cluster.kube_retain(&format!("export deployment/{name} -o {format} --allow-masking")).success();
        assert!(!["restartedAt", "env: null"].iter().any(|part| exported.contains(part)), "{exported}");
        let next = if style == Style::Update {
            overridden(&manifest(name), &parsed(&exported))
        } else {
            parsed(&kustomize(cluster, &manifest(name).to_string(), &exported))
        };
        assert_eq!(member.sync(style, &next)["spec"], before["spec"], "{exported}");
        let rules =
            Vec::from_iter(cluster.status(&format!("deployment/{name}")).into_iter().map(|mut row| row["rule"].take()));
        assert_eq!(rules, ["restart-stamps"], "{exported}");
    }

    member.create(Style::Update, &manifest("chosen"));
    change_here(cluster, "chosen");
    let export = |words: &str| cluster.kube_retain(&format!("export deployment/chosen -o override {words}"));
    let exporting = |words: &str| overridden(&manifest("chosen"), &parsed(&export(words).success()));
    let app =
        exporting("spec.template.spec.containers[*].resources.requests")["spec"]["template"]["spec"]["containers"][1]
            .take();
    assert_eq!((&app["resources"], list(&app["env"]).len()), (&json!({"requests": {"cpu": "350m"}}), 3));
    let stamped = exporting("spec.template.metadata --restart-stamps");
    assert_eq!(stamp_of(&stamped), stamp_of(&member.live(&manifest("chosen"))));
    let masking = export("--restart-stamps");
    assert_eq!(masking.out, "");
    assert_has(
        masking.ending_with(1),
        &["resources.limits hides whatever the hub puts there later", "--allow-masking"],
    );
    assert_has(export("spec.paused").ending_with(2), &["nothing at or under spec.paused differs"]);

    member.create(Style::Update, &object("v1", "Secret", json!({"data": {"pin": "MTExMQ=="}})));
    cluster.api.patch("/api/v1/namespaces/default/secrets/any", json!({"stringData": {"pin": "4711"}}));
    assert_has(cluster.kube_retain("export secret/any -o kustomize").ending_with(2), &["a Secret's values"]);
    let all = cluster.kube_retain("export -o override --allow-masking").ending_with(0);
    assert!(
        all.contains("Secret default/any is not exported") && all.contains("350m") && !all.contains("NDcxMQ"),
        "{all}"
    );
}

#[test]
fn an_override_names_what_it_was_made_for_and_the_member_holds_it_to_that() {
    let member = Member::start_as_the_chart_would();
    let cluster = &member.cluster;
    let export = |words: &str| cluster.kube_retain(&format!("export -o override {words}"));
    let hub = manifest("pool");
    member.keep(&hub, &["spec", "metadata.labels"]);
    member.sync(Style::Update, &hub);
    cluster.kubectl("set env deployment/pool --containers=app Z=50");
    cluster.kubectl("label deployment/pool tier=gold");
    cluster.kubectl("scale deployment/pool --replicas=7");

    // A replica count needs its own path.
    for (paths, replicas) in [("deployment/pool", 2), ("deployment/pool spec", 2), ("deployment/pool spec.replicas", 7)]
    {
        assert_eq!(overridden(&hub, &parsed(&export(paths).success()))["spec"]["replicas"], replicas, "{paths}");
    }

    // The hub puts a variable in front. Neither an update nor a creation gets through.
    let exported = export("deployment/pool");
    assert_has(&exported.err, &["only while kube-retain is enforcing"]);
    let policy = parsed(&exported.success());
    assert_eq!(member.sync(Style::Update, &overridden(&hub, &policy))["metadata"]["labels"]["tier"], "gold");
    let mut moved = hub.clone();
    let env = &mut moved["spec"]["template"]["spec"]["containers"][1]["env"];
    env.as_array_mut().unwrap().insert(0, json!({"name": "URL", "value": "a"}));
    for name in ["pool", "created"] {
        let reply = Style::Update.sync(&cluster.api, &named(overridden(&moved, &policy), name)).unwrap();
        assert_eq!(reply.status, 403, "{}", reply.body);
        assert_has(reply.body, &[policy["metadata"]["name"].as_str().unwrap(), "'Z']"]);
    }
    // Without the policy the mark is gone, and the hub's change arrives.
    let synced = member.sync(Style::Update, &moved);
    assert_eq!(synced["spec"]["template"]["spec"]["containers"][1]["env"][0]["name"], "URL");
}

#[test]
fn an_override_is_for_the_hubs_api_version_and_its_removal_outlasts_the_field() {
    let member = member_with_widgets();
    let cluster = &member.cluster;
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
    let stored = cluster.api.get(crd)["spec"]["versions"][0].take();
    let older = merged(stored.clone(), json!({"name": "v1beta1", "storage": false}));
    cluster.api.patch(crd, json!({"spec": {"versions": [stored, older]}}));
    let widget = |api_version, spec| from_karmada(object(api_version, "Widget", json!({"spec": spec})));
    member.keep(&widget("example.com/v1", json!({})), &["spec"]);
    let hub = widget("example.com/v1beta1", json!({"old": 1, "size": 1}));
    member.sync(Style::Update, &hub);
    cluster.kubectl(r#"patch widget/any --type=merge --patch={"spec":{"old":null}}"#);
    let policy = parsed(&cluster.kube_retain("export -o override widgets.example.com/any").success());
    // A removal applies whether the hub still has the field or not.
    for hub in [hub, widget("example.com/v1beta1", json!({"size": 1}))] {
        assert_eq!(overridden(&hub, &policy)["spec"], json!({"size": 1}));
    }
}

/// With no baseline, both look like a field that only the hub has.
#[test]
fn under_a_hold_what_was_removed_here_is_exported_and_what_the_hub_added_is_not() {
    let member = Member::start(&[], &[]);
    let cluster = &member.cluster;
    member.create(Style::Update, &manifest("held"));
    cluster.kube_retain("hold deployment/held --for=1h --reason=INC-7").success();
    // 0.2 noted the object's fields on its holds.
    cluster.kubectl("annotate retentionhold/deployment-held kube-retain.dev/fields=y/Kc5IQiIyU=");
    cluster.kubectl("set env deployment/held --containers=app DEBUG- NEW=on");
    wait_until("the report", || cluster.kubectl("get retentionreports --output=json").contains("DEBUG"));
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

    let exported = cluster.kube_retain("export deployment/held -o override --allow-masking");
    assert_has(&exported.err, &["FIX'] is left out: the hub may have just added it", "env hides whatever"]);
    let next = overridden(&fixed, &parsed(&exported.success()));
    let app = &next["spec"]["template"]["spec"]["containers"][1];
    let mut names = Vec::from_iter(list(&app["env"]).iter().map(|variable| variable["name"].as_str().unwrap()));
    names.sort();
    assert_eq!((names, &app["workingDir"]), (vec!["A", "FIX", "NEW", "Z"], &json!("/fixed")));

    // Once the hub sends what is here, nothing is left to export.
    let agreed = with_pod(manifest("held"), member.live(&fixed)["spec"]["template"]["spec"].take());
    sync_until(&agreed, 0);
    assert_eq!(cluster.kube_retain("export deployment/held -o override").success(), "");
}
