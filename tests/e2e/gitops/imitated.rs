//! The requests of Argo CD and Flux, in the order and with the options that the API server's audit log shows for the
//! real programs. Those of helm-controller follow its source.

use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Syncer {
    /// With `ServerSideApply`, `ServerSideDiff` and `IncludeMutationWebhook`.
    Argo,
    /// The same without `IncludeMutationWebhook`, which drops from its diff all that its manager does not own.
    ArgoOwnFields,
    Flux,
}

#[derive(Debug, PartialEq)]
enum Round {
    InSync,
    Wrote,
    Failed,
}

impl Syncer {
    const ALL: [Self; 3] = [Self::Argo, Self::ArgoOwnFields, Self::Flux];

    fn name(self, story: &str) -> String {
        format!("{story}-{self:?}").to_lowercase()
    }

    fn apply(self, api: &Api, manifest: &Value, query: &str) -> Reply {
        let (user, manager) =
            if self == Self::Flux { (FLUX, "kustomize-controller") } else { (ARGO, "argocd-controller") };
        api.as_user(user, manager)
            .send("PATCH", &format!("{}?fieldManager={manager}&force=true&{query}", path_of(manifest)), manifest)
            .unwrap()
    }

    fn reconcile(self, api: &Api, manifest: &Value) -> Round {
        self.reconcile_as(api, manifest, manifest)
    }

    /// Under Flux's `spec.ignore`, what is applied differs from what is tried.
    fn reconcile_as(self, api: &Api, tried: &Value, applied: &Value) -> Round {
        if let Some(live) = api.find(&path_of(tried)) {
            let dry_run = self.apply(api, tried, "dryRun=All");
            if dry_run.status != 200 {
                // Argo CD caches a failed diff as an empty one.
                return if self == Self::Flux { Round::Failed } else { Round::InSync };
            }
            if self == Self::Flux {
                take_over_kubectls_fields(api, &path_of(tried));
            }
            let mut predicted = dry_run.json();
            let own = list(&predicted["metadata"]["managedFields"])
                .iter()
                .find(|entry| entry["manager"] == "argocd-controller");
            if self == Self::ArgoOwnFields && !own.is_some_and(|entry| entry.to_string().contains(BASELINE)) {
                predicted["metadata"]["annotations"][BASELINE] = live["metadata"]["annotations"][BASELINE].clone();
            }
            if tried != applied {
                predicted["spec"]["replicas"] = live["spec"]["replicas"].clone();
            }
            let compared =
                |object: &Value| json!([object["spec"], object["data"], object["metadata"]["annotations"][BASELINE]]);
            if compared(&predicted) == compared(&live) {
                return Round::InSync;
            }
        }
        if self.apply(api, applied, "").status < 300 { Round::Wrote } else { Round::Failed }
    }

    /// Returns the object once the syncer has come to rest, which may take one write.
    #[track_caller]
    fn settle(self, api: &Api, manifest: &Value) -> Value {
        assert_ne!(self.reconcile(api, manifest), Round::Failed, "{self:?}");
        assert_eq!(self.reconcile(api, manifest), Round::InSync, "{self:?}");
        api.get(&path_of(manifest))
    }
}

/// No controller changes a StatefulSet here.
fn workload(name: &str, image: &str, cpu: &str) -> Value {
    let mut workload = merged(sized(name, cpu), json!({"kind": "StatefulSet"}));
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    workload
}

fn running(workload: &Value) -> [&str; 2] {
    [image_of(workload), &requests_of(workload)["cpu"]].map(|value| value.as_str().unwrap())
}

