//! Which item is which across the write, the observed list and the baseline's.

use std::collections::HashSet;

use super::Field;
use super::claim::Claim;
use crate::object::similarity::{self, LeftOut, Partner, Profile};
use crate::object::{Fingerprint, Json, ListKey, Selection};
use crate::schema::{Node, Shape};

/// What makes an item the same item in another version.
pub(super) enum Identity {
    Key(ListKey),
    Value,
    /// The same, but another webhook may have changed the observed item since the hub sent it.
    ValueBeforeAdmission,
    /// For a rule that names a field inside items with no key.
    Similarity,
}

pub(super) struct Pairing {
    /// For each observed item.
    pub in_write: Vec<Partner>,
    pub in_base: Vec<Option<usize>>,
    /// For each of the baseline's items.
    pub base_in_write: Vec<Option<usize>>,
}

impl Identity {
    pub fn pair<'a>(&self, list: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Pairing {
        let [written, observed, base] =
            [list.values.written, list.values.observed, list.values.base].map(Json::items_of);
        if let Self::Key(key) = self {
            let in_write = partners(key.pair(observed, written));
            return Pairing { in_write, in_base: key.pair(observed, base), base_in_write: key.pair(base, written) };
        }
        let item = list.node.item();
        let plain = |items: &[Json<'a>]| items.iter().map(|one| item.without_defaults(one)).collect::<Vec<_>>();
        let [plain_written, plain_observed] = [written, observed].map(plain);
        let (written, observed) = (&plain_written[..], &plain_observed[..]);
        let by_value = ListKey::default();
        if !matches!(self, Self::Similarity) {
            let mut to_base = partners(by_value.pair(observed, base));
            let without_zeros = |one: &Json<'a>| without_zeros(item, one);
            pair_the_rest(&mut to_base, observed, base, |ours, theirs| {
                let [ours, theirs] = [ours, theirs].map(|items| items.iter().map(without_zeros).collect::<Vec<_>>());
                partners(by_value.pair(&ours, &theirs))
            });
            if matches!(self, Self::ValueBeforeAdmission) {
                let nothing = LeftOut::default();
                pair_the_rest(&mut to_base, observed, base, |ours, theirs| {
                    let ours: Vec<_> = ours.iter().map(|one| Profile::new(one, &nothing, Fingerprint::EMPTY)).collect();
                    let theirs: Vec<_> =
                        theirs.iter().map(|one| Profile::new(one, &nothing, Fingerprint::EMPTY)).collect();
                    similarity::pair(&ours, &theirs).into_iter().map(|partner| partner.index().into()).collect()
                });
            }
            return Pairing::through_base(to_base, partners(by_value.pair(base, written)), observed, written);
        }

        let mut kept_fields = LeftOut::default();
        for claim in claims {
            kept_fields.add_selected(Json::items_of(list.values.observed), claim.observed);
            kept_fields.add_selected(base, claim.base);
        }
        let profiler = Profiler { claims, item, is_covered_by_baseline: list.in_baseline().is_covered() };
        let ours = profiler.profiles(observed, &kept_fields, |claim| claim.observed);
        if list.values.base.is_none() {
            let in_write = similarity::pair(&ours, &profiler.profiles(written, &kept_fields, |claim| claim.written));
            return Pairing { in_base: vec![None; in_write.len()], in_write, base_in_write: Vec::new() };
        }
        // Each side is closer to what both started from than to the other.
        let to_base = similarity::pair(&ours, &profiler.profiles(base, &kept_fields, |claim| claim.base));
        // The baseline and the write are both the hub's, so the kept fields help to tell their items apart.
        let nothing = LeftOut::default();
        let mut hub_items = profiler.profiles(written, &nothing, |claim| claim.written);
        // An item that the hub took over from here is not an older one that it changed.
        let added_here: Vec<_> = unpaired(observed, &to_base).into_iter().map(|(_, item)| item).collect();
        for taken_over in by_value.pair(&added_here, written).into_iter().flatten() {
            hub_items.get_mut(taken_over).into_iter().for_each(|profile| profile.needs_equal = true);
        }
        let base_to_write = similarity::pair(&profiler.profiles(base, &nothing, |claim| claim.base), &hub_items);
        Pairing::through_base(to_base, base_to_write, observed, written)
    }
}

