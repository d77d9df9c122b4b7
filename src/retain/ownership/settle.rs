//! Ownership follows the value.
//!
//! The API server works out `managedFields` before admission, as if the write would land as sent. This takes that
//! back for whatever was retained, so that the field is still local at the next sync, and so that a write whose
//! every change was retained stores nothing. Say `tuner` has set `cpu`, and `hub` sends a new image:
//!
//! |          | image | cpu  | hub owns   | tuner owns |
//! |----------|-------|------|------------|------------|
//! | observed | app:1 | 750m | image      | cpu        |
//! | written  | app:2 | 100m | image, cpu |            |
//! | result   | app:2 | 750m | image      | cpu        |
//!
//! `image` is as written and keeps the write's owners. `cpu` is not, and gets the observed ones back.

use std::collections::{BTreeMap, BTreeSet};

use super::Ownership;
use super::entries::{self, Entry, STAND_IN};
use super::fields::{Fields, Parts, is_same_set, union};
use crate::object::{Json, Place, Text};
use crate::retain::write::{Ignoring, have_same_content};

/// Each costs a copy of the lists around it.
const MAX_STILL_LOCAL: usize = 64;

/// The three versions of the object.
#[derive(Clone, Copy)]
pub struct Sides<'s, 'a> {
    pub written: &'s Json<'a>,
    pub observed: &'s Json<'a>,
    pub result: &'s Json<'a>,
}

/// The same for one place in it.
#[derive(Clone, Copy)]
struct Values<'v, 'a> {
    written: Option<&'v Json<'a>>,
    observed: Option<&'v Json<'a>>,
    result: Option<&'v Json<'a>>,
}

/// By entry, its set for one place where that is not to be the write's. With `None` it owns nothing there.
type Edits<'a> = BTreeMap<usize, Option<Json<'a>>>;

pub struct Settled<'a> {
    pub managed_fields: Option<Json<'a>>,
    /// The entries that do not stay as they were observed.
    pub(super) altered: Vec<usize>,
}

impl<'a> Ownership<'_, 'a> {
    /// `still_local` are values that Kubernetes owns whole and that keep their owners although they land as written.
    pub fn settle(&self, sides: Sides<'_, 'a>, still_local: &[Place<'a>]) -> Settled<'a> {
        let as_written = || Settled {
            managed_fields: self.write.desired.managed_fields.clone(),
            altered: self.changed().map(|(number, _)| number).collect(),
        };
        let set_apart = |body: Json<'a>, place: &Place<'a>| place.replace(&body, Json::Null).unwrap_or(body);
        let written = &still_local.iter().take(MAX_STILL_LOCAL).fold(sides.written.clone(), set_apart);
        if written == sides.result || !sides.result.get("metadata").is_some_and(Json::is_map) {
            return as_written();
        }
        // Only an apply gains anything by a value that it does not change.
        let is_no_op = have_same_content(sides.result, sides.observed, Ignoring::NothingElse);
        let is_undone = is_no_op && !have_same_content(written, sides.observed, Ignoring::NothingElse);
        if is_undone && !self.changed().any(|(_, entry)| entry.is_an_apply()) {
            return Settled { managed_fields: self.write.observed.managed_fields.clone(), altered: Vec::new() };
        }
        let mut edits = self.edits(Sides { written, ..sides });
        // What an entry of another version lost cannot be told apart from what was kept, so it loses nothing.
        for (number, entry) in self.changed() {
            if entry.is_in_another_version(self.write.desired.api_version()) && !self.is_syncer(number) {
                edits.insert(number, entry.observed_set().cloned());
            }
        }
        if edits.is_empty() {
            return as_written();
        }
        let (list, altered) = self.rebuilt(edits, is_no_op || only_leaves_out_of_spec(sides));
        if altered.is_empty() {
            return Settled { managed_fields: self.write.observed.managed_fields.clone(), altered };
        }
        Settled { managed_fields: entries::into_list(list.into_iter().map(|(_, entry)| entry).collect()), altered }
    }

    /// The same for a takeover, with `sides.written` as the syncer's next write. The entries that it removed come
    /// back under a stand-in's name, with just the fields that were retained.
    pub fn settle_takeover(&self, sides: Sides<'_, 'a>) -> Option<Json<'a>> {
        let edits = self.edits(sides);
        if edits.is_empty() {
            return self.write.desired.managed_fields.clone();
        }
        let mut by_identity: BTreeMap<[String; 4], Json<'a>> = BTreeMap::new();
        for (number, mut json) in self.rebuilt(edits, true).0 {
            if let Some(entry) =
                self.entries.get(number).filter(|entry| entry.written.is_none() && !self.is_syncer(number))
            {
                json = stand_in(&json, entry.manager());
            }
            let identity = entries::identity(&json).map(str::to_owned);
            if let (Some(earlier), Some(set)) =
                (by_identity.get(&identity).and_then(|one| one.get("fieldsV1")), json.get("fieldsV1"))
            {
                json = json.with(&["fieldsV1"], Some(union(earlier, set)));
            }
            by_identity.insert(identity, json);
        }
        entries::into_list(by_identity.into_values().collect())
    }

    /// An entry that the write left alone has nothing to take back, and stays unread.
    fn changed(&self) -> impl Iterator<Item = (usize, &Entry<'_, 'a>)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.is_changed())
    }

    fn edits(&self, sides: Sides<'_, 'a>) -> Edits<'a> {
        let after = Fields::of(self.changed().map(|(number, entry)| (number, entry.written_set())));
        let before = if self.is_untracked() {
            // An apply starts the tracking again. What it is denied must not end up unowned, like a default.
            Fields::of(self.applier().map(|applier| (self.entries.len(), applier.written_set())).into_iter())
        } else {
            Fields::of(self.changed().map(|(number, entry)| (number, entry.observed_set())))
        };
        follow(
            &before,
            &after,
            Values { written: Some(sides.written), observed: Some(sides.observed), result: Some(sides.result) },
        )
    }

    /// All entries by number, and the numbers of those that are not the observed ones. The API server compares them
    /// as bytes, so one that ends up with its observed set is given as its observed text.
    fn rebuilt(&self, mut edits: Edits<'a>, is_no_op: bool) -> (Vec<(usize, Json<'a>)>, Vec<usize>) {
        let mut list = Vec::new();
        let mut altered = Vec::new();
        for (number, entry) in self.entries.iter().enumerate() {
            let set = edits.remove(&number).unwrap_or_else(|| entry.written_set().cloned());
            let has_same_set = match (&set, entry.observed_set()) {
                (Some(set), Some(observed)) => is_same_set(set, observed),
                (set, observed) => set.is_none() && observed.is_none(),
            };
            if has_same_set && (is_no_op || !entry.has_new_time()) {
                list.extend(entry.observed.map(|observed| (number, observed.clone())));
            } else {
                altered.push(number);
                let base = entry.written.or(entry.observed);
                list.extend(base.zip(set).map(|(base, set)| (number, base.with(&["fieldsV1"], Some(set)))));
            }
        }
        if let (Some((number, Some(set))), Some(applier)) =
            (edits.pop_last(), self.applier().and_then(|one| one.written))
        {
            altered.push(number);
            list.push((number, stand_in(applier, "before-first-apply").with(&["fieldsV1"], Some(set))));
        }
        (list, altered)
    }
}

