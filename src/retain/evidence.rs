//! All that tells, in one review, which side changed what.

use std::cell::OnceCell;

use super::baseline::{Applied, Baseline};
use super::decide::{HubsMove, Origin};
use super::marks::BASELINE;
use super::marks::{LAST_APPLIED, OCM_MANAGERS_START};
use super::ownership::Ownership;
use super::write::{Ignoring, Style, have_same_content};
use super::{Baselines, Settings, Write};
use crate::object::quantity::Quantity;
use crate::object::quirks::{Group, Members};
use crate::object::{Json, Object, Place, quirks};

pub struct Evidence<'w, 'a> {
    pub write: Write<'w, 'a>,
    pub style: Style,
    pub ownership: Ownership<'w, 'a>,
    pub baseline: Option<Baseline<'a>>,
    last_applied: OnceCell<Option<Json<'a>>>,
}

impl<'w, 'a> Evidence<'w, 'a> {
    pub fn gather(write: Write<'w, 'a>, settings: &'w Settings) -> Self {
        let ownership = Ownership::new(write, &settings.syncers.managers);
        let stored = write.observed.annotation(BASELINE).filter(|_| settings.baselines != Baselines::Off);
        let baseline = stored.and_then(|text| Baseline::read(text, write));
        Self { write, style: style(write, &ownership), ownership, baseline, last_applied: OnceCell::new() }
    }

    /// The field manager, if the write is a server-side apply.
    pub fn applier(&self) -> Option<&'w str> {
        self.write.field_manager.filter(|_| self.style == Style::Apply)
    }

    /// What the baseline knows of the last apply, if this write is the same manager's next.
    pub fn earlier_apply(&self) -> Option<&Applied> {
        self.baseline.as_ref()?.applied.as_ref().filter(|applied| self.applier() == Some(&applied.manager))
    }

    /// The field of a struct that only belongs to the type which an apply has just replaced, such as a `rollingUpdate`
    /// that someone here owns beside the hub's `Recreate`.
    pub fn stale_parameters(&self, place: &Place<'a>, written: &Json<'a>, observed: &Json<'a>) -> Option<&'static str> {
        Group::all_within(place.name()).find_map(|group| match group.members {
            Members::Typed { kind, parameters }
                if self.style == Style::Apply && written.get(kind) != observed.get(kind) =>
            {
                let is_carried =
                    observed.get(parameters).is_some() && !self.ownership.is_applied(&place.key(parameters));
                is_carried.then_some(parameters)
            }
            _ => None,
        })
    }

    pub fn is_by_ocm(&self) -> bool {
        is_by_ocm(self.write, &self.ownership)
    }

    /// The manifest that `kubectl apply` or Argo CD leaves in an annotation, if it is this writer's.
    pub fn last_applied(&self) -> Option<&Json<'a>> {
        let read = || {
            let text = self.write.desired.annotation(LAST_APPLIED)?;
            let owners = self.ownership.in_the_write(&Place::of(&["metadata", "annotations", LAST_APPLIED]));
            if self.ownership.are_only_local(&owners) { None } else { read_manifest(text) }
        };
        let is_a_patch = matches!(self.style, Style::Patch | Style::Housekeeping);
        if is_a_patch { self.last_applied.get_or_init(read).as_ref() } else { None }
    }

    /// The last-applied manifest that this write replaces. The patch resets each field that only that one has.
    pub fn replaced_manifest(&self) -> Option<Json<'a>> {
        let text = self.write.observed.annotation(LAST_APPLIED)?;
        let is_replaced = self.write.desired.annotation(LAST_APPLIED) != Some(text) && self.last_applied().is_some();
        if is_replaced { read_manifest(text) } else { None }
    }

    /// Whether the applied manifest has a place. One that says `stringData.a` has said `data.a`, but does not own it.
    pub fn is_in_the_applied_manifest(&self, place: &Place<'a>) -> bool {
        let is_secret_data = self.write.desired.is_secret() && place.parent().is_some_and(|map| map.is(&["data"]));
        self.ownership.is_applied(place)
            || (is_secret_data && self.ownership.is_applied(&Place::of(&["stringData"]).key(place.field().to_owned())))
    }

    /// Whose doing an observed value is, or its absence, given what the baseline has there.
    pub fn origin(&self, place: &Place<'a>, observed: Option<&Json<'a>>, base: Option<&Json<'a>>) -> Origin {
        if is_same_at(place, observed, base) {
            return Origin::Hub;
        }
        // A patch or an apply does not show the default of a field that someone here owns, so the baseline may lack it.
        if base.is_none() && observed.is_some_and(|value| self.is_default(place, value)) {
            return Origin::Unowned;
        }
        self.ownership.origin_of_change(place, observed)
    }

    pub fn is_default(&self, place: &Place<'a>, value: &Json<'a>) -> bool {
        place.has_default(self.write.desired.api_version(), value)
    }

    pub fn hubs_move(&self, place: &Place<'a>, written: Option<&Json<'a>>, base: Option<&Json<'a>>) -> HubsMove {
        if is_same_at(place, written, base) || self.style == Style::Housekeeping {
            HubsMove::Same
        } else {
            HubsMove::Changed
        }
    }
}

/// A manifest that has not been through the API server may spell `500m` as `0.5`.
fn is_same_at<'a>(place: &Place<'a>, one: Option<&Json<'a>>, other: Option<&Json<'a>>) -> bool {
    let is_same_quantity = || {
        let quantities = one.and_then(Quantity::of).zip(other.and_then(Quantity::of));
        quantities.is_some_and(|(one, other)| one.compare(other).is_eq())
    };
    is_same(place.field(), one, other)
        || (place.parent().is_some_and(|map| quirks::holds_quantities(map.field())) && is_same_quantity())
}

fn read_manifest<'a>(text: &str) -> Option<Json<'a>> {
    let body = Json::parse(text).ok()?.detached()?;
    Some(Object { body, managed_fields: None }.with_string_data_moved().body)
}

/// The API server and `empty-structs` both add and drop empty structs, so those are nobody's change.
fn is_same<'a>(field: &str, one: Option<&Json<'a>>, other: Option<&Json<'a>>) -> bool {
    match (one, other) {
        (Some(one @ Json::Map(_)), Some(other @ Json::Map(_))) => {
            one.beside(other).all(|(key, one, other)| is_same(key, one, other))
        }
        (Some(only), None) | (None, Some(only)) => quirks::is_void(field, only),
        _ => one == other,
    }
}

fn style(write: Write<'_, '_>, ownership: &Ownership<'_, '_>) -> Style {
    let is_creation = write.is_creation();
    if !is_creation && !write.desired.is_derived_from_the_stored() {
        return Style::Whole;
    }
    let applier = ownership.applier();
    if !is_creation && is_housekeeping(write, ownership) {
        return Style::Housekeeping;
    }
    match applier {
        Some(_) => Style::Apply,
        None if is_creation || is_by_ocm(write, ownership) => Style::Whole,
        None => Style::Patch,
    }
}

/// A hub that catches up with a local value changes no content either, but it leaves one of these signs.
fn is_housekeeping(write: Write<'_, '_>, ownership: &Ownership<'_, '_>) -> bool {
    let desired = write.desired;
    let observed = write.observed;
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

fn is_by_ocm(write: Write<'_, '_>, ownership: &Ownership<'_, '_>) -> bool {
    let is_ocms = |manager: &str| manager.starts_with(OCM_MANAGERS_START);
    ownership.applier().is_none() && write.field_manager.map_or_else(|| write.desired.managers().any(is_ocms), is_ocms)
}
