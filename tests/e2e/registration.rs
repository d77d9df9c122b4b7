//! Kinds that register themselves, and the right to try updates of them, on a real release.

use serde_json::{Value, json};

use crate::support::*;

fn registered(cluster: &Cluster) -> String {
    let configuration = cluster.api.get(CONFIGURATION);
    let entry =
        list(&configuration["webhooks"]).iter().find(|entry| entry["name"] == "retain.registered.kube-retain.dev");
    entry.unwrap()["rules"].to_string()
}

fn enforce(cluster: &Cluster, policy: &Value, state: &str) -> String {
    cluster.kubectl_apply(policy).success();
    cluster.api.ready_message(&format!("{POLICIES}/{}", policy["metadata"]["name"].as_str().unwrap()), state)
}

fn a_policy_is_enough(release: &mut Release) {
    let cluster = &release.cluster;
    let sync = |cluster: &Cluster, a: &str| {
        Style::Update.sync(&cluster.api, &config_map("settings", json!({"a": a, "b": "1"}))).unwrap().json()["data"]
            .take()
    };
    sync(cluster, "1");
    enforce(cluster, &policy("settings", &config_map("", json!({})), json!({"rules": [{"path": "data"}]})), "InForce");
    // The object has no baseline yet, so this update has to give it one.
    cluster.api.patch(&path_of(&config_map("settings", json!({}))), json!({"data": {"b": null}}));
    assert_eq!(sync(cluster, "2"), json!({"a": "2"}));

    let before = registered(cluster);
    release.upgrade(
        json!({"webhook": {"extraRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}]}}),
    );
    assert_eq!(registered(&release.cluster), before, "the upgrade dropped a kind");
    let reviews = || release.metric(&["reviews_total", "ConfigMap", r#"writer="syncer""#]);
    let earlier = reviews();
    assert_eq!(sync(&release.cluster, "3"), json!({"a": "3"}));
    assert_eq!(reviews() - earlier, 1.0, "the write was reviewed twice");
}

#[test]
fn under_helm_3_a_policy_registers_its_kind_which_comes_and_goes_with_it() {
    let mut release = Release::install("helm3", json!({}));
    a_policy_is_enough(&mut release);
    let cluster = &release.cluster;
    let any = json!({"rules": [{"path": "spec"}]});
    assert_has(
        enforce(
            cluster,
            &policy("leases", &object("coordination.k8s.io/v1", "Lease", json!({})), any.clone()),
            "NeverRegistered",
        ),
        &["lock the cluster out"],
    );

    let autoscalers = |version| {
        policy(version, &object(&format!("autoscaling/{version}"), "HorizontalPodAutoscaler", json!({})), any.clone())
    };
    enforce(cluster, &autoscalers("v2"), "InForce");
    assert_has(enforce(cluster, &autoscalers("v1"), "NotCovered"), &["in another version"]);
    cluster.kubectl("delete retentionpolicy v2");
    enforce(cluster, &autoscalers("v1"), "InForce");

    let gadgets = policy("gadgets", &object("example.com/v1", "Gadget", json!({})), any);
    enforce(cluster, &gadgets, "UnknownKind");
    cluster.install_kind("example.com", "v1", "Gadget", gadget_schema());
    enforce(cluster, &gadgets, "InForce");
    assert!(registered(cluster).contains("gadgets") && !registered(cluster).contains("leases"));
    assert_has(cluster.kube_retain("doctor").ending_with(1), &["checks those of", "not those of gadgets"]);

    cluster.kubectl("create clusterrole gadgets --verb=update --resource=gadgets.example.com");
    cluster.kubectl("label clusterrole gadgets kube-retain.dev/aggregate-to-checks=kube-retain");
    wait_until("the aggregated role", || !cluster.kube_retain("doctor").out.contains("not those of"));
    cluster.kubectl("delete retentionpolicy gadgets");
    wait_until("the kind to go", || !registered(cluster).contains("gadgets"));

    cluster.kubectl(&format!("apply -f {}", project("examples/policies")));
    wait_until("every example whose kind is installed", || {
        let states = cluster.kubectl("get retentionpolicies --no-headers");
        let cannot_apply = ["canary-weights", "switched-off-triggers", "tuned-alerts", "leases"];
        states.lines().all(|row| row.contains("InForce") || cannot_apply.iter().any(|name| row.starts_with(name)))
    });
}

#[test]
fn under_helm_4_too_and_the_replicas_can_try_updates_but_make_none() {
    let secrets = json!({"apiGroups": ["", "rbac.authorization.k8s.io"], "apiVersions": ["v1"], "resources": ["secrets", "roles", "serviceaccounts"]});
    let mut release = Release::install("helm4", json!({"webhook": {"extraRules": [secrets]}}));
    let cluster = &release.cluster;
    for (resource, is_allowed) in [("serviceaccounts", "yes"), ("secrets", "no"), ("roles", "no")] {
        let answer = run(cluster.tool("kubectl").args(["auth", "can-i", "update", resource, "--as", REPLICA]), "");
        assert_eq!(answer.out.trim(), is_allowed, "{resource}");
    }
    cluster.api.create(&deployment("web"));
    let replace = |cluster: &Cluster, dry_run: &str| {
        run(
            cluster.tool("kubectl").args(["replace", "-f", "-", "--as", REPLICA, dry_run]),
            deployment("web").to_string(),
        )
    };
    // As an administrator might by mistake. The guard holds whatever RBAC allows.
    cluster.kubectl(&format!("create clusterrolebinding too-much --clusterrole=admin --user={REPLICA}"));
    wait_until("the right", || replace(cluster, "--dry-run=server").code == Some(0));
    for words in [
        "delete deployment web",
        "create configmap new",
        "annotate deployment web a=b",
        "-n retain-system create secret generic new",
    ] {
        let refused = run(cluster.tool("kubectl").args(words.split(' ')).args(["--as", REPLICA]), "");
        assert_has(refused.ending_with(1), &["may only try a write as a dry run"]);
    }
    cluster.kubectl("delete clusterrolebinding too-much");
    cluster.kubectl("delete validatingadmissionpolicybinding kube-retain");
    assert_has(cluster.kube_retain("doctor").ending_with(1), &["for real"]);

    a_policy_is_enough(&mut release);
    release.uninstall();
    assert_eq!(
        release.cluster.kubectl(
            "get clusterrolebindings,validatingadmissionpolicies -l app.kubernetes.io/name=kube-retain -o name"
        ),
        ""
    );
}

#[test]
fn the_right_to_update_is_never_rendered_without_its_guard() {
    for (version, values, is_checked) in [
        ("1.30.0", "checkMerges=true", true),
        ("1.29.4", "checkMerges=true", false),
        ("1.34.3", "checkMerges=false", false),
    ] {
        let words = [
            "template",
            "kube-retain",
            &project("charts/kube-retain"),
            "--kube-version",
            version,
            "--set",
            values,
            "--set=karmada.hub=true",
        ];
        let text = run(std::process::Command::new("helm4").args(words), "").success();
        let parts = ["verbs: [update]", "\nkind: ValidatingAdmissionPolicyBinding"];
        assert_eq!(
            (parts.map(|part| text.contains(part)), text.contains("--no-check-merges")),
            ([is_checked; 2], !is_checked),
            "{version} {values}"
        );
    }
}
