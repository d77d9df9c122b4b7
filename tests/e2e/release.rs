//! `release`, under each way of writing.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::support::*;

const RELEASED_AT: &str = "kube-retain.dev/released-at";

fn tuned_everywhere() -> Value {
    policy("all", &deployment(""), json!({"names": ["all-*"], "rules": [{"path": "spec.template"}]}))
}

fn pod_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

fn edit(member: &Member, manifest: &Value, manager: &str, pod: Value) {
    let patch = with_pod(json!({}), pod);
    let path = format!("{}?fieldManager={manager}", path_of(manifest));
    member.cluster.api.send_typed("PATCH", &path, "application/strategic-merge-patch+json", &patch).unwrap().json();
}

#[test]
fn release_undoes_each_kind_of_change_and_the_hubs_later_changes_land() {
    let member = Member::start(&[tuned_everywhere()], &[]);
    let cluster = &member.cluster;
    for (style, name) in Style::ALL.into_iter().zip(["all-update", "all-apply", "all-patch"]) {
        let manifest = |image: &str| {
            let env = json!([{"name": "A", "value": "1"}, {"name": "LONG", "value": "x".repeat(300)}]);
            let tolerations = json!([{"key": "a", "operator": "Exists"}, {"key": "b", "operator": "Exists"}]);
            let pod = json!({"containers": [{"name": "app", "image": image, "env": env}], "tolerations": tolerations});
            with_pod(deployment(name), pod)
        };
        let hubs = member.create(style, &manifest("app:1"));
        let env =
            json!([{"name": "A", "$patch": "delete"}, {"name": "LONG", "value": "y"}, {"name": "NEW", "value": "1"}]);
        let app = json!({"name": "app", "image": "pinned:1", "env": env, "livenessProbe": {"httpGet": {"port": 80}}});
        let tolerations = json!([{"key": "x", "value": "1", "effect": "NoSchedule"}, pod_of(&hubs)["tolerations"][0], pod_of(&hubs)["tolerations"][1]]);
        edit(&member, &hubs, "tuner", json!({"containers": [app], "tolerations": tolerations}));
        cluster.kubectl(&format!("rollout restart deploy/{name}"));
        let before = member.sync(style, &manifest("app:1"));

        let told = cluster.kube_retain(&format!("release deploy/{name} --dry-run")).success();
        assert_has(told, &["would be handed back", "- \"app:1\"\n    + \"pinned:1\"", "only a digest", "left alone"]);
        let told = cluster.kube_retain(&format!("release deploy/{name} spec.template.spec.nodeName")).ending_with(2);
        assert_has(told, &["nothing at or under spec.template.spec.nodeName differs", "[?@.name=='app'].image"]);
        assert_eq!(member.live(&hubs), before, "{name}");

        cluster.kube_retain(&format!("release deploy/{name} /spec/template/spec/containers/0/image")).success();
        assert_eq!(image_of(&member.live(&hubs)), "app:1", "{name}");
        assert_eq!(pod_of(&member.live(&hubs))["tolerations"], tolerations, "{name}");
        cluster.kube_retain(&format!("release deploy/{name}")).success();
        // A value that anyone else owned would make a server-side apply conflict.
        assert!(!member.live(&hubs)["metadata"]["managedFields"].to_string().contains("\"kube-retain\""), "{name}");

        let after = member.sync(style, &manifest("app:2"));
        let mut expected = pod_of(&hubs).clone();
        expected["containers"][0]["image"] = "app:2".into();
        assert_eq!((pod_of(&after), stamp_of(&after)), (&expected, stamp_of(&before)), "{name}");
        let rows = cluster.status(&format!("deploy/{name}"));
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["rule"])), ["restart-stamps"], "{rows:#?}");
    }
}

