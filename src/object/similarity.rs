//! Which item is which in lists that have no key. What cannot be told is left open, never guessed.

use std::collections::{HashMap, HashSet};

use super::{Fingerprint, Json, Selection};

/// With more unequal items than this on a side, none is compared with another: that takes quadratic time.
const MAX_COMPARED: usize = 64;
/// Each round pairs at least one item, and mostly the first pairs all.
const MAX_ROUNDS: usize = 4;

/// The fields that similarity leaves out, each by its path within an item.
#[derive(Default)]
pub struct LeftOut(HashSet<Fingerprint>);

impl LeftOut {
    /// Adds what is selected inside the items of a list.
    pub fn add_selected(&mut self, items: &[Json<'_>], selection: Option<&Selection>) {
        for (&position, inner) in selection.iter().flat_map(|list| &list.inside) {
            if let Some(item) = items.get(position) {
                self.add_under(Fingerprint::EMPTY, item, inner);
            }
        }
    }

    fn add_under(&mut self, path: Fingerprint, value: &Json<'_>, selection: &Selection) {
        for (&position, inner) in &selection.inside {
            let path = value.entries().get(position).map_or(path.then("[]"), |(key, _)| path.then(key));
            if inner.itself {
                self.0.insert(path);
            } else if let Some(child) = value.child(position) {
                self.add_under(path, child, inner);
            }
        }
    }

    fn collect_leaves(&self, path: Fingerprint, value: &Json<'_>, leaves: &mut Vec<Fingerprint>) {
        match value {
            _ if self.0.contains(&path) => {}
            // `podSelector: {}` selects every pod, which is not the same as no selector.
            _ if value.is_empty() => leaves.push(path),
            Json::Map(entries) => {
                entries.iter().for_each(|(key, child)| self.collect_leaves(path.then(key), child, leaves));
            }
            Json::List(items) => items.iter().for_each(|item| self.collect_leaves(path.then("[]"), item, leaves)),
            Json::String(text) => leaves.push(path.then("\"").then(text)),
            scalar => leaves.push(path.then(&scalar.to_string())),
        }
    }
}

/// An item, reduced to what makes it like another.
pub struct Profile<'p, 'a> {
    item: &'p Json<'a>,
    /// Each as its path and value, sorted.
    leaves: Vec<Fingerprint>,
    /// Items pair only within one class.
    class: Fingerprint,
    /// Whether a similar item will not do as its partner.
    pub needs_equal: bool,
}

impl<'p, 'a> Profile<'p, 'a> {
    pub fn new(item: &'p Json<'a>, left_out: &LeftOut, class: Fingerprint) -> Self {
        let mut leaves = Vec::new();
        left_out.collect_leaves(Fingerprint::EMPTY, item, &mut leaves);
        leaves.sort_unstable();
        Self { item, leaves, class, needs_equal: !item.is_container() }
    }

