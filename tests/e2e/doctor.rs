//! `doctor` on a real release, healthy and broken.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn doctor_proves_a_healthy_release_and_says_what_to_do_about_a_broken_one() {
    let mut release = Release::prepare("helm4", &[]);
    let doctor = |release: &Release, flags: &[&str]| run(release.cluster.tool(BINARY).arg("doctor").args(flags), "");
    assert_has(
        doctor(&release, &[]).ending_with(1),
        &["there is no MutatingWebhookConfiguration kube-retain", "Install the chart"],
    );

    assert_has(doctor(&release, &["--fleet"]).ending_with(2), &["--fleet needs the kubeconfig of a Karmada hub"]);

    let suspend = std::fs::read_to_string(project("examples/policies/suspend.yaml")).unwrap();
    release.upgrade(json!({"policies": [suspend]}));
    doctor(&release, &["--wait"]).success();
    let cluster = &release.cluster;
    let hub = release.cluster.api.karmada();
    cluster.wait_until_reviewed(&hub);
    let join = |namespace: &str| {
        cluster.kubectl(&format!("create namespace {namespace}"));
        cluster.kubectl(&format!("--namespace={namespace} create serviceaccount karmada-member1"));
        let account = format!("--serviceaccount={namespace}:karmada-member1");
        cluster.kubectl(&format!("create clusterrolebinding {namespace} --clusterrole=cluster-admin {account}"));
    };
    join("karmada-cluster");
    for workload in [deployment("calm"), deployment("restarted"), labelled(deployment("scaled"))] {
        hub.create(&workload);
    }
    cluster.kubectl("rollout restart deployment/restarted");
    cluster.kubectl("scale deployment/scaled deployment/calm --replicas=0");
    cluster.api.create(&with_pod(deployment("adopted"), json!({"affinity": {}})));
    hub.put(&merged(deployment("adopted"), json!({"metadata": {"labels": {"karmada.io/managed": "true"}}})));
    let job = json!({"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]}}}});
    let spec = json!({"schedule": "@daily", "jobTemplate": job});
    let nightly = hub
        .create(&json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}));
    cluster.api.patch(&path_of(&nightly), json!({"spec": {"suspend": true}}));

    assert_has(doctor(&release, &["--namespace=kube-public"]).success(), &["not proven", "no object would restart"]);
    let healthy = doctor(&release, &["--as", KARMADA]).success();
    println!("{healthy}");
    assert_has(
        &healthy,
        &["2 pods are ready", "it matches the caBundle", "karmada-member1 is a syncer", "was reviewed and patched"],
    );
    assert_has(
        &healthy,
        &[
            "default/restarted would restart (restart-stamps)",
            "default/scaled would rescale (replicas)",
            "default/adopted would restart (empty-structs)",
            "CronJob default/nightly would lose local values (suspend)",
            "policies: 1 in force",
        ],
    );
    assert!(!healthy.contains("calm") && !healthy.contains("can go unchecked"));
    cluster.forbid_unless(&nightly, "!request.userInfo.username.endsWith(':kube-retain')");
    assert_has(doctor(&release, &[]).success(), &["those of cronjobs can go unchecked", "exemptions"]);

    join("fleet");
    let stranger = "system:serviceaccount:fleet:karmada-member1";
    let leases = object("coordination.k8s.io/v1", "Lease", json!({}));
    cluster.kubectl_apply(&policy("leases", &leases, json!({"rules": [{"path": "spec"}]}))).success();
    let annotation = json!({"metadata": {"annotations": {"kube-retain.dev/keep": "data"}}});
    hub.create(&merged(config_map("settings", json!({})), annotation));
    let fails_closed = r#"[{"op":"replace","path":"/webhooks/1/failurePolicy","value":"Fail"}]"#;
    cluster.kubectl(&format!("patch mutatingwebhookconfiguration kube-retain --type=json --patch={fails_closed}"));
    let misnamed = wait_for("the status", || {
        Some(doctor(&release, &["--as", stranger]).ending_with(1))
            .filter(|text| text.contains("leases is not in force"))
    });
    assert_has(
        misnamed,
        &[
            "was not reviewed",
            &format!("--set 'syncers.users={{{stranger}}}'"),
            "never registered",
            "the one on ConfigMap default/settings has no effect",
            "resources: [configmaps]",
            "local.kube-retain.dev fails closed",
            "5 checks failed",
        ],
    );

    release.node().is_down = true;
    wait_until("the outage", || doctor(&release, &[]).out.contains("no pod is ready"));
    cluster.api.patch(
        SECRET,
        json!({"stringData": {"tls.crt": std::fs::read_to_string(cluster.folder.path("apiserver.crt")).unwrap()}}),
    );
    assert_has(
        doctor(&release, &["--as", KARMADA]).ending_with(1),
        &["does not verify against the caBundle", "failed calling webhook"],
    );
}

