//! `explain`, `test` and the small commands, on files as people have them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn yaml(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n# Source: chart/x.yaml\n{}", serde_saphyr::to_string(object).unwrap()))
        .collect()
}

fn explain(desired: impl AsRef<[u8]>, observed: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    let folder = Folder::new();
    let mut command = Command::new(BINARY);
    run(
        command.args(["explain", "--desired=-", "--observed", &folder.write("observed", observed)]).args(flags),
        desired,
    )
}

fn live(name: &str) -> Value {
    merged(
        merged(deployment(name), restart_patch(STAMP)),
        json!({"metadata": {"namespace": "prod"}, "spec": {"replicas": 7}}),
    )
}

#[test]
fn explain_gives_the_servers_answer_to_a_review() {
    let webhook = Webhook::start(&[]);
    for name in ["restart", "promotion", "label-set-on-member"] {
        let file = project(&format!("tests/reviews/{name}.json"));
        assert_eq!(
            kube_retain(&["explain", "--review", &file, "-o", "patch"]).success().trim(),
            webhook.patch(&recorded(name))
        );
    }
    let passed =
        kube_retain(&["explain", "--review", &project("tests/reviews/restart.json"), "--syncer=none"]).success();
    assert_has(passed, &["the writer is no syncer"]);
}

#[test]
fn explain_says_what_is_kept_and_why_the_rest_lands() {
    let later = merged(deployment("b"), restart_patch("2030-01-01T00:00:00Z"));
    let observed = json!({"apiVersion": "v1", "kind": "List", "items": [live("b"), live("a")]});
    let told =
        explain(yaml(&[labelled(deployment("a")), later, deployment("new")]), observed.to_string(), &[]).success();
    let [a, b, new] = told.split("Deployment ").skip(1).collect::<Vec<_>>()[..] else { panic!("{told}") };
    assert_has(
        a,
        &[
            "prod/a",
            "kept by replicas: spec.replicas\n    - 2\n    + 7",
            "kept by restart-stamps",
            "--show-managed-fields",
        ],
    );
    assert_has(
        b,
        &["nothing is kept", "the write's stamp is later", "replicas lets spec.replicas land: there is no label"],
    );
    assert_has(new, &["there is no such object yet"]);
    assert_has(
        explain(yaml(&[deployment("a")]), yaml(&[live("a")]), &["--as=someone"]).success(),
        &["the writer is no syncer"],
    );
}

#[test]
fn explain_says_when_a_policy_misses_and_shows_what_scripts_print() {
    let folder = Folder::new();
    for (target, spec, words) in [
        (deployment(""), json!({"rules": [{"path": "spec.pasued"}]}), "p does not apply: its paths select nothing"),
        (config_map("", json!({})), json!({"rules": [{"path": "data"}]}), "no policy targets Deployment in apps/v1"),
        (deployment(""), script("print('replicas', o.spec.replicas)"), r"replicas\t7"),
    ] {
        let file = folder.write("p.json", policy("p", &target, spec).to_string());
        assert_has(
            explain(yaml(&[deployment("a")]), yaml(&[live("a")]), &["--policy", &file]).ending_with(0),
            &[words],
        );
    }
}

#[test]
fn explain_reads_every_encoding_alike() {
    let desired = yaml(&[deployment("a")]);
    let expected = merged(deployment("a"), restart_patch(STAMP));
    let windows = format!("\u{feff}{}", yaml(&[live("a")]).replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    for observed in [
        windows.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("{}\n{}", live("z"), live("a")).into(),
    ] {
        assert_eq!(
            serde_json::from_str::<Value>(&explain(&desired, &observed, &["-o=json"]).success()).unwrap(),
            expected
        );
        assert_eq!(
            serde_saphyr::from_str::<Value>(&explain(&desired, &observed, &["-o=yaml"]).success()).unwrap(),
            expected
        );
    }
}

#[test]
fn explain_hides_a_secrets_values() {
    let secret = |value| {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "s", "annotations": {"copy": value}},
            "data": {"key": value},
        })
    };
    let folder = Folder::new();
    for path in ["data.key", "metadata.annotations.copy", "$"] {
        let rules = policy("all", &secret(""), json!({"rules": [{"path": path, "keep": "Always"}]}));
        let rules = folder.write("p.json", rules.to_string());
        let told =
            explain(secret("hunter1").to_string(), secret("hunter2").to_string(), &["--policy", &rules]).success();
        assert!(told.contains(&format!("kept by all: {path}\n    - (hidden)")) && !told.contains("hunter"), "{told}");
    }
}

