//! Entries that a review ended, or gave another user, for a write that may not land.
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
pub struct Replaced {
    pub entry: KeptField,
    doubt: Doubt,
}

#[derive(Clone, Debug, PartialEq)]
enum Doubt {
    /// The write changes the field. It has not landed as long as the object has this version.
    MayBeRefused(String),
    /// The reviewed object lacked the local change at this time, and may have been older than that change.
    MayBeOutdated(Timestamp),
}

impl Replaced {
    /// A quick test, so that most reviews need not look for the field.
    pub fn may_return(&self, stored: &Object<'_>, now: Timestamp) -> bool {
        match &self.doubt {
            Doubt::MayBeRefused(version) => *version == version_of(stored, &self.entry),
            Doubt::MayBeOutdated(at) => at.duration_until(now) < RETRIED_WITHIN,
        }
    }
}

/// What to remember of the entries that these edits replace. `landing` is the object that the write is to store.
pub fn remember<'a>(review: Review<'_, 'a>, edits: &[Edit], landing: &Object<'a>) -> Vec<Edit> {
    let observed = review.write.observed;
    let is_replaced = |entry: &&KeptField| {
        edits.iter().any(|edit| match edit {
            Edit::End(path) => *path == entry.path,
            Edit::Keep(path, keep) => *path == entry.path && keep.user.as_ref().is_some_and(|user| *user != entry.user),
            _ => false,
        })
    };
    let replaced: Vec<_> = review.report.kept.iter().filter(is_replaced).collect();
    let Some(stored) = (!replaced.is_empty()).then(|| StoredObject::new(observed, review.context)) else {
        return Vec::new();
    };
    let with_doubt = |entry: &KeptField| {
        let path = field_path(&entry.path)?;
        let doubt = match still_differs(entry, &path, &stored.evidence) {
            true if path.find(&landing.body) == path.find(&observed.body) => return None,
            true => Doubt::MayBeRefused(version_of(observed, entry)),
            false => Doubt::MayBeOutdated(review.now),
        };
        Some(Edit::Remember(Replaced { entry: entry.clone(), doubt }))
    };
    replaced.into_iter().filter_map(with_doubt).collect()
}

/// Brings back those of the entries whose local change the stored object has after all.
pub fn restore(review: Review<'_, '_>, replaced: Vec<Replaced>) -> Vec<Edit> {
    let stored = StoredObject::new(review.write.observed, review.context);
    let returns = |Replaced { entry, doubt }: &Replaced| {
        let has_a_newer_entry =
            matches!(doubt, Doubt::MayBeOutdated(_)) && review.report.kept.iter().any(|one| one.path == entry.path);
        !has_a_newer_entry && field_path(&entry.path).is_some_and(|path| still_differs(entry, &path, &stored.evidence))
    };
    replaced.into_iter().filter(returns).map(|replaced| Edit::Restore(replaced.entry)).collect()
}

/// What changes whenever the entry's field does. A status write moves no generation, and nor does a label.
fn version_of(object: &Object<'_>, entry: &KeptField) -> String {
    let generation = object.body.at(&["metadata", "generation"]).filter(|_| entry.path.starts_with("spec"));
    generation.map_or_else(|| object.metadata("resourceVersion").to_owned(), ToString::to_string)
}
