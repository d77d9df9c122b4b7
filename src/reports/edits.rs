//! Changes to a report, which apply to whatever version of it is stored by the time that they are written.
//!
//! An edit touches one field, so two replicas lose none of each other's entries. Their order is open too. If one replica
//! reviews `kubectl set image` and the other the sync after it, the first brings the user and the second the conflict.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::ended::Ended;
use super::listed::overlap;
use crate::object::Fingerprint;
use crate::policy::{KeptField, OverwrittenField, ReportSpec, SeenValue};

pub const MAX_KEPT: usize = 50;
pub const MAX_OVERWRITTEN: usize = 20;
const MAX_AUTHORS: usize = 3;
const MAX_PATH_BYTES: usize = 400;
const MAX_EDITED_FIELDS: usize = 2 * MAX_KEPT + MAX_OVERWRITTEN;
/// Another replica may still be waiting to write an entry that this one has seen end.
const ENDS_APPLY_FOR: SignedDuration = SignedDuration::from_secs(30);
/// A write to `scale` is not reviewed, so the last user who was seen to set the count need not be its author.
const REPLICAS: &str = "spec.replicas";

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Keep(String, Keep),
    /// The field is no longer kept, or no longer differs.
    End(String),
    Overwrite(String, Overwrite),
    /// A local change that no rule is known to keep. It makes no entry, but gives a later one its user.
    Attribute(String, Author),
    /// An entry that this review ends. That changes nothing in the report.
    Remember(Box<Ended>),
    /// Puts in an entry that an earlier review ended, or that had another index.
    Restore(KeptField),
    /// Whether more fields are kept than a report has room for.
    Truncate(bool),
}

