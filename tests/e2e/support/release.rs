//! The chart, rendered or really installed.

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::node::Node;
use super::*;

pub const HOST: &str = "kube-retain.retain-system.svc";
pub const SECRET: &str = "/api/v1/namespaces/retain-system/secrets/kube-retain-tls";
pub const CONFIGURATION: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/kube-retain";

const CHART: &str = "charts/kube-retain";
/// The commit of the last release.
const RELEASED: &str = "61e86df";

/// Values that turn on each optional part of the chart.
pub fn every_feature() -> Value {
    let on = json!({"enabled": true});
    json!({
        "syncers": {"argocd": true, "flux": true, "fleet": true, "ocm": true},
        "monitoring": {"serviceMonitor": on, "dashboard": on, "prometheusRule": on},
        "karmada": {"hub": true},
        "certificates": {"source": "certManager"},
        "retainAutoscaled": true,
        "networkPolicy": on,
        "hostNetwork": true,
        "port": 10260,
    })
}

pub fn helm_template(helm: &str, namespace: &str, values: &Value) -> Finished {
    let words =
        ["template", "kube-retain", &project(CHART), "--namespace", namespace, "--kube-version=1.30.0", "--values=-"];
    run(Command::new(helm).args(words).env("KUBECONFIG", "/dev/null"), values.to_string())
}

/// The chart's objects, with a list's items in place of the list.
pub fn render(values: Value) -> Vec<Value> {
    let text = helm_template("helm4", "retain-system", &values).success();
    let documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    documents.into_iter().flat_map(|one| one["items"].as_array().cloned().unwrap_or_else(|| vec![one])).collect()
}

#[track_caller]
pub fn of_kind<'v>(objects: &'v [Value], kind: &str) -> &'v Value {
    objects.iter().find(|object| object["kind"] == kind).expect(kind)
}

/// A cluster with the chart in it, whose pods the real controllers create and roll.
pub struct Release {
    node: Arc<Mutex<Node>>,
    pub cluster: Cluster,
    helm: &'static str,
    values: Value,
}

impl Release {
    pub const CONTROLLERS: &str =
        "deployment,replicaset,endpointslice,serviceaccount,garbagecollector,clusterrole-aggregation";

    /// Nothing is installed yet.
    pub fn prepare(helm: &'static str, apiserver_flags: &[&str]) -> Self {
        Self::prepare_in(Cluster::start_with(Self::CONTROLLERS, apiserver_flags), helm)
    }

    /// The cluster must run `CONTROLLERS`.
    pub fn prepare_in(cluster: Cluster, helm: &'static str) -> Self {
        cluster.kubectl("create namespace retain-system");
        cluster.kubectl("label namespace retain-system pod-security.kubernetes.io/enforce=restricted");
        let node = Arc::new(Mutex::new(Node::new(cluster.api.clone())));
        let weak = Arc::downgrade(&node);
        thread::spawn(move || {
            while let Some(node) = weak.upgrade() {
                node.lock().unwrap().reconcile();
                thread::sleep(Duration::from_millis(200));
            }
        });
        // Only root may listen on 443, and this machine may have a kubelet of its own.
        let values = json!({"service": {"port": free_port()}, "port": free_port(), "metricsPort": free_port()});
        Self { node, cluster, helm, values }
    }

    pub fn install(helm: &'static str, values: Value) -> Self {
        let mut release = Self::prepare(helm, &[]);
        release.upgrade(values);
        release.cluster.wait_until_reviewed(&release.cluster.api.karmada());
        release
    }

    /// Installs, or upgrades with these values on top of the earlier ones, and waits for the rollout.
    pub fn upgrade(&mut self, values: Value) {
        json_patch::merge(&mut self.values, &values);
        self.helm_upgrade(&project(CHART), "--reset-values", &self.values);
    }

    /// As the changelog says to.
    pub fn upgrade_reusing_values(&mut self, values: Value) {
        json_patch::merge(&mut self.values, &values);
        self.helm_upgrade(&project(CHART), "--reset-then-reuse-values", &values);
    }

    pub fn install_released(&mut self, values: Value) {
        let (archive, folder) = (self.cluster.folder.path("released.tar"), self.cluster.folder.path(""));
        run(Command::new("git").args(["-C", &project(""), "archive", "--output", &archive, RELEASED, CHART]), "")
            .success();
        run(Command::new("tar").args(["-xf", &archive, "-C", &folder]), "").success();
        json_patch::merge(&mut self.values, &merged(values, json!({"image": {"tag": "released"}})));
        self.helm_upgrade(&self.cluster.folder.path(CHART), "--reset-values", &self.values);
    }

    /// To the revision before this one.
    pub fn roll_back(&self) {
        run(self.cluster.tool(self.helm).args(["rollback", "kube-retain", "--namespace=retain-system"]), "").success();
        self.wait_for_rollout();
    }

    fn helm_upgrade(&self, chart: &str, earlier_values: &str, values: &Value) {
        let mut helm = self.cluster.tool(self.helm);
        helm.args(["upgrade", "--install", "kube-retain", chart, "--namespace=retain-system"]);
        run(helm.args([earlier_values, "--values=-"]), values.to_string()).success();
        self.wait_for_rollout();
    }

    /// The chart's objects with this release's ports and these values.
    pub fn render(&self, values: Value) -> Vec<Value> {
        render(merged(self.values.clone(), values))
    }

    pub fn wait_for_rollout(&self) {
        self.cluster.kubectl("--namespace=retain-system rollout status deployment/kube-retain --timeout=120s");
        wait_until("the old pods to end", || {
            self.node().pods.len() == self.values["replicas"].as_u64().unwrap_or(2) as usize
        });
    }

    pub fn uninstall(&self) {
        run(self.cluster.tool(self.helm).args(["uninstall", "kube-retain", "--namespace=retain-system"]), "").success();
    }

    pub fn node(&self) -> MutexGuard<'_, Node> {
        self.node.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn ca_bundle(&self) -> String {
        from_base64(&self.cluster.api.get(CONFIGURATION)["webhooks"][0]["clientConfig"]["caBundle"])
    }

    /// Of each mutating and validating webhook.
    pub fn ca_bundles(&self) -> Vec<String> {
        let configurations = [CONFIGURATION, &CONFIGURATION.replace("mutating", "validating")];
        let configurations = configurations.map(|path| self.cluster.api.get(path));
        let webhooks = configurations.iter().flat_map(|configuration| list(&configuration["webhooks"]));
        webhooks.map(|webhook| from_base64(&webhook["clientConfig"]["caBundle"])).collect()
    }

    /// The sum over all replicas of the series whose lines contain all of `parts`.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        let urls = Vec::from_iter(self.node().pods.values().map(|pod| format!("http://{}/metrics", pod.admin)));
        urls.iter().map(|url| sum_of_series(&Http::new(None).fetch(url).unwrap(), parts)).sum()
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        let mut node = self.node();
        node.is_down = true;
        node.pods.clear();
    }
}
