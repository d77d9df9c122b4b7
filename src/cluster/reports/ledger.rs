//! What a replica knows of each object's report: the stored version, and the edits that wait to be written.
//!
//! Reviews only read and add here. Both maps go by the uid of the report's object, so an object that is made again
//! under the same name starts afresh.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::object::Object;
use crate::policy::{ReportSpec, ReportTarget};
use crate::reports::edits::{Edit, Edits};
use crate::reports::ended::Ended;
use crate::telemetry::metrics::Metrics;

/// A local change and the sync that follows it then make one write.
const FIRST_WRITE_AFTER: Duration = Duration::from_secs(1);
/// Between two writes of one report, by whichever replica.
const WRITE_INTERVAL: Duration = Duration::from_secs(10);
/// Keeps the replicas from writing in the same moment, which one of them would lose.
const MAX_JITTER_MILLIS: u64 = 500;
/// How long a replica remembers who made a change that no rule keeps.
const REMEMBERED_FOR: Duration = Duration::from_hours(24);
const MAX_EDITED_OBJECTS: usize = 2000;
const MAX_TRIES: u8 = 6;

/// A report as the API server has it.
#[derive(PartialEq)]
pub struct StoredReport {
    /// `None` once `kubectl delete --cascade=orphan` has removed the object.
    pub owner_uid: Option<String>,
    pub namespace: String,
    pub resource_version: String,
    pub spec: Arc<ReportSpec>,
}

struct Edited {
    target: ReportTarget,
    edits: Edits,
    last_edit: Instant,
    /// When to compare the edits with the stored report. `None` if they change nothing in it.
    due: Option<Instant>,
    not_before: Instant,
    failed_tries: u8,
}

/// A report to create, update or delete.
pub struct Due {
    pub owner_uid: String,
    pub stored: Option<Arc<StoredReport>>,
    pub spec: ReportSpec,
    edits: Edits,
}

/// What a review needs to know of its object.
#[derive(Default)]
pub struct Known {
    pub report: Option<Arc<ReportSpec>>,
    pub removals: Vec<String>,
    pub ended: Vec<Ended>,
}

#[derive(Default)]
struct Maps {
    stored: HashMap<String, Arc<StoredReport>>,
    edited: HashMap<String, Edited>,
}

pub struct Ledger {
    maps: Mutex<Maps>,
    metrics: Arc<Metrics>,
}

