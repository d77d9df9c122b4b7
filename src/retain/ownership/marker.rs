//! Notices a sync that was stored without being merged, in audit mode or while it failed open.
//!
//! The API server dates a manager's entry whenever that manager changes something. Each review copies the syncer's
//! date into an entry of ours, so a syncer's entry with a later date was written unreviewed. The date is not in the
//! baseline, whose text must be the same in a dry run and in the real write.

use std::collections::BTreeSet;

use super::Facts;
use super::style::{Style, is_by_ocm};
use crate::managed_fields::entries::{self, Entry, MARKER, text};
use crate::managed_fields::fields::is_same_set;
use crate::object::{FieldPath, Json, REPLICAS};
use crate::retain::write::karmada::{self, KarmadaKeys};
use crate::retain::write::marks::{BASELINE, LAST_APPLIED};

/// The API server drops an entry that owns nothing. No object has this annotation, so no apply conflicts over it.
pub const COMPLETE_SET: &str = r#"{"f:metadata":{"f:annotations":{"f:kube-retain.dev/reviewed":{}}}}"#;
pub const PARTIAL_SET: &str = r#"{"f:metadata":{"f:annotations":{"f:kube-retain.dev/reviewed-in-part":{}}}}"#;

/// How much of the hub's current manifest the baseline is known to have.
#[derive(Clone, Copy, PartialEq)]
pub enum Completeness {
    Complete,
    /// Helm 3 sends nothing for a field that already has the chart's value, and a write that a hold stops never reaches
    /// the baseline.
    Partial,
}

/// Whether an object has values that a user's rule or script kept. Without the marker, they would pass for the hub's.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    KeptValues,
    NothingKept,
}

impl<'w, 'a> Facts<'w, 'a> {
    pub fn marker(&self) -> Option<&Entry<'w, 'a>> {
        self.entries.iter().find(|entry| entry.is_marker() && entry.observed.is_some())
    }

    pub fn last_reviewed_sync(&self) -> Option<jiff::Timestamp> {
        self.marker()?.observed_time()
    }

    pub fn has_unreviewed_sync(&self) -> bool {
        let reviewed = self.marker().and_then(Entry::observed_time);
        let mut entries = self.entries.iter().enumerate();
        reviewed.is_some()
            && entries.any(|(number, entry)| {
                entry.observed_time() > reviewed && entry.subresource().is_empty() && self.is_syncer(number)
            })
    }

    /// Whether all owners of a value had set it before the syncer last replaced the whole object, unreviewed. That update
    /// would have overwritten a local value. It agreed with this one, and an update does not come to own such a value.
    pub fn predates_an_unreviewed_update(&self, path: &FieldPath<'a>) -> bool {
        let Some(update) = *self.unreviewed_update.get_or_init(|| self.find_unreviewed_update()) else { return false };
        let stored = self.write.observed;
        if karmada::copies_from_the_member(stored, path) || (path.is(REPLICAS) && karmada::retains_replicas(stored)) {
            return false;
        }
        // Times are whole seconds. Whoever created the object did so first.
        let is_older = |entry: &Entry<'w, 'a>| {
            entry.observed_time().is_some_and(|own| own < update || (own == update && entry.is_the_creator()))
        };
        let owners = self.owners(path);
        self.are_only_local(&owners) && owners.entries().filter_map(|number| self.entries.get(number)).all(is_older)
    }

    /// When the syncer last wrote, if it replaced the whole object then and nobody reviewed that.
    fn find_unreviewed_update(&self) -> Option<jiff::Timestamp> {
        let stored = self.write.observed;
        let sends_whole_objects =
            self.style == Style::Update || KarmadaKeys::of(stored).is_some() || is_by_ocm(self.write);
        // Version 0.1 reviewed a sync, and wrote a baseline, without leaving the marker.
        let is_unreviewed =
            if self.marker().is_some() { self.has_unreviewed_sync() } else { stored.annotation(BASELINE).is_none() };
        let syncers = self
            .entries
            .iter()
            .enumerate()
            .filter(|(number, entry)| self.is_syncer(*number) && entry.subresource().is_empty());
        let last = syncers.map(|(_, entry)| entry).max_by_key(|entry| entry.observed_time())?;
        last.observed_time().filter(|_| sends_whole_objects && is_unreviewed && !last.is_an_apply())
    }

