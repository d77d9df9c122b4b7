//! Finds the policies whose kind is sent in another version for good, so that writes stop waiting for them.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use super::rules::{Resource, Resources};
use super::wanted;
use crate::cluster::kinds::Kinds;
use crate::cluster::registration::Registration;
use crate::policy::Mismatch;
use crate::retain::rule::policy::{Policies, Target};

/// Time for the rest of one `kubectl apply` to arrive: the kind's other policies, or the CRD with the new version.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Mismatches {
    /// When writes stop waiting for each. It is `None` before the first look.
    lasting_from: Option<HashMap<Mismatch, Instant>>,
}

impl Mismatches {
    /// `reviewed` is what this replica is registering.
    pub async fn lasting(
        &mut self,
        policies: &Policies,
        reviewed: &Resources,
        registration: &Registration,
        kinds: &mut Kinds,
    ) -> HashSet<Mismatch> {
        let now = Instant::now();
        let mut lasting_from = HashMap::new();
        for policy in policies.all() {
            for target in policy.scope.targets.iter().filter(|target| !target.has_wildcard()) {
                for sent_in in versions_that_stay(target, reviewed, registration, kinds).await {
                    let mismatch = Mismatch { policy: policy.name.clone(), target: target.clone(), sent_in };
                    // What a replica finds at its start is no news, so a restart refuses nothing.
                    let known = self.lasting_from.as_ref().map_or(Some(now), |known| known.get(&mismatch).copied());
                    lasting_from.insert(mismatch, known.unwrap_or(now + PATIENCE));
                }
            }
        }
        let all = self.lasting_from.insert(lasting_from).iter();
        all.filter(|(_, from)| **from <= now).map(|(mismatch, _)| mismatch.clone()).collect()
    }
}

/// The versions in which the target's kind is sent, unless this replica is putting the target's own in their place.
async fn versions_that_stay(
    target: &Target,
    reviewed: &Resources,
    registration: &Registration,
    kinds: &mut Kinds,
) -> Vec<String> {
    let kind = match wanted::served(target, kinds).await {
        Some(kind) if registration.would_register(&kind) && reviewed.contains(&Resource::of(&kind)) => {
            return Vec::new();
        }
        Some(kind) => Some(kind),
        None => wanted::in_any_version(target, kinds).await,
    };
    kind.map_or_else(|| vec!["*".into()], |kind| registration.versions_sent(&kind).cloned().collect())
}
