//! The chart on a Karmada hub.

use serde_json::{Value, json};

use crate::support::*;

const MUTATING: &str = "MutatingWebhookConfiguration";
const VALIDATING: &str = "ValidatingWebhookConfiguration";

fn render_for_hub(values: Value) -> Vec<Value> {
    render(merged(values, json!({"karmada": {"hub": true}})))
}

/// The specs of the Karmada policies whose kind ends in `kind` and that select `object`.
fn policies_for<'v>(objects: &'v [Value], kind: &str, object: &Value) -> Vec<&'v Value> {
    let selects = |selector: &Value| {
        let labels = &selector["labelSelector"]["matchLabels"];
        let has_labels = labels.is_object() && includes(&object["metadata"]["labels"], labels);
        selector["apiVersion"] == object["apiVersion"]
            && selector["kind"] == object["kind"]
            && (selector["name"] == object["metadata"]["name"] || has_labels)
    };
    let policies = objects.iter().filter(|policy| policy["kind"].as_str().unwrap().ends_with(kind));
    policies.map(|policy| &policy["spec"]).filter(|spec| list(&spec["resourceSelectors"]).iter().any(selects)).collect()
}

/// The object as a member gets it, after the override policies' replacements.
fn overridden(objects: &[Value], object: &Value) -> Value {
    let mut in_member = object.clone();
    let policies = policies_for(objects, "OverridePolicy", object);
    let overriders = policies.iter().flat_map(|policy| list(&policy["overrideRules"][0]["overriders"]["plaintext"]));
    for replacement in overriders.filter(|overrider| overrider["operator"] == "replace") {
        *in_member.pointer_mut(replacement["path"].as_str().unwrap()).unwrap() = replacement["value"].clone();
    }
    in_member
}

/// Whether a dependency script names the object.
fn is_a_dependency(objects: &[Value], object: &Value) -> bool {
    let reference = format!("kind = {}, name = {}}}", object["kind"], object["metadata"]["name"]);
    let scripts = objects.iter().map(|one| &one["spec"]["customizations"]["dependencyInterpretation"]["luaScript"]);
    scripts.filter_map(Value::as_str).any(|script| script.contains(&reference))
}

/// Runs the hub's retention scripts, which kube-retain reads as Karmada does.
fn retain_as_the_hub(objects: &[Value], desired: &Value, observed: &Value) -> Value {
    let folder = Folder::new();
    let scripts = objects.iter().filter(|object| object["spec"]["customizations"]["retention"].is_object());
    let scripts = folder.write("scripts.json", Value::from_iter(scripts.cloned()).to_string());
    let desired = folder.write("desired.json", desired.to_string());
    let observed = folder.write("observed.json", observed.to_string());
    let words = ["explain", "--policy", &scripts, "--desired", &desired, "--observed", &observed, "-o", "json"];
    kube_retain(&words).success().parse().unwrap()
}

#[test]
fn everything_is_propagated_and_no_choice_of_members_deletes_a_crd() {
    let chosen = json!({"clusterNames": ["member1"]});
    for values in [json!({}), every_feature()] {
        let objects = render_for_hub(merged(values, json!({"karmada": {"clusterAffinity": chosen}})));
        for object in objects.iter().filter(|object| !object["apiVersion"].to_string().contains("karmada.io")) {
            let policy = match policies_for(&objects, "PropagationPolicy", object)[..] {
                [policy] => policy,
                [] if is_a_dependency(&objects, object) => &of_kind(&objects, "ResourceBinding")["spec"],
                _ => panic!("{object}"),
            };
            assert_eq!(policy["placement"]["clusterTolerations"], json!([{"operator": "Exists"}]));
            if object["kind"] == "CustomResourceDefinition" {
                assert_eq!(policy["placement"]["clusterAffinity"], json!({}));
                assert_eq!(policy["preserveResourcesOnDeletion"], true);
            } else {
                assert_eq!(policy["placement"]["clusterAffinity"], chosen);
                assert_eq!(policy["preserveResourcesOnDeletion"], Value::Null);
            }
        }
    }
}

#[test]
fn every_webhook_is_off_on_the_hub_and_switched_on_in_members() {
    for baseline in [true, false] {
        let objects = render_for_hub(json!({"baseline": baseline}));
        for kind in [MUTATING, VALIDATING] {
            let on_hub = of_kind(&objects, kind);
            for (configuration, switch) in [(on_hub, "false"), (&overridden(&objects, on_hub), "true")] {
                for webhook in list(&configuration["webhooks"]) {
                    assert_eq!(webhook["matchConditions"][0]["expression"], switch, "{}", webhook["name"]);
                }
            }
        }
    }
}

