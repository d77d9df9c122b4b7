//! All that is known of Kubernetes' kinds, looked up by kind and path: list keys, unions, defaults and atomic values.
//!
//! No key or union goes by a bare field name. A custom resource has its metadata, and a pod's schema inside each pod template.
//! docs/merging.md has the same tables for users.

mod compare;
mod custom_keys;
pub mod empty_structs;
mod kinds;
mod pod;
pub mod pod_repairs;
pub mod size;
#[cfg(test)]
mod tests;
mod types;
mod union;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;

pub use self::compare::Side;
use self::custom_keys::KnownList;
pub use self::types::Shape;
use self::types::{DefaultValue, Type, UNKNOWN};
pub use self::union::Union;
use crate::object::{Candidate, FieldPath, Fingerprint, ItemKey, Json, Object, Step, group_of};

pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// The schema of one object.
#[derive(Clone)]
pub struct Schema<'a> {
    root: &'static Type,
    /// For a kind that is not in the tables.
    custom: Option<Rc<Custom<'a>>>,
}

struct Custom<'a> {
    versions: [Json<'a>; 2],
    lists: &'static [KnownList],
    /// The field paths at which a version has a pod template. All items of a list share a path.
    pod_templates: OnceCell<HashSet<Fingerprint>>,
}

/// What is known of one field.
#[derive(Clone, Copy)]
pub struct Node<'s> {
    of: &'static Type,
    /// In a custom resource, where its pod templates are.
    pod_templates: Option<&'s HashSet<Fingerprint>>,
    path: Fingerprint,
    /// Set inside a custom resource's variables, arguments, labels and annotations, which no Go client respells.
    is_verbatim: bool,
    role: Role,
}

/// A Go client leaves out a struct's empty field, but never an entry of a map.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Field,
    MapOfStrings,
    Entry,
}

impl<'a> Schema<'a> {
    /// From two versions of the object. The first names the kind.
    pub fn of(one: &Object<'a>, other: &Object<'a>) -> Self {
        let known = kinds::find(one.api_version(), one.kind());
        let custom = || Custom {
            versions: [one.body.clone(), other.body.clone()],
            lists: custom_keys::find(group_of(one.api_version()), one.kind()),
            pod_templates: OnceCell::new(),
        };
        Self { root: known.unwrap_or(&kinds::CUSTOM), custom: known.is_none().then(|| Rc::new(custom())) }
    }

