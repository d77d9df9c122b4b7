//! Ten minutes of work, to see whether memory grows.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;

const MINUTES: usize = 10;
const REVIEWS_PER_ROUND: usize = 50;
const POLICIES_AT_ONCE: usize = 3;

/// Adds a policy with a script of its own, and deletes the oldest.
fn replace_a_policy(api: &Api, round: usize) {
    let spec =
        merged(script(&format!("d.spec.minReadySeconds = {round}")), json!({"rules": [{"path": "$..resources"}]}));
    api.send("POST", POLICIES, &policy(&format!("p{round}"), &deployment(""), spec)).unwrap().json();
    if let Some(oldest) = round.checked_sub(POLICIES_AT_ONCE) {
        api.send("DELETE", &format!("{POLICIES}/p{oldest}"), &json!({})).unwrap().json();
    }
}

/// It has to be stored, since the webhook tries each merge as a dry-run update.
fn review_a_new_deployment(api: &Api, webhook: &Webhook, name: &str) {
    let stored = api.create(&deployment(name));
    assert_has(webhook.patch(&review_of_restarted(&stored)), &["restartedAt"]);
    api.send("DELETE", &path_of(&stored), &json!({})).unwrap().json();
}

#[test]
#[ignore = "takes ten minutes"]
fn memory_stays_flat_through_ten_minutes_of_reviews_and_policy_churn() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig, "--log-level=warn"]);

    let start = Instant::now();
    let mut mebibytes = Vec::new();
    let mut rounds = 0;
    while mebibytes.len() < MINUTES {
        replace_a_policy(&cluster.api, rounds);
        for number in 0..REVIEWS_PER_ROUND {
            review_a_new_deployment(&cluster.api, &webhook, &format!("web-{rounds}-{number}"));
        }
        thread::sleep(Duration::from_millis(200));
        rounds += 1;
        if start.elapsed().as_secs() / 60 > mebibytes.len() as u64 {
            mebibytes.push(webhook.process.mebibytes("VmRSS"));
        }
    }
    let reviews = rounds * REVIEWS_PER_ROUND;
    let checked = webhook.metric(&["checks_total"]);
    println!("soak: {reviews} reviews, {checked} checked, {rounds} policies, MiB after each minute: {mebibytes:.1?}");
    assert!(checked > reviews as f64 / 2.0);
    let warmed_up = mebibytes[2];
    let last = mebibytes[MINUTES - 1];
    assert!(last < warmed_up + 2.0);
}
