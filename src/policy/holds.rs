//! The holds that a replica knows of, by the object that each holds.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use jiff::Timestamp;

use super::StoppedWrite;
use crate::object::Object;
use crate::retain::{Inventory, Target};

/// An object, in whichever version of its kind it is read or written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _version)| group);
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Object<'_>) -> Self {
        Self::new(object.api_version(), object.kind(), object.metadata("namespace"), object.metadata("name"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    /// The RetentionHold's own name. It is in its target's namespace.
    pub name: String,
    pub target: ObjectId,
    pub api_version: String,
    pub until: Timestamp,
    pub reason: String,
    pub stopped: Option<StoppedWrite>,
    pub inventory: Inventory,
}

/// As in `on hold until 2026-03-01T04:00:00Z by the RetentionHold deployment-web: INC-7`.
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on hold until {:.0} by the RetentionHold {}: {}", self.until, self.name, self.reason)
    }
}

/// For each held object, the hold that ends last.
#[derive(Default)]
pub struct HoldStore(RwLock<HashMap<ObjectId, Arc<Hold>>>);

impl HoldStore {
    pub fn replace(&self, mut holds: Vec<Hold>) {
        holds.sort_by_key(|hold| hold.until);
        let by_target = holds.into_iter().map(|hold| (hold.target.clone(), Arc::new(hold))).collect();
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = by_target;
    }

    /// A hold ends by the clock, so it needs no message from the API server to do so.
    pub fn on(&self, object: &Object<'_>, now: Timestamp) -> Option<Arc<Hold>> {
        let holds = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if holds.is_empty() {
            return None;
        }
        holds.get(&ObjectId::of(object)).filter(|hold| now < hold.until).cloned()
    }

    /// Of an object's holds, the one that ends last, or has.
    pub fn last_on(&self, target: &ObjectId) -> Option<Arc<Hold>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(target).cloned()
    }

    /// In order, each once.
    pub fn kinds_in_force(&self, now: Timestamp) -> Vec<Target> {
        let holds = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let kinds = holds.values().filter(|hold| now < hold.until).map(|hold| (&hold.api_version, &hold.target.kind));
        let target =
            |(api_version, kind): (&String, &String)| Target { api_version: api_version.clone(), kind: kind.clone() };
        kinds.collect::<BTreeSet<_>>().into_iter().map(target).collect()
    }

    pub fn count_in_force(&self, now: Timestamp) -> usize {
        self.0.read().unwrap_or_else(PoisonError::into_inner).values().filter(|hold| now < hold.until).count()
    }
}