    pub fn root(&self) -> Node<'_> {
        let pod_templates = self.custom.as_deref().map(|custom| {
            custom.pod_templates.get_or_init(|| {
                let mut found = HashSet::new();
                custom.versions.iter().for_each(|body| find_pod_templates(Fingerprint::EMPTY, body, &mut found));
                found
            })
        });
        Node { of: self.root, pod_templates, path: Fingerprint::EMPTY, is_verbatim: false, role: Role::Field }
    }

    /// The keys that are known for this list of a custom resource, although its CRD declares none.
    pub fn known_keys(&self, list: &FieldPath<'_>) -> impl Iterator<Item = Candidate> {
        self.custom.iter().flat_map(|custom| custom.lists).flat_map(move |known| known.candidates(list))
    }

    /// Moves a route that matches every request to the end of a merged list, if neither side has a route behind one.
    pub fn put_catch_all_last(&self, list: &FieldPath<'_>, merged: &mut [Json<'_>], sides: [&[Json<'_>]; 2]) {
        let mut lists = self.custom.iter().flat_map(|custom| custom.lists);
        let Some(condition) = lists.find_map(|known| known.condition(list)) else { return };
        let matches_all = |item: &Json<'_>| item.items_at(&[condition]).is_empty();
        if sides.iter().all(|items| items.iter().map(matches_all).is_sorted()) {
            merged.sort_by_key(matches_all);
        }
    }

    pub fn at(&self, path: &FieldPath<'_>) -> Node<'_> {
        match path.parent().zip(path.last_step()) {
            Some((parent, Step::Key(key))) => self.at(parent).field(key),
            Some((parent, Step::Item { .. })) => self.at(parent).item(),
            None => self.root(),
        }
    }
}

fn find_pod_templates(path: Fingerprint, value: &Json<'_>, found: &mut HashSet<Fingerprint>) {
    let containers = value.items_at(&["spec", "containers"]);
    let are_containers = !containers.is_empty() && containers.iter().all(|one| one.str_at(&["name"]).is_some());
    // A resource's own `spec` may have `containers` too, beside fields that are no pod's.
    if are_containers && path != Fingerprint::EMPTY {
        found.insert(path);
        return;
    }
    for (key, child) in value.entries().iter().filter(|(_, child)| child.is_container()) {
        find_pod_templates(path.then(key), child, found);
    }
    for item in value.items().iter().filter(|item| item.is_container()) {
        find_pod_templates(path.then("[]"), item, found);
    }
}

/// A CRD may have variables outside any pod template, under a name such as `env`, `extraEnv` or `envVars`.
fn holds_text(field: &str) -> bool {
    field.starts_with("env") || field.contains("Env") || matches!(field, "args" | "command" | "labels" | "annotations")
}

impl Node<'_> {
    pub fn field(self, key: &str) -> Self {
        let listed = self.of.fields.iter().find(|(name, _)| *name == key).map(|(_, field)| field);
        let is_verbatim = self.is_verbatim || (self.is_custom() && holds_text(key));
        let role = match key {
            _ if self.role == Role::MapOfStrings || self.shape() == Shape::FreeMap => Role::Entry,
            "labels" | "annotations" | "matchLabels" | "nodeSelector" => Role::MapOfStrings,
            _ => Role::Field,
        };
        Self { is_verbatim, role, ..self.child(listed.or(self.of.others.filter(|_| self.shape() != Shape::List)), key) }
    }

    pub fn item(self) -> Self {
        self.child(self.of.others.filter(|_| self.shape() == Shape::List), "[]")
    }

    fn child(self, known: Option<&'static Type>, step: &str) -> Self {
        let Some(templates) = self.pod_templates.filter(|all| known.is_none() && !all.is_empty()) else {
            return Self { of: known.unwrap_or(&UNKNOWN), ..self };
        };
        let path = self.path.then(step);
        Self { of: if templates.contains(&path) { &pod::TEMPLATE } else { &UNKNOWN }, path, ..self }
    }

    pub fn shape(self) -> Shape {
        self.of.shape
    }

    /// Whether the object is a custom resource, or of another kind that is not in the tables.
    pub fn is_custom(self) -> bool {
        self.pod_templates.is_some()
    }

    /// Whether this map's entries have owners of their own. `managedFields` spells "owns the empty map" and "owns all
    /// of an atomic map" alike, and for such a map it is the first.
    pub fn is_granular(self) -> bool {
        !self.of.has_one_owner
            && (self.is_absent_when_empty() || self.shape() == Shape::Struct && !self.of.fields.is_empty())
    }

    pub fn is_pod_spec(self) -> bool {
        self.of.is_pod_spec
    }

    pub fn is_base64(self) -> bool {
        self.of.is_base64
    }

    pub fn unions(self) -> &'static [Union] {
        self.of.unions
    }

    /// The field of this struct that the API server fills in from another, and that other one.
    pub fn alias(self) -> Option<(&'static str, &'static str)> {
        (self.is_pod_spec() && !self.is_custom()).then_some(("serviceAccount", "serviceAccountName"))
    }

    /// A test for the fields of this struct without which the given ones cannot be understood.
    pub fn needed_by(self, fields: &[&str]) -> impl Fn(&str) -> bool + use<> {
        let unions: Vec<_> = self.unions().iter().filter(|union| fields.iter().any(|field| union.has(field))).collect();
        let source = |(name, field): &(&str, Type)| match field.default {
            DefaultValue::From(source, _) if fields.contains(name) => Some(source),
            _ => None,
        };
        let sources: Vec<_> = self.of.fields.iter().filter_map(source).collect();
        move |other| sources.contains(&other) || unions.iter().any(|union| union.has(other))
    }

    pub fn may_hold_pods(self) -> bool {
        self.shape() == Shape::Struct || self.pod_templates.is_some_and(|all| !all.is_empty())
    }

    /// The key that the tables have for this list, or else the one that its CRD has `declared`.
    pub fn list_key(self, declared: impl FnOnce() -> Option<ItemKey>) -> Option<ItemKey> {
        if self.shape() == Shape::List {
            Some(ItemKey::new(self.of.key)).filter(|key| !key.is_none())
        } else {
            declared()
        }
    }

    /// Whether this is a list of items that mean something only whole, and that nothing identifies: RBAC's and a
    /// NetworkPolicy's rules.
    pub fn has_atomic_items(self) -> bool {
        self.of.key.is_empty() && self.item().shape() == Shape::Atomic
    }
}

/// Whether this is a container's `command` or `args`, in which each word depends on those before it.
pub fn is_a_command_line(path: &FieldPath<'_>) -> bool {
    let is_a_containers = |parent: &FieldPath<'_>| {
        parent.field() == "exec" || parent.list().is_some_and(|list| list.to_lowercase().ends_with("containers"))
    };
    matches!(path.field(), "command" | "args") && path.parent().is_some_and(is_a_containers)
}
