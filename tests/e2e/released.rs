//! What users wrote or stored with an earlier release goes on working. Nothing under tests/released is ever edited.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

/// What 0.1 stored under each way of writing, and one hold. Each Deployment had its requests raised to 500m and 2Gi,
/// `DEBUG` removed and a toleration changed, before the hub sent version 2. Each Secret had both of its keys changed.
const OBJECTS_OF_0_1: &str = "tests/released/objects.json";
/// What 0.2 stored under each way of writing, after the story of [`keyless`]: version 1, a local change, and version 2.
/// Each Secret had its `pin` changed, under the baseline key [`BASELINE_KEY`].
const OBJECTS_OF_0_2: &str = "tests/released/objects-0.2.json";
const BASELINE_KEY: &str = "the baseline key of the objects that 0.2 stored";

#[test]
fn the_examples_of_the_first_release_pass_unchanged() {
    let cases = project("tests/released/examples/tests");
    let policies = project("tests/released/examples/policies");
    assert_has(kube_retain(&["test", &cases, "--policy", &policies]).success(), &["\n19 passed, 0 failed"]);
}

fn policies() -> String {
    let keeping =
        |name, target: &Value, path, keep| policy(name, target, json!({"rules": [{"path": path, "keep": keep}]}));
    json!([
        keeping("template", &deployment(""), "spec.template", "IfLocal"),
        keeping("secrets", &secret("", "", ""), "data", "UntilHubChanges")
    ])
    .to_string()
}

fn workload(name: &str, version: u32, cpu: &str, memory: &str) -> Value {
    let env = json!([{"name": "DEBUG", "value": "on"}, {"name": "LONG", "value": format!("{version}").repeat(300)}]);
    let app = json!({"name": "app", "image": format!("app:{version}"), "env": env, "resources": {"requests": {"cpu": cpu, "memory": memory}}});
    with_pod(deployment(name), json!({"containers": [app], "tolerations": [{"key": "pool", "value": "hub"}]}))
}

