//! RetentionHolds, and the command that places them.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const HOLDS: &str = "/apis/kube-retain.dev/v1alpha1/namespaces/default/retentionholds";

fn in_seconds(seconds: i64) -> String {
    format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(seconds))
}

fn manifest(name: &str, spec: Value) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = merged(json!({"target": target, "until": in_seconds(3600), "reason": "INC-7"}), spec);
    json!({"apiVersion": "kube-retain.dev/v1alpha1", "kind": "RetentionHold", "metadata": {"name": name}, "spec": spec})
}

fn hold(kubeconfig: &str, words: &str) -> Finished {
    kube_retain(&[&["hold", "--kubeconfig", kubeconfig], &words.split(' ').collect::<Vec<_>>()[..]].concat())
}

fn stored(cluster: &Cluster) -> Vec<Value> {
    list(&cluster.api.get(HOLDS)["items"]).to_vec()
}

#[test]
fn someone_on_call_places_and_extends_a_hold_and_every_mistake_is_refused_with_its_cause() {
    let release = Release::install("helm4", json!({}));
    let cluster = &release.cluster;
    cluster.api.create(&deployment("web"));
    cluster.kubectl("--namespace=kube-system create deployment dns --image=dns");
    let on_call = cluster.kubeconfig_of_new_account("on-call");
    cluster.kubectl("create rolebinding on-call --clusterrole=kube-retain-hold --serviceaccount=default:on-call");
    // The validating webhook fails open until the API server has heard of its CA.
    let dry_run = |hold| cluster.api.send("POST", &format!("{HOLDS}?dryRun=All"), &hold).unwrap();
    wait_until("validation", || dry_run(manifest("late", json!({"until": in_seconds(-5)}))).status == 400);

    for (words, cause) in [
        ("deploy/web --for=1h", "no hold to extend, so give a --reason"),
        ("deploy/web --for=1h --reason=", "spec.reason: say why"),
        ("deploy/web --for=0s --reason=x", "at least 1s"),
        ("deploy/web --for=soon --reason=x", "expected a duration"),
        ("deploy/web --for=25h --reason=x", "at most 24h"),
        ("web --for=1h --reason=x", "expected KIND/NAME"),
        ("deploy/wbe --for=1h --reason=x", "there is no Deployment wbe in the namespace default"),
        ("deplyoment/web --for=1h --reason=x", "unknown kind deplyoment"),
        ("rollouts.argoproj.io/web --for=1h --reason=x", "serves no kind rollouts in the group argoproj.io"),
        ("deploy/web deploy/wbe --for=1h --reason=x", "there is no Deployment wbe"),
        ("deploy --selector=app=none --for=1h --reason=x", "there is no such object"),
        ("deploy/web --all --for=1h --reason=x", "take kinds"),
        ("leases.coordination.k8s.io --all --for=1h --reason=x", "never registered"),
        ("namespace/default --for=1h --reason=x", "only objects in a namespace"),
        ("deploy/dns -n kube-system --for=1h --reason=x", "not sent updates in the namespace kube-system"),
    ] {
        assert_has(hold(&cluster.kubeconfig, words).ending_with(2), &[cause]);
    }
    assert_has(
        hold(&on_call, "leases.coordination.k8s.io/a --for=1h --reason=x").ending_with(2),
        &["never registered"],
    );
    assert_has(hold(&on_call, "deploy/web -n kube-public --for=1h --reason=x").ending_with(2), &["forbidden"]);
    for (spec, cause) in [
        (json!({"reason": null}), "spec.reason"),
        (json!({"until": in_seconds(-5)}), "is in the past"),
        (json!({"until": in_seconds(25 * 3600)}), "at most 24h"),
        (json!({"target": {"kind": "deployments"}}), "spec.target.kind"),
    ] {
        assert_has(cluster.kubectl_apply(&manifest("bad", spec)).ending_with(1), &[cause]);
    }
    assert_eq!(stored(cluster), [] as [Value; 0]);

    let placed = hold(&on_call, "deployment/web --for=1h --reason=INC-7").ending_with(0);
    assert_has(placed, &["Deployment default/web is held until", "its name was not checked"]);
    let table = cluster.kubectl("get retentionholds");
    assert_has(table, &["UNTIL", "deployment-web", "Deployment", "InForce", "INC-7"]);
    let spec_after = |words| {
        hold(&on_call, words).success();
        let [only] = &stored(cluster)[..] else { panic!("not one hold") };
        only["spec"].clone()
    };
    let extended = spec_after("deployments.apps/web --for=24h --reason=INC-8");
    assert!(extended["until"].as_str() > Some(&in_seconds(23 * 3600)));
    assert_eq!(spec_after("Deployment/web --for=1m --reason=INC-8"), extended);
    assert_eq!(spec_after("deployments.v1.apps/web --for=1m --reason=INC-8"), extended);

    let doctor = run(cluster.tool(BINARY).args(["doctor", "--as", KARMADA, "--as-group=system:masters"]), "");
    assert_has(doctor.success(), &["holds: default/deployment-web: INC-8", "was reviewed"]);
}

