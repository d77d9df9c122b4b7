//! What the chart renders, and what a real API server makes of it.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn container(objects: &[Value]) -> &Value {
    &of_kind(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]
}

fn mutating_webhooks(objects: &[Value]) -> &[Value] {
    list(&of_kind(objects, "MutatingWebhookConfiguration")["webhooks"])
}

#[test]
fn the_render_is_the_same_every_time_and_with_either_helm() {
    for values in [json!({}), every_feature()] {
        let text = |helm| helm_template(helm, "retain-system", &values).success();
        assert_eq!(text("helm4"), text("helm4"));
        let [three, four] = ["helm3", "helm4"].map(|helm| serde_saphyr::from_multiple::<Value>(&text(helm)).unwrap());
        assert!(three.len() == four.len() && three.iter().all(|object| four.contains(object)));
    }
}

#[test]
fn the_image_has_the_crates_version() {
    assert_eq!(container(&render(json!({})))["image"], concat!("kube-retain:", env!("CARGO_PKG_VERSION")));
}

#[test]
fn values_that_cannot_work_are_refused_with_the_reason() {
    let hub = json!({"karmada": {"hub": true}});
    for (namespace, values, reason) in [
        ("retain-system", json!({"replicaCount": 3}), "replicaCount"),
        ("retain-system", json!({"webhook": {"failurePolicy": "fail"}}), "failurePolicy"),
        ("retain-system", json!({"syncers": {"karmada": false}}), "no write would be reviewed"),
        ("retain-system", json!({"hostNetwork": true}), "10250 is the kubelet's"),
        (
            "retain-system",
            json!({"certificates": {"source": "existingSecret", "secretName": "x"}}),
            "needs certificates.caBundle",
        ),
        ("retain-system", json!({"image": {"repository": "example.com:5000/x:1.0"}}), "repository"),
        ("retain-system", json!({"certificates": {"caLifetime": "2160h"}}), "at least twice"),
        ("retain-system", json!({"certificates": {"source": "certManager", "lifetime": "59m"}}), "1h or more"),
        ("retain-system", json!({"checkMerges": null}), "upgrade with --reset-then-reuse-values"),
        ("retain-system", json!({"maxHold": "a day"}), "maxHold"),
        ("retain-system", json!({"policies": ["policy.yaml"]}), "policies"),
        ("retain-system", json!({"karmada": {"clusterAffinity": {"clusterName": "a"}}}), "clusterName"),
        ("kube-retain", hub.clone(), "Karmada does not propagate the namespace kube-retain"),
        ("karmada-system", hub.clone(), "does not propagate"),
        ("karmada-es-member1", hub, "does not propagate"),
    ] {
        assert_has(helm_template("helm4", namespace, &values).ending_with(1), &[reason]);
    }
}

#[test]
fn only_retention_fails_closed_and_not_in_audit_mode() {
    for (mode, failure_policy) in [("enforce", "Fail"), ("audit", "Ignore")] {
        let objects = render(json!({"mode": mode, "syncers": {"argocd": true}}));
        for entry in mutating_webhooks(&objects) {
            let retains = entry["name"].as_str().unwrap().starts_with("retain.");
            let timeout = if entry["name"].as_str().unwrap().starts_with("local.") { 1 } else { 3 };
            let expected = json!({"failurePolicy": if retains { failure_policy } else { "Ignore" }, "timeoutSeconds": timeout, "reinvocationPolicy": "Never"});
            assert!(includes(entry, &expected), "{entry}");
        }
    }
}

#[test]
fn values_become_flags_and_entries() {
    let objects = render(json!({"baseline": false, "maxHold": "72h", "syncers": {"flux": true}}));
    let flags = container(&objects)["args"].to_string();
    assert_has(&flags, &["--no-baseline", "--max-hold=72h", "--syncer=flux", "--syncer=karmada"]);
    assert!(!flags.contains("baseline-key") && !flags.contains("argocd"), "{flags}");
    let names =
        mutating_webhooks(&objects).iter().map(|entry| entry["name"].as_str().unwrap().replace(".kube-retain.dev", ""));
    assert_eq!(
        Vec::from_iter(names),
        [
            "retain",
            "local",
            "overrides",
            "deletes",
            "retain.registered",
            "local.registered",
            "overrides.registered",
            "deletes.registered"
        ]
    );
}

