//! A guess at the syncer's next write, made from the stored object alone: the object without what others have set.

use super::Facts;
use super::style::Style;
use crate::object::{ANNOTATIONS, FieldPath, Json};
use crate::retain::rule::decide::Origin;
use crate::retain::write::marks::is_bookkeeping;
use crate::schema::CONTAINER_LISTS;

#[derive(Clone, Copy)]
pub enum Stripping {
    AllThatIsLocal,
    /// Only the fields of the entries that the write has removed.
    TakenOver,
}

pub struct Stripped<'a> {
    pub rest: Json<'a>,
    pub removed: Vec<(FieldPath<'a>, Json<'a>)>,
}

impl<'a> Facts<'_, 'a> {
    pub fn strip(&self, body: &Json<'a>, stripping: Stripping) -> Stripped<'a> {
        let mut strip = Strip { facts: self, stripping, removed: Vec::new() };
        let rest = strip.parts(&FieldPath::default(), body).unwrap_or_else(Json::empty_map);
        Stripped { rest, removed: strip.removed }
    }

    /// Whether a value that others own was really set here, and did not come with an object that the hub adopted.
    pub fn is_a_local_change(&self, path: &FieldPath<'a>, style: Style) -> bool {
        let owners = self.owners(path);
        owners.are_none() || owners.entries().any(|entry| self.has_made_a_local_change(entry, style))
    }
}

struct Strip<'s, 'w, 'a> {
    facts: &'s Facts<'w, 'a>,
    stripping: Stripping,
    removed: Vec<(FieldPath<'a>, Json<'a>)>,
}

impl<'a> Strip<'_, '_, 'a> {
    fn value(&mut self, path: &FieldPath<'a>, value: &Json<'a>) -> Option<Json<'a>> {
        if is_spared(path) {
            return Some(value.clone());
        }
        let owners = self.facts.owners(path);
        // In an object that the hub adopted, its creator owns all containers. The syncer still sends them, so they are
        // not stripped whole.
        let is_adopted_container = path.list().is_some_and(|list| CONTAINER_LISTS.contains(&list))
            && path.outward().nth(2).is_some_and(|pod| self.facts.schema.at(pod).is_pod_spec())
            && path.parent().is_some_and(|list| self.facts.are_only_local(&self.facts.owners(list)));
        let is_one_thing = !owners.are_split() || (path.list().is_some() && !is_adopted_container);
        if is_one_thing && self.goes(path, value) {
            self.removed.push((path.clone(), value.clone()));
            return None;
        }
        if owners.are_split() { self.parts(path, value) } else { Some(value.clone()) }
    }

    fn goes(&self, path: &FieldPath<'a>, value: &Json<'a>) -> bool {
        let facts = self.facts;
        let is_taken_over = |number: usize| facts.entries.get(number).is_some_and(|entry| entry.written.is_none());
        !facts.is_untracked()
            && facts.origin(path, Some(value)) == Origin::Local
            && match self.stripping {
                Stripping::AllThatIsLocal => true,
                Stripping::TakenOver => facts.owners(path).entries().any(is_taken_over),
            }
    }

    /// Strips inside a map or list. `None` if that leaves it empty.
    fn parts(&mut self, path: &FieldPath<'a>, value: &Json<'a>) -> Option<Json<'a>> {
        let rest = match value {
            Json::List(items) => {
                let key = self.facts.list_key(path, self.facts.schema.at(path), &[items]);
                let items = items.iter().enumerate();
                Json::List(items.filter_map(|(index, item)| self.value(&path.item(index, item, &key), item)).collect())
            }
            Json::Map(entries) => {
                let mut rest = Vec::new();
                for (key, child) in entries.iter() {
                    rest.extend(self.value(&path.key(key.clone()), child).map(|left| (key.clone(), left)));
                }
                Json::Map(rest.into())
            }
            other => other.clone(),
        };
        Some(rest).filter(|rest| !rest.is_empty() || value.is_empty())
    }
}

fn is_spared(path: &FieldPath<'_>) -> bool {
    let is_annotation = path.parent().is_some_and(|map| map.is(ANNOTATIONS));
    path.is_key_of_item() || path.is(&["status"]) || (is_annotation && is_bookkeeping(path.field()))
}
