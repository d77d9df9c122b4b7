//! RetentionReports. A report is written at most once in ten seconds, so each test runs its stories side by side.

use std::thread;
use std::time::Instant;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

const REPORTS: &str = "/apis/kube-retain.dev/v1alpha1/namespaces/default/retentionreports";
const HOLDS: &str = "/apis/kube-retain.dev/v1alpha1/namespaces/default/retentionholds";

/// One replica is sent all local updates and the other all syncs, so each entry needs both.
struct TwoReplicas {
    replicas: [Webhook; 2],
    cluster: Cluster,
}

impl TwoReplicas {
    fn start(policies: &[Value], flags: &[&str]) -> Self {
        let cluster = Cluster::start("garbagecollector");
        cluster.install_crd();
        for policy in policies {
            cluster.api.send("POST", POLICIES, policy).unwrap().json();
        }
        let key = cluster.folder.write("key", "the key that both replicas share");
        let flags = [&[PRESETS, "--kubeconfig", &cluster.kubeconfig, "--baseline-key", &key], flags].concat();
        let replicas = [(); 2].map(|()| Webhook::start(&flags));
        let maps = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]});
        let chart = render(json!({"syncers": {"argocd": true, "flux": true}, "webhook": {"extraRules": [maps]}}));
        let mut configuration = of_kind(&chart, "MutatingWebhookConfiguration").clone();
        for entry in configuration["webhooks"].as_array_mut().unwrap() {
            let replica = &replicas[usize::from(entry["name"].as_str().unwrap().starts_with("local."))];
            let url = format!("https://{}/mutate", replica.address);
            entry["clientConfig"] = json!({"url": url, "caBundle": BASE64_STANDARD.encode(replica.ca())});
            entry["timeoutSeconds"] = Webhook::TIMEOUT.as_secs().into();
        }
        cluster.kubectl_apply(&configuration).success();
        cluster.wait_until_reviewed(&cluster.api.karmada());
        Self { replicas, cluster }
    }

    fn map(&self, style: Style, story: &str, data: Value) -> Map<'_> {
        let map = Map { api: &self.cluster.api, style, name: format!("{story}-{style:?}").to_lowercase() };
        map.sync(data);
        map
    }

    fn side_by_side(&self, stories: &[fn(&Self, Style)]) {
        thread::scope(|scope| {
            for (story, style) in stories.iter().flat_map(|story| Style::ALL.map(|style| (story, style))) {
                scope.spawn(move || story(self, style));
            }
        });
    }
}

/// A synced ConfigMap.
struct Map<'m> {
    api: &'m Api,
    style: Style,
    name: String,
}

impl Map<'_> {
    fn path(&self) -> String {
        path_of(&config_map(&self.name, json!({})))
    }

    fn sync(&self, data: Value) -> Reply {
        self.style.sync(self.api, &config_map(&self.name, data)).unwrap()
    }

    /// Returns the warnings.
    fn edit(&self, user: &str, data: Value) -> String {
        self.api.as_user(user, "kubectl-edit").send("PATCH", &self.path(), &json!({"data": data})).unwrap().warnings()
    }

    fn report(&self) -> Value {
        let all = self.api.get(REPORTS);
        list(&all["items"]).iter().find(|one| one["spec"]["target"]["name"] == self.name).cloned().unwrap_or_default()
    }

    /// Waits until the report has just these entries, spelled as in `a: rule user held-back` and `b: 2x user`.
    #[track_caller]
    fn expect(&self, expected: &[&str]) -> Value {
        let mut last = None;
        wait_for(&format!("{expected:?} for {}", self.name), || {
            let report = self.report();
            let entries = ["kept", "overwritten"].map(|part| list(&report["spec"][part])).concat();
            let mut found: Vec<_> = entries.iter().map(in_short).collect();
            found.sort();
            if last.replace(found.clone()).as_ref() != Some(&found) {
                println!("{}: {found:?}", self.name);
            }
            (found == expected).then_some(report).or_else(|| {
                thread::sleep(std::time::Duration::from_millis(400));
                None
            })
        })
    }
}

fn in_short(entry: &Value) -> String {
    let count = entry["count"].as_u64().map(|count| format!("{count}x"));
    let held_back = (entry["heldBack"] == true).then_some("held-back");
    let words = [count.as_deref(), entry["rule"].as_str(), entry["user"].as_str(), held_back];
    let path = entry["path"].as_str().unwrap().trim_start_matches("data.");
    format!("{path}: {}", Vec::from_iter(words.into_iter().flatten()).join(" "))
}

/// Keeps `a`, `b` and `c` if they are local, and `always` in any case.
fn keys() -> Value {
    let rules = json!([{"path": "data", "keys": ["a", "b", "c"]}, {"path": "data.always", "keep": "Always"}]);
    policy("keys", &config_map("", json!({})), json!({"rules": rules}))
}

