//! Merges a list item by item.

use super::claim::{Claim, Positions};
use super::pairing::{self, Pairing};
use super::{Merged, Sides, Walk};
use crate::object::likeness::Partner;
use crate::object::{Json, Place, lists};
use crate::retain::decide::Reason;

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn list(&mut self, place: &Place<'a>, sides: Sides<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let base = sides.base.filter(|base| base.is_list() && claims.iter().any(Claim::has_baseline));
        let sides = Sides { base, ..sides };
        let observed = sides.observed.map_or(&[][..], Json::items);
        let written = sides.written.map_or(&[][..], Json::items);
        let key = self.list_key(place, sides);
        let Pairing { in_write, in_base, removed_here } = pairing::pair(place, &key, sides, claims);

        let mut items: Vec<Option<Json<'a>>> = written.iter().cloned().map(Some).collect();
        let mut returning = Vec::new();
        let mut is_changed = false;
        let mut is_unclear = false;
        for (index, ((item, partner), base)) in observed.iter().zip(&in_write).zip(in_base).enumerate() {
            let at = Positions { observed: Some(index), written: partner.index(), base };
            let claims = Claim::all_on_child(claims, place, at);
            let child = at.within(sides);
            if claims.is_empty() || child.written == child.observed {
                continue;
            }
            let there = place.item(index, item, &key);
            match partner {
                Partner::At(position) => {
                    if let (Merged::Instead(merged), Some(slot)) =
                        (self.value(&there, child, &claims), items.get_mut(*position))
                    {
                        (*slot, is_changed) = (merged, true);
                    }
                }
                Partner::None if self.keeps_whole_item(&there, child, &claims) => returning.push(index),
                Partner::None => {}
                Partner::Unclear => is_unclear = true,
            }
        }
        for at in removed_here {
            let child = at.within(sides);
            let (Some(index), Some(item)) = (at.written, child.written) else { continue };
            if self.keeps_whole_item(&place.item(index, item, &key), child, &Claim::all_on_child(claims, place, at)) {
                items.get_mut(index).map(Option::take);
                is_changed = true;
            }
        }
        if is_unclear {
            self.findings.unclear.push(place.clone());
        }
        if !is_changed && returning.is_empty() {
            return Merged::AsWritten;
        }
        let partners: Vec<_> = in_write.into_iter().map(Partner::index).collect();
        sides.instead(Json::List(lists::put_back(items, observed, &partners, &returning).into()))
    }

    /// For an item that only one side has. A rule that merely reaches through it does nothing.
    fn keeps_whole_item(&mut self, place: &Place<'a>, sides: Sides<'_, 'a>, claims: &[Claim<'_>]) -> bool {
        for claim in claims {
            if claim.selects_itself() {
                if self.keeps(claim, place, sides) {
                    return true;
                }
            } else if sides.written.is_none() {
                self.findings.pass(claim.id(), Some(place), Reason::ItemRemoved);
            }
        }
        false
    }
}
