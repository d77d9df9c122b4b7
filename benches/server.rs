//! The whole server: over TLS beside nginx, and through the API server beside a webhook that does no work.
//! Run it with `benches/run server`.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice, clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::time::Instant;

use base64::prelude::*;
use serde_json::{Value, json};
use support::*;

fn on_core(core: &str, program: &str) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", core, program]);
    command
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn rate(script: &str, address: SocketAddr) -> f64 {
    let output =
        run(on_core("1", "wrk").args(["-t1", "-c16", "-d2s", "-s", script, &format!("https://{address}/mutate")]), "")
            .success();
    assert!(!output.contains("Non-2xx") && !output.contains("Socket errors"), "{output}");
    output.split("Requests/sec:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

fn beside_nginx() {
    let folder = Folder::new();
    let floor = SocketAddr::from(([127, 0, 0, 1], free_port()));
    let [certificate, key, _] = folder.certificate("nginx", "localhost");
    let server = format!(
        "listen {floor} ssl; ssl_protocols TLSv1.3; ssl_certificate {certificate}; ssl_certificate_key {key}; return 200 ok;"
    );
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}
         http {{ access_log off; keepalive_requests 99999999; server {{ {server} }} }}"
    );
    let flags = ["-p", &folder.path(""), "-e", "error.log", "-c", &folder.write("nginx.conf", config)];
    let _nginx = Process::spawn(on_core("0", "nginx").args(flags), folder.path("nginx.log"));
    wait_for("nginx", || TcpStream::connect(floor).ok());

    let for_deployments = |name: &str, spec| folder.write(name, policy(name, &deployment(""), spec).to_string());
    let template = for_deployments("template", json!({"rules": [{"path": "spec.template"}]}));
    let lua = for_deployments("lua", script("d.spec.minReadySeconds = o.spec.revisionHistoryLimit"));
    println!("| Review | Reviews a second | nginx | Share | Idle, MiB | Peak, MiB |\n|---|---|---|---|---|---|");
    for (name, flags, review, proof) in [
        ("Built-in rules", &[][..], restart(), "restartedAt"),
        ("The same, in a release", &[], release(), "restartedAt"),
        ("With `IfLocal` for the whole template", &["--policy", &template], restart(), "restartedAt"),
        ("With a script", &["--policy", &lua], restart(), "minReadySeconds"),
    ] {
        let webhook = Webhook::start_with(on_core("0", BINARY), flags);
        let review = in_steady_state(review, &webhook).to_string();
        assert_has(webhook.patch(review.as_bytes()), &[proof]);
        let post =
            format!("wrk.method = 'POST' wrk.body = io.open('{}'):read('*a')", folder.write("review.json", review));
        let post = folder.write("post.lua", post);

        let idle = webhook.process.mebibytes("VmRSS");
        let pairs: Vec<_> = (0..5).map(|_| (rate(&post, webhook.address), rate(&post, floor))).collect();
        let ours = median(pairs.iter().map(|(ours, _)| *ours).collect());
        let theirs = median(pairs.iter().map(|(_, theirs)| *theirs).collect());
        let share = ours / theirs;
        let peak = webhook.process.mebibytes("VmHWM");
        println!("| {name} | {ours:.0} | {theirs:.0} | {share:.2} | {idle:.0} | {peak:.0} |");
    }
}

fn restart() -> Value {
    serde_json::from_slice(&recorded("restart")).unwrap()
}

