//! The real Helm and kubectl in the syncer's place.

use serde_json::{Value, json};

use crate::support::*;

/// Runs a command as the pipeline, in a chart whose one template is the manifest.
fn deploy(member: &Member, command: &str, manifest: &Value) -> Finished {
    let chart = Folder::new();
    chart.write("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
    chart.write("templates/app.yaml", manifest.to_string());
    let (program, words) = command.split_once(' ').unwrap();
    let user_flag = if program == "kubectl" { "--as" } else { "--kube-as-user" };
    let mut tool = member.cluster.tool(program);
    run(tool.args([user_flag, PIPELINE]).args(words.split(' ')).current_dir(chart.root()), "")
}

struct Pipeline {
    name: &'static str,
    install: &'static str,
    upgrade: &'static str,
}

const PIPELINES: [Pipeline; 5] = [
    Pipeline { name: "helm3", install: "helm3 install helm3 .", upgrade: "helm3 upgrade helm3 ." },
    Pipeline { name: "helm4", install: "helm4 install helm4 .", upgrade: "helm4 upgrade helm4 . --force-conflicts" },
    Pipeline { name: "apply", install: "kubectl apply -f templates", upgrade: "kubectl apply -f templates" },
    Pipeline {
        name: "server-side",
        install: "kubectl apply --server-side -f templates",
        upgrade: "kubectl apply --server-side --force-conflicts -f templates",
    },
    Pipeline {
        name: "replace",
        install: "kubectl create --field-manager=ci -f templates",
        upgrade: "kubectl replace --field-manager=ci -f templates",
    },
];

pub fn helm_and_kubectl_keep_local_changes_and_land_their_own(member: &Member) {
    for Pipeline { name, install, upgrade } in PIPELINES {
        let first = labelled(requesting(name, "100m", "1Gi"));
        member.keep(&first, &[RESOURCES]);
        deploy(member, install, &first).success();
        for change in ["rollout restart", "scale --replicas=7", "set resources --requests=cpu=750m"] {
            member.cluster.kubectl(&format!("{change} deployment/{name}"));
        }

        for (image, memory) in [("app:2", "2Gi"), ("app:3", "3Gi")] {
            let mut next = labelled(requesting(name, "200m", memory));
            container_in(&mut next)["image"] = image.into();
            deploy(member, upgrade, &next).success();
            let live = member.live(&next);
            assert_eq!(image_of(&live), image, "{name}");
            assert_eq!(*requests_of(&live), requests("750m", memory), "{name}");
            assert_eq!(live["spec"]["replicas"], 7, "{name}");
            assert!(stamp_of(&live).is_string(), "{name}");
        }
    }
}

/// All that ownership alone cannot tell: a local removal, and a hub that has caught up.
pub fn kubectl_apply_merges_three_ways(member: &Member) {
    let git = |cpu| {
        let mut manifest = requesting("applied", cpu, "1Gi");
        container_in(&mut manifest)["env"] = json!([{"name": "DEBUG", "value": "1"}]);
        manifest
    };
    let apply = |manifest: &Value| {
        deploy(member, "kubectl apply -f templates", manifest).success();
        member.live(manifest)
    };
    member.keep(&git("100m"), &["spec.template"]);
    assert!(apply(&git("100m"))["metadata"]["annotations"][BASELINE].is_string());
    member.set_requests("applied", "cpu=750m");
    member.cluster.kubectl("set env deployment/applied DEBUG-");

    let before = member.live(&git("100m"));
    assert_eq!(apply(&git("100m")), before);
    for (in_git, expected) in [("200m", "750m"), ("750m", "750m"), ("900m", "900m")] {
        let live = apply(&git(in_git));
        assert_eq!(*requests_of(&live), requests(expected, "1Gi"), "with {in_git} in Git");
        assert_eq!(container_of(&live)["env"], Value::Null, "with {in_git} in Git");
    }
}

pub fn an_unforced_apply_conflicts_before_any_webhook(member: &Member) {
    let manifest = labelled(deployment("unforced"));
    deploy(member, "helm4 install unforced .", &manifest).success();
    member.cluster.kubectl("scale deployment/unforced --replicas=7");
    assert_has(deploy(member, "helm4 upgrade unforced .", &manifest).ending_with(1), &["conflict", ".spec.replicas"]);
}
