//! Entries that a review ended for a write that may not land.
//!
//! The API server can refuse a write after its review. It also reviews a write against its cache first, and starts again
//! if that was behind. So a replica remembers such an entry, and a later review brings it back.

use jiff::{SignedDuration, Timestamp};

use super::Review;
use super::edits::Edit;
use super::listed::{field_path, still_differs};
use crate::object::Object;
use crate::policy::KeptField;
use crate::retain::evidence::StoredObject;

/// The second review of a write comes within this time, even beside a slow webhook.
const RETRIED_WITHIN: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub struct Ended {
    pub entry: KeptField,
    /// The write has not landed as long as the object has this version.
    version: String,
    at: Timestamp,
}

impl Ended {
    /// At any other time, someone may have made the same change anew.
    pub fn may_return(&self, stored: &Object<'_>, now: Timestamp) -> bool {
        self.at.duration_until(now) < RETRIED_WITHIN || self.version == version_of(stored, &self.entry)
    }
}

/// What to remember of the entries that these edits end. `landing` is the object that the write is to store.
pub fn remember<'a>(review: Review<'_, 'a>, edits: &[Edit], landing: &Object<'a>) -> Vec<Edit> {
    let is_ended = |entry: &&KeptField| edits.iter().any(|edit| matches!(edit, Edit::End(path) if *path == entry.path));
    let observed = review.write.observed;
    // Such an entry has ended with its rule or hold, whether the write lands or not.
    let keeps_its_local_value = |entry: &KeptField| {
        [observed, landing].iter().all(|object| entry.digest() == Some(review.digest_at(&entry.path, object)))
            && differs(review, entry)
    };
    let remembered = |entry: &KeptField| {
        let version = version_of(observed, entry);
        Edit::Remember(Box::new(Ended { entry: entry.clone(), version, at: review.now }))
    };
    review.report.kept.iter().filter(is_ended).filter(|entry| !keeps_its_local_value(entry)).map(remembered).collect()
}

/// Brings back those of the entries whose local value the stored object has after all.
pub fn restore(review: Review<'_, '_>, ended: Vec<Ended>) -> Vec<Edit> {
    let observed = review.write.observed;
    let returned = |Ended { entry, .. }: Ended| {
        let digest = review.digest_at(&entry.path, observed);
        let seen = entry.seen.iter().find(|seen| seen.digest == digest).filter(|_| differs(review, &entry))?;
        match review.report.kept.iter().find(|newer| newer.path == entry.path) {
            Some(newer) if newer.has_seen(digest) => None,
            Some(newer) => Some(Edit::sighting(newer, seen.clone())),
            None => Some(Edit::Restore(entry)),
        }
    };
    ended.into_iter().filter_map(returned).collect()
}

fn differs(review: Review<'_, '_>, entry: &KeptField) -> bool {
    let stored = StoredObject::new(review.write.observed, review.context);
    field_path(&entry.path).is_some_and(|path| still_differs(entry, &path, &stored.evidence))
}

/// What changes whenever the entry's field does. A status write moves no generation, and nor does a label.
fn version_of(object: &Object<'_>, entry: &KeptField) -> String {
    let generation = object.body.at(&["metadata", "generation"]).filter(|_| entry.path.starts_with("spec"));
    generation.map_or_else(|| object.metadata("resourceVersion").to_owned(), ToString::to_string)
}
