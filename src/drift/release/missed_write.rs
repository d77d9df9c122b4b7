//! Records on an object that its baseline lacks the hub's latest manifest.

use crate::managed_fields::fields::is_same_set;
use crate::object::{Json, Object};
use crate::retain::ownership::marker::{COMPLETE_SET, PARTIAL_SET};

/// The `managedFields` that mark an object's baseline as partial, for when a hold that stopped a write is ended. `None`
/// if they do so already, or if there is no baseline.
pub fn owners_after_a_missed_write<'a>(object: &Object<'a>) -> Option<Json<'a>> {
    let (reviewed, in_part) = (Json::Raw(COMPLETE_SET), Json::Raw(PARTIAL_SET));
    let entries = object.managed_entries();
    let position =
        entries.iter().position(|entry| entry.get("fieldsV1").is_some_and(|set| is_same_set(set, &reviewed)))?;
    let marker = entries.get(position)?.with(&["fieldsV1"], Some(in_part));
    Some(object.managed_fields.as_ref()?.with_child(position, marker))
}
