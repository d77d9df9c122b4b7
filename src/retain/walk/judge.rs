//! Where a rule decides, and the facts that it decides by.

use super::claim::Claim;
use super::{Sides, Walk};
use crate::object::{Json, ListKey, Place, quirks};
use crate::retain::decide::{self, HubsMove, Leaf, Origin, Reason, Verdict};
use crate::retain::outcome::Kept;
use crate::retain::word;

impl<'a> Walk<'_, '_, 'a> {
    /// Whether the value at this place is one leaf to a rule.
    pub(super) fn decides_at(&self, claim: &Claim<'_>, place: &Place<'a>, sides: Sides<'_, 'a>) -> bool {
        if !claim.rule().goes_leaf_by_leaf() {
            return claim.selects_itself() && !claim.must_look_inside(place);
        }
        (claim.selects_itself() || claim.selects_all_children()) && !self.has_leaves_inside(claim, place, sides)
    }

    fn has_leaves_inside(&self, claim: &Claim<'_>, place: &Place<'a>, sides: Sides<'_, 'a>) -> bool {
        let owners = || self.evidence.ownership.of(place);
        match sides.shape() {
            None => false,
            Some(_) if sides.observed.is_none() && place.is_invalid_in_part() => false,
            Some(Json::Map(_)) if claim.has_baseline() => !quirks::is_reference(place.field()),
            Some(Json::Map(_)) => !owners().are_of_a_whole(),
            Some(_) if claim.has_baseline() => {
                let mut items = sides.observed.into_iter().chain(sides.written).flat_map(Json::items);
                items.all(Json::is_map) || owners().are_split()
            }
            Some(_) => owners().are_split() || (owners().are_none() && !self.list_key(place, sides).is_none()),
        }
    }

    pub(super) fn list_key(&self, place: &Place<'a>, sides: Sides<'_, 'a>) -> ListKey {
        let lists = [sides.observed, sides.written, sides.base].map(Json::items_of);
        ListKey::of(place.field(), &lists, || self.evidence.ownership.list_key(place))
    }

    /// Decides for one rule, and notes what it decided.
    pub(super) fn keeps(&mut self, claim: &Claim<'_>, place: &Place<'a>, sides: Sides<'_, 'a>) -> bool {
        let is_left_out = |written: &&Json<'a>| written.is_empty() && quirks::is_always_sent(place.field());
        let sides = Sides { written: sides.present().filter(|written| !is_left_out(written)), ..sides };
        let verdict = self.verdict(claim, place, sides);
        self.note(claim, place, sides, verdict)
    }

    fn verdict(&self, claim: &Claim<'_>, place: &Place<'a>, sides: Sides<'_, 'a>) -> Verdict {
        let rule = claim.rule();
        let ownership = &self.evidence.ownership;
        if rule.managers.as_ref().is_some_and(|managers| !ownership.is_set_by(managers, place)) {
            return Verdict::Land(Reason::OtherManager);
        }
        let is_removed_item = place.list().is_some() && sides.written.is_none();
        if rule.keep.is_three_way() || (is_removed_item && rule.goes_leaf_by_leaf()) {
            let leaf = self.leaf(claim, place, sides);
            return match leaf.hubs_move {
                HubsMove::Changed if is_removed_item => self.when_item_is_removed(&leaf),
                _ => match decide::by_origin(rule.keep, &leaf) {
                    Verdict::HoldBack if self.is_what_a_removal_gives(place, sides) => Verdict::Keep,
                    verdict => verdict,
                },
            };
        }
        match sides.observed {
            Some(observed) => decide::by_value(rule.keep, observed, sides.written, || ownership.last_write(place)),
            None => Verdict::Land(Reason::NotMissing),
        }
    }

    /// A default holds nothing back from a hub that drops the field.
    fn is_what_a_removal_gives(&self, place: &Place<'a>, sides: Sides<'_, 'a>) -> bool {
        sides.written.is_none() && sides.observed.is_some_and(|value| self.evidence.is_default(place, value))
    }

    /// An item that the hub had and removed is gone, whatever was done to it here.
    fn when_item_is_removed(&self, leaf: &Leaf) -> Verdict {
        Verdict::Land(if leaf.origin == Origin::Local { Reason::ItemRemoved } else { Reason::NotLocal })
    }

    fn leaf(&self, claim: &Claim<'_>, place: &Place<'a>, sides: Sides<'_, 'a>) -> Leaf {
        let origin = self.origin(claim, place, sides);
        let hubs_move = if claim.has_baseline() { self.hubs_move(place, sides) } else { HubsMove::Unknown };
        let holder_is_removed = || self.gap.as_ref().is_some_and(|gap| self.hub_had(&gap.place, gap.is_in_baseline));
        let is_displaced = sides.written.is_some() || (origin == Origin::Unowned && holder_is_removed());
        Leaf { origin, hubs_move, is_displaced }
    }

    pub(super) fn origin(&self, claim: &Claim<'_>, place: &Place<'a>, sides: Sides<'_, 'a>) -> Origin {
        if claim.has_baseline() {
            self.evidence.origin(place, sides.observed, sides.base)
        } else if sides.observed.is_some() {
            self.evidence.ownership.origin(place, sides.observed)
        } else {
            // Without a baseline, a removal here looks like an addition on the hub.
            Origin::Hub
        }
    }

    fn hubs_move(&self, place: &Place<'a>, sides: Sides<'_, 'a>) -> HubsMove {
        match sides {
            Sides { observed: None, written: Some(written), base: Some(base) }
                if word::only_fills_in(self.evidence, place, written, base) =>
            {
                HubsMove::Same
            }
            _ => self.evidence.hubs_move(place, sides.written, sides.base),
        }
    }

    /// Returns whether the observed value stays.
    pub(super) fn note(
        &mut self,
        claim: &Claim<'_>,
        place: &Place<'a>,
        sides: Sides<'_, 'a>,
        verdict: Verdict,
    ) -> bool {
        if let Verdict::Land(reason) = verdict {
            self.findings.pass(claim.id(), Some(place), reason);
            return false;
        }
        let written = sides.written.cloned();
        let value = sides.observed.cloned();
        self.findings.kept.push(Kept { rule: claim.id().clone(), place: place.clone(), written, value, verdict });
        true
    }
}
