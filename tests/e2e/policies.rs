//! RetentionPolicies and autoscalers in the cluster.

use serde_json::{Value, json};

use crate::support::*;

fn ready_condition(cluster: &Cluster, name: &str, reason: &str) -> String {
    wait_for(reason, || {
        let policy = cluster.api.get(&format!("{POLICIES}/{name}"));
        let ready = &policy["status"]["conditions"][0];
        (ready["reason"] == reason && ready["observedGeneration"] == policy["metadata"]["generation"])
            .then(|| ready["message"].as_str().unwrap().to_owned())
    })
}

#[test]
fn a_policy_that_is_applied_changed_and_deleted_with_kubectl_takes_effect_on_every_replica() {
    let map = |data| config_map("settings", data);
    let keeping = |name, path: &str| policy(name, &map(json!({})), json!({"rules": [{"path": path}]}));
    let mut release = Release::install("helm3", json!({}));
    release.cluster.kubectl_apply(&keeping("live", "data.a")).success();
    let advice = ready_condition(&release.cluster, "live", "NotCovered");
    let rule: Value = serde_saphyr::from_str(&advice[advice.find('{').unwrap()..=advice.find('}').unwrap()]).unwrap();
    assert_has(advice, &["webhook.extraRules"]);
    release.upgrade(json!({"webhook": {"extraRules": [rule]}, "policies": [keeping("from-values", "data.c")]}));
    ready_condition(&release.cluster, "live", "InForce");
    assert_has(release.cluster.kubectl("get retentionpolicies"), &["TARGETS", "ConfigMap", "Enforce", "InForce"]);

    let (cluster, local) = (&release.cluster, map(json!({"a": "1", "b": "1", "c": "1"})));
    cluster.api.create(&local);
    let keeps = |expected: Value| {
        let dry_run = || {
            cluster
                .api
                .karmada()
                .send("PUT", &format!("{}?dryRun=All", path_of(&local)), &map(json!({})))
                .unwrap()
                .json()
        };
        wait_until("the policy", || dry_run()["data"] == expected);
        let (bundle, pods) = (release.ca_bundle(), Vec::from_iter(release.node().pods.values().map(|pod| pod.webhook)));
        for pod in pods {
            let answer = || Wire::connect(pod, HOST, &bundle).unwrap().post(&review(&map(json!({})), &local));
            wait_until("the other replica", || {
                ["a", "b"].iter().all(|key| answer().contains(&format!("data.{key}")) == expected[key].is_string())
            });
        }
    };
    keeps(json!({"a": "1", "c": "1"}));
    cluster.kubectl_apply(&keeping("live", "data.b")).success();
    keeps(json!({"b": "1", "c": "1"}));
    assert_has(
        cluster.kubectl_apply(&keeping("live", "data[")).ending_with(1),
        &["spec.rules[0].path: not a JSONPath"],
    );
    cluster.kubectl("delete retentionpolicy live");
    keeps(json!({"c": "1"}));

    cluster.kubectl(&format!("apply -f {}", project("examples/policies")));
    ready_condition(cluster, "canary-weights", "UnknownKind");
    release.uninstall();
    assert_has(cluster.kubectl("get retentionpolicies"), &["right-sizing"]);
}

#[test]
fn a_bad_policy_follows_its_on_error_and_known_policies_outlast_the_api_server() {
    let mut cluster = Cluster::start("");
    cluster.install_crd();
    let map = config_map("c", json!({"a": "1"}));
    let (write, broken) =
        (review(&config_map("c", json!({})), &map), policy("broken", &map, json!({"lua": "function Retain("})));
    cluster.kubectl_apply(&broken).success();
    cluster.kubectl_apply(&policy("good", &map, json!({"rules": [{"path": "data"}]}))).success();
    let mut webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]);
    assert_has(
        webhook.answer(&write)["status"].to_string(),
        &["policy broken: it is invalid: spec.lua: script line 1"],
    );
    assert_has(ready_condition(&cluster, "broken", "Invalid"), &["denies syncers' writes", "spec.lua"]);
    assert_has(webhook.patch(&recorded("restart")), &["restartedAt"]);
    cluster.kubectl_apply(&merged(broken, json!({"spec": {"onError": "Skip"}}))).success();
    wait_until("the skip", || webhook.answer(&write)["allowed"] == true);

    cluster.apiserver.kill();
    wait_until("the watch to fail", || webhook.process.log().contains("cannot watch"));
    assert_has(webhook.patch(&write), &["/data/a"]);
    webhook.restart();
    wait_for("a live process", || webhook.get("/healthz"));
    assert_eq!((webhook.get("/readyz"), webhook.post(&write).status), (None, 503));
    cluster.restart_apiserver();
    webhook.wait_until_ready();
    assert_has(webhook.patch(&write), &["/data/a"]);
}

