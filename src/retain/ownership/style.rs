//! Admission is not told how a client wrote, so this infers it.

use super::Facts;
use crate::retain::write::Write;
use crate::retain::write::content::{Ignoring, have_same_content};
use crate::retain::write::marks::{LAST_APPLIED, OCM_MANAGERS_START};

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
    /// There is no write. A command is looking at the stored object.
    Stored,
}

impl Style {
    pub(super) fn of(facts: &Facts<'_, '_>) -> Self {
        let write = facts.write;
        let is_creation = write.is_creation();
        if !is_creation && !write.desired.is_derived_from_the_stored() {
            return Self::Update;
        }
        if !is_creation && is_housekeeping(facts) {
            return Self::Housekeeping;
        }
        match facts.applier() {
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

/// Whether a write says nothing about the hub. A manifest that catches up with a local value changes no content either,
/// but it brings a new last-applied annotation or changes the applier's entry. A write that changes nothing at all is an
/// apply once more.
fn is_housekeeping(facts: &Facts<'_, '_>) -> bool {
    let Write { desired, observed, .. } = facts.write;
    if !have_same_content(&desired.body, &observed.body, Ignoring::Housekeeping) {
        return false;
    }
    if facts.is_taken_over() {
        return true;
    }
    let has_new_manifest =
        desired.annotation(LAST_APPLIED).is_some_and(|new| observed.annotation(LAST_APPLIED) != Some(new));
    let changes_nothing = have_same_content(&desired.body, &observed.body, Ignoring::NothingElse);
    let is_an_apply = match facts.applier() {
        Some(applier) => applier.is_changed() || changes_nothing,
        None => changes_nothing && facts.agrees_with_the_previous_manifest(),
    };
    !has_new_manifest && !is_an_apply
}

pub fn is_by_ocm(write: Write<'_, '_>) -> bool {
    let is_ocms = |manager: &str| manager.starts_with(OCM_MANAGERS_START);
    write.field_manager.map_or_else(|| write.desired.managers().any(is_ocms), is_ocms)
}
