//! Which `managedFields` entries are the syncer's, and what they say of this write.

use std::collections::HashSet;

use jiff::Timestamp;

use super::Ownership;
use super::entries::Entry;
use super::fields::{Fields, Parts};
use super::owners::Owners;
use crate::object::{FieldPath, Json};
use crate::retain::manifest::Style;
use crate::retain::marks::{KarmadaKeys, RAISING_MANAGER};

pub struct Writers {
    /// For each entry.
    is_syncer: Vec<bool>,
    /// When the syncer last changed the observed object.
    last_sync: Option<Timestamp>,
    pub has_syncer_in_another_version: bool,
    pub has_local_in_another_version: bool,
}

impl<'w, 'a> Ownership<'w, 'a> {
    pub(super) fn writers(&self) -> &Writers {
        self.writers.get_or_init(|| {
            let is_syncer = self.find_syncers();
            let of_side = |syncers: bool| {
                self.entries.iter().zip(&is_syncer).filter(move |(_, is)| **is == syncers).map(|(entry, _)| entry)
            };
            let is_foreign = |entry: &Entry<'_, '_>| {
                entry.observed.is_some()
                    && !entry.is_marker()
                    && entry.subresource() != "status"
                    && entry.is_in_another_version(self.write.desired.api_version())
            };
            Writers {
                last_sync: of_side(true).filter_map(Entry::observed_time).max(),
                has_syncer_in_another_version: of_side(true).any(is_foreign),
                has_local_in_another_version: of_side(false).any(is_foreign),
                is_syncer,
            }
        })
    }

    pub(super) fn is_syncer(&self, entry: usize) -> bool {
        self.writers().is_syncer.get(entry) == Some(&true)
    }

    /// The configured managers, the request's, and the one that the API server credits with this write.
    fn find_syncers(&self) -> Vec<bool> {
        let credited = self.credited_entries().into_iter().filter(|entry| can_be_the_writers(entry));
        let writers: HashSet<&str> = credited.map(Entry::manager).chain(self.write.field_manager).collect();
        let is_writers = |entry: &Entry<'_, '_>| can_be_the_writers(entry) && writers.contains(entry.manager());
        self.entries.iter().map(|entry| self.is_configured(entry) || is_writers(entry)).collect()
    }

    fn is_configured(&self, entry: &Entry<'_, '_>) -> bool {
        (self.configured_managers.matches(entry.manager()) && !entry.is_marker()) || entry.manager() == RAISING_MANAGER
    }

    /// The entries that show signs of this write, besides the configured ones.
    fn credited_entries(&self) -> Vec<&Entry<'w, 'a>> {
        let has_gained =
            |entry: &Entry<'_, 'a>| entry.written_set().is_some_and(|new| has_more(new, entry.observed_set()));
        let others = self.entries.iter().filter(|entry| !self.is_configured(entry));
        let credited: Vec<_> = others.filter(|entry| entry.has_new_time() || has_gained(entry)).collect();
        let is_writer_known =
            self.write.field_manager.is_some() || self.entries.iter().any(|entry| self.is_configured(entry));
        if !credited.is_empty() || is_writer_known {
            return credited;
        }
        // This is the weakest sign, because another webhook's change looks the same.
        let mut numbers = Vec::new();
        let written = self.in_the_write(&FieldPath::default()).fields;
        find_rewrites(&written, &self.write.observed.body, &self.write.desired.body, &mut numbers);
        numbers.into_iter().filter_map(|number| self.entries.get(number)).collect()
    }

    /// The writer's entry, if the write is a server-side apply whose paths can be read.
    pub fn applier(&self) -> Option<&Entry<'w, 'a>> {
        self.applier_number().and_then(|number| self.entries.get(number))
    }

    fn applier_number(&self) -> Option<usize> {
        *self.applier.get_or_init(|| self.find_applier())
    }

    fn find_applier(&self) -> Option<usize> {
        let manager = self.write.field_manager?;
        let is_own = |entry: &Entry<'_, '_>| {
            entry.manager() == manager && entry.written.is_some() && entry.subresource().is_empty()
        };
        if self.entries.iter().any(|entry| is_own(entry) && !entry.is_an_apply() && entry.has_new_time()) {
            return None;
        }
        let api_version = self.write.desired.api_version();
        self.entries
            .iter()
            .position(|entry| is_own(entry) && entry.is_an_apply() && !entry.is_in_another_version(api_version))
    }

