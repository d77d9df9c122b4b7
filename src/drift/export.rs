//! Local differences as a change to the hub's manifest, after which the hub sends what the cluster already has.

use super::differences::{Difference, HubValue};
use super::release::values::with_hub_values;
use crate::object::{Change, FieldPath, Json, Operation};
use crate::retain::evidence::{Evidence, StoredObject};
use crate::schema::{Node, Shape};

/// One object's differences, divided into those that are to be the hub's and those that stay local.
pub struct Export<'e, 's, 'a> {
    evidence: &'e Evidence<'s, 'a>,
    /// The hub's manifest, as far as the stored object tells.
    before: Json<'a>,
    after: Json<'a>,
}

impl<'e, 's, 'a> Export<'e, 's, 'a> {
    pub fn new(stored: &'e StoredObject<'s, 'a>, chosen: &[Difference<'a>], others: &[Difference<'a>]) -> Self {
        let evidence = &stored.evidence;
        // To set a field needs no old value, so one that is not known is taken for absent.
        let undone = |one: &Difference<'a>| match &one.hub {
            HubValue::Digest if one.local.is_none() => {
                Difference { hub: HubValue::Is(stand_in(&one.path)), ..one.clone() }
            }
            HubValue::Digest if one.path.list().is_none() => {
                Difference { hub: HubValue::Is(Json::Null), ..one.clone() }
            }
            HubValue::Unknown | HubValue::Digest => Difference { hub: HubValue::Absent, ..one.clone() },
            HubValue::Is(_) | HubValue::Absent => one.clone(),
        };
        let chosen: Vec<_> = chosen.iter().map(undone).collect();
        let others: Vec<_> = others.iter().map(undone).collect();
        let before = with_hub_values(evidence, &[&chosen[..], &others[..]].concat(), &[]);
        // To remove a list or map with its last part would also remove what the hub adds to it later.
        let emptied = |parent: &FieldPath<'a>| match parent.find(&before)? {
            Json::List(_) => Some(Json::List([].into())),
            _ => (evidence.facts.schema.at(parent).shape() == Shape::FreeMap).then(Json::empty_map),
        };
        let mut after = with_hub_values(evidence, &others, &chosen);
        for parent in chosen.iter().filter_map(|one| one.path.parent()) {
            if let Some(empty) = emptied(parent).filter(|_| parent.find(&after).is_none()) {
                after = parent.insert(&after, empty);
            }
        }
        Self { after, before, evidence }
    }

    /// As a JSONPatch with no moves, which Karmada's overrides lack. Its indexes are those of the hub's lists.
    pub fn changes(&self) -> Vec<Change<'a>> {
        let all = self.evidence.facts.diff(&FieldPath::default(), Some(&self.before), Some(&self.after));
        let reordered: Vec<_> =
            all.iter().filter(|change| change.is_move()).filter_map(|change| change.path.parent().cloned()).collect();
        let mut changes = Vec::<Change<'a>>::new();
        for change in all {
            let Some(list) =
                reordered.iter().filter(|list| change.path.is_inside(list)).min_by_key(|list| list.depth())
            else {
                changes.push(change);
                continue;
            };
            if let Some(whole) =
                list.find(&self.after).filter(|_| !changes.last().is_some_and(|last| last.path.is_inside(list)))
            {
                changes.push(Change { path: list.clone(), operation: Operation::Replace(whole.clone()), was: None });
            }
        }
        changes
    }

    /// As a strategic merge patch, which needs no indexes and so fits a manifest in Git.
    pub fn merge_patch(&self) -> Json<'a> {
        self.patch(&FieldPath::default(), self.evidence.facts.schema.root(), Some(&self.before), &self.after)
    }

    fn patch(&self, path: &FieldPath<'a>, node: Node<'_>, before: Option<&Json<'a>>, after: &Json<'a>) -> Json<'a> {
        match (before, after) {
            (Some(before @ Json::Map(_)), Json::Map(_)) => {
                let changed = before
                    .beside(after)
                    .filter(|(key, old, new)| old != new && node.alias().is_none_or(|(alias, _)| alias != *key));
                let entry = |(key, old, new): (&crate::object::Text<'a>, _, Option<&Json<'a>>)| {
                    (
                        key.clone(),
                        new.map_or(Json::Null, |new| self.patch(&path.key(key.clone()), node.field(key), old, new)),
                    )
                };
                Json::Map(changed.map(entry).collect())
            }
            (Some(Json::List(old)), Json::List(new))
                if !node.is_custom() && !self.evidence.facts.owners(path).are_atomic() =>
            {
                let key = self.evidence.facts.list_key(path, node, &[old, new]);
                if !key.is_total(&[old, new]) {
                    return node.without_defaults(after);
                }
                // Kustomize puts a patch's items first, so all are named to keep their order. Another order is a
                // rollout.
                let staying = new.iter().zip(key.partners(new, old)).enumerate().map(|(index, (item, earlier))| {
                    key.identify(&self.patch(&path.item(index, item, &key), node.item(), earlier, item), item)
                });
                let delete = Json::map(vec![("$patch".into(), Json::String("delete".into()))]);
                let removed = old.iter().zip(key.pair(old, new)).filter(|(_, now)| now.is_none());
                Json::List(staying.chain(removed.map(|(item, _)| key.identify(&delete, item))).collect())
            }
            _ => node.without_defaults(after),
        }
    }
}

/// For a value of the hub's that is only to be removed.
fn stand_in<'a>(path: &FieldPath<'a>) -> Json<'a> {
    match path.last_step() {
        Some(crate::object::Step::Item { item, .. }) => item.clone(),
        _ => Json::Bool(true),
    }
}