/// The API server here knows Karmada's kind and has no cluster proxy, so its members cannot be reached.
#[test]
fn on_a_hub_doctor_points_to_the_fleet_and_names_every_member_that_it_cannot_reach() {
    let hub = Cluster::start("");
    hub.install_custom_kind("cluster.karmada.io", "v1alpha1", "Cluster");
    let doctor = |flags: &[&str]| run(hub.tool(BINARY).arg("doctor").args(flags), "");
    assert_has(doctor(&[]).ending_with(1), &["this is a Karmada hub", "kube-retain doctor --fleet"]);
    assert_has(doctor(&["--fleet"]).success(), &["the hub has none"]);
    assert_has(hub.kube_retain("status").ending_with(2), &["this is a Karmada hub", "--fleet"]);
    assert_has(hub.kube_retain("release deployment/web").ending_with(2), &["this is a Karmada hub", "--fleet"]);

    for name in ["east", "west"] {
        hub.api.create(&json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name}, "spec": {}}));
    }
    assert_has(
        doctor(&["--fleet"]).ending_with(1),
        &["east connection: not checked", "describe clusters.cluster.karmada.io west", "2 checks failed"],
    );
}

#[test]
fn doctor_finds_mistyped_paths_baselines_under_another_key_and_syncers_that_are_off() {
    let mut release = Release::prepare("helm4", &[]);
    let examples = std::fs::read_dir(project("examples/policies")).unwrap();
    let examples = Vec::from_iter(examples.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
    release.upgrade(json!({"policies": examples, "syncers": {"karmada": false, "flux": true}}));
    let cluster = &release.cluster;
    let paths = [
        "spec.template.spec.container[*].resources",
        "spec.template.spec.containers.image",
        "spec.replicas.count",
        "spec.template.spec.wormholes",
        "spec.template.spec.containers[?@.name=='app']['env','args']",
        "/spec/template/spec/containers/0/resources/limits/cpu",
        "metadata.labels.anything",
    ];
    let rules = json!({"rules": paths.map(|path| json!({"path": path}))});
    cluster.kubectl_apply(&policy("typos", &deployment(""), rules)).success();
    cluster.kubectl("create namespace argocd");
    cluster.kubectl("--namespace=argocd create serviceaccount argocd-application-controller");
    let baseline = json!({"v": 2, "object": 1, "key": "hmac256~another", "rules": [], "hub": {}}).to_string();
    let restored = json!({"metadata": {"name": "restored", "annotations": {BASELINE: baseline}}});
    // The webhook would take a baseline off an object that a person updates, but is sent no person's creation.
    cluster.api.create(&object("v1", "Secret", restored));

    let findings = wait_for("the Secrets to be registered", || {
        let findings: Value = cluster.kube_retain("doctor -o json").ending_with(1).parse().unwrap();
        Some(findings).filter(|all| all.to_string().contains("baseline key"))
    });
    assert_has(cluster.kube_retain("doctor -o yaml").ending_with(1), &["- check: ", "  result: failure"]);
    let of = |check: &str| {
        let own = list(&findings).iter().filter(|finding| finding["check"] == check);
        Vec::from_iter(own.map(|one| format!("{} {} {}", one["result"], one["message"], one["advice"])))
    };
    let [misspelt, in_a_list, in_a_scalar, unknown] = &of("paths")[..] else { panic!("{findings:#}") };
    assert_has(misspelt, &["failure", "container[*].resources in the policy typos", "Did you mean containers?"]);
    assert_has(in_a_list, &["failure", "Write [*]"]);
    assert_has(in_a_scalar, &["failure", "no parts"]);
    assert_has(unknown, &["note", "no field wormholes"]);
    assert_has(of("baseline key").concat(), &["1 Secret", "default/restored"]);
    let syncers = of("syncers").concat();
    assert_has(&syncers, &["syncers.flux is on", "syncers.argocd=true"]);
    assert!(!syncers.to_lowercase().contains("karmada"), "{syncers}");
    assert_has(
        cluster.kube_retain(&format!("--kubeconfig {} version", cluster.kubeconfig)).success(),
        &["image: kube-retain:"],
    );
}