    /// Whether the applied manifest has anything at this field.
    pub fn is_applied(&self, path: &FieldPath<'a>) -> bool {
        let applier = self.applier_number();
        self.in_the_write(path).entries().any(|entry| Some(entry) == applier)
    }

    /// Whether one of these owners is a syncer, and not the one that is writing.
    pub fn include_another_syncer(&self, owners: &Owners<'a>) -> bool {
        owners.entries().any(|number| self.is_another_syncer(number))
    }

    pub fn has_other_appliers(&self) -> bool {
        self.entries.iter().enumerate().any(|(number, entry)| entry.is_an_apply() && self.is_another_syncer(number))
    }

    fn is_another_syncer(&self, number: usize) -> bool {
        self.is_syncer(number)
            && self.entries.get(number).is_some_and(|entry| Some(entry.manager()) != self.write.field_manager)
    }

    /// Whether others own fields of the observed object, and no syncer has ever written to it.
    pub fn is_someone_elses(&self) -> bool {
        let is_a_syncers = |(number, entry): (usize, &Entry<'w, 'a>)| {
            entry.observed.is_some() && (entry.is_synthetic() || self.is_syncer(number))
        };
        !self.is_untracked()
            && KarmadaKeys::of(self.write.observed).is_none()
            && !self.entries.iter().enumerate().any(is_a_syncers)
    }

    /// Whether an entry is gone. If no value has changed, the writer must have rewritten `managedFields` itself.
    pub fn is_taken_over(&self) -> bool {
        !self.write.desired.managed_entries().is_empty() && self.entries.iter().any(|entry| entry.written.is_none())
    }

    /// Whether a manager changed something after the syncer did. An update that agrees with a value does not come
    /// to own it, so the manager that made an adopted object goes on owning the hub's values.
    pub(super) fn has_made_a_local_change(&self, number: usize, style: Style) -> bool {
        let Some(entry) = self.entries.get(number) else { return false };
        if self.is_syncer(number) || entry.is_synthetic() || entry.subresource() == "status" {
            return false;
        }
        match (entry.observed_time(), self.writers().last_sync) {
            (Some(own), Some(sync)) if own > sync => true,
            (Some(own), Some(sync)) if own < sync && style == Style::Update => false,
            _ => !is_the_creator(entry),
        }
    }
}

/// `kubectl scale` and `kubectl apply --server-side` share a name, but only the latter can be this write.
fn can_be_the_writers(entry: &Entry<'_, '_>) -> bool {
    !entry.is_synthetic() && entry.subresource().is_empty()
}

/// A workload's selector cannot be changed, and a top-level map is seldom added later.
pub(super) fn is_the_creator(entry: &Entry<'_, '_>) -> bool {
    let top = entry.observed_set().map(Json::opened).unwrap_or_default();
    let mut content = top.entries().iter().filter(|(name, _)| name != "f:metadata").map(|(_, inner)| inner.opened());
    content.any(|inner| [".", "f:selector", "f:scaleTargetRef"].iter().any(|name| inner.get(name).is_some()))
}

/// Whether `new` holds anything that `old` does not.
fn has_more<'a>(new: &Json<'a>, old: Option<&Json<'a>>) -> bool {
    let Some(old) = old else { return true };
    if new == old {
        return false;
    }
    let new = new.opened();
    let old = old.opened();
    new.entries().iter().any(|(name, inner)| name != "." && has_more(inner, old.get(name)))
}

/// Whoever still owns a value that the write changed must have written it, since all others lose it.
fn find_rewrites<'a>(fields: &Fields<'a>, observed: &Json<'a>, written: &Json<'a>, credited: &mut Vec<usize>) {
    if fields.children().is_empty() && !observed.is_map() && fields.owners().len() == 1 {
        credited.extend(fields.owners());
    }
    let old = Parts::of(Some(observed), &[fields]);
    let new = Parts::of(Some(written), &[fields]);
    for (name, child) in fields.children() {
        if let Some((old, new)) = old.get(name).zip(new.get(name)).filter(|(old, new)| old != new) {
            find_rewrites(&child.fields, old, new, credited);
        }
    }
}
