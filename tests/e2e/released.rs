//! What users wrote or stored with an earlier release goes on working. Nothing under tests/released is ever edited.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

/// What 0.1 stored under each way of writing, and one hold. Each Deployment had its requests raised to 500m and 2Gi,
/// `DEBUG` removed and a toleration changed, before the hub sent version 2. Each Secret had both of its keys changed.
const OBJECTS: &str = "tests/released/objects.json";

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

#[test]
fn objects_that_the_last_release_stored_keep_what_is_local_and_move_to_the_new_baseline() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    let stored: Vec<Value> = serde_json::from_slice(&std::fs::read(project(OBJECTS)).unwrap()).unwrap();
    for object in stored {
        let object = merged(object, json!({"metadata": {"uid": null, "resourceVersion": null}}));
        // The creator comes to own every field. An update that changes none may set the owners.
        let owners = json!({"metadata": {"managedFields": object["metadata"]["managedFields"]}});
        cluster.api.put(&merged(cluster.api.create(&object), owners));
    }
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
