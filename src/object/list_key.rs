//! Keys: the fields by which an item of a list is known in every version of that list.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::Json;

const FEW_PAIRS: usize = 36;

/// A key field that a manifest may leave out, and its default.
const OPTIONAL_KEY: (&str, &str) = ("protocol", "TCP");

/// The fields that identify one item. A dot leads into a struct. With none, only an equal item is the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ItemKey(Option<Arc<[String]>>);

/// Fields that may identify the items of a list.
pub enum Candidate {
    /// To lack them all is a key too, as it is for the route that matches every request.
    EvenIfAbsent(ItemKey),
    IfPresent(ItemKey),
}

/// The key of each item in a list. The default gives none a key.
#[derive(Clone, Debug)]
pub enum ListKey {
    Shared(ItemKey),
    PerItem(Rc<[Choice]>),
}

/// A candidate in a list whose items do not all go by the same one.
#[derive(Debug)]
pub struct Choice {
    /// The fields of which an item needs one, if any.
    needed: ItemKey,
    /// Its own fields after those of all earlier candidates, so that a trigger that goes by its `type` is never taken
    /// for one of that type that has a `name`.
    key: ItemKey,
    /// The identities that some version of the list has twice.
    repeated: HashSet<String>,
}

impl ItemKey {
    pub fn new(fields: impl IntoIterator<Item = impl ToString>) -> Self {
        let fields: Arc<[String]> = fields.into_iter().map(|field| field.to_string()).collect();
        Self(Some(fields).filter(|fields| !fields.is_empty()))
    }

    pub fn fields(&self) -> &[String] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub fn has(&self, field: &str) -> bool {
        self.fields().iter().any(|own| own == field)
    }

    pub fn is_in(&self, item: &Json<'_>) -> bool {
        self.fields().iter().any(|field| nested_field(item, field).is_some())
    }

    /// `part` with the fields by which `item` is known.
    pub fn identify<'a>(&self, part: &Json<'a>, item: &Json<'a>) -> Json<'a> {
        let present = self.fields().iter().filter(|field| key_field(item, field).is_some());
        present.fold(part.clone(), |part, field| with_field_of(item, &part, field))
    }