#[test]
fn an_autoscalers_target_keeps_its_replicas_for_as_long_as_it_is_one() {
    let cluster = Cluster::start("");
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig, "--retain-autoscaled"]);
    let scaled = |name, replicas| {
        merged(deployment(name), json!({"metadata": {"namespace": "default"}, "spec": {"replicas": replicas}}))
    };
    let keeps = |name, replicas| !webhook.patch(&review(&scaled(name, 2), &scaled(name, replicas))).is_empty();
    let keda = json!([{"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "queue", "uid": "1"}]);
    for (name, owners) in [("web", json!([])), ("queue", keda)] {
        let spec =
            json!({"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}});
        cluster.api.create(&json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name, "ownerReferences": owners},
            "spec": spec,
        }));
        wait_until("the autoscaler", || keeps(name, 7));
    }
    assert_eq!([keeps("web", 0), keeps("queue", 0), keeps("other", 7)], [false, true, false]);
    cluster.kubectl("delete horizontalpodautoscaler web");
    wait_until("its deletion", || !keeps("web", 7));
}

#[test]
fn the_audit_log_shows_a_handful_of_requests_at_start_and_none_for_reviews() {
    let folder = Folder::new();
    let rule = "{level: Metadata, omitStages: [ResponseStarted, ResponseComplete]}";
    let rules = folder.write("audit.yaml", format!("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{rule}]"));
    let mut release =
        Release::prepare("helm4", &["--audit-policy-file", &rules, "--audit-log-path", &folder.path("audit.log")]);
    let requests = || {
        let log = std::fs::read_to_string(folder.path("audit.log")).unwrap();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let ours = entries.filter(|entry| {
            entry["userAgent"].to_string().contains("kube-retain/") && entry["objectRef"]["resource"] != "events"
        });
        ours.map(|entry| {
            format!(
                "{} {}",
                entry["verb"].as_str().unwrap(),
                entry["requestURI"].as_str().unwrap().split('?').next().unwrap()
            )
        })
        .collect::<Vec<_>>()
    };
    release.upgrade(json!({"replicas": 1, "retainAutoscaled": true}));
    let (cluster, hub) = (&release.cluster, release.cluster.api.karmada());
    cluster.wait_until_reviewed(&hub);
    cluster.kubectl(&format!("apply -f {}", project("examples/policies/right-sizing.yaml")));
    ready_condition(cluster, "right-sizing", "InForce");
    let at_start = requests();
    assert!((10..=22).contains(&at_start.len()), "{at_start:#?}");
    assert_eq!(
        Vec::from_iter(
            at_start.iter().filter(|request| request.matches('/').count() <= 3 && !request.contains("secrets"))
        ),
        ["get /apis/apps/v1"]
    );

    hub.create(&deployment("web"));
    cluster.kubectl("rollout restart deployment/web");
    assert!((0..50).all(|_| stamp_of(&hub.put(&deployment("web"))).is_string()));
    assert_eq!(requests(), at_start);

    let desired = folder.write("web.json", with_image(deployment("web"), "app:2").to_string());
    assert_has(
        run(cluster.tool(BINARY).args(["explain", "--desired", &desired]), "").success(),
        &["kept by restart-stamps"],
    );
    let by_explain =
        [format!("list {POLICIES}"), "get /apis/apps/v1".into(), format!("get {}", path_of(&deployment("web")))];
    assert_eq!(requests()[at_start.len()..], by_explain);
}
