//! The `fieldsV1` sets of many managers as one tree, so that no question takes a pass over all of them.
//!
//! A level is read only when somebody asks about it. Most reviews ask about one branch.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::object::{ItemKey, Json, Step, Text};

/// More sets of key fields than this in one list come from no real schema.
const MAX_KEYS: usize = 8;

/// One field in the tree. Entries go by their numbers.
#[derive(Default)]
pub struct Fields<'a> {
    /// Each entry that owns anything here or below, with its set for this field.
    pub sets: Vec<(usize, Json<'a>)>,
    level: OnceCell<Level<'a>>,
}

#[derive(Default)]
struct Level<'a> {
    /// The entries that own this very field.
    owners: Vec<usize>,
    opened: BTreeMap<usize, Json<'a>>,
    /// By `f:FIELD`, `k:{ITEM'S KEY}`, `v:ITEM` or `i:INDEX`, with any JSON as [`Json`] prints it.
    children: BTreeMap<Text<'a>, Child<'a>>,
    /// The fields in the children's `k:` names. There is more than one set if a key field is optional.
    keys: Vec<Vec<String>>,
}

pub struct Child<'a> {
    /// The name as the API server spells it.
    pub spelling: Text<'a>,
    pub fields: Rc<Fields<'a>>,
}

impl<'a> Fields<'a> {
    pub fn of<'j>(sets: impl Iterator<Item = (usize, Option<&'j Json<'a>>)>) -> Rc<Self>
    where
        'a: 'j,
    {
        Rc::new(Self {
            sets: sets.filter_map(|(entry, set)| Some((entry, set?.clone()))).collect(),
            level: OnceCell::new(),
        })
    }

    fn level(&self) -> &Level<'a> {
        self.level.get_or_init(|| {
            let mut level = Level::default();
            for (entry, set) in &self.sets {
                level.add(*entry, set.opened());
            }
            level
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = usize> {
        self.sets.iter().map(|(entry, _)| *entry)
    }

    pub fn owners(&self) -> &[usize] {
        &self.level().owners
    }

    pub fn children(&self) -> &BTreeMap<Text<'a>, Child<'a>> {
        &self.level().children
    }

    pub fn child(&self, name: &str) -> Rc<Self> {
        self.children().get(name).map(|child| child.fields.clone()).unwrap_or_default()
    }

    /// One entry's set for this field, as a map.
    pub fn set_of(&self, entry: usize) -> Option<&Json<'a>> {
        self.level().opened.get(&entry)
    }

    pub fn name_of(&self, step: &Step<'_>) -> Option<String> {
        match step {
            Step::Key(key) => Some(["f:", key].concat()),
            Step::Item { index, item, .. } => self.name_of_item(*index, item),
        }
    }

    fn name_of_item(&self, index: usize, item: &Json<'_>) -> Option<String> {
        let Level { keys, children, .. } = self.level();
        let is_known = |name: &String| children.contains_key(name.as_str());
        if keys.is_empty() && !children.is_empty() {
            return [format!("v:{item}"), format!("i:{index}")].into_iter().find(is_known);
        }
        keys.iter().map(|key| keyed_name(item, key)).find(is_known)
    }

    /// The merge key of the list here, as its schema gave it to the API server.
    pub fn list_key(&self) -> Option<ItemKey> {
        self.level().keys.first().map(ItemKey::new)
    }
}

pub fn keyed_name(item: &Json<'_>, key: &[String]) -> String {
    let field = |field: &String| item.entries().get(item.position(field)?).cloned();
    format!("k:{}", Json::map(key.iter().filter_map(field).collect()))
}

impl<'a> Level<'a> {
    fn add(&mut self, entry: usize, set: Json<'a>) {
        // A field with nothing inside is owned by just being named.
        if set.entries().is_empty() || set.get(".").is_some() {
            self.owners.push(entry);
        }
        for (spelling, inner) in set.entries().iter().filter(|(name, _)| name != ".") {
            let name = self.canonical(spelling);
            let child = self
                .children
                .entry(name)
                .or_insert_with(|| Child { spelling: spelling.clone(), fields: Rc::default() });
            if let Some(fields) = Rc::get_mut(&mut child.fields) {
                fields.sets.push((entry, inner.clone()));
            }
        }
        self.opened.insert(entry, set);
    }

