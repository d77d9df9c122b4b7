//! `doctor` on a real release, healthy and broken.

use serde_json::json;

use crate::support::*;

#[test]
fn doctor_proves_a_healthy_release_and_says_what_to_do_about_a_broken_one() {
    let mut release = Release::prepare("helm4", &[]);
    let doctor = |release: &Release, flags: &[&str]| run(release.cluster.tool(BINARY).arg("doctor").args(flags), "");
    assert_has(
        doctor(&release, &[]).ending_with(1),
        &["there is no MutatingWebhookConfiguration kube-retain", "Install the chart"],
    );

    release.upgrade(json!({}));
    let (cluster, hub) = (&release.cluster, release.cluster.api.karmada());
    cluster.wait_until_reviewed(&hub);
    let join = |namespace: &str| {
        cluster.kubectl(&format!("create namespace {namespace}"));
        cluster.kubectl(&format!("--namespace={namespace} create serviceaccount karmada-member1"));
        let account = format!("--serviceaccount={namespace}:karmada-member1");
        cluster.kubectl(&format!("create clusterrolebinding {namespace} --clusterrole=cluster-admin {account}"));
    };
    join("karmada-cluster");
    for workload in [deployment("calm"), deployment("restarted"), labelled(deployment("scaled"))] {
        hub.create(&workload);
    }
    cluster.kubectl("rollout restart deployment/restarted");
    cluster.kubectl("scale deployment/scaled deployment/calm --replicas=0");
    cluster.api.create(&with_pod(deployment("adopted"), json!({"affinity": {}})));
    hub.put(&merged(deployment("adopted"), json!({"metadata": {"labels": {"karmada.io/managed": "true"}}})));

    assert_has(doctor(&release, &[]).success(), &["not proven"]);
    let healthy = doctor(&release, &["--as", KARMADA]).success();
    println!("{healthy}");
    assert_has(
        &healthy,
        &["2 replicas are ready", "it matches the caBundle", "karmada-member1 is a syncer", "was reviewed and patched"],
    );
    assert_has(
        &healthy,
        &[
            "default/restarted would restart (restart-stamps)",
            "default/scaled would rescale (replicas)",
            "default/adopted would restart (empty-structs)",
        ],
    );
    assert!(!healthy.contains("calm"));

    join("fleet");
    let stranger = "system:serviceaccount:fleet:karmada-member1";
    cluster.kubectl(&format!("apply -f {}", project("examples/policies/job.yaml")));
    let misnamed = wait_for("the status", || {
        Some(doctor(&release, &["--as", stranger]).ending_with(1)).filter(|text| text.contains("job is not in force"))
    });
    assert_has(
        misnamed,
        &["was not reviewed", &format!("--set 'syncers.users={{{stranger}}}'"), "resources: [jobs]", "3 checks failed"],
    );

    release.node().is_down = true;
    wait_until("the outage", || doctor(&release, &[]).out.contains("no replica is ready"));
    cluster.api.patch(
        SECRET,
        json!({"stringData": {"tls.crt": std::fs::read_to_string(cluster.folder.path("apiserver.crt")).unwrap()}}),
    );
    assert_has(
        doctor(&release, &["--as", KARMADA]).ending_with(1),
        &["does not verify against the caBundle", "failed calling webhook"],
    );
}
