//! Whether a merge is valid is for the API server to say. This says what to ask it, and takes in the answers.
//!
//! A review that needs a check ends with a [`Check`]. The caller runs [`Check::search`] with a way to try an object,
//! and reviews the write once more with the result.

mod reason;
mod search;

use std::collections::{BTreeMap, HashSet};

use json_patch::PatchOperation;

pub use self::reason::refusal_without_values;
pub use self::search::Answer;
use super::draft::Draft;
use super::outcome::Kept;
use crate::object::{Change, FieldPath, Fingerprint, Json, Operation, Step, json_patch};
use crate::schema::Schema;

/// Each costs a search through the lists around it.
const MAX_UNITS: usize = 256;

/// A merge that is yet to be tried. It borrows nothing, so it can wait for the API server on any thread.
#[derive(Debug, Default)]
pub struct Check {
    merged: String,
    units: Vec<Unit>,
    /// The kept fields, for a denial.
    pub paths: Vec<String>,
}

/// Kept values that stay or give way together.
#[derive(Debug)]
struct Unit {
    id: Fingerprint,
    /// What turns them into the hub's, each with its position in the object.
    undo: Vec<(Vec<usize>, PatchOperation)>,
}

/// The units that give way, each with the API server's reason.
#[derive(Debug, Default)]
pub struct Checked(BTreeMap<Fingerprint, String>);

impl Checked {
    pub fn is_valid_as_it_is(&self) -> bool {
        self.0.is_empty()
    }
}

/// A merged object, and the hub's manifest that it was made from.
pub(super) struct Trial<'t, 'a> {
    pub schema: &'t Schema<'a>,
    pub hubs: &'t Json<'a>,
}

impl<'a> Trial<'_, 'a> {
    /// `None` if no user's rule has kept anything, or the object is too deeply nested to be patched.
    pub fn check(&self, merged: &Json<'a>, kept: &[Kept<'a>]) -> Option<Check> {
        let undo = |path: &FieldPath<'a>| {
            let (located, order) = locate(path, merged, self.hubs)?;
            let operation = match (path.find(self.hubs).cloned(), path.find(merged)) {
                (Some(hubs), Some(_)) => Operation::Replace(hubs),
                (Some(hubs), None) => Operation::Add(hubs),
                (None, _) => Operation::Remove,
            };
            Some((order, json_patch(&[Change { path: located, operation, was: None }]).ok()?.0.pop()?))
        };
        let units = self.units(merged, kept);
        let paths = units.values().flatten().map(ToString::to_string).collect();
        let unit = |(id, paths): (_, Vec<_>)| Some(Unit { id, undo: paths.iter().map(undo).collect::<Option<_>>()? });
        let units: Vec<_> = units.into_iter().map(unit).collect::<Option<_>>()?;
        (!units.is_empty()).then(|| Check { merged: merged.to_string(), units, paths })
    }

    pub fn give_way(&self, draft: &mut Draft<'a>, checked: &Checked) {
        if checked.is_valid_as_it_is() {
            return;
        }
        for (id, paths) in self.units(&draft.body, &draft.findings.kept) {
            let Some(reason) = checked.0.get(&id) else { continue };
            let mut body = draft.body.clone();
            for path in &paths {
                body = path.set(&body, path.find(self.hubs).cloned());
                for holder in path.outward().skip(1).take_while(|holder| holder.find(self.hubs).is_none()) {
                    body = if holder.find(&body).is_some_and(Json::is_empty) { holder.remove(&body) } else { body };
                }
            }
            draft.give_way_at(paths, body, &format!("the API server refuses it ({reason})"));
        }
    }

    fn units(&self, merged: &Json<'a>, kept: &[Kept<'a>]) -> BTreeMap<Fingerprint, Vec<FieldPath<'a>>> {
        let mut paths: Vec<_> =
            kept.iter().filter(|kept| !kept.rule.is_builtin()).map(|kept| kept.path.clone()).collect();
        while outermost(&mut paths) > MAX_UNITS {
            let deepest = paths.iter().map(FieldPath::depth).max().unwrap_or(0);
            for path in paths.iter_mut().filter(|path| path.depth() == deepest) {
                *path = path.parent().cloned().unwrap_or_default();
            }
        }
        paths = paths.iter().map(|path| self.indivisible_around(path, merged)).collect();
        outermost(&mut paths);
        let mut units: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in paths.into_iter().filter(|path| path.find(merged) != path.find(self.hubs)) {
            let holder = path.parent().unwrap_or(&path);
            let union = self.schema.at(holder).unions().iter().position(|union| union.has(path.field()));
            let id = union.map_or(path.fingerprint(), |number| holder.fingerprint().then(&format!("union {number}")));
            units.entry(id).or_default().push(path);
        }
        units
    }

    /// The field itself, or what cannot be half there: a list with no key, or a struct that only one side has.
    fn indivisible_around(&self, path: &FieldPath<'a>, merged: &Json<'a>) -> FieldPath<'a> {
        let mut way: Vec<_> = path.outward().collect();
        while let Some(around) = way.pop() {
            let is_a_holder = |value: &Json<'a>| value.is_list() || self.schema.at(around).is_absent_when_empty();
            match around.find(merged) {
                _ if around.is_keyless_item() => return around.parent().cloned().unwrap_or_default(),
                Some(value) if is_a_holder(value) || around.find(self.hubs).is_some() => {}
                _ => return around.clone(),
            }
        }
        path.clone()
    }
}

/// Leaves each path once, and none that lies inside another. Returns how many are left.
fn outermost(paths: &mut Vec<FieldPath<'_>>) -> usize {
    let all: HashSet<_> = paths.iter().map(FieldPath::fingerprint).collect();
    let mut seen = HashSet::new();
    paths.retain(|path| {
        !path.outward().skip(1).any(|around| all.contains(&around.fingerprint())) && seen.insert(path.fingerprint())
    });
    paths.len()
}

/// The path with the indexes that it has in the merged object, and a key that sorts paths as the object has them.
fn locate<'a>(path: &FieldPath<'a>, merged: &Json<'a>, hubs: &Json<'a>) -> Option<(FieldPath<'a>, Vec<usize>)> {
    let (mut located, mut order, mut holder) = (FieldPath::default(), Vec::new(), Some(merged));
    for step in path.steps() {
        let position = step.position_in(holder?);
        let hubs_position = || step.position_in(path.parent()?.find(hubs)?);
        let index = position.or_else(hubs_position)?.min(holder?.children().count());
        located = match step {
            Step::Key(key) => located.key(key.clone()),
            Step::Item { item, key, .. } => located.item(index, item, key),
        };
        // An item that is put back sorts before the one whose index it takes.
        order.push(2 * index + usize::from(position.is_some()));
        holder = position.and_then(|position| holder?.child(position));
    }
    Some((located, order))
}
