//! A report's paths are text. This compares them, and finds them in an object.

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

/// An item with no key, as in `rules[2].verbs`, may have moved since. Its whole list stands for it.
pub fn field_path<'a>(text: &str) -> Option<FieldPath<'a>> {
    let parse = |text: &str| Path::parse_without_patterns(text).ok()?.as_field_path(usize::MAX);
    let lists = text.match_indices('[').filter_map(|(at, _)| text.split_at_checked(at));
    let mut before_an_index = lists.filter(|(_, rest)| rest.as_bytes().get(1).is_some_and(u8::is_ascii_digit));
    before_an_index.find_map(|(list, _)| parse(list)).or_else(|| parse(text))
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
