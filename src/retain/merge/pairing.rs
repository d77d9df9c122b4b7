//! Which item is which across the write, the observed list and the baseline's. "Lists" in docs/merging.md has the steps.

use std::collections::HashSet;

use crate::object::matching::Matching;
use crate::object::{Json, ListKey, Rest};
use crate::schema::{Node, Side};

/// What tells the items of one list apart.
pub(super) struct Identity<'i> {
    pub key: &'i ListKey,
    pub item: Node<'i>,
    /// The rules' paths at the list, if they name fields inside items with no key. Without them, such an item is one
    /// value.
    pub paths: Option<Rest<'i>>,
    /// Whether the syncer alone owns the list. If an item differs from the hub's then, another webhook has changed it.
    pub is_only_the_syncers: bool,
}

pub(super) struct Pairing {
    /// For each observed item.
    pub in_write: Vec<Option<usize>>,
    pub in_base: Vec<Option<usize>>,
    /// For each of the baseline's items.
    pub base_in_write: Vec<Option<usize>>,
}

impl Identity<'_> {
    pub fn pair<'a>(&self, versions: [&[Json<'a>]; 3]) -> Pairing {
        let (key, [written, observed, base]) = (self.key, versions);
        if key.is_total(&versions) {
            let [in_write, in_base] = [written, base].map(|other| key.pair(observed, other));
            return Pairing { in_write, in_base, base_in_write: key.pair(base, written) };
        }
        let plain = |items: &[Json<'a>]| Vec::from_iter(items.iter().map(|one| self.item.without_defaults(one)));
        let (written, observed) = (&plain(written), &plain(observed));
        let between = |from, to, side, known: &dyn Fn(&mut Matching<'_, 'a>)| {
            let mut matching = Matching::by_key(key, from, to);
            known(&mut matching);
            self.pair_keyless(&mut matching, [from, to], side);
            matching
        };
        let mut to_base = between(observed, base, Side::Observed, &|_| {});
        if self.is_only_the_syncers {
            self.pair_mutated(&mut to_base);
            to_base.in_order();
        }
        let in_base = to_base.finish();
        let base_in_write = between(base, written, Side::Hub, &|_| {}).finish();
        // Each side is closer to what both started from than to the other.
        let through_base = |matching: &mut Matching<'_, 'a>| {
            matching.adopt(in_base.iter().map(|at| *base_in_write.get((*at)?)?));
            if !base.is_empty() {
                matching.equal();
            }
            // An item that the hub had before is none of those that were added here.
            matching.reserve(base_in_write.iter().flatten().copied());
        };
        let mut to_write = between(observed, written, Side::Observed, &through_base);
        if self.is_only_the_syncers && base.is_empty() {
            self.pair_mutated(&mut to_write);
        }
        Pairing { in_write: to_write.finish(), in_base, base_in_write }
    }

    /// An item without the fields that rules name.
    fn unnamed<'a>(&self) -> impl Fn(&Json<'a>) -> Json<'a> {
        let named = self.paths.as_ref().map(Rest::inside_items).unwrap_or_default();
        move |item| named.unnamed(item).unwrap_or_else(Json::empty_map)
    }

    /// Pairs the hub's items with those to which another webhook has added fields.
    fn pair_mutated(&self, matching: &mut Matching<'_, '_>) {
        matching.only_match(&self.unnamed(), |ours, theirs| !theirs.is_empty() && ours.includes(theirs));
    }

    fn pair_keyless<'a>(&self, matching: &mut Matching<'_, 'a>, [from, to]: [&[Json<'a>]; 2], side: Side) {
        let unnamed = self.unnamed();
        if self.paths.is_some() {
            matching.equal_in(&unnamed);
        }
        matching.equal();
        if self.item.is_custom() {
            matching.only_match(&unnamed, |ours, theirs| self.item.is_same(side, Some(ours), Some(theirs)));
        }
        let picks = self.paths.as_ref().map(Rest::picks).unwrap_or_default();
        for (here, there) in picks.iter().filter_map(|pick| pick.position_in(from).zip(pick.position_in(to))) {
            let are_filtered_alike =
                |(ours, theirs)| picks.iter().all(|pick| pick.filters_in(ours) == pick.filters_in(theirs));
            if from.get(here).zip(to.get(there)).is_some_and(are_filtered_alike) {
                matching.at(here, there);
            }
        }
    }
}

impl Pairing {
    /// The baseline's items that the observed list lacks, each with its position in the write.
    pub fn missing_here(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let here: HashSet<_> = self.in_base.iter().flatten().copied().collect();
        let paired: HashSet<_> = self.in_write.iter().flatten().copied().collect();
        let is_missing = move |(base, written): &(usize, Option<usize>)| {
            !here.contains(base) && written.is_none_or(|written| !paired.contains(&written))
        };
        self.base_in_write.iter().copied().enumerate().filter(is_missing)
    }
}