impl Edit {
    /// Adds a value to an entry, and changes nothing else in it.
    pub fn sighting(entry: &KeptField, seen: SeenValue) -> Self {
        let keep = Keep { rule: entry.rule.clone(), held_back: None, seen: vec![seen], since: entry.since.0 };
        Self::Keep(entry.path.clone(), keep)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Keep {
    pub rule: String,
    /// `None` leaves what the entry has.
    pub held_back: Option<bool>,
    pub seen: Vec<SeenValue>,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Overwrite {
    pub user: Option<String>,
    pub rule: Option<String>,
    pub digest: i32,
    /// The API server reviews a write anew whenever the object's status changes under it. That counts once.
    pub occasion: Fingerprint,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Author {
    pub user: String,
    pub digest: i32,
    pub is_removal: bool,
}

/// One object's edits. Those of one field are combined, so an operator that fights over it adds only to a count.
#[derive(Clone, Default)]
pub struct Edits {
    fields: Vec<FieldEdits>,
    truncated: Option<bool>,
}

/// Each part has the time of its review.
#[derive(Clone, Default, PartialEq)]
struct FieldEdits {
    path: String,
    end: Option<Timestamp>,
    keep: Option<(Keep, Timestamp)>,
    overwrite: Option<(Overwrite, Timestamp)>,
    unwritten_overwrites: u32,
    /// The latest comes last. Its write may have been refused.
    authors: Vec<(Author, Timestamp)>,
    ended: Option<Box<Ended>>,
}

impl Edits {
    pub fn add(&mut self, edit: Edit, now: Timestamp) {
        let path = match &edit {
            Edit::Truncate(truncated) => return self.truncated = Some(*truncated),
            Edit::Keep(path, _) | Edit::End(path) | Edit::Overwrite(path, _) | Edit::Attribute(path, _) => path,
            Edit::Remember(ended) => &ended.entry.path,
            Edit::Restore(entry) => &entry.path,
        };
        let Some(field) = self.field(path) else { return };
        match edit {
            Edit::Keep(_, new) => {
                field.keep = Some(match field.keep.take() {
                    Some((mut old, at)) => {
                        let at = if new.held_back.is_some() && new.held_back != old.held_back { now } else { at };
                        new.seen.into_iter().rev().for_each(|seen| seen.merge_into(&mut old.seen));
                        (Keep { rule: new.rule, held_back: new.held_back.or(old.held_back), ..old }, at)
                    }
                    None => (new, now),
                });
            }
            Edit::End(_) => (field.end, field.keep, field.ended) = (Some(now), None, None),
            Edit::Overwrite(_, new) => {
                let is_repeated = field.overwrite.as_ref().is_some_and(|(old, _)| old.occasion == new.occasion);
                if !is_repeated {
                    field.unwritten_overwrites = field.unwritten_overwrites.saturating_add(1);
                    field.overwrite = Some((new, now));
                }
            }
            Edit::Attribute(_, author) => {
                field.authors.retain(|(old, _)| old.digest != author.digest);
                field.authors.drain(..field.authors.len().saturating_sub(MAX_AUTHORS - 1));
                field.authors.push((author, now));
            }
            Edit::Remember(ended) => field.ended = Some(ended),
            Edit::Restore(KeptField { rule, held_back, held_back_since, since, seen, .. }) => {
                let keep = Keep { rule, held_back: Some(held_back), seen, since: since.0 };
                (field.end, field.ended) = (Some(now), None);
                field.keep = Some((keep, held_back_since.map_or(now, |since| since.0)));
            }
            Edit::Truncate(_) => {}
        }
    }

    /// `None` if there is no room for it.
    fn field(&mut self, path: &str) -> Option<&mut FieldEdits> {
        if path.len() > MAX_PATH_BYTES {
            return None;
        }
        if self.fields.iter().all(|field| field.path != path) {
            if self.fields.len() == MAX_EDITED_FIELDS {
                self.fields.remove(self.fields.iter().position(|field| !field.makes_an_entry())?);
            }
            self.fields.reserve_exact(1);
            self.fields.push(FieldEdits { path: path.to_owned(), ..FieldEdits::default() });
        }
        self.fields.iter_mut().find(|field| field.path == path)
    }

    /// The fields that were removed here and not overwritten since. Nobody owns a removal, so a sync cannot see one.
    pub fn removals(&self) -> impl Iterator<Item = &str> {
        let is_removed = |field: &&FieldEdits| field.authors.last().is_some_and(|(author, _)| author.is_removal);
        self.fields.iter().filter(is_removed).map(|field| field.path.as_str())
    }

    pub fn ended(&self) -> impl Iterator<Item = &Ended> {
        self.fields.iter().filter_map(|field| field.ended.as_deref())
    }

    pub fn applied_to(&self, report: &ReportSpec, now: Timestamp) -> ReportSpec {
        let mut report = report.clone();
        for field in &self.fields {
            field.apply(&mut report, now);
        }
        for field in &self.fields {
            field.attribute(&mut report);
        }
        let ReportSpec { kept, overwritten, truncated, .. } = &mut report;
        overwritten.retain(|entry| entry.is_recent(now));
        overwritten.sort_by_key(|entry| Reverse(entry.last.0));
        kept.sort_by_key(|entry| (!entry.held_back, entry.since.0));
        *truncated =
            self.truncated.unwrap_or(*truncated) || kept.len() > MAX_KEPT || overwritten.len() > MAX_OVERWRITTEN;
        kept.truncate(MAX_KEPT);
        overwritten.truncate(MAX_OVERWRITTEN);
        report
    }

    /// Forgets what `written` has brought into `report`. Reviews may have added more in the meantime.
    pub fn settle(&mut self, written: &Self, report: &ReportSpec) {
        if self.truncated == written.truncated {
            self.truncated = None;
        }
        for field in &mut self.fields {
            let Some(old) = written.fields.iter().find(|old| old.path == field.path) else { continue };
            field.unwritten_overwrites = field.unwritten_overwrites.saturating_sub(old.unwritten_overwrites);
            if field.keep.is_some() && field.keep == old.keep && field.end == old.end {
                (field.keep, field.end) = (None, None);
            }
            let is_told = |(_, at): &(Author, Timestamp)| {
                report.overwritten.iter().any(|entry| overlap(&entry.path, &field.path) && entry.last >= second(*at))
            };
            field.authors.retain(|author| !(old.authors.contains(author) && is_told(author)));
        }
    }
}

impl FieldEdits {
    fn makes_an_entry(&self) -> bool {
        self.keep.is_some() || self.unwritten_overwrites > 0
    }

    fn apply(&self, report: &mut ReportSpec, now: Timestamp) {
        if let Some(end) = self.end.filter(|end| end.duration_until(now) < ENDS_APPLY_FOR) {
            report.kept.retain(|entry| entry.path != self.path || entry.since.0 > end);
        }
        if let Some((keep, at)) = &self.keep {
            self.apply_keep(keep, *at, &mut report.kept);
        }
        if let Some((Overwrite { user, rule, digest, .. }, at)) =
            self.overwrite.clone().filter(|_| self.unwritten_overwrites > 0)
        {
            let (path, count, last) = (self.path.clone(), self.unwritten_overwrites, second(at));
            match report.overwritten.iter_mut().find(|entry| entry.path == path) {
                Some(entry) if entry.last > last => entry.count = entry.count.saturating_add(count),
                Some(entry) => {
                    let count = entry.count.saturating_add(count);
                    *entry = OverwrittenField { path, count, last, user, rule, digest };
                }
                None => report.overwritten.push(OverwrittenField { path, count, last, user, rule, digest }),
            }
        }
    }

    fn apply_keep(&self, keep: &Keep, at: Timestamp, kept: &mut Vec<KeptField>) {
        if kept.iter().all(|entry| entry.path != self.path) {
            let (path, rule, since, seen) = (self.path.clone(), keep.rule.clone(), second(keep.since), Vec::new());
            kept.push(KeptField { path, rule, held_back: false, held_back_since: None, user: None, since, seen });
        }
        let Some(entry) = kept.iter_mut().find(|entry| entry.path == self.path) else { return };
        entry.rule.clone_from(&keep.rule);
        if let Some(held_back) = keep.held_back.filter(|held_back| *held_back != entry.held_back) {
            (entry.held_back, entry.held_back_since) = (held_back, held_back.then(|| second(at)));
        }
        // A sync could only estimate the time, from `managedFields`.
        if entry.user.is_none() {
            entry.since = second(keep.since).min(entry.since.clone());
        }
        keep.seen.iter().rev().for_each(|seen| entry.see(seen.clone()));
    }

    fn attribute(&self, report: &mut ReportSpec) {
        // The digest of a field inside or around this one cannot be compared.
        let authors_of = |path: &str, digest: i32| {
            let (is_related, is_the_same) = (overlap(path, &self.path), path == self.path);
            self.authors.iter().rev().filter(move |(author, _)| is_related && (!is_the_same || author.digest == digest))
        };
        for entry in report.overwritten.iter_mut().filter(|entry| entry.user.is_none()) {
            let earlier = authors_of(&entry.path, entry.digest).find(|(_, at)| second(*at) <= entry.last);
            entry.user = earlier.map(|(author, _)| author.user.clone());
        }
        for entry in report.kept.iter_mut().filter(|entry| entry.user.is_none() && entry.path != REPLICAS) {
            let Some(digest) = entry.digest() else { continue };
            if let Some((author, at)) = authors_of(&entry.path, digest).next() {
                entry.see(SeenValue::new(digest, *at, Some(author.user.clone())));
                entry.since = second(*at).min(entry.since.clone());
            }
        }
    }
}

/// The API server stores whole seconds, and a report must compare equal to its stored self.
fn second(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
