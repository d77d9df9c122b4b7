//! Walks the owners and the values side by side, and finds the owners that are to be given back.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::{Fields, Parts};
use crate::object::{Json, Text};

/// One field in the three versions of the object.
#[derive(Clone, Copy)]
pub struct Values<'v, 'a> {
    pub written: Option<&'v Json<'a>>,
    pub observed: Option<&'v Json<'a>>,
    pub result: Option<&'v Json<'a>>,
}

/// By entry, its set for one field where that is not to be the write's. With `None` it owns nothing there.
pub type Edits<'a> = BTreeMap<usize, Option<Json<'a>>>;

/// `before` and `after` are the owners of one field in the observed object and in the write.
pub fn follow<'a>(before: &Fields<'a>, after: &Fields<'a>, values: Values<'_, 'a>) -> Edits<'a> {
    let Values { written, observed, result } = values;
    if written == result || (before.sets.is_empty() && after.sets.is_empty()) {
        return Edits::new();
    }
    let Some(result) = result else {
        // An entry may go on naming a map or a list that has been emptied. If a kept removal emptied it, leave its
        // owners alone, or the next apply would store a change.
        return if observed.is_none() { hand_back(before, after) } else { hand_back(&Fields::default(), after) };
    };
    let is_split = !before.children().is_empty() || !after.children().is_empty();
    if is_split && result.is_container() && written.is_none_or(|written| written.is_same_kind_as(result)) {
        return follow_parts(before, after, values);
    }
    // An atomic value keeps its owners as long as any part of it is retained.
    if Some(result) == observed || result.is_container() {
        return hand_back(before, after);
    }
    // A script made this value up.
    Edits::new()
}

fn hand_back<'a>(before: &Fields<'a>, after: &Fields<'a>) -> Edits<'a> {
    let taken = after.entries().map(|entry| (entry, None));
    taken.chain(before.sets.iter().map(|(entry, set)| (*entry, Some(set.clone())))).collect()
}

fn follow_parts<'a>(before: &Fields<'a>, after: &Fields<'a>, values: Values<'_, 'a>) -> Edits<'a> {
    let parts = |value| Parts::of(value, &[after, before]);
    let written = parts(values.written);
    let observed = parts(values.observed);
    let result = parts(values.result);
    let only_before = before.children().iter().filter(|(name, _)| !after.children().contains_key(*name));

    let mut inside: BTreeMap<usize, Vec<(Text<'a>, Option<Json<'a>>)>> = BTreeMap::new();
    for (name, child) in after.children().iter().chain(only_before) {
        let shares_key = [&written, &observed, &result].iter().any(|parts| parts.namesakes(name).len() > 1);
        let values = Values { written: written.get(name), observed: observed.get(name), result: result.get(name) };
        let edits = if shares_key && values.result.is_some() && written.namesakes(name) != result.namesakes(name) {
            hand_back(&before.child(name), &after.child(name))
        } else if values.written != values.result {
            follow(&before.child(name), &after.child(name), values)
        } else {
            continue;
        };
        for (entry, set) in edits {
            inside.entry(entry).or_default().push((child.spelling.clone(), set));
        }
    }

    // The map or list itself has owners too. If the write removed it, they come back with it.
    let is_brought_back = values.written.is_none();
    let owners: BTreeSet<usize> = if is_brought_back { before } else { after }.owners().iter().copied().collect();
    if is_brought_back {
        for entry in owners.iter().copied().chain(after.entries()) {
            inside.entry(entry).or_default();
        }
    }
    let mut edits = Edits::new();
    for (entry, of_parts) in inside {
        let parts = after.set_of(entry).unwrap_or(&Json::Null).edited(of_parts).filtered(|name| name != ".");
        edits.insert(entry, if owners.contains(&entry) { Some(with_itself(parts)) } else { without_itself(parts) });
    }
    edits
}

/// The set of an entry that owns a map or a list, and these of its parts. With no parts, to name it is to own it.
fn with_itself(parts: Json<'_>) -> Json<'_> {
    if parts.is_empty() { parts } else { parts.with(&["."], Some(Json::Raw("{}"))) }
}

fn without_itself(parts: Json<'_>) -> Option<Json<'_>> {
    (!parts.is_empty()).then_some(parts)
}