    /// How much of the hub's manifest the baseline has after this write.
    pub fn completeness(&self) -> Completeness {
        match self.style {
            Style::Housekeeping | Style::Stored => self.stored_completeness(),
            Style::Patch if self.last_applied_text().is_none() => Completeness::Partial,
            // Helm names its manager when it creates an object, and goes on with patches. Karmada names none.
            Style::Update if self.write.is_creation() && self.write.field_manager.is_some() => Completeness::Partial,
            Style::Update | Style::Apply | Style::Patch => Completeness::Complete,
        }
    }

    fn stored_completeness(&self) -> Completeness {
        let has_all = match self.marker().and_then(Entry::observed_set) {
            Some(set) => !is_same_set(set, &Json::Raw(PARTIAL_SET)),
            // With no marker, the baseline is complete if the object shows signs of a syncer that sends whole
            // manifests.
            None => {
                let mut entries = self.entries.iter().enumerate();
                KarmadaKeys::of(self.write.observed).is_some()
                    || self.write.observed.annotation(LAST_APPLIED).is_some()
                    || entries.any(|(number, entry)| entry.is_an_apply() && self.is_syncer(number))
            }
        };
        if has_all { Completeness::Complete } else { Completeness::Partial }
    }

    /// `managed_fields` with the marker that an object with this body is to have: none, if it has no baseline and no
    /// kept value.
    pub fn marked_as_reviewed(
        &self,
        managed_fields: Option<Json<'a>>,
        body: &Json<'a>,
        holds: Holds,
    ) -> Option<Json<'a>> {
        let completeness = self.completeness();
        let is_needed = holds == Holds::KeptValues || body.at(&["metadata", "annotations", BASELINE]).is_some();
        if !is_needed && self.marker().is_none() {
            return managed_fields;
        }
        let entries = Json::items_of(managed_fields.as_ref());
        let is_marker = |entry: &&Json<'a>| text(entry, "manager").starts_with(MARKER);
        let syncers = self.entries.iter().enumerate().filter(|(number, _)| self.is_syncer(*number));
        let syncers: BTreeSet<_> = syncers.map(|(_, entry)| entry.manager()).collect();
        let is_the_syncers =
            |entry: &&Json<'a>| syncers.contains(text(entry, "manager")) && text(entry, "subresource").is_empty();
        let others = entries.iter().filter(|entry| !is_marker(entry));
        let latest = others.clone().filter(is_the_syncers).max_by_key(|entry| text(entry, "time"));
        let is_outdated = |latest: &&Json<'a>| {
            entries.iter().find(is_marker).is_none_or(|old| {
                text(old, "time") < text(latest, "time") || completeness != self.stored_completeness()
            })
        };
        let marker = match latest.filter(is_outdated) {
            _ if !is_needed => None,
            Some(latest) => Some(marker_for(latest, completeness)),
            None => return managed_fields,
        };
        entries::into_list(others.cloned().chain(marker).collect())
    }
}

fn marker_for<'a>(syncers: &Json<'a>, completeness: Completeness) -> Json<'a> {
    let fields = Json::Raw(if completeness == Completeness::Complete { COMPLETE_SET } else { PARTIAL_SET });
    // The API server merges the oldest updaters once there are ten, but never an applier.
    let changes = [("operation".into(), Json::String("Apply".into())), ("fieldsV1".into(), fields)];
    entries::renamed(syncers, MARKER, text(syncers, "manager")).with_all(changes)
}
