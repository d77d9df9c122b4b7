//! A CronJob's fields bear on each other in many ways. Here every local edit meets every edit on the hub.

use serde_json::{Value, json};

use crate::support::*;

const CRON_JOBS: &str = "/apis/batch/v1/namespaces/default/cronjobs";

/// Each is a merge patch for the Job's spec.
fn edits() -> Vec<Value> {
    let fails = |action: &str, container: &str| {
        let codes = json!({"containerName": container, "operator": "In", "values": [1]});
        json!({"podFailurePolicy": {"rules": [{"action": action, "onExitCodes": codes}]}})
    };
    vec![
        json!({"template": {"spec": {"restartPolicy": "OnFailure"}}}),
        json!({"template": {"spec": {"containers": [{"name": "app", "image": "app:1"}]}}}),
        json!({"podReplacementPolicy": "TerminatingOrFailed"}),
        fails("FailJob", "agent"),
        fails("FailIndex", "app"),
        json!({"completionMode": "Indexed"}),
        json!({"completionMode": null, "backoffLimitPerIndex": null}),
        json!({"completionMode": null, "backoffLimitPerIndex": null, "completions": null}),
        json!({"completions": 2}),
        json!({"backoffLimitPerIndex": 2}),
        json!({"backoffLimitPerIndex": null}),
        json!({"backoffLimitPerIndex": 1, "maxFailedIndexes": 4}),
        json!({"successPolicy": {"rules": [{"succeededCount": 4}]}}),
        json!({"successPolicy": {"rules": [{"succeededIndexes": "0,2-3"}]}}),
    ]
}

fn cron_job(job: &Value) -> Value {
    let containers = json!([{"name": "app", "image": "app:1"}, {"name": "agent", "image": "agent:1"}]);
    let plain = json!({"completions": 5, "template": {"spec": {"restartPolicy": "Never", "containers": containers}}});
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": merged(plain, job.clone())}});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "trial"}, "spec": spec})
}

#[test]
fn no_two_valid_edits_of_a_cron_job_make_an_invalid_one() {
    let cluster = Cluster::start("");
    let rules = policy("all", &cron_job(&json!({})), json!({"rules": [{"path": "spec"}]}));
    let webhook = Webhook::start(&["--policy", &cluster.folder.write("policy.json", rules.to_string())]);
    let try_to_create = |object: &Value| cluster.api.send("POST", &format!("{CRON_JOBS}?dryRun=All"), object).unwrap();
    let reviewed = |desired: &Value, observed: &Value| patched(desired, &webhook.answer(&review(desired, observed)));

    let indexed = json!({"completionMode": "Indexed"});
    let mut merges = 0;
    for start in [json!({}), indexed.clone(), merged(indexed, json!({"backoffLimitPerIndex": 1}))] {
        let first = cron_job(&start);
        let edited =
            |object: &Value, edit: &Value| merged(object.clone(), json!({"spec": {"jobTemplate": {"spec": edit}}}));
        let valid_edits: Vec<_> =
            edits().into_iter().filter(|edit| try_to_create(&edited(&first, edit)).status == 201).collect();
        let synced = reviewed(&first, &first);
        for here in &valid_edits {
            for hubs in &valid_edits {
                let reply = try_to_create(&reviewed(&edited(&first, hubs), &edited(&synced, here)));
                assert_eq!(reply.status, 201, "from {start}, {here} here and {hubs} on the hub: {}", reply.body);
                merges += 1;
            }
        }
    }
    assert!(merges > 200, "only {merges} merges were tried");
}
