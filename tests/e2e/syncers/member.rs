//! The cluster that the stories share, and the workload that most of them are about.

use serde_json::{Value, json};

use crate::support::*;

/// The user of Helm and kubectl in a pipeline.
pub const PIPELINE: &str = "ci";

impl Member {
    /// The webhook's registration, and its flags for who is a syncer, are the chart's.
    pub fn start_as_the_chart_would() -> Self {
        let cluster = Cluster::start("");
        cluster.install_crd();
        cluster.kubectl(&format!("create clusterrolebinding pipeline --clusterrole=cluster-admin --user={PIPELINE}"));

        let syncers = json!({"argocd": true, "flux": true, "ocm": true, "users": [PIPELINE], "managers": ["helm*"]});
        let autoscalers =
            json!({"apiGroups": ["autoscaling"], "apiVersions": ["v2"], "resources": ["horizontalpodautoscalers"]});
        let secrets = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]});
        let chart = render(json!({"syncers": syncers, "webhook": {"extraRules": [autoscalers, secrets]}}));
        let arguments = list(&container_of(of_kind(&chart, "Deployment"))["args"]).iter().filter_map(Value::as_str);
        let mut flags: Vec<_> = arguments.filter(|flag| flag.starts_with("--syncer")).collect();
        flags.extend(["--kubeconfig", &cluster.kubeconfig]);

        let webhook = Webhook::start(&flags);
        cluster.register_as_rendered(&chart, webhook.address, &webhook.ca());
        Self { webhook, cluster }
    }

    /// Puts a policy in force for this one object.
    pub fn enforce(&self, object: &Value, spec: Value) {
        let name = object["metadata"]["name"].as_str().unwrap();
        let policy = policy(name, object, merged(spec, json!({"names": [name]})));
        self.cluster.api.send("POST", POLICIES, &policy).unwrap().json();
        self.cluster.api.ready_message(&format!("{POLICIES}/{name}"), "InForce");
    }

    /// Keeps what is local under these paths of this one object.
    pub fn keep(&self, object: &Value, paths: &[&str]) {
        self.enforce(object, json!({"rules": Vec::from_iter(paths.iter().map(|path| json!({"path": path})))}));
    }

    /// A local change, with the real kubectl.
    pub fn set_requests(&self, name: &str, requests: &str) {
        self.cluster.kubectl(&format!("set resources deployment/{name} --requests={requests}"));
    }
}

pub fn requests(cpu: &str, memory: &str) -> Value {
    json!({"cpu": cpu, "memory": memory})
}

pub fn requesting(name: &str, cpu: &str, memory: &str) -> Value {
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": requests(cpu, memory)}});
    with_pod(deployment(name), json!({"containers": [container]}))
}

pub fn container_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

pub fn container_in(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]["containers"][0]
}

/// The managers that own a field of this name anywhere in the object.
pub fn owners_of<'o>(object: &'o Value, field: &str) -> Vec<&'o str> {
    let entries = list(&object["metadata"]["managedFields"]).iter();
    let owners = entries.filter(|entry| entry["fieldsV1"].to_string().contains(&format!("\"f:{field}\"")));
    owners.map(|entry| entry["manager"].as_str().unwrap()).collect()
}
