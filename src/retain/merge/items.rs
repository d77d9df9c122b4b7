//! Merges a list item by item.

use std::collections::BTreeMap;

use super::claim::{Claim, Positions};
use super::draft::GaveWay;
use super::pairing::{Identity, Pairing};
use super::{Field, Merged, Versions, Walk};
use crate::object::{Json, ListKey, Rest, lists};
use crate::retain::rule::Rule;
use crate::retain::rule::decide::{self, Decision, HubChange, Leaf, Origin, Reason};
use crate::schema::Shape;

const NO_SUCH_KEY: &str = "the hub has removed its item, or has it under another key";
const NO_PARTNER: &str =
    "nothing tells which of the hub's items this is. An itemKey with fields that the item has would";

/// How the result differs from the written list.
#[derive(Default)]
struct Edits<'a> {
    /// By position in the written list. `None` keeps the item out.
    in_place: BTreeMap<usize, Option<Json<'a>>>,
    /// The positions of the observed items that the write lacks, and that stay.
    returning: Vec<usize>,
}

/// Items that were edited here, so that they look new, and the places in the written list of those that they replaced.
struct Edited {
    observed: Vec<usize>,
    places: Vec<usize>,
}

impl<'a> Walk<'_, '_, 'a> {
    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.merge.enforced.iter().chain(self.selected.iter().flat_map(|selected| &selected.rules)).copied()
    }

    pub(super) fn list_key(&self, field: &Field<'_, 'a>) -> ListKey {
        self.merge.facts.list_key_under(self.rules(), &field.path, field.node, &field.values.items())
    }

    pub(super) fn list(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let Versions { written, observed, base } = field.values;
        let needs_base = claims.iter().any(|claim| claim.rule().asks_who_changed());
        // A baseline has no defaults. But if the hub sends no `metrics`, an autoscaler's default CPU metric is the
        // hub's item.
        let default = field.node.default(field.parents.written).filter(Json::is_list);
        let default = default.as_ref().filter(|_| field.in_baseline().is_covered() && field.parents.written.is_some());
        let base = base.or(default).filter(|base| base.is_list() && needs_base);
        let field = &Field { values: Versions { written: written.or(default), observed, base }, ..field.clone() };

        let key = self.list_key(field);
        let has_keyless = !key.is_total(&field.values.items());
        let paths = (has_keyless && !field.node.has_atomic_items())
            .then(|| Rest::of(self.rules().map(|rule| &rule.path), &field.path))
            .filter(|paths| paths.inside_items().is_reached());
        let are_fields_named = paths.is_some();
        let is_only_the_syncers = has_keyless && self.is_only_the_syncers(field);
        let pairing =
            Identity { key: &key, item: field.node.item(), paths, is_only_the_syncers }.pair(field.values.items());
        let findings_before = (self.findings.kept.len(), self.findings.gave_way.len());
        let mut edits = self.items(field, &key, are_fields_named, &pairing, claims);

        let (taking, others): (Vec<_>, Vec<_>) = claims.iter().partition(|claim| self.takes_items(claim, field));
        let edited = edited_here(field, &key, &pairing, &edits, &taking);
        let may_conflict = !taking.is_empty() && (has_keyless || self.is_unkeyed_in_its_crd(field));
        if may_conflict && self.is_conflict(field, &key, &pairing, &edits, &edited, &taking) {
            self.findings.kept.truncate(findings_before.0);
            self.findings.gave_way.truncate(findings_before.1);
            if taking.iter().any(|claim| self.decide_to_keep(claim, field)) {
                return Merged::Instead(observed.cloned());
            }
            return if others.is_empty() { Merged::AsWritten } else { self.list(field, &others) };
        }

        let is_first_change = self.findings.kept.len() == findings_before.0;
        let keeps_order = self.keeps_order(field, &pairing, &taking, is_first_change);
        if edits.in_place.is_empty() && edits.returning.is_empty() && !keeps_order {
            return Merged::AsWritten;
        }
        let [written, observed, _] = field.values.items();
        let item_at = |(at, item): (usize, &Json<'a>)| edits.in_place.remove(&at).unwrap_or(Some(item.clone()));
        let mut places: Vec<_> = written.iter().enumerate().map(item_at).map(Vec::from_iter).collect();
        let mut partners = pairing.in_write;
        for &at in edited.iter().flat_map(|edited| &edited.places) {
            places.get_mut(at).into_iter().for_each(Vec::clear);
        }
        if keeps_order {
            lists::reorder(&mut places, &mut partners);
        }
        for Edited { observed: positions, places: vacated } in edited.into_iter().filter(|_| !keeps_order) {
            for (position, &at) in positions.into_iter().zip(vacated.iter().chain(vacated.last().into_iter().cycle())) {
                places.get_mut(at).into_iter().for_each(|place| place.extend(observed.get(position).cloned()));
                partners.get_mut(position).into_iter().for_each(|partner| *partner = Some(at));
            }
        }
        edits.returning.retain(|&position| partners.get(position) == Some(&None));
        let mut merged = lists::put_back(places, observed, &partners, &edits.returning);
        self.merge.facts.schema.put_catch_all_last(&field.path, &mut merged, [written, observed]);
        field.values.instead(Json::List(merged.into()))
    }

    /// Whether only our table or an `itemKey` tells the items apart. Such a list, like routes, may mean much when empty.
    fn is_unkeyed_in_its_crd(&self, list: &Field<'_, 'a>) -> bool {
        let facts = self.merge.facts;
        list.node.shape() == Shape::Unknown
            && (facts.schema.known_keys(&list.path).next().is_some()
                || facts.lasting_key(&list.path, list.node, &list.values.items()).is_none())
    }

    /// Whether the syncer alone owns the list. If it differs from the baseline then, another webhook has changed it.
    fn is_only_the_syncers(&self, field: &Field<'_, 'a>) -> bool {
        self.merge.facts.origin_of_change(&field.path, field.values.observed, true) == Origin::Hub
    }

    fn items(
        &mut self,
        list: &Field<'_, 'a>,
        key: &ListKey,
        are_fields_named: bool,
        pairing: &Pairing,
        claims: &[Claim<'_>],
    ) -> Edits<'a> {
        let merge = self.merge;
        let child = |index: usize, item: &Json<'a>, at: Positions| {
            let path = list.path.item(index, item, key);
            let claims = Claim::on_child(claims, &path, at).into_iter();
            let claims: Vec<_> =
                claims.map(|claim| if list.node.has_atomic_items() { claim.widened() } else { claim }).collect();
            let is_one_value = path.is_keyless_item() && !are_fields_named;
            (Field { is_one_value, ..merge.child(list, path, at) }, claims)
        };
        let [written, observed, _] = list.values.items();
        let keyless = |(item, _): &(&Json<'a>, _)| key.of(item).is_none();
        let has_unpaired_keyless = are_fields_named
            && observed.iter().zip(&pairing.in_write).filter(keyless).flat_map(|(_, at)| at).count()
                < written.iter().filter(|item| key.of(item).is_none()).count();
        let mut edits = Edits::default();
        for (index, ((item, &partner), &base)) in
            observed.iter().zip(&pairing.in_write).zip(&pairing.in_base).enumerate()
        {
            let at = Positions { observed: Some(index), written: partner, base };
            if at.within(list.values).written == Some(item) {
                continue;
            }
            let (field, claims) = child(index, item, at);
            match partner {
                _ if claims.is_empty() => {}
                Some(position) => {
                    if let Merged::Instead(merged) = self.value(&field, &claims) {
                        edits.in_place.insert(position, merged);
                    }
                }
                None if self.keeps_whole_item(&field, &claims) => edits.returning.push(index),
                None => self.report_lost(list, &field, has_unpaired_keyless && field.path.is_keyless_item(), &claims),
            }
        }
        for (base, written) in pairing.missing_here() {
            let Some((position, item)) = written.and_then(|at| Some((at, list.values.written?.child(at)?))) else {
                continue;
            };
            let (field, claims) = child(position, item, Positions { written, observed: None, base: Some(base) });
            if self.keeps_whole_item(&field, &claims) {
                edits.in_place.insert(position, None);
            }
        }
        edits
    }

    /// Reports the local changes in an item that goes. An atomic list has one owner, so `managedFields` cannot show
    /// that loss later. `may_be_there` is set if the hub may only have changed the item.
    fn report_lost(&mut self, list: &Field<'_, 'a>, item: &Field<'_, 'a>, may_be_there: bool, claims: &[Claim<'_>]) {
        let is_seen_later = self.merge.facts.owners(&list.path).are_split() || !self.carries_a_manifest();
        if is_seen_later || self.is_only_the_syncers(list) || claims.iter().all(|claim| claim.id().is_builtin()) {
            return;
        }
        if item.values.base.is_some() {
            let kept_before = self.findings.kept.len();
            self.value(
                &Field { values: Versions { written: item.values.base, ..item.values }, ..item.clone() },
                claims,
            );
            self.give_way(kept_before, if may_be_there { NO_PARTNER } else { NO_SUCH_KEY });
        } else if may_be_there {
            self.findings.gave_way.push(GaveWay { path: item.path.clone(), why: NO_PARTNER.into() });
        }
    }

    /// Decides on an item that only one side has. A rule for `containers[*].image` does not bring a container back.
    fn keeps_whole_item(&mut self, item: &Field<'_, 'a>, claims: &[Claim<'_>]) -> bool {
        for claim in claims {
            if claim.selects_itself() && self.decide_to_keep(claim, item) {
                return true;
            } else if !claim.selects_itself() && item.values.written.is_none() {
                self.findings.let_land(claim.id(), Some(&item.path), Reason::ItemRemoved);
            }
        }
        false
    }

    /// Whether a rule adds and removes whole items by what the baseline has.
    fn takes_items(&self, claim: &Claim<'_>, list: &Field<'_, 'a>) -> bool {
        let takes_some = !claim.names_fields_of_items() || list.node.has_atomic_items();
        claim.rule().asks_who_changed() && list.in_baseline().is_covered() && (claim.selects_all_of_it() || takes_some)
    }

    /// With no key, a changed item looks like one removal and one addition. If the hub has changed or removed that item
    /// too, nobody can know what was meant.
    fn is_conflict(
        &self,
        list: &Field<'_, 'a>,
        key: &ListKey,
        pairing: &Pairing,
        edits: &Edits<'a>,
        edited: &[Edited],
        claims: &[Claim<'_>],
    ) -> bool {
        let [written, observed, base] = list.values.items();
        let is_keyless = |items: &[Json<'a>], at: usize| {
            items.get(at).is_some_and(|item| item.is_container() && key.of(item).is_none())
        };
        let is_covered = |at: usize| {
            claims.iter().any(|claim| claim.selects_itself() || claim.base.is_some_and(|list| list.child(at).is_some()))
        };
        let is_changed_on_the_hub = |earlier: usize, now: Option<usize>| {
            let now = now.and_then(|at| written.get(at)).map(|item| list.node.item().without_defaults(item));
            now.as_ref() != base.get(earlier)
        };
        // If another webhook rewrote the hub's item, keeping it as a local one would add one more copy at every sync.
        let is_rewritten = self.is_only_the_syncers(list);
        let is_gone = |(earlier, now)| is_covered(earlier) && (is_rewritten || is_changed_on_the_hub(earlier, now));
        let has_own_item = edits.returning.iter().any(|&at| is_keyless(observed, at));
        // If three items here replace two between which the hub has put a new one, nothing tells where that goes. Among
        // RBAC's or a NetworkPolicy's rules, it does not matter.
        let has_no_place = |Edited { observed: own, places }: &Edited| {
            !list.node.has_atomic_items()
                && own.len() != places.len()
                && !places.is_sorted_by(|one, next| one + 1 == *next)
                && own.iter().any(|&at| is_keyless(observed, at))
        };
        let is_emptied = edits.returning.is_empty()
            && edits.in_place.values().filter(|item| item.is_none()).count() == written.len();
        (has_own_item && pairing.missing_here().any(is_gone))
            || edited.iter().any(has_no_place)
            // If each side removed another of a NetworkPolicy's peers, the empty list would admit everyone.
            || (is_emptied && !written.is_empty() && !observed.is_empty())
    }

    /// Whether the items were reordered here, and stay so. The order is reported only if nothing else in the list is
    /// kept.
    fn keeps_order(
        &mut self,
        list: &Field<'_, 'a>,
        pairing: &Pairing,
        claims: &[Claim<'_>],
        is_reported: bool,
    ) -> bool {
        let is_as_written = pairing.in_write.iter().flatten().is_sorted();
        if is_as_written || pairing.in_base.iter().flatten().is_sorted() {
            return false;
        }
        let facts = self.merge.facts;
        let is_atomic = facts.owners(&list.path).are_atomic();
        let origin = if is_atomic && self.is_only_the_syncers(list) { Origin::Hub } else { Origin::Local };
        let is_reordered_on_the_hub = !pairing.base_in_write.iter().flatten().is_sorted();
        let hub_change = if is_reordered_on_the_hub { HubChange::Changed } else { HubChange::Same };
        let is_its_managers = |claim: &&Claim<'_>| {
            claim.rule().managers.as_ref().is_none_or(|managers| is_atomic && facts.is_set_by(managers, &list.path))
        };
        let decisions =
            claims.iter().filter(|claim| claim.selects_all_of_it()).filter(is_its_managers).filter_map(|claim| {
                Some((
                    claim,
                    decide::by_origin(
                        claim.rule().keep.on_conflict()?,
                        &Leaf { origin, hub_change, is_displaced: true },
                    ),
                ))
            });
        let Some((claim, decision)) = { decisions }.find(|(_, decision)| !matches!(decision, Decision::Land(_))) else {
            return false;
        };
        if is_reported || decision == Decision::HoldBack {
            self.note(claim, list, decision, Some(origin));
        }
        true
    }
}

/// Routes and filters go by first match, so an edited item must not fall behind one that the hub has put before it.
fn edited_here(
    list: &Field<'_, '_>,
    key: &ListKey,
    pairing: &Pairing,
    edits: &Edits<'_>,
    claims: &[Claim<'_>],
) -> Vec<Edited> {
    let [_, observed, base] = list.values.items();
    // `Always` keeps no removal. But for a `fieldManager` it must not keep an edited item beside the hub's version.
    let replaces =
        !key.is_total(&list.values.items()) && claims.iter().any(|claim| claim.rule().keep.on_conflict().is_none());
    let may_be_edited = |at: &usize| {
        observed.get(*at).is_some_and(|item| item.is_container() && (list.node.is_custom() || key.of(item).is_none()))
    };
    let is_vacated = |at: &usize| replaces || edits.in_place.get(at) == Some(&None);
    let runs = if edits.returning.is_empty() { Vec::new() } else { lists::replacements(&pairing.in_base, base.len()) };
    let edited = runs.into_iter().map(|lists::Replacement { new, old }| Edited {
        observed: new.filter(|at| edits.returning.binary_search(at).is_ok()).collect(),
        places: old.filter_map(|at| *pairing.base_in_write.get(at)?).filter(is_vacated).collect(),
    });
    edited.filter(|edited| edited.observed.iter().any(may_be_edited) && !edited.places.is_empty()).collect()
}
