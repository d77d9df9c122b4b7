//! Admission is not told how a client wrote, so this infers it.

use crate::retain::Write;
use crate::retain::marks::{LAST_APPLIED, OCM_MANAGERS_START};
use crate::retain::ownership::Ownership;
use crate::retain::write::{Ignoring, have_same_content};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// The whole manifest, in place of the stored object.
    Update,
    /// The whole manifest, merged into the stored object by server-side apply.
    Apply,
    /// Some changes to the stored object.
    Patch,
    /// A change to ownership, finalizers and the like, which says nothing about the hub.
    Housekeeping,
}

impl Style {
    pub fn of(write: Write<'_, '_>, ownership: &Ownership<'_, '_>) -> Self {
        let is_creation = write.is_creation();
        if !is_creation && !write.desired.is_derived_from_the_stored() {
            return Self::Update;
        }
        if !is_creation && is_housekeeping(write, ownership) {
            return Self::Housekeeping;
        }
        match ownership.applier() {
            Some(_) => Self::Apply,
            // `kubectl apply` creates with a last-applied manifest, which its later patches go by.
            None if is_creation
                && write.field_manager.is_some()
                && write.desired.annotation(LAST_APPLIED).is_some() =>
            {
                Self::Patch
            }
            None if is_creation || is_by_ocm(write) => Self::Update,
            None => Self::Patch,
        }
    }
}

/// A hub that catches up with a local value changes no content either, but it leaves one of these signs.
fn is_housekeeping(write: Write<'_, '_>, ownership: &Ownership<'_, '_>) -> bool {
    let Write { desired, observed, .. } = write;
    if !have_same_content(&desired.body, &observed.body, Ignoring::Housekeeping) {
        return false;
    }
    if ownership.is_taken_over() {
        return true;
    }
    let has_new_manifest =
        desired.annotation(LAST_APPLIED).is_some_and(|new| observed.annotation(LAST_APPLIED) != Some(new));
    let is_an_apply = ownership.applier().is_some_and(|applier| {
        applier.is_changed() || have_same_content(&desired.body, &observed.body, Ignoring::NothingElse)
    });
    !has_new_manifest && !is_an_apply
}

pub fn is_by_ocm(write: Write<'_, '_>) -> bool {
    let is_ocms = |manager: &str| manager.starts_with(OCM_MANAGERS_START);
    write.field_manager.map_or_else(|| write.desired.managers().any(is_ocms), is_ocms)
}
