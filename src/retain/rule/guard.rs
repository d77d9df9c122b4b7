//! What rules and scripts may not touch.
//!
//! Rules are shown an observed object that agrees with the write on these fields, so they find nothing to keep there.

use super::Rule;
use super::policy::ScriptError;
use crate::object::{ANNOTATIONS, FieldPath, Json, Object, SET_BY_THE_SERVER};
use crate::retain::write::marks::{PREFIX, is_bookkeeping};

const IDENTITY: &[&[&str]] = &[&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
const FINALIZERS: &[&str] = &["metadata", "finalizers"];

/// Whether a rule's path can reach a guarded field. Most are for `spec` or `data`, and cannot.
pub fn is_needed_for(rule: &Rule) -> bool {
    rule.path.first_key().is_none_or(|key| matches!(key, "apiVersion" | "kind" | "metadata" | "status"))
}

/// The observed object as rules see it.
pub fn for_rules<'a>(observed: &Json<'a>, written: &Json<'a>, stored: &Object<'a>) -> Json<'a> {
    let mut source = with_identity_of(written, observed);
    // The API server ignores `status` in an update of a kind with that subresource, so keeping it would only be noise.
    if stored.managed_entries().iter().any(|entry| entry.str_at(&["subresource"]) == Some("status")) {
        source = source.with(&["status"], written.get("status").cloned());
    }
    if is_being_deleted(observed) {
        source = source.with(FINALIZERS, written.at(FINALIZERS).cloned());
    }
    with_annotations_of(written, &source, is_bookkeeping)
}

/// The object without its identity, `status` and bookkeeping annotations. No rule keeps those, so no baseline needs
/// them.
pub fn content_of<'a>(object: &Json<'a>) -> Json<'a> {
    let content = with_identity_of(&Json::Null, &object.with(&["status"], None));
    with_annotations_of(&Json::Null, &content, is_bookkeeping)
}

/// Whether [`content_of`] leaves this field out although a manager may own it.
pub fn is_no_content(path: &FieldPath<'_>) -> bool {
    path.is_within(&["status"]) || (path.is_label_or_annotation() && is_bookkeeping(path.field()))
}

/// Whether only a policy may keep this field. Any application team may set the keep annotation, and must not block a
/// deletion with it.
pub fn is_beyond_the_annotation(path: &FieldPath<'_>) -> bool {
    path.is(FINALIZERS) || path.is(&["metadata", "ownerReferences"])
}

/// A script's result without what it may not change. One that is another object altogether is an error.
pub fn script_result<'a>(result: Json<'a>, written: &Json<'a>, observed: &Json<'a>) -> Result<Json<'a>, ScriptError> {
    if !result.is_map() {
        return Err(ScriptError::new("Retain must return the object"));
    }
    let uid: &[&str] = &["metadata", "uid"];
    for keys in IDENTITY.iter().copied().chain(result.at(uid).map(|_| uid)) {
        if result.at(keys) != written.at(keys) && result.at(keys) != observed.at(keys) {
            return Err(ScriptError::new(format_args!("Retain must not change {}", keys.join("."))));
        }
    }
    // Our own annotations are the hub's to set and remove.
    let result = with_annotations_of(written, &with_identity_of(written, &result), |key| key.starts_with(PREFIX));
    if !is_being_deleted(observed) || result.at(FINALIZERS) == written.at(FINALIZERS) {
        return Ok(result);
    }
    let finalizers = |object: &Json<'a>| object.items_at(FINALIZERS).to_vec();
    let mut remaining = finalizers(&result);
    let allowed = finalizers(written);
    remaining.retain(|finalizer| allowed.contains(finalizer));
    Ok(result.with(FINALIZERS, (!remaining.is_empty()).then(|| Json::List(remaining.into()))))
}

pub fn is_being_deleted(observed: &Json<'_>) -> bool {
    observed.str_at(&["metadata", "deletionTimestamp"]).is_some()
}

/// `object` with the kind, the name and the API server's own fields of `source`.
pub fn with_identity_of<'a>(source: &Json<'a>, object: &Json<'a>) -> Json<'a> {
    let is_identity = |key: &str| matches!(key, "name" | "namespace") || SET_BY_THE_SERVER.contains(&key);
    let object = with_entries_of(source, object, &["metadata"], is_identity);
    with_entries_of(source, &object, &[], |key| matches!(key, "apiVersion" | "kind"))
}

fn with_annotations_of<'a>(source: &Json<'a>, object: &Json<'a>, picks: impl Fn(&str) -> bool) -> Json<'a> {
    with_entries_of(source, object, ANNOTATIONS, picks)
}

/// `object`, but with some entries of the map at `keys` as `source` has or lacks them.
fn with_entries_of<'a>(
    source: &Json<'a>,
    object: &Json<'a>,
    keys: &[&'a str],
    picks: impl Fn(&str) -> bool,
) -> Json<'a> {
    let theirs = source.at(keys).unwrap_or(&Json::Null);
    let ours = object.at(keys).unwrap_or(&Json::Null);
    let differing = ours.beside(theirs).filter(|(key, ours, theirs)| picks(key) && ours != theirs);
    let edits: Vec<_> = differing.map(|(key, _, theirs)| (key.clone(), theirs.cloned())).collect();
    if edits.is_empty() {
        return object.clone();
    }
    object.with(keys, Some(ours.edited(edits)).filter(|map| !map.is_empty() || keys.is_empty()))
}
