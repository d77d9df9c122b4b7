//! The same promises beside the real programs. It is no part of CI, and `docs/architecture.md` says how to run it.

use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const APPLICATION: &str = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/shop";
const KUSTOMIZATION: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/shop";

struct World {
    programs: Vec<Process>,
    release: Release,
    git_port: u16,
}

fn on_path(program: &str) -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|file| file.exists()).expect(program)
}

impl World {
    fn start(namespace: &str) -> Self {
        let interfaces = std::fs::read_to_string("/proc/net/dev").unwrap();
        assert_eq!(
            interfaces.matches(':').count(),
            1,
            "Argo CD listens on every interface, so run this with only loopback"
        );
        let release = Release::install(
            "helm4",
            json!({"syncers": {"argocd": true, "flux": true}, "policies": [right_sizing()], "webhook": {"timeoutSeconds": 10}}),
        );
        let cluster = &release.cluster;
        cluster.kubectl(&format!("create namespace {namespace}"));
        cluster.kubectl(&format!("create --recursive -f {}", std::env::var("GITOPS_CRDS").expect("GITOPS_CRDS")));
        wait_until("the CRDs", || {
            !cluster.kubectl("get crd -o jsonpath={.items[*].status.conditions}").contains("null")
        });
        let world = Self { programs: Vec::new(), git_port: serve_git(cluster.folder.path("git")), release };
        world.commit("app:1", "100m");
        world
    }

    /// Under the file name that is its default field manager, and with a ServiceAccount of that name.
    fn launch(&mut self, namespace: &str, name: &str, program: &str, arguments: &[String], variables: &[(&str, &str)]) {
        let Cluster { folder, api, .. } = &self.release.cluster;
        let kubectl = |words: String| self.release.cluster.kubectl(&format!("--namespace={namespace} {words}"));
        kubectl(format!("create serviceaccount {name}"));
        kubectl(format!(
            "create clusterrolebinding {name} --clusterrole=cluster-admin --serviceaccount={namespace}:{name}"
        ));
        let mut config: Value = api.kubeconfig(kubectl(format!("create token {name}")).trim()).parse().unwrap();
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        std::os::unix::fs::symlink(on_path(program), folder.path(name)).unwrap();
        let mut command = Command::new(folder.path(name));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .envs(["HOME", "TMPDIR"].map(|name| (name, folder.root())));
        command
            .env("KUBECONFIG", folder.write(&format!("{name}.json"), config.to_string()))
            .envs(variables.iter().copied());
        self.programs.push(Process::spawn(command.args(arguments), folder.path(&format!("{name}.log"))));
    }

    fn repository(&self) -> String {
        format!("http://127.0.0.1:{}/.git", self.git_port)
    }

    fn commit(&self, image: &str, cpu: &str) {
        let mut manifest = merged(sized("web", cpu), json!({"metadata": {"namespace": "default"}}));
        manifest["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
        let folder = &self.release.cluster.folder;
        folder.write("git/web.yaml", manifest.to_string());
        for words in [
            "init --initial-branch=main",
            "add --all",
            "-c user.name=test -c user.email=test@example.com commit --message=change",
        ] {
            run(Command::new("git").args(["-C", &folder.path("git")]).args(words.split(' ')), "").success();
        }
    }

    fn web(&self) -> Value {
        self.release.cluster.api.find(&path_of(&deployment("web"))).unwrap_or_default()
    }

    #[track_caller]
    fn lands(&self, image: &str, cpu: &str) {
        wait_until(image, || image_of(&self.web()) == image);
        assert_eq!(requests_of(&self.web())["cpu"], cpu);
    }

    /// `is_green` says what the syncer shows.
    fn play(&self, is_green: impl Fn(&Api) -> bool) {
        let cluster = &self.release.cluster;
        self.lands("app:1", "100m");
        cluster.kubectl("rollout restart deployment/web");
        cluster.kubectl("set resources deployment/web --requests=cpu=500m");
        self.commit("app:2", "100m");
        self.lands("app:2", "500m");
        wait_until("green", || is_green(&cluster.api));

        self.commit("app:2", "500m");
        wait_until("the catch-up", || {
            cluster.status("deployment/web").iter().all(|row| row["rule"] == "restart-stamps")
        });
        self.commit("app:3", "700m");
        self.lands("app:3", "700m");

        cluster.kube_retain("hold deployment/web --for=1h --reason=INC-7").success();
        self.commit("app:4", "700m");
        wait_until("the stopped commit", || {
            cluster.status("deployment/web").iter().any(|row| row["local"] == "app:3" && row["hub"] == "app:4")
        });
        cluster.kube_retain("hold deployment/web --end").success();
        self.lands("app:4", "700m");

        self.release.node().is_down = true;
        wait_until("the outage", || self.release.node().pods.is_empty());
        self.commit("app:5", "700m");
        sleep(Duration::from_secs(15));
        assert!(image_of(&self.web()) == "app:4" && !is_green(&cluster.api), "green while a commit has not landed");
        self.release.node().is_down = false;
        self.lands("app:5", "700m");
        assert!(stamp_of(&self.web()).is_string());
    }
}

/// Serves a repository over smart HTTP, since Flux takes no file URL.
fn serve_git(root: String) -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    listener.set_nonblocking(true).unwrap();
    let answer = async move |method: axum::http::Method, uri: axum::http::Uri, body: axum::body::Bytes| {
        let (kind, first) = if method == "GET" {
            ("advertisement", &b"001e# service=git-upload-pack\n0000"[..])
        } else {
            ("result", &b""[..])
        };
        let mut git = Command::new("git");
        git.args(["upload-pack", "--stateless-rpc"]).args(uri.query().map(|_| "--advertise-refs")).arg(&root);
        let mut child = git.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped()).spawn().unwrap();
        let _ = std::io::Write::write_all(&mut child.stdin.take().unwrap(), &body);
        (
            [("content-type", format!("application/x-git-upload-pack-{kind}"))],
            [first, &child.wait_with_output().unwrap().stdout].concat(),
        )
    };
    std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), axum::Router::new().fallback(answer))
                .await
        })
    });
    port
}

