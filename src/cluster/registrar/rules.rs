//! The resources that a webhook entry's rules name, and how long one stays there that this replica does not want.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use kube::api::ApiResource;
use serde_json::{Value, json};
use tokio::time::Instant;

/// How long a kind stays once this replica no longer wants it, or wants it in another version.
const OWN_GRACE: Duration = Duration::from_secs(3);
/// The same for one that it never wanted. This is longer than a rollout.
const OTHERS_GRACE: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    group: String,
    version: String,
    plural: String,
}

pub type Resources = BTreeSet<Resource>;

/// By webhook entry, when each of its resources may go.
#[derive(Default)]
pub struct Removals(HashMap<(String, Resource), Instant>);

impl Removals {
    /// What an entry is to have now.
    pub fn next(&mut self, webhook: &str, present: &Resources, wanted: &Resources, now: Instant) -> Resources {
        self.0.retain(|(own, resource), _| own != webhook || present.contains(resource));
        for resource in wanted {
            self.0.insert((webhook.to_owned(), resource.clone()), now + OWN_GRACE);
        }
        let stays = |resource: &&Resource| {
            let grace = if wanted.iter().any(|one| one.is_same_kind(resource)) { OWN_GRACE } else { OTHERS_GRACE };
            let removable_at = self.0.entry((webhook.to_owned(), (*resource).clone())).or_insert(now + grace);
            *removable_at = (now + grace).min(*removable_at);
            *removable_at > now
        };
        present.union(wanted).filter(stays).cloned().collect()
    }
}

impl Resource {
    pub fn of(ApiResource { group, version, plural, .. }: &ApiResource) -> Self {
        Self { group: group.clone(), version: version.clone(), plural: plural.clone() }
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        self.group == other.group && self.plural == other.plural
    }

    pub fn rule(&self, operations: &[&str]) -> Value {
        let Self { group, version, plural } = self;
        json!({"operations": operations, "apiGroups": [group], "apiVersions": [version], "resources": [plural], "scope": "*"})
    }
}

pub fn resources_of(webhook: &MutatingWebhook) -> Resources {
    let mut resources = Resources::new();
    for rule in webhook.rules.iter().flatten() {
        for group in rule.api_groups.iter().flatten() {
            for version in rule.api_versions.iter().flatten() {
                let resource = |plural: &String| Resource {
                    group: group.clone(),
                    version: version.clone(),
                    plural: plural.clone(),
                };
                resources.extend(rule.resources.iter().flatten().map(resource));
            }
        }
    }
    resources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_version_of_a_wanted_kind_goes_in_seconds_and_another_replicas_kind_stays() {
        let [old, new, others] = [("v1beta1", "widgets"), ("v1", "widgets"), ("v1", "gadgets")]
            .map(|(version, plural)| Resource { group: "a.b".into(), version: version.into(), plural: plural.into() });
        let (mut removals, start) = (Removals::default(), Instant::now());
        let present = Resources::from([old, others.clone()]);
        // A replica that has just started wants nothing yet.
        assert_eq!(removals.next("retain", &present, &Resources::new(), start), present);
        let wanted = Resources::from([new.clone()]);
        let both = removals.next("retain", &present, &wanted, start);
        assert_eq!(both.len(), 3);
        assert_eq!(removals.next("retain", &both, &wanted, start + OWN_GRACE), Resources::from([new, others]));
    }
}
