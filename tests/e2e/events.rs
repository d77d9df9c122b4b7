//! What `kubectl describe` tells about a retained or reverted field.

use serde_json::json;

use crate::support::*;

#[test]
fn events_name_what_was_kept_what_was_lost_and_the_line_that_would_keep_it() {
    let cluster = Cluster::start("");
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig]);
    cluster.register(webhook.address, &webhook.ca(), &["deployments"]);
    let hub = cluster.api.karmada();
    let set_variable = |name| cluster.kubectl(&format!("set env deployment/{name} TOKEN=hunter2"));
    let described = |words: &str| {
        wait_for(words, || Some(cluster.kubectl("describe deployment/web")).filter(|text| text.contains(words)))
    };

    hub.create(&deployment("dry"));
    set_variable("dry");
    cluster.kubectl("rollout restart deployment/dry");
    hub.send("PUT", &format!("{}?dryRun=All", path_of(&deployment("dry"))), &deployment("dry")).unwrap().json();

    hub.create(&deployment("web"));
    cluster.kubectl("rollout restart deployment/web");
    set_variable("web");
    hub.put(&deployment("web"));
    assert_has(
        described("Retained"),
        &["restartedAt'] (restart-stamps) in a write by system:serviceaccount:karmada-cluster"],
    );
    let reverted = described("Reverted");
    assert_has(&reverted, &["which kubectl-set had set"]);
    for _ in 0..2 {
        set_variable("web");
        hub.put(&deployment("web"));
    }
    described("are in a fight over");
    assert_eq!(webhook.metric(&[r#"reverted_total{kind="Deployment"}"#]), 3.0);

    let line = reverted.split("at the syncer's source: ").nth(1).unwrap().lines().next().unwrap();
    set_variable("web");
    let kept =
        hub.put(&merged(deployment("web"), json!({"metadata": {"annotations": {"kube-retain.dev/keep": line}}})));
    assert_eq!(
        kept["spec"]["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "TOKEN", "value": "hunter2"}])
    );

    described("(restart-stamps, keep)");
    // The API server sometimes records an Event of its own while it starts.
    let events = cluster.api.get("/api/v1/events?fieldSelector=reportingComponent%3Dkube-retain");
    assert_eq!(
        list(&events["items"]).iter().map(|event| &event["involvedObject"]["name"]).collect::<Vec<_>>(),
        ["web"; 3]
    );
    assert!(!events.to_string().contains("hunter2"));
}

#[test]
fn a_hub_change_that_is_held_back_is_a_warning_and_a_move_of_capacity_is_not_held_back() {
    let member = Member::start(&[right_sizing()], &["--retain-autoscaled"]);
    let cluster = &member.cluster;
    let held_back = || member.webhook.metric(&["kube_retain_held_back_total"]);
    let event = |reason: &str| {
        let path = format!("/api/v1/events?fieldSelector=reason%3D{reason},involvedObject.name%3Dweb");
        wait_for(reason, || list(&cluster.api.get(&path)["items"]).first().cloned())
    };

    member.create(Style::Update, &sized("web", "100m"));
    cluster.kubectl("set resources deploy/web --requests=cpu=750m --field-manager=tuner");
    member.sync(Style::Update, &sized("web", "100m"));
    assert_has(event("Retained")["message"].to_string(), &["requests.cpu (right-sizing)", "Set by tuner."]);
    assert_eq!(held_back(), 0.0);

    member.sync(Style::Update, &sized("web", "200m"));
    let warning = event("HeldBack");
    assert_eq!(warning["type"], "Warning");
    assert_has(warning["message"].to_string(), &["requests.cpu, but what tuner set here stays (right-sizing)"]);
    assert!(!warning["message"].to_string().contains("750m"));
    assert_eq!(member.webhook.metric(&[r#"held_back_total{kind="Deployment",rule="right-sizing"}"#]), 1.0);

    let count_after = |replicas: u32| {
        let manifest = merged(deployment("scaled"), json!({"spec": {"replicas": replicas}}));
        member.sync(Style::Update, &manifest)["spec"]["replicas"].clone()
    };
    count_after(3);
    cluster.kubectl("autoscale deploy/scaled --max=9");
    wait_until("the autoscaler to count", || {
        cluster.kubectl("scale deploy/scaled --replicas=1");
        count_after(3) == 1
    });
    assert_eq!([3, 6, 2, 0].map(count_after), [1, 6, 6, 0]);
    assert_eq!(held_back(), 1.0);
}
