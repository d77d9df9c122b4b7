//! The owners of a field in one version of the object.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::fields::Fields;
use crate::object::{FieldPath, ItemKey, Json, Step};
use crate::schema::Schema;

/// The owners of one field, or of the atomic value around it.
#[derive(Clone)]
pub struct Owners<'a> {
    pub fields: Rc<Fields<'a>>,
    value: Option<Json<'a>>,
    /// The depth of that value.
    whole: Option<usize>,
}

impl<'a> Owners<'a> {
    fn step(&self, path: &FieldPath<'a>, step: &Step<'a>, schema: &Schema<'a>) -> Self {
        if self.whole.is_some() {
            return self.clone();
        }
        let fields = self.fields.name_of(step).map(|name| self.fields.child(&name)).unwrap_or_default();
        let value = match step {
            Step::Key(key) => self.value.as_ref().and_then(|map| map.get(key)).cloned(),
            Step::Item { item, .. } => Some(item.clone()),
        };
        // Owning `resources: {}` does not mean owning what a webhook has put there since.
        // Nor does owning a list that has since been emptied mean owning the removal of its items.
        let is_granular = || schema.at(path).is_granular();
        let is_placeholder =
            || value.as_ref().is_none_or(|value| value.is_map() && (value.is_empty() || is_granular()));
        let is_whole = !fields.sets.is_empty() && fields.children().is_empty() && !is_placeholder();
        Self { fields, value, whole: is_whole.then_some(path.depth()) }
    }

    /// The entries that own anything here or below.
    pub fn entries(&self) -> impl Iterator<Item = usize> {
        self.fields.entries()
    }

    /// Whether the value is one leaf, however much it holds, or part of such a one.
    pub fn are_atomic(&self) -> bool {
        self.whole.is_some()
    }

    pub fn are_atomic_at(&self, path: &FieldPath<'a>) -> bool {
        self.whole == Some(path.depth())
    }

    /// Whether the value's parts have owners of their own.
    pub fn are_split(&self) -> bool {
        !self.fields.children().is_empty()
    }

    pub fn are_none(&self) -> bool {
        self.fields.sets.is_empty()
    }

    pub fn list_key(&self) -> Option<ItemKey> {
        self.fields.list_key()
    }

    /// The field that these owners own: the one that was asked about, or the whole value around it.
    pub fn owned_path(&self, asked: &FieldPath<'a>) -> FieldPath<'a> {
        asked.outward().find(|around| Some(around.depth()) == self.whole).unwrap_or(asked).clone()
    }
}

/// Walks ask about one field after the other, so the way to the last one is remembered.
#[derive(Default)]
pub struct Tree<'a> {
    root: OnceCell<Owners<'a>>,
    way: RefCell<Vec<(FieldPath<'a>, Owners<'a>)>>,
}

impl<'a> Tree<'a> {
    pub fn at(
        &self,
        path: &FieldPath<'a>,
        body: &Json<'a>,
        schema: &Schema<'a>,
        read: &impl Fn() -> Rc<Fields<'a>>,
    ) -> Owners<'a> {
        let (Some(parent), Some(step)) = (path.parent(), path.last_step()) else {
            return self.root.get_or_init(|| Owners { fields: read(), value: Some(body.clone()), whole: None }).clone();
        };
        if let Some((_, owners)) = self.way.borrow().get(parent.depth()).filter(|(known, _)| known.is_copy_of(path)) {
            return owners.clone();
        }
        let owners = self.at(parent, body, schema, read).step(path, step, schema);
        let mut way = self.way.borrow_mut();
        way.truncate(parent.depth());
        way.push((path.clone(), owners.clone()));
        owners
    }
}
