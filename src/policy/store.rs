//! The policies in force, from files and from the cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::retain::{Policies, Policy};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Files,
    Cluster,
}

#[derive(Default)]
pub struct PolicyStore {
    by_origin: Mutex<BTreeMap<Origin, Vec<Arc<Policy>>>>,
    current: RwLock<Arc<Policies>>,
}

impl PolicyStore {
    pub fn current(&self) -> Arc<Policies> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Reviews that are under way finish with the set that they began with.
    pub fn replace(&self, origin: Origin, policies: Vec<Arc<Policy>>) {
        let mut by_origin = self.by_origin.lock().unwrap_or_else(PoisonError::into_inner);
        by_origin.insert(origin, policies);
        let all = Arc::new(Policies::new(by_origin.values().flatten().cloned()));
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = all;
    }
}