fn a_change_has_its_user_until_the_hub_catches_up(world: &TwoReplicas, style: Style) {
    let map = world.map(style, "kept", json!({"a": "hub-1", "b": "hub-1", "z": "1"}));
    assert_eq!(map.edit("first", json!({"a": "local", "always": "local"})), "");
    assert_eq!(map.edit("second", json!({"b": null})), "");
    let before = map.expect(&["a: keys first", "always: keys first", "b: keys second"]);
    map.sync(json!({"a": "hub-2", "b": "hub-1", "z": "2"}));
    let after = map.expect(&["a: keys first held-back", "always: keys first", "b: keys second"]);
    let since = |report: &Value| {
        list(&report["spec"]["kept"]).iter().find(|one| one["path"] == "data.a").unwrap()["since"].clone()
    };
    assert_eq!(since(&before), since(&after));
    assert!(!after.to_string().contains("hub-") && !after.to_string().contains("local"), "{after}");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": map.name, "uid": map.api.get(&map.path())["metadata"]["uid"]});
    assert_eq!(after["metadata"]["ownerReferences"], json!([owner]));

    map.sync(json!({"a": "local", "always": "local", "z": "2"}));
    assert_eq!(map.expect(&[]), Value::Null);
}

fn a_change_that_nothing_keeps_is_warned_of_and_counted(world: &TwoReplicas, style: Style) {
    let map = world.map(style, "lost", json!({"z": "1"}));
    assert_eq!(map.edit("system:serviceaccount:tools:tuner", json!({"z": "8"})), "");
    map.sync(json!({"z": "1"}));
    assert_has(map.edit("first", json!({"z": "9"})), &["data.z", "kube-retain hold"]);
    map.sync(json!({"z": "1"}));
    map.expect(&["z: 2x first"]);
    map.api.send("DELETE", &map.path(), &json!({})).unwrap().json();
    map.expect(&[]);
}

fn going_back_or_a_failed_write_ends_an_entry(world: &TwoReplicas, style: Style) {
    let map = world.map(style, "undone", json!({"a": "1", "b": "1"}));
    map.edit("first", json!({"a": "9", "c": "9"}));
    // Validation comes after the review, and refuses this key.
    map.edit("first", json!({"b": "9", "not a key": "9"}));
    map.expect(&["a: keys first", "b: keys first", "c: keys first"]);
    assert_eq!(map.edit("first", json!({"a": "1", "c": null})), "");
    map.expect(&[]);
}

fn a_refused_write_takes_no_entry_away_for_good(world: &TwoReplicas, style: Style) {
    let map = world.map(style, "refused", json!({"a": "1", "b": "1"}));
    map.edit("first", json!({"a": "9", "b": "9"}));
    map.edit("second", json!({"a": "1", "b": "8", "not a key": "9"}));
    map.edit("third", json!({"c": "9"}));
    map.expect(&["a: keys first", "b: keys first", "c: keys third"]);
}

/// The API server reviews all but one of them twice, at first against an object that lacks the others' changes.
fn writers_in_the_same_moment_keep_their_names(world: &TwoReplicas, style: Style) {
    let map = &world.map(style, "together", json!({"z": "1"}));
    thread::scope(|scope| {
        for key in ["a", "b", "c"] {
            scope.spawn(move || map.edit(key, json!({key: "9"})));
        }
    });
    map.expect(&["a: keys a", "b: keys b", "c: keys c"]);
}

fn a_hold_keeps_a_change_for_as_long_as_it_lasts(world: &TwoReplicas, style: Style) {
    let map = world.map(style, "held", json!({"a": "1", "y": "1", "z": "1"}));
    map.edit("first", json!({"a": "9", "y": "9"}));
    let until = format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1));
    let spec = json!({"target": {"apiVersion": "v1", "kind": "ConfigMap", "name": map.name}, "until": until, "reason": "test"});
    let hold = object("kube-retain.dev/v1alpha1", "RetentionHold", json!({"spec": spec}));
    map.api.send("POST", HOLDS, &named(hold, &map.name)).unwrap().json();
    let path = format!("{HOLDS}/{}", map.name);
    map.api.ready_message(&path, "InForce");
    let try_edit = || map.api.send("PATCH", &format!("{}?dryRun=All", map.path()), &json!({"data": {"z": "9"}}));
    wait_until("the hold in the other replica", || try_edit().unwrap().warnings().is_empty());
    assert_eq!(map.edit("second", json!({"z": "9"})), "");
    // As in `status`, the hub's change of `a` is no conflict until it gets past the hold.
    map.sync(json!({"a": "2", "y": "1", "z": "1"}));
    map.expect(&["a: keys first", "y: RetentionHold first", "z: RetentionHold second"]);
    map.api.send("DELETE", &path, &json!({})).unwrap().json();
    map.expect(&["a: keys first"]);
}

fn a_count_that_was_scaled_has_no_user(world: &TwoReplicas, style: Style) {
    let (cluster, name) = (&world.cluster, format!("scaled-{style:?}").to_lowercase());
    let manifest = merged(deployment(&name), json!({"spec": {"replicas": 2}}));
    style.sync(&cluster.api, &manifest).unwrap().json();
    let patch = json!({"spec": {"replicas": 3}});
    cluster.api.as_user("first", "kubectl-edit").send("PATCH", &path_of(&manifest), &patch).unwrap().json();
    let report = Map { api: &cluster.api, style, name: name.clone() };
    let user = || cluster.status(&format!("deploy/{name}"))[0]["user"].clone();
    report.expect(&["spec.replicas: counts first"]);
    assert_eq!(user(), "first");
    cluster.kubectl(&format!("scale deploy/{name} --replicas=4"));
    assert_eq!(user(), Value::Null);
    style.sync(&cluster.api, &manifest).unwrap().json();
    report.expect(&["spec.replicas: counts"]);
}

