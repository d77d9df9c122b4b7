//! Which item is which across the write, the observed list and the baseline's.

use std::collections::HashSet;

use super::Sides;
use super::claim::{Claim, Positions};
use crate::object::likeness::{self, Latitude, LeftOut, Partner, Profile};
use crate::object::quirks::SUBJECT_IS_KEY;
use crate::object::{Fingerprint, Json, ListKey, Place, Selection};

pub(super) struct Pairing {
    /// For each observed item.
    pub in_write: Vec<Partner>,
    pub in_base: Vec<Option<usize>>,
    /// The written items that the baseline has and the observed list lacks.
    pub removed_here: Vec<Positions>,
}

pub(super) fn pair(place: &Place<'_>, key: &ListKey, sides: Sides<'_, '_>, claims: &[Claim<'_>]) -> Pairing {
    let [written, observed, base] = [sides.written, sides.observed, sides.base].map(Json::items_of);
    if !key.is_none() {
        let in_write: Vec<Partner> = key.pair(observed, written).into_iter().map(Partner::from).collect();
        let in_base = key.pair(observed, base);
        let removed_here = removed_here(&in_write, &in_base, key.pair(base, written));
        return Pairing { in_write, in_base, removed_here };
    }

    let mut left_out = LeftOut::default();
    for claim in claims {
        left_out.add_selected(observed, claim.observed);
        left_out.add_selected(base, claim.base);
    }
    let profiler = Profiler { left_out, claims, subject_is_key: SUBJECT_IS_KEY.contains(&place.field()) };
    let mut written = profiler.profiles(written, |claim| claim.written);
    let observed = profiler.profiles(observed, |claim| claim.observed);
    if sides.base.is_none() && !claims.iter().any(Claim::has_baseline) {
        let in_write = likeness::pair(&observed, &written);
        return Pairing { in_base: vec![None; in_write.len()], in_write, removed_here: Vec::new() };
    }
    through_baseline(&observed, &profiler.profiles(base, |claim| claim.base), &mut written)
}

/// Each side is paired with what both started from, which is closer to each than they are to each other.
fn through_baseline<'a>(
    observed: &[Profile<'_, 'a>],
    base: &[Profile<'_, 'a>],
    written: &mut [Profile<'_, 'a>],
) -> Pairing {
    let to_base = likeness::pair(observed, base);
    let added_here =
        || observed.iter().enumerate().filter(|&(index, _)| to_base.get(index) == Some(&Partner::None)).collect();
    // An item that the hub took over from here is not an older one that it changed.
    for partner in likeness::pair_equal(observed.len(), added_here(), written.iter().enumerate().collect()) {
        if let Some(taken_over) = partner.index().and_then(|index| written.get_mut(index)) {
            taken_over.latitude = Latitude::OnlyEqual;
        }
    }
    let base_to_write = likeness::pair(base, written);
    let from_base: HashSet<usize> = base_to_write.iter().filter_map(|partner| partner.index()).collect();
    let added_on_the_hub = written.iter().enumerate().filter(|(index, _)| !from_base.contains(index)).collect();
    let both_added = likeness::pair_equal(observed.len(), added_here(), added_on_the_hub);

    let in_write = to_base.iter().zip(both_added).map(|(to_base, both_added)| match to_base {
        Partner::At(index) => base_to_write.get(*index).copied().unwrap_or(Partner::None),
        Partner::None => both_added,
        Partner::Unclear => Partner::Unclear,
    });
    let in_write: Vec<_> = in_write.collect();
    let in_base: Vec<_> = to_base.iter().map(|partner| partner.index()).collect();
    let mut removed_here = removed_here(&in_write, &in_base, base_to_write.into_iter().map(Partner::index).collect());
    // A position alone is too little reason to keep an item of the hub's out.
    removed_here.retain(|at| {
        let earlier = at.base.and_then(|position| base.get(position));
        let now = at.written.and_then(|position| written.get(position));
        earlier.zip(now).is_some_and(|(earlier, now)| earlier.resembles(now))
    });
    // An item that seems removed may be one that was changed beyond telling.
    if to_base.contains(&Partner::Unclear) {
        removed_here.clear();
    }
    Pairing { in_write, in_base, removed_here }
}

fn removed_here(in_write: &[Partner], in_base: &[Option<usize>], base_to_write: Vec<Option<usize>>) -> Vec<Positions> {
    if base_to_write.is_empty() {
        return Vec::new();
    }
    let still_here: HashSet<usize> = in_base.iter().flatten().copied().collect();
    let paired: HashSet<usize> = in_write.iter().filter_map(|partner| partner.index()).collect();
    let removed = base_to_write.into_iter().enumerate().filter(|(base, written)| {
        !still_here.contains(base) && written.is_some_and(|written| !paired.contains(&written))
    });
    removed.map(|(base, written)| Positions { written, observed: None, base: Some(base) }).collect()
}

struct Profiler<'p, 'c> {
    left_out: LeftOut,
    claims: &'p [Claim<'c>],
    subject_is_key: bool,
}

impl<'c> Profiler<'_, 'c> {
    fn profiles<'i, 'a>(
        &self,
        items: &'i [Json<'a>],
        side: fn(&Claim<'c>) -> Option<&'c Selection>,
    ) -> Vec<Profile<'i, 'a>> {
        items.iter().enumerate().map(|(index, item)| self.profile(index, item, side)).collect()
    }

    fn profile<'i, 'a>(
        &self,
        index: usize,
        item: &'i Json<'a>,
        side: fn(&Claim<'c>) -> Option<&'c Selection>,
    ) -> Profile<'i, 'a> {
        let subject = item.str_at(&["key"]).filter(|_| self.subject_is_key);
        let mut class = Fingerprint::EMPTY.then(subject.unwrap_or_default());
        let mut is_taken_whole = false;
        for (number, claim) in self.claims.iter().enumerate() {
            match side(claim).and_then(|list| list.inside.get(&index)).filter(|item| item.itself) {
                Some(selected) if selected.filters != 0 => {
                    class = class.then(&format!("{number} {}", selected.filters))
                }
                // With nothing to tell who changed what, a look-alike could be another item, whose place it would take.
                Some(_) => is_taken_whole |= !claim.has_baseline(),
                None => {}
            }
        }
        let mut profile = Profile::new(item, &self.left_out, class);
        if is_taken_whole {
            profile.latitude = Latitude::OnlyEqual;
        }
        profile
    }
}