/// The same write with a new image and a new variable, which change the syncer's own `managedFields` entry.
fn release() -> Value {
    let mut review = restart();
    let object = &mut review["request"]["object"];
    let app = &mut object["spec"]["template"]["spec"]["containers"][0];
    json_patch::merge(app, &json!({"image": "registry.example.com/app:2", "env": [{"name": "NEW", "value": "on"}]}));
    let entry = &mut object["metadata"]["managedFields"][0];
    entry["time"] = "2026-12-25T03:00:00Z".into();
    entry["fieldsV1"]["f:spec"]["f:template"]["f:spec"]["f:containers"][r#"k:{"name":"app"}"#]["f:env"] =
        json!({".": {}, r#"k:{"name":"NEW"}"#: {".": {}, "f:name": {}, "f:value": {}}});
    review
}

/// The review once the object has its baseline, if it gets one. Karmada carries that along in its write.
fn in_steady_state(mut review: Value, webhook: &Webhook) -> Value {
    let result = patched(&review["request"]["object"], &webhook.answer(review.to_string().as_bytes()));
    for side in ["object", "oldObject"] {
        review["request"][side]["metadata"]["annotations"] = result["metadata"]["annotations"].clone();
    }
    review
}

/// Registers a webhook for one namespace, and returns the address, certificate and key that it must have. As in a real
/// install, it is behind a Service and is called over HTTP/1.1.
fn register(cluster: &Cluster, namespace: &str) -> [String; 3] {
    let port = free_port();
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": namespace},
        "spec": {"ports": [{"port": port}]},
    });
    let address = format!("{}:{port}", cluster.api.create(&service)["spec"]["clusterIP"].as_str().unwrap());
    let [certificate, key, ca] = cluster.folder.certificate(namespace, &format!("{namespace}.default.svc"));
    let service = json!({"namespace": "default", "name": namespace, "port": port, "path": "/mutate"});
    let bundle = std::fs::read(ca).unwrap();
    let webhook = json!({
        "name": "retain.kube-retain.dev", "sideEffects": "NoneOnDryRun", "admissionReviewVersions": ["v1"],
        "rules": [updates()], "namespaceSelector": only_in(namespace),
        "matchConditions": (namespace == "checked").then(|| json!([{"name": "not-our-own-check", "expression": "!request.dryRun"}])),
        "clientConfig": {"service": service, "caBundle": BASE64_STANDARD.encode(bundle)},
    });
    cluster
        .api
        .send("POST", WEBHOOKS, &json!({"metadata": {"name": namespace}, "webhooks": [webhook]}))
        .unwrap()
        .json();
    [address, certificate, key]
}

/// A webhook that answers each review with the same patch.
fn fixed_patch_for(cluster: &Cluster, namespace: &str, patch: fn(&[u8]) -> Value) {
    let [address, certificate, key] = register(cluster, namespace);
    plain_webhook::start(TcpListener::bind(address).unwrap(), &certificate, &key, patch);
}

fn keep_the_stamp() -> Value {
    json!({"op": "add", "path": "/spec/template/metadata/annotations", "value": {RESTARTED_AT: STAMP}})
}

/// The second operation of kube-retain's patch, without which the stamp would have no owner.
fn keep_its_owner() -> Value {
    let annotations = json!({".": {}, format!("f:{RESTARTED_AT}"): {}});
    let entry = json!({
        "manager": "kubectl-rollout", "operation": "Update", "apiVersion": "apps/v1", "time": STAMP,
        "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:template": {"f:metadata": {"f:annotations": annotations}}}},
    });
    json!({"op": "add", "path": "/metadata/managedFields/0", "value": entry})
}

fn webhook_for(cluster: &Cluster, namespace: &str, flags: &[&str]) -> Webhook {
    let [address, certificate, key] = register(cluster, namespace);
    Webhook::start(&[&["--listen", &address, "--tls-cert", &certificate, "--tls-key", &key], flags].concat())
}

fn updates() -> Value {
    json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["deployments"]})
}

fn only_in(namespace: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})
}

