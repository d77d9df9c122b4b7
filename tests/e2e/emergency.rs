//! The emergency switch, with the very commands that the manual shows.

use std::fs;

use serde_json::json;

use crate::support::*;

/// The shell blocks that open the webhook and that close it again.
fn commands_in_the_manual() -> [String; 2] {
    let page = fs::read_to_string(project("docs/operations.md")).unwrap();
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    Vec::from_iter(blocks.filter(|block| block.contains("kube-retain-emergency")).map(String::from)).try_into().unwrap()
}

fn assert_the_switch_opens_and_closes_and_later_upgrades_work(helm: &'static str) {
    let [open, close] = commands_in_the_manual();
    let mut release = Release::install(helm, json!({"replicas": 1}));
    let hub = release.cluster.api.karmada();
    hub.create(&deployment("web"));
    let sync_lands = || hub.send("PUT", &path_of(&deployment("web")), &deployment("web")).unwrap().status == 200;
    let shell = |commands: &str| run(release.cluster.tool("sh").args(["-ec", commands]), "").success();

    release.node().is_down = true;
    wait_until("the outage", || !sync_lands());
    shell(&open);
    wait_until("the open webhook", sync_lands);
    shell(&close);
    wait_until("the closed webhook", || !sync_lands());
    assert!(!hub.get(CONFIGURATION).to_string().contains("fail-open"));

    release.node().is_down = false;
    for (mode, failure_policy) in [("audit", "Ignore"), ("enforce", "Fail")] {
        release.upgrade_reusing_values(json!({"mode": mode}));
        assert_eq!(hub.get(CONFIGURATION)["webhooks"][0]["failurePolicy"], failure_policy);
    }
}

#[test]
fn the_switch_can_be_undone_under_helm_3() {
    assert_the_switch_opens_and_closes_and_later_upgrades_work("helm3");
}

#[test]
fn the_switch_can_be_undone_under_helm_4() {
    assert_the_switch_opens_and_closes_and_later_upgrades_work("helm4");
}
