//! Who set each recent value of a listed field, since a review cannot know that its write will land.
//!
//! The API server can refuse a write after its review. It also reviews a write against its cache first, and starts again
//! if that was behind. Say that `first` set an image, and that a write by `second` is then refused. The entry names
//! `second` until the next review finds the image of `first` in the stored object.

use std::cell::OnceCell;

use jiff::{SignedDuration, Timestamp};

use super::Review;
use super::edits::Edit;
use super::listed::{field_path, still_differs};
use crate::object::{FieldPath, Fingerprint, Json, Object};
use crate::policy::KeptField;
use crate::retain::evidence::StoredObject;

/// The second review of a write comes within this time, even beside a slow webhook.
const RETRIED_WITHIN: SignedDuration = SignedDuration::from_secs(5);
const MAX_VALUES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    /// For when a review has ended the entry.
    pub entry: KeptField,
    /// The newest first.
    values: Vec<Value>,
    /// The object that the last review saw lacked the local change, and may have been older than that change.
    may_be_outdated: bool,
    /// The last reviewed write has not landed as long as the object has this version.
    version: String,
    reviewed_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
struct Value {
    fingerprint: Fingerprint,
    user: Option<String>,
}

impl History {
    /// At any other time, another replica may have seen someone else set one of these values.
    pub fn is_current(&self, stored: &Object<'_>, now: Timestamp) -> bool {
        self.reviewed_at.duration_until(now) < RETRIED_WITHIN || self.version == version_of(stored, &self.entry)
    }
}

/// The new history of each entry that these edits end or give a user. `landing` is the object that the write is to store.
pub fn remember<'a>(review: Review<'_, 'a>, earlier: &[History], edits: &[Edit], landing: &Object<'a>) -> Vec<Edit> {
    let (observed, stored) = (review.write.observed, OnceCell::new());
    let history_after = |edit: &Edit| {
        let (text, new_entry) = match edit {
            Edit::End(text) => (text, None),
            Edit::Keep(text, keep) if keep.user.is_some() => (text, Some(keep.entry(text))),
            _ => return None,
        };
        let path = field_path(text)?;
        let old_entry = review.report.kept.iter().find(|entry| entry.path == *text);
        let stored = || &stored.get_or_init(|| StoredObject::new(observed, review.context)).evidence;
        let observed_entry = old_entry.filter(|entry| still_differs(entry, &path, stored()));
        // An entry that ends with its rule or hold stays ended, whether the write lands or not.
        if new_entry.is_none() && observed_entry.is_some() && path.find(&landing.body) == path.find(&observed.body) {
            return None;
        }
        let seen = [(new_entry.as_ref(), landing), (observed_entry, observed)].into_iter();
        let seen = seen.filter_map(|(entry, object)| {
            entry.map(|entry| Value { fingerprint: fingerprint_of(&path, object), user: entry.user.clone() })
        });
        let older = earlier.iter().filter(|history| history.entry.path == *text).flat_map(|history| &history.values);
        let mut values = Vec::<Value>::new();
        for value in seen.chain(older.cloned()) {
            if values.len() < MAX_VALUES && values.iter().all(|newer| newer.fingerprint != value.fingerprint) {
                values.push(value);
            }
        }
        let may_be_outdated = old_entry.is_some() && observed_entry.is_none();
        let entry = old_entry.cloned().or(new_entry)?;
        let version = version_of(observed, &entry);
        Some(Edit::Remember(Box::new(History { entry, values, may_be_outdated, version, reviewed_at: review.now })))
    };
    edits.iter().filter_map(history_after).collect()
}

/// Gives each field the entry of the value that the stored object has.
pub fn restore(review: Review<'_, '_>, histories: &[History]) -> Vec<Edit> {
    let (observed, stored) = (review.write.observed, OnceCell::new());
    let correction = |history: &History| {
        let path = field_path(&history.entry.path)?;
        let listed = review.report.kept.iter().find(|entry| entry.path == history.entry.path);
        let fingerprint = fingerprint_of(&path, observed);
        let entry = listed.unwrap_or(&history.entry);
        let user = match history.values.iter().find(|value| value.fingerprint == fingerprint) {
            Some(value) => &value.user,
            None if history.may_be_outdated => &entry.user,
            None => return None,
        };
        let stored = || &stored.get_or_init(|| StoredObject::new(observed, review.context)).evidence;
        let is_wrong = listed.is_none_or(|listed| listed.user != *user) && still_differs(entry, &path, stored());
        is_wrong.then(|| Edit::Restore(KeptField { user: user.clone(), ..entry.clone() }))
    };
    histories.iter().filter_map(correction).collect()
}

fn fingerprint_of<'a>(path: &FieldPath<'a>, object: &Object<'a>) -> Fingerprint {
    Fingerprint::EMPTY.then(&path.find(&object.body).map(Json::to_string).unwrap_or_default())
}

/// What changes whenever the entry's field does. A status write moves no generation, and nor does a label.
fn version_of(object: &Object<'_>, entry: &KeptField) -> String {
    let generation = object.body.at(&["metadata", "generation"]).filter(|_| entry.path.starts_with("spec"));
    generation.map_or_else(|| object.metadata("resourceVersion").to_owned(), ToString::to_string)
}
