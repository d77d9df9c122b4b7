//! The policies in force, from files and from the cluster.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use super::versions::{Mismatch, Moving, moving};
use crate::retain::rule::policy::{Policies, Policy};
use crate::retain::write::Write;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Files,
    Cluster,
}

#[derive(Default)]
pub struct PolicyStore {
    by_origin: Mutex<BTreeMap<Origin, Vec<Arc<Policy>>>>,
    current: RwLock<Arc<Policies>>,
    /// `None` where no replica registers kinds, so that waiting would change nothing.
    lasting_mismatches: RwLock<Option<HashSet<Mismatch>>>,
}

impl PolicyStore {
    pub fn current(&self) -> Arc<Policies> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn has_loaded(&self, origin: Origin) -> bool {
        self.by_origin.lock().unwrap_or_else(PoisonError::into_inner).contains_key(&origin)
    }

    pub fn set_lasting_mismatches(&self, lasting: Option<HashSet<Mismatch>>) {
        *self.lasting_mismatches.write().unwrap_or_else(PoisonError::into_inner) = lasting;
    }

    /// Why a syncer's write must wait, if one of a review's `policies` is about to be sent it in another version.
    pub fn moving(&self, policies: &Policies, write: Write<'_, '_>) -> Option<Moving> {
        moving(policies, write, self.lasting_mismatches.read().unwrap_or_else(PoisonError::into_inner).as_ref()?)
    }

    /// Reviews that are under way finish with the set that they began with.
    pub fn replace(&self, origin: Origin, policies: Vec<Arc<Policy>>) {
        let mut by_origin = self.by_origin.lock().unwrap_or_else(PoisonError::into_inner);
        by_origin.insert(origin, policies);
        let all = Arc::new(Policies::new(by_origin.values().flatten().cloned()));
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = all;
    }
}
