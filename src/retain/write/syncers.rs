//! Whose writes are reviewed.

use super::content::changes_content;
use crate::managed_fields::entries::newly_dated;
use crate::object::{Globs, Object, Text};

/// What is known of the syncers in use. The presets are in the chart's `syncers.yaml`.
#[derive(Clone, Debug, Default)]
pub struct Syncers {
    pub users: Globs,
    pub groups: Globs,
    /// The syncers' field managers. What they own is the hub's.
    pub managers: Globs,
    /// Flux can write as any ServiceAccount, so a request that names one of these managers is the syncer's, whoever its
    /// user is.
    pub impersonating: Globs,
    /// The managers of syncers' user interfaces, through which people act.
    pub people: Globs,
    /// The users that a syncer shares with its user interface.
    pub shared_users: Globs,
    /// The users and managers of syncers that write again by themselves, and stall all their objects over one refusal.
    pub reconcilers: Globs,
    /// The managers of syncers that cache the answer to a dry run, and take a failed one for no difference.
    pub diff_cachers: Globs,
    /// The managers whose every patch is a client-side apply.
    pub client_side_appliers: Globs,
}

/// Who sent a request.
#[derive(Clone, Copy, Debug)]
pub struct Writer<'a> {
    pub user: &'a str,
    pub groups: &'a [Text<'a>],
    /// The request's `fieldManager` option, which many clients leave out.
    pub manager: Option<&'a str>,
}

/// The groups that the API server gives a user of this name in any case.
pub fn groups_of(user: &str) -> Vec<Text<'static>> {
    let mut groups = Vec::new();
    if let Some((namespace, _)) = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
        groups.extend(["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}").into()]);
    }
    groups.push("system:authenticated".into());
    groups
}

impl Syncers {
    /// The chart's `matchConditions` make this same decision in CEL.
    pub fn include(&self, writer: Writer<'_>) -> bool {
        self.users.matches(writer.user)
            || writer.groups.iter().any(|group| self.groups.matches(group))
            || writer.manager.is_some_and(|manager| self.impersonating.matches(manager))
    }

    pub fn reconciles(&self, writer: Writer<'_>) -> bool {
        self.reconcilers.matches(writer.user) || writer.manager.is_some_and(|manager| self.reconcilers.matches(manager))
    }

    pub fn caches_diffs(&self, manager: Option<&str>) -> bool {
        manager.is_some_and(|manager| self.diff_cachers.matches(manager))
    }

    pub fn applies_client_side(&self, manager: Option<&str>) -> bool {
        manager.is_some_and(|manager| self.client_side_appliers.matches(manager))
    }

    /// Whether an update under a syncer's name is that of a person in its user interface.
    pub fn is_a_person(&self, writer: Writer<'_>, desired: &Object<'_>, observed: &Object<'_>) -> bool {
        if self.people.is_empty() {
            return false;
        }
        if let Some(manager) = writer.manager {
            return self.people.matches(manager);
        }
        let is_credited = |managers: &Globs| newly_dated(desired, observed).any(|manager| managers.matches(manager));
        // A removal credits no manager. But Argo CD's controller names one in every patch, except in its takeover of
        // `kubectl apply`, which changes no value.
        let is_a_takeover = !changes_content(&desired.body, &observed.body)
            && observed.managers().any(|manager| !desired.managers().any(|other| other == manager));
        let is_a_removal = desired.is_derived_from_the_stored() && !is_a_takeover && !is_credited(&self.managers);
        is_credited(&self.people) || (is_a_removal && self.shared_users.matches(writer.user))
    }
}

/// Whether this is one of the Secrets in which Helm, also inside Flux and Fleet, records a release. Nobody syncs those.
pub fn is_a_syncers_record(object: &Object<'_>) -> bool {
    object.is_secret() && object.body.str_at(&["type"]) == Some("helm.sh/release.v1")
}
