//! More than the server can take, and clients that hold on to what they get.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// The review of a restarted Deployment that has this many arguments of 1 kB.
fn review_with_arguments(count: usize) -> Vec<u8> {
    review_of_restarted(&with_pod(deployment("web"), json!({"args": vec!["x".repeat(1000); count]})))
}

/// Retries a 429 as the API server does, and returns how often it had to. Any other failure fails the test.
fn post_until_patched(webhook: &Webhook, review: &[u8]) -> usize {
    const API_SERVERS_RETRIES: usize = 10;
    for retries in 0..=API_SERVERS_RETRIES {
        let reply = webhook.post(review);
        if reply.status != 429 {
            assert_has(from_base64(&reply.json()["response"]["patch"]), &["restartedAt"]);
            return retries;
        }
        let seconds = reply.headers["retry-after"].to_str().unwrap().parse().unwrap();
        thread::sleep(Duration::from_secs(seconds));
    }
    panic!("the review was put off for good");
}

#[test]
fn two_hundred_of_the_largest_reviews_are_all_answered_inside_the_charts_memory_limit() {
    let webhook = Webhook::start(&[]);
    let large = review_with_arguments(3660);
    assert!(large.len() >= 7 << 20);
    let retries: usize = thread::scope(|scope| {
        let senders: Vec<_> = (0..200).map(|_| scope.spawn(|| post_until_patched(&webhook, &large))).collect();
        assert_has(webhook.patch(&recorded("restart")), &["restartedAt"]);
        senders.into_iter().map(|sender| sender.join().unwrap()).sum()
    });
    let peak = webhook.process.mebibytes("VmHWM");
    println!("overload: all answered, after {retries} retries, with a peak of {peak:.0} MiB");

    let objects = render(json!({}));
    let container = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["resources"]["limits"]["memory"], "512Mi");
    assert!(peak < 256.0, "the other half of the limit is for scripts");
}

#[test]
fn stalled_handshakes_idle_connections_and_slow_senders_starve_no_review() {
    assert!(rlimit::increase_nofile_limit(16_384).unwrap() > 6000, "this test needs more open files");
    let webhook = Webhook::start(&[]);
    let mut in_use = webhook.wire();
    in_use.post(&recorded("restart"));
    let idle: Vec<_> = (0..300).map(|_| webhook.wire()).collect();
    let mut stalled: Vec<_> = (0..3500).map(|_| TcpStream::connect(webhook.address).unwrap()).collect();
    thread::sleep(Duration::from_millis(1500));
    stalled.extend((0..1000).map(|_| TcpStream::connect(webhook.address).unwrap()));
    // Some have sent a single byte, and three have sent enough to be given memory.
    let slow = [1; 100].into_iter().chain([100_000; 3]).map(|sent| {
        let mut wire = webhook.wire();
        wire.begin("?timeout=30s", 24 << 20, &vec![b' '; sent]);
        wire
    });
    let slow: Vec<_> = slow.collect();

    for arguments in [10, 200, 2000] {
        assert_has(webhook.patch(&review_with_arguments(arguments)), &["restartedAt"]);
    }
    assert_has(in_use.post(&recorded("restart")), &["200 OK"]);
    drop((idle, stalled, slow));
}

#[test]
fn a_body_that_misses_the_requests_timeout_is_given_up() {
    let webhook = Webhook::start(&[]);
    let mut wire = webhook.wire();
    wire.begin("?timeout=1s", 100, b"{");
    assert_has(wire.answer(), &["408"]);
}

#[test]
fn runaway_scripts_hold_up_neither_health_checks_nor_other_reviews() {
    let folder = Folder::new();
    let map = config_map("c", json!({}));
    let webhook = Webhook::start(&[
        "--policy",
        &folder.write("p.json", policy("spin", &map, script("while true do end")).to_string()),
    ]);
    thread::scope(|scope| {
        let runaways: Vec<_> = (0..40).map(|_| scope.spawn(|| webhook.post(&review(&map, &map)).status)).collect();
        wait_until("the first denial", || webhook.metric(&["denied"]) > 0.0);
        assert_has(webhook.patch(&recorded("restart")), &["restartedAt"]);
        assert!(webhook.get("/healthz").is_some());
        assert!(webhook.metric(&["denied"]) < 20.0, "that review waited for the scripts");
        // Two at a time cannot get through forty in half of the timeout.
        let statuses: std::collections::BTreeSet<_> = runaways.into_iter().map(|one| one.join().unwrap()).collect();
        assert_eq!(Vec::from_iter(statuses), [200, 429]);
    });
}

#[test]
fn a_log_that_nobody_reads_holds_up_no_review_and_accounts_for_every_line() {
    // More than the pipe and the log's queue hold together.
    const REVIEWS: u64 = 2500;
    let folder = Folder::new();
    let pipe = folder.path("log");
    run(Command::new("mkfifo").arg(&pipe), "").success();
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$@" 2<>"$0""#, &pipe, BINARY]);
    let webhook = Webhook::start_with(command, &["--log-format=json"]);
    let review = review_of_restarted(&deployment(&"n".repeat(400)));
    for _ in 0..REVIEWS {
        assert_has(webhook.patch(&review), &["restartedAt"]);
    }
    assert!(webhook.get("/healthz").is_some());

    let mut kept = 0;
    for line in BufReader::new(File::open(pipe).unwrap()).lines() {
        let line: Value = line.unwrap().parse().unwrap();
        if let Some(dropped) = line["lines"].as_u64() {
            assert_eq!(kept + dropped, REVIEWS);
            return;
        }
        kept += u64::from(line["message"] == "kept");
    }
    panic!("the log ended without a count of the dropped lines");
}

#[test]
fn metric_labels_stay_bounded_whatever_kinds_are_sent() {
    let webhook = Webhook::start(&[]);
    let lines_after = |kinds: std::ops::Range<u32>| {
        for kind in kinds.map(|number| format!("Kind{number}")).chain(["\"}\n".into(), "K".repeat(9999)]) {
            webhook.patch(&review_of_restarted(&merged(deployment("web"), json!({"kind": kind}))));
        }
        webhook.get("/metrics").unwrap().lines().count()
    };
    assert_eq!(lines_after(0..100), lines_after(100..400));
    assert!(webhook.metric(&["reviews_total", r#"kind="other""#]) > 300.0);
}
