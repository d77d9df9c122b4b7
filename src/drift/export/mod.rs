//! Local differences as a change to the hub's manifest, after which the hub sends what the cluster already has.

pub mod hidden;
pub mod kustomize;
pub mod mark;
pub mod overriders;

use super::differences::{Difference, HubValue};
use super::release::values::with_hub_values;
use crate::managed_fields::entries::Entry;
use crate::object::digest::UNKNOWN_DIGEST;
use crate::object::lists::reorder;
use crate::object::{FieldPath, Json, Step, Text};
use crate::retain::evidence::{Evidence, StoredObject};
use crate::retain::ownership::Facts;
use crate::schema::{Node, Union};

/// The key of the stand-in for an item of the hub's whose other fields are not known.
const UNKNOWN_FIELDS: &str = "$digest";

/// One object's differences, divided into those that are to be the hub's and those that stay local.
pub struct Export<'e, 's, 'a> {
    facts: &'e Facts<'s, 'a>,
    /// The hub's manifest, as far as the stored object tells. A digest stands for each value that is not known.
    before: Json<'a>,
    /// The same with the chosen local values.
    after: Json<'a>,
}

impl<'e, 's, 'a> Export<'e, 's, 'a> {
    pub fn new(stored: &'e StoredObject<'s, 'a>, chosen: &[Difference<'a>], others: &[Difference<'a>]) -> Self {
        let evidence = &stored.evidence;
        let chosen: Vec<_> = chosen.iter().map(with_stand_in).collect();
        let others: Vec<_> = others.iter().map(with_stand_in).collect();
        let before = with_hub_values(evidence, &[&chosen[..], &others[..]].concat(), &[]);
        let items = chosen.iter().flat_map(|one| one.path.outward());
        let before = items.fold(before, |body, item| in_the_hubs_order(item, &body, evidence).unwrap_or(body));
        Self { facts: &evidence.facts, before, after: with_hub_values(evidence, &others, &chosen) }
    }

    /// The version in which the syncer last wrote the object.
    pub fn syncers_api_version(&self) -> &'s str {
        let object = self.facts.write.observed;
        let is_the_syncers =
            |(number, entry): &(usize, &Entry<'_, '_>)| self.facts.is_syncer(*number) && entry.subresource().is_empty();
        let entries = self.facts.entries.iter().enumerate().filter(is_the_syncers).map(|(_, entry)| entry);
        let latest = entries.max_by_key(|entry| entry.observed_time());
        latest.and_then(|entry| entry.observed?.str_at(&["apiVersion"])).unwrap_or(object.api_version())
    }
}

/// The manifest with the list around `item` in the baseline's order, if that is another. Items that were also moved here
/// differ only in their fields, and an override needs the hub's indexes.
fn in_the_hubs_order<'a>(item: &FieldPath<'a>, body: &Json<'a>, evidence: &Evidence<'_, 'a>) -> Option<Json<'a>> {
    let (list, Step::Item { key, .. }) = (item.parent()?, item.last_step()?) else { return None };
    let (hub_items, items) = (list.find(&evidence.baseline.as_ref()?.hub)?.items(), list.find(body)?.items());
    let node = evidence.facts.schema.at(item);
    let mut places = key.pair(hub_items, &Vec::from_iter(items.iter().map(|item| node.without_defaults(item))));
    if places.iter().flatten().is_sorted() {
        return None;
    }
    let mut items = Vec::from_iter(items.iter().map(|item| vec![item.clone()]));
    reorder(&mut items, &mut places);
    list.replace(body, Json::List(items.into_iter().flatten().collect()))
}

/// To set or remove a field needs no old value, so something stands in for one that is not known.
fn with_stand_in<'a>(difference: &Difference<'a>) -> Difference<'a> {
    let digest = Json::String(UNKNOWN_DIGEST.into());
    let hub = match (&difference.hub, difference.path.last_step()) {
        (HubValue::Digest, Some(Step::Item { item, key, .. })) => {
            HubValue::Is(key.identify(&Json::map(vec![(UNKNOWN_FIELDS.into(), digest)]), item))
        }
        (HubValue::Digest, _) => HubValue::Is(digest),
        (HubValue::Unknown, _) => HubValue::Absent,
        (known, _) => known.clone(),
    };
    Difference { hub, ..difference.clone() }
}

/// One field of a map that an export sets or, with no new value, removes.
struct ChangedField<'j, 'a> {
    key: Text<'a>,
    old: Option<&'j Json<'a>>,
    new: Option<&'j Json<'a>>,
}

fn changed_fields<'j, 'a>(node: Node<'_>, before: &'j Json<'a>, after: &'j Json<'a>) -> Vec<ChangedField<'j, 'a>> {
    let changed = before
        .beside(after)
        .filter(|(key, old, new)| old != new && node.alias().is_none_or(|(alias, _)| alias != *key));
    let changed = changed.map(|(key, old, new)| ChangedField { key: key.clone(), old, new });
    // A baseline has no defaults, but the hub's manifest may. Its `rollingUpdate` must go when the type becomes `Recreate`.
    let ruled_out = node.unions().iter().filter_map(|union| match *union {
        Union::Discriminated { member, .. }
            if node.field(member).is_absent_when_empty()
                && union.differs(node, before, after)
                && before.get(member).or(after.get(member)).is_none() =>
        {
            Some(ChangedField { key: member.into(), old: None, new: None })
        }
        _ => None,
    });
    changed.chain(ruled_out).collect()
}

/// Whether this is a list such as `args`, whose items have no identity but their value.
fn is_list_of_scalars(value: &Json<'_>) -> bool {
    value.items().iter().any(|item| !item.is_container())
}
