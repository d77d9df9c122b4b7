//! What the chart renders, and what a real API server makes of it.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn everything() -> Value {
    let monitoring = json!({
        "serviceMonitor": {"enabled": true},
        "dashboard": {"enabled": true},
        "prometheusRule": {"enabled": true},
    });
    json!({
        "syncers": {"argocd": true, "flux": true, "fleet": true, "ocm": true},
        "monitoring": monitoring, "karmada": {"hub": true},
        "certificates": {"source": "certManager"}, "networkPolicy": {"enabled": true}, "hostNetwork": true, "port": 10260,
    })
}

#[test]
fn the_render_is_the_same_every_time_and_with_either_helm() {
    for values in [json!({}), everything()] {
        let renders = ["helm3", "helm4", "helm4"].map(|helm| helm_template(helm, "retain-system", &values).success());
        let [three, four] = [0, 1].map(|which| serde_saphyr::from_multiple::<Value>(&renders[which]).unwrap());
        assert!(three.len() == four.len() && three.iter().all(|object| four.contains(object)));
        assert_eq!(renders[1], renders[2]);
    }
    let chart: Value =
        serde_saphyr::from_str(&fs::read_to_string(project("charts/kube-retain/Chart.yaml")).unwrap()).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn values_that_cannot_work_are_refused_with_the_reason() {
    let hub = json!({"karmada": {"hub": true}});
    for (namespace, values, reason) in [
        ("retain-system", json!({"replicaCount": 3}), "replicaCount"),
        ("retain-system", json!({"webhook": {"failurePolicy": "fail"}}), "failurePolicy"),
        ("retain-system", json!({"syncers": {"karmada": false}}), "no write would be reviewed"),
        ("retain-system", json!({"hostNetwork": true}), "10250 is the kubelet's"),
        (
            "retain-system",
            json!({"certificates": {"source": "existingSecret", "secretName": "x"}}),
            "needs certificates.caBundle",
        ),
        ("retain-system", json!({"image": {"repository": "example.com:5000/x:1.0"}}), "repository"),
        ("retain-system", json!({"certificates": {"caLifetime": "2160h"}}), "at least twice"),
        ("retain-system", json!({"policies": ["policy.yaml"]}), "policies"),
        ("retain-system", json!({"karmada": {"clusterAffinity": {"clusterName": "a"}}}), "clusterName"),
        ("kube-retain", hub.clone(), "Karmada does not propagate the namespace kube-retain"),
        ("karmada-system", hub.clone(), "does not propagate"),
        ("karmada-es-member1", hub, "does not propagate"),
    ] {
        assert_has(helm_template("helm4", namespace, &values).ending_with(1), &[reason]);
    }
}

#[test]
fn it_fails_closed_except_in_audit_mode() {
    for (mode, failure_policy) in [("enforce", "Fail"), ("audit", "Ignore")] {
        let webhook = of_kind(&render(json!({"mode": mode})), "MutatingWebhookConfiguration")["webhooks"][0].clone();
        assert_eq!(
            merged(
                webhook.clone(),
                json!({"failurePolicy": failure_policy, "timeoutSeconds": 3, "reinvocationPolicy": "Never"})
            ),
            webhook
        );
    }
}

#[test]
fn for_a_hub_everything_is_propagated_switched_on_in_members_and_retained() {
    for values in [json!({"karmada": {"hub": true}}), everything()] {
        let objects = render(values);
        let selectors = ["PropagationPolicy", "ClusterPropagationPolicy"]
            .map(|kind| list(&of_kind(&objects, kind)["spec"]["resourceSelectors"]))
            .concat();
        for object in objects.iter().filter(|object| !object["apiVersion"].to_string().contains("karmada.io")) {
            let has_labels = |labels: &Value| {
                labels.is_object()
                    && merged(object["metadata"]["labels"].clone(), labels.clone()) == object["metadata"]["labels"]
            };
            let selects = |one: &Value| {
                one["name"] == object["metadata"]["name"] || has_labels(&one["labelSelector"]["matchLabels"])
            };
            assert!(
                selectors.iter().any(|one| one["apiVersion"] == object["apiVersion"]
                    && one["kind"] == object["kind"]
                    && selects(one)),
                "{object}"
            );
        }
        let switch =
            &of_kind(&objects, "ClusterOverridePolicy")["spec"]["overrideRules"][0]["overriders"]["plaintext"][0];
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            assert_eq!(
                (of_kind(&objects, kind).pointer(switch["path"].as_str().unwrap()), &switch["value"]),
                (Some(&json!("false")), &json!("true"))
            );
        }
    }

    let (objects, folder) = (render(json!({"karmada": {"hub": true}})), Folder::new());
    let scripts = objects.iter().filter(|object| object["kind"] == "ResourceInterpreterCustomization");
    let webhook =
        Webhook::start(&["--policy", &folder.write("scripts.json", Value::from_iter(scripts.cloned()).to_string())]);
    for (kind, map, key) in [
        ("Secret", "", "data"),
        ("MutatingWebhookConfiguration", "/webhooks/0/clientConfig", "caBundle"),
        ("ValidatingWebhookConfiguration", "/webhooks/0/clientConfig", "caBundle"),
    ] {
        let mut pair = [of_kind(&objects, kind).clone(), of_kind(&objects, kind).clone()];
        pair[1].pointer_mut(map).unwrap()[key] = "local".into();
        assert_has(webhook.patch(&review(&pair[0], &pair[1])), &[&format!("{map}/{key}")]);
        let [desired, observed] = pair.map(|object| merged(object, json!({"metadata": {"name": "someone-elses"}})));
        assert_eq!(webhook.patch(&review(&desired, &observed)), "");
    }
}

