//! The order of a merged list.

use std::collections::HashSet;
use std::ops::Range;

use super::Json;

/// A run of items that only a later version of a list has, and the earlier version's items that stood there.
pub struct Replacement {
    pub new: Range<usize>,
    pub old: Range<usize>,
}

/// `partners` has, for each item of the later version, its position among the `length` items of the earlier one.
pub fn replacements(partners: &[Option<usize>], length: usize) -> Vec<Replacement> {
    let surviving: HashSet<_> = partners.iter().flatten().collect();
    let (mut found, mut start, mut old_start) = (Vec::new(), 0, 0);
    for run in partners.chunk_by(|one, next| one.is_none() && next.is_none()) {
        if let Some(Some(old)) = run.first() {
            old_start = old + 1;
        } else {
            let old_end = (old_start..length).find(|old| surviving.contains(old)).unwrap_or(length);
            found.push(Replacement { new: start..start + run.len(), old: old_start..old_end });
        }
        start += run.len();
    }
    found
}

/// Puts items of `observed` back into `written`, given by their rising positions. `partners` pairs the two lists,
/// and `written` has, for each of its positions, the items that are to stand there.
///
/// Each goes to its old position, shifted only as far as is needed to stay between its old neighbours:
/// the order of variables and init containers has meaning.
pub fn put_back<'a>(
    written: Vec<Vec<Json<'a>>>,
    observed: &[Json<'a>],
    partners: &[Option<usize>],
    returning: &[usize],
) -> Vec<Json<'a>> {
    let dropped: Vec<usize> = (0..).zip(&written).filter(|(_, item)| item.is_empty()).map(|(index, _)| index).collect();
    let closed_up = |position: usize| position - dropped.partition_point(|&gone| gone < position);
    let survivor = |(old, new): (usize, &Option<usize>)| Some(Survivor { old, new: closed_up((*new)?) });
    let survivors: Vec<_> = partners.iter().enumerate().filter_map(survivor).collect();

    let length = written.len() - dropped.len();
    let mut rest = written.into_iter().filter(|items| !items.is_empty());
    let mut taken = 0;
    let mut merged = Vec::with_capacity(length + returning.len());
    for (returned, &old) in returning.iter().enumerate() {
        let (before, after) = survivors.split_at(survivors.partition_point(|survivor| survivor.old < old));
        let earliest = before.last().map_or(0, |neighbour| neighbour.new + 1);
        let latest = after.first().map_or(length, |neighbour| neighbour.new);
        let wanted = old - returned;
        // If the hub has swapped the neighbours, there is no place between them.
        let gap = if earliest <= latest { wanted.clamp(earliest, latest) } else { wanted };
        merged.extend(rest.by_ref().take(gap.saturating_sub(taken)).flatten());
        merged.extend(observed.get(old).cloned());
        taken = taken.max(gap);
    }
    merged.extend(rest.flatten());
    merged
}

/// Gives the paired items of `written` the order that their partners have. Unpaired ones stay where they are.
pub fn reorder(written: &mut [Vec<Json<'_>>], partners: &mut [Option<usize>]) {
    let mut slots: Vec<usize> = partners.iter().flatten().copied().collect();
    let items: Vec<_> = slots.iter().map(|&slot| written.get(slot).cloned().unwrap_or_default()).collect();
    slots.sort_unstable();
    for ((partner, slot), item) in partners.iter_mut().flatten().zip(slots).zip(items) {
        *partner = slot;
        written.get_mut(slot).into_iter().for_each(|place| *place = item.clone());
    }
}

/// The positions of an item that both lists have.
struct Survivor {
    old: usize,
    new: usize,
}
