//! Writes that arrive in another API version than a policy names.
//!
//! When a policy moves from `v1beta1` to `v1`, each replica and each API server hears of that at its own time. Until
//! all have, a write can reach a replica whose policy does not match it, and would lose its local values. Such a write
//! is refused, unless the registrar has found that the mismatch is there to stay.

use std::collections::HashSet;

use crate::object::group_of;
use crate::retain::rule::policy::{Policies, Policy, Target};
use crate::retain::write::Write;

/// A policy's target, and another version in which the webhook is sent that kind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mismatch {
    pub policy: String,
    pub target: Target,
    /// Such as `v1beta1`, or `*` for any.
    pub sent_in: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the policy {policy} is for {} in {}, and that version is being registered. Try again in a few seconds", .target.kind, .target.api_version)]
pub struct Moving {
    policy: String,
    target: Target,
}

pub(super) fn moving(policies: &Policies, write: Write<'_, '_>, lasting: &HashSet<Mismatch>) -> Option<Moving> {
    let version = write.subject().api_version().rsplit('/').next().unwrap_or_default();
    let mut missed = for_other_versions(policies, write);
    let (policy, target) = missed.find(|&(policy, target)| {
        let mismatch =
            |sent_in: &str| Mismatch { policy: policy.name.clone(), target: target.clone(), sent_in: sent_in.into() };
        !lasting.contains(&mismatch(version)) && !lasting.contains(&mismatch("*"))
    })?;
    Some(Moving { policy: policy.name.clone(), target: target.clone() })
}

/// The enforced policies that would have the object in their scope if the write came in the target's version.
fn for_other_versions<'p>(
    policies: &'p Policies,
    write: Write<'_, '_>,
) -> impl Iterator<Item = (&'p Policy, &'p Target)> {
    let object = write.subject();
    let missed = policies.naming_the_kind_of(object).filter(move |policy| {
        !policy.audit && !policy.scope.targets_kind_of(object) && policy.scope.excludes(write).is_none()
    });
    let targets = missed.flat_map(|policy| policy.scope.targets.iter().map(move |target| (policy, target)));
    targets.filter(|(_, target)| {
        !target.has_wildcard() && target.kind == object.kind() && target.group() == group_of(object.api_version())
    })
}
