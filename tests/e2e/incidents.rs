//! A bad night on a default install: holds of any kind, failover, deletion, and the way back.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn holds_last_through_an_incident() {
    let release = Release::install("helm4", json!({"policies": [right_sizing()]}));
    let cluster = &release.cluster;
    one_command_holds_and_ends_several(cluster);
    capacity_arrives_and_a_deletion_does_not(cluster);
    release_does_not_bring_the_bad_version_back(cluster);
    a_hold_announces_its_end(cluster);
    a_field_manager_does_not_make_a_user_karmada(cluster);
    assert_has(
        cluster.kube_retain("doctor --wait=30s").success(),
        &["default/failover would be overwritten (the hold deployment-failover)"],
    );
}

fn sync(cluster: &Cluster, manifest: &Value) -> Reply {
    Style::Update.sync(&cluster.api, manifest).unwrap()
}

fn one_command_holds_and_ends_several(cluster: &Cluster) {
    let label = json!({"metadata": {"labels": {"app": "shop"}}});
    let flags = merged(config_map("flags", json!({"new": "on", "old": "on"})), label.clone());
    let workload = |image: &str| {
        let mut workload = merged(sized("shop", "100m"), label.clone());
        workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
        workload
    };
    sync(cluster, &flags).json();
    sync(cluster, &workload("app:1")).json();
    cluster.kubectl("set resources deployment/shop --requests=cpu=500m");

    let told = cluster.kube_retain("hold deployments,configmaps --selector app=shop --for=1h --reason=INC-7").success();
    assert_has(
        told,
        &[
            "Deployment default/shop is held",
            "ConfigMap default/flags is held",
            "hold deployments,configmaps --selector 'app=shop' --end",
        ],
    );
    assert_has(cluster.kube_retain("hold deployment/shop configmap/flags --for=2h").success(), &["INC-7"]);
    cluster.api.patch(&path_of(&flags), json!({"data": {"new": null}}));
    assert_eq!([sync(cluster, &flags).status, sync(cluster, &workload("app:2")).status], [403, 403]);

    // No rule covers the ConfigMap, so only the stopped write knows of the removed key.
    let rows =
        wait_for("the stopped write", || Some(cluster.status("configmap/flags")).filter(|rows| !rows.is_empty()));
    let expected = json!({"path": "data.new", "hub": "on", "hold": {"name": "configmap-flags", "reason": "INC-7"}});
    assert!(rows.len() == 1 && includes(&rows[0], &expected) && rows[0]["local"].is_null(), "{rows:?}");
    cluster.kube_retain("status configmap/flags --exit-code").ending_with(1);

    cluster.kube_retain("hold deployments,configmaps --all --end").success();
    let live =
        wait_for("the hold's end", || Some(sync(cluster, &workload("app:2"))).filter(|reply| reply.status == 200))
            .json();
    assert_eq!((image_of(&live), &requests_of(&live)["cpu"]), (&json!("app:2"), &json!("500m")));
    assert_eq!(sync(cluster, &flags).json()["data"]["new"], "on");
    cluster.kube_retain("status deployment/shop --exit-code").ending_with(1);
}

fn capacity_arrives_and_a_deletion_does_not(cluster: &Cluster) {
    let with_count = |count: u32| merged(deployment("failover"), json!({"spec": {"replicas": count}}));
    let path = path_of(&sync(cluster, &with_count(2)).json());
    cluster.kube_retain("hold deployment/failover --for=1h --reason=INC-8").success();
    cluster.kubectl("set image deployment/failover app=app:fix");
    for count in [4, 5] {
        wait_until("the raised count", || {
            sync(cluster, &with_count(count)).status != 200 && cluster.api.get(&path)["spec"]["replicas"] == count
        });
    }
    cluster.kubectl("scale deployment/failover --replicas=1");
    wait_until("the stopped write", || {
        sync(cluster, &with_count(6));
        cluster.status("deployment/failover").iter().any(|row| row["hub"] == 6)
    });
    assert_has(cluster.api.karmada().send("DELETE", &path, &json!({})).unwrap().body, &["INC-8"]);
    wait_until("the stopped deletion", || cluster.kube_retain("status").success().contains("deletion stopped"));
    let live = cluster.api.get(&path);
    assert_eq!((image_of(&live), &live["spec"]["replicas"]), (&json!("app:fix"), &json!(1)));
}

fn release_does_not_bring_the_bad_version_back(cluster: &Cluster) {
    for (name, ending) in [
        ("released", (|_| String::new()) as fn(&Cluster) -> String),
        ("ended", |cluster| cluster.kube_retain("hold deployment/ended --end").success()),
        ("deleted", |cluster| cluster.kubectl("delete retentionhold deployment-deleted")),
    ] {
        let path = path_of(&sync(cluster, &sized(name, "1m")).json());
        cluster.kube_retain(&format!("hold deployment/{name} --for=1h --reason=INC-9")).success();
        cluster.kubectl(&format!("set resources deployment/{name} --requests=cpu=500m"));
        let fixed = merged(sized(name, "200m"), json!({"spec": {"minReadySeconds": 5}}));
        wait_until("the stopped write", || {
            sync(cluster, &fixed);
            cluster.status(&format!("deployment/{name}")).iter().any(|row| row["hub"] == "200m")
        });
        ending(cluster);
        cluster.kube_retain(&format!("release deployment/{name}")).success();
        assert_eq!(requests_of(&cluster.api.get(&path))["cpu"], "500m", "{name}");
        let live = wait_for("the sync", || Some(sync(cluster, &fixed)).filter(|reply| reply.status == 200)).json();
        assert_eq!(requests_of(&live)["cpu"], "200m", "{name}");
    }

    // The Event is still there, but a later sync has made the baseline current again. Times are in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let path = path_of(&sync(cluster, &sized("deleted", "300m")).json());
    cluster.kubectl("set resources deployment/deleted --requests=cpu=500m");
    cluster.kube_retain("release deployment/deleted").success();
    assert_eq!(requests_of(&cluster.api.get(&path))["cpu"], "300m");
}

fn a_hold_announces_its_end(cluster: &Cluster) {
    sync(cluster, &deployment("brief")).json();
    cluster.kube_retain("hold deployment/brief --for=6s --reason=INC-10").success();
    wait_until("both Events", || {
        ["HoldExpiring", "HoldExpired"]
            .iter()
            .all(|reason| cluster.api.events("brief", reason).contains("deployment-brief"))
    });
}

fn a_field_manager_does_not_make_a_user_karmada(cluster: &Cluster) {
    sync(cluster, &deployment("forged")).json();
    cluster.kubectl(
        "annotate deployment/forged kube-retain.dev/keep=spec.template --field-manager=karmada-controller-manager",
    );
    cluster.kubectl("set image deployment/forged app=mine");
    let manifest = with_image(deployment("forged"), "app:2");
    let live = wait_for("the sync", || Some(sync(cluster, &manifest)).filter(|reply| reply.status == 200)).json();
    assert_eq!(image_of(&live), "app:2");
}