#[test]
fn a_syncer_is_green_only_when_its_commit_has_landed_and_then_comes_to_rest() {
    let targets = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet"}, {"apiVersion": "v1", "kind": "ConfigMap"}]);
    let all =
        policy("all", &deployment(""), json!({"targets": targets, "rules": [{"path": "spec"}, {"path": "data"}]}));
    let broken =
        policy("broken", &workload("", "", ""), merged(script("error('broken')"), json!({"names": ["broken-*"]})));
    let release = Release::install(
        "helm4",
        json!({"syncers": {"argocd": true, "flux": true}, "policies": [all, broken], "replicas": 1}),
    );
    let cluster = &release.cluster;
    cluster.kube_retain("doctor --wait=1m").success();
    for syncer in Syncer::ALL {
        git_catches_up_and_rules_again(cluster, syncer);
        a_commit_to_a_held_object_shows_and_lands_afterwards(cluster, syncer);
        an_adoption_says_what_it_holds_back(cluster, syncer);
        let name = &syncer.name("broken");
        syncer.reconcile(&cluster.api, &workload(name, "app:1", "100m"));
        assert_eq!(syncer.reconcile(&cluster.api, &workload(name, "app:2", "100m")), Round::Failed, "{name}");
    }
    fluxs_empty_strategy_leaves_a_partition(cluster);
    a_path_that_flux_ignores_starts_no_loop(cluster);
    helm_controllers_drift_correction_comes_to_rest(cluster);
    argos_takeover_keeps_a_value_from_kubectl_apply(cluster);
    doctor_names_an_application_and_a_bundle(cluster);

    let settings = |syncer: Syncer, value| config_map(&syncer.name("outage"), json!({"a": value}));
    for syncer in Syncer::ALL {
        syncer.settle(&cluster.api, &settings(syncer, "1"));
    }
    release.node().is_down = true;
    wait_until("the outage", || release.node().pods.is_empty());
    for syncer in Syncer::ALL {
        for commit in [settings(syncer, "2"), workload(&syncer.name("catch-up"), "app:9", "1")] {
            assert_eq!(syncer.reconcile(&cluster.api, &commit), Round::Failed, "{syncer:?}: {commit}");
        }
    }
}

fn git_catches_up_and_rules_again(cluster: &Cluster, syncer: Syncer) {
    let name = &syncer.name("catch-up");
    let commit = |image, cpu| syncer.settle(&cluster.api, &workload(name, image, cpu));
    commit("app:1", "100m");
    cluster.kubectl(&format!("set resources statefulset/{name} --requests=cpu=500m"));
    assert_eq!(running(&commit("app:2", "100m")), ["app:2", "500m"], "{name}");
    commit("app:2", "500m");
    assert_eq!(running(&commit("app:3", "700m")), ["app:3", "700m"], "{name}");
}

fn a_commit_to_a_held_object_shows_and_lands_afterwards(cluster: &Cluster, syncer: Syncer) {
    let name = &syncer.name("held");
    syncer.settle(&cluster.api, &workload(name, "app:1", "100m"));
    cluster.kube_retain(&format!("hold statefulset/{name} --for=1h --reason=INC-7")).success();
    let commit = workload(name, "app:2", "100m");
    wait_until("the stopped write", || {
        assert_eq!(syncer.reconcile(&cluster.api, &commit), Round::Wrote, "{name}");
        cluster
            .status(&format!("statefulset/{name}"))
            .iter()
            .any(|row| row["local"] == "app:1" && row["hub"] == "app:2")
    });
    cluster.kube_retain(&format!("hold statefulset/{name} --end")).success();
    wait_until("the commit", || syncer.reconcile(&cluster.api, &commit) == Round::InSync);
    assert_eq!(image_of(&cluster.api.get(&path_of(&commit))), "app:2");
}

fn an_adoption_says_what_it_holds_back(cluster: &Cluster, syncer: Syncer) {
    let name = &syncer.name("adopted");
    cluster.kubectl_apply(&workload(name, "app:1", "100m")).success();
    let commit = merged(workload(name, "app:2", "100m"), json!({"spec": {"minReadySeconds": 5}}));
    assert_eq!(image_of(&syncer.settle(&cluster.api, &commit)), "app:1");
    wait_until("the Event", || cluster.api.events(name, "HeldBack").contains("image"));
    cluster.kube_retain(&format!("release statefulset/{name}")).success();
    assert_eq!(image_of(&syncer.settle(&cluster.api, &commit)), "app:2", "{name}");
}

