//! `keep: Never`: gives fields the hub's value again, after all other rules and scripts have run.

use std::collections::HashSet;

use crate::object::digest::has_digest;
use crate::object::matching::Matching;
use crate::object::{Budget, Exhausted, FieldPath, Json, ListKey, Rest, Selection, Text};
use crate::retain::manifest::{Manifest, SyncKind};
use crate::retain::ownership::Facts;
use crate::retain::ownership::style::Style;
use crate::retain::rule::keep::Keep;
use crate::retain::rule::{Named, RuleId, guard};
use crate::schema::{Node, Shape, Side};

/// The rules with `keep: Never`, and those with `whole`, which say what is never split.
pub struct Forbidden<'r> {
    never: Vec<Named<'r>>,
    whole: Vec<Named<'r>>,
}

pub fn why(rule: &RuleId) -> String {
    match rule {
        RuleId::KeepAnnotation => "the keep annotation has Never for it".into(),
        _ => format!("{rule} has keep: Never for it"),
    }
}

impl<'r> Forbidden<'r> {
    pub fn by(rules: impl Iterator<Item = Named<'r>>) -> Self {
        let rules: Vec<_> = rules.filter(|named| named.rule.keep == Keep::Never || named.rule.whole).collect();
        let whole = rules.iter().filter(|named| named.rule.whole).cloned().collect();
        Self { never: rules.into_iter().filter(|named| named.rule.keep == Keep::Never).collect(), whole }
    }

    /// Each policy once.
    pub fn ids(&self) -> impl Iterator<Item = &RuleId> {
        self.never.chunk_by(|one, next| one.id == next.id).filter_map(|rules| Some(&rules.first()?.id))
    }

    /// The policy that forbids to keep this field of `object`, or its absence.
    pub fn rule_for<'a>(&self, path: &FieldPath<'a>, object: &Json<'a>) -> Option<&RuleId> {
        let forbids = |named: &&Named<'_>| {
            let select = || named.rule.path.select(object, object, &Budget::of(MAX_STEPS_TO_LOOK_UP));
            Rest::of([&named.rule.path], path).is_selected()
                && (path.find(object).is_none() || select().is_ok_and(|selection| selection.contains(path, object)))
        };
        self.never.iter().find(forbids).map(|named| &named.id)
    }

    /// `merged` with the hub's values at the paths of one policy.
    pub fn take_back<'a>(
        &self,
        id: &RuleId,
        [merged, written]: [&Json<'a>; 2],
        manifest: &Manifest<'a>,
        facts: &Facts<'_, 'a>,
        budget: &Budget,
    ) -> Result<Json<'a>, Exhausted> {
        let hub = &match &manifest.covered {
            Some(covered) => covered.clone(),
            // A takeover and the commands make up the syncer's next write, which carries nothing along.
            None if manifest.sync_kind == SyncKind::NoManifest => facts.schema.root().without_defaults(written),
            None => return Err(Exhausted),
        };
        let [mut in_merged, mut in_hub, mut whole] = <[Selection; 3]>::default();
        for Named { rule, .. } in self.never.iter().filter(|named| named.id == *id) {
            rule.path.add_to(&mut in_merged, merged, merged, budget)?;
            rule.path.add_to(&mut in_hub, hub, merged, budget)?;
        }
        self.whole.iter().try_for_each(|named| named.rule.path.add_to(&mut whole, merged, merged, budget))?;
        let side = |value, selection| Part { value: Some(value), selection: Some(selection) };
        let field =
            Field { merged: side(merged, &in_merged), hub: side(hub, &in_hub), written: Written::of(Some(written)) };
        let whole = |path: &FieldPath<'a>| whole.contains(path, merged);
        let walk = Walk { facts, manifest, id, is_kept_whole: &whole };
        Ok(walk.value(&FieldPath::default(), facts.schema.root(), field).unwrap_or_else(|| merged.clone()))
    }
}

const MAX_STEPS_TO_LOOK_UP: usize = 100_000;

/// One version's value, and what the paths select in it.
#[derive(Clone, Copy, Default)]
struct Part<'p, 'a> {
    value: Option<&'p Json<'a>>,
    selection: Option<&'p Selection>,
}

#[derive(Clone, Copy)]
struct Field<'f, 'a> {
    merged: Part<'f, 'a>,
    /// Without defaults.
    hub: Part<'f, 'a>,
    written: Written<'f, 'a>,
}

/// A value in the write, and the struct around it, on which its default may depend.
#[derive(Clone, Copy)]
struct Written<'w, 'a> {
    value: Option<&'w Json<'a>>,
    parent: Option<&'w Json<'a>>,
}

impl<'w, 'a> Written<'w, 'a> {
    fn of(value: Option<&'w Json<'a>>) -> Self {
        Self { value, parent: None }
    }

    fn entry(self, key: &str) -> Self {
        Self { value: self.value.and_then(|map| map.get(key)), parent: self.value }
    }
}

struct Walk<'k, 'w, 'a> {
    facts: &'k Facts<'w, 'a>,
    manifest: &'k Manifest<'a>,
    id: &'k RuleId,
    is_kept_whole: &'k dyn Fn(&FieldPath<'a>) -> bool,
}

