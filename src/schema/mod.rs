//! All that is known of Kubernetes' kinds, looked up by kind and path: list keys, unions, defaults and atomic values.
//!
//! Nothing goes by a bare field name. A custom resource has its metadata, and a pod's schema inside each pod template.
//! docs/merging.md has the same tables for users.

mod compare;
pub mod empty_structs;
mod kinds;
mod pod;
pub mod size;
#[cfg(test)]
mod tests;
mod types;
mod union;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;

pub use self::compare::Side;
pub use self::types::Shape;
use self::types::{DefaultValue, Type, UNKNOWN};
pub use self::union::Union;
use crate::object::{FieldPath, Fingerprint, Json, ListKey, Object, Step};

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
}

impl<'a> Schema<'a> {
    /// From two versions of the object. The first names the kind.
    pub fn of(one: &Object<'a>, other: &Object<'a>) -> Self {
        let known = kinds::find(one.api_version(), one.kind());
        let custom = || Custom { versions: [one.body.clone(), other.body.clone()], pod_templates: OnceCell::new() };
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
        Node { of: self.root, pod_templates, path: Fingerprint::EMPTY }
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

impl Node<'_> {
    pub fn field(self, key: &str) -> Self {
        let listed = self.of.fields.iter().find(|(name, _)| *name == key).map(|(_, field)| field);
        self.child(listed.or(self.of.others.filter(|_| self.shape() != Shape::List)), key)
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

    /// The key of this list: the table's, the one that `managedFields` shows, or `name`. It counts only if no
    /// version of the list has it twice.
    pub fn list_key(self, versions: &[&[Json<'_>]], declared: impl FnOnce() -> Option<ListKey>) -> ListKey {
        let key = match self.shape() {
            Shape::List => ListKey::new(self.of.key),
            _ => declared().unwrap_or_else(|| ListKey::by_name(versions)),
        };
        if versions.iter().all(|items| key.is_unique_in(items)) { key } else { ListKey::default() }
    }
}
