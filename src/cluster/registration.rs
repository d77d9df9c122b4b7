//! The MutatingWebhookConfiguration, which decides what the API server sends to the webhook.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ApiResource;
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client};

use super::kinds::{Kind, Kinds};
use super::request::{ApiError, ask_if_there};

pub const RETAINING_WEBHOOK: &str = "retain.kube-retain.dev";
pub const RETAINING_REGISTERED: &str = "retain.registered.kube-retain.dev";
/// The entries whose rules the replicas set for the kinds of policies and holds, each with its operations.
pub const REGISTERED_WEBHOOKS: [(&str, &[&str]); 6] = [
    (RETAINING_REGISTERED, &["UPDATE"]),
    ("baseline.registered.kube-retain.dev", &["CREATE", "UPDATE"]),
    ("overrides.registered.kube-retain.dev", &["CREATE"]),
    ("local.registered.kube-retain.dev", &["UPDATE"]),
    ("deletes.registered.kube-retain.dev", &["DELETE"]),
    ("dry-runs.registered.kube-retain.dev", &["UPDATE"]),
];
/// Is sent Argo CD's dry runs in place of the retaining webhook, and fails open.
pub const DRY_RUNS_WEBHOOK: &str = "dry-runs.kube-retain.dev";
/// Is sent syncers' creations, and local writes that touch the baseline. Nothing is retained in those.
pub const BASELINE_WEBHOOK: &str = "baseline.kube-retain.dev";
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Debug, PartialEq)]
pub struct Registration {
    pub webhooks: Vec<MutatingWebhook>,
}

impl From<MutatingWebhookConfiguration> for Registration {
    fn from(configuration: MutatingWebhookConfiguration) -> Self {
        Self { webhooks: configuration.webhooks.unwrap_or_default() }
    }
}

impl Registration {
    pub async fn find(client: &Client, name: &str) -> Result<Option<Self>, ApiError> {
        let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
        Ok(ask_if_there(configurations.get(name)).await?.map(Self::from))
    }

    /// The webhook that is sent syncers' updates.
    pub fn retaining(&self) -> Option<&MutatingWebhook> {
        self.named(RETAINING_WEBHOOK).or_else(|| self.webhooks.iter().find(|webhook| webhook.name != BASELINE_WEBHOOK))
    }

    pub fn named(&self, name: &str) -> Option<&MutatingWebhook> {
        self.webhooks.iter().find(|webhook| webhook.name == name)
    }

    /// The entries that are sent syncers' real updates.
    pub fn all_retaining(&self) -> impl Iterator<Item = &MutatingWebhook> {
        self.retaining().into_iter().chain(self.named(RETAINING_REGISTERED))
    }

    /// Whether a policy or a hold would make the replicas register this kind in this version.
    pub fn would_register(&self, kind: &ApiResource) -> bool {
        self.named(RETAINING_REGISTERED).is_some() && !is_never_registered(kind) && !self.is_the_charts(kind)
    }

    /// The registered entries leave out such a kind, in every version.
    fn is_the_charts(&self, kind: &ApiResource) -> bool {
        updates_of(self.retaining()).any(|rule| is_for(rule, kind))
    }

    /// As it is on a Karmada hub, which has no pods to call.
    pub fn is_switched_off(&self) -> bool {
        self.retaining().is_some_and(is_switched_off)
    }

    pub fn update_rules(&self) -> impl Iterator<Item = &RuleWithOperations> {
        updates_of(self.all_retaining())
    }

    /// Whether updates of this kind arrive in this very version.
    pub fn sends(&self, kind: &ApiResource) -> bool {
        self.versions_sent(kind).any(|version| *version == kind.version || version == "*")
    }

    /// The versions that the rules for this kind name, served or not. One may be `*`.
    pub fn versions_sent(&self, kind: &ApiResource) -> impl Iterator<Item = &String> {
        let entry = if self.is_the_charts(kind) { self.retaining() } else { self.named(RETAINING_REGISTERED) };
        updates_of(entry).filter(|rule| is_for(rule, kind)).flat_map(|rule| rule.api_versions.iter().flatten())
    }

