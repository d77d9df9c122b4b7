//! A platform's own admission, beside the webhook.

use serde_json::{Value, json};

use super::*;

pub const FORBIDDEN_MESSAGE: &str = "not so";

impl Cluster {
    /// An admission policy for updates of the object's kind. It returns once the policy is in force.
    pub fn forbid_unless(&self, object: &Value, expression: &str) {
        const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
        let resource = collection_of(object).rsplit('/').next().unwrap().to_owned();
        let rule = json!({"operations": ["UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource]});
        let is_probe = "has(object.metadata.labels) && 'probe' in object.metadata.labels";
        let validation = json!({"expression": format!("!({is_probe}) && ({expression})"), "message": FORBIDDEN_MESSAGE, "reason": "Forbidden"});
        for (kind, spec) in [
            ("policies", json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]})),
            ("policybindings", json!({"policyName": "platform", "validationActions": ["Deny"]})),
        ] {
            let body = json!({"metadata": {"name": "platform"}, "spec": spec});
            self.api.send("POST", &format!("{ADMISSION}/validatingadmission{kind}"), &body).unwrap().json();
        }
        let (path, probe) = (path_of(object) + "?dryRun=All", json!({"metadata": {"labels": {"probe": "yes"}}}));
        wait_until("the admission policy", || self.api.send("PATCH", &path, &probe).unwrap().status == 403);
    }
}
