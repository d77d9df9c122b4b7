//! Unions, and the repairs of a pod template. `tests/e2e/model` holds many more against the real one.

use serde_json::{Value, json};

use super::*;

fn three_way(base: Value, here: Value, hub: Value) -> Case {
    let mut case = Case::new(deployment(hub), deployment(here));
    case.previous = Some(deployment(base));
    case
}

fn pod(fields: Value) -> Value {
    let mut pod = json!({"containers": [{"name": "app"}]});
    json_patch::merge(&mut pod, &fields);
    json!({"template": {"spec": pod}})
}

fn app(mut fields: Value) -> Value {
    fields["name"] = "app".into();
    pod(json!({"containers": [fields]}))
}

#[test]
fn a_unions_members_are_one_sides_whole() {
    let variable = |fields: Value| {
        let mut variable = fields;
        variable["name"] = "A".into();
        app(json!({"env": [variable]}))
    };
    let secret = |name, key| variable(json!({"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}));
    let value = |value| variable(json!({"value": value}));
    let account = |name| pod(json!({"serviceAccount": name, "serviceAccountName": name}));
    let env = "spec.template.spec.containers[*].env";
    for (path, keep, base, here, hub, expected) in [
        (env, "IfLocal", secret("s", "k"), value("1"), secret("s", "new"), value("1")),
        (env, "UntilHubChanges", secret("s", "k"), value("1"), secret("s", "new"), secret("s", "new")),
        (env, "IfLocal", secret("s", "k"), secret("mine", "k"), secret("s", "new"), secret("mine", "k")),
        (&format!("{env}[*].value"), "UntilHubChanges", secret("s", "k"), value("1"), secret("s", "k"), value("1")),
        (&format!("{env}[*].value"), "IfMissing", value("1"), value("1"), secret("s", "k"), secret("s", "k")),
        (&format!("{env}[*].value"), "Always", value("1"), value("1"), secret("s", "k"), value("1")),
        ("spec.template.spec.serviceAccountName", "IfLocal", account("a"), account("b"), account("a"), account("b")),
    ] {
        let result = three_way(base, here.clone(), hub.clone()).rule(path, keep).review().result;
        assert_eq!(result["spec"], expected, "{keep} {path}: {here} {hub}");
    }
}

#[test]
fn a_local_value_that_does_not_fit_gives_way_and_says_so() {
    let probe = |timeout: u32| app(json!({"readinessProbe": {"tcpSocket": {"port": 1}, "timeoutSeconds": timeout}}));
    let surge = |surge: u32, unavailable: u32| json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}});
    let cpu = |request, limit| app(json!({"resources": {"requests": {"cpu": request}, "limits": {"cpu": limit}}}));
    let gpu =
        |request, limit| app(json!({"resources": {"requests": {"a.io/gpu": request}, "limits": {"a.io/gpu": limit}}}));
    let ports = |ports: &[u32]| {
        app(json!({"ports": Value::from_iter(ports.iter().map(|port| json!({"containerPort": port, "name": "http"})))}))
    };
    let labelled = |value| json!({"selector": {"matchLabels": {"a": "1"}}, "template": {"metadata": {"labels": {"a": value}}, "spec": {}}});
    let containers =
        |names: &[&str]| pod(json!({"containers": Value::from_iter(names.iter().map(|name| json!({"name": name})))}));
    let plain = || app(json!({}));
    for (base, here, hub, why) in [
        (probe(1), probe(5), plain(), "the hub removed what holds it"),
        (surge(1, 1), surge(2, 1), json!({"strategy": {"type": "Recreate"}}), "the hub chose another alternative"),
        (cpu("1", "4"), cpu("3", "4"), cpu("1", "2"), "requests and limits"),
        (cpu("1", "4"), cpu("1", "2"), cpu("3", "4"), "requests and limits"),
        (gpu("1", "1"), gpu("1", "2"), gpu("1", "1"), "requests and limits"),
        (plain(), ports(&[80]), ports(&[81]), "another port has its name"),
        (labelled("1"), labelled("2"), labelled("1"), "the selector"),
        (
            plain(),
            containers(&["app", "x"]),
            pod(json!({"initContainers": [{"name": "x"}]})),
            "another container has its name",
        ),
    ] {
        let reviewed = three_way(base, here.clone(), hub.clone()).rule("spec", "IfLocal").review();
        assert_eq!(reviewed.result["spec"], hub, "{here}");
        assert!(reviewed.warnings.iter().any(|warning| warning.contains(why)), "{here}: {:?}", reviewed.warnings);
        assert!(reviewed.kept.is_empty() && !reviewed.reverted.is_empty(), "{here}: {reviewed:?}");
    }
}

#[test]
fn a_mounted_volume_comes_from_whichever_side_has_it() {
    let logs = || json!([{"name": "logs", "emptyDir": {}}]);
    let mounting = |volumes: Value| {
        pod(
            json!({"containers": [{"name": "app", "volumeMounts": [{"name": "logs", "mountPath": "/l"}]}], "volumes": volumes}),
        )
    };
    let unused = pod(json!({"volumes": logs()}));
    let bare = pod(json!({}));
    for (here, hub) in [(mounting(logs()), bare.clone()), (bare, mounting(logs()))] {
        let result = three_way(unused.clone(), here, hub).rule("spec", "IfLocal").review().result;
        assert_eq!(result["spec"], mounting(logs()));
    }
}

#[test]
fn a_probe_that_is_all_local_stays_whole_and_one_that_was_removed_here_stays_away() {
    let probe = |period: u32| app(json!({"readinessProbe": {"tcpSocket": {"port": 1}, "periodSeconds": period}}));
    let plain = app(json!({}));
    let path = "spec.template.spec.containers[*].readinessProbe";
    let result = |case: Case, path: &str, keep| case.rule(path, keep).review().result["spec"].clone();
    assert_eq!(
        result(three_way(plain.clone(), probe(5), plain.clone()), &format!("{path}.periodSeconds"), "IfLocal"),
        probe(5)
    );
    assert_eq!(result(three_way(probe(5), plain.clone(), probe(9)), path, "IfLocal"), plain);
    assert_eq!(result(three_way(probe(5), plain.clone(), probe(9)), path, "UntilHubChanges"), probe(9));
}