#[test]
fn audit_mode_is_also_sent_the_usual_kinds_and_knows_which_enforcing_would_not_be() {
    let services = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"]});
    for (mode, is_added) in [("audit", true), ("enforce", false)] {
        let objects = render(json!({"mode": mode, "webhook": {"extraRules": [services]}}));
        let (rules, flags) =
            (mutating_webhooks(&objects)[0]["rules"].to_string(), container(&objects)["args"].to_string());
        assert_eq!((rules.contains("cronjobs"), rules.matches("services").count()), (is_added, 1), "{rules}");
        for (kind, is_flagged) in [("CronJob.batch", is_added), ("ConfigMap", is_added), ("Service", false)] {
            assert_eq!(flags.contains(&format!(r#""--audit-only-kind={kind}""#)), is_flagged, "{flags}");
        }
    }
}

#[test]
fn the_pods_stay_out_of_service_meshes_unless_the_values_say_otherwise() {
    let metadata = |values| of_kind(&render(values), "Deployment")["spec"]["template"]["metadata"].clone();
    let outside =
        json!({"labels": {"sidecar.istio.io/inject": "false"}, "annotations": {"linkerd.io/inject": "disabled"}});
    assert!(includes(&metadata(json!({})), &outside));
    let inside =
        json!({"labels": {"sidecar.istio.io/inject": "true"}, "annotations": {"linkerd.io/inject": "enabled"}});
    assert!(includes(
        &metadata(json!({"podLabels": inside["labels"], "podAnnotations": inside["annotations"]})),
        &inside
    ));
}

/// One release serves all three checks, because installing it takes most of their time.
#[test]
fn the_api_server_sends_only_the_writes_that_matter_and_rbac_is_narrow() {
    let syncers = json!({"argocd": true, "users": [ODD_USER, "ci.*"], "managers": ["tool-*"]});
    let values =
        json!({"replicas": 1, "syncers": syncers, "retainAutoscaled": true, "networkPolicy": {"enabled": true}});
    let release = Release::install("helm3", values);
    assert_both_sides_agree_on_who_is_a_syncer(&release);
    assert_creations_and_local_updates_of_synced_objects_are_reviewed_once(&release);
    assert_rbac_is_narrow(&release.cluster);
}

/// It has what is special in a glob, a regular expression, CEL, YAML and a container's arguments.
const ODD_USER: &str = r#"CN=o'b",O=\(a|b)+$(POD_IP) <?"#;

fn assert_both_sides_agree_on_who_is_a_syncer(release: &Release) {
    let api = &release.cluster.api;
    api.create(&merged(deployment("web"), restart_patch(STAMP)));
    for (user, query, is_syncer) in [
        (ODD_USER.replace('?', "!").as_str(), "", true),
        ("ci.eu", "", true),
        ("system:serviceaccount:argocd:argocd-application-controller", "", true),
        ("anyone", "&fieldManager=tool-x", true),
        ("anyone", "&fieldManager=my-tool-x", false),
        ("anyone", "&fieldManager=karmada-controller-manager", false),
        ("cider", "", false),
        (&format!("x{KARMADA}"), "", false),
    ] {
        let path = format!("{}?dryRun=All{query}", path_of(&deployment("web")));
        let result = api.as_user(user, "test").send("PUT", &path, &deployment("web")).unwrap().json();
        assert_eq!(stamp_of(&result).is_string(), is_syncer, "{user}{query}");
    }
    assert_eq!(release.metric(&["reviews_total", r#"writer="local""#]), 0.0);
}

fn assert_creations_and_local_updates_of_synced_objects_are_reviewed_once(release: &Release) {
    let local = &release.cluster.api;
    let hub = &release.cluster.api.karmada();
    let annotations = |annotations: Value| json!({"metadata": {"annotations": annotations}});
    // No controller writes to a StatefulSet here, so each review is one of this test's.
    let workload = |name| merged(deployment(name), json!({"kind": "StatefulSet"}));
    let reviews = || release.metric(&["reviews_total", "StatefulSet"]);

    let bare = workload("bare");
    let covered = merged(workload("covered"), annotations(json!({BASELINE: "old"})));
    local.create(&bare);
    local.create(&covered);
    assert_eq!(reviews(), 0.0);
    hub.create(&workload("from-the-hub"));
    assert_eq!(reviews(), 1.0);

    for (writer, object, change, expected_reviews) in [
        (local, &bare, json!({"other": "x"}), 0.0),
        (local, &covered, json!({"other": "x"}), 1.0),
        (local, &workload("from-the-hub"), json!({"other": "x"}), 1.0),
        (local, &bare, json!({BASELINE: ""}), 1.0),
        (local, &covered, json!({BASELINE: "new"}), 1.0),
        (local, &covered, json!({BASELINE: null, "other": "x"}), 1.0),
        (local, &covered, Value::Null, 1.0),
        // The first webhook takes this one, and the second must not take it again.
        (hub, &covered, json!({BASELINE: "new"}), 1.0),
    ] {
        let before = reviews();
        let path = format!("{}?dryRun=All", path_of(object));
        writer.send("PATCH", &path, &annotations(change.clone())).unwrap().json();
        assert_eq!(reviews() - before, expected_reviews, "{change} on {}", object["metadata"]["name"]);
    }
}

fn assert_rbac_is_narrow(cluster: &Cluster) {
    cluster.kubectl("create clusterrolebinding on-call --clusterrole=kube-retain-hold --user=on-call");
    cluster.kubectl("--namespace=retain-system create rolebinding team --clusterrole=view --user=team");
    for (user, action, is_allowed) in [
        ("team", "list retentionreports", true),
        ("team", "delete retentionreports", false),
        ("stranger", "list retentionreports", false),
        ("stranger", "list retentionpolicies", true),
        ("stranger", "get deployment/kube-retain", true),
        ("stranger", "list deployments", false),
        ("stranger", "get configmap/other", false),
        (REPLICA, "patch secret/kube-retain-tls", true),
        (REPLICA, "patch secret/kube-retain-baseline-key", true),
        (REPLICA, "get secret/other", false),
        (REPLICA, "list secrets", false),
        (REPLICA, "create secrets", false),
        (REPLICA, "patch mutatingwebhookconfigurations/other", false),
        (REPLICA, "patch deployments", false),
        ("on-call", "get mutatingwebhookconfigurations/kube-retain", true),
        ("on-call", "patch mutatingwebhookconfigurations/kube-retain", false),
        ("on-call", "create retentionpolicies", false),
    ] {
        let words = format!("auth can-i --namespace=retain-system --as={user} {action}");
        let answer = run(cluster.tool("kubectl").args(words.split(' ')), "");
        assert_eq!(answer.out.trim() == "yes", is_allowed, "{user}: {action}");
    }
    // `can-i` takes only installed kinds by name, and KEDA's is not.
    for (user, resource, verbs) in [
        (REPLICA, "retentionholds.kube-retain.dev", "[list watch]"),
        (REPLICA, "retentionholds.kube-retain.dev/status", "[patch]"),
        (REPLICA, "scaledobjects.keda.sh", "[list watch]"),
        ("on-call", "retentionholds.kube-retain.dev", "[get list watch create update patch delete]"),
    ] {
        let table = cluster.kubectl(&format!("auth can-i --list --as={user}"));
        let row = table.lines().find(|row| row.split(' ').next() == Some(resource));
        assert!(row.is_some_and(|row| row.ends_with(verbs)), "{user}: {resource}\n{table}");
    }
}

#[test]
fn an_existing_secret_and_a_client_ca_work_with_the_real_api_server() {
    let folder = Folder::new();
    let [certificate, key, ca] = folder.certificate("tls", HOST);
    let [client, client_key, client_ca] = folder.certificate("client", "apiserver");
    let user = json!({"name": "*", "user": {"client-certificate": client, "client-key": client_key}});
    let identity = folder.write("identity", json!({"apiVersion": "v1", "kind": "Config", "users": [user]}).to_string());
    let plugin = json!({
        "name": "MutatingAdmissionWebhook",
        "configuration": {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "WebhookAdmissionConfiguration",
            "kubeConfigFile": identity,
        },
    });
    let admission =
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [plugin]});
    let admission = folder.write("admission", admission.to_string());

    let mut release = Release::prepare("helm4", &["--admission-control-config-file", &admission]);
    release
        .cluster
        .kubectl(&format!("--namespace=retain-system create secret tls mine --cert={certificate} --key={key}"));
    let [ca, client_ca] = [ca, client_ca].map(|file| fs::read_to_string(file).unwrap());
    release.upgrade(json!({
        "replicas": 1,
        "certificates": {"source": "existingSecret", "secretName": "mine", "caBundle": ca, "clientCA": client_ca},
    }));
    release.cluster.wait_until_reviewed(&release.cluster.api.karmada());
    assert_has(run(release.cluster.tool(BINARY).arg("doctor"), "").success(), &["it matches the caBundle"]);
}
