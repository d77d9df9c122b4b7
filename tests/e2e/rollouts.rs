//! The three faults that kube-retain is for, seen by the real Deployment controller.

use serde_json::{Value, json};

use crate::support::*;

/// The number of ReplicaSets once the controller has seen the latest write.
fn rollouts(cluster: &Cluster, name: &str) -> usize {
    wait_until("the controller", || {
        let live = cluster.api.get(&path_of(&deployment(name)));
        live["status"]["observedGeneration"] == live["metadata"]["generation"]
    });
    cluster.api.replica_sets(name).len()
}

/// Restarts locally and syncs. Returns whether the stamp is left, and the latest revision.
fn restart_then_sync(cluster: &Cluster) -> (bool, usize) {
    let hub = cluster.api.karmada();
    hub.create(&deployment("web"));
    assert_eq!(rollouts(cluster, "web"), 1);
    cluster.kubectl("rollout restart deployment/web");
    assert_eq!(rollouts(cluster, "web"), 2);
    let is_stamped = stamp_of(&hub.put(&deployment("web"))).is_string();
    rollouts(cluster, "web");
    let revision = cluster
        .api
        .replica_sets("web")
        .iter()
        .map(|set| {
            set["metadata"]["annotations"]["deployment.kubernetes.io/revision"].as_str().unwrap().parse().unwrap()
        })
        .max();
    (is_stamped, revision.unwrap())
}

fn adopt(cluster: &Cluster) -> usize {
    cluster.api.create(&with_pod(deployment("old"), json!({"affinity": {}})));
    assert_eq!(rollouts(cluster, "old"), 1);
    cluster.api.karmada().put(&deployment("old"));
    rollouts(cluster, "old")
}

fn scale_then_sync(cluster: &Cluster) -> Value {
    let (hub, set) = (cluster.api.karmada(), merged(labelled(deployment("db")), json!({"kind": "StatefulSet"})));
    hub.create(&set);
    cluster.kubectl("scale statefulset/db --replicas=7");
    hub.put(&set)["spec"]["replicas"].take()
}

#[test]
fn without_the_webhook_a_sync_undoes_a_restart_rolls_an_adopted_workload_and_resets_replicas() {
    let cluster = Cluster::start("deployment");
    assert_eq!((restart_then_sync(&cluster), adopt(&cluster), scale_then_sync(&cluster)), ((false, 3), 2, json!(2)));
}

#[test]
fn with_the_webhook_none_of_that_happens_and_the_hubs_own_change_still_rolls() {
    let (cluster, webhook) = (Cluster::start("deployment"), Webhook::start(&[]));
    cluster.register(webhook.address, &webhook.ca(), &["deployments", "statefulsets"]);
    assert_eq!((restart_then_sync(&cluster), adopt(&cluster), scale_then_sync(&cluster)), ((true, 2), 1, json!(7)));
    assert_eq!(rollouts(&cluster, "web"), 2);

    let upgraded = cluster.api.karmada().put(&with_image(deployment("web"), "app:2"));
    assert_eq!(
        (stamp_of(&upgraded).is_string(), image_of(&upgraded), rollouts(&cluster, "web")),
        (true, &json!("app:2"), 3)
    );
    cluster.kubectl("rollout undo deployment/web --to-revision=1");
    assert!(stamp_of(&cluster.api.get(&path_of(&upgraded))).is_null());
}

#[test]
fn a_wholly_retained_write_stores_nothing_however_it_is_sent() {
    let (cluster, folder) = (Cluster::start(""), Folder::new());
    let ports = |target| {
        json!({
            "spec": {"ports": [{"name": "a", "port": 80, "targetPort": target}, {"name": "b", "port": 443}]},
        })
    };
    let service = |name| merged(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}}), ports(1));
    let rules = policy("ports", &service(""), json!({"rules": [{"path": "spec.ports[*].targetPort"}]}));
    let webhook = Webhook::start(&["--policy", &folder.write("p.json", rules.to_string()), "--syncer-manager=gitops"]);
    cluster.register(webhook.address, &webhook.ca(), &["deployments", "services"]);

    let hub = cluster.api.karmada();
    let apply =
        |object: &Value| hub.patch(&format!("{}?fieldManager=gitops&force=true", path_of(object)), object.clone());
    let put = |object: &Value| hub.put(object);
    let (by_put, by_apply) =
        ([labelled(deployment("put")), service("put")], [labelled(deployment("apply")), service("apply")]);
    by_put.iter().for_each(|object| drop(hub.create(object)));
    by_apply.iter().for_each(|object| drop(apply(object)));
    // Entries are ordered by whole seconds.
    let next_second = || std::thread::sleep(std::time::Duration::from_millis(1100));
    for ([workload, service], sync) in [(by_put, &put as &dyn Fn(&Value) -> Value), (by_apply, &apply)] {
        next_second();
        let before = [
            cluster.api.patch(&path_of(&workload), merged(restart_patch(STAMP), json!({"spec": {"replicas": 7}}))),
            cluster.api.patch(&path_of(&service), ports(2)),
        ];
        next_second();
        assert_eq!([sync(&workload), sync(&service)], before);
    }
}
