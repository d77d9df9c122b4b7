//! Ownership follows the value.
//!
//! The API server works out `managedFields` before admission, as if the write would land as sent. This takes that
//! back for whatever was retained, so that the field is still local at the next sync, and so that a write whose
//! every change was retained stores nothing. Say `tuner` has set `cpu`, and `hub` sends a new image:
//!
//! |          | image | cpu  | hub owns   | tuner owns |
//! |----------|-------|------|------------|------------|
//! | observed | app:1 | 750m | image      | cpu        |
//! | written  | app:2 | 100m | image, cpu |            |
//! | result   | app:2 | 750m | image      | cpu        |
//!
//! `image` is as written and keeps the write's owners. `cpu` is not, and gets the observed ones back.

use std::collections::BTreeMap;

use super::Facts;
use crate::managed_fields::entries::{self, Entry, STAND_IN};
use crate::managed_fields::fields::{Fields, is_same_set, union};
use crate::managed_fields::follow::{Edits, Values, follow};
use crate::object::{Change, FieldPath, Json};
use crate::retain::write::content::{Ignoring, have_same_content};

/// Each such value costs a copy of the lists around it.
const MAX_STILL_LOCAL: usize = 64;

/// The three versions of the object.
#[derive(Clone, Copy)]
pub struct Settling<'s, 'a> {
    pub written: &'s Json<'a>,
    pub observed: &'s Json<'a>,
    pub result: &'s Json<'a>,
}

pub struct Settled<'a> {
    pub managed_fields: Option<Json<'a>>,
    /// The entries that do not stay as they were observed.
    pub altered: Vec<usize>,
}

/// Which time an entry gets if it ends up owning just what it owned before the write.
#[derive(Clone, Copy, PartialEq)]
enum EntryTime {
    /// The object does not change, so a new time alone would cost a write to etcd.
    AsObserved,
    AsWritten,
}

#[derive(Default)]
struct Rebuilt<'a> {
    /// By their index in [`Facts::entries`].
    entries: BTreeMap<usize, Json<'a>>,
    altered: Vec<usize>,
}

