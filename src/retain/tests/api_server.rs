//! Plays the API server's part before admission: it merges a patch or an apply, and works out `managedFields`.
//!
//! Maps have an owner for each key, a template's containers and variables one for each name, and other lists are atomic.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

const UNTRACKED: [&str; 7] =
    ["f:apiVersion", "f:kind", "f:name", "f:namespace", "f:uid", "f:resourceVersion", "f:managedFields"];

/// A field by its names in `fieldsV1`, such as `f:spec`, `f:env`, `k:{"name":"A"}`.
pub type Names = Vec<String>;

/// The parts of a value that have owners of their own.
fn parts<'v>(names: &[String], value: &'v Value) -> Option<Vec<(Names, &'v Value)>> {
    let inside = |name: String| [names, &[name]].concat();
    match value {
        Value::Object(map) => Some(map.iter().map(|(key, child)| (inside(format!("f:{key}")), child)).collect()),
        Value::Array(items) if is_keyed(names) => {
            Some(items.iter().map(|item| (inside(format!("k:{}", json!({"name": item["name"]}))), item)).collect())
        }
        _ => None,
    }
}

fn is_keyed(list: &[String]) -> bool {
    matches!(list, [_, template, .., name] if template == "f:template" && (name == "f:containers" || name == "f:env"))
}

/// Each field with its value, or with `None` if it has parts.
fn fields<'v>(names: &[String], value: &'v Value) -> BTreeMap<Names, Option<&'v Value>> {
    let Some(parts) = parts(names, value) else { return [(names.to_vec(), Some(value))].into() };
    let is_top = names.is_empty() || names == ["f:metadata"];
    let tracked = parts.into_iter().filter(|(part, _)| !(is_top && UNTRACKED.contains(&part[names.len()].as_str())));
    tracked.flat_map(|(names, part)| fields(&names, part)).chain((!is_top).then(|| (names.to_vec(), None))).collect()
}

pub fn has_field(object: &Value, names: &[String]) -> bool {
    fields(&[], object).contains_key(names)
}

fn owned_by(entry: &Value) -> BTreeSet<Names> {
    fn read(names: Names, set: &Value) -> Vec<Names> {
        let inside = |(name, inner): (&String, _)| match name.as_str() {
            "." => vec![names.clone()],
            _ => read([&names[..], std::slice::from_ref(name)].concat(), inner),
        };
        if *set == json!({}) { vec![names] } else { set.as_object().unwrap().iter().flat_map(inside).collect() }
    }
    read(Vec::new(), &entry["fieldsV1"]).into_iter().collect()
}

fn as_set(owned: &BTreeSet<Names>) -> Value {
    let mut set = json!({});
    for names in owned {
        let has_parts = owned.iter().any(|other| other.len() > names.len() && other.starts_with(names));
        *names.iter().fold(&mut set, |set, name| &mut set[name]) = if has_parts { json!({".": {}}) } else { json!({}) };
    }
    set
}

fn entries_of(object: &Value) -> Vec<Value> {
    object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default()
}

fn with_entries(mut object: Value, mut entries: Vec<Value>) -> Value {
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    entries.sort_by_key(|entry| ["operation", "time", "manager"].map(|field| entry[field].to_string()));
    object["metadata"]["managedFields"] = entries.into();
    object
}

/// `stored` with all of `manifest`, and without the other fields that `is_dropped` names.
pub fn merged(names: &[String], stored: &Value, manifest: &Value, is_dropped: &dyn Fn(&[String]) -> bool) -> Value {
    let (Some(old), Some(new)) = (parts(names, stored), parts(names, manifest)) else { return manifest.clone() };
    let part =
        |all: &[(Names, &Value)], names: &Names| all.iter().find(|(other, _)| other == names).map(|one| one.1.clone());
    let set = new
        .iter()
        .map(|(names, value)| (names, merged(names, &part(&old, names).unwrap_or_default(), value, is_dropped)));
    let rest = old.iter().filter(|(names, _)| part(&new, names).is_none());
    let rest = rest.filter_map(|(names, value)| Some((names, without(names, value, is_dropped)?)));
    rebuilt(manifest, set.chain(rest))
}

