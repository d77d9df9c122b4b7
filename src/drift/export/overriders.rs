//! An export as Karmada's overriders. They are a JSONPatch with no `test` and no `move`, which finds items by index.
//!
//! | Local change | Overrider | Why it stays exact |
//! |---|---|---|
//! | A field of an item | Sets it, by the item's index | The [mark](super::mark) says which item must be there. |
//! | A new last item | Appends it | It needs no index. |
//! | Another new item | Inserts it | The mark says which item must come before it. |
//! | A removed or moved item | Sets the whole list | It does not: it masks. |
//!
//! An item is never removed by its index. If the hub renamed `DEBUG` to `TRACE`, that would remove `TRACE`, and the
//! member would see nothing wrong in the result.

use super::mark::MarkStep;
use super::{ChangedField, Export, changed_fields, is_list_of_scalars};
use crate::object::digest::is_coarse;
use crate::object::{FieldPath, Json, pointer};
use crate::retain::ownership::Facts;
use crate::schema::{Node, Shape};

/// The mark has two copies of an edited item with no key, and all of an object's annotations must fit in 256 KiB.
const MAX_KEYLESS_ITEM_BYTES: usize = 4 << 10;

/// What one policy does, in order, and what its mark says of that.
#[derive(Default)]
pub struct Overriders<'a> {
    pub all: Vec<Overrider<'a>>,
    pub mark: Vec<MarkStep>,
}

pub struct Overrider<'a> {
    /// Its indexes are those of the hub's lists, once the earlier overriders have run.
    pub path: FieldPath<'a>,
    /// `None` removes a map's field.
    pub value: Option<Json<'a>>,
    pub is_appended: bool,
    pub masking: Option<Masking<'a>>,
}

/// The overrider sets or removes a whole map or list, and so hides whatever the hub puts there later.
pub struct Masking<'a> {
    pub cause: MaskingCause,
    /// What the hub has there now.
    pub hub_value: Option<Json<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaskingCause {
    HubLacksIt,
    /// All that the hub has in it was removed here. Once the hub removes that too, the map itself is gone, and an
    /// overrider for one of its fields would fail the Work.
    Emptied,
    /// An item was removed or moved here, or changed beyond recognition.
    ItemsDiffer,
    HubValueUnknown,
}

impl Overrider<'_> {
    pub fn pointer(&self) -> String {
        match self.path.parent().filter(|_| self.is_appended) {
            Some(list) => format!("{}/-", pointer(list)),
            None => pointer(&self.path).to_string(),
        }
    }
}

impl<'a> Export<'_, '_, 'a> {
    pub fn overriders(&self) -> Overriders<'a> {
        let mut walk = Walk { facts: self.facts, found: Overriders::default() };
        walk.fields(&FieldPath::default(), self.facts.schema.root(), &self.before, &self.after);
        walk.found
    }
}

struct Walk<'f, 's, 'a> {
    facts: &'f Facts<'s, 'a>,
    found: Overriders<'a>,
}

impl<'a> Walk<'_, '_, 'a> {
    fn fields(&mut self, path: &FieldPath<'a>, node: Node<'_>, old: &Json<'a>, new: &Json<'a>) {
        for ChangedField { key, old, new } in changed_fields(node, old, new) {
            // Nothing that the hub could put beside `value` or in another type of volume would be valid with ours.
            let is_a_choice = old.is_some() != new.is_some() && node.unions().iter().any(|union| union.has(&key));
            let (path, node) = (path.key(key.clone()), node.field(&key));
            let Err(cause) = self.parts(&path, node, old, new) else { continue };
            let sides = || old.into_iter().chain(new);
            let is_one_value = is_a_choice
                || matches!(node.shape(), Shape::Atomic | Shape::ValidOnlyWhole)
                || sides().any(is_list_of_scalars)
                || !sides().any(Json::is_container);
            if old.is_some_and(Json::is_container) {
                self.found.mark.push(MarkStep::Replaced(pointer(&path).to_string()));
            }
            let masking = (!is_one_value).then(|| Masking { cause, hub_value: old.cloned() });
            self.found.all.push(Overrider { path, value: new.cloned(), is_appended: false, masking });
        }
    }

