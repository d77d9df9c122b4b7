//! The server by itself: the admission protocol, bad input, and what it reports.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn changed(request: Value) -> Vec<u8> {
    merged(serde_json::from_slice(&recorded("restart")).unwrap(), json!({"request": request})).to_string().into()
}

/// The managers that own a field, which is given as a JSON Pointer into their `fieldsV1`.
fn owners<'v>(object: &'v Value, field: &str) -> Vec<&'v str> {
    let entries = list(&object["metadata"]["managedFields"]).iter();
    let owning = entries.filter(|entry| entry["fieldsV1"].pointer(field).is_some());
    owning.map(|entry| entry["manager"].as_str().unwrap()).collect()
}

#[test]
fn karmadas_real_requests_get_patches_that_restore_values_and_owners() {
    const STAMP_FIELD: &str = "/f:spec/f:template/f:metadata/f:annotations/f:kubectl.kubernetes.io~1restartedAt";
    const KARMADAS_FIELD: &str = "/f:metadata/f:labels/f:karmada.io~1managed";
    let webhook = Webhook::start(&[]);
    for (name, retained_field, owner) in [
        ("restart", STAMP_FIELD, "kubectl-rollout"),
        ("promotion", "/f:spec/f:template/f:spec/f:affinity", "kubectl-create"),
        ("promotion", "/f:spec/f:template/f:spec/f:dnsConfig", "kubectl-create"),
        ("label-set-on-member", "/f:spec/f:replicas", "kubectl"),
    ] {
        let request = serde_json::from_slice::<Value>(&recorded(name)).unwrap()["request"].take();
        let desired = &request["object"];
        let observed = &request["oldObject"];
        let answer = webhook.answer(&recorded(name));
        assert_eq!((&answer["uid"], &answer["patchType"]), (&request["uid"], &json!("JSONPatch")));
        let result = patched(desired, &answer);

        assert_eq!(result["spec"], observed["spec"], "{name}");
        assert_ne!(owners(desired, retained_field), [owner], "{name}");
        assert_eq!(owners(&result, retained_field), [owner], "{name}");
        assert_eq!(owners(&result, KARMADAS_FIELD), ["karmada-controller-manager"], "{name}");
        // Only a promotion changes anything else. The other writes must come out as true no-ops.
        if name != "promotion" {
            assert_eq!(result["metadata"]["managedFields"], observed["metadata"]["managedFields"], "{name}");
        }
        assert_eq!(webhook.patch(&review(&result, observed)), "", "{name}");
    }
    assert_eq!(webhook.patch(&recorded("label-removed-on-hub")), "");
}

#[test]
fn only_a_syncers_update_of_the_object_itself_is_patched() {
    let webhook =
        Webhook::start(&["--syncer=flux", "--syncer-user=CN=a,O=b?", "--syncer-group=ops-*", "--syncer-manager=tool"]);
    let by = |user: &str| json!({"userInfo": {"username": user}});
    let flux = by("system:serviceaccount:flux-system:helm-controller");
    for (request, is_patched) in [
        (flux.clone(), true),
        (by("CN=a,O=b1"), true),
        (json!({"userInfo": {"groups": ["x", "ops-eu"]}}), true),
        (json!({"options": {"fieldManager": "tool"}}), true),
        (json!({"options": {"fieldManager": "kustomize-controller"}}), true),
        (by(KARMADA), false),
        (merged(flux.clone(), json!({"operation": "CREATE", "oldObject": null})), false),
        (merged(flux.clone(), json!({"operation": "DELETE", "object": null})), false),
        (merged(flux.clone(), json!({"subResource": "status"})), false),
        (merged(flux, json!({"object": 7})), false),
    ] {
        assert_eq!(!webhook.patch(&changed(request.clone())).is_empty(), is_patched, "{request}");
    }
}

#[test]
fn bad_input_is_refused_with_its_cause_and_the_server_goes_on() {
    let webhook = Webhook::start(&[]);
    let old_version =
        String::from_utf8(recorded("restart")).unwrap().replace("k8s.io/v1\",\"request", "k8s.io/v1beta1\",\"request");
    for (body, status, cause) in [
        (&b""[..], 400, "EOF while parsing"),
        (b"{}", 400, "it has no request"),
        (b"[]", 400, "it has no request"),
        (b"\xff\xfe", 400, "not UTF-8"),
        (&recorded("restart")[..5000], 400, "EOF while parsing"),
        (&[b'['; 100_000], 400, "not an AdmissionReview"),
        (old_version.as_bytes(), 400, "must be admission.k8s.io/v1"),
        (&vec![b' '; 33 << 20], 413, "larger than 32 MiB"),
    ] {
        let reply = webhook.post(body);
        assert_eq!(reply.status, status, "{cause}");
        assert_has(reply.body, &[cause]);
    }
    assert_has(webhook.patch(&recorded("restart")), &["restartedAt"]);
    assert_eq!(webhook.metric(&["refused_total", "400"]), 7.0);
}