#[test]
#[ignore = "needs argocd and redis-server on PATH"]
fn beside_the_real_argo_cd() {
    let mut world = World::start("argocd");
    let [redis, repository] = [free_port(), free_port()];
    let folder = world.release.cluster.folder.path("");
    let mut cache = Command::new("redis-server");
    world.programs.push(Process::spawn(
        cache.args(["--bind", "127.0.0.1", "--port", &redis.to_string(), "--dir", &folder]),
        format!("{folder}redis.log"),
    ));
    let create = |api_version, kind, name, fields| {
        let metadata = json!({"metadata": {"name": name, "namespace": "argocd", "labels": {"app.kubernetes.io/part-of": "argocd"}}});
        world.release.cluster.api.create(&merged(object(api_version, kind, fields), metadata))
    };
    create("v1", "ConfigMap", "argocd-cm", json!({}));
    create("v1", "Secret", "argocd-secret", json!({"stringData": {"server.secretkey": "only for a test"}}));
    let anything = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    create("argoproj.io/v1alpha1", "AppProject", "default", json!({"spec": anything}));
    let application = json!({
        "metadata": {"annotations": {"argocd.argoproj.io/compare-options": "ServerSideDiff=true,IncludeMutationWebhook=true"}},
        "spec": {
            "project": "default",
            "source": {"repoURL": world.repository(), "targetRevision": "main", "path": "."},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"},
            "syncPolicy": {"automated": {"selfHeal": true}, "syncOptions": ["ServerSideApply=true"], "retry": {"limit": -1, "refresh": true, "backoff": {"maxDuration": "10s"}}},
        },
    });
    create("argoproj.io/v1alpha1", "Application", "shop", application);

    let (empty, socket) = (format!("{folder}empty"), format!("{folder}askpass"));
    std::fs::create_dir(&empty).unwrap();
    let mut variables =
        vec![("ARGOCD_FAKE_IN_CLUSTER", "true"), ("ARGOCD_GPG_ENABLED", "false"), ("ARGOCD_ASK_PASS_SOCK", &socket)];
    variables.extend(
        ["ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_APP_CONF_PATH", "ARGOCD_PLUGINSOCKFILEPATH"]
            .map(|name| (name, empty.as_str())),
    );
    for (name, flags) in [
        (
            "argocd-repo-server",
            format!(
                "--address=127.0.0.1 --port={repository} --disable-tls --client-ca-path= --revision-cache-expiration=1s"
            ),
        ),
        (
            "argocd-application-controller",
            format!(
                "--repo-server=127.0.0.1:{repository} --repo-server-plaintext --app-resync=3 --app-resync-jitter=0 --self-heal-timeout-seconds=3"
            ),
        ),
    ] {
        let flags = format!("{flags} --redis=127.0.0.1:{redis} --metrics-port={}", free_port());
        world.launch("argocd", name, "argocd", &Vec::from_iter(flags.split(' ').map(str::to_owned)), &variables);
    }
    world.play(|api| api.get(APPLICATION)["status"]["sync"]["status"] == "Synced");
}

#[test]
#[ignore = "needs source-controller and kustomize-controller on PATH"]
fn beside_the_real_flux() {
    let mut world = World::start("flux-system");
    let storage = world.release.cluster.folder.write("artifacts/.keep", "").replace("/.keep", "");
    let local = |flag: &str| format!("--{flag}=127.0.0.1:{}", free_port());
    for (name, mut flags) in [
        ("source-controller", vec![format!("--storage-path={storage}"), local("storage-addr")]),
        ("kustomize-controller", Vec::new()),
    ] {
        flags.extend([local("metrics-addr"), local("health-addr")]);
        world.launch("flux-system", name, name, &flags, &[("RUNTIME_NAMESPACE", "flux-system")]);
    }
    for (api_version, kind, spec) in [
        (
            "source.toolkit.fluxcd.io/v1",
            "GitRepository",
            json!({"interval": "2s", "url": world.repository(), "ref": {"branch": "main"}}),
        ),
        (
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomization",
            json!({"interval": "3s", "prune": true, "sourceRef": {"kind": "GitRepository", "name": "shop"}}),
        ),
    ] {
        let fields = json!({"metadata": {"name": "shop", "namespace": "flux-system"}, "spec": spec});
        world.release.cluster.kubectl_apply(&object(api_version, kind, fields)).success();
    }
    world.play(|api| {
        list(&api.get(KUSTOMIZATION)["status"]["conditions"])
            .iter()
            .any(|one| one["type"] == "Ready" && one["status"] == "True")
    });
}
