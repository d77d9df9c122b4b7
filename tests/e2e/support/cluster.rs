//! A throwaway control plane: etcd, kube-apiserver and, if asked for, some controllers.

use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};

use super::*;

const TOKEN: &str = "admin-token";
pub const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
pub const POLICIES: &str = "/apis/kube-retain.dev/v1alpha1/retentionpolicies";

pub struct Cluster {
    pub api: Api,
    pub kubeconfig: String,
    controllers: Option<Process>,
    pub apiserver: Process,
    apiserver_command: Command,
    _etcd: Process,
    pub folder: Folder,
}

/// A client for the API server.
#[derive(Clone)]
pub struct Api {
    http: Http,
    url: String,
    ca: String,
    user: Option<String>,
    /// Becomes the field manager.
    agent: String,
}

impl Cluster {
    pub fn start(controllers: &str) -> Self {
        Self::start_with(controllers, &[])
    }

    pub fn start_with(controllers: &str, flags: &[&str]) -> Self {
        Self::start_programs("", controllers, flags)
    }

    /// Kubernetes 1.25, which drops a webhook's `matchConditions` and has no ValidatingAdmissionPolicy.
    pub fn start_old(controllers: &str) -> Self {
        Self::start_programs("-1.25", controllers, &[])
    }

    /// `suffix` follows the names of Kubernetes' programs on PATH.
    fn start_programs(suffix: &str, controllers: &str, flags: &[&str]) -> Self {
        let folder = Folder::new();
        let [certificate, key, ca] = folder.certificate("apiserver", "localhost");
        folder.openssl("ecparam -name prime256v1 -genkey -noout -out accounts.key");
        let signer = folder.path("accounts.key");
        let tokens = folder.write("tokens.csv", format!("{TOKEN},admin,admin,system:masters\n"));
        let [store, peer] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let port = free_port();

        let mut etcd = Command::new("etcd");
        etcd.args(["--data-dir", &folder.path("etcd"), "--unsafe-no-fsync", "--listen-peer-urls", &peer]);
        etcd.args(["--listen-client-urls", &store, "--advertise-client-urls", &store]);
        let mut apiserver = Command::new(format!("kube-apiserver{suffix}"));
        apiserver.args(["--etcd-servers", &store, "--secure-port", &port.to_string(), "--token-auth-file", &tokens]);
        apiserver.args(["--tls-cert-file", &certificate, "--tls-private-key-file", &key, "--authorization-mode=RBAC"]);
        apiserver.args(["--service-account-key-file", &signer, "--service-account-signing-key-file", &signer]);
        apiserver.args(["--service-account-issuer=https://localhost", "--endpoint-reconciler-type=none"]);
        // With Services on loopback too, it never dials an address off this machine.
        apiserver.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--service-cluster-ip-range=127.96.0.0/16",
        ]);

        let api = Api {
            http: Http::new(Some(&ca)),
            url: format!("https://127.0.0.1:{port}"),
            ca,
            user: None,
            agent: "kubectl-edit".into(),
        };
        let mut cluster = Self {
            kubeconfig: folder.write("kubeconfig", api.kubeconfig(TOKEN)),
            api,
            controllers: None,
            _etcd: Process::spawn(&mut etcd, folder.path("etcd.log")),
            apiserver: Process::spawn(apiserver.args(flags), folder.path("apiserver.log")),
            apiserver_command: apiserver,
            folder,
        };
        cluster.wait_until_ready();
        cluster.controllers = (!controllers.is_empty()).then(|| {
            let mut manager = Command::new(format!("kube-controller-manager{suffix}"));
            manager.args(["--kubeconfig", &cluster.kubeconfig, "--controllers", controllers, "--leader-elect=false"]);
            Process::spawn(
                manager.args(["--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500"]),
                cluster.folder.path("controllers.log"),
            )
        });
        cluster
    }

    fn wait_until_ready(&self) {
        let answers = |path| self.api.send("GET", path, &Value::Null).is_ok_and(|reply| reply.status == 200);
        wait_until("the API server", || answers("/readyz") && answers("/api/v1/namespaces/default"));
    }

    pub fn restart_apiserver(&mut self) {
        self.apiserver.kill();
        self.apiserver = Process::spawn(&mut self.apiserver_command, self.folder.path("apiserver.log"));
        self.wait_until_ready();
    }

    pub fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.folder.path("cache"));
        command
    }

    #[track_caller]
    pub fn kubectl(&self, words: &str) -> String {
        run(self.tool("kubectl").args(words.split(' ')), "").success()
    }

    pub fn kubectl_apply(&self, object: &Value) -> Finished {
        run(self.tool("kubectl").args(["apply", "-f", "-"]), object.to_string())
    }

    pub fn install_crd(&self) {
        self.kubectl(&format!("apply -f {}", project("charts/kube-retain/crd.yaml")));
        self.wait_until_served(POLICIES);
        self.wait_until_served("/apis/kube-retain.dev/v1alpha1/retentionholds");
    }

    /// A namespaced kind that takes any fields.
    pub fn install_custom_kind(&self, group: &str, version: &str, kind: &str) {
        self.install_kind(
            group,
            version,
            kind,
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        );
    }

    pub fn install_kind(&self, group: &str, version: &str, kind: &str, schema: Value) {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": schema});
        let spec = json!({
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        });
        let crd = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec});
        self.api.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).unwrap().json();
        self.wait_until_served(&format!("/apis/{group}/{version}/{plural}"));
        self.wait_until_served(&format!("/apis/{group}/{version}"));
    }

    fn wait_until_served(&self, path: &str) {
        wait_until(path, || self.api.send("GET", path, &Value::Null).unwrap().status == 200);
    }

    /// The account is in the default namespace, and has no rights yet.
    pub fn kubeconfig_of_new_account(&self, name: &str) -> String {
        self.kubectl(&format!("create serviceaccount {name}"));
        self.folder.write(name, self.api.kubeconfig(self.kubectl(&format!("create token {name}")).trim()))
    }

    /// Sends the webhook all writers' updates of these resources, failing closed. A loopback URL is called over HTTP/2.
    pub fn register(&self, address: std::net::SocketAddr, ca: &str, resources: &[&str]) {
        let webhook = json!({
            "name": "retain.kube-retain.dev", "sideEffects": "NoneOnDryRun", "admissionReviewVersions": ["v1"],
            "rules": [{"operations": ["UPDATE"], "apiGroups": ["", "apps"], "apiVersions": ["v1"], "resources": resources}],
            "clientConfig": {"url": format!("https://{address}/mutate"), "caBundle": BASE64_STANDARD.encode(ca)},
        });
        self.api
            .send("POST", WEBHOOKS, &json!({"metadata": {"name": "kube-retain"}, "webhooks": [webhook]}))
            .unwrap()
            .json();
        self.wait_until_reviewed(&self.api.karmada());
    }

    /// Registers a webhook for creations and updates of every kind in the default namespace. `more` is merged into it.
    pub fn register_for_all(&self, name: &str, address: std::net::SocketAddr, ca: &str, more: Value) {
        let rule = json!({"operations": ["CREATE", "UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced"});
        let webhook = json!({
            "name": "retain.kube-retain.dev", "sideEffects": "NoneOnDryRun", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
            "rules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
            "clientConfig": {"url": format!("https://{address}/mutate"), "caBundle": BASE64_STANDARD.encode(ca)},
        });
        self.api
            .send("POST", WEBHOOKS, &json!({"metadata": {"name": name}, "webhooks": [merged(webhook, more)]}))
            .unwrap()
            .json();
    }

    /// Registers the webhooks of a rendered chart, with their conditions, but calls this address in place of the
    /// Service.
    pub fn register_as_rendered(&self, chart: &[Value], address: std::net::SocketAddr, ca: &str) {
        let mut configuration = of_kind(chart, "MutatingWebhookConfiguration").clone();
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            webhook["clientConfig"] =
                json!({"url": format!("https://{address}/mutate"), "caBundle": BASE64_STANDARD.encode(ca)});
            webhook["timeoutSeconds"] = Webhook::TIMEOUT.as_secs().into();
        }
        self.api.send("POST", WEBHOOKS, &configuration).unwrap().json();
        self.wait_until_reviewed(&self.api.karmada());
    }

    /// The API server hears of a configuration a moment after it has stored it.
    pub fn wait_until_reviewed(&self, writer: &Api) {
        let probe = merged(deployment(&format!("probe-{}", serial())), json!({"spec": {"replicas": 0}}));
        self.api.create(&probe);
        let odd = json!({"metadata": {"annotations": {"kube-retain.dev/skip": "no-such-rule"}}});
        let warns = |reply: Reply| reply.headers.contains_key("warning");
        wait_until("reviews", || {
            writer.send("PATCH", &format!("{}?dryRun=All", path_of(&probe)), &odd).is_ok_and(warns)
        });
        self.api.send("DELETE", &path_of(&probe), &json!({})).unwrap().json();
    }
}

