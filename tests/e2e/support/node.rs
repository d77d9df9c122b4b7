//! Stands where a kubelet would: runs the release's pods as processes, with their own arguments, volumes and token.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;

const NAMESPACE: &str = "/api/v1/namespaces/retain-system";
const PODS: &str = "/api/v1/namespaces/retain-system/pods";
const SERVICE: &str = "/api/v1/namespaces/retain-system/services/kube-retain";
/// How long a Service goes on sending new connections to a pod that is no longer ready.
const ENDPOINT_LAG: Duration = Duration::from_secs(1);

pub struct Node {
    api: Api,
    pub pods: BTreeMap<String, Pod>,
    pub proxy: Option<Proxy>,
    /// While set, every process is dead and none starts.
    pub is_down: bool,
    /// Of pods that were told to stop.
    pub exit_codes: Vec<i32>,
}

pub struct Pod {
    pub process: Process,
    pub webhook: SocketAddr,
    pub admin: SocketAddr,
    last_ready: Option<Instant>,
    reported_ready: Option<bool>,
    is_stopping: bool,
    _folder: Folder,
}

impl Node {
    pub fn new(api: Api) -> Self {
        api.send("POST", "/api/v1/nodes", &json!({"metadata": {"name": "node"}})).unwrap().json();
        Self { api, pods: BTreeMap::new(), proxy: None, is_down: false, exit_codes: Vec::new() }
    }

    pub fn reconcile(&mut self) {
        if self.proxy.is_none() {
            self.proxy = self.api.find(SERVICE).map(|service| Proxy::listen(address_of(&service)));
        }
        let Some(pods) = self.api.find(PODS) else { return };
        for pod in list(&pods["items"]) {
            self.reconcile_pod(pod);
        }
        if let Some(proxy) = &self.proxy {
            proxy.route_to(self.pods.values().filter(|pod| pod.is_routed()).map(|pod| pod.webhook).collect());
        }
    }

    /// A request that fails here is made again in the next round.
    fn reconcile_pod(&mut self, object: &Value) {
        let name = object["metadata"]["name"].as_str().unwrap();
        let path = format!("{PODS}/{name}");
        let is_deleted = object["metadata"]["deletionTimestamp"].is_string();
        if object["spec"]["nodeName"].is_null() {
            let binding = json!({"metadata": {"name": name}, "target": {"name": "node"}});
            let _ = self.api.send("POST", &format!("{path}/binding"), &binding);
        }
        if self.is_down {
            self.pods.remove(name);
        } else if !is_deleted && !self.pods.contains_key(name) {
            self.pods.extend(self.launch(&object["spec"]).map(|pod| (name.to_owned(), pod)));
        }

        let Some(pod) = self.pods.get_mut(name) else {
            let _ = if is_deleted {
                self.api.send("DELETE", &path, &json!({"gracePeriodSeconds": 0}))
            } else {
                self.api.send("PATCH", &format!("{path}/status"), &status(false, 0))
            };
            return;
        };
        if is_deleted {
            pod.stop();
        }
        if let Some(code) = pod.process.exit_code() {
            self.exit_codes.push(code);
            self.pods.remove(name);
            return;
        }
        let is_ready = pod.probe(&object["spec"]["containers"][0]["readinessProbe"]);
        if pod.reported_ready != Some(is_ready) {
            let report = self.api.send("PATCH", &format!("{path}/status"), &status(is_ready, serial()));
            pod.reported_ready = report.ok().map(|_| is_ready);
        }
    }

