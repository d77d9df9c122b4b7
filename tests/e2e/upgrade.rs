//! `helm upgrade` from the last release's chart, under a steady stream of syncer writes.
//!
//! The old pods run today's binary, unless `KUBE_RETAIN_RELEASED_BINARY` names that release's.

use serde_json::{Value, json};

use crate::support::Stage::Planned;
use crate::support::*;

fn keeping(name: &str, field: &str) -> Value {
    policy(name, &deployment("any"), json!({"rules": [{"path": format!("spec.{field}")}]}))
}

/// Returns the upgraded release, once it is known to have lost nothing.
fn upgrade_from_released_chart(helm: &'static str, upgrade: impl FnOnce(&mut Release, Value)) -> Release {
    let mut release = Release::prepare(helm, &[]);
    release.install_released(json!({"policies": [keeping("from-values", "revisionHistoryLimit")]}));
    let api = release.cluster.api.clone();
    release.cluster.wait_until_reviewed(&api.karmada());
    release.cluster.kubectl_apply(&keeping("from-cluster", "progressDeadlineSeconds")).success();
    release.cluster.kubectl("wait retentionpolicy/from-cluster --for=condition=Ready --timeout=120s");
    let keys = api.get(SECRET)["data"].take();

    let by_policies = json!({"revisionHistoryLimit": 3, "progressDeadlineSeconds": 900});
    let local_change = merged(restart_patch(STAMP), json!({"spec": merged(by_policies, json!({"replicas": 0}))}));
    let traffic = Traffic::start(&api, &local_change, Planned("before"));
    traffic.begin(Planned("upgrade"));
    upgrade(&mut release, json!({"image": {"tag": "today"}}));
    traffic.begin(Planned("after"));
    wait_until("the new pods to review writes", || release.metric(&["reviews_total", "patched"]) > 20.0);
    traffic.assert_nothing_lost();

    assert_eq!(release.node().exit_codes, [0; 2]);
    assert_eq!(api.get(SECRET)["data"], keys);
    assert_eq!(release.ca_bundles(), vec![from_base64(&keys["ca.crt"]); 9]);
    release.cluster.kubectl("get retentionpolicy/from-cluster");
    release.cluster.kubectl("get retentionholds");
    release.cluster.kubectl(&format!("annotate deployment/a --overwrite {BASELINE}=forged"));
    assert!(release.metric(&["reviews_total", r#"writer="local""#]) > 0.0, "the second webhook is not called");
    release
}

fn assert_a_rollback_keeps_the_keys_the_policies_and_the_registered_kinds(release: &Release) {
    let cluster = &release.cluster;
    let settings = policy("settings", &config_map("any", json!({})), json!({"rules": [{"path": "data"}]}));
    cluster.kubectl_apply(&settings).success();
    cluster.api.ready_message(&format!("{POLICIES}/settings"), "InForce");
    let state = || (cluster.api.get(SECRET)["data"].take(), release.ca_bundles()[0].clone());
    let before = state();
    release.roll_back();
    assert_eq!(state(), before);
    assert_has(cluster.api.get(CONFIGURATION)["webhooks"].to_string(), &["configmaps"]);
    assert_eq!(cluster.api.karmada().put(&labelled(deployment("a")))["spec"]["progressDeadlineSeconds"], 900);
}

#[test]
fn helm_3_with_reused_values_loses_nothing_and_nor_does_a_rollback() {
    let release = upgrade_from_released_chart("helm3", Release::upgrade_reusing_values);
    assert_a_rollback_keeps_the_keys_the_policies_and_the_registered_kinds(&release);
}

#[test]
fn helm_4_loses_nothing_and_an_empty_list_of_policies_then_clears_them() {
    let mut release = upgrade_from_released_chart("helm4", Release::upgrade);
    assert_a_rollback_keeps_the_keys_the_policies_and_the_registered_kinds(&release);
    release.upgrade(json!({"policies": []}));
    let spec = release.cluster.api.karmada().put(&labelled(deployment("a")))["spec"].take();
    assert!(includes(&spec, &json!({"revisionHistoryLimit": 10, "progressDeadlineSeconds": 900})), "{spec}");
}

/// While an upgrade rolls, each write may reach a replica of either version.
#[test]
#[ignore = "needs the last release's binary in KUBE_RETAIN_RELEASED_BINARY"]
fn old_and_new_replicas_that_answer_in_turn_lose_and_swallow_nothing() {
    let cluster = Cluster::start("");
    let rules = policy("all", &deployment(""), json!({"rules": [{"path": "spec"}]}));
    let flags = [PRESETS, "--syncer-user=via-*", "--policy", &cluster.folder.write("policy.json", rules.to_string())];
    let replicas = [("via-old", released_binary()), ("via-new", BINARY.into())].map(|(user, binary)| {
        let replica = Webhook::start_with(std::process::Command::new(binary), &flags);
        let condition = json!({"name": "its-turn", "expression": format!("request.userInfo.username == '{user}'")});
        cluster.register_for_all(user, replica.address, &replica.ca(), json!({"matchConditions": [condition]}));
        cluster.wait_until_reviewed(&cluster.api.as_user(user, "probe"));
        (user, replica)
    });
    for (style, first) in Style::ALL.into_iter().flat_map(|style| [(style, 0), (style, 1)]) {
        let name = format!("{style:?}-{first}").to_lowercase();
        let mut turns = replicas.iter().cycle().skip(first);
        let mut sync = |version: u32, cpu: &str| {
            let app = json!({"name": "app", "image": format!("app:{version}"), "env": [{"name": "DEBUG", "value": "on"}], "resources": {"requests": {"cpu": cpu}}});
            let manifest = with_pod(deployment(&name), json!({"containers": [app]}));
            let live = style.sync_as(&cluster.api, turns.next().unwrap().0, &manifest, "").unwrap().json();
            assert_eq!(*image_of(&live), format!("app:{version}"), "{name}");
            (requests_of(&live)["cpu"].clone(), live["spec"]["template"]["spec"]["containers"][0]["env"].is_null())
        };
        sync(1, "100m");
        cluster.kubectl(&format!("set resources deployment/{name} --requests=cpu=500m"));
        cluster.kubectl(&format!("set env deployment/{name} DEBUG-"));
        // The hub goes on, catches up with the local value, and then rules it again.
        for (version, hubs, expected) in
            [(2, "100m", "500m"), (3, "100m", "500m"), (4, "500m", "500m"), (5, "700m", "700m"), (6, "800m", "800m")]
        {
            assert_eq!(sync(version, hubs), (json!(expected), true), "{name} at version {version}");
        }
    }
}