#[test]
fn release_of_many_objects_prints_each_in_order_and_goes_on_past_a_refusal() {
    let member = Member::start(&[tuned_everywhere()], &[]);
    let names = Vec::from_iter((10..30).map(|number| format!("all-{number}")));
    for name in &names {
        let hubs = member.create(Style::Update, &with_image(deployment(name), "app:1"));
        edit(&member, &hubs, "tuner", json!({"containers": [{"name": "app", "image": format!("pinned:{name}")}]}));
    }
    let (cluster, allowed) = (&member.cluster, Vec::from_iter(names.iter().filter(|name| *name != "all-13").cloned()));
    let kubeconfig = cluster.kubeconfig_of_new_account("team");
    cluster.kubectl("create role reader --verb=get,list --resource=deployments");
    cluster.kubectl(&format!(
        "create role writer --verb=update --resource=deployments --resource-name={}",
        allowed.join(" --resource-name=")
    ));
    for role in ["reader", "writer"] {
        cluster.kubectl(&format!("create rolebinding {role} --role={role} --serviceaccount=default:team"));
    }
    let release = |words: &str| cluster.kube_retain(&format!("release {words} --kubeconfig={kubeconfig}"));
    wait_until("the team's rights", || release("deploy/all-10 --dry-run").code == Some(0));

    let told = release("deploy --all").ending_with(1);
    assert_has(&told, &["Deployment all-13 is not released", "Released 19 of 20"]);
    assert_eq!(told.matches("you may not list Events").count(), 1, "{told}");
    let objects = told.lines().filter_map(|line| line.strip_prefix("Deployment default/")?.split(' ').next());
    assert_eq!(Vec::from_iter(objects), allowed);
    assert_eq!(cluster.kube_retain("status deploy -o name").success(), "deployment.apps/all-13\n");
}

#[test]
fn release_says_what_it_cannot_do_and_takes_nothing_that_it_was_not_asked_for() {
    let by_tuner = policy("tuner", &deployment(""), json!({"names": ["shared"], "rules": [{"fieldManager": "tuner"}]}));
    let member = Member::start(&[by_tuner, right_sizing()], &[]);
    let cluster = &member.cluster;

    let scaled = member.create(Style::Update, &labelled(deployment("scaled")));
    cluster.kubectl("scale deploy/scaled --replicas=7");
    let told = cluster.kube_retain("release deploy/scaled").ending_with(1);
    assert_has(told, &["cannot be handed back: spec.replicas", "retain-replicas"]);
    // Any change makes Karmada write again, and this one does not grow.
    let first = member.live(&scaled)["metadata"]["annotations"].clone();
    cluster.kube_retain("release deploy/scaled").ending_with(1);
    let second = member.live(&scaled)["metadata"]["annotations"].clone();
    assert_ne!(first[RELEASED_AT], second[RELEASED_AT]);
    assert_eq!(merged(first, json!({RELEASED_AT: null})), merged(second, json!({RELEASED_AT: null})));

    // Kubernetes owns a nodeSelector as a whole.
    let shared = with_pod(deployment("shared"), json!({"nodeSelector": {"a": "hub", "b": "hub"}}));
    member.create(Style::Update, &shared);
    edit(&member, &shared, "tuner", json!({"nodeSelector": {"a": "tuned", "b": "tuned"}}));
    cluster.kube_retain("release deploy/shared spec.template.spec.nodeSelector.a").success();
    assert_eq!(pod_of(&member.sync(Style::Update, &shared))["nodeSelector"], json!({"a": "hub", "b": "tuned"}));

    let autoscaled = merged(deployment("autoscaled"), json!({"spec": {"replicas": null}}));
    member.create(Style::Apply, &autoscaled);
    cluster.api.patch(&format!("{}?fieldManager=scaler", path_of(&autoscaled)), json!({"spec": {"replicas": 7}}));
    assert_has(
        cluster.kube_retain("release deploy/autoscaled").success(),
        &["left alone: spec.replicas (set by scaler"],
    );
    assert_eq!(member.sync(Style::Apply, &autoscaled)["spec"]["replicas"], 7);

    cluster.api.create(&deployment("made-here"));
    assert_has(cluster.kube_retain("release deploy/made-here").ending_with(2), &["no syncer writes"]);
    assert_has(cluster.kube_retain("release deploy/wbe").ending_with(2), &["there is no Deployment wbe"]);
    assert_has(cluster.kube_retain("release deploy/scaled spec[").ending_with(2), &["not a JSONPath"]);

    let on_call = cluster.kubeconfig_of_new_account("on-call");
    cluster.kubectl("create role hold --verb=* --resource=retentionholds");
    cluster.kubectl("create rolebinding hold --role=hold --serviceaccount=default:on-call");
    cluster.kube_retain("hold deploy/shared --for=1h --reason=INC-7").success();
    assert_has(cluster.kube_retain("release deploy/shared --dry-run").success(), &["Would end the hold"]);
    assert_has(cluster.kube_retain("release deploy/shared spec").ending_with(0), &["still on hold"]);
    let told = cluster.kube_retain(&format!("release deploy/shared --kubeconfig={on_call}")).ending_with(1);
    assert_has(told, &["Ended the hold deployment-shared: INC-7", "nothing is handed back"]);
    assert_eq!(cluster.kubectl("get retentionholds -o name"), "");
}

