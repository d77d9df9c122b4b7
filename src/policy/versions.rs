//! Writes that arrive in another API version than a policy names.
//!
//! When a policy moves from `v1beta1` to `v1`, each replica and each API server hears of that at its own time. Until
//! all have, a write can reach a replica whose policy does not match it, and would lose its local values. Such a write
//! is refused, unless the registrar has found that the mismatch is there to stay.

use std::collections::HashSet;

use crate::retain::{Policies, Target, Write};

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
    let mut missed = policies.for_other_versions(write);
    let (policy, target) = missed.find(|&(policy, target)| {
        let mismatch =
            |sent_in: &str| Mismatch { policy: policy.name.clone(), target: target.clone(), sent_in: sent_in.into() };
        !lasting.contains(&mismatch(version)) && !lasting.contains(&mismatch("*"))
    })?;
    Some(Moving { policy: policy.name.clone(), target: target.clone() })
}