impl Pairing {
    fn through_base<'a>(
        to_base: Vec<Partner>,
        base_to_write: Vec<Partner>,
        observed: &[Json<'a>],
        written: &[Json<'a>],
    ) -> Self {
        let in_write = to_base.iter().map(|partner| match partner {
            Partner::At(index) => base_to_write.get(*index).copied().unwrap_or(Partner::None),
            other => *other,
        });
        let in_base: Vec<_> = to_base.iter().map(|partner| partner.index()).collect();
        let mut in_write: Vec<_> = in_write.collect();
        // Items that each side added are the same only if they are equal.
        pair_the_rest(&mut in_write, observed, written, |ours, theirs| partners(ListKey::default().pair(ours, theirs)));
        Self { in_write, in_base, base_in_write: base_to_write.into_iter().map(Partner::index).collect() }
    }

    /// The baseline's items that the observed list lacks, each with its position in the write.
    pub fn missing_here(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let here: HashSet<_> = self.in_base.iter().flatten().copied().collect();
        let paired: HashSet<_> = self.in_write.iter().filter_map(|partner| partner.index()).collect();
        let is_missing = move |(base, written): &(usize, Option<usize>)| {
            !here.contains(base) && written.is_none_or(|written| !paired.contains(&written))
        };
        self.base_in_write.iter().copied().enumerate().filter(is_missing)
    }
}

fn partners(positions: Vec<Option<usize>>) -> Vec<Partner> {
    positions.into_iter().map(Partner::from).collect()
}

fn unpaired<'a>(items: &[Json<'a>], partners: &[Partner]) -> Vec<(usize, Json<'a>)> {
    items
        .iter()
        .cloned()
        .enumerate()
        .filter(|(index, _)| partners.get(*index).is_none_or(|one| one.index().is_none()))
        .collect()
}

/// Lets `pair` try the items of `from` and `to` that have no partner yet.
fn pair_the_rest<'a>(
    partners: &mut [Partner],
    from: &[Json<'a>],
    to: &[Json<'a>],
    pair: impl Fn(&[Json<'a>], &[Json<'a>]) -> Vec<Partner>,
) {
    let taken: HashSet<_> = partners.iter().filter_map(|partner| partner.index()).collect();
    let (our_positions, ours): (Vec<_>, Vec<_>) = unpaired(from, partners).into_iter().unzip();
    let (their_positions, theirs): (Vec<_>, Vec<_>) =
        to.iter().cloned().enumerate().filter(|(at, _)| !taken.contains(at)).unzip();
    if ours.is_empty() || theirs.is_empty() {
        return;
    }
    for (here, found) in our_positions.into_iter().zip(pair(&ours, &theirs)) {
        if let Some((partner, there)) = partners.get_mut(here).zip(found.index().and_then(|at| their_positions.get(at)))
        {
            *partner = Partner::At(*there);
        }
    }
}

fn without_zeros<'a>(node: Node<'_>, value: &Json<'a>) -> Json<'a> {
    match value {
        Json::Map(entries) => {
            let rest = entries.iter().filter(|(_, child)| !node.may_be_left_out(child));
            Json::Map(rest.map(|(key, child)| (key.clone(), without_zeros(node, child))).collect())
        }
        Json::List(items) => Json::List(items.iter().map(|item| without_zeros(node, item)).collect()),
        _ => value.clone(),
    }
}

struct Profiler<'p, 'c> {
    claims: &'p [Claim<'c>],
    item: Node<'p>,
    is_covered_by_baseline: bool,
}

impl<'c> Profiler<'_, 'c> {
    fn profiles<'i, 'a>(
        &self,
        items: &'i [Json<'a>],
        left_out: &LeftOut,
        side: fn(&Claim<'c>) -> Option<&'c Selection>,
    ) -> Vec<Profile<'i, 'a>> {
        let profile = |(index, item)| {
            let mut class = Fingerprint::EMPTY;
            let mut needs_equal = self.item.shape() == Shape::Atomic;
            for (number, claim) in self.claims.iter().enumerate() {
                match side(claim).and_then(|list| list.inside.get(&index)).filter(|item| item.itself) {
                    // An item that a filter selects pairs only with another that it selects.
                    Some(selected) if selected.filters != 0 => {
                        class = class.then(&format!("{number} {}", selected.filters))
                    }
                    // With nothing to tell who changed what, a similar item could be another, whose place it would
                    // take.
                    Some(_) => needs_equal |= !self.is_covered_by_baseline || !claim.rule().needs_baseline(),
                    None => {}
                }
            }
            let mut profile = Profile::new(item, left_out, class);
            profile.needs_equal |= needs_equal;
            profile
        };
        items.iter().enumerate().map(profile).collect()
    }
}