#[test]
fn the_api_server_and_the_webhook_agree_on_who_is_a_syncer_and_rbac_is_narrow() {
    let mut release = Release::prepare("helm3", &[]);
    let odd = r#"CN=o'b",O=\(a|b)+$(POD_IP) <?"#;
    release.upgrade(json!({
        "replicas": 1,
        "syncers": {"argocd": true, "users": [odd, "ci.*"], "managers": ["tool-*"]},
        "networkPolicy": {"enabled": true},
    }));
    let (cluster, api) = (&release.cluster, &release.cluster.api);
    cluster.wait_until_reviewed(&api.karmada());
    api.create(&merged(deployment("web"), restart_patch(STAMP)));
    let admin = release.node().pods.values().next().unwrap().admin;
    for (user, query, is_syncer) in [
        (odd.replace('?', "!").as_str(), "", true),
        ("ci.eu", "", true),
        ("system:serviceaccount:argocd:argocd-application-controller", "", true),
        ("anyone", "&fieldManager=tool-x", true),
        ("anyone", "&fieldManager=my-tool-x", false),
        ("cider", "", false),
        (&format!("x{KARMADA}"), "", false),
    ] {
        let reply = api.as_user(user, "test").send(
            "PUT",
            &format!("{}?dryRun=All{query}", path_of(&deployment("web"))),
            &deployment("web"),
        );
        assert_eq!(stamp_of(&reply.unwrap().json()).is_string(), is_syncer, "{user}{query}");
    }
    assert!(!Http::new(None).fetch(&format!("http://{admin}/metrics")).unwrap().contains(r#"writer="local""#));

    for (action, is_allowed) in [
        ("patch secret/kube-retain-tls", true),
        ("get secret/other", false),
        ("list secrets", false),
        ("create secrets", false),
        ("patch mutatingwebhookconfigurations/other", false),
        ("patch deployments", false),
    ] {
        let words = format!(
            "auth can-i --namespace=retain-system --as=system:serviceaccount:retain-system:kube-retain {action}"
        );
        assert_eq!(run(cluster.tool("kubectl").args(words.split(' ')), "").code == Some(0), is_allowed, "{action}");
    }
}

#[test]
fn an_existing_secret_and_a_client_ca_work_with_the_real_api_server() {
    let folder = Folder::new();
    let ([certificate, key, ca], [client, client_key, client_ca]) =
        (folder.certificate("tls", HOST), folder.certificate("client", "apiserver"));
    let user = json!({"name": "*", "user": {"client-certificate": client, "client-key": client_key}});
    let identity = folder.write("identity", json!({"apiVersion": "v1", "kind": "Config", "users": [user]}).to_string());
    let plugin = json!({
        "name": "MutatingAdmissionWebhook",
        "configuration": {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "WebhookAdmissionConfiguration",
            "kubeConfigFile": identity,
        },
    });
    let admission = folder.write(
        "admission",
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [plugin]})
            .to_string(),
    );

    let mut release = Release::prepare("helm4", &["--admission-control-config-file", &admission]);
    release
        .cluster
        .kubectl(&format!("--namespace=retain-system create secret tls mine --cert={certificate} --key={key}"));
    let [ca, client_ca] = [ca, client_ca].map(|file| fs::read_to_string(file).unwrap());
    release.upgrade(json!({
        "replicas": 1,
        "certificates": {"source": "existingSecret", "secretName": "mine", "caBundle": ca, "clientCA": client_ca},
    }));
    release.cluster.wait_until_reviewed(&release.cluster.api.karmada());
    assert_has(run(release.cluster.tool(BINARY).arg("doctor"), "").success(), &["it matches the caBundle"]);
}