    /// `None` while its ServiceAccount or one of its volumes is missing.
    fn launch(&self, spec: &Value) -> Option<Pod> {
        let folder = Folder::new();
        let container = &spec["containers"][0];
        let ip = Ipv4Addr::from_bits(Ipv4Addr::new(127, 100, 0, 1).to_bits() + serial());
        let mut arguments: Vec<_> = list(&container["args"]).iter().map(|argument| expand(argument, ip)).collect();
        for mount in list(&container["volumeMounts"]) {
            let name = mount["name"].as_str()?;
            let mount_path = mount["mountPath"].as_str()?;
            let volume = list(&spec["volumes"]).iter().find(|volume| volume["name"] == name)?;
            for (file, content) in self.files_of(volume)? {
                folder.write(&format!("{name}/{file}"), content);
            }
            for argument in &mut arguments {
                *argument = argument.replace(mount_path, &folder.path(name));
            }
        }
        let token = self.token_of(spec["serviceAccountName"].as_str()?)?;
        let mut command = Command::new(binary_in(&container["image"]));
        command.args(arguments).env("KUBE_RETAIN_KUBECONFIG", folder.write("kubeconfig", self.api.kubeconfig(&token)));
        let address = |port: &Value| format!("{ip}:{}", port["containerPort"]).parse().unwrap();
        Some(Pod {
            process: Process::spawn(&mut command, folder.path("pod.log")),
            webhook: address(&container["ports"][0]),
            admin: address(&container["ports"][1]),
            last_ready: None,
            reported_ready: None,
            is_stopping: false,
            _folder: folder,
        })
    }

    fn token_of(&self, account: &str) -> Option<String> {
        let path = format!("{NAMESPACE}/serviceaccounts/{account}/token");
        let reply = self.api.send("POST", &path, &json!({"spec": {}})).ok().filter(|reply| reply.status < 300)?;
        Some(reply.json()["status"]["token"].as_str()?.to_owned())
    }

    fn files_of(&self, volume: &Value) -> Option<BTreeMap<String, String>> {
        if let Some(name) = volume["configMap"]["name"].as_str() {
            let mut config_map = self.api.find(&format!("{NAMESPACE}/configmaps/{name}"))?;
            return serde_json::from_value(config_map["data"].take()).ok();
        }
        // The ServiceAccount's volume stays empty: a kubeconfig takes its place.
        let Some(name) = volume["secret"]["secretName"].as_str() else { return Some(BTreeMap::new()) };
        let secret = self.api.find(&format!("{NAMESPACE}/secrets/{name}"))?;
        Some(secret["data"].as_object()?.iter().map(|(file, value)| (file.clone(), from_base64(value))).collect())
    }
}

impl Pod {
    fn stop(&mut self) {
        if !self.is_stopping {
            self.process.terminate();
            self.is_stopping = true;
        }
    }

    fn probe(&mut self, probe: &Value) -> bool {
        let url = format!("http://{}{}", self.admin, probe["httpGet"]["path"].as_str().unwrap());
        let is_ready = Http::new(None).fetch(&url).is_some();
        if is_ready {
            self.last_ready = Some(Instant::now());
        }
        is_ready
    }

    fn is_routed(&self) -> bool {
        self.last_ready.is_some_and(|time| time.elapsed() < ENDPOINT_LAG)
    }
}

fn address_of(service: &Value) -> SocketAddr {
    let spec = &service["spec"];
    format!("{}:{}", spec["clusterIP"].as_str().unwrap(), spec["ports"][0]["port"]).parse().unwrap()
}

/// As the kubelet does: `$(POD_IP)` is the pod's address, and `$$` is `$`.
fn expand(argument: &Value, ip: Ipv4Addr) -> String {
    let parts = argument.as_str().unwrap().split("$$").map(|part| part.replace("$(POD_IP)", &ip.to_string()));
    Vec::from_iter(parts).join("$")
}

fn binary_in(image: &Value) -> String {
    match std::env::var("KUBE_RETAIN_RELEASED_BINARY") {
        Ok(released) if image == "kube-retain:released" => released,
        _ => BINARY.into(),
    }
}

fn status(is_ready: bool, number: u32) -> Value {
    // An EndpointSlice may hold no loopback address. Nothing dials this one: the API server calls the Service.
    let ip = format!("192.0.2.{}", number % 250 + 1);
    let ready = json!({
        "type": "Ready",
        "status": if is_ready { "True" } else { "False" },
        "lastTransitionTime": format!("{:.0}", jiff::Timestamp::now()),
    });
    json!({"status": {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}], "conditions": [ready]}})
}