    /// The API server converts a write to the version that a rule names.
    pub fn sends_in_some_version(&self, kind: &ApiResource) -> bool {
        self.update_rules().any(|rule| is_for(rule, kind))
    }

    /// Whether the namespace is left out by name, as the chart does it. Its other labels are not known here.
    pub fn excludes_namespace(&self, namespace: &str) -> bool {
        let selector = self.retaining().and_then(|webhook| webhook.namespace_selector.clone());
        let mut by_name = selector.unwrap_or_default();
        by_name.match_labels.get_or_insert_default().retain(|key, _| key == NAMESPACE_NAME_LABEL);
        by_name.match_expressions.get_or_insert_default().retain(|term| term.key == NAMESPACE_NAME_LABEL);
        excludes(by_name, &BTreeMap::from([(NAMESPACE_NAME_LABEL.to_owned(), namespace.to_owned())]))
    }

    pub fn excludes_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        let selector = self.retaining().and_then(|webhook| webhook.object_selector.clone());
        excludes(selector.unwrap_or_default(), labels)
    }

    /// The served kinds that the webhook is sent, each in one version. A rule for all groups adds none of its own.
    pub async fn kinds(&self, kinds: &mut Kinds) -> Result<Vec<Kind>, ApiError> {
        let mut sent: Vec<Kind> = Vec::new();
        for api_version in self.api_versions(kinds).await? {
            for kind in kinds.served_in(&api_version).await?.iter().filter(|kind| self.sends(&kind.resource)) {
                let ApiResource { group, plural, .. } = &kind.resource;
                if !sent.iter().any(|known| known.resource.group == *group && known.resource.plural == *plural) {
                    sent.push(kind.clone());
                }
            }
        }
        Ok(sent)
    }

    /// Listing the kinds of such a rule would take a walk of API discovery.
    pub fn has_rule_for_all_groups(&self) -> bool {
        self.update_rules().any(|rule| lists(&rule.api_groups, "*"))
    }

    async fn api_versions(&self, kinds: &mut Kinds) -> Result<Vec<String>, ApiError> {
        let mut api_versions = Vec::new();
        for rule in self.update_rules() {
            for group in rule.api_groups.iter().flatten() {
                for version in rule.api_versions.iter().flatten() {
                    match (group.as_str(), version.as_str()) {
                        (_, "*") => api_versions.extend(kinds.api_versions_of(group).await?),
                        ("", _) => api_versions.push(version.clone()),
                        _ => api_versions.push(format!("{group}/{version}")),
                    }
                }
            }
        }
        Ok(api_versions)
    }
}

pub fn is_switched_off(webhook: &MutatingWebhook) -> bool {
    webhook.match_conditions.iter().flatten().any(|condition| condition.expression == "false")
}

/// Leader election, Events and our own resources must go on working while the webhook is down.
pub fn is_never_registered(kind: &ApiResource) -> bool {
    matches!(kind.group.as_str(), "coordination.k8s.io" | "events.k8s.io" | "kube-retain.dev")
        || (kind.group.is_empty() && kind.plural == "events")
}

fn updates_of<'w>(
    webhooks: impl IntoIterator<Item = &'w MutatingWebhook>,
) -> impl Iterator<Item = &'w RuleWithOperations> {
    webhooks
        .into_iter()
        .flat_map(|webhook| webhook.rules.iter().flatten())
        .filter(|rule| lists(&rule.operations, "UPDATE"))
}

fn is_for(rule: &RuleWithOperations, kind: &ApiResource) -> bool {
    lists(&rule.api_groups, &kind.group) && lists(&rule.resources, &kind.plural)
}

fn lists(values: &Option<Vec<String>>, wanted: &str) -> bool {
    values.iter().flatten().any(|value| value == wanted || value == "*" || value == "*/*")
}

fn excludes(selector: LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    Selector::try_from(selector).is_ok_and(|selector| !selector.matches(labels))
}
