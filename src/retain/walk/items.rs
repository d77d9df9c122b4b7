//! Merges a list item by item.

use std::collections::BTreeMap;

use super::claim::{Claim, Positions};
use super::pairing::{self, Pairing};
use super::{Merged, Sides, Walk};
use crate::object::likeness::Partner;
use crate::object::{Json, Place, lists};
use crate::retain::decide::Reason;

/// How the result differs from the written list.
#[derive(Default)]
struct Edits<'a> {
    /// By position in the written list. `None` keeps the item out.
    in_place: BTreeMap<usize, Option<Json<'a>>>,
    /// The positions of the observed items that the write lacks, and that stay.
    returning: Vec<usize>,
    is_unclear: bool,
}

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn list(&mut self, place: &Place<'a>, sides: Sides<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let base = sides.base.filter(|base| base.is_list() && claims.iter().any(Claim::has_baseline));
        let sides = Sides { base, ..sides };
        let observed = Json::items_of(sides.observed);
        let key = self.list_key(place, sides);
        let Pairing { in_write, in_base, removed_here } = pairing::pair(place, &key, sides, claims);

        let mut edits = Edits::default();
        for (index, ((item, partner), base)) in observed.iter().zip(&in_write).zip(in_base).enumerate() {
            let at = Positions { observed: Some(index), written: partner.index(), base };
            let claims = Claim::all_on_child(claims, place, at);
            let child = at.within(sides);
            if claims.is_empty() || child.written == child.observed {
                continue;
            }
            let there = place.item(index, item, &key);
            match *partner {
                Partner::At(position) => {
                    if let Merged::Instead(merged) = self.value(&there, child, &claims) {
                        edits.in_place.insert(position, merged);
                    }
                }
                Partner::None if self.keeps_whole_item(&there, child, &claims) => edits.returning.push(index),
                Partner::None => {}
                Partner::Unclear => edits.is_unclear = true,
            }
        }
        for at in removed_here {
            let child = at.within(sides);
            let (Some(position), Some(item)) = (at.written, child.written) else { continue };
            let claims = Claim::all_on_child(claims, place, at);
            if self.keeps_whole_item(&place.item(position, item, &key), child, &claims) {
                edits.in_place.insert(position, None);
            }
        }

        if edits.is_unclear {
            self.findings.unclear.push(place.clone());
        }
        if edits.in_place.is_empty() && edits.returning.is_empty() {
            return Merged::AsWritten;
        }
        let written = Json::items_of(sides.written).iter().enumerate();
        let edited = written.map(|(position, item)| edits.in_place.remove(&position).unwrap_or(Some(item.clone())));
        let partners: Vec<_> = in_write.into_iter().map(Partner::index).collect();
        sides.instead(Json::List(lists::put_back(edited.collect(), observed, &partners, &edits.returning).into()))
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
