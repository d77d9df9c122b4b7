//! A cluster whose webhook runs beside it with no chart, and in which all three syncers write.

use serde_json::{Value, json};

use super::*;

/// The user of Helm and kubectl in a pipeline.
pub const PIPELINE: &str = "ci";

pub struct Member {
    pub webhook: Webhook,
    pub cluster: Cluster,
}

impl Member {
    /// `policies` are stored in the cluster.
    pub fn start(policies: &[Value], flags: &[&str]) -> Self {
        let cluster = Cluster::start("");
        cluster.install_crd();
        for policy in policies {
            cluster.api.send("POST", POLICIES, policy).unwrap().json();
        }
        let webhook = Webhook::start(&[&[PRESETS, "--kubeconfig", &cluster.kubeconfig], flags].concat());
        cluster.register(webhook.address, &webhook.ca(), &["deployments", "secrets"]);
        Self { webhook, cluster }
    }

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

    #[track_caller]
    pub fn sync(&self, style: Style, manifest: &Value) -> Value {
        style.sync(&self.cluster.api, manifest).unwrap().json()
    }

    /// The webhook is sent no creations here, so it takes an update to give the object its baseline.
    pub fn create(&self, style: Style, manifest: &Value) -> Value {
        self.sync(style, &merged(manifest.clone(), json!({"metadata": {"labels": {"new": "yes"}}})));
        self.sync(style, manifest)
    }

    pub fn live(&self, manifest: &Value) -> Value {
        self.cluster.api.get(&path_of(manifest))
    }
}

impl Cluster {
    /// Starts a webhook with these flags that is sent every kind in the default namespace.
    pub fn start_webhook_for_all(&self, flags: &[&str]) -> Webhook {
        let webhook = Webhook::start(&[&[PRESETS], flags].concat());
        self.register_for_all("kube-retain", webhook.address, &webhook.ca(), json!({}));
        self.wait_until_reviewed(&self.api.karmada());
        webhook
    }

    pub fn kube_retain(&self, words: &str) -> Finished {
        run(self.tool(BINARY).args(words.split(' ')), "")
    }

    /// The rows of `status -o json`.
    #[track_caller]
    pub fn status(&self, words: &str) -> Vec<Value> {
        serde_json::from_str(&self.kube_retain(format!("status -o json {words}").trim()).success()).unwrap()
    }
}
