//! Whether the webhook ever sees what a policy or a hold is about.

use std::sync::Arc;

use kube::api::ApiResource;

use super::kinds::{Kind, Kinds};
use super::ready::REGISTERING;
use super::registration::{Registration, is_never_registered};
use super::request::ApiError;
use crate::object::Object;
use crate::policy::NeverSent;
use crate::retain::Target;

/// What is known of the webhook's registration.
#[derive(Clone)]
pub enum Registered {
    /// Its name is not known, as without `--webhook-config`.
    Unchecked,
    /// Nothing has this name.
    Missing(String),
    As(Arc<Registration>),
}

/// Why the webhook never sees an object.
#[derive(Debug, thiserror::Error)]
pub enum Gap {
    #[error("{0}.")]
    NeverSent(NeverSent),
    #[error("This cluster serves no {} in {}.", .0.kind, .0.api_version)]
    UnknownKind(Target),
    #[error("There is no MutatingWebhookConfiguration {0}.")]
    NotRegistered(String),
    #[error("The webhook is not sent updates of {}. Apply a policy for it, or add {} to the chart value webhook.extraRules.", .0.kind, rule_for(.0))]
    NotCovered(ApiResource),
    #[error("The webhook is sent {0} in another version, for another policy or by webhook.extraRules. Use that one.")]
    OtherVersion(String),
    #[error("The replicas are registering {}. If that lasts, read their logs.", .0.kind)]
    Registering(ApiResource),
    #[error("A {0} is never registered, because an outage of the webhook could then lock the cluster out.")]
    NeverRegistered(String),
    #[error("The webhook is not sent updates in the namespace {0}.")]
    NamespaceExcluded(String),
    #[error("The webhook is not sent this object: the chart value webhook.objectSelector leaves it out.")]
    LabelsExcluded,
    #[error("A {0} is in no namespace, and only objects in a namespace can be held.")]
    ClusterScoped(String),
}

impl Gap {
    /// For a status condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NeverSent(_) => "NeverSent",
            Self::Registering(_) => REGISTERING,
            Self::NeverRegistered(_) => "NeverRegistered",
            Self::UnknownKind(_) => "UnknownKind",
            Self::NotRegistered(_) => "NotRegistered",
            Self::NotCovered(_) | Self::OtherVersion(_) | Self::NamespaceExcluded(_) | Self::LabelsExcluded => {
                "NotCovered"
            }
            Self::ClusterScoped(_) => "ClusterScoped",
        }
    }
}

fn rule_for(ApiResource { group, version, plural, .. }: &ApiResource) -> String {
    format!(r#"{{apiGroups: ["{group}"], apiVersions: [{version}], resources: [{plural}]}}"#)
}

impl Registration {
    /// For a kind that the webhook is not sent.
    fn why_not(&self, kind: &ApiResource) -> Gap {
        match kind.clone() {
            kind if is_never_registered(&kind) => Gap::NeverRegistered(kind.kind),
            kind if self.sends_in_some_version(&kind) => Gap::OtherVersion(kind.kind),
            kind if self.would_register(&kind) => Gap::Registering(kind),
            kind => Gap::NotCovered(kind),
        }
    }

    /// Why the webhook never sees a syncer's update of this object.
    pub fn gap_for(&self, kind: &Kind, object: &Object<'_>) -> Option<Gap> {
        let target = Target { api_version: kind.resource.api_version.clone(), kind: kind.resource.kind.clone() };
        let namespace = object.metadata("namespace");
        let labels = object.body.entries_at(&["metadata", "labels"]).iter();
        let labels = labels.filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned())));
        if let Some(never_sent) = NeverSent::of(&target) {
            Some(Gap::NeverSent(never_sent))
        } else if !self.sends_in_some_version(&kind.resource) {
            Some(match self.why_not(&kind.resource) {
                // No policy or hold is waiting for it.
                Gap::Registering(kind) => Gap::NotCovered(kind),
                other => other,
            })
        } else if !namespace.is_empty() && self.excludes_namespace(namespace) {
            Some(Gap::NamespaceExcluded(namespace.to_owned()))
        } else {
            self.excludes_labels(&labels.collect()).then_some(Gap::LabelsExcluded)
        }
    }
}

/// How far a policy reaches.
pub enum Reach {
    /// The webhook is sent every target that this cluster has. One policy may serve clusters that differ.
    Installed {
        not_installed: Vec<Target>,
    },
    Blocked(Gap),
}

impl Registered {
    pub async fn reach(&self, targets: &[Target], kinds: &mut Kinds) -> Result<Reach, ApiError> {
        if let Some(never_sent) = targets.iter().find_map(NeverSent::of) {
            return Ok(Reach::Blocked(Gap::NeverSent(never_sent)));
        }
        let mut not_installed = Vec::new();
        for target in targets.iter().filter(|target| !target.has_wildcard()) {
            let Some(Kind { resource, .. }) = kinds.find(&target.api_version, &target.kind).await? else {
                not_installed.push(target.clone());
                continue;
            };
            match self {
                Self::Missing(name) => return Ok(Reach::Blocked(Gap::NotRegistered(name.clone()))),
                Self::As(registration) if !registration.sends(&resource) => {
                    return Ok(Reach::Blocked(registration.why_not(&resource)));
                }
                Self::As(_) | Self::Unchecked => {}
            }
        }
        Ok(match not_installed.first() {
            Some(first) if not_installed.len() == targets.len() => Reach::Blocked(Gap::UnknownKind(first.clone())),
            _ => Reach::Installed { not_installed },
        })
    }

    /// Why a hold on an object of this kind and namespace would stop nothing.
    pub fn gap_for_hold(&self, kind: &Kind, namespace: &str) -> Option<Gap> {
        if !kind.is_namespaced {
            return Some(Gap::ClusterScoped(kind.resource.kind.clone()));
        }
        match self {
            Self::Missing(name) => Some(Gap::NotRegistered(name.clone())),
            Self::As(registration) if registration.excludes_namespace(namespace) => {
                Some(Gap::NamespaceExcluded(namespace.to_owned()))
            }
            Self::As(registration) if !registration.sends_in_some_version(&kind.resource) => {
                Some(registration.why_not(&kind.resource))
            }
            Self::As(_) | Self::Unchecked => None,
        }
    }
}
