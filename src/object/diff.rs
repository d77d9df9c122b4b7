//! The changes that turn one value into another. It follows items by their keys, so that a patch stays small.

use std::collections::VecDeque;

use super::{FieldPath, Json, ListKey};

/// Up to this many bytes, the paths of the changes within one value are not worth a thought.
const FEW_PATH_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct Change<'a> {
    pub path: FieldPath<'a>,
    pub operation: Operation<'a>,
    pub was: Option<Json<'a>>,
}

#[derive(Debug)]
pub enum Operation<'a> {
    Add(Json<'a>),
    Replace(Json<'a>),
    Remove,
    MoveFrom(FieldPath<'a>),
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

/// Gives the key of the list at a path, of which it is shown both versions.
type KeyOf<'k, 'a> = &'k dyn Fn(&FieldPath<'a>, &[&[Json<'a>]]) -> ListKey;

/// The changes, in the order in which they apply.
pub fn diff<'a>(
    path: &FieldPath<'a>,
    before: Option<&Json<'a>>,
    after: Option<&Json<'a>>,
    key_of: KeyOf<'_, 'a>,
) -> Vec<Change<'a>> {
    let mut diff = Diff { changes: Vec::new(), key_of };
    if before != after {
        diff.unequal(path, before, after);
    }
    diff.changes
}

struct Diff<'k, 'a> {
    changes: Vec<Change<'a>>,
    key_of: KeyOf<'k, 'a>,
}

impl<'a> Diff<'_, 'a> {
    fn unequal(&mut self, path: &FieldPath<'a>, before: Option<&Json<'a>>, after: Option<&Json<'a>>) {
        let Some(after) = after else { return self.record(path, before, Operation::Remove) };
        let Some(before) = before else { return self.record(path, None, Operation::Add(after.clone())) };
        let start = self.changes.len();
        match (&before.opened(), after) {
            (before @ Json::Map(_), Json::Map(_)) => self.maps(path, before, after),
            (Json::List(before), Json::List(after)) => self.lists(path, before, after),
            _ => return self.record(path, Some(before), Operation::Replace(after.clone())),
        }
        // Every change repeats the path to here. Under a very long one, the whole value is the shorter patch.
        let path_bytes = (self.changes.len() - start) * path.length();
        if path_bytes > FEW_PATH_BYTES && path_bytes > 4 * (after.bytes() + path.length()) {
            self.changes.truncate(start);
            self.record(path, Some(before), Operation::Replace(after.clone()));
        }
    }

    fn maps(&mut self, path: &FieldPath<'a>, before: &Json<'a>, after: &Json<'a>) {
        for (key, old, new) in before.beside(after) {
            if old != new {
                self.unequal(&path.key(key.clone()), old, new);
            }
        }
    }

    fn lists(&mut self, path: &FieldPath<'a>, before: &[Json<'a>], after: &[Json<'a>]) {
        let key = (self.key_of)(path, &[before, after]);
        let key = if key.is_total(&[before, after]) { key } else { ListKey::default() };
        let by_position = !key.is_total(&[]) && before.len() == after.len();
        let sources = if by_position { (0..after.len()).map(Some).collect() } else { key.pair(after, before) };

        // The surviving items that are not in their final position yet, in their present order.
        let mut waiting: VecDeque<usize> = sources.iter().flatten().copied().collect();
        waiting.make_contiguous().sort_unstable();
        for (index, item) in before.iter().enumerate().rev() {
            if waiting.binary_search(&index).is_err() {
                self.record(&path.item(index, item, &key), Some(item), Operation::Remove);
            }
        }
        for (index, (item, source)) in after.iter().zip(sources).enumerate() {
            if let Some(ahead) = source.and_then(|source| waiting.binary_search(&source).ok()) {
                waiting.remove(ahead);
                if ahead > 0 {
                    let from = path.item(index + ahead, item, &key);
                    self.record(&path.item(index, item, &key), None, Operation::MoveFrom(from));
                }
            }
            let old = source.and_then(|source| before.get(source));
            if old != Some(item) {
                self.unequal(&path.item(index, item, &key), old, Some(item));
            }
        }
    }

    fn record(&mut self, path: &FieldPath<'a>, was: Option<&Json<'a>>, operation: Operation<'a>) {
        self.changes.push(Change { path: path.clone(), operation, was: was.cloned() });
    }
}
