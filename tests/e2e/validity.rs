//! A merge that the API server would refuse costs the fewest local values, and never blocks a release.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

/// The hub's manifest, a local change, and the hub's next one, with which that change is invalid.
struct Clash {
    first: Value,
    local: Value,
    next: Value,
    gives_way: &'static str,
    /// A part of the local change that has to stay.
    stays: Value,
}

fn clashes() -> Vec<Clash> {
    let gadget = |spec: Value| object("example.com/v1", "Gadget", json!({"spec": spec}));
    let cron_job = |job: Value| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]});
        let job = merged(json!({"completions": 5, "template": {"spec": pod}}), job);
        object("batch/v1", "CronJob", json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": job}}}))
    };
    let sleeping = json!({"name": "app", "image": "app:1", "lifecycle": {"preStop": {"sleep": {"seconds": 20}}}});
    let clash = |first, local: Value, next, gives_way, stays: Value| Clash {
        first,
        local: json!({"spec": merged(local, stays.clone())}),
        next,
        gives_way,
        stays: json!({"spec": stays}),
    };
    vec![
        clash(
            gadget(json!({"min": 1, "max": 10})),
            json!({"min": 8}),
            gadget(json!({"min": 1, "max": 5})),
            "spec.min",
            json!({"owner": "here"}),
        ),
        clash(
            cron_job(json!({"completionMode": "Indexed"})),
            json!({"jobTemplate": {"spec": {"backoffLimitPerIndex": 2}}}),
            cron_job(json!({})),
            "backoffLimitPerIndex",
            json!({"suspend": true}),
        ),
        clash(
            deployment("any"),
            json!({"template": {"spec": {"containers": [sleeping]}}}),
            with_pod(deployment("any"), json!({"terminationGracePeriodSeconds": 10})),
            "lifecycle.preStop",
            json!({"replicas": 7}),
        ),
    ]
}

/// The file of a policy that keeps all that is local in any kind's `spec`.
fn for_all_specs(cluster: &Cluster) -> String {
    let rules = policy("all", &object("*", "*", json!({})), json!({"rules": [{"path": "spec"}]}));
    cluster.folder.write("policy.json", rules.to_string())
}

fn start(cluster: &Cluster, kubeconfig: &str) -> Webhook {
    Webhook::start(&[PRESETS, "--policy", &for_all_specs(cluster), "--kubeconfig", kubeconfig])
}

fn cluster() -> Cluster {
    let cluster = Cluster::start("");
    cluster.install_crd();
    cluster.install_kind("example.com", "v1", "Gadget", gadget_schema());
    cluster
}

/// The kubeconfig of an account that has the replicas' rights, and may update these resources but not read them.
fn account(cluster: &Cluster, name: &str, resources: &str) -> String {
    let kubeconfig = cluster.kubeconfig_of_new_account(name);
    let ours = "retentionpolicies,retentionholds";
    for (role, verbs, resources) in [("reads", "list,watch", ours), ("checks", "update", resources)] {
        cluster.kubectl(&format!("create clusterrole {name}-{role} --verb={verbs} --resource={resources}"));
        cluster.kubectl(&format!(
            "create clusterrolebinding {name}-{role} --clusterrole={name}-{role} --serviceaccount=default:{name}"
        ));
    }
    kubeconfig
}

#[test]
fn only_the_value_that_makes_a_merge_invalid_gives_way_and_the_writer_is_told() {
    let cluster = cluster();
    let _webhook =
        cluster.start_webhook_for_all(&["--policy", &for_all_specs(&cluster), "--kubeconfig", &cluster.kubeconfig]);
    for (number, Clash { first, local, next, gives_way, stays }) in clashes().into_iter().enumerate() {
        for style in Style::ALL {
            let name = format!("{style:?}-{number}").to_lowercase();
            let next = named(next.clone(), &name);
            style.sync(&cluster.api, &named(first.clone(), &name)).unwrap().json();
            cluster.api.patch(&path_of(&next), local.clone());

            let desired = cluster.folder.write("desired.json", next.to_string());
            let explained = cluster.kube_retain(&format!(
                "explain {PRESETS} --desired {desired} --policy {}",
                cluster.folder.path("policy.json")
            ));
            assert_has(explained.success(), &["gives way at", gives_way]);

            let reply = style.sync(&cluster.api, &next).unwrap();
            assert!(includes(&reply.json(), &stays), "{name}: {}", reply.body);
            assert_has(reply.warnings(), &[&format!("{gives_way}, because the API server refuses it")]);
            wait_until("the Event", || cluster.api.events(&name, "Reverted").contains(gives_way));
        }
    }
    assert_has(cluster.api.events("update-0", "Reverted"), &["min must not exceed max"]);

    // A write that is invalid by itself is refused for its own reason.
    let invalid = merged(named(deployment("any"), "update-2"), json!({"spec": {"minReadySeconds": -1}}));
    assert_has(Style::Update.sync(&cluster.api, &invalid).unwrap().body, &["spec.minReadySeconds"]);
    assert_eq!(cluster.api.get(&path_of(&invalid))["spec"]["replicas"], 7);
}

