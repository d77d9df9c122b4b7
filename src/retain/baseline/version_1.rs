//! Reads a baseline of version 1 as one of today's. It has the API server's defaults, and knows fewer list keys.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Baseline;
use crate::object::{FieldPath, Fingerprint, Json, ListKey};
use crate::retain::ownership::Facts;
use crate::schema::Node;

/// Version 1 knew no key for these lists, so all items of one had the same fingerprint.
const KEYLESS: &[&str] =
    &["rules", "paths", "metrics", "tolerations", "matchExpressions", "matchFields", "volumeClaimTemplates"];

/// Version 1 stored a server-side apply with its defaults, and noted here which fields those were.
#[derive(Deserialize)]
pub struct Applied {
    /// The names of the defaulted fields, such as `imagePullPolicy`.
    defaults: BTreeSet<String>,
    /// The fields of such a name that the manifest set explicitly.
    #[serde(default)]
    explicit: BTreeSet<Fingerprint>,
}

pub fn migrated<'a>(old: Baseline<'a>, applied: Option<&Applied>, facts: &Facts<'_, 'a>) -> Baseline<'a> {
    let root = facts.schema.root();
    let mut migration = Migration { facts, applied, old_marks: &old.held_back, marks: BTreeSet::new() };
    let hub = migration.walk(&FieldPath::default(), Fingerprint::EMPTY, root, &old.hub);
    if !old.held_back.is_empty() {
        // A field that the hub has dropped is only in the observed object.
        migration.walk(&FieldPath::default(), Fingerprint::EMPTY, root, &facts.write.observed.body);
    }
    let held_back = migration.marks;
    Baseline { hub: root.without_defaults(&hub.unwrap_or_else(Json::empty_map)), held_back, ..old }
}

struct Migration<'m, 'w, 'a> {
    facts: &'m Facts<'w, 'a>,
    applied: Option<&'m Applied>,
    old_marks: &'m BTreeSet<Fingerprint>,
    marks: BTreeSet<Fingerprint>,
}

impl<'a> Migration<'_, '_, 'a> {
    /// Translates the fingerprints of conflicts, and returns the value without an apply's defaults. `old` is the
    /// field's fingerprint in version 1.
    fn walk(&mut self, path: &FieldPath<'a>, old: Fingerprint, node: Node<'_>, value: &Json<'a>) -> Option<Json<'a>> {
        if self.old_marks.contains(&old) {
            let items = path.outward().filter(|around| around.is_keyless_item());
            self.marks.extend(items.chain([path]).map(FieldPath::fingerprint));
        }
        let is_default =
            |applied: &Applied| applied.defaults.contains(path.field()) && !applied.explicit.contains(&old);
        match value {
            Json::Map(entries) if !entries.is_empty() => {
                let child = |(key, child): &(crate::object::Text<'a>, Json<'a>)| {
                    Some((key.clone(), self.walk(&path.key(key.clone()), old.then(key), node.field(key), child)?))
                };
                Some(Json::Map(entries.iter().filter_map(child).collect()))
            }
            Json::List(items) if items.iter().all(Json::is_map) => {
                let key = self.facts.list_key(path, node, &[items]);
                let old_key = match path.field() {
                    list if KEYLESS.contains(&list) && !key.has("name") => ListKey::default(),
                    "subjects" => ListKey::new(["name"]),
                    _ => key.clone(),
                };
                let item = |(index, item): (usize, &Json<'a>)| {
                    let old = if old_key.is_none() { old.then("[]") } else { old.then(&old_key.identity(item)) };
                    let rest = self.walk(&path.item(index, item, &key), old, node.item(), item)?;
                    Some(if self.facts.owners(path).are_atomic() { item.clone() } else { key.identify(&rest, item) })
                };
                Some(Json::List(items.iter().enumerate().filter_map(item).collect()))
            }
            _ => (!self.applied.is_some_and(is_default)).then(|| value.clone()),
        }
    }
}
