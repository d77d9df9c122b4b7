//! What `export` says of an override that would hide the hub's later changes.

use crate::drift::export::overriders::MaskingCause;
use crate::object::FieldPath;

/// A sentence without its full stop.
pub fn describe(path: &FieldPath<'_>, cause: MaskingCause) -> String {
    let why = match cause {
        MaskingCause::HubLacksIt => "the hub does not have it",
        MaskingCause::Emptied => "all that the hub has in it was removed here",
        MaskingCause::ItemsDiffer => "an item was removed or moved here, and Karmada knows items only by their index",
        MaskingCause::HubValueUnknown => "the hub's value is not known",
    };
    format!("an override of {path} hides whatever the hub puts there later. It must cover all of it, since {why}")
}