#[test]
fn with_no_verdict_a_write_is_denied_and_with_no_right_it_is_not_checked() {
    let cluster = cluster();
    let webhook = start(&cluster, &cluster.kubeconfig);
    let from_the_hub = json!({"matchConditions": [{"name": "hub", "expression": format!("request.userInfo.username == '{KARMADA}'")}]});
    cluster.register_for_all(
        "kube-retain",
        webhook.address,
        &webhook.ca(),
        merged(from_the_hub.clone(), json!({"timeoutSeconds": 4})),
    );
    cluster.wait_until_reviewed(&cluster.api.karmada());
    let sync = |name, image: &str| Style::Update.sync(&cluster.api, &with_image(deployment(name), image)).unwrap();
    for name in ["tuned", "plain"] {
        sync(name, "app:1").json();
    }
    cluster.kubectl("scale deployment/tuned --replicas=7");

    // Another webhook that never answers makes each check hang.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let checks = json!({"matchConditions": [{"name": "checks", "expression": "request.dryRun"}]});
    cluster.register_for_all("silent", silent.local_addr().unwrap(), &webhook.ca(), checks.clone());
    let mut versions = (2..).map(|version| format!("app:{version}"));
    let denial = wait_for("a denial", || {
        let manifest = with_image(deployment("tuned"), &versions.next().unwrap());
        Some(Style::Update.sync(&cluster.api, &manifest).unwrap()).filter(|reply| reply.status != 200)
    });
    assert_eq!(denial.status, 403, "at 409 or 422, Flux's force would delete the object");
    assert_has(denial.body, &["spec.replicas", "release"]);
    assert_eq!(image_of(&sync("plain", "app:2").json()), "app:2");

    // Once that webhook fails open, the search outlasts the review, and a retry finds its verdict.
    cluster.kubectl("delete mutatingwebhookconfigurations silent");
    let slow = merged(checks, json!({"failurePolicy": "Ignore", "timeoutSeconds": 3}));
    cluster.register_for_all("slow", silent.local_addr().unwrap(), &webhook.ca(), slow);
    let denied = wait_for("a denial", || versions.next().filter(|image| sync("tuned", image).status == 403));
    let landed = wait_for("the retry", || Some(sync("tuned", &denied)).filter(|reply| reply.status == 200)).json();
    assert_eq!((image_of(&landed), &landed["spec"]["replicas"]), (&json!(denied), &json!(7)));

    let powerless = start(&cluster, &account(&cluster, "reader", "events"));
    cluster.kubectl("delete mutatingwebhookconfigurations kube-retain");
    cluster.register_for_all("powerless", powerless.address, &powerless.ca(), from_the_hub);
    wait_until("the other webhook", || {
        sync("plain", "app:2").status == 200 && powerless.metric(&["reviews_total"]) > 0.0
    });
    assert_eq!(sync("tuned", "app:unchecked").json()["spec"]["replicas"], 7);
    assert_eq!(powerless.metric(&["checks_total", "no_right"]), 1.0);
}

#[test]
fn a_refusal_of_our_account_alone_costs_no_value_until_the_write_keeps_coming() {
    let cluster = cluster();
    let webhook = cluster.start_webhook_for_all(&[
        "--policy",
        &for_all_specs(&cluster),
        "--kubeconfig",
        &account(&cluster, "replicas", "deployments"),
    ]);
    let sync = |name, image| Style::Update.sync(&cluster.api, &with_image(deployment(name), image)).unwrap();
    for name in ["exempt", "bound"] {
        sync(name, "app:1").json();
        cluster.api.patch(&path_of(&deployment(name)), json!({"spec": {"replicas": 7, "paused": true}}));
    }
    let is_exempt = format!("object.metadata.name == 'exempt' && request.userInfo.username == '{KARMADA}'");
    cluster.forbid_unless(&deployment("bound"), &format!("object.spec.replicas < 5 || {is_exempt}"));

    let counts = || ["inconclusive", "valid"].map(|outcome| webhook.metric(&["checks_total", outcome]));
    let [_, valid] = counts();
    let reply = sync("exempt", "app:2");
    assert_eq!(reply.json()["spec"]["replicas"], 7);
    assert_has(reply.warnings(), &["the merge is not checked"]);
    assert_eq!(counts(), [1.0, valid]);

    let replies = [(); 3].map(|()| sync("bound", "app:2"));
    assert_eq!(replies.each_ref().map(|reply| reply.status), [403, 403, 200]);
    assert!(includes(&replies[2].json(), &json!({"spec": {"replicas": 2, "paused": true}})));
}

