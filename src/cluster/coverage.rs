//! Whether the webhook ever sees what a policy or a hold is about.

use std::sync::Arc;

use kube::api::ApiResource;

use super::kinds::{Kind, Kinds};
use super::ready::{REGISTERING, UNAVAILABLE, UNKNOWN_KIND};
use super::registration::{Registration, is_never_registered};
use crate::object::Object;
use crate::policy::NeverSent;
use crate::retain::rule::policy::Target;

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
    #[error("This cluster does not serve {} in {}. Change the target to {served}.", .target.kind, .target.api_version)]
    VersionNotServed { target: Target, served: String },
    #[error("The API server cannot say whether it serves {} in {}. Look at kubectl get apiservices.", .0.kind, .0.api_version)]
    Unavailable(Target),
    #[error("There is no MutatingWebhookConfiguration {0}.")]
    NotRegistered(String),
    #[error("The webhook is not sent updates of {}. Apply a policy for it, or add {} to the chart value webhook.extraRules.", .0.kind, rule_for(.0))]
    NotCovered(ApiResource),
    #[error("The webhook is sent {0} in another version, for another policy or by webhook.extraRules. Use that one.")]
    OtherVersion(String),
    #[error("The chart value webhook.extraRules has {} only in a version that is not served. Change it to {}.", .0.kind, rule_for(.0))]
    RuleNotServed(ApiResource),
    #[error("The pods are registering {}. If that lasts, read their logs.", .0.kind)]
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
            Self::UnknownKind(_) => UNKNOWN_KIND,
            Self::VersionNotServed { .. } => "VersionNotServed",
            Self::Unavailable(_) => UNAVAILABLE,
            Self::NotRegistered(_) => "NotRegistered",
            Self::NotCovered(_)
            | Self::OtherVersion(_)
            | Self::RuleNotServed(_)
            | Self::NamespaceExcluded(_)
            | Self::LabelsExcluded => "NotCovered",
            Self::ClusterScoped(_) => "ClusterScoped",
        }
    }
}

fn rule_for(ApiResource { group, version, plural, .. }: &ApiResource) -> String {
    format!(r#"{{apiGroups: ["{group}"], apiVersions: [{version}], resources: [{plural}]}}"#)
}

impl Registration {
    /// For a kind that the webhook is sent in no version that is served.
    fn why_not(&self, kind: &ApiResource) -> Gap {
        match kind.clone() {
            kind if is_never_registered(&kind) => Gap::NeverRegistered(kind.kind),
            kind if self.would_register(&kind) => Gap::Registering(kind),
            kind if self.sends_in_some_version(&kind) => Gap::RuleNotServed(kind),
            kind => Gap::NotCovered(kind),
        }
    }

    /// Why the webhook never sees a syncer's update of this object.
    pub fn gap_for(&self, kind: &Kind, object: &Object<'_>) -> Option<Gap> {
        let target = Target { api_version: kind.resource.api_version.clone(), kind: kind.resource.kind.clone() };
        let namespace = object.metadata("namespace");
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
            self.excludes_labels(&object.labels()).then_some(Gap::LabelsExcluded)
        }
    }
}

/// How far a policy reaches.
pub enum Reach {
    /// The webhook is sent every target that this cluster has. One policy may serve clusters that differ.
    Installed {
        not_installed: Vec<Target>,
        /// Those behind a broken APIService. Nobody can write them just now.
        unavailable: Vec<Target>,
    },
    Blocked(Gap),
}

impl Registered {
    pub async fn reach(&self, targets: &[Target], kinds: &mut Kinds) -> Reach {
        if let Some(never_sent) = targets.iter().find_map(NeverSent::of) {
            return Reach::Blocked(Gap::NeverSent(never_sent));
        }
        let (mut not_installed, mut unavailable) = (Vec::new(), Vec::new());
        for target in targets.iter().filter(|target| !target.has_wildcard()) {
            match self.gap_for_target(target, targets, kinds).await {
                None => {}
                Some(Gap::UnknownKind(target)) => not_installed.push(target),
                Some(Gap::Unavailable(target)) => unavailable.push(target),
                Some(gap) => return Reach::Blocked(gap),
            }
        }
        let reaches_nothing = not_installed.len() + unavailable.len() == targets.len();
        match (unavailable.first(), not_installed.first()) {
            (Some(first), _) if reaches_nothing => Reach::Blocked(Gap::Unavailable(first.clone())),
            (_, Some(first)) if reaches_nothing => Reach::Blocked(Gap::UnknownKind(first.clone())),
            _ => Reach::Installed { not_installed, unavailable },
        }
    }

    /// A policy may list a kind in several versions among `all` its targets. Then one that is sent is enough.
    async fn gap_for_target(&self, target: &Target, all: &[Target], kinds: &mut Kinds) -> Option<Gap> {
        if kinds.find(&target.api_version, &target.kind).await.ok().flatten().is_some_and(|kind| self.sends(&kind)) {
            return None;
        }
        let Ok(served) = kinds.in_every_version(target.group(), &target.kind).await else {
            return Some(Gap::Unavailable(target.clone()));
        };
        let is_targeted = |kind: &&Kind| all.iter().any(|one| one.matches(&kind.resource.api_version, &target.kind));
        if served.iter().filter(is_targeted).any(|kind| self.sends(kind)) {
            return None;
        }
        let is_unavailable = kinds.served_in(&target.api_version).await.is_err();
        match (served.iter().find(is_targeted), served.first()) {
            (Some(_), _) if served.iter().any(|kind| self.sends(kind)) => Some(Gap::OtherVersion(target.kind.clone())),
            (Some(targeted), _) => self.why_not(targeted),
            (None, _) if is_unavailable => Some(Gap::Unavailable(target.clone())),
            (None, Some(preferred)) => {
                Some(Gap::VersionNotServed { target: target.clone(), served: preferred.resource.api_version.clone() })
            }
            (None, None) => Some(Gap::UnknownKind(target.clone())),
        }
    }

    /// Why a hold on an object of this kind and namespace would stop nothing. The target's version does not matter.
    pub async fn gap_for_hold(&self, target: Target, namespace: &str, kinds: &mut Kinds) -> Option<Gap> {
        let Ok(served) = kinds.in_every_version(target.group(), &target.kind).await else {
            return Some(Gap::Unavailable(target));
        };
        let Some(preferred) = served.first() else { return Some(Gap::UnknownKind(target)) };
        match self {
            _ if !preferred.is_namespaced => Some(Gap::ClusterScoped(target.kind)),
            Self::As(registration) if registration.excludes_namespace(namespace) => {
                Some(Gap::NamespaceExcluded(namespace.to_owned()))
            }
            _ if served.iter().any(|kind| self.sends(kind)) => None,
            _ => self.why_not(preferred),
        }
    }

    fn sends(&self, kind: &Kind) -> bool {
        match self {
            Self::Unchecked => true,
            Self::Missing(_) => false,
            Self::As(registration) => registration.sends(&kind.resource),
        }
    }

    fn why_not(&self, kind: &Kind) -> Option<Gap> {
        match self {
            Self::Unchecked => None,
            Self::Missing(name) => Some(Gap::NotRegistered(name.clone())),
            Self::As(registration) => Some(registration.why_not(&kind.resource)),
        }
    }
}
