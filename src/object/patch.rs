//! A diff as the RFC 6902 JSONPatch that the API server applies.

use json_patch::Patch;
use json_patch::jsonptr::PointerBuf;
use serde::Serialize;

use super::diff::Operation;
use super::{Change, FieldPath, Json, Step};

#[derive(Serialize)]
struct Spelled<'c, 'a> {
    op: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<PointerBuf>,
    path: PointerBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'c Json<'a>>,
}

pub fn patch_text(changes: &[Change<'_>]) -> serde_json::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(1024);
    serde_json::to_writer(&mut text, &Vec::from_iter(changes.iter().map(spelled))).map(|()| text)
}

/// The same, ready to be applied. It fails if a value is nested deeper than serde's tree allows.
pub fn json_patch(changes: &[Change<'_>]) -> serde_json::Result<Patch> {
    serde_json::from_slice(&patch_text(changes)?)
}

fn spelled<'c, 'a>(change: &'c Change<'a>) -> Spelled<'c, 'a> {
    let (op, from) = match &change.operation {
        Operation::Add(_) => ("add", None),
        Operation::Replace(_) => ("replace", None),
        Operation::Remove => ("remove", None),
        Operation::MoveFrom(from) => ("move", Some(pointer(from))),
    };
    Spelled { op, from, path: pointer(&change.path), value: change.value() }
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
