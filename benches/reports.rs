//! What RetentionReports cost a review, and a replica that has 10,000 of them. Run it with `benches/run reports`.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice, clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::hint::black_box;
use std::time::Instant;

use kube_retain::harness::Harness;
use serde_json::{Value, json};
use support::*;

const REPORTS: usize = 10_000;
const WRITERS: usize = 4;

fn harness() -> Harness {
    let rules = json!({"rules": [{"path": "spec.template.spec.containers[*].resources"}]});
    Harness::new(&policy("sizes", &deployment(""), rules).to_string()).unwrap()
}

fn with_memory(mut workload: Value, memory: &str) -> Value {
    container_in(&mut workload)["resources"] = json!({"requests": {"memory": memory}});
    workload
}

/// Karmada's recorded write, over an object that has a baseline and a local memory request.
fn steady_sync() -> Value {
    let mut review: Value = serde_json::from_slice(&recorded("restart")).unwrap();
    let answer: Value = serde_json::from_slice(&harness().review(review.to_string().as_bytes()).unwrap()).unwrap();
    let request = &mut review["request"];
    let annotations = patched(&request["object"], &answer["response"])["metadata"]["annotations"].take();
    for side in ["object", "oldObject"] {
        request[side]["metadata"]["annotations"] = annotations.clone();
    }
    let app = json!({r#"k:{"name":"app"}"#: {"f:resources": {"f:requests": {".": {}, "f:memory": {}}}}});
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": app}}}});
    let entry = json!({"manager": "kubectl-set", "operation": "Update", "apiVersion": "apps/v1", "fieldsV1": fields});
    request["oldObject"] = with_memory(request["oldObject"].take(), "8Gi");
    request["oldObject"]["metadata"]["managedFields"].as_array_mut().unwrap().push(entry);
    review
}

/// An update and the one that undoes it. A replica that got only the first again and again would take it for refused.
fn local_updates(review: &Value, change: impl Fn(Value, &str) -> Value, values: [&str; 2]) -> Vec<Value> {
    let update = |from: &str, to: &str| {
        let mut review = review.clone();
        let request = &mut review["request"];
        request["userInfo"] = json!({"username": "person"});
        request["object"] = change(request["oldObject"].clone(), to);
        request["oldObject"] = change(request["oldObject"].take(), from);
        review
    };
    vec![update(values[0], values[1]), update(values[1], values[0])]
}

fn reviews() {
    let sync = vec![steady_sync()];
    let kept = local_updates(&sync[0], with_memory, ["8Gi", "9Gi"]);
    let unkept = local_updates(&sync[0], with_image, ["app:pinned-1", "app:pinned-2"]);
    let cases = [
        ("A sync, with reports switched off", harness().without_reports(), &sync, "requests", 0),
        ("A sync whose report is current", harness(), &sync, "requests", 1),
        ("A local update that a rule keeps", harness(), &kept, "allowed", 1),
        ("A local update that gets a warning", harness(), &unkept, "kube-retain hold", 0),
    ];
    let cases = cases.map(|(name, harness, reviews, proof, first_writes)| {
        let reviews = Vec::from_iter(reviews.iter().map(|review| review.to_string().into_bytes()));
        for review in &reviews {
            assert_has(String::from_utf8(harness.review(review).unwrap()).unwrap(), &[proof]);
        }
        assert_eq!(harness.write_reports(), first_writes, "{name}");
        (name, harness, reviews)
    });
    // The cases take turns, so that a noisy second hits all alike.
    let mut best = [f64::MAX; 4];
    for _ in 0..30 {
        for ((_, harness, reviews), best) in cases.iter().zip(&mut best) {
            let start = Instant::now();
            reviews.iter().cycle().take(200).for_each(|review| drop(black_box(harness.review(black_box(review)))));
            *best = best.min(start.elapsed().as_secs_f64() * 1e6 / 200.0);
        }
    }
    println!("| Review | µs | Share of the first | API calls for 6,000 |\n|---|---|---|---|");
    for ((name, harness, _), time) in cases.iter().zip(best) {
        println!("| {name} | {time:.0} | {:.2} | {} |", time / best[0], harness.write_reports());
    }
}

/// With three kept fields, of which one is held back, and two overwritten ones.
fn report(number: usize) -> Value {
    let (name, now) = (format!("workload-{number}"), format!("{:.0}", jiff::Timestamp::now()));
    let (path, user) =
        (|field| format!("spec.template.spec.containers[?@.name=='app'].{field}"), "someone@example.com");
    let seen = json!([{"digest": number, "time": format!("{:.6}", jiff::Timestamp::now()), "user": user}]);
    let kept = |field| json!({"path": path(field), "rule": "right-sizing", "user": user, "since": now, "seen": seen});
    let held_back = merged(kept("image"), json!({"heldBack": true, "heldBackSince": now}));
    let overwritten = |field| json!({"path": path(field), "count": 3, "user": user, "last": now});
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": format!("{number:036}")});
    json!({
        "apiVersion": "kube-retain.dev/v1alpha1",
        "kind": "RetentionReport",
        "metadata": {"name": Harness::report_name("default", &name), "ownerReferences": [owner]},
        "spec": {
            "target": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": name},
            "kept": [held_back, kept("resources.requests.cpu"), kept("resources.requests.memory")],
            "overwritten": [overwritten("args"), overwritten("livenessProbe.periodSeconds")],
        },
    })
}

fn many_reports() {
    let mut cluster = Cluster::start("");
    cluster.install_crd();
    let empty = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]).process.mebibytes("VmHWM");
    std::thread::scope(|scope| {
        for first in 0..WRITERS {
            let (api, path) = (&cluster.api, "/apis/kube-retain.dev/v1alpha1/namespaces/default/retentionreports");
            let create = move |number| drop(api.send("POST", path, &report(number)).unwrap().json());
            scope.spawn(move || (first..REPORTS).step_by(WRITERS).for_each(create));
        }
    });
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]);
    wait_until("the reports", || webhook.metric(&["kube_retain_kept_since"]) > 0.0);
    // The replica then lists all reports again, while it still has the old ones.
    cluster.restart_apiserver();
    let scrape = |_| {
        std::thread::sleep(std::time::Duration::from_secs(1));
        let start = Instant::now();
        webhook.get("/metrics").unwrap();
        start.elapsed().as_secs_f64() * 1e3
    };
    let mut times = Vec::from_iter((0..41).map(scrape));
    times.sort_by(f64::total_cmp);
    println!("\n| Peak with no report, MiB | With {REPORTS}, MiB | Median scrape, ms |\n|---|---|---|");
    println!("| {empty:.0} | {:.0} | {:.0} |", webhook.process.mebibytes("VmHWM"), times[times.len() / 2]);
}

fn main() {
    reviews();
    many_reports();
}
