//! `status`, for people and for scripts.

use serde_json::{Value, json};

use crate::support::*;

const CPU: &str = "spec.template.spec.containers[?@.name=='app'].resources.requests.cpu";

fn names(rows: &[Value]) -> Vec<String> {
    rows.iter().map(|row| format!("{}/{}", row["namespace"].as_str().unwrap(), row["name"].as_str().unwrap())).collect()
}

#[test]
fn status_shows_both_sides_of_what_any_syncer_writes_and_never_a_secret() {
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}, "data": {"key": "aHViYg=="}});
    let rotated = policy("rotated", &secret, json!({"rules": [{"path": "data", "keep": "UntilHubChanges"}]}));
    let member = Member::start(&[right_sizing(), rotated], &[]);
    let cluster = &member.cluster;
    cluster.api.create(&deployment("made-here"));
    assert_has(cluster.kube_retain("status").success(), &["Found no such object that a syncer writes."]);
    assert_has(cluster.kube_retain("status deploy/made-here").ending_with(0), &["no syncer writes Deployment"]);
    assert_has(cluster.kube_retain("status deploy/wbe").ending_with(2), &["there is no Deployment wbe"]);
    assert_has(cluster.kube_retain("status --fleet").ending_with(2), &["needs the kubeconfig of a Karmada hub"]);

    for (style, name) in Style::ALL.into_iter().zip(["update", "apply", "patch"]) {
        member.create(style, &sized(name, "100m"));
        assert_eq!(cluster.status(&format!("deploy/{name}")), [] as [Value; 0], "{name}");
        cluster.kubectl(&format!("set resources deploy/{name} --requests=cpu=750m --field-manager=tuner"));
        member.sync(style, &sized(name, "200m"));
        wait_until("the report", || cluster.status(&format!("deploy/{name}"))[0]["user"].is_string());
        let [row] = &cluster.status(&format!("deploy/{name}"))[..] else { panic!("not one row for {name}") };
        let since: jiff::Timestamp = row["since"].as_str().unwrap().parse().unwrap();
        let expected = json!({
            "cluster": null, "apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": name,
            "path": CPU, "local": "750m", "hub": "200m", "manager": "tuner", "user": "admin", "since": since.to_string(),
            "rule": "right-sizing", "heldBack": true, "hold": null,
        });
        assert_eq!(*row, expected);
    }
    assert_eq!(names(&cluster.status("--syncer=flux --no-baseline")), ["default/apply"]);

    member.create(Style::Update, &secret);
    cluster.api.patch(&path_of(&secret), json!({"data": {"key": "aHVudGVy"}}));
    let [row] = &cluster.status("secret/token")[..] else { panic!("not one row") };
    assert!(includes(row, &json!({"path": "data.key", "local": "(hidden)", "hub": "(hidden)"})), "{row}");

    cluster.kube_retain("hold deploy/update --for=3h --reason=INC-7\u{1b}[2J").success();
    cluster.kubectl("rollout restart deploy/update");
    cluster.kubectl("set image deploy/update app=app:0");
    cluster.api.patch(&path_of(&deployment("update")), json!({"metadata": {"annotations": {"x": "a\tb\n\u{1b}[2J"}}}));
    let table = run(cluster.tool(BINARY).arg("status").env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"), "").success();
    assert!(!table.contains("\u{1b}[2J") && !table.contains("aHV"), "{table}");
    assert_has(&table, &[&format!("\u{1b}[33m! {CPU}")]);
    let table = cluster.kube_retain("status").success();
    let lines: Vec<_> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_has(
        lines.join("\n"),
        &[
            "OBJECT AND FIELD HERE HUB BY SINCE KEPT BY\nDeployment default/apply\n",
            &format!("! {CPU} 750m 200m admin"),
            "right-sizing (held back)",
            "metadata.annotations.x a b [2J (none)",
            ".image app:0 ?",
            "restart-stamps",
            "ON HOLD UNTIL LEFT SYNC REASON\nDeployment default/update",
            "4 of 4 synced objects differ from the hub. 3 hub changes are held back (!).",
        ],
    );
}

#[test]
fn status_pages_through_a_cluster_and_answers_someone_who_may_read_one_namespace() {
    let cluster = Cluster::start("");
    let tuned = |name: &str, namespace: &str| {
        let workload = merged(deployment(name), json!({"metadata": {"namespace": namespace}}));
        cluster.api.karmada().create(&workload);
        cluster.api.patch(&path_of(&workload), restart_patch(STAMP));
    };
    for number in 0..500 {
        cluster.api.karmada().create(&deployment(&format!("same-{number}")));
    }
    cluster.kubectl("create namespace shop");
    tuned("web", "default");
    tuned("cart", "shop");
    assert_eq!(names(&cluster.status("")), ["default/web"]);
    assert_eq!(names(&cluster.status("-n shop")), ["shop/cart"]);
    assert_eq!(names(&cluster.status("--all-namespaces")), ["default/web", "shop/cart"]);
    assert_has(cluster.kube_retain("status -A").success(), &["2 of 502 synced objects differ"]);

    let tenant = cluster.kubeconfig_of_new_account("tenant");
    cluster.kubectl("create role reader --verb=get,list --resource=deployments");
    cluster.kubectl("create rolebinding reader --role=reader --serviceaccount=default:tenant");
    let status = |words: &str| cluster.kube_retain(&format!("status --kubeconfig={tenant} {words}"));
    wait_until("the tenant's rights", || status("deploy/web").code == Some(0));
    assert_has(
        status("-A").ending_with(0),
        &["Deployment default/web", "only default is shown", "statefulsets", "you may not read RetentionPolicies"],
    );
    assert_has(status("-n shop").ending_with(2), &["forbidden"]);
}