#[test]
fn a_stored_verdict_costs_no_value_once_the_merge_passes() {
    let cluster = cluster();
    let _webhook =
        cluster.start_webhook_for_all(&["--policy", &for_all_specs(&cluster), "--kubeconfig", &cluster.kubeconfig]);
    let (first, next) = (deployment("web"), with_image(deployment("web"), "app:next"));
    Style::Update.sync(&cluster.api, &first).unwrap().json();
    cluster.kubectl("scale deployment/web --replicas=7");

    // The merge is refused for as long as the namespace lacks a label.
    let is_lifted = "'lifted' in namespaceObject.metadata.labels";
    let is_old = "object.spec.template.spec.containers[0].image != 'app:next'";
    cluster.forbid_unless(&first, &format!("object.spec.replicas < 5 || {is_old} || {is_lifted}"));
    let count = || {
        Style::Update.sync_as(&cluster.api, KARMADA, &next, "dryRun=All").unwrap().json()["spec"]["replicas"].clone()
    };
    assert_eq!(count(), 2);
    cluster.kubectl("label namespace default lifted=yes");
    let merge = merged(next.clone(), json!({"spec": {"replicas": 7}}));
    let as_local = || cluster.api.send("PUT", &format!("{}?dryRun=All", path_of(&next)), &merge).unwrap();
    wait_until("the policy to see the label", || as_local().status == 200);
    assert_eq!(Style::Update.sync(&cluster.api, &next).unwrap().json()["spec"]["replicas"], 7);
}

#[test]
fn the_reason_for_a_secrets_refusal_is_not_passed_on() {
    let secret = |data: Value| object("v1", "Secret", json!({"data": data}));
    let member = Member::start(&[policy("data", &secret(json!({})), json!({"rules": [{"path": "data"}]}))], &[]);
    member.create(Style::Update, &secret(json!({"user": "YQ=="})));
    member.cluster.api.patch(&path_of(&secret(json!({}))), json!({"data": {"password": "eA=="}}));
    member.cluster.forbid_unless(&secret(json!({})), "object.data.user == 'YQ==' || !has(object.data.password)");
    let warnings = Style::Update.sync(&member.cluster.api, &secret(json!({"user": "Yg=="}))).unwrap().warnings();
    assert_has(&warnings, &["gives way at data.password, because the API server refuses it"]);
    assert!(!warnings.contains(FORBIDDEN_MESSAGE), "{warnings}");
}

/// The account may not read the kind, so only the webhook can give its dry run the latest `resourceVersion`.
#[test]
fn a_controller_that_keeps_writing_the_status_gets_no_apply_refused() {
    let cluster = cluster();
    cluster.install_custom_kind("example.com", "v1", "Widget");
    let webhook = start(&cluster, &account(&cluster, "replicas", "widgets.example.com"));
    let rule = json!({"apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["widgets"]});
    let chart = render(json!({"syncers": {"flux": true}, "webhook": {"extraRules": [rule]}}));
    cluster.register_as_rendered(&chart, webhook.address, &webhook.ca());
    let widget = |hub: u32| object("example.com/v1", "Widget", json!({"spec": {"hub": hub, "tuned": 1}}));
    Style::Apply.sync(&cluster.api, &widget(0)).unwrap().json();
    cluster.api.patch(&path_of(&widget(0)), json!({"spec": {"tuned": 2}}));

    let results = std::thread::scope(|scope| {
        let applies =
            scope.spawn(|| Vec::from_iter((1..=15).map(|hub| Style::Apply.sync(&cluster.api, &widget(hub)).unwrap())));
        for number in (0..).take_while(|_| !applies.is_finished()) {
            cluster.api.patch(&path_of(&widget(0)), json!({"status": {"number": number}}));
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
        applies.join().unwrap()
    });
    assert!(results.iter().all(|reply| reply.json()["spec"]["tuned"] == 2));
    assert!(webhook.metric(&["checks_total", "valid"]) >= 15.0);
}

#[test]
fn a_write_that_keep_never_makes_invalid_is_refused_with_no_422() {
    let cluster = cluster();
    let never = json!({"path": "spec.template.spec.terminationGracePeriodSeconds", "keep": "Never"});
    let file =
        cluster.folder.write("never.json", policy("never", &deployment(""), json!({"rules": [never]})).to_string());
    let _webhook = cluster.start_webhook_for_all(&["--policy", &file, "--kubeconfig", &cluster.kubeconfig]);
    let web = deployment("web");
    Style::Apply.sync(&cluster.api, &web).unwrap().json();
    // A hook may not sleep for longer than the grace period, which is 30 seconds by default.
    let app = json!({"name": "app", "image": "app:1", "lifecycle": {"preStop": {"sleep": {"seconds": 50}}}});
    let pod = json!({"containers": [app], "terminationGracePeriodSeconds": 60});
    cluster.api.patch(&path_of(&web), json!({"spec": {"template": {"spec": pod}}}));

    let reply = Style::Apply.sync(&cluster.api, &merged(web, json!({"spec": {"minReadySeconds": 5}}))).unwrap();
    assert_eq!(reply.status, 403, "{}", reply.body);
    assert_has(&reply.body, &["keep: Never"]);
}
