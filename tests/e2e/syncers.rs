//! Helm and kubectl in the syncer's place.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn local_changes_survive_helm_and_kubectl_while_their_own_changes_land() {
    let cluster = Cluster::start("");
    cluster.kubectl("create clusterrolebinding ci --clusterrole=cluster-admin --user=ci");
    let rules =
        policy("tuned", &deployment(""), json!({"rules": [{"path": "spec.template.spec.containers[*].resources"}]}));
    let webhook = Webhook::start(&[
        "--syncer-user=ci",
        "--syncer-manager=helm*",
        "--policy",
        &cluster.folder.write("p.json", rules.to_string()),
    ]);
    cluster.register(webhook.address, &webhook.ca(), &["deployments"]);
    cluster.folder.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");

    for (name, first, later) in [
        ("helm3", "helm3 --kube-as-user=ci install helm3 chart", "helm3 --kube-as-user=ci upgrade helm3 chart"),
        (
            "helm4",
            "helm4 --kube-as-user=ci install helm4 chart",
            "helm4 --kube-as-user=ci upgrade helm4 chart --force-conflicts",
        ),
        ("apply", "kubectl --as=ci apply -f chart/templates", "kubectl --as=ci apply -f chart/templates"),
        (
            "forced",
            "kubectl --as=ci apply --server-side -f chart/templates",
            "kubectl --as=ci apply --server-side --force-conflicts -f chart/templates",
        ),
        (
            "replace",
            "kubectl --as=ci create --field-manager=ci -f chart/templates",
            "kubectl --as=ci replace --field-manager=ci -f chart/templates",
        ),
    ] {
        let app = |image: &str, cpu: &str, memory: &str| {
            json!({
                "containers": [{"name": "app", "image": image, "resources": {"requests": {"cpu": cpu, "memory": memory}}}],
            })
        };
        let sync = |command: &str, pod: Value| {
            cluster.folder.write("chart/templates/app.yaml", with_pod(labelled(deployment(name)), pod).to_string());
            let (program, words) = command.split_once(' ').unwrap();
            run(cluster.tool(program).args(words.split(' ')).current_dir(cluster.folder.root()), "").success();
            cluster.api.get(&path_of(&deployment(name)))
        };
        sync(first, app("app:1", "100m", "1Gi"));
        for change in ["rollout restart", "scale --replicas=7", "set resources --requests=cpu=750m"] {
            cluster.kubectl(&format!("{change} deployment/{name}"));
        }
        for (image, memory) in [("app:2", "2Gi"), ("app:3", "3Gi")] {
            let live = sync(later, app(image, "200m", memory));
            let container = &live["spec"]["template"]["spec"]["containers"][0];
            assert_eq!(
                (&container["image"], &container["resources"]),
                (&json!(image), &app("", "750m", memory)["containers"][0]["resources"]),
                "{name}"
            );
            assert_eq!((stamp_of(&live).is_string(), &live["spec"]["replicas"]), (true, &json!(7)), "{name}");
        }
    }

    // The API server raises a conflict before any webhook is called.
    cluster.folder.write("chart/templates/app.yaml", labelled(deployment("helm4")).to_string());
    let unforced = ["--kube-as-user=ci", "upgrade", "helm4", &cluster.folder.path("chart")];
    assert_has(run(cluster.tool("helm4").args(unforced), "").ending_with(1), &["conflict", ".spec.replicas"]);
}
