//! The holds that a replica knows of, by the object that each holds.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use jiff::Timestamp;

use super::StoppedWrite;
use crate::object::Object;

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
}

/// As in `on hold until 2026-03-01T04:00:00Z by the RetentionHold deployment-web: INC-7`.
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on hold until {:.0} by the RetentionHold {}: {}", self.until, self.name, self.reason)
    }
}

/// A kind of which a namespace has holds, in whichever version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HeldKind {
    pub group: String,
    pub kind: String,
    pub namespace: String,
}

impl HeldKind {
    fn of(ObjectId { group, kind, namespace, .. }: &ObjectId) -> Self {
        Self { group: group.clone(), kind: kind.clone(), namespace: namespace.clone() }
    }
}

/// No operation but `count_in_force` takes longer for there being many holds.
#[derive(Default)]
pub struct HoldStore(RwLock<Indexes>);

/// Holds in the order in which they end. The text is the RetentionHold's uid.
type ByEnd = BTreeMap<(Timestamp, String), Arc<Hold>>;

#[derive(Default)]
struct Indexes {
    by_uid: HashMap<String, Arc<Hold>>,
    by_target: HashMap<ObjectId, ByEnd>,
    by_kind: HashMap<HeldKind, ByEnd>,
}

impl HoldStore {
    /// Sets or removes the holds with these uids. A review sees all of the changes or none.
    pub fn update(&self, changes: impl IntoIterator<Item = (String, Option<Arc<Hold>>)>) {
        let Indexes { by_uid, by_target, by_kind } = &mut *self.0.write().unwrap_or_else(PoisonError::into_inner);
        for (uid, hold) in changes {
            if let Some(old) = by_uid.remove(&uid) {
                let end = (old.until, uid.clone());
                remove(by_target, old.target.clone(), &end);
                remove(by_kind, HeldKind::of(&old.target), &end);
            }
            if let Some(new) = hold {
                let end = (new.until, uid.clone());
                by_target.entry(new.target.clone()).or_default().insert(end.clone(), new.clone());
                by_kind.entry(HeldKind::of(&new.target)).or_default().insert(end, new.clone());
                by_uid.insert(uid, new);
            }
        }
    }

    pub fn with_uid(&self, uid: &str) -> Option<Arc<Hold>> {
        self.read().by_uid.get(uid).cloned()
    }

    /// A hold ends by the clock, so it needs no message from the API server to do so.
    pub fn on(&self, object: &Object<'_>, now: Timestamp) -> Option<Arc<Hold>> {
        if self.read().by_uid.is_empty() {
            return None;
        }
        self.last_on(&ObjectId::of(object)).filter(|hold| now < hold.until)
    }

    /// Of an object's holds, the one that ends last, or has.
    pub fn last_on(&self, target: &ObjectId) -> Option<Arc<Hold>> {
        self.read().by_target.get(target)?.values().next_back().cloned()
    }

    pub fn kinds_in_force(&self, now: Timestamp) -> Vec<HeldKind> {
        self.read().by_kind.iter().filter(|(_, holds)| lasts_past(holds, now)).map(|(kind, _)| kind.clone()).collect()
    }

    /// How many objects are held.
    pub fn count_in_force(&self, now: Timestamp) -> usize {
        self.read().by_target.values().filter(|holds| lasts_past(holds, now)).count()
    }

    fn read(&self) -> RwLockReadGuard<'_, Indexes> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

fn lasts_past(holds: &ByEnd, now: Timestamp) -> bool {
    holds.values().next_back().is_some_and(|last| now < last.until)
}

fn remove<K: Eq + Hash>(index: &mut HashMap<K, ByEnd>, key: K, end: &(Timestamp, String)) {
    if let Entry::Occupied(mut holds) = index.entry(key) {
        holds.get_mut().remove(end);
        if holds.get().is_empty() {
            holds.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn of_an_objects_holds_the_last_to_end_counts_as_they_change_and_go() {
        let web = ObjectId::new("apps/v1", "Deployment", "shop", "web");
        let hold = |second| Hold {
            name: "web".into(),
            target: web.clone(),
            api_version: "apps/v1".into(),
            until: at(second),
            reason: "INC-7".into(),
            stopped: None,
        };
        let store = HoldStore::default();
        for (uid, until, last, is_in_force_at_15) in [
            ("a", Some(10), Some(10), false),
            ("b", Some(20), Some(20), true),
            ("a", Some(20), Some(20), true),
            ("b", None, Some(20), true),
            ("a", Some(5), Some(5), false),
            ("a", None, None, false),
        ] {
            store.update([(uid.to_owned(), until.map(hold).map(Arc::new))]);
            assert_eq!(store.last_on(&web).map(|hold| hold.until), last.map(at));
            let counts = [store.count_in_force(at(15)), store.kinds_in_force(at(15)).len()];
            assert_eq!(counts, [usize::from(is_in_force_at_15); 2]);
        }
    }
}
