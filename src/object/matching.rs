//! Pairs the items of two versions of a list, by one test after another. No test goes by similarity.

use std::collections::HashMap;

use super::{Json, ListKey};

/// With how many items at most one is compared where no hash can do that, so that the time stays linear.
const MAX_COMPARED: usize = 64;

/// Each step pairs only items that have no partner yet.
pub struct Matching<'m, 'a> {
    key: &'m ListKey,
    from: &'m [Json<'a>],
    to: &'m [Json<'a>],
    /// For each item of `from`, its position in `to`.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// An item that has no partner yet, and its position.
type Single<'a> = (usize, Json<'a>);

/// What of an item a test compares.
pub type View<'v, 'a> = &'v dyn Fn(&Json<'a>) -> Json<'a>;

impl<'m, 'a> Matching<'m, 'a> {
    /// Begins with the items that have a key.
    pub fn by_key(key: &'m ListKey, from: &'m [Json<'a>], to: &'m [Json<'a>]) -> Self {
        let mut matching = Self { key, from, to, partners: vec![None; from.len()], is_taken: vec![false; to.len()] };
        let keyed = key.pair(from, to).into_iter().zip(from).map(|(at, item)| at.filter(|_| !key.of(item).is_none()));
        matching.adopt(keyed);
        matching
    }

    /// Takes over partners that were found in another way, one for each item of `from`.
    pub fn adopt(&mut self, partners: impl Iterator<Item = Option<usize>>) {
        self.join(partners.enumerate().filter_map(|(here, there)| Some((here, there?))).collect());
    }

    /// Leaves these items of `to` out of all later steps.
    pub fn reserve(&mut self, positions: impl Iterator<Item = usize>) {
        positions.for_each(|at| self.is_taken.get_mut(at).into_iter().for_each(|is_taken| *is_taken = true));
    }

    /// Pairs equal items in their order.
    pub fn equal(&mut self) {
        self.alike(&Json::clone, |_, _| true);
    }

    /// Pairs items that look the same in a view. Several such pair in their order if each side has as many, since
    /// otherwise nothing tells which one came or went.
    pub fn equal_in(&mut self, view: View<'_, 'a>) {
        self.alike(view, |ours, theirs| ours == theirs);
    }

    fn alike(&mut self, view: View<'_, 'a>, counts_fit: fn(usize, usize) -> bool) {
        let Some(sides) = self.keyless_singles(view) else { return };
        let mut groups: HashMap<String, [Vec<usize>; 2]> = HashMap::new();
        for (side, singles) in sides.into_iter().enumerate() {
            for (at, item) in singles {
                groups.entry(item.to_string()).or_default().get_mut(side).into_iter().for_each(|group| group.push(at));
            }
        }
        let fitting = groups.into_values().filter(|[ours, theirs]| counts_fit(ours.len(), theirs.len()));
        self.join(fitting.flat_map(|[ours, theirs]| ours.into_iter().zip(theirs)).collect());
    }

    /// Pairs two items that pass a test, if neither passes it with a third. In a long list, only items that stand
    /// about as far from its start are compared.
    pub fn only_match(&mut self, view: View<'_, 'a>, test: impl Fn(&Json<'a>, &Json<'a>) -> bool) {
        let Some([ours, theirs]) = self.keyless_singles(view) else { return };
        let mut pairs = Vec::new();
        for (rank, (here, item)) in ours.iter().enumerate() {
            let near = theirs.iter().skip(rank.saturating_sub(MAX_COMPARED / 2)).take(MAX_COMPARED);
            pairs.extend(near.filter(|(_, other)| test(item, other)).map(|(there, _)| [*here, *there]));
        }
        let mut uses: HashMap<(usize, usize), usize> = HashMap::new();
        pairs
            .iter()
            .flat_map(|pair| pair.iter().copied().enumerate())
            .for_each(|end| *uses.entry(end).or_default() += 1);
        pairs.retain(|pair| pair.iter().copied().enumerate().all(|end| uses.get(&end) == Some(&1)));
        self.join(pairs.into_iter().map(|[here, there]| (here, there)).collect());
    }

    /// Pairs the remaining maps in their order, if each side has as many.
    pub fn in_order(&mut self) {
        self.equal_in(&|item| if item.is_map() { Json::Null } else { item.clone() });
    }

    /// Pairs the items at these positions, unless their keys differ.
    pub fn at(&mut self, here: usize, there: usize) {
        if self.from.get(here).zip(self.to.get(there)).is_some_and(|(ours, theirs)| !self.key.tells_apart(ours, theirs))
        {
            self.join(vec![(here, there)]);
        }
    }

    pub fn finish(self) -> Vec<Option<usize>> {
        self.partners
    }

    /// `None` if a side has none left.
    fn keyless_singles(&self, view: View<'_, 'a>) -> Option<[Vec<Single<'a>>; 2]> {
        if !self.partners.contains(&None) || !self.is_taken.contains(&false) {
            return None;
        }
        let singles = |items: &[Json<'a>], is_single: &dyn Fn(usize) -> bool| {
            let singles = items.iter().enumerate().filter(|(at, item)| is_single(*at) && self.key.of(item).is_none());
            singles.map(|(at, item)| (at, view(item))).collect()
        };
        Some([
            singles(self.from, &|at| self.partners.get(at) == Some(&None)),
            singles(self.to, &|at| self.is_taken.get(at) == Some(&false)),
        ])
    }

    fn join(&mut self, pairs: Vec<(usize, usize)>) {
        for (here, there) in pairs {
            if let Some((partner @ None, is_taken @ false)) =
                self.partners.get_mut(here).zip(self.is_taken.get_mut(there))
            {
                (*partner, *is_taken) = (Some(there), true);
            }
        }
    }
}