    pub fn same<'a>(&self, a: &Json<'a>, b: &Json<'a>) -> bool {
        let is_same = |field: &String| match (key_field(a, field), key_field(b, field)) {
            (a, b) if a == b => true,
            (a, b) => a.or(b).is_some_and(Json::is_container) && comparable(a) == comparable(b),
        };
        if self.is_none() { a == b } else { self.fields().iter().all(is_same) }
    }

    /// Text that two items share exactly if they are the same. Baselines store hashes of it.
    pub fn identity(&self, item: &Json<'_>) -> String {
        let values: Vec<_> = self.fields().iter().map(|field| comparable(key_field(item, field))).collect();
        match values.split_last().zip(self.fields().last()) {
            None => item.to_string(),
            // An item that goes by its name is known as such, whichever other candidates it lacks.
            Some(((name, others), field)) if field == "name" && others.iter().all(|other| *other == Json::Null) => {
                format!("[{name}]")
            }
            Some(_) => Json::List(values.into()).to_string(),
        }
    }

    pub fn is_unique_in(&self, items: &[Json<'_>]) -> bool {
        // To compare a few items with each other is faster than to hash them.
        if items.len() <= 8 {
            let has_twin = |(index, item)| items.iter().take(index).any(|other| self.same(item, other));
            return !items.iter().enumerate().any(has_twin);
        }
        self.repeated_in(items).next().is_none()
    }

    fn repeated_in(&self, items: &[Json<'_>]) -> impl Iterator<Item = String> {
        let mut seen = HashSet::new();
        items.iter().filter(|item| item.is_map()).filter_map(move |item| seen.replace(self.identity(item)))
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
        pair_by(from, to, |item| self.identity(item))
    }
}

fn pair_by<K: Eq + std::hash::Hash>(
    from: &[Json<'_>],
    to: &[Json<'_>],
    identity: impl Fn(&Json<'_>) -> K,
) -> Vec<Option<usize>> {
    let mut places: HashMap<K, Vec<usize>> = HashMap::new();
    for (index, item) in to.iter().enumerate().rev() {
        places.entry(identity(item)).or_default().push(index);
    }
    from.iter().map(|item| places.get_mut(&identity(item))?.pop()).collect()
}

impl Candidate {
    pub fn name() -> Self {
        Self::IfPresent(ItemKey::new(["name"]))
    }
}

impl Choice {
    fn fits(&self, item: &Json<'_>) -> bool {
        item.is_map() && (self.needed.is_none() || self.needed.is_in(item))
    }
}

impl Default for ListKey {
    fn default() -> Self {
        Self::Shared(ItemKey::default())
    }
}

impl ListKey {
    pub fn new(fields: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::Shared(ItemKey::new(fields))
    }

    /// Gives each item the first candidate that it has, and that no other item shares in any version of the list.
    pub fn first_of(candidates: impl IntoIterator<Item = Candidate>, versions: &[&[Json<'_>]]) -> Self {
        let items = || versions.iter().copied().flatten();
        let (mut choices, mut key) = (Vec::new(), ItemKey::default());
        for candidate in candidates {
            let (own, needed) = match candidate {
                Candidate::EvenIfAbsent(own) => (own, ItemKey::default()),
                Candidate::IfPresent(own) => (own.clone(), own),
            };
            let added = own.fields().iter().filter(|field| !key.has(field));
            key = if key.is_none() { own.clone() } else { ItemKey::new(key.fields().iter().chain(added)) };
            let mut choice = Choice { needed, key: key.clone(), repeated: HashSet::new() };
            let fits_all = choices.is_empty() && items().all(|item| choice.fits(item));
            if fits_all && versions.iter().all(|items| key.is_unique_in(items)) {
                return Self::Shared(key);
            } else if items().any(|item| choice.fits(item)) {
                choice.repeated = versions.iter().flat_map(|items| key.repeated_in(items)).collect();
                choices.push(choice);
            }
        }
        if choices.is_empty() { Self::default() } else { Self::PerItem(choices.into()) }
    }

    pub fn of(&self, item: &Json<'_>) -> ItemKey {
        let is_unique =
            |choice: &Choice| choice.repeated.is_empty() || !choice.repeated.contains(&choice.key.identity(item));
        match self {
            Self::Shared(key) => key.clone(),
            Self::PerItem(choices) => {
                let first = choices.iter().find(|choice| choice.fits(item) && is_unique(choice));
                first.map(|choice| choice.key.clone()).unwrap_or_default()
            }
        }
    }

    /// Whether every item of these versions has a key.
    pub fn is_total(&self, versions: &[&[Json<'_>]]) -> bool {
        match self {
            Self::Shared(key) => !key.is_none(),
            Self::PerItem(_) => versions.iter().copied().flatten().all(|item| !self.of(item).is_none()),
        }
    }

    /// Whether both items have a key, unique or not, and not the same one.
    pub fn tells_apart<'a>(&self, a: &Json<'a>, b: &Json<'a>) -> bool {
        match self {
            Self::Shared(key) => !key.is_none() && !key.same(a, b),
            Self::PerItem(choices) => {
                let [first, other] = [a, b].map(|item| choices.iter().find(|choice| choice.fits(item)));
                let (ours, theirs) = (self.of(a), self.of(b));
                first.zip(other).is_some_and(|(choice, _)| !choice.key.same(a, b))
                    || (!ours.is_none() && !theirs.is_none() && !ours.same(a, b))
            }
        }
    }

    pub fn identify<'a>(&self, part: &Json<'a>, item: &Json<'a>) -> Json<'a> {
        self.of(item).identify(part, item)
    }

    /// For each item of `from`, where it is in `to`. Items with no key pair only with equal ones.
    pub fn pair(&self, from: &[Json<'_>], to: &[Json<'_>]) -> Vec<Option<usize>> {
        match self {
            Self::Shared(key) => key.pair(from, to),
            Self::PerItem(_) => pair_by(from, to, |item| {
                let key = self.of(item);
                (key.identity(item), key)
            }),
        }
    }

    /// The same, giving the items of `to` themselves.
    pub fn partners<'t, 'a>(
        &self,
        from: &[Json<'_>],
        to: &'t [Json<'a>],
    ) -> impl Iterator<Item = Option<&'t Json<'a>>> + use<'t, 'a> {
        self.pair(from, to).into_iter().map(|position| to.get(position?))
    }
}

/// A manifest that has not been through the API server lacks the default of an optional key.
fn key_field<'j, 'a>(item: &'j Json<'a>, field: &str) -> Option<&'j Json<'a>> {
    nested_field(item, field).filter(|value| value.as_str().is_none_or(|text| (field, text) != OPTIONAL_KEY))
}

/// A key's value without what a Go client leaves out of a struct or list, such as `ignoreUriCase: false` in a match.
fn comparable<'a>(value: Option<&Json<'a>>) -> Json<'a> {
    match value {
        Some(Json::Map(entries)) => {
            let set = entries.iter().filter(|(_, child)| !child.is_zero());
            Json::Map(set.map(|(key, child)| (key.clone(), comparable(Some(child)))).collect())
        }
        Some(Json::List(items)) if !items.is_empty() => {
            Json::List(items.iter().map(|item| comparable(Some(item))).collect())
        }
        Some(Json::List(_)) | None => Json::Null,
        Some(scalar) => scalar.clone(),
    }
}

/// A key may have dots of its own, as in `labels.app.kubernetes.io/name`.
pub(super) fn nested_field<'j, 'a>(item: &'j Json<'a>, field: &str) -> Option<&'j Json<'a>> {
    item.get(field).or_else(|| {
        let (first, rest) = field.split_once('.')?;
        nested_field(item.get(first)?, rest)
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
