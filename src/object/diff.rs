//! The changes that turn one value into another. It follows items by their keys, so that a patch stays small.

use std::collections::VecDeque;

use super::{Json, ListKey, Place};

/// Up to this many bytes, the paths of the changes within one value are not worth a thought.
const FEW_PATH_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct Change<'a> {
    pub place: Place<'a>,
    pub operation: Operation<'a>,
    pub was: Option<Json<'a>>,
}

#[derive(Debug)]
pub enum Operation<'a> {
    Add(Json<'a>),
    Replace(Json<'a>),
    Remove,
    MoveFrom(Place<'a>),
}

impl<'a> Change<'a> {
    pub fn value(&self) -> Option<&Json<'a>> {
        match &self.operation {
            Operation::Add(value) | Operation::Replace(value) => Some(value),
            Operation::Remove | Operation::MoveFrom(_) => None,
        }
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.operation, Operation::Remove)
    }

    pub fn is_move(&self) -> bool {
        matches!(self.operation, Operation::MoveFrom(_))
    }
}

/// The changes, in the order in which they apply.
pub fn diff<'a>(place: &Place<'a>, before: Option<&Json<'a>>, after: Option<&Json<'a>>) -> Vec<Change<'a>> {
    let mut diff = Diff(Vec::new());
    if before != after {
        diff.unequal(place, before, after);
    }
    diff.0
}

struct Diff<'a>(Vec<Change<'a>>);

impl<'a> Diff<'a> {
    fn unequal(&mut self, place: &Place<'a>, before: Option<&Json<'a>>, after: Option<&Json<'a>>) {
        let Some(after) = after else { return self.record(place, before, Operation::Remove) };
        let Some(before) = before else { return self.record(place, None, Operation::Add(after.clone())) };
        let start = self.0.len();
        match (&before.opened(), after) {
            (before @ Json::Map(_), Json::Map(_)) => self.maps(place, before, after),
            (Json::List(before), Json::List(after)) => self.lists(place, before, after),
            _ => return self.record(place, Some(before), Operation::Replace(after.clone())),
        }
        // Every change repeats the path to here. Under a very long one, the whole value is the shorter patch.
        let path_bytes = (self.0.len() - start) * place.length();
        if path_bytes > FEW_PATH_BYTES && path_bytes > 4 * (after.bytes() + place.length()) {
            self.0.truncate(start);
            self.record(place, Some(before), Operation::Replace(after.clone()));
        }
    }

    fn maps(&mut self, place: &Place<'a>, before: &Json<'a>, after: &Json<'a>) {
        for (key, old, new) in before.beside(after) {
            if old != new {
                self.unequal(&place.key(key.clone()), old, new);
            }
        }
    }

    fn lists(&mut self, place: &Place<'a>, before: &[Json<'a>], after: &[Json<'a>]) {
        let key = ListKey::of(place.field(), &[before, after], || None);
        let by_position = key.is_none() && before.len() == after.len();
        let sources = if by_position { (0..after.len()).map(Some).collect() } else { key.pair(after, before) };

        // The surviving items that are not in their final position yet, in their present order.
        let mut waiting: VecDeque<usize> = sources.iter().flatten().copied().collect();
        waiting.make_contiguous().sort_unstable();
        for (index, item) in before.iter().enumerate().rev() {
            if waiting.binary_search(&index).is_err() {
                self.record(&place.item(index, item, &key), Some(item), Operation::Remove);
            }
        }
        for (index, (item, source)) in after.iter().zip(sources).enumerate() {
            if let Some(ahead) = source.and_then(|source| waiting.binary_search(&source).ok()) {
                waiting.remove(ahead);
                if ahead > 0 {
                    let from = place.item(index + ahead, item, &key);
                    self.record(&place.item(index, item, &key), None, Operation::MoveFrom(from));
                }
            }
            let old = source.and_then(|source| before.get(source));
            if old != Some(item) {
                self.unequal(&place.item(index, item, &key), old, Some(item));
            }
        }
    }

    fn record(&mut self, place: &Place<'a>, was: Option<&Json<'a>>, operation: Operation<'a>) {
        self.0.push(Change { place: place.clone(), operation, was: was.cloned() });
    }
}