#[test]
fn explain_names_what_is_wrong_with_its_input() {
    let a = yaml(&[deployment("a")]);
    for (desired, observed, cause) in [
        ("", a.as_str(), "standard input holds no object"),
        ("a: b\n c: [", &a, "standard input:2: neither YAML nor JSON"),
        (&format!("{a}---\nreplicas: 3\n"), &a, "not a Kubernetes object"),
        (&a, &yaml(&[live("b")]), "the first desired is Deployment a, the first observed Deployment prod/b"),
        (
            &a,
            &yaml(&[live("a"), merged(live("a"), json!({"metadata": {"namespace": "dev"}}))]),
            "choose with --namespace",
        ),
    ] {
        assert_has(explain(desired, observed, &[]).ending_with(2), &[cause]);
    }
    assert_has(
        kube_retain(&["explain", "--desired", &project("examples/policies/job.yaml")]).ending_with(2),
        &["without --observed"],
    );
}

#[test]
fn every_example_policy_passes_cases_that_fail_without_it() {
    for entry in fs::read_dir(project("examples/policies")).unwrap() {
        let file = entry.unwrap().path().display().to_string();
        let cases = file.replace("examples/policies", "examples/tests");
        kube_retain(&["test", &cases, "--policy", &file]).success();
        assert_has(kube_retain(&["test", &cases]).ending_with(1), &["FAIL", "(- expected, + actual)"]);
    }
    assert_has(
        kube_retain(&["test", &project("examples/tests"), "--policy", &project("examples/policies")]).success(),
        &[" 0 failed"],
    );
}

#[test]
fn test_reads_karmadas_layout_and_reports_each_failure() {
    let folder = Folder::new();
    let map = |data| config_map("c", data);
    folder.write(
        "policy.yaml",
        yaml(&[policy("p", &map(json!({})), script("d.data.at = os.date() assert(d.data.a, 'no a')"))]),
    );
    let case = |name, data, output| {
        json!({
            "name": name,
            "description": "",
            "operation": "Retain",
            "desiredObj": map(data),
            "observedObj": map(json!({})),
            "output": output,
        })
    };
    let cases = [
        case("excluded", json!({"a": "1"}), json!({"retained": map(json!({"a": "1", "at": "{{EXCLUDE}}"}))})),
        case("denied", json!({"b": "1"}), json!({"denied": "no a"})),
        case("wrong", json!({"a": "1"}), json!({"retained": map(json!({"a": "2", "at": "{{EXCLUDE}}"}))})),
        json!({"name": "health", "operation": "InterpretHealth"}),
    ];
    folder.write("testdata/cases.yaml", yaml(&cases));
    assert_has(
        kube_retain(&["test", &folder.path("")]).ending_with(1),
        &["FAIL  wrong", "data.a (- expected, + actual)\n    - \"2\"\n    + \"1\"", "2 passed, 1 failed"],
    );
    assert_has(kube_retain(&["test", &folder.path("policy.yaml")]).ending_with(2), &["found no test case"]);
    assert_has(
        kube_retain(&["test", &folder.write("typo.yaml", "name: x\ndesired: {}\n")]).ending_with(2),
        &["typo.yaml:1: not a test case: missing field `desiredObj`"],
    );
}

