//! Starting, reloading and stopping.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn with_no_certificate_it_makes_one_and_answers_the_readmes_example() {
    let folder = Folder::new();
    let [webhook, admin] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
    let mut command = Command::new(BINARY);
    command.current_dir(folder.root()).args(["serve", "--listen", &webhook, "--metrics-listen", &admin]);
    let _process = Process::spawn(&mut command, folder.path("log"));
    wait_for("readiness", || Http::new(None).fetch(&format!("http://{admin}/readyz")));

    let example = fs::read(project("examples/restart-review.json")).unwrap();
    let client = Http::new(Some(&folder.path("certs/dev-ca.crt")));
    let answer =
        client.send("POST", &format!("https://{webhook}/mutate"), &[], &example).unwrap().json()["response"].take();
    let page = fs::read_to_string(project("docs/rules.md")).unwrap();
    assert_has(page, &[answer["warnings"][0].as_str().unwrap(), &from_base64(&answer["patch"])]);
    assert_eq!(fs::metadata(folder.path("certs/dev.key")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_secret_volumes_swap_is_picked_up_with_any_key_format_and_a_bad_one_is_not() {
    let volume = Folder::new();
    let swap = |version: &str, certificate: &str, key: &str| {
        let saved_on_windows = format!("\u{feff}{}", fs::read_to_string(certificate).unwrap().replace('\n', "\r\n"));
        volume.write(&format!("{version}/tls.crt"), saved_on_windows);
        volume.write(&format!("{version}/tls.key"), fs::read(key).unwrap());
        symlink(version, volume.path("..new")).unwrap();
        fs::rename(volume.path("..new"), volume.path("..data")).unwrap();
    };
    let [first, first_key, first_ca] = volume.certificate("pkcs8", "localhost");
    swap("0", &first, &first_key);
    let webhook =
        Webhook::start(&["--tls-cert", &volume.path("..data/tls.crt"), "--tls-key", &volume.path("..data/tls.key")]);
    let serves = |ca: &str| Wire::connect(webhook.address, "localhost", &fs::read_to_string(ca).unwrap()).is_ok();

    swap("1", &volume.certificate("other", "localhost")[0], &first_key);
    wait_until("a warning", || webhook.process.log().contains("the key is not the certificate's"));
    assert!(serves(&first_ca));
    for (name, generate) in [
        ("pkcs1", "genrsa -traditional -out pkcs1.key 2048"),
        ("sec1", "ecparam -name secp384r1 -genkey -out sec1.key"),
    ] {
        let [certificate, key, ca] = volume.certificate(name, "localhost");
        volume.openssl(generate);
        volume.sign(name, "localhost");
        swap(name, &certificate, &key);
        wait_until(name, || serves(&ca));
    }
}

#[test]
fn with_a_client_ca_only_its_clients_get_an_answer() {
    let folder = Folder::new();
    let [good, good_key, ca] = folder.certificate("good", "client");
    let [bad, bad_key, _] = folder.certificate("bad", "client");
    let webhook = Webhook::start(&["--client-ca", &ca]);
    let is_answered = |identity: &[&str]| {
        let mut client = Command::new("openssl");
        client.args(["s_client", "-quiet", "-connect", &webhook.address.to_string()]).args(identity);
        run(&mut client, "POST /mutate HTTP/1.0\r\n\r\n").out.contains("not an AdmissionReview")
    };
    assert!(is_answered(&["-cert", &good, "-key", &good_key]));
    assert!(!is_answered(&["-cert", &bad, "-key", &bad_key]));
    assert!(!is_answered(&[]));
}

/// Writes `p.yaml` with a policy that keeps `path` of ConfigMaps.
fn write_policy(folder: &Folder, path: &str) -> String {
    let rules = json!({"rules": [{"path": path}]});
    folder.write("p.yaml", policy("p", &config_map("c", json!({})), rules).to_string())
}

/// Which of `data.a` and `data.b` it keeps; null for neither.
fn kept_by(webhook: &Webhook) -> Value {
    let review = review(&config_map("c", json!({})), &config_map("c", json!({"a": "1", "b": "1"})));
    webhook.answer(&review)["auditAnnotations"]["paths"].take()
}

#[test]
fn policy_files_reload_and_a_bad_one_leaves_the_last_good_set() {
    let folder = Folder::new();
    write_policy(&folder, "data.a");
    folder.write("always-blank.yaml", "# It never held a policy, so it holds up no reload.\n");
    let webhook = Webhook::start(&["--policy", &folder.path("")]);
    assert_eq!(kept_by(&webhook), "data.a");
    write_policy(&folder, "data.b");
    wait_until("the change", || kept_by(&webhook) == "data.b");

    let bad = write_policy(&folder, "data[");
    wait_until("the failure", || webhook.metric(&["policy_reload_failures_total"]) == 1.0);
    assert_eq!(kept_by(&webhook), "data.b");
    assert_has(refusal_to_serve(&["--policy", &bad]), &["p.yaml:1: spec.rules[0].path: not a JSONPath"]);
    fs::remove_file(bad).unwrap();
    wait_until("the removal", || kept_by(&webhook).is_null());
}

#[test]
fn an_emptied_policy_file_keeps_its_policies_and_an_empty_list_or_a_deletion_clears_them() {
    let folder = Folder::new();
    let file = write_policy(&folder, "data.a");
    let webhook = Webhook::start(&["--policy", &file]);
    for (failures, blank) in [(1.0, ""), (2.0, "# generated\n---\n")] {
        fs::write(&file, blank).unwrap();
        wait_until("the failure", || webhook.metric(&["policy_reload_failures_total"]) == failures);
        assert_eq!(kept_by(&webhook), "data.a");
    }
    wait_until("the reason", || webhook.process.log().contains("p.yaml is now empty"));

    fs::write(&file, "{apiVersion: v1, kind: List, items: []}").unwrap();
    wait_until("the empty List", || kept_by(&webhook).is_null());
    write_policy(&folder, "data.b");
    wait_until("the new policy", || kept_by(&webhook) == "data.b");
    fs::remove_file(&file).unwrap();
    wait_until("the deletion", || kept_by(&webhook).is_null());
    assert_has(refusal_to_serve(&["--policy", &file]), &["cannot read"]);
}

fn refusal_to_serve(flags: &[&str]) -> String {
    kube_retain(&[&["serve", "--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"], flags].concat()).ending_with(2)
}

#[test]
fn bad_flags_stop_start_up_with_the_cause() {
    let folder = Folder::new();
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let [certificate, ..] = folder.certificate("a", "localhost");
    for (flags, cause) in [
        (&["--listen", &busy.local_addr().unwrap().to_string()][..], "cannot listen on 127.0.0.1"),
        (&["--listen=8443"], "expected HOST:PORT"),
        (&["--disable-rule=replica"], "possible values"),
        (&["--tls-cert", &certificate, "--tls-key", &certificate], "there is no unencrypted"),
        (&["--tls-cert=none.crt", "--tls-key=none.key"], "cannot read none.crt"),
        (&["--retain-autoscaled"], "needs a cluster"),
    ] {
        assert_has(refusal_to_serve(flags), &[cause]);
    }
}

#[test]
fn sigterm_fails_readiness_asks_for_connections_to_close_and_exits_cleanly() {
    let mut webhook = Webhook::start(&[]);
    let mut open = webhook.wire();
    let _idle = webhook.wire();
    assert!(!open.post(&recorded("restart")).contains("connection: close"));
    webhook.process.terminate();
    wait_until("readiness to fail", || webhook.get("/readyz").is_none());
    for mut wire in [open, webhook.wire()] {
        assert_has(wire.post(&recorded("restart")), &["200 OK", "connection: close"]);
    }
    assert_eq!(wait_for("the exit", || webhook.process.exit_code()), 0);
    let log = webhook.process.log();
    assert!(!log.contains("still under way"));
    assert_eq!(log.matches("restartedAt").count(), 3, "each review has its line:\n{log}");
}

#[test]
fn an_idle_connection_outlives_the_api_servers_ninety_seconds() {
    let webhook = Webhook::start(&[]);
    let mut used = webhook.wire();
    let unused = webhook.wire();
    used.post(&recorded("restart"));
    std::thread::sleep(Duration::from_secs(92));
    for mut wire in [used, unused] {
        assert_has(wire.post(&recorded("restart")), &["200 OK"]);
    }
}