impl<'a> Part<'_, 'a> {
    fn child(self, position: Option<usize>) -> Self {
        let value = position.and_then(|at| self.value?.child(at));
        Self { value, selection: position.and_then(|at| self.selection?.inside.get(&at)) }
    }

    fn entry(self, key: &str) -> Self {
        self.child(self.value.and_then(|map| map.position(key)))
    }

    fn is_selected(self) -> bool {
        self.selection.is_some_and(|selection| selection.itself || selection.all_children)
    }
}

impl<'a> Walk<'_, '_, 'a> {
    fn value(&self, path: &FieldPath<'a>, node: Node<'_>, field: Field<'_, 'a>) -> Option<Json<'a>> {
        let Field { merged, hub, written } = field;
        let is_guarded = *self.id == RuleId::KeepAnnotation && guard::is_beyond_the_annotation(path);
        if merged.selection.or(hub.selection).is_none() || is_guarded {
            return merged.value.cloned();
        }
        let hubs = || self.hubs(path, node, written, hub.value);
        let rest = match merged.value {
            _ if merged.is_selected() || hub.is_selected() => hubs(),
            Some(Json::List(_)) => Some(self.items(path, node, field)),
            // An item or a struct that was removed here stays away: a part of it would be what neither side meant.
            None if !node.is_absent_when_empty() => None,
            _ => self.entries(path, node, field),
        };
        let plain = |value: Option<&Json<'a>>| value.and_then(|value| node.normalized(value, None));
        if node.is_same(Side::Hub, plain(rest.as_ref()).as_ref(), plain(merged.value).as_ref()) {
            return merged.value.cloned();
        }
        let is_atomic = match node.shape() {
            Shape::Unknown => merged.value.is_some_and(Json::is_map) && self.facts.owners(path).are_atomic_at(path),
            shape => shape == Shape::Atomic,
        };
        if is_atomic || (self.is_kept_whole)(path) { hubs() } else { rest }
    }

    fn entries(&self, parent: &FieldPath<'a>, node: Node<'_>, field: Field<'_, 'a>) -> Option<Json<'a>> {
        let [merged, hub] = [field.merged, field.hub].map(|part| part.value.unwrap_or(&Json::Null));
        let child = |key: &str| Field {
            merged: field.merged.entry(key),
            hub: field.hub.entry(key),
            written: field.written.entry(key),
        };
        let mut edits = Vec::new();
        for (key, ours, _) in merged.beside(hub) {
            let value = self.value(&parent.key(key.clone()), node.field(key), child(key));
            if value.as_ref() == ours {
                continue;
            }
            let is_beside = |other: &&Text<'a>| {
                *other != key && node.unions().iter().any(|union| union.has(key) && union.has(other))
            };
            for other in merged.keys_with(hub).filter(is_beside) {
                let Field { hub, written, .. } = child(other);
                edits.push((
                    other.clone(),
                    self.hubs(&parent.key(other.clone()), node.field(other), written, hub.value),
                ));
            }
            edits.extend(node.alias().filter(|(_, of)| of == key).map(|(alias, _)| (alias.into(), value.clone())));
            edits.push((key.clone(), value));
        }
        if edits.is_empty() {
            field.merged.value.cloned()
        } else {
            Some(merged.edited(edits)).filter(|map| !map.is_empty() || field.written.value.is_some_and(Json::is_empty))
        }
    }

    fn items(&self, list: &FieldPath<'a>, node: Node<'_>, field: Field<'_, 'a>) -> Json<'a> {
        let [merged, hub, written] = [field.merged.value, field.hub.value, field.written.value].map(Json::items_of);
        let key = Some(self.facts.list_key(list, node, &[merged, hub, written]))
            .filter(|key| !differs_in_a_key(key, field.merged, hub) && !differs_in_a_key(key, field.hub, merged))
            .unwrap_or_default();
        let plain = Vec::from_iter(merged.iter().map(|item| node.item().without_defaults(item)));
        let mut matching = Matching::by_key(&key, &plain, hub);
        matching.equal();
        let mut in_hub = matching.finish();
        let Some(edited) = pair_edited(&key, field, &mut in_hub) else {
            return self.hubs(list, node, field.written, field.hub.value).unwrap_or(Json::List([].into()));
        };
        let mut result = Vec::new();
        for (index, ((item, written), &at)) in merged.iter().zip(key.partners(merged, written)).zip(&in_hub).enumerate()
        {
            let (path, ours, theirs) =
                (list.item(index, item, &key), field.merged.child(Some(index)), field.hub.child(at));
            result.extend(match at {
                _ if !path.is_keyless_item() => {
                    let rest = self.value(
                        &path,
                        node.item(),
                        Field { merged: ours, hub: theirs, written: Written::of(written) },
                    );
                    // A route that was added here is of no use without its destinations.
                    rest.filter(|rest| at.is_some() || node.shape() != Shape::Unknown || !has_emptied_list(item, rest))
                }
                Some(_) if edited.contains(&index) => theirs.value.cloned(),
                None if ours.selection.is_some() => None,
                _ => Some(item.clone()),
            });
        }
        let paired = HashSet::<_>::from_iter(in_hub.iter().flatten());
        let is_missing = |(at, _): &(usize, _)| field.hub.child(Some(*at)).is_selected() && !paired.contains(at);
        hub.iter()
            .enumerate()
            .filter(is_missing)
            .for_each(|(at, item)| result.insert(at.min(result.len()), item.clone()));
        Json::List(result.into())
    }

    /// The hub's value, with the defaults that the write has. A patch or an apply also has what is local, and lacks what
    /// was removed here.
    fn hubs(
        &self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        written: Written<'_, 'a>,
        hub: Option<&Json<'a>>,
    ) -> Option<Json<'a>> {
        let Some(value) = written.value else { return hub.filter(|hub| !has_digest(hub)).cloned() };
        // Helm 3 sends nothing for a field that it has not changed, so the hub's value may never have been seen.
        let is_unknown = self.facts.style == Style::Patch && self.manifest.unknown.contains(&path.fingerprint());
        let is_local = || self.facts.are_only_local(&self.facts.owners_in_write(path)) && !guard::is_no_content(path);
        match (value, hub) {
            _ if is_unknown || node.is_same(Side::Hub, node.normalized(value, written.parent).as_ref(), hub) => {
                Some(value.clone())
            }
            (Json::Map(_), None | Some(Json::Map(_))) if hub.is_some() || !is_local() => {
                let entries = value.beside(hub.unwrap_or(&Json::Null));
                let rest = entries.filter_map(|(key, _, hub)| {
                    Some((key.clone(), self.hubs(&path.key(key.clone()), node.field(key), written.entry(key), hub)?))
                });
                Some(Json::Map(rest.collect()))
            }
            (_, Some(hub)) => Some(if has_digest(hub) { value } else { hub }.clone()),
            // Nobody owns a CRD's default, or what another webhook adds.
            (_, None) => Some(value.clone()).filter(|_| !is_local()),
        }
    }
}

