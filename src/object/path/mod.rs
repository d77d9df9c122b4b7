//! Paths, and what they select in an object.
//!
//! JSONPath is evaluated here and not by a crate, because a path's cost must be bounded and its patterns compiled
//! once. A property test holds the answers to those of `serde_json_path`.

mod filter;
mod grammar;
mod rest;
mod select;
mod spelling;
#[cfg(test)]
mod tests;

use self::filter::Test;
pub use self::rest::Rest;
pub use self::select::{Budget, Exhausted, Selection};
pub use self::spelling::PathError;
use super::{FieldPath, Globs, Json, ListKey};

/// The default path selects the whole object.
#[derive(Clone, Debug, Default)]
pub struct Path(Vec<Segment>);

#[derive(Clone, Debug)]
struct Segment {
    selectors: Vec<Selector>,
    /// Whether the selectors apply at every depth, as after `..`.
    descends: bool,
}

#[derive(Clone, Debug)]
enum Selector {
    Key(String),
    /// A JSON Pointer's token: a key of a map, or an index into a list.
    Token(String),
    Every,
    /// A negative one counts from the end.
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        step: i64,
    },
    Filter(Test),
    Keys(Globs),
    Named(Globs),
}

impl Selector {
    fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) | Self::Token(key) => Some(key),
            _ => None,
        }
    }
}

impl Segment {
    fn of(selector: Selector) -> Self {
        Self { selectors: vec![selector], descends: false }
    }

    fn only(&self) -> Option<&Selector> {
        self.selectors.first().filter(|_| self.selectors.len() == 1 && !self.descends)
    }

    fn key(&self) -> Option<&str> {
        self.only()?.key()
    }

    fn is_every(&self) -> bool {
        matches!(self.only(), Some(Selector::Every))
    }

    fn filters(&self) -> impl Iterator<Item = &Test> {
        self.selectors.iter().filter_map(|selector| match selector {
            Selector::Filter(test) => Some(test),
            _ => None,
        })
    }

    /// Whether it picks by names alone, and so picks the same parts in every version of an object.
    fn goes_by_name(&self) -> bool {
        let by_name = |selector: &Selector| match selector {
            Selector::Key(_) | Selector::Every | Selector::Keys(_) | Selector::Named(_) => true,
            Selector::Token(token) => token.parse::<usize>().is_err(),
            Selector::Filter(test) => test.reads_only_the_name(),
            Selector::Index(_) | Selector::Slice { .. } => false,
        };
        !self.descends && self.selectors.iter().all(by_name)
    }
}

impl Path {
    pub fn of(keys: &[&str]) -> Self {
        Self::default().then(keys)
    }

    pub fn then(self, keys: &[&str]) -> Self {
        keys.iter().fold(self, |path, &key| path.and(Selector::Key(key.to_owned())))
    }

    /// Goes on to every item or entry.
    pub fn every(self) -> Self {
        self.and(Selector::Every)
    }

    /// Goes on to the map's entries with such a key.
    pub fn keys(self, keys: Globs) -> Self {
        self.and(Selector::Keys(keys))
    }

    /// Goes on to the list's items with such a `name`.
    pub fn named(self, names: Globs) -> Self {
        self.and(Selector::Named(names))
    }

    fn and(mut self, selector: Selector) -> Self {
        self.0.push(Segment::of(selector));
        self
    }

    /// The field that it names, if it is spelled as a [`FieldPath`] prints. `index` is where a missing item would go.
    pub fn as_field_path(&self, index: usize) -> Option<FieldPath<'static>> {
        self.0.iter().try_fold(FieldPath::default(), |path, segment| match segment.only()? {
            Selector::Key(key) => Some(path.key(key.clone())),
            Selector::Filter(test) => {
                let equalities = test.equalities()?;
                let item = equalities.iter().try_fold(Json::empty_map(), |item, (keys, value)| {
                    Some(
                        keys.iter()
                            .fold(FieldPath::default(), |path, key| path.key(key.to_string()))
                            .set(&item, Some(Json::from_value(value).detached())),
                    )
                })?;
                Some(path.item(index, &item, &ListKey::new(equalities.iter().map(|(keys, _)| keys.join(".")))))
            }
            _ => None,
        })
    }

    /// For each segment up to the first `..`, the fields that it names. `None` stands for items or entries that it
    /// picks in another way.
    pub fn named_fields(&self) -> Vec<Vec<Option<&str>>> {
        let segments = self.0.iter().take_while(|segment| !segment.descends);
        segments.map(|segment| segment.selectors.iter().map(Selector::key).collect()).collect()
    }

    pub fn has_filter(&self) -> bool {
        self.0.iter().any(|segment| segment.filters().next().is_some())
    }

    /// The top-level field that all which it selects lies in, if there is one.
    pub fn first_key(&self) -> Option<&str> {
        self.0.first()?.key()
    }

    pub fn may_read_status(&self) -> bool {
        let starts_elsewhere = self.first_key().is_some_and(|key| key != "status");
        !starts_elsewhere || self.has_filter()
    }
}
