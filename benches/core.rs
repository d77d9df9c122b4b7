//! One review from its bytes to the encoded answer, by rule and by size. Run it with `benches/run core`.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::unwrap_used)]

use std::hint::black_box;
use std::time::{Duration, Instant};

use kube_retain::harness::Harness;
use serde_json::{Value, json};

const RESTART: &str = include_str!("../tests/reviews/restart.json");
const ROUNDS: usize = 30;
const ROUND: Duration = Duration::from_millis(100);

fn policy(name: &str, kind: &str, mut spec: Value) -> String {
    spec["targets"] = json!([{"apiVersion": "apps/v1", "kind": kind}]);
    json!({
        "apiVersion": "kube-retain.dev/v1alpha1",
        "kind": "RetentionPolicy",
        "metadata": {"name": name},
        "spec": spec,
    })
    .to_string()
}

/// For each pair of policies and review: microseconds in its best round, and the peak of the heap in KiB.
/// The pairs take turns, so that a noisy second hits all alike.
fn measure<const N: usize>(cases: [(&str, &str); N]) -> [(f64, f64); N] {
    let cases = cases.map(|(policies, review)| (Harness::new(policies).unwrap(), review.as_bytes()));
    let mut figures = cases.each_ref().map(|(harness, review)| {
        let answer = String::from_utf8(harness.review(review).unwrap()).unwrap();
        assert!(answer.contains("JSONPatch"), "{answer}");
        (f64::MAX, allocation_counter::measure(|| drop(harness.review(review))).bytes_max as f64 / 1024.0)
    });
    for _ in 0..ROUNDS {
        for ((harness, review), (best, _)) in cases.iter().zip(&mut figures) {
            let start = Instant::now();
            let mut count = 0;
            while start.elapsed() < ROUND {
                black_box(harness.review(black_box(review)));
                count += 1;
            }
            *best = best.min(start.elapsed().as_secs_f64() * 1e6 / f64::from(count));
        }
    }
    figures
}

fn by_rule() {
    let rule = |rule| policy("p", "Deployment", json!({"rules": [rule]}));
    let others: String = (0..1000)
        .map(|n| policy(&format!("p{n}"), &format!("Kind{n}"), json!({"rules": [{"path": "spec"}]})))
        .collect();
    let script = "function Retain(d, o) d.spec.minReadySeconds = o.spec.revisionHistoryLimit return d end";
    let marker = RESTART.replace("kubectl.kubernetes.io/restartedAt", "wave.pusher.com/config-hash");
    println!("| Review | µs | Heap, KiB |\n|---|---|---|");
    let cases = [
        ("`restart-stamps`", String::new(), RESTART),
        ("`reload-markers`", String::new(), &marker),
        ("`replicas` and `revision`", String::new(), include_str!("../tests/reviews/label-set-on-member.json")),
        ("`empty-structs`", String::new(), include_str!("../tests/reviews/promotion.json")),
        ("`restart-stamps`, with 1,000 policies for other kinds", others, RESTART),
        (
            "`restart-stamps` and a `path` rule",
            rule(json!({"path": "spec.template.spec.containers[*].resources"})),
            RESTART,
        ),
        (
            "`restart-stamps` and a filter",
            rule(json!({"path": "spec.template.spec.containers[?@.name=='app']"})),
            RESTART,
        ),
        ("`restart-stamps` and a `fieldManager` rule", rule(json!({"fieldManager": "kubectl-*"})), RESTART),
        ("`restart-stamps` and a script", policy("p", "Deployment", json!({"lua": script})), RESTART),
    ];
    let figures = measure(cases.each_ref().map(|(_, policies, review)| (&**policies, *review)));
    for ((name, ..), (time, heap)) in cases.iter().zip(figures) {
        println!("| {name} | {time:.0} | {heap:.0} |");
    }
}

fn entry(manager: &str, pod: Value) -> Value {
    json!({"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": {"f:template": {"f:spec": pod}}}})
}

fn key(name: &str) -> String {
    format!(r#"k:{{"name":"{name}"}}"#)
}

/// The written pod, the observed pod and its entries. Every other one of `count` things is local and must be put back.
fn grown(what: &str, count: usize) -> (Value, Value, Vec<Value>) {
    let names = |step| (0..count).step_by(step).map(|n| format!("n{n}"));
    let items = |step| Value::from_iter(names(step).map(|name| json!({"name": name, "value": "1"})));
    let owned = |name: String| (key(&name), json!({".": {}, "f:name": {}, "f:value": {}}));
    let in_app = |env: Value| json!({"containers": [{"name": "app", "env": env}]});
    let owning_env = |env: Value| json!({"f:containers": {key("app"): {"f:env": env}}});
    match what {
        "containers" => {
            let observed =
                Value::from_iter(names(1).map(|name| json!({"name": name, "lifecycle": {}, "value": "local"})));
            (
                json!({"containers": items(1)}),
                json!({"containers": observed}),
                vec![entry("me", json!({"f:containers": Value::from_iter(names(1).map(owned))}))],
            )
        }
        "variables" => {
            (in_app(items(2)), in_app(items(1)), vec![entry("me", owning_env(names(1).map(owned).collect()))])
        }
        "keyless list items" => {
            let fields = Value::from_iter(names(1).map(|name| (format!("v:\"{name}\""), json!({}))));
            (
                json!({"set": Value::from_iter(names(2))}),
                json!({"set": Value::from_iter(names(1))}),
                vec![entry("me", json!({"f:set": fields}))],
            )
        }
        _ => (
            in_app(items(2)),
            in_app(items(1)),
            names(1).map(|name| entry(&name.clone(), owning_env(Value::from_iter([owned(name)])))).collect(),
        ),
    }
}

fn by_size() {
    let policies = policy("p", "Deployment", json!({"rules": [{"path": "spec"}]}));
    println!("\n| Ten times the | µs for 100, 1,000 and 10,000 | Time grows by | Heap grows by |\n|---|---|---|---|");
    for what in ["containers", "variables", "keyless list items", "ownership entries"] {
        let reviews = [100, 1000, 10_000].map(|count| {
            let (written, observed, entries) = grown(what, count);
            let mut review: Value = serde_json::from_str(RESTART).unwrap();
            review["request"]["object"]["spec"]["template"]["spec"] = written;
            review["request"]["oldObject"]["spec"]["template"]["spec"] = observed;
            review["request"]["oldObject"]["metadata"]["managedFields"].as_array_mut().unwrap().extend(entries);
            review.to_string()
        });
        let [small, medium, large] = measure(reviews.each_ref().map(|review| (&*policies, &**review)));
        let growth =
            |of: fn((f64, f64)) -> f64| format!("{:.1}, {:.1}", of(medium) / of(small), of(large) / of(medium));
        println!(
            "| {what} | {:.0}, {:.0}, {:.0} | {} | {} |",
            small.0,
            medium.0,
            large.0,
            growth(|m| m.0),
            growth(|m| m.1)
        );
    }
}

fn main() {
    by_rule();
    by_size();
}
