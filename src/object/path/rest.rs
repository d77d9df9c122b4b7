//! Where paths lead, going by the names of fields alone. Every item counts as selected, whatever a filter would say.

use super::select::from_start;
use super::{Path, Segment, Selector};
use crate::object::{FieldPath, Json, Step};

/// What is left of some paths at one field.
#[derive(Clone, Default)]
pub struct Rest<'p>(Vec<&'p [Segment]>);

/// How a path singles out one item of a list.
pub enum Pick<'p> {
    /// A filter that only asks for these fields to have these values.
    Equal(Vec<(Vec<&'p str>, Json<'p>)>),
    Index(i64),
}

impl<'p> Rest<'p> {
    pub fn of(paths: impl IntoIterator<Item = &'p Path>, field: &FieldPath<'_>) -> Self {
        let root = Self(paths.into_iter().map(|path| &path.0[..]).collect());
        field.steps().into_iter().fold(root, |rest, step| match step {
            Step::Key(key) => rest.child(Some(key)),
            Step::Item { .. } => rest.child(None),
        })
    }

    /// Whether a path leads here, or has selected something around this field.
    pub fn is_reached(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn is_selected(&self) -> bool {
        self.0.iter().any(|segments| segments.is_empty())
    }

    /// At a list: the paths that go on into its items.
    pub fn inside_items(&self) -> Self {
        Self(self.child(None).0.into_iter().filter(|segments| !segments.is_empty()).collect())
    }

    /// At the entry with this key, or else at an item.
    fn child(&self, key: Option<&str>) -> Self {
        let admits = |selector: &Selector| match (selector, key) {
            (Selector::Every | Selector::Filter(_), _) => true,
            (Selector::Key(own) | Selector::Token(own), Some(key)) => own == key,
            (Selector::Keys(keys), Some(key)) => keys.matches(key),
            (Selector::Token(token), None) => token.parse::<usize>().is_ok(),
            (Selector::Index(_) | Selector::Slice { .. } | Selector::Named(_), key) => key.is_none(),
            (Selector::Key(_) | Selector::Keys(_), None) => false,
        };
        let mut rests: Vec<&[Segment]> = Vec::new();
        for &segments in &self.0 {
            let first = segments.split_first();
            rests.extend(first.is_none_or(|(segment, _)| segment.descends).then_some(segments));
            rests.extend(first.filter(|(segment, _)| segment.selectors.iter().any(admits)).map(|(_, rest)| rest));
        }
        // Two descendant segments reach the same rest by many ways.
        rests.sort_unstable_by_key(|rest| (rest.as_ptr(), rest.len()));
        rests.dedup_by(|one, other| std::ptr::eq(*one, *other));
        Self(rests)
    }

    /// The value without what the paths name in it. `None` if nothing is left.
    pub fn unnamed<'a>(&self, value: &Json<'a>) -> Option<Json<'a>> {
        let rest = match value {
            _ if self.is_selected() => return None,
            Json::Map(entries) if self.is_reached() => {
                let rest = entries
                    .iter()
                    .filter_map(|(key, child)| Some((key.clone(), self.child(Some(key)).unnamed(child)?)));
                Json::Map(rest.collect())
            }
            Json::List(items) if self.is_reached() => {
                let inside = self.child(None);
                Json::List(items.iter().filter_map(|item| inside.unnamed(item)).collect())
            }
            _ => return Some(value.clone()),
        };
        Some(rest).filter(|rest| !rest.is_empty() || value.is_empty())
    }

    /// At a list: the filters and then the indexes that may say which item is meant. A filter on a field that a path
    /// names cannot, since that is the field in which the sides differ.
    pub fn picks(&self) -> Vec<Pick<'p>> {
        let inside = self.inside_items();
        let is_named = |keys: &[&str]| {
            let mut rest = keys.iter().fold(inside.clone(), |rest, key| rest.child(Some(key)));
            rest.0.retain(|segments| segments.first().is_none_or(|segment| !segment.descends));
            rest.is_reached()
        };
        let firsts = self.0.iter().filter_map(|segments| segments.first().filter(|_| segments.len() > 1));
        let pick = |selector: &'p Selector| match selector {
            Selector::Filter(test) => {
                let fields = test.equalities().filter(|fields| !fields.iter().any(|(keys, _)| is_named(keys)))?;
                Some(Pick::Equal(fields.into_iter().map(|(keys, value)| (keys, Json::from_value(value))).collect()))
            }
            Selector::Index(index) => Some(Pick::Index(*index)),
            Selector::Token(token) => token.parse().ok().map(Pick::Index),
            _ => None,
        };
        let mut picks: Vec<_> = firsts.flat_map(|segment| &segment.selectors).filter_map(pick).collect();
        picks.sort_by_key(|pick| matches!(pick, Pick::Index(_)));
        picks
    }
}

impl Pick<'_> {
    /// Whether this is a filter, and selects the item.
    pub fn filters_in(&self, item: &Json<'_>) -> bool {
        let has = |(keys, value): &(Vec<&str>, Json<'_>)| item.at(keys).is_some_and(|own| own.means_the_same_as(value));
        matches!(self, Self::Equal(fields) if fields.iter().all(has))
    }

    /// The position of the item, if there is exactly one.
    pub fn position_in(&self, items: &[Json<'_>]) -> Option<usize> {
        if let Self::Index(index) = self {
            return usize::try_from(from_start(*index, items.len())).ok();
        }
        let mut selected = items.iter().enumerate().filter(|(_, item)| self.filters_in(item));
        selected.next().filter(|_| selected.next().is_none()).map(|(at, _)| at)
    }
}
