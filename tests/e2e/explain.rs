//! `explain` against an installed chart. cli.rs has it on files alone.

use serde_json::json;

use crate::support::*;

#[test]
fn explain_and_status_go_by_the_installed_flags_and_policies() {
    let on_config_maps = policy("data", &config_map("", json!({})), json!({"rules": [{"path": "data"}]}));
    let values =
        json!({"replicas": 1, "policies": [right_sizing(), on_config_maps], "disabledRules": ["restart-stamps"]});
    let release = Release::install("helm4", values);
    let cluster = &release.cluster;
    // The Deployment controller writes too.
    let sync = |manifest| {
        let attempt = || Some(Style::Update.sync(&cluster.api, &manifest).unwrap()).filter(|reply| reply.status != 409);
        wait_for("a write with no conflict", attempt).json()
    };
    let explain = |words: &str| cluster.kube_retain(&format!("explain {words}"));

    let first = sync(sized("web", "100m"));
    cluster.kubectl("set resources deploy/web --requests=cpu=750m --field-manager=tuner");
    sync(sized("web", "200m"));
    cluster.kubectl("rollout restart deploy/web");
    cluster.kubectl("annotate deploy/web local=yes");
    let live = cluster.api.get(&path_of(&first));

    assert_has(
        explain("deployment/web").success(),
        &[
            "kept by right-sizing",
            "- \"200m\"\n    + \"750m\"",
            "that is held back",
            "no rule keeps spec.template.metadata",
        ],
    );
    assert_has(explain("deploy/web --disable-rule=revision").success(), &["kept by restart-stamps"]);
    let rules = |words| Vec::from_iter(cluster.status(words).iter().map(|row| row["rule"].clone()));
    assert_eq!(rules("deploy/web"), [json!(null), json!(null), json!("right-sizing")]);

    let listing =
        json!({"resourcetemplate.karmada.io/managed-annotations": "resourcetemplate.karmada.io/managed-annotations"});
    let elsewhere = merged(deployment("web"), json!({"metadata": {"namespace": "other"}}));
    let manifests =
        [merged(sized("web", "300m"), json!({"metadata": {"annotations": listing}})), deployment("other"), elsewhere];
    let work = json!({"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work", "spec": {"workload": {"manifests": manifests}}});
    let work = cluster.folder.write("work.json", work.to_string());
    let told = explain(&format!("deploy/web --desired {work}")).success();
    assert_has(&told, &["(the hub's change is held back)", "overwritten: spec.template.metadata.annotations"]);
    assert!(!told.contains("other") && !told.contains("annotations.local"), "{told}");
    assert_has(explain(&format!("deploy/wbe --desired {work}")).ending_with(2), &["not among the desired objects"]);

    let review = cluster.folder.write("review.json", review(&sized("web", "200m"), &live));
    assert_has(explain(&format!("--review {review}")).success(), &["kept by right-sizing"]);
    assert!(!kube_retain(&["explain", "--review", &review]).success().contains("right-sizing"));
    let nowhere =
        std::fs::read_to_string(&cluster.kubeconfig).unwrap().replace("https://127.0.0.1:", "https://127.0.0.2:");
    let nowhere = cluster.folder.write("nowhere", nowhere);
    let told = run(cluster.tool(BINARY).env("KUBECONFIG", &nowhere).args(["explain", "--review", &review]), "");
    assert_has(told.ending_with(0), &["flags and policies are left out"]);
    assert_has(explain(&format!("--review {review} --kubeconfig {nowhere}")).ending_with(2), &["cannot reach"]);

    sync(object("v1", "ServiceAccount", json!({"metadata": {"annotations": {"kube-retain.dev/keep": "secrets"}}})));
    assert_has(
        explain("serviceaccount/any").success(),
        &["nothing is kept by the annotation kube-retain.dev/keep", "resources: [serviceaccounts]"],
    );
    cluster.kube_retain("hold deploy/web --for=1h --reason=INC-7").success();
    assert_has(explain("deploy/web").success(), &["while it is on hold until", "INC-7"]);
}
