//! A baseline of version 1 has the API server's defaults.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::object::{FieldPath, Fingerprint, Json};
use crate::retain::ownership::Facts;

/// Version 1 stored a server-side apply with its defaults, and noted here which fields those were.
#[derive(Deserialize)]
pub struct Applied {
    /// The names of the defaulted fields, such as `imagePullPolicy`.
    defaults: BTreeSet<String>,
    /// The fields of such a name that the manifest set explicitly.
    #[serde(default)]
    explicit: BTreeSet<Fingerprint>,
}

pub fn without_defaults<'a>(hub: &Json<'a>, applied: Option<&Applied>, facts: &Facts<'_, 'a>) -> Json<'a> {
    let rest = applied.map_or(Some(hub.clone()), |applied| applied.strip(&FieldPath::default(), hub, facts));
    facts.schema.root().without_defaults(&rest.unwrap_or_else(Json::empty_map))
}

impl Applied {
    fn strip<'a>(&self, path: &FieldPath<'a>, value: &Json<'a>, facts: &Facts<'_, 'a>) -> Option<Json<'a>> {
        match value {
            Json::Map(entries) if !entries.is_empty() => {
                let rest = entries
                    .iter()
                    .filter_map(|(key, child)| Some((key.clone(), self.strip(&path.key(key.clone()), child, facts)?)));
                Some(Json::Map(rest.collect()))
            }
            Json::List(items) if items.iter().all(Json::is_map) && facts.owners(path).are_atomic() => {
                Some(value.clone())
            }
            Json::List(items) if items.iter().all(Json::is_map) => {
                let key = facts.list_key(path, facts.schema.at(path), &[items]);
                let item =
                    |(index, item)| Some(key.identify(&self.strip(&path.item(index, item, &key), item, facts)?, item));
                Some(Json::List(items.iter().enumerate().filter_map(item).collect()))
            }
            _ => (!self.defaults.contains(path.field()) || self.explicit.contains(&path.fingerprint()))
                .then(|| value.clone()),
        }
    }
}
