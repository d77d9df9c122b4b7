//! Removals that a server-side apply does not show.
//!
//! An apply removes a field that its manifest no longer has only if nobody else owns it. Once someone here has touched
//! the field, the write carries it along, as if the hub had not moved. So it is taken out before the rules decide.

use crate::object::{Budget, Exhausted, Json, ListKey, Place, Selection, quirks};
use crate::retain::baseline::Applied;
use crate::retain::evidence::Evidence;
use crate::retain::plan::Plan;
use crate::retain::rule::Named;

pub fn without_withdrawn<'a>(
    written: &Json<'a>,
    covering: &[Named<'_>],
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
) -> Json<'a> {
    let (Some(baseline), Some(earlier)) = (&evidence.baseline, evidence.earlier_apply()) else {
        return written.clone();
    };
    // Only where a rule is going to decide on every leaf.
    let decides = |named: &&Named<'_>| {
        named.rule.keep.is_three_way()
            && named.rule.managers.is_none()
            && !plan.annotations.skips(&named.id)
            && baseline.covers(named.rule)
    };
    let mut selection = Selection::default();
    let select = |budget: &Budget| {
        covering
            .iter()
            .filter(decides)
            .try_for_each(|named| named.rule.path.add_to(&mut selection, 0, written, written, budget))
    };
    match plan.effort.spend_on(select) {
        Ok(()) => Search { evidence, earlier }.parts(&Place::default(), written, &baseline.hub, &selection),
        Err(Exhausted) => written.clone(),
    }
}

struct Search<'s, 'w, 'a> {
    evidence: &'s Evidence<'w, 'a>,
    earlier: &'s Applied,
}

impl<'a> Search<'_, '_, 'a> {
    fn value(&self, place: &Place<'a>, written: &Json<'a>, base: &Json<'a>, selection: &Selection) -> Option<Json<'a>> {
        let ownership = &self.evidence.ownership;
        let owners = ownership.in_the_write(place);
        // The API server fills each of two synonyms in from the other, so they stay or go together.
        let holder = place.parent().unwrap_or(place);
        let mut synonyms = quirks::synonyms(holder.name(), place.field())
            .iter()
            .map(|name| ownership.in_the_write(&holder.key(*name)));
        let is_the_syncers =
            ownership.include_the_syncer(&owners) || synonyms.any(|owners| ownership.include_the_syncer(&owners));
        if place.is_key_of_item() || (is_the_syncers && owners.are_of_a_whole()) {
            return Some(written.clone());
        }
        let is_atomic_list = written.is_list() && !owners.are_split();
        let is_one_thing =
            !written.is_container() || is_atomic_list || place.list().is_some() || place.is_invalid_in_part();
        if is_one_thing && selection.itself && !is_the_syncers && self.was_in_the_manifest(place, base) {
            return None;
        }
        Some(self.parts(place, written, base, selection))
            .filter(|rest| !rest.is_empty() || written.is_empty() || is_the_syncers)
    }

    fn parts(&self, place: &Place<'a>, written: &Json<'a>, base: &Json<'a>, selection: &Selection) -> Json<'a> {
        let inside = |position: usize| if selection.itself { Some(selection) } else { selection.inside.get(&position) };
        match written {
            Json::Map(entries) => {
                let mut rest = Vec::new();
                for (position, (key, child)) in entries.iter().enumerate() {
                    let left = match (base.get(key), inside(position)) {
                        (Some(base), Some(inner)) => self.value(&place.key(key.clone()), child, base, inner),
                        _ => Some(child.clone()),
                    };
                    rest.extend(left.map(|left| (key.clone(), left)));
                }
                Json::Map(rest.into())
            }
            Json::List(items) => {
                let declared = || self.evidence.ownership.list_key(place);
                let key = ListKey::of(place.field(), &[items, base.items()], declared);
                let mut rest = Vec::new();
                for (index, (item, base)) in items.iter().zip(key.partners(items, base.items())).enumerate() {
                    rest.extend(match (base, inside(index)) {
                        (Some(base), Some(inner)) => self.value(&place.item(index, item, &key), item, base, inner),
                        _ => Some(item.clone()),
                    });
                }
                Json::List(rest.into())
            }
            leaf => leaf.clone(),
        }
    }

    fn was_in_the_manifest(&self, place: &Place<'a>, base: &Json<'a>) -> bool {
        match base {
            _ if self.earlier.is_default(place) => false,
            Json::Map(entries) if !entries.is_empty() => {
                entries.iter().any(|(key, child)| self.was_in_the_manifest(&place.key(key.clone()), child))
            }
            Json::List(items) if items.iter().all(Json::is_map) => {
                let key = ListKey::of(place.field(), &[items], || self.evidence.ownership.list_key(place));
                items
                    .iter()
                    .enumerate()
                    .any(|(index, item)| self.was_in_the_manifest(&place.item(index, item, &key), item))
            }
            _ => true,
        }
    }
}
