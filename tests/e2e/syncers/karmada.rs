//! Karmada's full updates.

use serde_json::json;

use crate::support::*;

pub fn a_script_reads_managed_fields(member: &Member) {
    let lua = r#"
        function Retain(desiredObj, observedObj)
          for _, entry in ipairs(observedObj.metadata.managedFields) do
            if entry.subresource == "scale" and entry.fieldsV1["f:spec"]["f:replicas"] then
              desiredObj.spec.replicas = observedObj.spec.replicas
            end
          end
          return desiredObj
        end"#;
    let hub = |replicas| merged(deployment("karmada-scripted"), json!({"spec": {"replicas": replicas}}));
    member.enforce(&hub(2), json!({"lua": lua}));
    member.sync(Style::Update, &hub(2));
    assert_eq!(member.sync(Style::Update, &hub(3))["spec"]["replicas"], 3);

    member.cluster.kubectl("scale deployment/karmada-scripted --replicas=7");
    for replicas in [4, 5] {
        assert_eq!(member.sync(Style::Update, &hub(replicas))["spec"]["replicas"], 7);
    }
}

/// The webhook is sent `autoscaling/v2`, but the hub's entry in `managedFields` has the paths of `autoscaling/v1`.
pub fn a_rule_for_one_api_version_serves_a_hub_that_writes_another(member: &Member) {
    for style in Style::ALL {
        let name = format!("autoscaler-{style:?}").to_lowercase();
        let hub = |max_replicas: u32, utilization: u32| {
            let spec = json!({
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
                "minReplicas": 2,
                "maxReplicas": max_replicas,
                "targetCPUUtilizationPercentage": utilization,
            });
            let kind = "HorizontalPodAutoscaler";
            json!({"apiVersion": "autoscaling/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
        };
        let as_v2 = merged(hub(10, 50), json!({"apiVersion": "autoscaling/v2"}));

        // The policy comes after the object, so the first sync has no baseline and the second has one.
        member.sync(style, &hub(10, 50));
        member.keep(&as_v2, &["spec"]);
        let local_change = json!({"spec": {"minReplicas": 4}});
        member.cluster.api.patch(&path_of(&as_v2), local_change.clone());
        for next in [hub(20, 60), hub(30, 70)] {
            let live = member.sync(style, &next);
            assert_eq!(live["spec"], merged(next, local_change.clone())["spec"], "{style:?}");
        }
    }
}

/// Kubernetes allows that, and the last one counts.
pub fn two_variables_of_one_name_keep_a_value(member: &Member) {
    let variables =
        |first: &str, last: &str| json!([{"name": "MODE", "value": first}, {"name": "MODE", "value": last}]);
    let hub = |first| {
        let mut manifest = deployment("karmada-twice");
        container_in(&mut manifest)["env"] = variables(first, "hub");
        manifest
    };
    member.keep(&hub("1"), &["spec.template.spec.containers[*].env"]);
    let mut edited = member.sync(Style::Update, &hub("1"));
    container_in(&mut edited)["env"] = variables("1", "local");
    member.cluster.api.put(&edited);

    for first in ["1", "1", "2", "3"] {
        assert_eq!(container_of(&member.sync(Style::Update, &hub(first)))["env"], variables(first, "local"));
    }
}