/// A removal dates no entry, and may yet come to nothing: the API server puts a Service's `clusterIP` back after admission.
fn only_leaves_out_of_spec(sides: Sides<'_, '_>) -> bool {
    let (Some(observed), Some(result)) = (sides.observed.get("spec"), sides.result.get("spec")) else { return false };
    let filled_in = sides.result.with(&["spec"], Some(observed.with_all(result.entries().iter().cloned())));
    have_same_content(&filled_in, sides.observed, Ignoring::NothingElse)
}

fn stand_in<'a>(entry: &Json<'a>, manager: &str) -> Json<'a> {
    // A manager's name may have 128 bytes.
    let mut name = [STAND_IN, manager].concat();
    name.truncate(name.floor_char_boundary(128));
    entry.with_all([("manager".into(), Json::String(name.into())), ("operation".into(), Json::String("Update".into()))])
}

/// `before` and `after` are the owners of one place in the observed object and in the write.
fn follow<'a>(before: &Fields<'a>, after: &Fields<'a>, values: Values<'_, 'a>) -> Edits<'a> {
    let Values { written, observed, result } = values;
    if written == result || (before.sets.is_empty() && after.sets.is_empty()) {
        return Edits::new();
    }
    let Some(result) = result else {
        // An entry may go on naming a map or a list that has been emptied. That stays as it is while the removal does.
        return if observed.is_none() { hand_back(before, after) } else { hand_back(&Fields::default(), after) };
    };
    let is_split = !before.children().is_empty() || !after.children().is_empty();
    if is_split && result.is_container() && written.is_none_or(|written| written.is_same_kind_as(result)) {
        return follow_parts(before, after, values);
    }
    // A value that is owned whole keeps its owners as long as any part of it is retained.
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
    let owners: BTreeSet<usize> =
        if values.written.is_none() { before.owners() } else { after.owners() }.iter().copied().collect();
    if values.written.is_none() {
        owners.iter().copied().chain(after.entries()).for_each(|entry| _ = inside.entry(entry).or_default());
    }
    let rebuild = |(entry, mut edits): (usize, Vec<_>)| {
        edits.push((".".into(), None));
        let set = after.set_of(entry).unwrap_or(&Json::Null).edited(edits);
        let set = match (set.is_empty(), owners.contains(&entry)) {
            (true, is_owner) => is_owner.then_some(set),
            (false, true) => Some(set.with(&["."], Some(Json::Raw("{}")))),
            (false, false) => Some(set),
        };
        (entry, set)
    };
    inside.into_iter().map(rebuild).collect()
}