#[test]
fn release_never_overwrites_a_write_that_it_races_with() {
    let member = Member::start(&[right_sizing()], &[]);
    let web = member.create(Style::Update, &sized("web", "100m"));
    let api = &member.cluster.api;
    let is_over = &AtomicBool::new(false);
    let writes = thread::scope(|scope| {
        let annotate = scope.spawn(|| {
            let mut writes = 0;
            while !is_over.load(Ordering::Relaxed) {
                api.patch(&path_of(&web), json!({"metadata": {"annotations": {format!("write-{writes}"): ""}}}));
                writes += 1;
                thread::sleep(std::time::Duration::from_millis(30));
            }
            writes
        });
        let release = || {
            edit(&member, &web, "tuner", pod_of(&sized("web", "750m")).clone());
            member.cluster.kube_retain(&format!("release deploy/web {RESOURCES}"))
        };
        let runs: Vec<_> = (0..5).map(|_| release()).collect();
        is_over.store(true, Ordering::Relaxed);
        runs.iter().for_each(|run| assert!(run.code == Some(0) || run.err.contains("keeps changing"), "{}", run.err));
        annotate.join().unwrap()
    });
    let annotations = member.live(&web)["metadata"]["annotations"].clone();
    assert!((0..writes).all(|number| annotations[format!("write-{number}")].is_string()), "{annotations}");
}

#[test]
fn release_also_works_where_handing_a_field_to_the_syncer_would_not() {
    let secret =
        |token| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}, "data": {"token": token}});
    let until_hub_changes =
        policy("tokens", &secret(""), json!({"rules": [{"path": "data", "keep": "UntilHubChanges"}]}));
    let member = Member::start(&[until_hub_changes], &[]);
    let cluster = &member.cluster;

    // A patch never removes what its manifest did not have.
    member.create(Style::Patch, &deployment("web"));
    cluster.kubectl("set env deploy/web DEBUG=1");
    cluster.kube_retain("release deploy/web").success();
    assert_eq!(pod_of(&member.sync(Style::Patch, &deployment("web")))["containers"][0]["env"], Value::Null);

    // An applier whose only field was changed here has no entry left.
    member.create(Style::Apply, &secret("aHVi"));
    cluster.api.patch(&path_of(&secret("")), json!({"data": {"token": "bG9jYWw="}}));
    assert_eq!(member.sync(Style::Apply, &secret("aHVi"))["data"]["token"], "bG9jYWw=");
    cluster.kube_retain("release secret/token").success();
    assert_eq!(member.sync(Style::Apply, &secret("aHVi"))["data"]["token"], "aHVi");
}

#[test]
fn the_commands_read_and_write_an_object_that_is_nested_too_deeply_to_merge() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(400), "}".repeat(400));
    let widget = object("example.com/v1", "Widget", json!({"spec": {"deep": "DEEP", "size": 1}}));
    let member = Member::start(&[policy("sizes", &widget, json!({"rules": [{"path": "spec"}]}))], &[]);
    let cluster = &member.cluster;
    cluster.install_custom_kind("example.com", "v1", "Widget");
    cluster.kubectl("delete mutatingwebhookconfiguration kube-retain");
    cluster.register_for_all("kube-retain", member.webhook.address, &member.webhook.ca(), json!({}));
    cluster.wait_until_reviewed(&cluster.api.karmada());
    let file = cluster.folder.write("deep.json", widget.to_string().replace(r#""DEEP""#, &deep));
    cluster.kubectl(&format!("apply --server-side --field-manager=kustomize-controller -f {file}"));
    cluster.kubectl(r#"patch widget/any --type=merge --patch={"spec":{"size":2}}"#);

    let name = "widgets.example.com/any";
    assert_eq!(Vec::from_iter(cluster.status(name).iter().map(|row| &row["path"])), ["spec.size"]);
    assert_has(cluster.kube_retain(&format!("explain {name}")).success(), &["spec.size"]);
    cluster.kube_retain(&format!("hold {name} --for=1m --reason=deep")).success();
    cluster.kube_retain(&format!("release {name}")).success();
    assert_eq!(cluster.kubectl("get widget/any -o jsonpath={.spec}").trim(), format!(r#"{{"deep":{deep},"size":1}}"#));
}