impl Ledger {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { maps: Mutex::default(), metrics }
    }

    fn maps(&self) -> MutexGuard<'_, Maps> {
        self.maps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn known(&self, object: &Object<'_>, now: Timestamp) -> Known {
        let (maps, uid) = (self.maps(), object.metadata("uid"));
        let report = maps.stored.get(uid).map(|stored| stored.spec.clone());
        let Some(Edited { edits, due, .. }) = maps.edited.get(uid) else { return Known { report, ..Known::default() } };
        Known {
            report: if due.is_some() {
                Some(edits.applied_to(&report.unwrap_or_default(), now).into())
            } else {
                report
            },
            removals: edits.removals().map(str::to_owned).collect(),
            ended: edits.ended().filter(|ended| ended.may_return(object, now)).cloned().collect(),
        }
    }

    pub fn add(&self, object: &Object<'_>, edits: Vec<Edit>, now: Timestamp) {
        if !edits.is_empty() {
            self.add_for(object.metadata("uid"), || ReportTarget::of(object), edits, now);
        }
    }

    pub(super) fn add_for(&self, uid: &str, target: impl FnOnce() -> ReportTarget, edits: Vec<Edit>, now: Timestamp) {
        let (edited, instant) = (&mut self.maps().edited, Instant::now());
        if !edited.contains_key(uid) && !make_room(edited) {
            return self.metrics.report_updates_dropped.inc();
        }
        let object = edited.entry(uid.to_owned()).or_insert_with(|| Edited::new(target(), instant));
        edits.into_iter().for_each(|edit| object.edits.add(edit, now));
        object.last_edit = instant;
        object.due.get_or_insert(instant + FIRST_WRITE_AFTER);
    }

    /// Takes in what the watch or a write's answer has shown. Another replica's entry may lack a user that this one knows.
    pub(super) fn set_stored(&self, uid: &str, report: Option<Arc<StoredReport>>) {
        let (Maps { stored, edited }, instant) = (&mut *self.maps(), Instant::now());
        let is_written = report.is_some();
        let before = match report.clone() {
            Some(report) => stored.insert(uid.to_owned(), report),
            None => stored.remove(uid),
        };
        if let Some(object) = edited.get_mut(uid).filter(|_| before != report) {
            object.due.get_or_insert(instant);
            if is_written {
                object.pause(instant);
            }
        }
    }

    pub(super) fn all_stored(&self) -> Vec<(String, Arc<StoredReport>)> {
        self.maps().stored.iter().map(|(uid, report)| (uid.clone(), report.clone())).collect()
    }

    pub(super) fn forget_old_edits(&self) {
        self.maps().edited.retain(|_, object| object.due.is_some() || object.last_edit.elapsed() < REMEMBERED_FOR);
    }

    /// The report that has waited longest, if its edits change it.
    pub fn next_due(&self, instant: Instant, now: Timestamp) -> Option<Due> {
        loop {
            let Maps { stored, edited } = &mut *self.maps();
            let due =
                edited.iter_mut().filter(|(_, one)| one.due.is_some_and(|due| due.max(one.not_before) <= instant));
            let (uid, object) = due.min_by_key(|(_, object)| object.due)?;
            let stored = stored.get(uid).cloned();
            let blank = ReportSpec { target: object.target.clone(), ..ReportSpec::default() };
            let spec = match &stored {
                Some(orphan) if orphan.owner_uid.is_none() => blank,
                _ => object.edits.applied_to(stored.as_ref().map_or(&blank, |stored| &stored.spec), now),
            };
            let edits = object.edits.clone();
            object.due = None;
            if stored.as_ref().map_or(spec.is_empty(), |stored| *stored.spec == spec && !spec.is_empty()) {
                object.edits.settle(&edits, &spec);
            } else {
                // Reviews go on seeing the edits while they are being written.
                object.due = Some(instant);
                object.pause(instant);
                return Some(Due { owner_uid: uid.clone(), stored, spec, edits });
            }
        }
    }

    /// `resource_version` is `None` for a report that was deleted.
    pub fn written(&self, due: Due, namespace: &str, resource_version: Option<String>) {
        let Maps { stored, edited } = &mut *self.maps();
        if let Some(object) = edited.get_mut(&due.owner_uid) {
            object.edits.settle(&due.edits, &due.spec);
            object.failed_tries = 0;
        }
        // The watch may have been faster.
        if stored.get(&due.owner_uid) == due.stored.as_ref() {
            let owner_uid = Some(due.owner_uid.clone());
            match resource_version {
                Some(resource_version) => {
                    let (namespace, spec) = (namespace.to_owned(), due.spec.into());
                    stored
                        .insert(due.owner_uid, Arc::new(StoredReport { owner_uid, namespace, resource_version, spec }))
                }
                None => stored.remove(&due.owner_uid),
            };
        }
    }

    /// After a minute of refusals the edits are dropped. The next sync brings the kept fields again.
    pub(super) fn refused(&self, due: &Due) {
        let edited = &mut self.maps().edited;
        let Some(object) = edited.get_mut(&due.owner_uid) else { return };
        object.failed_tries += 1;
        if object.failed_tries == MAX_TRIES {
            *object = Edited { not_before: object.not_before, ..Edited::new(object.target.clone(), Instant::now()) };
            self.metrics.report_updates_dropped.inc();
        }
    }

    pub fn reports(&self) -> Vec<Arc<ReportSpec>> {
        self.maps().stored.values().map(|stored| stored.spec.clone()).collect()
    }
}

impl Edited {
    fn new(target: ReportTarget, instant: Instant) -> Self {
        Self { target, edits: Edits::default(), last_edit: instant, due: None, not_before: instant, failed_tries: 0 }
    }

    fn pause(&mut self, instant: Instant) {
        let jitter = Duration::from_millis(RandomState::new().hash_one(()) % MAX_JITTER_MILLIS);
        self.not_before = instant + WRITE_INTERVAL + jitter;
    }
}

/// Forgets the users of the objects that were edited longest ago. False if every object still waits for its write.
fn make_room(edited: &mut HashMap<String, Edited>) -> bool {
    if edited.len() >= MAX_EDITED_OBJECTS {
        let mut idle: Vec<_> = edited.values().filter(|one| one.due.is_none()).map(|one| one.last_edit).collect();
        idle.sort_unstable();
        let last_to_go = idle.get(idle.len() / 4);
        edited.retain(|_, one| one.due.is_some() || Some(&one.last_edit) > last_to_go);
    }
    edited.len() < MAX_EDITED_OBJECTS
}
