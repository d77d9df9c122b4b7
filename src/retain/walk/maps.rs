//! Merges a map entry by entry.

use super::claim::{Claim, Positions};
use super::{Merged, Sides, Walk};
use crate::object::quirks::Group;
use crate::object::{Json, Place};
use crate::retain::decide::Origin;
use crate::retain::draft::GaveWay;
use crate::retain::outcome::Kept;
use crate::retain::write::Style;

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn map(&mut self, place: &Place<'a>, sides: Sides<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let is_on_both_sides = sides.observed.is_some() && sides.present().is_some();
        if is_on_both_sides || !place.is_invalid_in_part() {
            return self.entries(place, sides, claims);
        }
        // Such as a probe. Only a rule for all of it keeps its removal, and one that the hub removed stays removed.
        if sides.observed.is_none() {
            return Merged::AsWritten;
        }
        let kept_before = self.findings.kept.len();
        if matches!(self.entries(place, sides, claims), Merged::AsWritten) {
            return Merged::AsWritten;
        }
        if self.evidence.style == Style::Housekeeping || !self.hub_had(place, sides.base.is_some()) {
            return Merged::Instead(sides.observed.cloned());
        }
        self.give_way(kept_before, "the hub removed what holds it");
        Merged::AsWritten
    }

    /// Takes back what was kept since there were so many.
    pub(super) fn give_way(&mut self, kept_before: usize, why: &'static str) {
        let ownership = &self.evidence.ownership;
        let is_someones = |kept: &Kept<'a>| {
            kept.value.is_some() && ownership.origin(&kept.place, kept.value.as_ref()) != Origin::Unowned
        };
        let lost = self.findings.kept.drain(kept_before..).filter(is_someones);
        self.findings.gave_way.extend(lost.map(|kept| GaveWay { place: kept.place, why }));
    }

    fn entries(&mut self, place: &Place<'a>, sides: Sides<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let observed = sides.observed.unwrap_or(&Json::Null);
        let written = sides.written.unwrap_or(&Json::Null);
        let are_apart = |group: &&Group| {
            observed.keys_with(written).any(|key| group.has(key) && group.tells_apart(key, observed, written))
        };
        let hub_has_spoken = self.evidence.style != Style::Housekeeping;
        let contested: Vec<_> =
            Group::all_within(place.name()).filter(|group| hub_has_spoken && are_apart(group)).collect();

        let mut edits = Vec::new();
        for group in &contested {
            edits.extend(self.alternatives(group, place, sides, claims));
        }
        for (key, _, _) in observed.beside(written).filter(|(_, observed, written)| observed != written) {
            let at = Positions::of(key, sides);
            let mut claims = Claim::all_on_child(claims, place, at);
            if claims.is_empty() || contested.iter().any(|group| group.has(key)) {
                continue;
            }
            let there = place.key(key.clone());
            claims.retain(|claim| claim.may_reach(&there));
            if let Merged::Instead(value) = self.value(&there, at.within(sides), &claims) {
                edits.push((key.clone(), value));
            }
        }
        if edits.is_empty() { Merged::AsWritten } else { sides.instead(written.edited(edits)) }
    }
}
