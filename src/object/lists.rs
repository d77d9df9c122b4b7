//! Which item of one list is which item of another.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Json;
use super::quirks::{MERGE_KEYS, OPTIONAL_KEY};

/// The fields that identify an item. With none, only equal items pair here; `likeness` goes further.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ListKey(Rc<[String]>);

impl ListKey {
    pub fn new(fields: impl IntoIterator<Item = impl ToString>) -> Self {
        Self(fields.into_iter().map(|field| field.to_string()).collect())
    }

    /// The key of some versions of the list called `name`. `declared` asks for the one that its schema gives it.
    pub fn of(name: &str, lists: &[&[Json<'_>]], declared: impl FnOnce() -> Option<Self>) -> Self {
        let all_have = |field: &&str| lists.iter().copied().flatten().all(|item| item.get(field).is_some());
        let known = MERGE_KEYS.iter().find(|(list, fields)| *list == name && fields.first().is_some_and(all_have));
        let known = known.map(|(_, fields)| *fields);
        if let Some(fields @ ["name"]) = known {
            return Self::new(fields);
        }
        // A custom resource may key its own `ports` in another way.
        if let Some(key) = declared().or_else(|| known.map(Self::new)) {
            return key;
        }
        if lists.iter().copied().all(has_distinct_names) { Self::new(["name"]) } else { Self::default() }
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
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in to.iter().enumerate().skip(common).rev().filter(|_| common < from.len()) {
            places.entry(self.identity(item)).or_default().push(index);
        }
        let find = |item| if places.is_empty() { None } else { places.get_mut(&self.identity(item))?.pop() };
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
    item.get(field).filter(|value| value.as_str().is_none_or(|text| (field, text) != OPTIONAL_KEY))
}

fn has_distinct_names(items: &[Json<'_>]) -> bool {
    let mut seen = HashSet::new();
    items.iter().all(|item| item.str_at(&["name"]).is_some_and(|name| seen.insert(name)))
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

/// The positions of an item that both lists have.
struct Survivor {
    old: usize,
    new: usize,
}
