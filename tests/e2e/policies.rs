//! RetentionPolicies and autoscalers in the cluster.

use serde_json::{Value, json};

use crate::support::*;

fn ready_condition(cluster: &Cluster, name: &str, reason: &str) -> String {
    cluster.api.ready_message(&format!("{POLICIES}/{name}"), reason)
}

#[test]
fn a_policy_that_is_applied_changed_and_deleted_with_kubectl_takes_effect_on_every_replica() {
    let map = |data| config_map("settings", data);
    let keeping = |name, path: &str| policy(name, &map(json!({})), json!({"rules": [{"path": path}]}));
    let mut release = Release::install("helm3", json!({}));
    release.cluster.kubectl_apply(&keeping("live", "data.a")).success();
    release.upgrade(json!({"policies": [keeping("from-values", "data.c")]}));
    ready_condition(&release.cluster, "live", "InForce");
    assert_has(release.cluster.kubectl("get retentionpolicies"), &["TARGETS", "ConfigMap", "Enforce", "InForce"]);

    let cluster = &release.cluster;
    let local = map(json!({"a": "1", "b": "1", "c": "1"}));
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
        let bundle = release.ca_bundle();
        let pods = Vec::from_iter(release.node().pods.values().map(|pod| pod.webhook));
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
    let write = review(&config_map("c", json!({})), &map);
    let broken = policy("broken", &map, json!({"lua": "function Retain("}));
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
fn a_policy_says_which_of_its_targets_it_cannot_reach() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]);
    cluster.kubectl(&format!("apply -f {}", project("examples/policies/suspend.yaml")));
    assert_has(ready_condition(&cluster, "suspend", "InForce"), &["does not serve Kustomization, HelmRelease"]);

    let exempt = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"});
    cluster.kubectl_apply(&policy("ca-bundle", &exempt, script(""))).success();
    let why = "Kubernetes never sends a ValidatingWebhookConfiguration to a webhook";
    assert_has(ready_condition(&cluster, "ca-bundle", "NeverSent"), &[why]);
    wait_until("the warning", || webhook.process.log().contains(why));
}

#[test]
fn a_script_that_ran_out_of_time_while_loading_is_tried_again() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    let _webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]);
    // To the replica this is like being paused: the same script that does not finish now does so later.
    let later = jiff::Timestamp::now().as_second() + 6;
    let lua = format!("while os.time() < {later} do end function Retain(d, o) return d end");
    cluster.kubectl_apply(&policy("paused", &deployment(""), json!({"lua": lua}))).success();
    assert_has(ready_condition(&cluster, "paused", "InForce"), &["in force"]);
}

#[test]
fn a_404_from_an_api_server_that_is_not_ready_makes_no_replica_ready() {
    // While it shuts down it fails /readyz and goes on answering, as it does while it starts.
    let mut cluster = Cluster::start_with("", &["--shutdown-delay-duration=10m"]);
    let mut webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]);
    let ask = |path| cluster.api.send("GET", path, &Value::Null).unwrap();
    let failed_checks = || -> u32 {
        let metrics = ask("/metrics").body;
        let is_failed_check =
            |line: &&str| line.starts_with(r#"apiserver_request_total{code="500""#) && line.contains("readyz");
        metrics
            .lines()
            .filter(is_failed_check)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
            .sum()
    };
    cluster.apiserver.terminate();
    wait_until("the shutdown", || ask("/readyz").status == 500);
    let before = failed_checks();
    webhook.restart();
    wait_until("three lists each of policies and holds", || failed_checks() >= before + 6);
    let answer = webhook.post(&recorded("restart"));
    assert_eq!((answer.status, answer.body.trim()), (503, "not ready: waiting for holds, policies"));

    cluster.restart_apiserver();
    webhook.wait_until_ready();
}

#[test]
fn an_autoscalers_target_keeps_its_replicas_for_as_long_as_it_is_one() {
    let cluster = Cluster::start_with("", &["--feature-gates=HPAScaleToZero=true"]);
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig, "--retain-autoscaled"]);
    let scaled = |name, replicas| {
        merged(deployment(name), json!({"metadata": {"namespace": "default"}, "spec": {"replicas": replicas}}))
    };
    let keeps = |name, replicas| {
        webhook.patch(&review(&scaled(name, 2), &scaled(name, replicas))).contains(r#""/spec/replicas""#)
    };
    let kedas = json!([{"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "queue", "uid": "1"}]);
    let backlog = json!({"metric": {"name": "backlog"}, "target": {"type": "Value", "value": "1"}});
    for (name, particulars) in [
        ("web", json!({})),
        ("queue", json!({"metadata": {"ownerReferences": kedas}})),
        ("idle", json!({"spec": {"minReplicas": 0, "metrics": [{"type": "External", "external": backlog}]}})),
    ] {
        let autoscaler = json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name},
            "spec": {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}},
        });
        cluster.api.create(&merged(autoscaler, particulars));
        wait_until("the autoscaler", || keeps(name, 7));
    }
    assert_eq!([keeps("web", 0), keeps("queue", 0), keeps("idle", 0), keeps("other", 7)], [false, true, true, false]);
    cluster.kubectl("delete horizontalpodautoscaler web");
    wait_until("its deletion", || !keeps("web", 7));

    // KEDA comes later than the replica, and a paused ScaledObject has no autoscaler.
    cluster.install_custom_kind("keda.sh", "v1alpha1", "ScaledObject");
    cluster.api.create(&json!({
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "night", "annotations": {"autoscaling.keda.sh/paused-replicas": "0"}},
        "spec": {"scaleTargetRef": {"name": "batch"}},
    }));
    wait_until("the pause", || keeps("batch", 0));
    cluster.kubectl("annotate scaledobject night autoscaling.keda.sh/paused-replicas-");
    wait_until("its end", || !keeps("batch", 0));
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
            // A replica asks now and then whether KEDA has been installed.
            let recurs = ["events", "scaledobjects"].iter().any(|&resource| entry["objectRef"]["resource"] == resource);
            entry["userAgent"].to_string().contains("kube-retain/") && !recurs && entry["requestURI"] != "/readyz"
        });
        // A watch starts anew every 25 seconds.
        let mut watched = std::collections::HashSet::new();
        let ours = ours.filter(|entry| entry["verb"] != "watch" || watched.insert(entry["objectRef"].to_string()));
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
    let cluster = &release.cluster;
    let hub = release.cluster.api.karmada();
    cluster.wait_until_reviewed(&hub);
    cluster.kubectl(&format!("apply -f {}", project("examples/policies/right-sizing.yaml")));
    ready_condition(cluster, "right-sizing", "InForce");
    // One for the policy's status, and one to register its kind.
    wait_until("discovery", || requests().iter().filter(|request| *request == "get /apis/apps/v1").count() == 2);
    let at_start = requests();
    assert!((10..=30).contains(&at_start.len()), "{at_start:#?}");
    assert_eq!(
        Vec::from_iter(
            at_start.iter().filter(|request| request.matches('/').count() <= 3 && !request.contains("secrets"))
        ),
        ["get /apis/apps/v1"; 2]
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
    let by_explain = requests().split_off(at_start.len());
    let is_discovery = |request: &&String| request.matches('/').count() <= 3;
    assert_eq!(Vec::from_iter(by_explain.iter().filter(is_discovery)), ["get /apis/apps/v1"]);
    assert!(by_explain.len() <= 8, "{by_explain:#?}");
}
