//! An immutable JSON tree that borrows its text from the review.
//!
//! A changed copy shares every untouched branch with the original, so copying and comparing cost
//! only as much as the change.

mod convert;
mod layout;
mod parse;
mod raw;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Number;

pub use layout::Layout;
pub use parse::MAX_DEPTH;

pub type Text<'a> = Cow<'a, str>;

#[derive(Clone, Debug, Default)]
pub enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Text<'a>),
    List(Rc<[Json<'a>]>),
    /// Sorted by key, each key once.
    Map(Rc<[(Text<'a>, Json<'a>)]>),
    /// Valid JSON that nothing has needed to look into yet.
    Raw(&'a str),
}

impl<'a> Json<'a> {
    /// Of two entries with one key the later wins, as in the API server.
    pub fn map(mut entries: Vec<(Text<'a>, Self)>) -> Self {
        Self::map_from_end_of(&mut entries, 0)
    }

    fn map_from_end_of(entries: &mut Vec<(Text<'a>, Self)>, start: usize) -> Self {
        let own = entries.get_mut(start..).unwrap_or_default();
        let is_in_order = own.is_sorted_by(|a, b| order(&a.0, &b.0).is_lt());
        if !is_in_order {
            own.sort_by(|a, b| order(&a.0, &b.0));
        }
        if is_in_order || own.array_windows().all(|[a, b]| a.0 != b.0) {
            return Self::Map(entries.drain(start..).collect());
        }
        let mut last_of_each = Vec::with_capacity(own.len());
        for entry in entries.drain(start..) {
            last_of_each.pop_if(|(key, _)| *key == entry.0);
            last_of_each.push(entry);
        }
        Self::Map(last_of_each.into())
    }

    pub fn empty_map() -> Self {
        Self::map(Vec::new())
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }

    pub fn is_same_kind_as(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Map(_) | Self::List(_))
    }

    /// Whether this is a map or a list that was left as text.
    pub fn is_unread_container(&self) -> bool {
        matches!(self, Self::Raw(text) if text.starts_with(['{', '[']))
    }

    /// Whether this is `{}` or `[]`.
    pub fn is_empty(&self) -> bool {
        self.is_container() && self.entries().is_empty() && self.items().is_empty()
    }

    /// Whether this is `false`, `0`, `""` or `[]`, which Go's `omitempty` leaves out.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Bool(value) => !value,
            Self::Number(number) => number.as_f64() == Some(0.0),
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Null | Self::Map(_) | Self::Raw(_) => false,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// A map's entries; none for any other value.
    pub fn entries(&self) -> &[(Text<'a>, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items; none for any other value.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// Where `key` is among [`Self::entries`].
    pub fn position(&self, key: &str) -> Option<usize> {
        match self.entries() {
            // Keys mostly differ in their length or their last byte, so a scan of a few compares no text but the match.
            few if few.len() <= 16 => few.iter().position(|(other, _)| {
                other.len() == key.len() && other.as_bytes().last() == key.as_bytes().last() && other == key
            }),
            many => many.binary_search_by(|(other, _)| order(other, key)).ok(),
        }
    }

    /// The value of a map's n-th entry, or a list's n-th item.
    pub fn child(&self, position: usize) -> Option<&Self> {
        self.entries().get(position).map(|(_, value)| value).or_else(|| self.items().get(position))
    }

    /// A map's values, or a list's items.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.entries().iter().map(|(_, value)| value).chain(self.items())
    }

    /// The keys that either of two maps has, in order.
    pub fn keys_with<'j>(&'j self, other: &'j Self) -> impl Iterator<Item = &'j Text<'a>> {
        self.beside(other).map(|(key, ..)| key)
    }

    /// Each key that either of two maps has, with its value in each.
    pub fn beside<'j>(
        &'j self,
        other: &'j Self,
    ) -> impl Iterator<Item = (&'j Text<'a>, Option<&'j Self>, Option<&'j Self>)> {
        let mut ours = self.entries().iter().peekable();
        let mut theirs = other.entries().iter().peekable();
        std::iter::from_fn(move || {
            let order = match (ours.peek(), theirs.peek()) {
                // An edited map shares its keys with the original.
                (Some((a, _)), Some((b, _))) if std::ptr::eq(&**a, &**b) => Ordering::Equal,
                (Some((a, _)), Some((b, _))) => order(a, b),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let one = ours.next_if(|_| order.is_le());
            let other = theirs.next_if(|_| order.is_ge());
            Some((&one.or(other)?.0, one.map(|(_, value)| value), other.map(|(_, value)| value)))
        })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.child(self.position(key)?)
    }

    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |value, key| value.get(key))
    }

    pub fn str_at(&self, keys: &[&str]) -> Option<&str> {
        self.at(keys)?.as_str()
    }

    /// The items of the list at `keys`; none if there is no such list.
    pub fn items_at(&self, keys: &[&str]) -> &[Self] {
        Self::items_of(self.at(keys))
    }

    pub fn entries_at(&self, keys: &[&str]) -> &[(Text<'a>, Self)] {
        self.at(keys).map_or(&[], Self::entries)
    }

    /// The items of a list that may be missing.
    pub fn items_of(list: Option<&Self>) -> &[Self] {
        list.map_or(&[], Self::items)
    }

    /// A map with this one's entries and the given ones.
    pub fn with_all(&self, entries: impl IntoIterator<Item = (Text<'a>, Self)>) -> Self {
        Self::map(self.entries().iter().cloned().chain(entries).collect())
    }

    /// A map with these entries set or, where given `None`, removed.
    pub fn edited(&self, edits: Vec<(Text<'a>, Option<Self>)>) -> Self {
        let removed: BTreeSet<&str> =
            edits.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| &**key).collect();
        let mut entries: Vec<_> = self.entries().iter().filter(|(key, _)| !removed.contains(&**key)).cloned().collect();
        entries.extend(edits.into_iter().filter_map(|(key, value)| Some((key, value?))));
        Self::map(entries)
    }

    /// A copy of a map or list with another value at this position.
    pub fn with_child(&self, position: usize, value: Self) -> Self {
        if let Self::Map(entries) = self {
            let entry = |(index, (key, old)): (usize, &(Text<'a>, Self))| {
                (key.clone(), if index == position { &value } else { old }.clone())
            };
            return Self::Map(entries.iter().enumerate().map(entry).collect());
        }
        let items = self.items().iter().enumerate();
        Self::List(items.map(|(index, item)| if index == position { &value } else { item }).cloned().collect())
    }

    /// A map with those of this one's entries that pass.
    pub fn filtered(&self, passes: impl Fn(&str) -> bool) -> Self {
        let mut entries = Vec::with_capacity(self.entries().len());
        entries.extend(self.entries().iter().filter(|(key, _)| passes(key)).cloned());
        Self::Map(entries.into())
    }

    /// A copy with the value at `keys` set or, given `None`, removed.
    pub fn with(&self, keys: &[&'a str], value: Option<Self>) -> Self {
        if self.at(keys) == value.as_ref() { self.clone() } else { self.with_other(keys, value) }
    }

    fn with_other(&self, keys: &[&'a str], value: Option<Self>) -> Self {
        match (keys, value) {
            ([], value) => value.unwrap_or(Self::Null),
            ([key], None) => self.filtered(|other| other != *key),
            ([key, rest @ ..], value) => {
                let position = self.position(key);
                let child =
                    position.and_then(|position| self.child(position)).unwrap_or(&Self::Null).with_other(rest, value);
                match position {
                    Some(position) => self.with_child(position, child),
                    None => self.with_all([(Text::from(*key), child)]),
                }
            }
        }
    }

    /// A copy of an object with an annotation set or, given `None`, removed.
    pub fn with_annotation(&self, key: &'a str, value: Option<Self>) -> Self {
        let object = self.with(&["metadata", "annotations", key], value);
        let is_emptied = object.at(&["metadata", "annotations"]).is_some_and(Self::is_empty) && object != *self;
        if is_emptied { object.with(&["metadata", "annotations"], None) } else { object }
    }

    /// How many values there are in this one, itself included.
    pub fn size(&self) -> usize {
        1 + self.children().map(Self::size).sum::<usize>()
    }

    /// About the length of its text.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Null | Self::Bool(_) | Self::Number(_) => 6,
            Self::String(text) => text.len() + 3,
            Self::Raw(text) => text.len(),
            Self::List(items) => 2 + items.iter().map(Self::bytes).sum::<usize>(),
            Self::Map(entries) => 2 + entries.iter().map(|(key, value)| key.len() + 3 + value.bytes()).sum::<usize>(),
        }
    }

    /// Whether this is `part`, or `part` with more fields in any of its maps.
    pub fn includes(&self, part: &Self) -> bool {
        match (self, part) {
            (Self::Map(_), Self::Map(entries)) => {
                entries.iter().all(|(key, part)| self.get(key).is_some_and(|own| own.includes(part)))
            }
            (Self::List(own), Self::List(parts)) => {
                own.len() == parts.len() && own.iter().zip(parts.iter()).all(|(own, part)| own.includes(part))
            }
            _ => self == part,
        }
    }

    /// Equality for which `1` and `1.0` are one number.
    pub fn means_the_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.means_the_same_as(b))
            }
            (Self::Map(a), Self::Map(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.0 == b.0 && a.1.means_the_same_as(&b.1))
            }
            _ => self == other,
        }
    }
}

/// The usual order of text. Most keys differ in their first byte, which saves a call to compare the rest.
fn order(a: &str, b: &str) -> Ordering {
    a.as_bytes().first().cmp(&b.as_bytes().first()).then_with(|| a.cmp(b))
}

impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::String(a), Self::String(b)) => std::ptr::eq(&**a, &**b) || a == b,
            (Self::List(a), Self::List(b)) => Rc::ptr_eq(a, b) || a == b,
            (Self::Map(a), Self::Map(b)) => Rc::ptr_eq(a, b) || a == b,
            (Self::Raw(a), Self::Raw(b)) => std::ptr::eq(*a, *b) || a == b,
            _ => false,
        }
    }
}