fn fluxs_empty_strategy_leaves_a_partition(cluster: &Cluster) {
    let commit = |image| merged(workload("partitioned", image, "100m"), json!({"spec": {"updateStrategy": {}}}));
    Syncer::Flux.settle(&cluster.api, &commit("app:1"));
    cluster.api.patch(&path_of(&commit("")), json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}}));
    let live = Syncer::Flux.settle(&cluster.api, &commit("app:2"));
    assert_eq!(
        (image_of(&live), &live["spec"]["updateStrategy"]["rollingUpdate"]["partition"]),
        (&json!("app:2"), &json!(2))
    );
}

fn a_path_that_flux_ignores_starts_no_loop(cluster: &Cluster) {
    let applied = workload("ignored", "app:1", "100m");
    Syncer::Flux.settle(&cluster.api, &applied);
    let in_git = merged(applied.clone(), json!({"spec": {"replicas": 5}}));
    assert_eq!(Syncer::Flux.reconcile_as(&cluster.api, &in_git, &applied), Round::InSync);
}

/// It finds drift with a dry-run apply, and corrects it with a JSON patch from the stored object to that result.
fn helm_controllers_drift_correction_comes_to_rest(cluster: &Cluster) {
    let api = cluster.api.as_user("system:serviceaccount:flux-system:helm-controller", "helm-controller");
    let manifest = merged(workload("drifting", "app:1", "100m"), json!({"metadata": {"labels": {"team": "a"}}}));
    let path = format!("{}?fieldManager=helm-controller", path_of(&manifest));
    api.patch(&format!("{path}&force=true"), manifest.clone());
    cluster.kubectl("set resources statefulset/drifting --requests=cpu=500m");
    cluster.kubectl("label statefulset/drifting --overwrite team=b");
    let drift = || {
        let compared = |object: Value| {
            merged(object, json!({"status": null, "metadata": {"managedFields": null, "generation": null}}))
        };
        let predicted = api.patch(&format!("{path}&force=true&dryRun=All"), manifest.clone());
        serde_json::to_value(json_patch::diff(&compared(api.get(&path_of(&manifest))), &compared(predicted))).unwrap()
    };
    let live = api.send_typed("PATCH", &path, "application/json-patch+json", &drift()).unwrap().json();
    assert_eq!((running(&live), &live["metadata"]["labels"]["team"]), (["app:1", "500m"], &json!("a")));
    assert_eq!(drift(), json!([]));
}

/// Before a server-side apply, Argo CD gives the fields of `kubectl apply` to its own manager, in a patch that names
/// none.
fn argos_takeover_keeps_a_value_from_kubectl_apply(cluster: &Cluster) {
    let commit = |image| workload("taken-over", image, "100m");
    Syncer::Argo.settle(&cluster.api, &commit("app:1"));
    cluster.kubectl_apply(&workload("taken-over", "app:1", "500m")).success();
    let path = path_of(&commit(""));
    let takeover = takeover_by("argocd-controller", &cluster.api.get(&path)).unwrap();
    let controller = cluster.api.as_user(ARGO, "argocd-application-controller");
    controller.send_typed("PATCH", &path, "application/json-patch+json", &json!([takeover])).unwrap().json();
    assert_eq!(running(&Syncer::Argo.settle(&cluster.api, &commit("app:2"))), ["app:2", "500m"]);
}

fn doctor_names_an_application_and_a_bundle(cluster: &Cluster) {
    let differing = json!([{"group": "apps", "apiVersion": "apps/v1", "kind": "StatefulSet", "namespace": "default", "name": "taken-over", "status": "OutOfSync"}]);
    for (group, kind, field) in
        [("argoproj.io", "Application", "resources"), ("fleet.cattle.io", "BundleDeployment", "modifiedStatus")]
    {
        cluster.install_custom_kind(group, "v1alpha1", kind);
        cluster
            .api
            .create(&named(object(&format!("{group}/v1alpha1"), kind, json!({"status": {field: differing}})), "shop"));
    }
    assert_has(
        cluster.kube_retain("doctor").success(),
        &[
            "Application default/shop differs",
            "requests.cpu",
            "ServerSideDiff=true",
            "BundleDeployment default/shop differs",
            "comparePatches",
        ],
    );
}
