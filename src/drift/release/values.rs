//! Puts the hub's values in the place of local ones.

use std::cmp::Reverse;

use crate::drift::differences::{Difference, HubValue};
use crate::object::{FieldPath, Json, ListKey, Object, SET_BY_THE_SERVER, Step};
use crate::retain::evidence::{Evidence, StoredObject};
use crate::retain::write::karmada;
use crate::schema::Shape;

/// The observed object with those of the hub's values that are known.
pub fn with_hub_values<'a>(
    evidence: &Evidence<'_, 'a>,
    chosen: &[Difference<'a>],
    others: &[Difference<'a>],
) -> Json<'a> {
    let mut chosen: Vec<_> = chosen.iter().collect();
    chosen.sort_by_key(|one| (Reverse(one.path.depth()), EditOrder::of(one)));
    let mut body = evidence.facts.write.observed.body.clone();
    for one in chosen {
        body = match &one.hub {
            HubValue::Is(value) if one.local.is_none() => {
                behind_its_neighbour(&one.path, &body, evidence).insert(&body, value.clone())
            }
            HubValue::Is(value) => one.path.replace(&body, value.clone()).unwrap_or(body),
            HubValue::Absent => without(&one.path, &body, evidence, others),
            HubValue::Digest | HubValue::Unknown => body,
        };
    }
    body
}

/// Where an item that was removed here goes back: behind the nearest one that the hub has before it.
fn behind_its_neighbour<'a>(path: &FieldPath<'a>, body: &Json<'a>, evidence: &Evidence<'_, 'a>) -> FieldPath<'a> {
    let (Some(list), Some(Step::Item { index, item, key })) = (path.parent(), path.last_step()) else {
        return path.clone();
    };
    let Some(hub_list) = evidence.baseline.as_ref().and_then(|baseline| list.find(&baseline.hub)) else {
        return path.clone();
    };
    let node = evidence.facts.schema.at(path);
    let present: Vec<_> = Json::items_of(list.find(body)).iter().map(|one| node.without_defaults(one)).collect();
    let neighbour = key.pair(hub_list.items(), &present).into_iter().take(*index).flatten().last();
    list.item(neighbour.map_or(0, |position| position + 1), item, &ListKey::Shared(key.clone()))
}

/// An item with no key is known by its position, so the changes to one list are made in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum EditOrder {
    InPlace,
    Removal(Reverse<usize>),
    Insertion(usize),
}

impl EditOrder {
    fn of(difference: &Difference<'_>) -> Self {
        match difference.path.last_step() {
            Some(Step::Item { index, .. }) if difference.local.is_none() => Self::Insertion(*index),
            Some(Step::Item { index, .. }) if difference.hub == HubValue::Absent => Self::Removal(Reverse(*index)),
            _ => Self::InPlace,
        }
    }
}

/// Removes a field, and what was only there to hold it: an emptied map, or a probe with nothing but its defaults.
fn without<'a>(
    path: &FieldPath<'a>,
    body: &Json<'a>,
    evidence: &Evidence<'_, 'a>,
    others: &[Difference<'a>],
) -> Json<'a> {
    let facts = &evidence.facts;
    let is_the_hubs = |parent: &FieldPath<'a>| {
        evidence.baseline.as_ref().is_some_and(|baseline| parent.find(&baseline.hub).is_some())
            || facts.is_syncer_among(&facts.owners(parent))
    };
    let mut body = path.remove(body);
    for parent in path.outward().skip(1).take_while(|parent| parent.list().is_none() && !is_the_hubs(parent)) {
        let is_a_remnant = evidence.facts.schema.at(parent).shape() == Shape::ValidOnlyWhole
            && !others.iter().any(|one| one.path.is_inside(parent));
        if is_a_remnant || parent.find(&body).is_some_and(Json::is_empty) {
            body = parent.remove(&body);
        }
    }
    body
}

/// The manifest that the syncer last wrote, as far as the stored object tells. Where the hub's value is not known,
/// it lacks a field that a rule keeps, and has the local value of any other.
pub fn last_write_of_the_syncer<'a>(stored: &StoredObject<'_, 'a>, differences: &[Difference<'a>]) -> Object<'a> {
    let StoredObject { object, evidence } = stored;
    let as_written = |one: &Difference<'a>| {
        let hub = match &one.hub {
            _ if karmada::copies_from_the_member(object, &one.path) => return None,
            HubValue::Unknown if one.rule.is_some() => HubValue::Absent,
            HubValue::Digest => HubValue::Is(one.path.find(&evidence.baseline.as_ref()?.hub)?.clone()),
            other => other.clone(),
        };
        Some(Difference { hub, ..one.clone() })
    };
    let undone: Vec<_> = differences.iter().filter_map(as_written).collect();
    let mut body = with_hub_values(evidence, &undone, &[]).with(&["status"], None);
    for &field in SET_BY_THE_SERVER {
        body = body.with(&["metadata", field], None);
    }
    Object { body, managed_fields: None }
}
