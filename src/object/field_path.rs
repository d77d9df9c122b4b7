//! The path to one field of an object: the one notion that rules, ownership, patches and reports share.

use std::cell::OnceCell;
use std::fmt::{self, Write};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::list_key::nested_field;
use super::{ItemKey, Json, ListKey, Text};

#[derive(Clone, Debug)]
pub enum Step<'a> {
    Key(Text<'a>),
    Item { index: usize, item: Json<'a>, key: ItemKey },
}

/// The default is the object itself. Paths share their beginnings, so a long key above many leaves is held once.
#[derive(Clone, Debug, Default)]
pub struct FieldPath<'a>(Option<Rc<Link<'a>>>);

#[derive(Debug)]
struct Link<'a> {
    parent: FieldPath<'a>,
    step: Step<'a>,
    depth: usize,
    length: usize,
    fingerprint: OnceCell<Fingerprint>,
}

/// The same for one field in any version of an object. Items with no key all share one.
///
/// Baselines store it, so it is 64-bit FNV-1a and must stay so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    pub fn then_item(self, item: &Json<'_>, key: &ItemKey) -> Self {
        if key.is_none() { self.then("[]") } else { self.then(&key.identity(item)) }
    }

    pub fn then(self, text: &str) -> Self {
        // No text holds the byte 0xff, so it keeps "ab" then "c" apart from "a" then "bc".
        let bytes = text.bytes().chain([0xff]);
        Self(bytes.fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)))
    }
}

impl<'a> FieldPath<'a> {
    pub fn of(keys: &[&'a str]) -> Self {
        keys.iter().fold(Self::default(), |path, &key| path.key(key))
    }

    pub fn key(&self, key: impl Into<Text<'a>>) -> Self {
        let key = key.into();
        self.then(key.len(), Step::Key(key))
    }

    pub fn item(&self, index: usize, item: &Json<'a>, key: &ListKey) -> Self {
        self.then(1, Step::Item { index, item: item.clone(), key: key.of(item) })
    }

    fn then(&self, length: usize, step: Step<'a>) -> Self {
        let depth = self.depth() + 1;
        let length = self.length() + 1 + length;
        Self(Some(Rc::new(Link { parent: self.clone(), step, depth, length, fingerprint: OnceCell::new() })))
    }

    pub fn parent(&self) -> Option<&Self> {
        self.0.as_ref().map(|link| &link.parent)
    }

    pub fn last_step(&self) -> Option<&Step<'a>> {
        self.0.as_ref().map(|link| &link.step)
    }

    pub fn depth(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.depth)
    }

    /// About the bytes that it takes to spell out.
    pub fn length(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.length)
    }

    /// This field, then the one around it, and so on. The object itself is left out.
    pub fn outward(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |path| path.parent()).filter(|path| path.depth() > 0)
    }

    pub fn steps(&self) -> Vec<&Step<'a>> {
        let mut steps: Vec<_> = self.outward().filter_map(Self::last_step).collect();
        steps.reverse();
        steps
    }

    /// The name of the field here; empty for the root and for a list's item.
    pub fn field(&self) -> &str {
        match self.last_step() {
            Some(Step::Key(key)) => key,
            _ => "",
        }
    }

    /// The name of the list that this is an item of.
    pub fn list(&self) -> Option<&str> {
        matches!(self.last_step()?, Step::Item { .. }).then(|| self.parent().map_or("", Self::field))
    }

    /// Whether this is a field by which the item around it is known.
    pub fn is_key_of_item(&self) -> bool {
        matches!(self.parent().and_then(Self::last_step), Some(Step::Item { key, .. }) if key.has(self.field()))
    }

    pub fn is(&self, keys: &[&str]) -> bool {
        self.depth() == keys.len() && self.outward().map(Self::field).eq(keys.iter().rev().copied())
    }

    pub fn is_within(&self, keys: &[&str]) -> bool {
        self.outward().any(|path| path.is(keys))
    }

    /// Whether this is that field, or lies inside it.
    pub fn is_inside(&self, outer: &Self) -> bool {
        self.outward().any(|around| around.fingerprint() == outer.fingerprint())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.is_inside(other) || other.is_inside(self)
    }

    /// Whether the way here leads through an item with no key, which may stand elsewhere in another version.
    pub fn goes_by_position(&self) -> bool {
        self.outward().any(Self::is_keyless_item)
    }

    pub fn is_keyless_item(&self) -> bool {
        matches!(self.last_step(), Some(Step::Item { key, .. }) if key.is_none())
    }

    /// Whether this is a key of the object's own `labels` or `annotations`.
    pub fn is_label_or_annotation(&self) -> bool {
        self.parent().is_some_and(|map| map.is(&["metadata", "labels"]) || map.is(&["metadata", "annotations"]))
    }

    /// Whether both are copies of one value. That is enough for a cache, and costs nothing.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let Some(link) = &self.0 else { return Fingerprint::EMPTY };
        *link.fingerprint.get_or_init(|| match &link.step {
            Step::Key(key) => link.parent.fingerprint().then(key),
            Step::Item { item, key, .. } => link.parent.fingerprint().then_item(item, key),
        })
    }

    /// What another version of the object has here.
    pub fn find<'j>(&self, object: &'j Json<'a>) -> Option<&'j Json<'a>> {
        self.steps().into_iter().try_fold(object, |value, step| value.child(step.position_in(value)?))
    }

    /// A copy of the object with another value here, if it has this field at all.
    pub fn replace(&self, object: &Json<'a>, value: Json<'a>) -> Option<Json<'a>> {
        let (Some(parent), Some(step)) = (self.parent(), self.last_step()) else { return Some(value) };
        let holder = parent.find(object)?;
        parent.replace(object, holder.with_child(step.position_in(holder)?, value))
    }

    /// A copy of the object with a value that it lacks, and with the maps and lists that lead there.
    pub fn insert(&self, object: &Json<'a>, value: Json<'a>) -> Json<'a> {
        let (Some(parent), Some(step)) = (self.parent(), self.last_step()) else { return value };
        let old = parent.find(object).unwrap_or(&Json::Null);
        let holder = match step {
            Step::Key(key) => old.with_all([(key.clone(), value)]),
            Step::Item { index, .. } => {
                let mut items = old.items().to_vec();
                items.insert(items.len().min(*index), value);
                Json::List(items.into())
            }
        };
        parent.replace(object, holder.clone()).unwrap_or_else(|| parent.insert(object, holder))
    }

    /// A copy of the object with this field set or, given `None`, removed.
    pub fn set(&self, object: &Json<'a>, value: Option<Json<'a>>) -> Json<'a> {
        match value {
            Some(value) => self.replace(object, value.clone()).unwrap_or_else(|| self.insert(object, value)),
            None => self.remove(object),
        }
    }

    /// A copy of the object without this field.
    pub fn remove(&self, object: &Json<'a>) -> Json<'a> {
        let without = || {
            let parent = self.parent()?;
            let step = self.last_step()?;
            let holder = parent.find(object)?;
            let rest = match step {
                Step::Key(key) => holder.filtered(|other| other != key),
                Step::Item { .. } => {
                    let position = step.position_in(holder)?;
                    let others = holder.items().iter().enumerate().filter(|(index, _)| *index != position);
                    Json::List(others.map(|(_, item)| item.clone()).collect())
                }
            };
            parent.replace(object, rest)
        };
        without().unwrap_or_else(|| object.clone())
    }
}

