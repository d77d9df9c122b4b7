//! How a stored object differs from a manifest that is known in full: a Work's, or a write that a hold stopped.

use super::differences::{Difference, HubValue};
use crate::object::{FieldPath, Json};
use crate::retain::evidence::StoredObject;
use crate::retain::ownership::Facts;
use crate::retain::ownership::style::Style;
use crate::retain::plan::builtin::revision;
use crate::retain::rule::decide::Origin;
use crate::retain::write::karmada;
use crate::retain::write::marks::is_bookkeeping;
use crate::schema::{Node, Shape, Side};

/// `known` are the object's differences as its baseline and owners tell them, which name the rules that keep them.
pub fn differences_from<'a>(
    stored: &StoredObject<'_, 'a>,
    manifest: &Json<'a>,
    known: &[Difference<'a>],
) -> Vec<Difference<'a>> {
    let (facts, object) = (&stored.evidence.facts, stored.object);
    let root = facts.schema.root();
    let mut comparison = Comparison { facts, known, found: Vec::new() };
    comparison.value(&FieldPath::default(), root, Some(&object.body), Some(manifest), [None, None]);
    comparison.found
}

struct Comparison<'c, 'w, 'a> {
    facts: &'c Facts<'w, 'a>,
    known: &'c [Difference<'a>],
    found: Vec<Difference<'a>>,
}

impl<'a> Comparison<'_, '_, 'a> {
    fn value(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        local: Option<&Json<'a>>,
        hub: Option<&Json<'a>>,
        parents: [Option<&Json<'a>>; 2],
    ) {
        // The API server drops these from a manifest.
        let hub = hub.filter(|hub| local.is_some() || !(**hub == Json::Null || (hub.is_list() && hub.is_empty())));
        if local == hub || is_no_difference(path) {
            return;
        }
        let both = [local, hub].map(|side| side.unwrap_or(&Json::Null));
        let are = |is: fn(&Json<'a>) -> bool| [local, hub].into_iter().flatten().all(is);
        let has_parts = local.is_some() && hub.is_some() && node.shape() != Shape::Atomic;
        if are(Json::is_map) && (has_parts || node.is_absent_when_empty()) {
            for (key, ours, theirs) in
                both[0].beside(both[1]).filter(|(key, ..)| node.alias().is_none_or(|(alias, _)| alias != *key))
            {
                self.value(&path.key(key.clone()), node.field(key), ours, theirs, [local, hub]);
            }
        } else if !(are(Json::is_list) && self.items(path, node, both[0].items(), both[1].items())) {
            let [our_parent, their_parent] = parents;
            let ours = local.and_then(|value| node.normalized(value, our_parent));
            let theirs = hub.and_then(|value| node.normalized(value, their_parent));
            if !node.is_same(Side::Observed, ours.as_ref(), theirs.as_ref()) {
                self.add(path, local, hub.cloned().or_else(|| node.default(their_parent)));
            }
        }
    }

    /// Returns whether the lists could be compared item by item.
    fn items(&mut self, path: &FieldPath<'a>, node: Node<'_>, local: &[Json<'a>], hub: &[Json<'a>]) -> bool {
        let key = self.facts.list_key(path, node, &[local, hub]);
        let partners = key.pair(local, hub);
        if !key.is_total(&[local, hub]) || !partners.iter().flatten().is_sorted() {
            return false;
        }
        for (index, (item, partner)) in local.iter().zip(partners).enumerate() {
            self.value(
                &path.item(index, item, &key),
                node.item(),
                Some(item),
                partner.and_then(|at| hub.get(at)),
                [None, None],
            );
        }
        for (index, (item, _)) in
            hub.iter().zip(key.pair(hub, local)).enumerate().filter(|(_, (_, here))| here.is_none())
        {
            self.add(&path.item(index, item, &key), None, Some(item.clone()));
        }
        true
    }

    fn add(&mut self, path: &FieldPath<'a>, local: Option<&Json<'a>>, hub: Option<Json<'a>>) {
        let facts @ Facts { write, .. } = self.facts;
        // Such as a Service's `clusterIP`, or a label that came with an adopted object.
        let is_filled_in = facts.origin(path, local) == Origin::Unowned;
        let is_adopted =
            karmada::copies_from_the_member(write.observed, path) && !facts.is_a_local_change(path, Style::Update);
        if hub.is_none() && (is_filled_in || is_adopted) {
            return;
        }
        let known = self.known.iter().find(|known| path.overlaps(&known.path));
        let author = facts.author(path).filter(|_| local.is_some());
        self.found.push(Difference {
            path: path.clone(),
            local: local.cloned(),
            hub: hub.as_ref().map_or(HubValue::Absent, HubValue::of),
            since: author.as_ref().and_then(|author| author.time),
            manager: author.map(|author| author.manager),
            rule: known.and_then(|known| known.rule.clone()),
            is_held_back: known.is_some_and(|known| known.is_held_back),
        });
    }
}

/// What the API server, Karmada, a controller or kube-retain notes on an object for itself.
fn is_no_difference(path: &FieldPath<'_>) -> bool {
    let key = path.field();
    match path.parent() {
        _ if path.is_label_or_annotation() => {
            is_bookkeeping(key) || karmada::is_own_key(key) || revision::COUNTERS.contains(&key)
        }
        Some(parent) if parent.is(&["metadata"]) => !matches!(key, "labels" | "annotations"),
        _ => path.depth() == 1 && matches!(key, "status" | "apiVersion" | "kind"),
    }
}
