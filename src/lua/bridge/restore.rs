//! Puts back what Lua cannot hold: nulls, large integers, and whether an empty table is a map or a list.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;

use serde_json::Number;

use crate::object::{Json, Text};

/// Stands for any index among the keys that lead to a value.
pub const ANY_ITEM: Text<'static> = Text::Borrowed("*");

/// A table's identity.
pub type Address = *const c_void;

/// The `{}` and `[]` of the inputs, by the keys that lead to them.
pub type Empties<'a> = HashMap<Vec<Text<'a>>, Json<'a>>;

/// What went into Lua.
pub struct Inputs<'a> {
    pub roots: Vec<Json<'a>>,
    pub origins: BTreeMap<Address, Json<'a>>,
    /// The numbers that a double cannot hold exactly, by the bits of the nearest one.
    pub large_numbers: HashMap<u64, Number>,
}

impl<'a> Inputs<'a> {
    /// The number that `double` stands for, where `was` stood before. `None` if it is not finite.
    pub fn number(&self, double: f64, was: Option<&Json<'a>>) -> Option<Number> {
        if let Some(Json::Number(old)) = was
            && old.as_f64() == Some(double)
        {
            return Some(old.clone());
        }
        if let Some(exact) = self.large_numbers.get(&double.to_bits()) {
            return Some(exact.clone());
        }
        let is_integer = double.fract() == 0.0 && double.abs() < i64::MAX as f64;
        if is_integer { Some((double as i64).into()) } else { Number::from_f64(double) }
    }

    pub fn empties(&self) -> Empties<'a> {
        let mut found = Empties::new();
        for root in &self.roots {
            find_empties(root, &mut Vec::new(), &mut found);
        }
        found
    }
}

fn find_empties<'a>(json: &Json<'a>, keys: &mut Vec<Text<'a>>, found: &mut Empties<'a>) {
    if json.is_empty() && !found.contains_key(keys) {
        found.insert(keys.clone(), json.clone());
    }
    let entries = json.entries().iter().map(|(key, value)| (key.clone(), value));
    let items = json.items().iter().map(|item| (ANY_ITEM, item));
    for (key, value) in entries.chain(items) {
        keys.push(key);
        find_empties(value, keys, found);
        keys.pop();
    }
}

/// Karmada closes a list up over its nulls.
pub fn without_nulls<'j, 'a>(list: &'j Json<'a>) -> impl Iterator<Item = &'j Json<'a>> {
    list.items().iter().filter(|item| **item != Json::Null)
}

/// Whether a script sees this map or list as an empty table.
pub fn looks_empty(origin: &Json<'_>) -> bool {
    origin.entries().iter().all(|(_, value)| *value == Json::Null) && without_nulls(origin).next().is_none()
}

/// A map of these entries, and of the origin's nulls that none of them replaces.
pub fn map_with_nulls<'a>(entries: impl Iterator<Item = (Text<'a>, Json<'a>)>, origin: &Json<'a>) -> Json<'a> {
    let nulls = origin.entries().iter().filter(|(_, value)| *value == Json::Null).cloned();
    Json::map(nulls.chain(entries).collect())
}

/// A list of these items, with the origin's nulls at their old positions.
pub fn list_with_nulls<'a>(mut items: impl Iterator<Item = Json<'a>>, origin: &Json<'a>) -> Json<'a> {
    let mut list = Vec::new();
    for old in origin.items() {
        if *old == Json::Null {
            list.push(Json::Null);
        } else {
            list.extend(items.next());
        }
    }
    list.extend(items);
    Json::List(list.into())
}