fn secret(name: &str, pin: &str, token: &str) -> Value {
    let data = json!({"pin": BASE64_STANDARD.encode(pin), "token": BASE64_STANDARD.encode(token)});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

fn name_for(style: Style) -> String {
    format!("{style:?}").to_lowercase()
}

fn restore(cluster: &Cluster, file: &str) {
    let stored: Vec<Value> = serde_json::from_slice(&std::fs::read(project(file)).unwrap()).unwrap();
    for object in stored {
        let object = merged(object, json!({"metadata": {"uid": null, "resourceVersion": null}}));
        // The creator comes to own every field. An update that changes none may set the owners.
        let owners = json!({"metadata": {"managedFields": object["metadata"]["managedFields"]}});
        cluster.api.put(&merged(cluster.api.create(&object), owners));
    }
}

#[test]
fn objects_that_0_1_stored_keep_what_is_local_and_move_to_the_new_baseline() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    restore(&cluster, OBJECTS_OF_0_1);
    let policies = cluster.folder.write("policies.json", policies());
    let _webhook = cluster.start_webhook_for_all(&["--policy", &policies, "--kubeconfig", &cluster.kubeconfig]);
    let hold = "/apis/kube-retain.dev/v1alpha1/namespaces/default/retentionholds/secret-patch";
    cluster.api.patch(hold, json!({"spec": {"until": "2026-01-01T00:00:00Z"}}));
    cluster.api.ready_message(hold, "Expired");

    let baseline = |object: &Value| object["metadata"]["annotations"][BASELINE].as_str().unwrap().to_owned();
    for style in Style::ALL {
        let name = &name_for(style);
        let held_back = || {
            Vec::from_iter(
                cluster
                    .status(&format!("deployment/{name}"))
                    .into_iter()
                    .filter(|row| row["heldBack"] == true)
                    .map(|row| row["hub"].clone()),
            )
        };
        assert_eq!(held_back(), ["200m"], "{name}");
        let live = style.sync(&cluster.api, &workload(name, 3, "200m", "3Gi")).unwrap().json();
        let pod = &live["spec"]["template"]["spec"];
        let expected = json!({"image": "app:3", "env": [{"name": "LONG", "value": "3".repeat(300)}], "resources": {"requests": {"cpu": "500m", "memory": "3Gi"}}});
        assert!(
            includes(&pod["containers"][0], &expected)
                && pod["tolerations"] == json!([{"key": "pool", "value": "local"}]),
            "{name}: {pod}"
        );
        assert_has(baseline(&live), &[r#""form":2"#]);
        assert_eq!(held_back(), ["200m"], "{name}");

        let live = style.sync(&cluster.api, &secret(name, "1111", "second")).unwrap().json();
        assert_eq!(live["data"], secret(name, "4711", "second")["data"], "{name}");
        assert!(baseline(&live).contains("hmac256~") && !baseline(&live).contains("sha256~"), "{name}");
    }
}

/// Lists that had no key in 0.2, or only `name`, and have one of their own now. In each, `conflict` is a value that both
/// sides changed, `tuned` one that only this cluster changed, and `hubs` one that only the hub did.
fn keyless(name: &str, conflict: u32, tuned: u32, hubs: u32) -> [Value; 3] {
    let route = |prefix: &str, weight| json!({"match": [{"uri": {"prefix": prefix}}], "route": [{"destination": {"host": "a"}, "weight": weight}]});
    let alert =
        |name: &str, limit| json!({"alert": name, "expr": format!("load > {limit}"), "for": format!("{name}m")});
    let trigger = |name: &str, value| json!({"name": name, "type": "cpu", "metadata": {"value": value}});
    let resource = |api_version, kind, spec| named(object(api_version, kind, json!({"spec": spec})), name);
    let values = [("1", conflict), ("2", tuned), ("3", hubs)];
    [
        resource(
            "networking.istio.io/v1",
            "VirtualService",
            json!({"http": values.map(|(at, value)| route(at, value))}),
        ),
        resource(
            "monitoring.coreos.com/v1",
            "PrometheusRule",
            json!({"groups": [{"name": "g", "rules": values.map(|(at, value)| alert(at, value))}]}),
        ),
        resource("keda.sh/v1alpha1", "ScaledObject", json!({"triggers": values.map(|(at, value)| trigger(at, value))})),
    ]
}

/// Installs the kinds of [`keyless`], and gives the flags for them.
fn prepare_for_keyless(cluster: &Cluster) -> [String; 2] {
    cluster.install_crd();
    let paths = ["spec.http[*].route[*].weight", "spec.groups[*].rules[*].expr", "spec.triggers[*].metadata"];
    let mut policies = vec![policy("secrets", &secret("", "", ""), json!({"rules": [{"path": "data"}]}))];
    for (target, path) in keyless("", 0, 0, 0).iter().zip(paths) {
        let (kind, api_version) = (target["kind"].as_str().unwrap(), target["apiVersion"].as_str().unwrap());
        let (group, version) = api_version.split_once('/').unwrap();
        cluster.install_custom_kind(group, version, kind);
        policies.push(policy(&kind.to_lowercase(), target, json!({"rules": [{"path": path}]})));
    }
    [
        format!("--policy={}", cluster.folder.write("policies.json", json!(policies).to_string())),
        format!("--baseline-key={}", cluster.folder.write("key", BASELINE_KEY)),
    ]
}

#[test]
fn objects_that_0_2_stored_give_the_same_results_and_conflicts_under_the_new_keys() {
    let cluster = Cluster::start("");
    let [policies, key] = &prepare_for_keyless(&cluster);
    restore(&cluster, OBJECTS_OF_0_2);
    let _webhook = cluster.start_webhook_for_all(&[policies, key]);
    for style in Style::ALL {
        let name = &name_for(style);
        for (manifest, expected) in keyless(name, 2, 1, 3).iter().zip(keyless(name, 9, 9, 3)) {
            let (kind, api_version) = (manifest["kind"].as_str().unwrap(), manifest["apiVersion"].as_str().unwrap());
            let reference = format!("{kind}.{}/{name} {policies}", api_version.split_once('/').unwrap().0);
            let conflicts = || Vec::from_iter(cluster.status(&reference).iter().map(|row| row["heldBack"] == true));
            // 0.2 had one mark for a field in all items with no key, so it showed the tuned value as a conflict too.
            let as_in_0_2 = [true, kind != "ScaledObject"];
            assert_eq!(conflicts(), as_in_0_2, "{reference}");
            assert_eq!(style.sync(&cluster.api, manifest).unwrap().json()["spec"], expected["spec"], "{reference}");
            assert_eq!(conflicts(), as_in_0_2, "{reference}");
        }
        let live = style.sync(&cluster.api, &secret(name, "1111", "second")).unwrap().json();
        assert_eq!(live["data"], secret(name, "4711", "second")["data"], "{name}");
        assert!(!live["metadata"]["annotations"][BASELINE].to_string().contains("heldBack"), "{name}");
    }
}
