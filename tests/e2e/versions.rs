//! Policies and holds while CRDs change their versions, and while API discovery fails.

use serde_json::{Value, json};

use crate::support::*;

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
const HOLD: &str = "/apis/kube-retain.dev/v1alpha1/namespaces/default/retentionholds/widget-web";

fn widget(version: &str, spec: Value) -> Value {
    named(object(&format!("example.com/{version}"), "Widget", json!({"spec": spec})), "web")
}

fn targets(versions: &[&str]) -> Value {
    Value::from_iter(versions.iter().map(|one| json!({"apiVersion": format!("example.com/{one}"), "kind": "Widget"})))
}

/// The first is the stored one.
fn serve(cluster: &Cluster, versions: &[&str]) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema});
    cluster.api.patch(CRD, json!({"spec": {"versions": Value::from_iter(versions.iter().map(version))}}));
    wait_until("discovery", || list(&cluster.api.get("/apis/example.com")["versions"]).len() == versions.len());
}

/// The versions in which the replicas have registered widgets.
fn registered_versions(cluster: &Cluster) -> Vec<Value> {
    let configuration = cluster.api.get(CONFIGURATION);
    let mut entries = list(&configuration["webhooks"]).iter();
    let entry = entries.find(|entry| entry["name"] == "retain.registered.kube-retain.dev").unwrap();
    let rules = list(&entry["rules"]).iter().filter(|rule| rule["resources"][0] == "widgets");
    rules.map(|rule| rule["apiVersions"][0].clone()).collect()
}

fn install() -> Release {
    let release = Release::install("helm4", json!({}));
    release.cluster.install_custom_kind("example.com", "v1", "Widget");
    serve(&release.cluster, &["v1", "v1beta1"]);
    release
}

fn keep_spec(cluster: &Cluster, name: &str, path: &str, version: &str) -> String {
    let rules = json!({"rules": [{"path": path}]});
    cluster.kubectl_apply(&policy(name, &widget(version, json!({})), rules)).success();
    format!("{POLICIES}/{name}")
}

#[test]
fn no_write_loses_a_value_while_policies_move_to_another_version() {
    let release = install();
    let cluster = &release.cluster;
    let policies = ["b", "c"].map(|field| keep_spec(cluster, field, &format!("spec.{field}"), "v1beta1"));
    policies.iter().for_each(|policy| drop(cluster.api.ready_message(policy, "InForce")));
    let sync =
        |version, a| Style::Update.sync(&cluster.api, &widget(version, json!({"a": a, "b": 1, "c": 1}))).unwrap();
    cluster.api.patch(&path_of(&sync("v1beta1", 0).json()), json!({"spec": {"b": 2, "c": 2}}));

    let mut serial = 0;
    let mut lands_whole = |version| {
        serial += 1;
        let reply = sync(version, serial);
        match reply.status {
            200 => assert_eq!(reply.json()["spec"], json!({"a": serial, "b": 2, "c": 2})),
            status => assert!(status == 403 && reply.body.contains("being registered"), "{status} {}", reply.body),
        }
        reply.status == 200
    };
    for (from, to) in [("v1beta1", "v1"), ("v1", "v1beta1")] {
        for policy in &policies {
            cluster.api.patch(policy, json!({"spec": {"targets": targets(&[to])}}));
            lands_whole(from);
            lands_whole(to);
        }
        wait_until("the move", || lands_whole(from) & lands_whole(to) && registered_versions(cluster) == [to]);
    }

    // A policy that stays in another version than the kind's other policies blocks writes only for a while.
    let outvoted = keep_spec(cluster, "d", "spec.d", "v1");
    assert_has(cluster.api.ready_message(&outvoted, "NotCovered"), &["in another version"]);
    wait_until("writes to land", || lands_whole("v1"));
    cluster.api.patch(&outvoted, json!({"spec": {"targets": targets(&["v1alpha1", "v1beta1", "v1"])}}));
    cluster.api.ready_message(&outvoted, "InForce");
}

#[test]
fn a_hold_follows_the_served_version_and_a_policy_says_that_its_own_is_gone() {
    let release = install();
    let cluster = &release.cluster;
    let policy = keep_spec(cluster, "widgets", "spec.b", "v1beta1");
    cluster.api.ready_message(&policy, "InForce");
    let sync = |a| Style::Update.sync(&cluster.api, &widget("v1", json!({"a": a}))).unwrap();
    sync(1).json();
    let hold = |kind| cluster.kube_retain(&format!("hold {kind}/web --for=1h --reason=INC-7")).success();
    let end = |what| assert_has(cluster.kube_retain(&format!("hold {what} --end")).success(), &["Ended the hold"]);
    assert_has(hold("widgets.v1beta1.example.com"), &["hold widgets.example.com/web --end"]);

    serve(cluster, &["v1"]);
    assert_has(cluster.api.ready_message(&policy, "VersionNotServed"), &["Change the target to example.com/v1."]);
    assert_has(cluster.kube_retain("doctor").ending_with(1), &["widgets is not in force"]);
    wait_until("the served version", || registered_versions(cluster) == ["v1"]);
    cluster.api.ready_message(HOLD, "InForce");
    assert_has(sync(2).body, &["INC-7"]);
    end("widgets.v1beta1.example.com/web");
    hold("widgets.example.com");

    cluster.kubectl("delete crd widgets.example.com");
    cluster.api.ready_message(&policy, "UnknownKind");
    cluster.api.ready_message(HOLD, "UnknownKind");
    wait_until("the rule to go", || registered_versions(cluster).is_empty());
    assert_has(cluster.kube_retain("doctor").ending_with(1), &["kubectl delete retentionhold widget-web -n default"]);
    assert_has(cluster.kube_retain("hold widgets.example.com -l a=b --end").ending_with(2), &["use --all"]);
    let stored = cluster.api.get(HOLD);
    let again = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"], "metadata": {"name": "again"}, "spec": stored["spec"]});
    for what in ["widgets.example.com/web", "Widget/web", "widgets.example.com --all", "--all"] {
        end(what);
        cluster.kubectl_apply(&again).success();
    }
}

#[test]
fn a_policy_has_a_state_beside_a_broken_api_service() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    let spec = json!({
        "group": "example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "none"},
    });
    let service = json!({"metadata": {"name": "v1.example.com"}, "spec": spec});
    cluster.api.send("POST", "/apis/apiregistration.k8s.io/v1/apiservices", &service).unwrap().json();
    wait_until("the failure", || cluster.api.send("GET", "/apis/example.com/v1", &Value::Null).unwrap().status == 503);
    let _webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]);

    let policy = keep_spec(&cluster, "widgets", "spec", "v1");
    assert_has(cluster.api.ready_message(&policy, "Unavailable"), &["kubectl get apiservices"]);
    let both = json!([targets(&["v1"])[0], {"apiVersion": "v1", "kind": "ConfigMap"}]);
    cluster.api.patch(&policy, json!({"spec": {"targets": both}}));
    assert_has(cluster.api.ready_message(&policy, "InForce"), &["API discovery fails for Widget"]);
}
