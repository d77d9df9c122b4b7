//! The faults that kube-retain is for, seen by the real Deployment controller.

use std::thread;
use std::time::Duration;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

/// The Deployment's revision once the controller has seen the latest write. Each rollout adds one.
fn rollouts(cluster: &Cluster, name: &str) -> usize {
    wait_until("the controller", || {
        let live = cluster.api.get(&path_of(&deployment(name)));
        live["status"]["observedGeneration"] == live["metadata"]["generation"]
    });
    let revision = |replica_set: &Value| -> usize {
        replica_set["metadata"]["annotations"]["deployment.kubernetes.io/revision"].as_str().unwrap().parse().unwrap()
    };
    cluster.api.replica_sets(name).iter().map(revision).max().unwrap()
}

/// What is left of three local changes after Karmada's next write.
#[derive(Debug, PartialEq)]
struct AfterSync {
    has_restart_stamp: bool,
    /// The creation and the restart make two.
    rollouts_of_restarted: usize,
    /// It had an empty struct that the hub's manifest lacks.
    rollouts_of_adopted: usize,
    /// Scaled from 2 to 7.
    replicas: Value,
}

fn change_locally_and_sync(cluster: &Cluster) -> AfterSync {
    let hub = cluster.api.karmada();

    hub.create(&deployment("web"));
    assert_eq!(rollouts(cluster, "web"), 1);
    cluster.kubectl("rollout restart deployment/web");
    assert_eq!(rollouts(cluster, "web"), 2);
    let restarted = hub.put(&deployment("web"));

    cluster.api.create(&with_pod(deployment("adopted"), json!({"affinity": {}})));
    assert_eq!(rollouts(cluster, "adopted"), 1);
    hub.put(&deployment("adopted"));

    let database = merged(labelled(deployment("db")), json!({"kind": "StatefulSet"}));
    hub.create(&database);
    cluster.kubectl("scale statefulset/db --replicas=7");

    AfterSync {
        has_restart_stamp: stamp_of(&restarted).is_string(),
        rollouts_of_restarted: rollouts(cluster, "web"),
        rollouts_of_adopted: rollouts(cluster, "adopted"),
        replicas: hub.put(&database)["spec"]["replicas"].take(),
    }
}

#[test]
fn without_the_webhook_a_sync_undoes_a_restart_rolls_an_adopted_workload_and_resets_replicas() {
    let cluster = Cluster::start("deployment");
    let expected =
        AfterSync { has_restart_stamp: false, rollouts_of_restarted: 3, rollouts_of_adopted: 2, replicas: 2.into() };
    assert_eq!(change_locally_and_sync(&cluster), expected);
}

#[test]
fn with_the_webhook_none_of_that_happens_and_the_hubs_own_change_still_rolls() {
    let cluster = Cluster::start("deployment");
    let webhook = Webhook::start(&[PRESETS]);
    cluster.register(webhook.address, &webhook.ca(), &["deployments", "statefulsets"]);
    let expected =
        AfterSync { has_restart_stamp: true, rollouts_of_restarted: 2, rollouts_of_adopted: 1, replicas: 7.into() };
    assert_eq!(change_locally_and_sync(&cluster), expected);

    let upgraded = cluster.api.karmada().put(&with_image(deployment("web"), "app:2"));
    assert!(stamp_of(&upgraded).is_string());
    assert_eq!(image_of(&upgraded), "app:2");
    assert_eq!(rollouts(&cluster, "web"), 3);

    cluster.kubectl("rollout undo deployment/web --to-revision=1");
    assert!(stamp_of(&cluster.api.get(&path_of(&upgraded))).is_null());

    a_new_empty_struct_rolls_nothing_when_a_later_webhook_rewrites_the_image(&cluster);
}

/// kube-retain sees the hub's image beside the mirror's, so the empty struct does not look like the only change.
fn a_new_empty_struct_rolls_nothing_when_a_later_webhook_rewrites_the_image(cluster: &Cluster) {
    let (address, ca) = injector::start(&cluster.folder);
    let mut webhook = cluster.api.get(CONFIGURATION)["webhooks"][0].take();
    webhook["clientConfig"] = json!({"url": format!("https://{address}"), "caBundle": BASE64_STANDARD.encode(ca)});
    webhook["rules"][0]["operations"] = json!(["CREATE", "UPDATE"]);
    // The API server calls webhooks in order of their configurations' names.
    cluster
        .api
        .send("POST", WEBHOOKS, &json!({"metadata": {"name": "z-mirror"}, "webhooks": [webhook]}))
        .unwrap()
        .json();
    let mirrored = |image| format!("{}{image}", injector::MIRROR);
    wait_until("the mirror's webhook", || {
        let probe = Style::Update.sync_as(&cluster.api, KARMADA, &deployment("probe"), "dryRun=All").unwrap().json();
        *image_of(&probe) == mirrored("app:1")
    });

    for style in Style::ALL {
        let name = format!("mirrored-{style:?}").to_lowercase();
        style.sync(&cluster.api, &deployment(&name)).unwrap().json();
        assert_eq!(rollouts(cluster, &name), 1);

        let with_struct = with_pod(deployment(&name), json!({"affinity": {}}));
        style.sync(&cluster.api, &with_struct).unwrap().json();
        assert_eq!(rollouts(cluster, &name), 1, "{style:?}");

        let upgraded = style.sync(&cluster.api, &with_image(with_struct, "app:2")).unwrap().json();
        assert_eq!(*image_of(&upgraded), mirrored("app:2"), "{style:?}");
        assert_eq!(rollouts(cluster, &name), 2, "{style:?}");
    }
}

fn ports(target_port: u16) -> Value {
    json!({"spec": {"ports": [{"name": "a", "port": 80, "targetPort": target_port}, {"name": "b", "port": 443}]}})
}

fn service(name: &str) -> Value {
    merged(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}}), ports(1))
}

/// The entries of `managedFields` are ordered by whole seconds.
fn wait_for_the_next_second() {
    thread::sleep(Duration::from_millis(1100));
}

#[test]
fn a_wholly_retained_write_stores_nothing_however_it_is_sent() {
    let cluster = Cluster::start("");
    let policy = policy("ports", &service(""), json!({"rules": [{"path": "spec.ports[*].targetPort"}]}));
    let webhook = Webhook::start(&[PRESETS, "--policy", &cluster.folder.write("policy.json", policy.to_string())]);
    cluster.register(webhook.address, &webhook.ca(), &["deployments", "services"]);

    for style in [Style::Update, Style::Apply] {
        let sync = |manifest: &Value| style.sync(&cluster.api, manifest).unwrap().json();
        let name = format!("{style:?}").to_lowercase();
        let workload = labelled(deployment(&name));
        let service = service(&name);
        sync(&workload);
        sync(&service);
        // This registration leaves out creations, so it is the second write that stores the baseline.
        sync(&service);

        wait_for_the_next_second();
        let restart_and_scale = merged(restart_patch(STAMP), json!({"spec": {"replicas": 7}}));
        let changed_workload = cluster.api.patch(&path_of(&workload), restart_and_scale);
        let changed_service = cluster.api.patch(&path_of(&service), ports(2));

        wait_for_the_next_second();
        assert_eq!(sync(&workload), changed_workload, "{style:?}");
        assert_eq!(sync(&service), changed_service, "{style:?}");
    }
}
