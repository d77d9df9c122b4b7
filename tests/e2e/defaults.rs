//! What a real API server fills in is never local, and never in a baseline.

use serde_json::{Value, json};

use crate::support::*;

/// Each leaves out every field that has a default, and has every part that brings more defaults with it.
fn manifests() -> Vec<Value> {
    let http = json!({"httpGet": {"port": 80}});
    let own_name = json!({"fieldPath": "metadata.name"});
    let app = json!({
        "name": "app", "image": "app:1", "ports": [{"containerPort": 80}],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": own_name}}, {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}],
        "livenessProbe": http, "readinessProbe": {"grpc": {"port": 81}}, "lifecycle": {"preStop": http},
    });
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let volumes = json!([
        {"name": "a", "configMap": {"name": "a"}}, {"name": "b", "secret": {"secretName": "b"}}, {"name": "c", "hostPath": {"path": "/c"}},
        {"name": "d", "downwardAPI": {"items": [{"path": "name", "fieldRef": own_name}]}},
        {"name": "e", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
        {"name": "f", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
    ]);
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [app, {"name": "latest", "image": "agent"}], "volumes": volumes}});
    let pods = json!({"selector": {"matchLabels": labels}, "template": template});
    let job = json!({"template": merged(template.clone(), json!({"spec": {"restartPolicy": "Never"}}))});
    let claims = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let with_spec = |api_version, kind, spec: Value| object(api_version, kind, json!({"spec": spec}));
    vec![
        with_spec("apps/v1", "Deployment", pods.clone()),
        with_spec("apps/v1", "DaemonSet", pods.clone()),
        with_spec("apps/v1", "StatefulSet", merged(pods, claims)),
        with_spec("batch/v1", "CronJob", json!({"schedule": "@daily", "jobTemplate": {"spec": job}})),
        with_spec("batch/v1", "Job", job),
        with_spec(
            "v1",
            "Service",
            json!({"type": "LoadBalancer", "sessionAffinity": "ClientIP", "selector": labels, "ports": [{"port": 80}]}),
        ),
        with_spec("v1", "PersistentVolumeClaim", claim),
        with_spec("networking.k8s.io/v1", "Ingress", json!({"defaultBackend": backend})),
        with_spec("networking.k8s.io/v1", "NetworkPolicy", json!({"egress": [{"ports": [{"port": 53}]}]})),
        with_spec(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            json!({"scaleTargetRef": target, "maxReplicas": 3, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 60}}}),
        ),
        with_spec("policy/v1", "PodDisruptionBudget", json!({"minAvailable": 1, "selector": {"matchLabels": labels}})),
        object(
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            json!({"roleRef": {"kind": "Role", "name": "a"}, "subjects": [{"kind": "User", "name": "a"}]}),
        ),
    ]
}

#[test]
fn a_baseline_is_the_manifest_itself_however_that_is_written() {
    let cluster = Cluster::start_with("", &["--disable-admission-plugins=StorageObjectInUseProtection"]);
    let covered = ["spec", "roleRef", "subjects"];
    let rules =
        policy("all", &object("*", "*", json!({})), json!({"rules": covered.map(|path| json!({"path": path}))}));
    let policy = cluster.folder.write("policy.json", rules.to_string());
    let webhook = Webhook::start(&[PRESETS, "--policy", &policy]);
    cluster.register_for_all("kube-retain", webhook.address, &webhook.ca(), json!({}));
    cluster.wait_until_reviewed(&cluster.api.karmada());

    for manifest in manifests() {
        let kind = manifest["kind"].as_str().unwrap();
        let texts = Style::ALL.map(|style| {
            let text = style.sync(&cluster.api, &manifest).unwrap().json()["metadata"]["annotations"][BASELINE].take();
            assert_eq!(cluster.status(&format!("{kind}/any --policy {policy}")), [] as [Value; 0], "{kind}, {style:?}");
            cluster
                .api
                .send("DELETE", &path_of(&manifest), &json!({"propagationPolicy": "Background"}))
                .unwrap()
                .json();
            text
        });
        let baseline: Value = texts[0].as_str().unwrap().parse().unwrap();
        assert_eq!(
            baseline["hub"],
            merged(manifest.clone(), json!({"apiVersion": null, "kind": null, "metadata": null})),
            "{kind}"
        );
        assert!(texts.iter().all(|text| *text == texts[0]), "{kind}: {texts:#?}");
    }
}