fn a_deleted_report_comes_back_and_then_is_left_alone(world: &TwoReplicas, style: Style) {
    let map = world.map(style, "deleted", json!({"a": "1"}));
    map.edit("first", json!({"a": "9"}));
    let name = map.expect(&["a: keys first"])["metadata"]["name"].take();
    map.api.send("DELETE", &format!("{REPORTS}/{}", name.as_str().unwrap()), &json!({})).unwrap().json();
    let mut round = 0;
    let report = wait_for("a new report", || {
        round += 1;
        assert_eq!(map.sync(json!({"a": "1", "z": round.to_string()})).json()["data"]["a"], "9");
        Some(map.report()).filter(Value::is_object)
    });
    let start = Instant::now();
    while start.elapsed().as_secs() < 12 {
        map.sync(json!({"a": "1", "z": start.elapsed().as_millis().to_string()})).json();
        thread::sleep(std::time::Duration::from_millis(500));
    }
    assert_eq!(map.report(), report);
}

fn a_fight_is_one_write_in_ten_seconds(world: &TwoReplicas, style: Style) {
    let map = world.map(style, "fight", json!({"z": "1"}));
    let (start, operator) = (Instant::now(), "system:serviceaccount:tools:tuner");
    for _ in 0..50 {
        map.edit(operator, json!({"z": "9"}));
        map.sync(json!({"z": "1"}));
    }
    let writes = map.expect(&[&format!("z: 50x {operator}")])["metadata"]["generation"].as_u64().unwrap();
    assert!(writes <= 1 + start.elapsed().as_secs() / 10, "{writes} writes");
}

#[test]
fn two_replicas_report_what_is_kept_and_overwritten() {
    let counts = policy("counts", &deployment(""), json!({"rules": [{"path": "spec.replicas"}]}));
    let world = TwoReplicas::start(&[keys(), counts], &[]);
    world.side_by_side(&[
        a_count_that_was_scaled_has_no_user,
        a_change_has_its_user_until_the_hub_catches_up,
        a_change_that_nothing_keeps_is_warned_of_and_counted,
        going_back_or_a_failed_write_ends_an_entry,
        a_refused_write_takes_no_entry_away_for_good,
        writers_in_the_same_moment_keep_their_names,
        a_hold_keeps_a_change_for_as_long_as_it_lasts,
        a_deleted_report_comes_back_and_then_is_left_alone,
        a_fight_is_one_write_in_ten_seconds,
        |world, style| {
            let map = world.map(style, "taken", json!({"a": "1", "z": "1"}));
            map.edit("first", json!({"a": "9", "z": "9"}));
            if style == Style::Apply {
                take_over_kubectls_fields(map.api, &map.path());
            }
            map.sync(json!({"a": "1", "z": "1"}));
            map.expect(&["a: keys first", "z: 1x first"]);
        },
    ]);

    world.cluster.kubectl("delete crd retentionreports.kube-retain.dev");
    let map = world.map(Style::Update, "no-crd", json!({"a": "1"}));
    map.edit("first", json!({"a": "9"}));
    wait_until("the refusal", || world.replicas[1].process.log().contains("cannot write RetentionReports"));
    assert_eq!(map.sync(json!({"a": "2"})).json()["data"]["a"], "9");
}

#[test]
fn audit_mode_reports_what_is_overwritten_and_what_would_have_kept_it() {
    let everything =
        policy("everything", &json!({"apiVersion": "*", "kind": "*"}), json!({"rules": [{"path": "spec"}]}));
    let flags = ["--mode=audit", "--audit-only-kind=ConfigMap,Deployment.apps"];
    let world = TwoReplicas::start(&[keys(), everything], &flags);
    world.side_by_side(&[|world, style| {
        let map = world.map(style, "audited", json!({"a": "1", "z": "1"}));
        assert_eq!(map.edit("first", json!({"a": "9"})), "");
        assert_has(map.edit("second", json!({"z": "9"})), &["data.z", "Outside audit mode"]);
        map.expect(&["a: keys first"]);
        map.sync(json!({"a": "1", "z": "1"}));
        map.expect(&["a: 1x keys first", "z: 1x second"]);
    }]);

    // No policy names this kind, so neither the `*` nor the annotation would keep anything once the webhook enforces.
    let web = merged(deployment("web"), json!({"metadata": {"annotations": {"kube-retain.dev/keep": "spec.paused"}}}));
    Style::Update.sync(&world.cluster.api, &web).unwrap().json();
    let paused = world.cluster.api.send("PATCH", &path_of(&web), &json!({"spec": {"paused": true}})).unwrap();
    assert_has(paused.warnings(), &["no rule keeps spec.paused"]);
}
