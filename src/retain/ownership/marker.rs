//! Notices a sync that passed the webhook by, in audit mode or while it failed open.
//!
//! The API server dates a manager's entry whenever that manager changes something. Each review copies the syncer's
//! date into an entry of ours, so a syncer's entry with a later date was written unreviewed. The date is not in the
//! baseline, whose text must be the same in a dry run and in the real write.

use std::collections::BTreeSet;

use super::Ownership;
use super::entries::{self, Entry, MARKER, text};
use super::fields::is_same_set;
use crate::object::{Json, Object};
use crate::retain::marks::{BASELINE, KarmadaKeys, LAST_APPLIED};

/// The API server drops an entry that owns nothing. No object has this annotation, so no apply conflicts over it.
const FIELDS: &str = r#"{"f:metadata":{"f:annotations":{"f:kube-retain.dev/reviewed":{}}}}"#;
const FIELDS_IF_IN_PART: &str = r#"{"f:metadata":{"f:annotations":{"f:kube-retain.dev/reviewed-in-part":{}}}}"#;

/// How much of the hub's current manifest the baseline is known to have.
#[derive(Clone, Copy, PartialEq)]
pub enum Heard {
    All,
    /// Helm 3 sends nothing for a field that already has the chart's value, and a hold stops a write unheard.
    Part,
}

/// The `managedFields` that say so of an object's baseline, for when the hold that stopped the write is gone.
/// `None` if they say so already, or if there is no baseline.
pub fn owners_after_a_missed_write<'a>(object: &Object<'a>) -> Option<Json<'a>> {
    let (reviewed, in_part) = (Json::Raw(FIELDS), Json::Raw(FIELDS_IF_IN_PART));
    let entries = object.managed_entries();
    let position =
        entries.iter().position(|entry| entry.get("fieldsV1").is_some_and(|set| is_same_set(set, &reviewed)))?;
    let marker = entries.get(position)?.with(&["fieldsV1"], Some(in_part));
    Some(object.managed_fields.as_ref()?.with_child(position, marker))
}

impl<'w, 'a> Ownership<'w, 'a> {
    pub(super) fn marker(&self) -> Option<&Entry<'w, 'a>> {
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

    pub fn heard(&self) -> Heard {
        let has_all = match self.marker().and_then(Entry::observed_set) {
            Some(set) => !is_same_set(set, &Json::Raw(FIELDS_IF_IN_PART)),
            // Then only the traces of a syncer that sends whole manifests can tell.
            None => {
                let mut entries = self.entries.iter().enumerate();
                KarmadaKeys::of(self.write.observed).is_some()
                    || self.write.observed.annotation(LAST_APPLIED).is_some()
                    || entries.any(|(number, entry)| entry.is_an_apply() && self.is_syncer(number))
            }
        };
        if has_all { Heard::All } else { Heard::Part }
    }

    /// `managed_fields` with the marker that an object with this body is to have: none, if it has no baseline.
    pub fn marked_as_reviewed(
        &self,
        managed_fields: Option<Json<'a>>,
        body: &Json<'a>,
        heard: Heard,
    ) -> Option<Json<'a>> {
        let has_baseline = body.at(&["metadata", "annotations", BASELINE]).is_some();
        if !has_baseline && self.marker().is_none() {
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
            entries
                .iter()
                .find(is_marker)
                .is_none_or(|old| text(old, "time") < text(latest, "time") || heard != self.heard())
        };
        let marker = match latest.filter(is_outdated) {
            _ if !has_baseline => None,
            Some(latest) => Some(marker_for(latest, heard)),
            None => return managed_fields,
        };
        entries::into_list(others.cloned().chain(marker).collect())
    }
}

fn marker_for<'a>(syncers: &Json<'a>, heard: Heard) -> Json<'a> {
    let fields = Json::Raw(if heard == Heard::All { FIELDS } else { FIELDS_IF_IN_PART });
    // An apply's entry does not count towards the ten that the API server keeps apart.
    let changes = [("operation".into(), Json::String("Apply".into())), ("fieldsV1".into(), fields)];
    entries::renamed(syncers, MARKER, text(syncers, "manager")).with_all(changes)
}