impl<'a> Facts<'_, 'a> {
    /// The `managedFields` for the result. `still_local` are atomic values that keep their local owner although they
    /// land as written.
    pub fn settle(&self, settling: Settling<'_, 'a>, still_local: &[FieldPath<'a>]) -> Settled<'a> {
        let as_written = || Settled {
            managed_fields: self.write.desired.managed_fields.clone(),
            altered: self.changed().map(|(number, _)| number).collect(),
        };
        let as_observed =
            || Settled { managed_fields: self.write.observed.managed_fields.clone(), altered: Vec::new() };
        // Setting such a value to null in the write makes it differ from the result, so it is treated like a kept one.
        let set_apart = |body: Json<'a>, path: &FieldPath<'a>| path.replace(&body, Json::Null).unwrap_or(body);
        let written = &still_local.iter().take(MAX_STILL_LOCAL).fold(settling.written.clone(), set_apart);
        if written == settling.result || !settling.result.get("metadata").is_some_and(Json::is_map) {
            return as_written();
        }
        // If every change was undone, the stored entries return. But an apply still comes to co-own each value that it
        // agrees with.
        let is_no_op = have_same_content(settling.result, settling.observed, Ignoring::NothingElse);
        let is_undone = is_no_op && !have_same_content(written, settling.observed, Ignoring::NothingElse);
        if is_undone && !self.changed().any(|(_, entry)| entry.is_an_apply()) {
            return as_observed();
        }
        let mut edits = self.edits(Settling { written, ..settling });
        // An entry in another API version spells its paths differently, so we cannot tell which to give back. It gets
        // all of them.
        for (number, entry) in self.changed() {
            if entry.is_in_another_version(self.write.desired.api_version()) && !self.is_syncer(number) {
                edits.insert(number, entry.observed_set().cloned());
            }
        }
        if edits.is_empty() {
            return as_written();
        }
        let entry_time =
            if is_no_op || only_leaves_out_of_spec(settling) { EntryTime::AsObserved } else { EntryTime::AsWritten };
        let Rebuilt { entries, altered } = self.rebuilt(edits, entry_time);
        if altered.is_empty() {
            return as_observed();
        }
        Settled { managed_fields: entries::into_list(entries.into_values().collect()), altered }
    }

    /// The same as [`Self::settle`] for a takeover, with `settling.written` as the syncer's next write. The entries
    /// that it removed come back under a stand-in's name, with just the fields that were retained.
    pub fn settle_takeover(&self, settling: Settling<'_, 'a>) -> Option<Json<'a>> {
        let edits = self.edits(settling);
        if edits.is_empty() {
            return self.write.desired.managed_fields.clone();
        }
        let mut by_identity: BTreeMap<[String; 4], Json<'a>> = BTreeMap::new();
        for (number, mut json) in self.rebuilt(edits, EntryTime::AsObserved).entries {
            if let Some(entry) = self.entries.get(number)
                && entry.written.is_none()
                && !self.is_syncer(number)
            {
                json = stand_in(&json, entry.manager());
            }
            // An earlier takeover may have left a stand-in of the same name.
            let identity = entries::identity(&json).map(str::to_owned);
            if let Some(earlier) = by_identity.get(&identity).and_then(|earlier| earlier.get("fieldsV1"))
                && let Some(set) = json.get("fieldsV1")
            {
                json = entries::with_set(&json, union(earlier, set));
            }
            by_identity.insert(identity, json);
        }
        entries::into_list(by_identity.into_values().collect())
    }

    fn changed(&self) -> impl Iterator<Item = (usize, &Entry<'_, 'a>)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.is_changed())
    }

    /// An entry that the write left alone has nothing to take back, and stays unread. But if the result lacks something
    /// that an apply or a patch carried along, such an entry may own that, and must not go on naming it.
    fn concerned(&self, settling: Settling<'_, 'a>) -> Vec<(usize, &Entry<'_, 'a>)> {
        let desired = self.write.desired;
        let changes = || self.diff(&FieldPath::default(), Some(settling.written), Some(settling.result));
        let may_drop_carried = desired.is_derived_from_the_stored() && changes().iter().any(Change::is_removal);
        let is_concerned = |entry: &Entry<'_, 'a>| {
            entry.is_changed() || (may_drop_carried && !entry.is_in_another_version(desired.api_version()))
        };
        self.entries.iter().enumerate().filter(|(_, entry)| is_concerned(entry)).collect()
    }

    fn edits(&self, settling: Settling<'_, 'a>) -> Edits<'a> {
        let concerned = self.concerned(settling);
        let after = Fields::of(concerned.iter().map(|(number, entry)| (*number, entry.written_set())));
        let before = if self.is_untracked() {
            // Someone wiped `managedFields`, and this apply starts them again. A kept value needs an owner, or it would
            // count as a default.
            Fields::of(self.applier().map(|applier| (self.entries.len(), applier.written_set())).into_iter())
        } else {
            Fields::of(concerned.iter().map(|(number, entry)| (*number, entry.observed_set())))
        };
        follow(
            &before,
            &after,
            Values {
                written: Some(settling.written),
                observed: Some(settling.observed),
                result: Some(settling.result),
            },
        )
    }

    /// Applies the edits. An entry that ends up with its observed set gets its observed text, because the API server
    /// compares bytes.
    fn rebuilt(&self, mut edits: Edits<'a>, entry_time: EntryTime) -> Rebuilt<'a> {
        let mut rebuilt = Rebuilt::default();
        for (number, entry) in self.entries.iter().enumerate() {
            let set = edits.remove(&number).unwrap_or_else(|| entry.written_set().cloned());
            let has_same_set = || match (&set, entry.observed_set()) {
                (Some(set), Some(observed)) => is_same_set(set, observed),
                (set, observed) => set.is_none() && observed.is_none(),
            };
            let json = if (entry_time == EntryTime::AsObserved || !entry.has_new_time()) && has_same_set() {
                entry.observed.cloned()
            } else {
                rebuilt.altered.push(number);
                entry.written.or(entry.observed).zip(set).map(|(json, set)| entries::with_set(json, set))
            };
            rebuilt.entries.extend(json.map(|json| (number, json)));
        }
        // An edit that is left over belongs to the owner that [`Self::edits`] made up for an object with no
        // `managedFields`.
        if let Some((number, Some(set))) = edits.pop_last()
            && let Some(applier) = self.applier().and_then(|entry| entry.written)
        {
            rebuilt.altered.push(number);
            rebuilt.entries.insert(number, entries::with_set(&stand_in(applier, "before-first-apply"), set));
        }
        rebuilt
    }
}

/// Whether the write only lacks some fields of `spec`. The API server gives no entry a new time for a removal. Such a
/// write may change nothing at all, because a Service's `clusterIP` is put back after admission.
fn only_leaves_out_of_spec(settling: Settling<'_, '_>) -> bool {
    let (Some(observed), Some(result)) = (settling.observed.get("spec"), settling.result.get("spec")) else {
        return false;
    };
    let filled_in = settling.result.with(&["spec"], Some(observed.with_all(result.entries().iter().cloned())));
    have_same_content(&filled_in, settling.observed, Ignoring::NothingElse)
}

fn stand_in<'a>(entry: &Json<'a>, manager: &str) -> Json<'a> {
    entries::renamed(entry, STAND_IN, manager).with(&["operation"], Some(Json::String("Update".into())))
}
