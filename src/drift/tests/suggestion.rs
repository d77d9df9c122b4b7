//! From a field to a rule for it.

use serde_json::{Value, json};

use crate::drift::suggestion::{Suggestion, suggestion};
use crate::retain::tests::{Case, object, with_pod};

const POD: &str = "spec.template.spec";

fn suggested(object: &Value, rules: Value, path: &str) -> String {
    let case = Case::new(object.clone(), object.clone()).policy(json!({"rules": rules}));
    match case.with_stored(|stored| suggestion(stored, path)) {
        Some(Suggestion::Rule { path, keep }) => format!("{path} {keep:?}"),
        Some(Suggestion::Withheld(_)) => "withheld".into(),
        None => "none".into(),
    }
}

#[test]
fn a_rule_is_general_and_never_covers_a_privilege() {
    let workload = with_pod(json!({"containers": [{"name": "app"}]}));
    let rules = json!([{"path": format!("{POD}.containers[*].env[?@.name=='KEPT']")}]);
    for (field, expected) in [
        (".containers[?@.name=='app'].resources.requests.memory", ".containers[*].resources IfLocal"),
        (".initContainers[?@.name=='gone'].image", ".initContainers[*].image UntilHubChanges"),
        (".containers[?@.name=='app'].env[?@.name=='A[0]'].value", ".containers[*].env[?@.name=='A[0]'] IfLocal"),
        (".containers[?@.name=='app'].env[?@.name=='KEPT'].value", "none"),
        (".tolerations[1].value", ".tolerations IfLocal"),
        (".nodeSelector['example.com/pool']", ".nodeSelector IfLocal"),
        (".containers[?@.name=='app'].env[?@.name=='A'].valueFrom.secretKeyRef.key", "withheld"),
        (".containers[?@.name=='app'].securityContext.privileged", "withheld"),
        (".containers[?@.name=='app'].ports[?@.containerPort==80]", "withheld"),
        (".containers[?@.name=='debug']", "withheld"),
        (".containers", "withheld"),
        (".volumes[?@.name=='root']", "withheld"),
        (".hostPID", "withheld"),
        (".serviceAccountName", "withheld"),
        ("", "withheld"),
    ] {
        assert_eq!(
            suggested(&workload, rules.clone(), &format!("{POD}{field}")).trim_start_matches(POD),
            expected,
            "{field}"
        );
    }
    for (api_version, kind, path, expected) in [
        ("apps/v1", "Deployment", "spec.replicas", "spec.replicas UntilHubChanges"),
        ("batch/v1", "CronJob", "spec.suspend", "spec.suspend IfLocal"),
        ("v1", "ConfigMap", "data['volumes.yaml']", "data['volumes.yaml'] IfLocal"),
        ("v1", "Service", "spec.ports[?@.port==80].targetPort", "spec.ports[*].targetPort IfLocal"),
        ("v1", "Secret", "data.token", "withheld"),
        ("rbac.authorization.k8s.io/v1", "Role", "rules[0]", "withheld"),
        ("v1", "ConfigMap", "data['cut...short", "withheld"),
    ] {
        assert_eq!(suggested(&object(api_version, kind, json!({})), rules.clone(), path), expected);
    }
}
