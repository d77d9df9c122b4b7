//! Divides a merge's kept values into units that stay or give way together, and puts the hub's values back for some.

use std::collections::{HashMap, HashSet};

use crate::object::{FieldPath, Fingerprint, ItemKey, Json, ListKey, Step};
use crate::schema::{Node, Schema};

/// Where a merge kept something.
#[derive(Debug, Default)]
pub struct KeptFields {
    kept: HashSet<Fingerprint>,
    /// The maps and lists around those fields.
    parents: HashSet<Fingerprint>,
    list_keys: HashMap<Fingerprint, ItemKey>,
}

/// A kept field, or what cannot be half there: a list with no key, or a struct that only one side has.
pub struct Unit<'u, 'a> {
    /// The members of a union share one.
    pub id: Fingerprint,
    pub path: &'u FieldPath<'a>,
    pub merged: Option<&'u Json<'a>>,
    pub hub_value: Option<&'u Json<'a>>,
}

/// Says whether a unit gives way.
type GivesWay<'g, 'a> = &'g mut dyn FnMut(Unit<'_, 'a>) -> bool;

impl KeptFields {
    pub fn at<'p, 'a: 'p>(paths: impl Iterator<Item = &'p FieldPath<'a>>) -> Self {
        let mut fields = Self::default();
        for path in paths {
            fields.kept.insert(path.fingerprint());
            for (parent, step) in path.outward().filter_map(|field| field.parent().zip(field.last_step())) {
                // A list whose kept items go by different keys is one unit, like a list with no key.
                if let Step::Item { key, .. } = step
                    && *fields.list_keys.entry(parent.fingerprint()).or_insert_with(|| key.clone()) != *key
                {
                    fields.list_keys.insert(parent.fingerprint(), ItemKey::default());
                }
                if !fields.parents.insert(parent.fingerprint()) {
                    break;
                }
            }
        }
        fields
    }

    /// The merged object with the hub's value for each unit that gives way.
    pub fn undo<'a>(
        &self,
        schema: &Schema<'a>,
        merged: &Json<'a>,
        hub_manifest: &Json<'a>,
        gives_way: GivesWay<'_, 'a>,
    ) -> Json<'a> {
        let path = &FieldPath::default();
        let root = Unit { id: path.fingerprint(), path, merged: Some(merged), hub_value: Some(hub_manifest) };
        self.value(root, schema.root(), gives_way).unwrap_or_else(|| merged.clone())
    }

    fn value<'a>(&self, unit: Unit<'_, 'a>, node: Node<'_>, gives_way: GivesWay<'_, 'a>) -> Option<Json<'a>> {
        let Unit { path, merged, hub_value, .. } = unit;
        let is_kept = self.kept.contains(&path.fingerprint());
        if !(is_kept || self.parents.contains(&path.fingerprint())) || merged == hub_value {
            return merged.cloned();
        }
        let key = self.list_keys.get(&path.fingerprint()).filter(|key| !key.is_none());
        let rest = match (merged.filter(|_| !is_kept), key) {
            (Some(Json::List(items)), Some(key)) => {
                self.items(path, node, items, Json::items_of(hub_value), &ListKey::Shared(key.clone()), gives_way)
            }
            (Some(map @ Json::Map(_)), _) if hub_value.is_some() || node.is_absent_when_empty() => {
                self.entries(path, node, map, hub_value.unwrap_or(&Json::Null), gives_way)
            }
            _ => return if gives_way(unit) { hub_value } else { merged }.cloned(),
        };
        Some(rest).filter(|rest| !rest.is_empty() || hub_value.is_some() || Some(rest) == merged)
    }

    fn entries<'a>(
        &self,
        parent: &FieldPath<'a>,
        node: Node<'_>,
        merged: &Json<'a>,
        hub_value: &Json<'a>,
        gives_way: GivesWay<'_, 'a>,
    ) -> Json<'a> {
        let entries = merged.beside(hub_value).filter_map(|(key, merged, hub_value)| {
            let path = &parent.key(key.clone());
            let union = node.unions().iter().position(|union| union.has(key));
            let id = union.map_or(path.fingerprint(), |number| parent.fingerprint().then(&format!("union {number}")));
            Some((key.clone(), self.value(Unit { id, path, merged, hub_value }, node.field(key), gives_way)?))
        });
        Json::Map(entries.collect())
    }

    /// An item that was kept out returns behind the one that the hub has before it.
    fn items<'a>(
        &self,
        list: &FieldPath<'a>,
        node: Node<'_>,
        merged: &[Json<'a>],
        hub_items: &[Json<'a>],
        key: &ListKey,
        gives_way: GivesWay<'_, 'a>,
    ) -> Json<'a> {
        let partners = key.partners(merged, hub_items);
        let mut places: Vec<_> =
            merged.iter().zip(partners).map(|(item, partner)| vec![(Some(item), partner)]).collect();
        places.insert(0, Vec::new());
        let mut place = 0;
        for (item, position) in hub_items.iter().zip(key.pair(hub_items, merged)) {
            match position {
                Some(position) => place = position + 1,
                None => places.get_mut(place).into_iter().for_each(|place| place.push((None, Some(item)))),
            }
        }
        let items = places.into_iter().flatten().enumerate().filter_map(|(index, (merged, hub_value))| {
            let path = &list.item(index, merged.or(hub_value)?, key);
            self.value(Unit { id: path.fingerprint(), path, merged, hub_value }, node.item(), gives_way)
        });
        Json::List(items.collect())
    }
}
