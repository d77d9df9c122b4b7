//! What the commands share: kubectl's way of naming objects, and the rules as they are now.

use serde_json::{Value, json};

use crate::support::*;

const IMAGES: &str = "spec.template.spec.containers[*].image";

#[test]
fn conflicts_are_found_and_released_in_many_objects_and_suggested_policies_keep_the_rest() {
    let images = policy("images", &deployment(""), json!({"rules": [{"path": IMAGES}]}));
    let member = Member::start(&[images, right_sizing()], &[]);
    let cluster = &member.cluster;
    let manifest = |name: &str, image: &str| {
        merged(with_image(sized(name, "100m"), image), json!({"metadata": {"labels": {"team": "shop", "part": name}}}))
    };
    for name in ["cart", "calm", "web"] {
        member.create(Style::Update, &manifest(name, "app:1"));
    }
    cluster.api.create(&deployment("made-here"));
    for name in ["cart", "web"] {
        cluster.kubectl(&format!("set image deploy/{name} app=pinned:1"));
        cluster.kubectl(&format!("set resources deploy/{name} --requests=cpu=750m"));
        member.sync(Style::Update, &manifest(name, "app:2"));
    }

    let context = cluster.kubectl("config current-context");
    let names = |words: &str| cluster.kube_retain(words).success().replace("deployment.apps/", "").replace('\n', " ");
    for (words, expected) in [
        ("status deploy -o name", "cart web "),
        ("status deploy web calm -o name", "web "),
        ("status -l part=cart -o name", "cart "),
        (&format!("-n default --context={} status deploy/web deploy/cart -o name", context.trim()), "cart web "),
        ("status --older-than=1h -o name", ""),
    ] {
        assert_eq!(names(words), expected, "{words}");
    }
    assert_has(cluster.kube_retain("status deploy web -o yaml").success(), &["heldBack: true"]);
    assert_has(cluster.kube_retain("explain deploy -l team=shop").success(), &["default/calm", "kept by images"]);
    let narrow = run(cluster.tool(BINARY).arg("status").env("COLUMNS", "80"), "").success();
    assert!(narrow.lines().all(|line| line.len() <= 80 || line.starts_with("To take")), "{narrow}");
    assert_has(narrow, &["pinned:1", "images (held back)"]);
    assert_eq!(cluster.status("--held-back").len(), 2);

    assert_has(cluster.kube_retain("release deploy").ending_with(2), &["--selector or --all"]);
    assert_has(cluster.kube_retain("release deploy web wbe").ending_with(2), &["there is no Deployment wbe"]);
    assert_has(cluster.kube_retain("release deploy --all --path=spec.paused").ending_with(2), &["nothing at or under"]);
    assert_has(cluster.kube_retain("wait deploy/web").ending_with(2), &["needs --fleet"]);
    assert_eq!(cluster.status("").len(), 4, "a refused command has changed something");
    let calm = member.live(&deployment("calm"));
    cluster.kube_retain("hold deploy cart --for=1h --reason=INC-7").success();
    let told = cluster.kube_retain("release deploy --all --held-back").ending_with(0);
    assert_has(told, &["Released 2 of 3 synced objects.", "still on hold"]);
    let web = member.live(&deployment("web"));
    assert_eq!((image_of(&web), &requests_of(&web)["cpu"]), (&json!("app:2"), &json!("750m")));
    assert_eq!(member.live(&calm), calm, "an object with nothing to hand back was written");
    assert_has(cluster.kube_retain("release deploy -l part=cart").success(), &["Ended the hold", "Released 1 of 1"]);

    // The baseline goes on naming the policy, and a reader who may not list the policies cannot know.
    let reader = cluster.kubeconfig_of_new_account("reader");
    cluster.kubectl("create role reader --verb=get,list --resource=deployments");
    cluster.kubectl("create rolebinding reader --role=reader --serviceaccount=default:reader");
    let explain = || cluster.kube_retain(&format!("explain deploy web --kubeconfig={reader}"));
    wait_until("the reader's rights", || explain().code == Some(0));
    let told = explain().success();
    assert!(told.contains("you may not read could keep more") && !told.contains("overwritten"), "{told}");
    cluster.kubectl("delete retentionpolicy right-sizing");
    assert_eq!(cluster.status("deploy/web")[0]["rule"], Value::Null);

    cluster.api.patch(&path_of(&web), with_pod(json!({}), json!({"hostPID": true})));
    let suggested = cluster.kube_retain("suggest").success();
    assert_has(&suggested, &["containers[*].resources", "# No rule is suggested for spec.template.spec.hostPID"]);
    let name = cluster.kubectl(&format!("create -o name -f {}", cluster.folder.write("suggested.yaml", suggested)));
    cluster.api.ready_message(&format!("{POLICIES}/{}", name.trim().split_once('/').unwrap().1), "InForce");
    let web = member.sync(Style::Update, &manifest("web", "app:3"));
    assert_eq!(
        (&requests_of(&web)["cpu"], &web["spec"]["template"]["spec"]["hostPID"]),
        (&json!("750m"), &Value::Null)
    );
    assert!(!cluster.kube_retain("suggest").success().contains("RetentionPolicy"), "it is suggested again");
}
