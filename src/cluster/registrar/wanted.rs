//! Which kinds this replica wants the webhook to be sent, and in which version.

use std::collections::{BTreeSet, HashSet};

use kube::api::ApiResource;

use super::rules::{Resource, Resources};
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::registration::{Registration, is_never_registered};
use crate::policy::{HeldKind, NeverSent};
use crate::retain::rule::policy::Target;

/// One version of each kind. The API server converts each write to it. With two, a policy for the one that the syncer
/// does not write would never apply, and nobody could tell.
pub async fn reviewed(
    targets: &BTreeSet<&Target>,
    held: &[HeldKind],
    registration: &Registration,
    kinds: &mut Kinds,
) -> Resources {
    let (mut candidates, mut unserved) = (Vec::new(), Vec::new());
    for target in targets {
        match served(target, kinds).await {
            Some(kind) => candidates.push(kind),
            None => unserved.extend(unserved_but_registered(target, registration, kinds).await),
        }
    }
    candidates.sort_by_key(|kind| !registration.sends(kind));
    // A hold applies in every version, so a policy's comes first. A rule is for the whole cluster and fails closed,
    // so a hold that can stop nothing, such as one on a Node or one in kube-system, gets none.
    let mut seen = HashSet::new();
    for held in held {
        let key = (&held.group, &held.kind);
        if seen.contains(&key) || registration.excludes_namespace(&held.namespace) {
            continue;
        }
        seen.insert(key);
        candidates.extend(for_hold(held, registration, kinds).await);
    }
    let mut reviewed = Resources::new();
    for resource in candidates.iter().chain(&unserved).map(Resource::of) {
        if !reviewed.iter().any(|chosen| chosen.is_same_kind(&resource)) {
            reviewed.insert(resource);
        }
    }
    reviewed
}

/// The target as a kind that may be registered. An aggregated API that is down has none, and holds up no other kind.
pub async fn served(target: &Target, kinds: &mut Kinds) -> Option<ApiResource> {
    if target.has_wildcard() {
        return None;
    }
    kinds.find(&target.api_version, &target.kind).await.ok()?.filter(may_register).map(|kind| kind.resource)
}

/// The target's kind in some other version than its own, which tells the resource's plural.
pub async fn in_any_version(target: &Target, kinds: &mut Kinds) -> Option<ApiResource> {
    Some(kinds.in_every_version(target.group(), &target.kind).await.ok()?.into_iter().next()?.resource)
}

/// The API server can still convert to a version that a CRD has with `served: false`, so such a rule may still work.
async fn unserved_but_registered(
    target: &Target,
    registration: &Registration,
    kinds: &mut Kinds,
) -> Option<ApiResource> {
    let (_group, version) = target.api_version.split_once('/').filter(|_| !target.has_wildcard())?;
    let kind = ApiResource { version: version.to_owned(), ..in_any_version(target, kinds).await? };
    (registration.would_register(&kind) && registration.sends(&kind)).then_some(kind)
}

/// Any served version will do, so the one that is registered already stays.
async fn for_hold(held: &HeldKind, registration: &Registration, kinds: &mut Kinds) -> Option<ApiResource> {
    let served = kinds.in_every_version(&held.group, &held.kind).await.ok()?;
    let holdable = served.into_iter().filter(|kind| kind.is_namespaced && may_register(kind));
    holdable.map(|kind| kind.resource).min_by_key(|kind| !registration.sends(kind))
}

fn may_register(Kind { resource, .. }: &Kind) -> bool {
    let target = Target { api_version: resource.api_version.clone(), kind: resource.kind.clone() };
    NeverSent::of(&target).is_none() && !is_never_registered(resource)
}