/// Whether a selected field is part of the key of an item that has no partner. Such a key cannot say which item is which.
fn differs_in_a_key<'a>(key: &ListKey, list: Part<'_, 'a>, other: &[Json<'a>]) -> bool {
    let items = Json::items_of(list.value);
    let mut singles =
        items.iter().zip(key.pair(items, other)).enumerate().filter(|(_, (_, partner))| partner.is_none());
    singles.any(|(at, (item, _))| {
        let rest = list.child(Some(at)).selection.and_then(|selection| selection.split(item).1);
        rest.is_some_and(|rest| !key.of(item).is_none() && !key.of(item).same(item, &rest))
    })
}

fn has_emptied_list<'a>(before: &Json<'a>, after: &Json<'a>) -> bool {
    (after.is_list() && after.is_empty() && !before.is_empty())
        || before.beside(after).any(|(_, before, after)| before.zip(after).is_some_and(|(b, a)| has_emptied_list(b, a)))
}

/// Pairs the items with no key that were edited here, and returns those that differ in a selected field. `None` if such
/// a field is missing, and nothing tells from which item: a Role's rule without its `resourceNames` grants more than
/// either side did.
fn pair_edited(key: &ListKey, field: Field<'_, '_>, in_hub: &mut [Option<usize>]) -> Option<HashSet<usize>> {
    let singles = |list: Part<'_, '_>, is_single: &dyn Fn(usize) -> bool| {
        let items =
            Json::items_of(list.value).iter().enumerate().filter(|(at, item)| is_single(*at) && key.of(item).is_none());
        Vec::from_iter(items.map(|(at, item)| {
            let (selected, rest) = list.child(Some(at)).selection.unwrap_or(&Selection::default()).split(item);
            Single { at, selected: Json::List(selected.into()).to_string(), rest: rest.map(|rest| rest.to_string()) }
        }))
    };
    let mut ours = singles(field.merged, &|at| in_hub.get(at) == Some(&None));
    let (mut edited, mut is_unaccounted) = (HashSet::new(), false);
    let paired = HashSet::<_>::from_iter(in_hub.iter().flatten().copied());
    for theirs in singles(field.hub, &|at| !paired.contains(&at)) {
        let same_rest = ours.iter().position(|ours| ours.rest.is_some() && ours.rest == theirs.rest);
        let same_fields = || ours.iter().position(|ours| ours.selected == theirs.selected && theirs.selected != "[]");
        let Some(found) = same_rest.or_else(same_fields).map(|position| ours.remove(position)) else {
            is_unaccounted |=
                theirs.rest.is_some() && (theirs.selected != "[]" || ours.iter().any(|ours| ours.selected != "[]"));
            continue;
        };
        in_hub.get_mut(found.at).into_iter().for_each(|partner| *partner = Some(theirs.at));
        edited.extend((found.selected != theirs.selected).then_some(found.at));
    }
    (!is_unaccounted || ours.is_empty()).then_some(edited)
}

/// An item with no partner, as the text of its selected fields and of all others.
struct Single {
    at: usize,
    selected: String,
    rest: Option<String>,
}