#[test]
fn the_deepest_and_largest_objects_are_still_protected() {
    let folder = Folder::new();
    let rules = json!({"rules": [{"path": "$..none"}]});
    let webhook = Webhook::start(&[
        "--policy",
        &folder.write("p.json", policy("p", &deployment("x"), merged(script(""), rules)).to_string()),
    ]);
    let deep = format!(r#""deep":{}1{},"replicas":2"#, r#"{"a":["#.repeat(20_000), "]}".repeat(20_000));
    let deep = String::from_utf8(recorded("restart")).unwrap().replace(r#""replicas":2"#, &deep);
    let large = review_of_restarted(&with_pod(deployment("web"), json!({"args": vec!["x".repeat(1000); 3000]})));
    for review in [deep.as_bytes(), &large] {
        let patch = webhook.patch(review);
        assert_has(&patch, &["restartedAt"]);
        // A baseline may take 64 KiB. Repeating either object would take far more.
        assert!(patch.len() < 70_000, "the patch has {} bytes", patch.len());
    }
    let numbers =
        String::from_utf8(large).unwrap().replace(r#""args":["#, &format!(r#""args":[{}"#, "0,".repeat(1_100_000)));
    let refusal = webhook.post(numbers.as_bytes());
    assert_eq!((refusal.status, refusal.body.trim()), (413, "the review has over 2000000 values"));
}

#[test]
fn a_patched_write_is_told_once_in_each_place_and_without_its_values() {
    let folder = Folder::new();
    let metadata = json!({"name": "db\nforged", "namespace": "prod"});
    let secret = |value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": value}});
    let mut command = Command::new(BINARY);
    command
        .env("KUBE_RETAIN_LOG_FORMAT", "json")
        .env("KUBE_RETAIN_LOG_LEVEL", "debug")
        .env("KUBE_RETAIN_NO_EVENTS", "1");
    command.env(
        "KUBE_RETAIN_POLICY",
        folder.write("p.json", policy("rotated", &secret(""), json!({"rules": [{"path": "data"}]})).to_string()),
    );
    let webhook = Webhook::start_with(command, &[]);

    let mut answer = webhook.answer(&review(&secret("hubs-hunter2"), &secret("local-hunter2")));
    let told = json!({"object": "Secret prod/db forged", "writer": KARMADA, "rules": "rotated", "paths": "data.key"});
    assert_eq!(
        (&answer["warnings"], &answer["auditAnnotations"]),
        (&json!(["kube-retain (rotated) kept data.key"]), &told)
    );
    wait_until("the log's line", || webhook.process.log().contains("data.key"));
    let lines: Vec<Value> = webhook.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.iter().filter(|line| includes(line, &told)).count(), 1);
    assert_eq!(webhook.metric(&[r#"retained_total{kind="Secret",reason="overridden",rule="rotated"}"#]), 1.0);
    answer["patch"].take();
    assert!(
        ![answer.to_string(), webhook.process.log(), webhook.get("/metrics").unwrap()].concat().contains("hunter2")
    );
}

#[test]
fn a_failing_script_denies_except_in_audit_mode() {
    let folder = Folder::new();
    let file = folder
        .write("p.json", policy("broken", &deployment("x"), script("error('no ' .. o.metadata.uid)")).to_string());
    let enforcing = Webhook::start(&["--policy", &file]);
    let auditing = Webhook::start(&["--policy", &file, "--mode=audit"]);

    let denied = enforcing.answer(&recorded("restart"));
    assert_eq!((&denied["allowed"], &denied["patch"]), (&json!(false), &Value::Null));
    assert_has(
        denied["status"]["message"].as_str().unwrap(),
        &["kube-retain: policy broken: script line 1: no 17990c2f"],
    );
    wait_until("the log's line", || enforcing.process.log().contains("broken"));
    assert!(!enforcing.process.log().contains("17990c2f"));

    assert_eq!(auditing.patch(&recorded("restart")), "");
    assert_has(
        auditing.answer(&recorded("restart"))["warnings"].to_string(),
        &["(restart-stamps) in audit mode would have kept", "denied by policy broken"],
    );
    assert_eq!(enforcing.metric(&["denied"]), 1.0);
    assert_eq!(enforcing.metric(&["policy_errors_total", "broken"]), 1.0);
    assert_eq!(auditing.metric(&["audited"]), 2.0);
}
