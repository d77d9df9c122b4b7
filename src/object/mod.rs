//! Kubernetes objects as trees: field paths in them, JSONPaths, list identity, digests and the diff. It knows
//! nothing of rules.

mod diff;
pub mod digest;
mod field_path;
mod glob;
mod json;
mod list_key;
pub mod lists;
pub mod matching;
mod patch;
mod path;
pub mod quantity;
mod resource;
#[cfg(test)]
pub mod tests;

pub use diff::{Change, Operation, diff};
pub use field_path::{FieldPath, Fingerprint, Step};
pub use glob::Globs;
pub use json::{Json, Layout, MAX_DEPTH, Text};
pub use list_key::{Candidate, ItemKey, ListKey};
pub use patch::{json_patch, patch_text, pointer};
pub use path::{Budget, Exhausted, Path, PathError, Rest, Selection};
pub use resource::{
    ANNOTATIONS, MANAGED_FIELDS, MAX_ANNOTATION_BYTES, Object, REPLICAS, RESOURCE_VERSION, SET_BY_THE_SERVER,
    annotation_bytes, group_of,
};