/// Karmada gives a member each propagated object whose kind the member serves, whatever its version.
#[test]
fn a_member_on_kubernetes_1_25_goes_on_working_and_gives_the_replicas_no_right_to_update() {
    let release = Release::prepare_in(Cluster::start_old(Release::CONTROLLERS), "helm4");
    let cluster = &release.cluster;
    let served = cluster.kubectl("api-resources --no-headers");
    let is_served = |kind: &Value| served.lines().any(|row| row.split(' ').next_back() == kind.as_str());
    release.node().is_down = true;

    for (mode, failed_call) in [("audit", "failing open retain."), ("enforce", "failing closed retain.")] {
        let objects = release.render(json!({"karmada": {"hub": true}, "mode": mode}));
        assert!(!is_served(&of_kind(&objects, "ResourceBinding")["spec"]["resource"]["kind"]));
        let is_propagated = |object: &&Value| !policies_for(&objects, "PropagationPolicy", object).is_empty();
        let arriving = objects.iter().filter(is_propagated).filter(|object| is_served(&object["kind"]));
        let items = Value::from_iter(arriving.map(|object| overridden(&objects, object)));
        // As for Karmada, the API server then drops the fields that it does not know.
        let words = ["apply", "--validate=false", "--openapi-patch=false", "-f", "-"];
        let all = json!({"apiVersion": "v1", "kind": "List", "items": items});
        run(cluster.tool("kubectl").args(words), all.to_string()).success();
        assert_eq!(cluster.api.get(CONFIGURATION)["webhooks"][0]["matchConditions"], Value::Null);
        // The API server hears of a configuration a moment after it has stored it, and logs each call that fails.
        cluster.api.create(&deployment(mode));
        wait_until("the webhook to be called", || {
            cluster.api.send("PATCH", &path_of(&deployment(mode)), &json!({})).unwrap();
            cluster.apiserver.log().contains(failed_call)
        });

        let pod = json!({"spec": {"containers": [{"name": "app", "image": "app:1"}]}});
        for (collection, object) in [
            ("/api/v1/nodes", json!({})),
            ("/api/v1/namespaces/default/pods", pod),
            ("/api/v1/namespaces/default/configmaps", json!({})),
            ("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", json!({})),
        ] {
            let path = format!("{collection}/{mode}");
            cluster.api.send("POST", collection, &merged(object, json!({"metadata": {"name": mode}}))).unwrap().json();
            cluster.api.patch(&path, json!({"metadata": {"labels": {"a": "b"}}}));
            cluster.api.send("DELETE", &path, &json!({})).unwrap().json();
        }
    }

    release.node().is_down = false;
    release.wait_for_rollout();
    cluster.wait_until_reviewed(&cluster.api.karmada());
    cluster.api.create(&deployment("web"));
    wait_until("the Deployment controller", || !cluster.api.replica_sets("web").is_empty());
    let rights = cluster.kubectl(&format!("auth can-i --list --as={REPLICA}"));
    let updatable = rights.lines().filter(|line| line.contains("update")).filter_map(|line| line.split(' ').next());
    assert_eq!(Vec::from_iter(updatable), ["retentionreports.kube-retain.dev"]);
}

#[test]
fn a_member_keeps_its_own_keys_and_ca_also_for_a_webhook_that_is_new() {
    let objects = render_for_hub(json!({}));
    for (name, local) in [
        ("kube-retain-tls", json!({"data": {"tls.key": "local"}})),
        ("kube-retain-baseline-key", json!({"data": {"key": "local"}})),
        ("kube-retain-more-checks", json!({"rules": [{"verbs": ["update"]}]})),
    ] {
        let desired =
            objects.iter().find(|object| object["metadata"]["name"] == name && object["roleRef"].is_null()).unwrap();
        let observed = merged(desired.clone(), local);
        assert_eq!(retain_as_the_hub(&objects, desired, &observed), observed);
    }

    for kind in [MUTATING, VALIDATING] {
        let desired = of_kind(&objects, kind);
        let first = merged(desired["webhooks"][0].clone(), json!({"clientConfig": {"caBundle": "local"}}));
        let observed = merged(desired.clone(), json!({"webhooks": [first]}));
        let written = retain_as_the_hub(&objects, desired, &observed);
        assert_eq!(list(&written["webhooks"]).len(), list(&desired["webhooks"]).len());
        assert!(list(&written["webhooks"]).iter().all(|webhook| webhook["clientConfig"]["caBundle"] == "local"));
    }
}

