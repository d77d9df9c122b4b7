//! The proof: a real release goes through its bad days under a steady stream of syncer writes.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Debug, Default)]
struct Tally {
    writes: usize,
    failures: Vec<String>,
    lost: usize,
}

/// What is going on, or `None` to stop the writers. Dropping the guard stops them too.
struct Stage<'s>(&'s Mutex<Option<&'static str>>);

impl Stage<'_> {
    fn begin(&self, name: &'static str) {
        *self.0.lock().unwrap() = Some(name);
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        *self.0.lock().unwrap() = None;
    }
}

fn write_steadily(
    api: &Api,
    name: &str,
    stage: &Mutex<Option<&'static str>>,
    tallies: &Mutex<BTreeMap<&'static str, Tally>>,
) {
    let (hub, current) = (api.karmada(), || *stage.lock().unwrap());
    hub.create(&labelled(deployment(name)));
    api.patch(&path_of(&deployment(name)), merged(restart_patch(STAMP), json!({"spec": {"replicas": 0}})));
    for number in 1.. {
        let Some(began_in) = current() else { return };
        let write = merged(labelled(deployment(name)), json!({"spec": {"minReadySeconds": number % 500 + 1}}));
        let reply = hub.send("PUT", &path_of(&write), &write).unwrap();
        // A write that straddles the start of a fault belongs to the fault.
        let stage = current().filter(|stage| stage.starts_with("fault")).unwrap_or(began_in);
        let mut tallies = tallies.lock().unwrap();
        let tally = tallies.entry(stage).or_default();
        tally.writes += 1;
        if reply.status == 200 {
            let live = reply.json();
            assert_eq!(live["spec"]["minReadySeconds"], write["spec"]["minReadySeconds"]);
            tally.lost += usize::from(stamp_of(&live) != STAMP || live["spec"]["replicas"] != 0);
        } else {
            tally.failures.push(reply.body);
        }
        drop(tallies);
        thread::sleep(Duration::from_millis(40));
    }
}

/// The Secret's certificate and bundle, once both replicas serve it to a client that trusts the `caBundle`.
fn wait_until_served(release: &Release, what: &str, is_wanted: impl Fn(&str, &str) -> bool) -> (String, String) {
    wait_for(what, || {
        let secret: Value =
            serde_json::from_str(&release.cluster.api.send("GET", SECRET, &Value::Null).unwrap().body).unwrap();
        let [leaf, bundle] = ["tls.crt", "ca.crt"].map(|key| from_base64(&secret["data"][key]));
        let expected = CertificateDer::from_pem_slice(leaf.as_bytes())
            .ok()
            .filter(|_| is_wanted(&leaf, &bundle) && release.ca_bundle() == bundle)?;
        let serves = |pod| {
            Wire::connect(pod, HOST, &bundle).is_ok_and(|wire| wire.0.conn.peer_certificates().unwrap()[0] == expected)
        };
        let pods = Vec::from_iter(release.node().pods.values().map(|pod| pod.webhook));
        (pods.len() == 2 && pods.into_iter().all(serves)).then_some((leaf, bundle))
    })
}

#[test]
fn no_value_is_ever_lost_and_no_planned_event_fails_a_write() {
    let mut release = Release::install("helm4", json!({"certificates": {"lifetime": "30s", "caLifetime": "75s"}}));
    let (api, stage, tallies) = (release.cluster.api.clone(), Mutex::new(Some("leaf rotation")), Mutex::default());
    let sync = || api.karmada().send("PUT", &path_of(&deployment("a")), &labelled(deployment("a"))).unwrap();
    let recover = || wait_until("writes to succeed again", || (0..20).all(|_| sync().status == 200));
    thread::scope(|scope| {
        for name in ["a", "b"] {
            scope.spawn(|| write_steadily(&api, name, &stage, &tallies));
        }
        let stage = Stage(&stage);
        let (first_leaf, first_bundle) = wait_until_served(&release, "a certificate", |_, _| true);
        wait_until_served(&release, "a new leaf", |leaf, _| leaf != first_leaf);

        stage.begin("rolling restart");
        release.cluster.kubectl("--namespace=retain-system rollout restart deployment/kube-retain");
        release.wait_for_rollout();

        stage.begin("CA rotation");
        let first_ca = first_bundle.split_inclusive("END CERTIFICATE").next().unwrap();
        wait_until_served(&release, "a new CA alone", |_, bundle| !bundle.contains(first_ca));

        stage.begin("helm upgrade");
        release.upgrade(json!({"log": {"format": "text"}}));
        assert_eq!(release.node().exit_codes, [0; 4]);

        for (name, damage) in [
            ("deleted Secret", "delete secret kube-retain-tls"),
            ("corrupt Secret", r#"patch secret kube-retain-tls -p {"stringData":{"ca.key":"x","tls.key":"x"}}"#),
        ] {
            stage.begin(name);
            let (leaf, _) = wait_until_served(&release, "a certificate", |_, _| true);
            release.cluster.kubectl(&format!("--namespace=retain-system {damage}"));
            wait_until_served(&release, "the Secret to heal", |new, _| new != leaf);
        }

        stage.begin("fault: wiped caBundle");
        let wipe = json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]);
        release.cluster.kubectl(&format!("patch mutatingwebhookconfiguration kube-retain --type=json -p {wipe}"));
        wait_until_served(&release, "the caBundle", |_, _| true);
        recover();

        stage.begin("fault: every replica down");
        release.node().is_down = true;
        wait_until("the outage", || release.node().pods.is_empty());
        assert_has(sync().body, &["failed calling webhook"]);
        release.cluster.kubectl("annotate deployment/a local=works");
        release.node().is_down = false;
        recover();
    });

    let tallies = tallies.into_inner().unwrap();
    for (stage, Tally { writes, failures, lost }) in &tallies {
        println!("proof: {stage}: {writes} writes, {} failed, {lost} lost", failures.len());
    }
    assert_eq!(tallies.len(), 8);
    for (stage, tally) in &tallies {
        assert!(tally.lost == 0 && (tally.failures.is_empty() || stage.starts_with("fault")), "{stage}: {tally:?}");
    }

    release.uninstall();
    wait_until("the pods to end", || release.node().pods.is_empty());
    assert!(stamp_of(&sync().json()).is_null());
    assert_eq!(
        release.cluster.kubectl(
            "get secrets,mutatingwebhookconfigurations,validatingwebhookconfigurations --namespace=retain-system"
        ),
        ""
    );
}