    fn canonical(&mut self, name: &Text<'a>) -> Text<'a> {
        let Some((kind @ ("k" | "v"), text)) = name.split_once(':') else { return name.clone() };
        let Ok(value) = Json::parse(text) else { return name.clone() };
        if kind == "k" && self.keys.len() < MAX_KEYS {
            let key: Vec<_> = value.entries().iter().map(|(field, _)| field.to_string()).collect();
            if !self.keys.contains(&key) {
                self.keys.push(key);
                self.keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
            }
        }
        format!("{kind}:{value}").into()
    }
}

/// Finds in a value the part that a child's name stands for.
pub struct Parts<'j, 'a> {
    value: Option<&'j Json<'a>>,
    items: HashMap<String, Vec<usize>>,
}

impl<'j, 'a> Parts<'j, 'a> {
    /// Of a list, it finds the items that any of `trees` names.
    pub fn of(value: Option<&'j Json<'a>>, trees: &[&Fields<'a>]) -> Self {
        let mut items: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in Json::items_of(value).iter().enumerate() {
            if let Some(name) = trees.iter().find_map(|tree| tree.name_of_item(index, item)) {
                items.entry(name).or_default().push(index);
            }
        }
        Self { value, items }
    }

    /// The first one's, if items share a key.
    pub fn position(&self, name: &str) -> Option<usize> {
        match name.strip_prefix("f:") {
            Some(field) => self.value?.position(field),
            None => self.items.get(name)?.first().copied(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'j Json<'a>> {
        self.value?.child(self.position(name)?)
    }

    /// All items of this name. Kubernetes owns those that share a key as one value.
    pub fn namesakes(&self, name: &str) -> Vec<&'j Json<'a>> {
        self.items.get(name).into_iter().flatten().filter_map(|&index| self.value?.child(index)).collect()
    }
}

/// Whether two sets hold the same, however much of each is still text.
pub fn is_same_set<'a>(one: &Json<'a>, other: &Json<'a>) -> bool {
    if one == other {
        return true;
    }
    let one = one.opened();
    let other = other.opened();
    let mut pairs = one.entries().iter().zip(other.entries());
    one.entries().len() == other.entries().len() && pairs.all(|(a, b)| a.0 == b.0 && is_same_set(&a.1, &b.1))
}

pub fn union<'a>(one: &Json<'a>, other: &Json<'a>) -> Json<'a> {
    let one = one.opened();
    let other = other.opened();
    let mut entries: Vec<_> = one.entries().iter().chain(other.entries()).cloned().collect();
    let shared = one.entries().iter().filter_map(|(name, ours)| Some((name.clone(), union(ours, other.get(name)?))));
    entries.extend(shared);
    if one.entries().is_empty() != other.entries().is_empty() {
        entries.push((".".into(), Json::empty_map()));
    }
    Json::map(entries)
}

/// Whether `new` holds anything that `old` does not.
pub fn has_more<'a>(new: &Json<'a>, old: Option<&Json<'a>>) -> bool {
    let Some(old) = old else { return true };
    if new == old {
        return false;
    }
    let new = new.opened();
    let old = old.opened();
    new.entries().iter().any(|(name, inner)| name != "." && has_more(inner, old.get(name)))
}

/// Collects the sole owners of values that the write changed. All other managers would have lost those values.
pub fn find_rewrites<'a>(fields: &Fields<'a>, observed: &Json<'a>, written: &Json<'a>, credited: &mut Vec<usize>) {
    if fields.children().is_empty() && !observed.is_map() && fields.owners().len() == 1 {
        credited.extend(fields.owners());
    }
    let old = Parts::of(Some(observed), &[fields]);
    let new = Parts::of(Some(written), &[fields]);
    for (name, child) in fields.children() {
        if let Some((old, new)) = old.get(name).zip(new.get(name)).filter(|(old, new)| old != new) {
            find_rewrites(&child.fields, old, new, credited);
        }
    }
}
