//! The entries of `metadata.managedFields`, before and after the API server accounted for the write.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::object::{Json, Object};

/// Begins the name of an entry that holds kept fields on behalf of the manager named in the rest.
pub const STAND_IN: &str = "kept-for-";

/// Begins the name of the entry that dates the last reviewed write of the manager named in the rest.
pub const MARKER: &str = "reviewed-for-";

/// A copy of an entry under a name of ours.
pub fn renamed<'a>(entry: &Json<'a>, prefix: &str, manager: &str) -> Json<'a> {
    // A manager's name may have 128 bytes.
    let mut name = [prefix, manager].concat();
    name.truncate(name.floor_char_boundary(128));
    entry.with(&["manager"], Some(Json::String(name.into())))
}

/// One manager's entry. At least one side is there.
pub struct Entry<'w, 'a> {
    pub observed: Option<&'w Json<'a>>,
    pub written: Option<&'w Json<'a>>,
}

/// Pairs the entries of both lists: the observed ones in their order, then the new ones.
pub fn pair<'w, 'a>(observed: &'w [Json<'a>], written: &'w [Json<'a>]) -> Vec<Entry<'w, 'a>> {
    let mut entries: Vec<_> = observed.iter().map(|entry| Entry { observed: Some(entry), written: None }).collect();
    // Mostly the lists begin alike.
    let common = observed.iter().zip(written).take_while(|(old, new)| identity(old) == identity(new)).count();
    let rest = observed.iter().zip(0..).skip(common).filter(|_| common < written.len());
    let mut positions: HashMap<_, usize> = rest.map(|(entry, position)| (identity(entry), position)).collect();
    for (index, entry) in written.iter().enumerate() {
        let position = if index < common { Some(index) } else { positions.remove(&identity(entry)) };
        match position.and_then(|position| entries.get_mut(position)) {
            Some(paired) => paired.written = Some(entry),
            None => entries.push(Entry { observed: None, written: Some(entry) }),
        }
    }
    entries
}

/// The managers whose entries the write has made or given a new time.
pub fn newly_dated<'w, 'a>(desired: &'w Object<'a>, observed: &'w Object<'a>) -> impl Iterator<Item = &'w str> {
    let entries = pair(observed.managed_entries(), desired.managed_entries());
    entries.into_iter().filter(Entry::has_new_time).map(|entry| entry.manager())
}

pub fn identity<'j>(entry: &'j Json<'_>) -> [&'j str; 4] {
    // An applier has one entry, whichever version it applies.
    let version = if text(entry, "operation") == "Apply" { "" } else { text(entry, "apiVersion") };
    [text(entry, "manager"), text(entry, "operation"), text(entry, "subresource"), version]
}

/// Puts entries in the order in which the API server stores them. Its times are UTC and whole seconds, so they
/// sort as text.
pub fn into_list(mut entries: Vec<Json<'_>>) -> Option<Json<'_>> {
    fn order<'j>(entry: &'j Json<'_>) -> impl Iterator<Item = &'j str> {
        ["operation", "time", "manager", "apiVersion", "subresource"].into_iter().map(|field| text(entry, field))
    }
    entries.sort_by(|a, b| order(a).cmp(order(b)));
    (!entries.is_empty()).then(|| Json::List(entries.into()))
}

pub fn text<'j>(entry: &'j Json<'_>, field: &str) -> &'j str {
    entry.str_at(&[field]).unwrap_or_default()
}

impl<'w, 'a> Entry<'w, 'a> {
    fn text(&self, field: &str) -> &'w str {
        self.written.or(self.observed).map_or("", |entry| text(entry, field))
    }

    pub fn manager(&self) -> &'w str {
        let name = self.text("manager");
        name.strip_prefix(STAND_IN).unwrap_or(name)
    }

    /// Empty for the object itself.
    pub fn subresource(&self) -> &'w str {
        self.text("subresource")
    }

    pub fn is_an_apply(&self) -> bool {
        self.text("operation") == "Apply"
    }

    /// Its paths are those of its own version, which need not be the object's.
    pub fn is_in_another_version(&self, api_version: &str) -> bool {
        !matches!(self.text("apiVersion"), "") && self.text("apiVersion") != api_version
    }

    pub fn is_marker(&self) -> bool {
        self.manager().starts_with(MARKER)
    }

    /// Whether no writer made the entry. The API server makes some to hold fields whose managers it no longer tracks.
    pub fn is_synthetic(&self) -> bool {
        matches!(self.manager(), "ancient-changes" | "before-first-apply") || self.is_marker()
    }

    pub fn observed_time(&self) -> Option<Timestamp> {
        text(self.observed?, "time").parse().ok()
    }

    pub fn observed_set(&self) -> Option<&'w Json<'a>> {
        self.observed?.get("fieldsV1")
    }

    pub fn written_set(&self) -> Option<&'w Json<'a>> {
        self.written?.get("fieldsV1")
    }

    /// Whether this manager made the object: it owns a workload's immutable selector, or a top-level map such as `data`
    /// itself.
    pub fn is_the_creator(&self) -> bool {
        let top = self.observed_set().map(Json::opened).unwrap_or_default();
        let mut content =
            top.entries().iter().filter(|(name, _)| name != "f:metadata").map(|(_, inner)| inner.opened());
        content.any(|inner| [".", "f:selector", "f:scaleTargetRef"].iter().any(|name| inner.get(name).is_some()))
    }

    pub fn is_changed(&self) -> bool {
        self.observed != self.written
    }

    pub fn has_new_time(&self) -> bool {
        self.written.is_some_and(|written| self.observed.is_none_or(|old| text(old, "time") != text(written, "time")))
    }
}

pub fn with_set<'a>(entry: &Json<'a>, set: Json<'a>) -> Json<'a> {
    entry.with(&["fieldsV1"], Some(set))
}
