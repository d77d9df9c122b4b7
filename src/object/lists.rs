//! Which item of one list is which item of another.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Json;

const FEW_PAIRS: usize = 36;

/// A key field that a manifest may leave out, and its default.
const OPTIONAL_KEY: (&str, &str) = ("protocol", "TCP");

/// The fields that identify an item. A dot leads into a struct. With none, only equal items pair here; `similarity`
/// goes further.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ListKey(Rc<[String]>);

impl ListKey {
    pub fn new(fields: impl IntoIterator<Item = impl ToString>) -> Self {
        Self(fields.into_iter().map(|field| field.to_string()).collect())
    }

    /// `name`, if every item of every version has one.
    pub fn by_name(versions: &[&[Json<'_>]]) -> Self {
        let all_have_names = versions.iter().copied().flatten().all(|item| item.str_at(&["name"]).is_some());
        if all_have_names { Self::new(["name"]) } else { Self::default() }
    }

    pub fn is_unique_in(&self, items: &[Json<'_>]) -> bool {
        // To compare a few items with each other is faster than to hash them.
        if items.len() <= 8 {
            let has_twin = |(index, item)| items.iter().take(index).any(|other| self.same(item, other));
            return items.iter().all(Json::is_map) && !items.iter().enumerate().any(has_twin);
        }
        let mut seen = HashSet::new();
        items.iter().all(|item| item.is_map() && seen.insert(self.identity(item)))
    }

    /// `part` with the fields by which `item` is known.
    pub fn identify<'a>(&self, part: &Json<'a>, item: &Json<'a>) -> Json<'a> {
        self.0
            .iter()
            .filter(|field| key_field(item, field).is_some())
            .fold(part.clone(), |part, field| with_field_of(item, &part, field))
    }

    pub fn fields(&self) -> &[String] {
        &self.0
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    /// For each item of `from`, where it is in `to`. Duplicates pair up in their order.
    pub fn pair(&self, from: &[Json<'_>], to: &[Json<'_>]) -> Vec<Option<usize>> {
        // Mostly the lists agree, or one only goes on for longer.
        let common = from.iter().zip(to).take_while(|(a, b)| self.same(a, b)).count();
        // Or few are left, and to compare them all is cheaper than to spell out their keys.
        if (from.len() - common) * (to.len() - common) <= FEW_PAIRS {
            let mut free = Vec::from_iter(to.iter().enumerate().skip(common));
            let find = |item| Some(free.remove(free.iter().position(|(_, other)| self.same(item, other))?).0);
            return (0..common).map(Some).chain(from.iter().skip(common).map(find)).collect();
        }
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in to.iter().enumerate().skip(common).rev() {
            places.entry(self.identity(item)).or_default().push(index);
        }
        let find = |item| places.get_mut(&self.identity(item))?.pop();
        (0..common).map(Some).chain(from.iter().skip(common).map(find)).collect()
    }

    /// The same, giving the items of `to` themselves.
    pub fn partners<'t, 'a>(
        &self,
        from: &[Json<'_>],
        to: &'t [Json<'a>],
    ) -> impl Iterator<Item = Option<&'t Json<'a>>> + use<'t, 'a> {
        self.pair(from, to).into_iter().map(|position| to.get(position?))
    }

    pub fn same<'a>(&self, a: &Json<'a>, b: &Json<'a>) -> bool {
        if self.is_none() { a == b } else { self.0.iter().all(|field| key_field(a, field) == key_field(b, field)) }
    }

    /// Text that two items share exactly if they are the same.
    pub fn identity(&self, item: &Json<'_>) -> String {
        if self.is_none() {
            return item.to_string();
        }
        Json::List(self.0.iter().map(|field| key_field(item, field).cloned().unwrap_or(Json::Null)).collect())
            .to_string()
    }

    pub fn has(&self, field: &str) -> bool {
        self.0.iter().any(|own| own == field)
    }
}

/// A manifest that has not been through the API server lacks the default of an optional key.
fn key_field<'j, 'a>(item: &'j Json<'a>, field: &str) -> Option<&'j Json<'a>> {
    nested_field(item, field).filter(|value| value.as_str().is_none_or(|text| (field, text) != OPTIONAL_KEY))
}

pub(super) fn nested_field<'j, 'a>(item: &'j Json<'a>, field: &str) -> Option<&'j Json<'a>> {
    item.get(field).or_else(|| {
        let (first, rest) = field.split_once('.')?;
        rest.split('.').try_fold(item.get(first)?, |holder, key| holder.get(key))
    })
}

fn with_field_of<'a>(source: &Json<'a>, target: &Json<'a>, field: &str) -> Json<'a> {
    let (first, rest) = field.split_once('.').filter(|_| source.get(field).is_none()).unwrap_or((field, ""));
    let Some((key, value)) = source.position(first).and_then(|position| source.entries().get(position)) else {
        return target.clone();
    };
    let inner = target.get(key).unwrap_or(&Json::Null);
    target.with_all([(key.clone(), if rest.is_empty() { value.clone() } else { with_field_of(value, inner, rest) })])
}

/// Puts items of `observed` back into `written`, given by their rising positions. `partners` pairs the two lists,
/// and a written item that is `None` is dropped.
///
/// Each goes to its old position, shifted only as far as is needed to stay between its old neighbours:
/// the order of variables and init containers has meaning.
pub fn put_back<'a>(
    written: Vec<Option<Json<'a>>>,
    observed: &[Json<'a>],
    partners: &[Option<usize>],
    returning: &[usize],
) -> Vec<Json<'a>> {
    let dropped: Vec<usize> = (0..).zip(&written).filter(|(_, item)| item.is_none()).map(|(index, _)| index).collect();
    let closed_up = |position: usize| position - dropped.partition_point(|&gone| gone < position);
    let survivor = |(old, new): (usize, &Option<usize>)| Some(Survivor { old, new: closed_up((*new)?) });
    let survivors: Vec<_> = partners.iter().enumerate().filter_map(survivor).collect();

    let length = written.len() - dropped.len();
    let mut rest = written.into_iter().flatten();
    let mut taken = 0;
    let mut merged = Vec::with_capacity(length + returning.len());
    for (returned, &old) in returning.iter().enumerate() {
        let (before, after) = survivors.split_at(survivors.partition_point(|survivor| survivor.old < old));
        let earliest = before.last().map_or(0, |neighbour| neighbour.new + 1);
        let latest = after.first().map_or(length, |neighbour| neighbour.new);
        let wanted = old - returned;
        // If the hub has swapped the neighbours, there is no place between them.
        let gap = if earliest <= latest { wanted.clamp(earliest, latest) } else { wanted };
        merged.extend(rest.by_ref().take(gap.saturating_sub(taken)));
        merged.extend(observed.get(old).cloned());
        taken = taken.max(gap);
    }
    merged.extend(rest);
    merged
}

/// Gives the paired items of `written` the order that their partners have. Unpaired ones stay where they are.
pub fn reorder(written: &mut [Option<Json<'_>>], partners: &mut [Option<usize>]) {
    let mut slots: Vec<usize> = partners.iter().flatten().copied().collect();
    let items: Vec<_> = slots.iter().map(|&slot| written.get(slot).cloned().flatten()).collect();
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