/// Each namespace has its own admission, and the updates take turns, so that noise hits all alike.
fn through_the_api_server() {
    let beta =
        ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"];
    let cluster = Cluster::start_with("", &beta);
    cluster.install_crd();
    let pause = policy("paused", &deployment(""), json!({"rules": [{"path": "spec.paused"}]}));
    let pause = cluster.folder.write("paused.json", pause.to_string());
    let checking =
        webhook_for(&cluster, "checked", &["--policy", &pause, "--kubeconfig", &cluster.kubeconfig, "--no-events"]);
    let _webhook = webhook_for(&cluster, "webhook", &[]);
    fixed_patch_for(&cluster, "floor", |_| json!([keep_the_stamp()]));
    fixed_patch_for(&cluster, "same-patch", |_| json!([keep_the_stamp(), keep_its_owner()]));

    let stamp = format!("{{'{RESTARTED_AT}': oldObject.spec.template.metadata.annotations['{RESTARTED_AT}']}}");
    let keep = format!("[JSONPatch{{op: 'add', path: '/spec/template/metadata/annotations', value: {stamp}}}]");
    let policy = json!({
        "matchConstraints": {"namespaceSelector": only_in("policy"), "resourceRules": [updates()]},
        "matchConditions": [{"name": "stamped", "expression": "has(oldObject.spec.template.metadata.annotations)"}],
        "reinvocationPolicy": "Never", "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": keep}}],
    });
    for (kind, spec) in
        [("MutatingAdmissionPolicy", policy), ("MutatingAdmissionPolicyBinding", json!({"policyName": "keep"}))]
    {
        cluster
            .kubectl_apply(&json!({
                "apiVersion": "admissionregistration.k8s.io/v1beta1",
                "kind": kind,
                "metadata": {"name": "keep"},
                "spec": spec,
            }))
            .success();
    }

    let hub = cluster.api.karmada();
    let template = serde_json::from_slice::<Value>(&recorded("restart")).unwrap()["request"]["object"].take();
    let write = |namespace: &str, number: usize| {
        let metadata = json!({"namespace": namespace, "resourceVersion": null, "managedFields": null});
        merged(template.clone(), json!({"metadata": metadata, "spec": {"minReadySeconds": number % 500}}))
    };
    let namespaces = ["none", "policy", "floor", "same-patch", "webhook", "checked"];
    for namespace in namespaces {
        cluster.kubectl(&format!("create namespace {namespace}"));
        hub.create(&write(namespace, 0));
        cluster.api.patch(&path_of(&write(namespace, 0)), restart_patch(STAMP));
    }
    // Each write is then a release with a kept value in it, which the API server has to check.
    cluster.api.patch(&path_of(&write("checked", 0)), json!({"spec": {"paused": true}}));
    let probe = write("policy", 0);
    let dry_run = || hub.send("PUT", &format!("{}?dryRun=All", path_of(&probe)), &probe).unwrap().json();
    wait_until("the policy", || stamp_of(&dry_run()).is_string());
    let mut times = namespaces.map(|_| Vec::new());
    for number in 1..=1700 {
        for (namespace, times) in namespaces.iter().zip(&mut times) {
            let write = write(namespace, number);
            let start = Instant::now();
            let reply = hub.send("PUT", &path_of(&write), &write).unwrap();
            times.extend((number > 200).then(|| start.elapsed().as_secs_f64() * 1000.0));
            assert_eq!(stamp_of(&reply.json()).is_string(), *namespace != "none", "{namespace}");
        }
    }
    assert_eq!(checking.metric(&["checks_total", "valid"]), 1700.0);
    let [none, policy, floor, same_patch, webhook, checked] = times.map(median);
    println!("\n| Admission | Median update, ms | Against one fixed operation |\n|---|---|---|");
    for (name, time) in [
        ("None", none),
        ("A webhook that returns one fixed operation", floor),
        ("A webhook that returns kube-retain's two operations, fixed", same_patch),
        ("MutatingAdmissionPolicy", policy),
        ("kube-retain", webhook),
        ("kube-retain, for a release whose merge is checked", checked),
    ] {
        println!("| {name} | {time:.2} | {:.2} |", time / floor);
    }
}

fn main() {
    beside_nginx();
    through_the_api_server();
}
