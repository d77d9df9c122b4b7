//! A report's paths are text. This compares them, and finds them in an object.

use std::fmt;

use crate::object::{FieldPath, Json, Path, REPLICAS};
use crate::policy::{KEPT_BY_A_HOLD, KeptField};
use crate::retain::evidence::Evidence;
use crate::schema::Side;

/// Whether `inner` is the field `outer` or lies in it. `data.ab` is not in `data.a`.
pub fn is_inside(inner: &str, outer: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

pub fn overlap(one: &str, other: &str) -> bool {
    is_inside(one, other) || is_inside(other, one)
}

/// A path that leads through an item with no key, such as `rules[2].verbs`.
#[derive(Clone, Copy)]
pub struct ByIndex<'t> {
    pub list: &'t str,
    pub index: usize,
    /// As in `.verbs`. It is empty for the item itself.
    pub rest: &'t str,
}

impl<'t> ByIndex<'t> {
    pub fn of(text: &'t str) -> Option<Self> {
        text.match_indices('[').find_map(|(at, _)| {
            let (list, tail) = text.split_at_checked(at)?;
            let (index, rest) = tail.strip_prefix('[')?.split_once(']')?;
            // The brackets may be part of a key, as in `data['a[0]']`.
            Some(Self { list, index: index.parse().ok()?, rest }).filter(|_| parse(list).is_some())
        })
    }

    pub fn value_in<'j, 'a>(&self, item: &'j Json<'a>) -> Option<&'j Json<'a>> {
        if self.rest.is_empty() { Some(item) } else { value_at(&format!("${}", self.rest), item) }
    }
}

impl fmt::Display for ByIndex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]{}", self.list, self.index, self.rest)
    }
}

fn parse<'a>(text: &str) -> Option<FieldPath<'a>> {
    Path::parse_without_patterns(text).ok()?.as_field_path(usize::MAX)
}

/// An item with no key stands elsewhere in the baseline, so its whole list stands for it.
pub fn field_path<'a>(text: &str) -> Option<FieldPath<'a>> {
    parse(ByIndex::of(text).map_or(text, |item| item.list))
}

pub fn value_at<'j, 'a>(text: &str, object: &'j Json<'a>) -> Option<&'j Json<'a>> {
    match ByIndex::of(text) {
        Some(item) => item.value_in(parse(item.list)?.find(object)?.items().get(item.index)?),
        None => parse(text)?.find(object),
    }
}

/// Whether a stored object still has the local change that an entry lists.
pub fn still_differs<'a>(entry: &KeptField, path: &FieldPath<'a>, stored: &Evidence<'_, 'a>) -> bool {
    let facts = &stored.facts;
    match (path.find(&facts.write.observed.body), in_baseline(path, stored)) {
        (_, Some(_)) => !has_the_hubs_value(path, stored),
        // Under a hold, a field that no baseline covers can be removed too.
        (None, None) => entry.rule == KEPT_BY_A_HOLD,
        (Some(value), None) if value.is_container() => facts.is_local_manager_among(&facts.owners(path)),
        // A patch does not come to own a local value that its manifest has caught up with.
        (Some(value), None) if facts.last_applied().is_some_and(|applied| path.find(&applied) == Some(value)) => false,
        (Some(_), None) => {
            let owners = facts.owners(path);
            facts.are_only_local(&owners) || (owners.are_none() && path.is(REPLICAS))
        }
    }
}

/// Whether the baseline has this field, with the stored object's value.
pub fn has_the_hubs_value<'a>(path: &FieldPath<'a>, stored: &Evidence<'_, 'a>) -> bool {
    let Some(base) = in_baseline(path, stored) else { return false };
    let (body, node) = (&stored.facts.write.observed.body, stored.facts.schema.at(path));
    let parent = path.parent().and_then(|parent| parent.find(body));
    let value = path.find(body).and_then(|value| node.normalized(value, parent));
    node.is_same(Side::Observed, value.as_ref(), Some(base))
}

pub fn in_baseline<'e, 'a>(path: &FieldPath<'a>, stored: &'e Evidence<'_, 'a>) -> Option<&'e Json<'a>> {
    path.find(&stored.baseline.as_ref()?.hub)
}