fn without(names: &[String], value: &Value, is_dropped: &dyn Fn(&[String]) -> bool) -> Option<Value> {
    let parts = parts(names, value).filter(|parts| !parts.is_empty());
    let Some(parts) = parts.filter(|_| !is_dropped(names)) else { return (!is_dropped(names)).then(|| value.clone()) };
    let rest: Vec<_> =
        parts.iter().filter_map(|(names, part)| Some((names, without(names, part, is_dropped)?))).collect();
    (!rest.is_empty()).then(|| rebuilt(value, rest.into_iter()))
}

fn rebuilt<'n>(like: &Value, parts: impl Iterator<Item = (&'n Names, Value)>) -> Value {
    match like {
        Value::Array(_) => parts.map(|(_, item)| item).collect(),
        _ => {
            Map::from_iter(parts.map(|(names, value)| (names[names.len() - 1].split_at(2).1.to_owned(), value))).into()
        }
    }
}

/// Who writes, and when.
pub struct Client<'w> {
    pub manager: &'w str,
    pub time: String,
}

impl Client<'_> {
    /// A PUT or a patch: the writer comes to own what it changes.
    pub fn update(&self, stored: &Value, next: Value) -> Value {
        self.with_owners(stored, next, None)
    }

    /// A forced server-side apply. It removes what the last one had, unless someone else owns that too.
    pub fn apply(&self, stored: &Value, manifest: &Value) -> Value {
        let (own, others): (Vec<_>, Vec<_>) = entries_of(stored).into_iter().partition(|one| self.is(one, "Apply"));
        let [own, others] = [own, others].map(|entries| BTreeSet::from_iter(entries.iter().flat_map(owned_by)));
        let next = merged(&[], stored, manifest, &|names| own.contains(names) && !others.contains(names));
        let all = fields(&[], manifest);
        let is_leaf = |names: &Names| !all.keys().any(|other| other.len() > names.len() && other.starts_with(names));
        let applied = all.keys().filter(|names| is_leaf(names) || names[names.len() - 1].starts_with("k:"));
        self.with_owners(stored, next, Some(applied.cloned().collect()))
    }

    /// Flux's patch that gives its own entry all that managers named `kubectl*` own.
    pub fn take_over(&self, stored: &Value) -> Value {
        let is_kubectls = |entry: &Value| entry["manager"].as_str().unwrap().starts_with("kubectl");
        let (taken, mut entries): (Vec<_>, Vec<_>) = entries_of(stored).into_iter().partition(is_kubectls);
        for own in entries.iter_mut().filter(|entry| self.is(entry, "Apply")) {
            own["fieldsV1"] = as_set(&taken.iter().chain([&*own]).flat_map(owned_by).collect());
        }
        with_entries(stored.clone(), entries)
    }

    fn is(&self, entry: &Value, operation: &str) -> bool {
        entry["manager"] == self.manager && entry["operation"] == operation
    }

    fn with_owners(&self, stored: &Value, next: Value, applied: Option<BTreeSet<Names>>) -> Value {
        let operation = if applied.is_some() { "Apply" } else { "Update" };
        let (old, new) = (fields(&[], stored), fields(&[], &next));
        let unchanged = |entry: &Value| {
            BTreeSet::from_iter(owned_by(entry).into_iter().filter(|names| old.get(names) == new.get(names)))
        };
        let (own, mut entries): (Vec<_>, Vec<_>) =
            entries_of(stored).into_iter().partition(|one| self.is(one, operation));
        for entry in entries.iter_mut().filter(|entry| unchanged(entry) != owned_by(entry)) {
            entry["fieldsV1"] = as_set(&unchanged(entry));
        }

        let changed = Vec::from_iter(new.keys().filter(|names| old.get(*names) != new.get(*names)).cloned());
        // A write that only removes fields dates no updater's entry.
        let is_dated = !changed.is_empty() || (applied.is_some() && old != new);
        let owned = applied.unwrap_or_else(|| own.iter().flat_map(unchanged).chain(changed).collect());
        let time = own.first().filter(|_| !is_dated).map_or(self.time.clone().into(), |own| own["time"].clone());
        let set = own
            .first()
            .filter(|own| owned_by(own) == owned)
            .map_or_else(|| as_set(&owned), |own| own["fieldsV1"].clone());
        let api_version = &next["apiVersion"];
        entries.push(json!({"manager": self.manager, "operation": operation, "apiVersion": api_version, "time": time, "fieldsV1": set}));
        with_entries(next, entries)
    }
}
