//! Keeps each entry's user with the value that this user set.
//!
//! A write can be refused after its review, or pass with none during an outage. And an item with no key moves when
//! another is put in front of it. So an entry has keyed digests of its last values, which each review compares with the
//! object.

use std::cell::OnceCell;
use std::collections::HashMap;

use jiff::SignedDuration;

use super::Review;
use super::edits::{Author, Edit};
use super::listed::{ByIndex, field_path, value_at};
use crate::object::{FieldPath, Object, REPLICAS};
use crate::policy::{KeptField, SeenValue};
use crate::retain::ownership::Facts;

/// Stands for the digest of a count that was written to `scale`, which is not reviewed.
const SCALED: i32 = 0;
/// `managedFields` have whole seconds, from before the review.
const SAME_WRITE_WITHIN: SignedDuration = SignedDuration::from_secs(2);

/// Gives each entry the user of the stored value, or none if no review saw that value being set.
pub fn correct_users(review: Review<'_, '_>) -> Vec<Edit> {
    let (observed, facts) = (review.write.observed, OnceCell::new());
    let facts = || facts.get_or_init(|| Facts::of_stored(observed, &review.context.settings.syncers));
    let correction = |entry: &KeptField| {
        let is_scaled = entry.path.split('.').eq(REPLICAS.iter().copied()) && is_set_by_scale(facts());
        let digest = if is_scaled { SCALED } else { review.digest_at(&entry.path, observed) };
        if entry.digest() == Some(digest) {
            return Vec::new();
        }
        let is_new = !is_scaled && !entry.has_seen(digest);
        if is_new && ByIndex::of(&entry.path).is_some() {
            // This is another item, which may well be the hub's.
            return vec![Edit::End(entry.path.clone())];
        }
        // A webhook after ours may have changed the value, as when it points an image at a mirror. If instead another
        // replica saw someone set the value, that user replaces this one.
        let is_of_the_last_write = |newest: &&SeenValue| {
            let written = field_path(&entry.path).and_then(|path| facts().author(&path)?.time);
            written.is_some_and(|written| written.duration_until(newest.time.0).abs() < SAME_WRITE_WITHIN)
        };
        let rewritten = entry.seen.first().filter(|_| is_new).filter(is_of_the_last_write);
        let author =
            rewritten.and_then(|seen| seen.user.clone()).map(|user| Author { user, digest, is_removal: false });
        let sighting = Edit::sighting(entry, SeenValue::new(digest, review.now, None));
        [sighting].into_iter().chain(author.map(|author| Edit::Attribute(entry.path.clone(), author))).collect()
    };
    review.report.kept.iter().flat_map(correction).collect()
}

/// Moves each entry of an item with no key to the index at which this object has its value.
pub fn follow_items<'a>(review: Review<'_, 'a>, object: &Object<'a>) -> Vec<Edit> {
    let (mut ends, mut moved) = (Vec::new(), Vec::new());
    let mut indexes = HashMap::<_, HashMap<_, _>>::new();
    for entry in &review.report.kept {
        let (Some(item), Some(digest)) = (ByIndex::of(&entry.path), entry.digest()) else { continue };
        if review.digest_at(&entry.path, object) == digest {
            continue;
        }
        let index_by_digest = indexes.entry((item.list, item.rest)).or_insert_with(|| {
            let items = value_at(item.list, &object.body).map(|list| list.items()).unwrap_or_default();
            let values = items.iter().enumerate().filter_map(|(index, one)| Some((index, item.value_in(one)?)));
            values.map(|(index, value)| (review.digest_of(&entry.path, Some(value)), index)).collect()
        });
        if let Some(&index) = index_by_digest.get(&digest) {
            let mut entry_there = KeptField { path: ByIndex { index, ..item }.to_string(), ..entry.clone() };
            entry_there.see(SeenValue::new(digest, review.now, None));
            ends.push(Edit::End(entry.path.clone()));
            moved.push(Edit::Restore(entry_there));
        }
    }
    [ends, moved].concat()
}

/// Whether the replica count was last written to the `scale` subresource. Nobody owns it after that took it through zero.
pub fn is_set_by_scale(facts: &Facts<'_, '_>) -> bool {
    let owners = facts.owners(&FieldPath::of(REPLICAS));
    let mut entries = owners.entries().filter_map(|number| facts.entries.get(number));
    owners.are_none() || entries.any(|entry| entry.subresource() == "scale")
}
