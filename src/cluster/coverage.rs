//! Whether the webhook is sent updates of a kind at all.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::{Cluster, group_version_path};
use crate::retain::Target;
use crate::untyped::{group_and_version, items, text};

#[derive(Clone)]
pub struct Served {
    pub plural: String,
    pub is_namespaced: bool,
}

/// Looks kinds up with one request for each group and version, and never walks API discovery.
pub struct Kinds {
    cluster: Cluster,
    by_api_version: HashMap<String, HashMap<String, Served>>,
    /// The groups and versions in which a kind was not found.
    incomplete: Vec<String>,
}

/// Why a policy never sees a target.
pub struct Gap {
    pub reason: &'static str,
    pub message: String,
}

impl Kinds {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, by_api_version: HashMap::new(), incomplete: Vec::new() }
    }

    pub async fn find(&mut self, api_version: &str, kind: &str) -> Result<Option<Served>> {
        if !self.by_api_version.contains_key(api_version) {
            let list = self.cluster.get(&group_version_path(api_version)).await?.unwrap_or_default();
            let resources = items(&list, "/resources").iter().filter(|resource| !text(resource, "/name").contains('/'));
            let kinds = resources.map(|resource| {
                let is_namespaced = resource.get("namespaced") == Some(&Value::Bool(true));
                (
                    text(resource, "/kind").to_owned(),
                    Served { plural: text(resource, "/name").to_owned(), is_namespaced },
                )
            });
            self.by_api_version.insert(api_version.to_owned(), kinds.collect());
        }
        let found = self.by_api_version.get(api_version).and_then(|kinds| kinds.get(kind)).cloned();
        if found.is_none() && !self.incomplete.iter().any(|known| known == api_version) {
            self.incomplete.push(api_version.to_owned());
        }
        Ok(found)
    }

    /// Lets the next lookup see a CRD that has been installed since.
    pub fn forget_misses(&mut self) {
        for api_version in self.incomplete.drain(..) {
            self.by_api_version.remove(&api_version);
        }
    }

    /// The first of the targets whose updates `configuration` does not send to the webhook.
    pub async fn gap(&mut self, targets: &[Target], configuration: &Value) -> Result<Option<Gap>> {
        for Target { api_version, kind } in targets {
            let Some(Served { plural, .. }) = self.find(api_version, kind).await? else {
                return Ok(Some(Gap {
                    reason: "UnknownKind",
                    message: format!("This cluster serves no {kind} in {api_version}."),
                }));
            };
            let (group, version) = group_and_version(api_version);
            let wanted =
                [("/operations", "UPDATE"), ("/apiGroups", group), ("/apiVersions", version), ("/resources", &plural)];
            let lists = |rule: &Value, (field, value): (&str, &str)| {
                items(rule, field).iter().any(|one| one == value || one == "*" || one == "*/*")
            };
            let mut rules = items(configuration, "/webhooks").iter().flat_map(|webhook| items(webhook, "/rules"));
            if !rules.any(|rule| wanted.into_iter().all(|wanted| lists(rule, wanted))) {
                let rule = format!(r#"{{apiGroups: ["{group}"], apiVersions: [{version}], resources: [{plural}]}}"#);
                let message = format!(
                    "The webhook is not sent updates of {kind}. Add {rule} to the chart value webhook.extraRules."
                );
                return Ok(Some(Gap { reason: "NotCovered", message }));
            }
        }
        Ok(None)
    }
}
