//! Which of the hub's changes an override of a whole map or list hides.

use super::is_list_of_scalars;
use crate::object::digest::has_digest;
use crate::object::{Candidate, FieldPath, Json, ListKey};
use crate::schema::{Node, Shape};

/// Three versions of one field.
#[derive(Clone, Copy)]
pub struct Versions<'j, 'a> {
    /// The hub's when the override was made.
    pub hub_then: Option<&'j Json<'a>>,
    pub hub_now: Option<&'j Json<'a>>,
    pub overridden: Option<&'j Json<'a>>,
}

/// The fields that the hub has changed since, and that the override only carries along. A value that it was made to
/// override is none of those.
pub fn hidden_fields<'a>(path: &FieldPath<'a>, node: Node<'_>, versions: Versions<'_, 'a>) -> Vec<FieldPath<'a>> {
    let all = [versions.hub_then, versions.hub_now, versions.overridden];
    let bare = all.map(|value| value.map(|value| node.without_defaults(value)));
    let [then, now, ours] = bare.each_ref().map(Option::as_ref);
    let present = || [then, now, ours].into_iter().flatten();
    if now == then || now == ours {
        return Vec::new();
    }
    let mut found = Vec::new();
    if ours == then && path.list().is_some() {
        found.push(path.clone());
    } else if present().all(Json::is_map) && node.shape() != Shape::Atomic {
        for key in now.unwrap_or(&Json::Null).keys_with(then.unwrap_or(&Json::Null)) {
            let [hub_then, hub_now, overridden] = [then, now, ours].map(|map| map?.get(key));
            let versions = Versions { hub_then, hub_now, overridden };
            found.extend(hidden_fields(&path.key(key.clone()), node.field(key), versions));
        }
    } else if present().all(|list| list.is_list() && !is_list_of_scalars(list)) {
        let lists @ [then, now, _] = [then, now, ours].map(Json::items_of);
        let declared = node.list_key(|| None).map(Candidate::EvenIfAbsent);
        let key = ListKey::first_of(declared.into_iter().chain([Candidate::name()]), &lists);
        let gone = then.iter().enumerate().filter(|(_, item)| !now.iter().any(|other| key.of(item).same(item, other)));
        // An item with no key that was known only by a digest cannot be told from a new one.
        let is_comparable = |path: &FieldPath<'a>| !path.is_keyless_item() || !then.iter().any(has_digest);
        for (index, item) in now.iter().enumerate().chain(gone) {
            let [hub_then, hub_now, overridden] =
                lists.map(|list| list.iter().find(|other| key.of(item).same(item, other)));
            let path = path.item(index, item, &key);
            if is_comparable(&path) {
                found.extend(hidden_fields(&path, node.item(), Versions { hub_then, hub_now, overridden }));
            }
        }
    } else if ours == then {
        found.push(path.clone());
    }
    found
}
