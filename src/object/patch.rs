//! A diff as the RFC 6902 JSONPatch that the API server applies.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, MoveOperation, Patch, PatchOperation, RemoveOperation, ReplaceOperation};

use super::diff::Operation;
use super::{Change, FieldPath, Step};

/// Fails if a value is nested deeper than serde's tree allows.
pub fn json_patch(changes: &[Change<'_>]) -> serde_json::Result<Patch> {
    changes.iter().map(operation).collect::<Result<_, _>>().map(Patch)
}

fn operation(change: &Change<'_>) -> serde_json::Result<PatchOperation> {
    let path = pointer(&change.path);
    Ok(match &change.operation {
        Operation::Add(value) => PatchOperation::Add(AddOperation { path, value: value.try_to_value()? }),
        Operation::Replace(value) => PatchOperation::Replace(ReplaceOperation { path, value: value.try_to_value()? }),
        Operation::Remove => PatchOperation::Remove(RemoveOperation { path }),
        Operation::MoveFrom(from) => PatchOperation::Move(MoveOperation { from: pointer(from), path }),
    })
}

pub fn pointer(path: &FieldPath<'_>) -> PointerBuf {
    let mut pointer = path.parent().map(pointer).unwrap_or_default();
    match path.last_step() {
        Some(Step::Key(key)) => pointer.push_back(&**key),
        Some(Step::Item { index, .. }) => pointer.push_back(*index),
        None => {}
    }
    pointer
}