    fn closeness(&self, other: &Self) -> usize {
        if self.class != other.class || self.needs_equal || other.needs_equal {
            return 0;
        }
        // By way of the smaller item, so that one huge item among many small ones costs little.
        let (few, mut many) = if self.leaves.len() <= other.leaves.len() {
            (&self.leaves, &other.leaves[..])
        } else {
            (&other.leaves, &self.leaves[..])
        };
        let mut shared = 0;
        for one in few {
            many = many.get(many.partition_point(|other| other < one)..).unwrap_or_default();
            if let Some((_, rest)) = many.split_first().filter(|(first, _)| *first == one) {
                many = rest;
                shared += 1;
            }
        }
        shared
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Partner {
    At(usize),
    None,
    /// It may be any of several.
    Unclear,
}

impl Partner {
    pub fn index(self) -> Option<usize> {
        match self {
            Self::At(index) => Some(index),
            Self::None | Self::Unclear => None,
        }
    }
}

impl From<Option<usize>> for Partner {
    fn from(index: Option<usize>) -> Self {
        index.map_or(Self::None, Self::At)
    }
}

/// An item that has no partner yet, and its position.
type Single<'s, 'a> = (usize, &'s Profile<'s, 'a>);

/// For each item of `from`, its partner in `to`.
pub fn pair<'a>(from: &[Profile<'_, 'a>], to: &[Profile<'_, 'a>]) -> Vec<Partner> {
    let mut matching = Matching::new(from.len(), from.iter().enumerate().collect(), to.iter().enumerate().collect());
    matching.pair_equal();
    if matching.from.len().max(matching.to.len()) > MAX_COMPARED {
        return matching.finish(|_, others| !others.is_empty());
    }
    for _ in 0..MAX_ROUNDS {
        let unpaired = matching.from.len();
        matching.pair_closest();
        if matching.from.len() == unpaired {
            break;
        }
    }
    matching.finish(|one, others| others.iter().any(|(_, other)| one.closeness(other) > 0))
}

struct Matching<'s, 'a> {
    partners: Vec<Partner>,
    from: Vec<Single<'s, 'a>>,
    to: Vec<Single<'s, 'a>>,
}

impl<'s, 'a> Matching<'s, 'a> {
    fn new(length: usize, from: Vec<Single<'s, 'a>>, to: Vec<Single<'s, 'a>>) -> Self {
        Self { partners: vec![Partner::None; length], from, to }
    }

    fn pair_equal(&mut self) {
        // Look-alikes pair in order if there are as many on each side. Otherwise it is unclear which came or went,
        // and only those pair that agree in the fields that were left out as well.
        self.pair_in_order(|one| (one.class, &one.leaves), |ours, theirs| ours == theirs);
        if !self.from.is_empty() && !self.to.is_empty() {
            self.pair_in_order(|one| (one.class, one.item.to_string()), |_, _| true);
        }
    }

    fn pair_in_order<K: Eq + std::hash::Hash>(
        &mut self,
        identity: impl Fn(&'s Profile<'s, 'a>) -> K,
        counts_fit: impl Fn(usize, usize) -> bool,
    ) {
        #[derive(Default)]
        struct Alike {
            from: Vec<usize>,
            to: Vec<usize>,
        }
        let mut groups: HashMap<K, Alike> = HashMap::new();
        for &(index, one) in &self.from {
            groups.entry(identity(one)).or_default().from.push(index);
        }
        for &(index, one) in &self.to {
            groups.entry(identity(one)).or_default().to.push(index);
        }
        let fitting = groups.into_values().filter(|alike| counts_fit(alike.from.len(), alike.to.len()));
        self.join(fitting.flat_map(|alike| alike.from.into_iter().zip(alike.to)).collect());
    }

    fn pair_closest(&mut self) {
        let mutual = self.from.iter().filter_map(|&(here, one)| {
            let (there, other) = single_closest(one, &self.to)?;
            (single_closest(other, &self.from)?.0 == here).then_some((here, there))
        });
        self.join(mutual.collect());
    }

    fn join(&mut self, pairs: Vec<(usize, usize)>) {
        let taken: HashSet<usize> = pairs.iter().map(|&(_, there)| there).collect();
        for (here, there) in pairs {
            if let Some(partner) = self.partners.get_mut(here) {
                *partner = Partner::At(there);
            }
        }
        self.from.retain(|&(here, _)| self.partners.get(here) == Some(&Partner::None));
        self.to.retain(|(there, _)| !taken.contains(there));
    }

    fn finish(mut self, has_candidates: impl Fn(&Profile<'s, 'a>, &[Single<'s, 'a>]) -> bool) -> Vec<Partner> {
        for &(index, one) in self.from.iter().filter(|(_, one)| !one.needs_equal) {
            if let Some(partner) = self.partners.get_mut(index).filter(|_| has_candidates(one, &self.to)) {
                *partner = Partner::Unclear;
            }
        }
        self.partners
    }
}

fn single_closest<'s, 'a>(one: &Profile<'s, 'a>, others: &[Single<'s, 'a>]) -> Option<Single<'s, 'a>> {
    let scores: Vec<usize> = others.iter().map(|(_, other)| one.closeness(other)).collect();
    let best = scores.iter().copied().max().filter(|&best| best > 0)?;
    let mut closest = others.iter().zip(&scores).filter(|&(_, &score)| score == best);
    let (first, _) = closest.next()?;
    closest.next().is_none().then_some(*first)
}
