//! What a hold does to each syncer's writes.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_hold_refuses_or_freezes_a_write_until_it_is_released_or_ends() {
    let member = Member::start(&[right_sizing()], &["--syncer-user=ci", "--syncer-manager=helm"]);
    let cluster = &member.cluster;
    let holds = || member.webhook.metric(&["kube_retain_holds"]);
    let wait_for_no_hold = || wait_until("the hold's end", || holds() == 0.0);

    for (style, name) in Style::ALL.into_iter().zip(["update", "apply", "patch"]) {
        member.create(style, &sized(name, "100m"));
        cluster.kube_retain(&format!("hold deploy/{name} --for=1h --reason=INC-7")).success();
        assert_eq!(holds(), 1.0);
        assert_eq!(style.sync(&cluster.api, &sized(name, "100m")).unwrap().status, 200, "a write that changes nothing");
        cluster.kubectl(&format!("set image deploy/{name} app=pinned:1"));
        let held = member.live(&deployment(name));

        if style == Style::Apply {
            take_over_kubectls_fields(&cluster.api, &path_of(&held));
        }
        let reply = style.sync(&cluster.api, &sized(name, "200m")).unwrap();
        let (status, told) = if style == Style::Update { (403, reply.body.clone()) } else { (200, reply.warnings()) };
        assert_eq!(reply.status, status, "{name}");
        assert_has(told, &["on hold until 20", &format!("RetentionHold deployment-{name}: INC-7")]);
        assert_eq!(member.live(&held), held, "its resourceVersion and its baseline too");

        cluster.kube_retain(&format!("release deploy/{name}")).success();
        wait_for_no_hold();
        let after = member.sync(style, &sized(name, "200m"));
        assert_eq!((image_of(&after), &requests_of(&after)["cpu"]), (&json!("app:1"), &json!("200m")), "{name}");
    }

    cluster.kubectl("create clusterrolebinding ci --clusterrole=cluster-admin --user=ci");
    cluster.folder.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
    let upgrade = |helm: &str, image: &str| {
        cluster.folder.write("chart/templates/app.yaml", with_image(deployment(helm), image).to_string());
        let words = ["--kube-as-user=ci", "upgrade", "--install", helm, &cluster.folder.path("chart")];
        run(cluster.tool(helm).args(words), "")
    };
    for helm in ["helm3", "helm4"] {
        upgrade(helm, "app:1").success();
        cluster.kube_retain(&format!("hold deploy/{helm} --for=1h --reason=INC-8")).success();
        assert_has(upgrade(helm, "app:2").ending_with(1), &["UPGRADE FAILED", "INC-8"]);
        cluster.kubectl(&format!("delete deploy/{helm}"));
        assert_has(cluster.kube_retain(&format!("release deploy/{helm}")).success(), &["Ended the hold"]);
    }

    cluster.kube_retain("hold deploy/update --for=4s --reason=brief").success();
    wait_for_no_hold();
    assert_eq!(image_of(&member.sync(Style::Update, &with_image(deployment("update"), "app:3"))), "app:3");
    assert_has(cluster.kube_retain("release deploy/update").success(), &["Removed the expired hold"]);
}

#[test]
fn in_audit_mode_a_hold_only_warns() {
    let member = Member::start(&[], &["--mode=audit"]);
    for (style, name) in Style::ALL.into_iter().zip(["update", "apply", "patch"]) {
        member.sync(style, &deployment(name));
        member.cluster.kube_retain(&format!("hold deploy/{name} --for=1h --reason=INC-7")).success();
        let reply = style.sync(&member.cluster.api, &with_image(deployment(name), "app:2")).unwrap();
        assert_has(reply.warnings(), &["outside audit mode this would be on hold"]);
        assert_eq!(*image_of(&reply.json()), Value::from("app:2"));
    }
    assert!(!member.cluster.kube_retain("status").success().contains("ON HOLD"));
}