impl Step<'_> {
    pub fn position_in(&self, holder: &Json<'_>) -> Option<usize> {
        match self {
            Self::Key(key) => holder.position(key),
            Self::Item { index, key, .. } if key.is_none() => Some(*index),
            // Mostly an item stands in the same place in each version, and a long list need not be searched.
            Self::Item { index, item, key }
                if holder.items().get(*index).is_some_and(|other| key.same(item, other)) =>
            {
                Some(*index)
            }
            Self::Item { item, key, .. } => holder.items().iter().position(|other| key.same(item, other)),
        }
    }
}

/// As a JSONPath on one line, fit for a rule or the keep annotation. Of an item it shows only the key.
impl fmt::Display for FieldPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Some(parent), Some(step)) = (self.parent(), self.last_step()) else { return f.write_char('$') };
        if parent.depth() > 0 {
            parent.fmt(f)?;
        }
        match step {
            Step::Key(key) if parent.depth() == 0 && is_identifier(key) => f.write_str(key),
            Step::Key(key) => write_key(f, key),
            Step::Item { index, item, key } => write_item(f, *index, item, key),
        }
    }
}

fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

fn write_key(f: &mut fmt::Formatter<'_>, key: &str) -> fmt::Result {
    if is_identifier(key) { write!(f, ".{key}") } else { write!(f, "[{}]", Quoted(key)) }
}

fn write_item(f: &mut fmt::Formatter<'_>, index: usize, item: &Json<'_>, key: &ItemKey) -> fmt::Result {
    let tests = key.fields().iter().filter_map(|field| Some((field, nested_field(item, field)?)));
    // A filter cannot compare a struct or a list, such as a route's `matches`.
    if !key.is_in(item) || tests.clone().any(|(_, value)| value.is_container()) {
        return write!(f, "[{index}]");
    }
    for (number, (field, value)) in tests.enumerate() {
        f.write_str(if number == 0 { "[?@" } else { " && @" })?;
        let (mut holder, mut rest) = (item, field.as_str());
        while let Some((first, after)) = rest.split_once('.').filter(|_| holder.get(rest).is_none()) {
            write_key(f, first)?;
            (holder, rest) = (holder.get(first).unwrap_or(holder), after);
        }
        write_key(f, rest)?;
        match value {
            Json::String(text) => write!(f, "=={}", Quoted(text))?,
            other => write!(f, "=={other}")?,
        }
    }
    f.write_char(']')
}

struct Quoted<'t>(&'t str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_escape = |c: char| matches!(c, '\'' | '\\') || c.is_control();
        if !self.0.contains(needs_escape) {
            return write!(f, "'{}'", self.0);
        }
        f.write_char('\'')?;
        for c in self.0.chars() {
            match c {
                '\'' | '\\' => write!(f, "\\{c}")?,
                c if c.is_control() => write!(f, "\\u{:04X}", u32::from(c))?,
                c => f.write_char(c)?,
            }
        }
        f.write_char('\'')
    }
}
