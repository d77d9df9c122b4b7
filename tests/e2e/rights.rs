//! What the replicas' account can really write, however much RBAC grants it.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_wildcard_in_extra_rules_gives_no_real_write_of_a_subresource_but_scale() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    cluster.install_custom_kind("example.com", "v1", "Event");
    let everything = json!({"apiGroups": ["apps", "example.com"], "apiVersions": ["v1"], "resources": ["*"]});
    let objects = render(json!({"webhook": {"extraRules": [everything]}}));
    let is_a_right_or_its_guard = |object: &&Value| {
        let kind = object["kind"].as_str().unwrap();
        kind.starts_with("ClusterRole") || kind.starts_with("ValidatingAdmissionPolicy")
    };
    let items = Value::from_iter(objects.iter().filter(is_a_right_or_its_guard).cloned());
    cluster.kubectl_apply(&json!({"apiVersion": "v1", "kind": "List", "items": items})).success();

    let web = path_of(&cluster.api.create(&deployment("web")));
    let custom_event = path_of(&cluster.api.create(&object("example.com/v1", "Event", json!({}))));
    cluster.kubectl_apply(&policy("p", &deployment(""), json!({"rules": [{"path": "spec"}]}))).success();
    let put = |path: &str, query: &str| {
        let words = ["replace", "--as", REPLICA, "--raw", &format!("{path}{query}"), "-f", "-"];
        run(cluster.tool("kubectl").args(words), cluster.api.get(path).to_string())
    };
    wait_until("the guard", || put(&web, "").err.contains("may only try a write as a dry run"));

    for path in [format!("{web}/status"), custom_event] {
        put(&path, "?dryRun=All").success();
        assert_has(put(&path, "").ending_with(1), &["may only try a write as a dry run"]);
    }
    put(&format!("{web}/scale"), "").success();
    cluster.api.as_user(REPLICA, "test").patch(&format!("{POLICIES}/p/status"), json!({"status": {"conditions": []}}));
}