pub fn collection_of(object: &Value) -> String {
    let api_version = object["apiVersion"].as_str().unwrap();
    let kind = object["kind"].as_str().unwrap();
    let root = if api_version == "v1" { "api" } else { "apis" };
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
    let plural = format!("{}s", kind.to_lowercase()).replace("sss", "sses").replace("cys", "cies");
    format!("/{root}/{api_version}/namespaces/{namespace}/{plural}")
}

pub fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), object["metadata"]["name"].as_str().unwrap())
}

impl Api {
    pub fn kubeconfig(&self, token: &str) -> String {
        let cluster = json!({"name": "test", "cluster": {"server": self.url, "certificate-authority": self.ca}});
        let user = json!({"name": "test", "user": {"token": token}});
        let context = json!({"name": "test", "context": {"cluster": "test", "user": "test"}});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [cluster],
            "users": [user],
            "contexts": [context],
        })
        .to_string()
    }

    pub fn as_user(&self, user: &str, agent: &str) -> Self {
        Self { user: Some(user.into()), agent: agent.into(), ..self.clone() }
    }

    pub fn karmada(&self) -> Self {
        self.as_user(KARMADA, "karmada-controller-manager")
    }

    /// A PATCH is a merge patch, or with `force=` in its query a server-side apply.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Reply, ureq::Error> {
        let content_type = match method {
            "PATCH" if path.contains("force=") => "application/apply-patch+yaml",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send_typed(method, path, content_type, body)
    }

    pub fn send_typed(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result<Reply, ureq::Error> {
        let bearer = format!("Bearer {TOKEN}");
        let mut headers =
            vec![("Authorization", bearer.as_str()), ("Content-Type", content_type), ("User-Agent", &self.agent)];
        if let Some(user) = &self.user {
            headers.extend([("Impersonate-User", user.as_str()), ("Impersonate-Group", "system:masters")]);
        }
        self.http.send(method, &format!("{}{path}", self.url), &headers, body.to_string().as_bytes())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, &Value::Null).unwrap().json()
    }

    /// `None` if it is not there, or the API server is not.
    pub fn find(&self, path: &str) -> Option<Value> {
        let reply = self.send("GET", path, &Value::Null).ok()?;
        (reply.status == 200).then(|| reply.json())
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.send("POST", &collection_of(object), object).unwrap().json()
    }

    /// A full update, which is how Karmada writes.
    #[track_caller]
    pub fn put(&self, object: &Value) -> Value {
        self.send("PUT", &path_of(object), object).unwrap().json()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.send("PATCH", path, &patch).unwrap().json()
    }

    /// Waits until a replica has reported this reason on the current spec of a policy or hold.
    #[track_caller]
    pub fn ready_message(&self, path: &str, reason: &str) -> String {
        wait_for(reason, || {
            let object = self.get(path);
            let ready = &object["status"]["conditions"][0];
            (ready["reason"] == reason && ready["observedGeneration"] == object["metadata"]["generation"])
                .then(|| ready["message"].as_str().unwrap().to_owned())
        })
    }

    /// The messages of an object's Events with this reason.
    pub fn events(&self, name: &str, reason: &str) -> String {
        let path =
            format!("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3D{name},reason%3D{reason}");
        list(&self.get(&path)["items"]).iter().filter_map(|event| event["message"].as_str()).collect()
    }

    pub fn replica_sets(&self, app: &str) -> Vec<Value> {
        list(&self.get(&format!("/apis/apps/v1/namespaces/default/replicasets?labelSelector=app%3D{app}"))["items"])
            .to_vec()
    }
}