#[test]
fn a_hold_that_nothing_validated_says_in_its_status_what_it_does() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    cluster.install_custom_kind("argoproj.io", "v1alpha1", "Rollout");
    cluster.api.create(&json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "web"}}));
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig, "--max-hold=2h"]);

    assert_has(
        hold(&cluster.kubeconfig, "rollouts.argoproj.io/web --for=3h --reason=x").ending_with(2),
        &["at most 2h"],
    );
    assert_eq!(stored(&cluster), [] as [Value; 0]);
    hold(&cluster.kubeconfig, "rollout.argoproj.io/web --for=1h --reason=first").success();
    hold(&cluster.kubeconfig, "rollout.argoproj.io/web --for=3h --reason=second").ending_with(2);
    assert_has(cluster.kubectl("get retentionholds rollout-web"), &["InForce", "first"]);

    for (name, spec, reason, message) in [
        ("brief", json!({"until": in_seconds(3)}), "Expired", "The hold ended at"),
        ("long", json!({"until": in_seconds(3 * 3600)}), "Invalid", "at most 2h"),
        ("blank", json!({"reason": " "}), "Invalid", "spec.reason"),
        ("misspelt", json!({"target": {"kind": "Deplyoment"}}), "UnknownKind", "no Deplyoment in apps/v1"),
        ("odd", json!({"target": {"apiVersion": "../healthz"}}), "UnknownKind", "serves no Deployment"),
    ] {
        cluster.api.create(&manifest(name, spec));
        assert_has(cluster.api.ready_message(&format!("{HOLDS}/{name}"), reason), &[message]);
    }

    drop(webhook);
    let _auditing = Webhook::start(&["--kubeconfig", &cluster.kubeconfig, "--mode=audit"]);
    let told = hold(&cluster.kubeconfig, "rollout.argoproj.io/web --for=2h --reason=third").success();
    assert_has(told, &["Rollout default/web is not protected", "audit mode"]);
}

#[test]
fn a_replica_is_not_ready_while_it_may_not_read_holds_and_takes_them_up_when_their_crd_comes() {
    let cluster = Cluster::start("");
    cluster.api.create(&deployment("web"));
    let replica = cluster.kubeconfig_of_new_account("replica");
    let grant = |name: &str, rule: Value| {
        let version = "rbac.authorization.k8s.io/v1";
        let role = json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name}, "rules": [rule]});
        cluster.kubectl_apply(&role).success();
        cluster.kubectl(&format!(
            "create clusterrolebinding {name} --clusterrole={name} --serviceaccount=default:replica"
        ));
    };
    grant("some", json!({"apiGroups": ["kube-retain.dev"], "resources": ["retentionpolicies"], "verbs": ["*"]}));
    let mut webhook = Webhook::launch(std::process::Command::new(BINARY), &["--kubeconfig", &replica]);
    wait_until("the refusal", || webhook.process.log().contains("retentionholds"));
    assert_eq!(webhook.get("/readyz"), None);
    assert_has(hold(&cluster.kubeconfig, "deploy/web --for=1h --reason=x").ending_with(2), &["install the chart"]);

    grant("all", json!({"apiGroups": ["kube-retain.dev"], "resources": ["*"], "verbs": ["*"]}));
    webhook.wait_until_ready();
    cluster.install_crd();
    cluster.api.create(&manifest("web", json!({})));
    assert_has(cluster.api.ready_message(&format!("{HOLDS}/web"), "InForce"), &["in force until"]);
}

#[test]
fn many_holds_fit_on_a_screen_and_those_that_can_stop_nothing_register_nothing() {
    let release = Release::install("helm4", json!({}));
    let cluster = &release.cluster;
    for (namespace, api_version, kind, state) in [
        ("default", "v1", "Node", "ClusterScoped"),
        ("default", "rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "ClusterScoped"),
        ("kube-system", "v1", "Secret", "NotCovered"),
    ] {
        let hold = manifest(&kind.to_lowercase(), json!({"target": {"apiVersion": api_version, "kind": kind}}));
        let hold = cluster.api.create(&merged(hold, json!({"metadata": {"namespace": namespace}})));
        cluster.api.ready_message(&path_of(&hold), state);
    }
    for number in 0..60 {
        cluster.api.create(&config_map(&format!("map-{number}"), json!({})));
    }
    let placed = cluster.kube_retain("hold configmaps --all --for=1h --reason=INC-7").success();
    assert_has(&placed, &["ConfigMap default/map-0 is held", "... and 50 more"]);
    let configuration = cluster.api.get(CONFIGURATION).to_string();
    let registered = ["configmaps", "nodes", "clusterrolebindings", "secrets"]
        .map(|resource| configuration.contains(&format!(r#""resources":["{resource}"]"#)));
    assert_eq!(registered, [true, false, false, false]);

    let doctor = cluster.kube_retain("doctor").ending_with(1);
    assert_has(&doctor, &["holds: 60 are in force", "default/node is not in force"]);
    let ended = cluster.kube_retain("hold configmaps --all --end").success();
    assert_has(&ended, &["Ended the hold", "... and 50 more"]);
    assert!([placed, doctor, ended].iter().all(|text| text.lines().count() < 40));
    assert_eq!(stored(cluster).len(), 2);
}