#[test]
fn a_member_keeps_the_kinds_that_its_replicas_registered_and_takes_the_charts() {
    let objects = render_for_hub(json!({}));
    let desired = of_kind(&objects, MUTATING);
    let mut observed = desired.clone();
    observed["webhooks"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|entry| entry["rules"] = json!([{"resources": ["local"]}]));
    let written = retain_as_the_hub(&objects, desired, &observed);
    for (written, desired) in list(&written["webhooks"]).iter().zip(list(&desired["webhooks"])) {
        assert_eq!(written["rules"], *desired.get("rules").unwrap_or(&observed["webhooks"][0]["rules"]));
    }
}

#[test]
fn the_scripts_leave_other_objects_of_those_kinds_alone() {
    let objects = render_for_hub(json!({}));
    let local = json!({"data": {"key": "local"}, "webhooks": [{"clientConfig": {"caBundle": "local"}}]});
    for kind in ["Secret", MUTATING, VALIDATING] {
        let desired = merged(of_kind(&objects, kind).clone(), json!({"metadata": {"name": "someone-elses"}}));
        assert_eq!(retain_as_the_hub(&objects, &desired, &merged(desired.clone(), local.clone())), desired);
    }
}

#[test]
fn a_member_stays_open_while_it_has_the_annotation() {
    let pem = "-----BEGIN CERTIFICATE-----";
    for certificates in [json!({}), json!({"source": "existingSecret", "secretName": "mine", "caBundle": pem})] {
        let objects = render_for_hub(json!({"certificates": certificates}));
        let desired = of_kind(&objects, MUTATING);
        let mut opened = desired.clone();
        opened["webhooks"][0]["failurePolicy"] = "Ignore".into();
        assert_eq!(retain_as_the_hub(&objects, desired, &opened)["webhooks"][0]["failurePolicy"], "Fail");
        opened["metadata"]["annotations"]["kube-retain.dev/fail-open"] = "true".into();
        assert!(!retain_as_the_hub(&objects, desired, &opened).to_string().contains(r#""Fail""#));
    }
}

/// Karmada passes deletions on in about the order in which the hub stored them.
#[test]
fn the_service_survives_an_upgrade_and_an_uninstall_deletes_it_long_after_the_webhook() {
    const SERVICES: &str = "/api/v1/namespaces/retain-system/services";
    let mut release = Release::prepare("helm4", &[]);
    for kind in ["PropagationPolicy", "ClusterPropagationPolicy", "OverridePolicy", "ClusterOverridePolicy"] {
        release.cluster.install_custom_kind("policy.karmada.io", "v1alpha1", kind);
    }
    release.cluster.install_custom_kind("config.karmada.io", "v1alpha1", "ResourceInterpreterCustomization");
    release.cluster.install_custom_kind("work.karmada.io", "v1alpha2", "ResourceBinding");
    release.install_released(json!({"karmada": {"hub": true}}));
    let uid = |services: &Value| services["items"][0]["metadata"]["uid"].as_str().unwrap().to_owned();
    let released = release.cluster.api.get(SERVICES);
    release.upgrade_reusing_values(json!({}));
    let upgraded = release.cluster.api.get(SERVICES);
    assert_eq!(uid(&upgraded), uid(&released));

    release.uninstall();
    // Karmada would delete the hub's policies in the members if these went.
    for kind in ["Role", "ClusterPropagationPolicy"] {
        release.cluster.kubectl(&format!("--namespace=retain-system get {kind} retentionpolicies.kube-retain.dev"));
    }
    let since = upgraded["metadata"]["resourceVersion"].as_str().unwrap();
    let deleted_at = |collection: &str| -> u64 {
        let watch = format!("{collection}?watch=true&timeoutSeconds=1&resourceVersion={since}");
        let events = release.cluster.kubectl(&format!("get --raw {watch}"));
        let last: Value = events.lines().rfind(|event| event.contains(r#""type":"DELETED""#)).unwrap().parse().unwrap();
        last["object"]["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
    };
    // Helm deletes a plain Service right after the webhook, and ClusterRoles many kinds later.
    let webhooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    assert!([webhooks, "/apis/rbac.authorization.k8s.io/v1/clusterroles", SERVICES].map(deleted_at).is_sorted());
}
