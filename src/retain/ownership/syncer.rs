//! Which `managedFields` entries are the syncer's, and what they say of this write.

use std::collections::HashSet;

use jiff::Timestamp;

use super::Facts;
use super::style::Style;
use crate::managed_fields::entries::Entry;
use crate::managed_fields::fields::{find_rewrites, has_more};
use crate::managed_fields::owners::Owners;
use crate::object::FieldPath;
use crate::retain::write::karmada::KarmadaKeys;
use crate::retain::write::marks::RAISING_MANAGER;

pub struct Writers {
    /// For each entry of `managedFields`, whether it is the syncer's.
    is_syncer: Vec<bool>,
    /// When the syncer last changed the observed object.
    pub last_sync: Option<Timestamp>,
    pub has_syncer_in_another_version: bool,
    pub has_local_in_another_version: bool,
}

impl<'w, 'a> Facts<'w, 'a> {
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

    pub fn is_syncer(&self, entry: usize) -> bool {
        self.writers().is_syncer.get(entry) == Some(&true)
    }

    /// The syncer's entries are those of the configured managers, of the request's manager, and of the one that the API
    /// server credits with this write.
    fn find_syncers(&self) -> Vec<bool> {
        let credited = self.credited_entries().into_iter().filter(|entry| can_be_the_writers(entry));
        let writers: HashSet<&str> = credited.map(Entry::manager).chain(self.write.field_manager).collect();
        let is_writers = |entry: &Entry<'_, '_>| can_be_the_writers(entry) && writers.contains(entry.manager());
        self.entries.iter().map(|entry| self.is_configured(entry) || is_writers(entry)).collect()
    }

    pub fn is_configured(&self, entry: &Entry<'_, '_>) -> bool {
        (self.configured_managers.matches(entry.manager()) && !entry.is_marker()) || entry.manager() == RAISING_MANAGER
    }

    /// The entries, besides the configured ones, that this write has dated or added fields to. Karmada's request names
    /// no manager.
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
        // The last resort is the manager that still owns a changed value. Another webhook's change would look the same.
        let mut numbers = Vec::new();
        let written = self.owners_in_write(&FieldPath::default()).fields;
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
        self.owners_in_write(path).entries().any(|entry| Some(entry) == applier)
    }

    /// Whether one of these owners is a syncer, and not the one that is writing.
    pub fn is_another_syncer_among(&self, owners: &Owners<'a>) -> bool {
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
    pub fn was_never_synced(&self) -> bool {
        let is_a_syncers = |(number, entry): (usize, &Entry<'w, 'a>)| {
            entry.observed.is_some() && (entry.is_synthetic() || self.is_syncer(number))
        };
        !self.is_untracked()
            && KarmadaKeys::of(self.write.observed).is_none()
            && !self.entries.iter().enumerate().any(is_a_syncers)
    }

    /// Whether the write drops an entry of `managedFields`. If it changes no value, the syncer must have rewritten them
    /// itself.
    pub fn is_taken_over(&self) -> bool {
        !self.write.desired.managed_entries().is_empty() && self.entries.iter().any(|entry| entry.written.is_none())
    }

    /// Whether a manager changed something after the syncer did. An update does not come to own a value that it agrees
    /// with, so whoever made an adopted object goes on owning the hub's values, and that is no local change.
    pub fn has_made_a_local_change(&self, number: usize, style: Style) -> bool {
        let Some(entry) = self.entries.get(number) else { return false };
        if self.is_syncer(number) || entry.is_synthetic() || entry.subresource() == "status" {
            return false;
        }
        match (entry.observed_time(), self.writers().last_sync) {
            (Some(own), Some(sync)) if own > sync => true,
            (Some(own), Some(sync)) if own < sync && style == Style::Update => false,
            _ => !entry.is_the_creator(),
        }
    }
}

/// `kubectl scale` and `kubectl apply --server-side` share a manager's name, but a write to a subresource cannot be the
/// reviewed one.
fn can_be_the_writers(entry: &Entry<'_, '_>) -> bool {
    !entry.is_synthetic() && entry.subresource().is_empty()
}