    /// Overrides the parts of a map or list. It does nothing, and says why, if only the whole value will do.
    fn parts(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        old: Option<&Json<'a>>,
        new: Option<&Json<'a>>,
    ) -> Result<(), MaskingCause> {
        // The API server sends `resources: {}` for a container with none, and Karmada's overriders for labels and
        // annotations make the map that they need.
        let is_always_there = (node.shape() == Shape::AlwaysSent && !node.is_custom())
            || path.is(&["metadata"])
            || path.key("any").is_label_or_annotation();
        if is_always_there && old.is_none_or(Json::is_map) {
            self.fields(path, node, old.unwrap_or(&Json::Null), new.unwrap_or(&Json::Null));
            return Ok(());
        }
        // It drops an empty list or free map, so the hub has none of those.
        let is_dropped = |value: &Json<'a>| value.is_empty() && (value.is_list() || node.shape() == Shape::FreeMap);
        let old = old.filter(|old| **old != Json::Null && !is_dropped(old)).ok_or(MaskingCause::HubLacksIt)?;
        match (old, new.ok_or(MaskingCause::Emptied)?) {
            (Json::Map(entries), new @ Json::Map(_)) if node.shape() != Shape::Atomic => {
                if !entries.is_empty() && entries.iter().all(|(key, _)| new.get(key).is_none()) {
                    return Err(MaskingCause::Emptied);
                }
                self.fields(path, node, old, new);
                Ok(())
            }
            (Json::List(old), Json::List(new)) if old.iter().chain(new.iter()).all(Json::is_map) => {
                self.items(path, node, old, new).ok_or(MaskingCause::ItemsDiffer)
            }
            _ => Err(MaskingCause::HubValueUnknown),
        }
    }

    fn items(&mut self, list: &FieldPath<'a>, node: Node<'_>, old: &[Json<'a>], new: &[Json<'a>]) -> Option<()> {
        let key = self.facts.list_key(list, node, &[old, new]);
        let node = node.item();
        // The hub's items come from a baseline, which has no defaults.
        let [bare_old, bare_new] =
            [old, new].map(|items| Vec::from_iter(items.iter().map(|item| node.without_defaults(item))));
        let mut places = key.pair(&bare_old, &bare_new);
        for (index, hub_item) in bare_old.iter().enumerate() {
            let is_free = !places.contains(&Some(index));
            let place = places.get_mut(index)?;
            if place.is_none() && is_free && old.len() == new.len() {
                let here = bare_new.get(index)?;
                let is_keyless = |item| list.item(index, item, &key).is_keyless_item();
                let is_edited = is_keyless(hub_item) && is_keyless(here) && is_an_edit(hub_item, here, &bare_new);
                *place = is_edited.then_some(index);
            }
        }
        let places: Vec<usize> = places.into_iter().collect::<Option<_>>()?;
        if !places.is_sorted() || old.iter().any(is_coarse) {
            return None;
        }

        for (index, (hub_item, &place)) in old.iter().zip(&places).enumerate() {
            let (here, bare_hub_item) = (new.get(place)?, bare_old.get(index)?);
            if bare_new.get(place) != Some(bare_hub_item) {
                let path = list.item(index, here, &key);
                self.fields(&path, node, hub_item, here);
                self.found.mark.extend(MarkStep::item(&path, Some(bare_hub_item)));
            }
        }
        for (index, item) in new.iter().enumerate().filter(|(index, _)| places.binary_search(index).is_err()) {
            let is_appended = places.last().is_none_or(|last| *last < index);
            // Routes and init containers go by their order, so a new one must follow the item that it follows here.
            if let Some(previous) = index.checked_sub(1).filter(|_| !is_appended) {
                self.found.mark.extend(MarkStep::item(&list.item(previous, new.get(previous)?, &key), None));
            }
            let path = list.item(index, item, &key);
            let overrider = Overrider { path, value: Some(item.clone()), is_appended, masking: None };
            self.found.mark.push(MarkStep::Inserted(overrider.pointer()));
            self.found.all.push(overrider);
        }
        Some(())
    }
}

/// Whether the mark can tell that an edit of an item with no key hit that item. Some field must be left to know it by,
/// and its old value must be gone from the list.
fn is_an_edit<'a>(old: &Json<'a>, new: &Json<'a>, list: &[Json<'a>]) -> bool {
    old.beside(new).any(|(_, old, new)| old == new)
        && !list.contains(old)
        && old.bytes().max(new.bytes()) <= MAX_KEYLESS_ITEM_BYTES
}