#[test]
fn it_is_a_kubectl_plugin_with_completions_that_honours_no_color() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(BINARY, folder.path("kubectl-retain")).unwrap();
    let plugin = |words: &[&str], variables: &[&str]| {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .env("PATH", format!("{}:{}", folder.path(""), std::env::var("PATH").unwrap()))
            .env("KUBECONFIG", "/dev/null")
            .env_remove("NO_COLOR");
        run(kubectl.arg("retain").args(words).envs(variables.iter().map(|name| (name, "1"))), "").success()
    };
    assert_has(plugin(&["--help"], &[]), &["Usage: kubectl retain"]);
    assert_has(plugin(&["--version"], &[]), &[env!("CARGO_PKG_VERSION")]);
    assert_has(plugin(&["completions", "bash"], &[]), &["--trust-local-annotations"]);
    let explain = ["explain", "--review", &project("examples/restart-review.json")];
    assert_eq!(
        [&["CLICOLOR_FORCE"][..], &["CLICOLOR_FORCE", "NO_COLOR"], &[]]
            .map(|set| plugin(&explain, set).contains('\u{1b}')),
        [true, false, false]
    );
}

#[test]
fn the_hubs_earlier_manifest_tells_which_side_changed_a_field() {
    let folder = Folder::new();
    let map = |value: &str| config_map("c", json!({"a": value}));
    let rules = json!({"rules": [{"path": "data", "keep": "UntilHubChanges"}]});
    let rules = folder.write("policy.json", policy("p", &map(""), rules).to_string());
    for (previous, result) in [("new", "local"), ("old", "new")] {
        let file = folder.write("previous.json", map(previous).to_string());
        let flags = ["configmaps/c", "--policy", &rules, "--previous", &file, "-o=json"];
        let told = explain(yaml(&[deployment("c"), map("new")]), map("local").to_string(), &flags).success();
        assert_eq!(serde_json::from_str::<Value>(&told).unwrap(), map(result));

        let case = json!({
            "name": previous,
            "previousObj": map(previous),
            "desiredObj": map("new"),
            "observedObj": map("local"),
            "output": {"retained": map(result)},
        });
        kube_retain(&["test", &folder.write("case.json", case.to_string()), "--policy", &rules]).success();
    }
    let other = folder.write("other.json", deployment("c").to_string());
    let told = explain(map("new").to_string(), map("local").to_string(), &["--previous", &other]).ending_with(2);
    assert_has(told, &["no desired object is among the previous ones"]);
}

#[test]
fn explain_reads_string_data_as_the_api_server_does() {
    let folder = Folder::new();
    let secret =
        |part: &str, data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, part: data});
    let rules = json!({"rules": [{"path": "data", "keep": "UntilHubChanges"}]});
    let rules = folder.write("policy.json", policy("p", &secret("data", json!({})), rules).to_string());
    let previous = folder.write("previous.json", secret("stringData", json!({"a": "1", "b": "1"})).to_string());
    let desired = secret("stringData", json!({"a": "2", "b": "1"}));
    let observed = secret("data", json!({"a": "TA==", "b": "TA=="}));
    let flags = ["--policy", &rules, "--previous", &previous, "-o=json"];
    let told = explain(desired.to_string(), observed.to_string(), &flags).success();
    assert_eq!(serde_json::from_str::<Value>(&told).unwrap(), secret("data", json!({"a": "Mg==", "b": "TA=="})));
}

#[test]
fn test_takes_a_whole_number_for_the_same_with_a_fraction() {
    let folder = Folder::new();
    for (expected, code) in [(2.0, 0), (2.5, 1)] {
        let retained = merged(deployment("a"), json!({"spec": {"replicas": expected}}));
        let case = json!({"name": "n", "desiredObj": deployment("a"), "observedObj": deployment("a"), "output": {"retained": retained}});
        kube_retain(&["test", &folder.write("case.json", case.to_string())]).ending_with(code);
    }
}

#[test]
fn explain_and_test_say_when_no_webhook_is_ever_sent_a_policys_kind() {
    let folder = Folder::new();
    let target = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"});
    let rules = folder.write("p.json", policy("ca", &target, json!({"rules": [{"path": "webhooks"}]})).to_string());
    let words = ["the policy ca has no effect: Kubernetes never sends a MutatingWebhookConfiguration"];
    assert_has(explain(yaml(&[deployment("a")]), yaml(&[live("a")]), &["--policy", &rules]).ending_with(0), &words);
    assert_has(kube_retain(&["test", &project("examples/tests/job.yaml"), "--policy", &rules]).ending_with(1), &words);
}
