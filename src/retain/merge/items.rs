//! Merges a list item by item.

use std::collections::BTreeMap;

use super::claim::{Claim, Positions};
use super::pairing::{Identity, Pairing};
use super::{Field, Merged, Versions, Walk};
use crate::object::similarity::Partner;
use crate::object::{Json, ListKey, lists};
use crate::retain::rule::decide::{self, Decision, HubChange, Leaf, Origin, Reason};
use crate::schema::Shape;

/// How the result differs from the written list.
#[derive(Default)]
struct Edits<'a> {
    /// By position in the written list. `None` keeps the item out.
    in_place: BTreeMap<usize, Option<Json<'a>>>,
    /// The positions of the observed items that the write lacks, and that stay.
    returning: Vec<usize>,
    /// Whether an item that differs here could be any of several of the hub's.
    is_unclear: bool,
}

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn list_key(&self, field: &Field<'_, 'a>) -> ListKey {
        let Versions { written, observed, base } = field.values;
        self.merge.facts.list_key(&field.path, field.node, &[observed, written, base].map(Json::items_of))
    }

    pub(super) fn list(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let Versions { written, observed, base } = field.values;
        let needs_base = claims.iter().any(|claim| claim.rule().needs_baseline());
        // A baseline has no defaults. But if the hub sends no `metrics`, an autoscaler's default CPU metric is the
        // hub's item.
        let default = field.node.default(field.parents.written).filter(Json::is_list);
        let default = default.as_ref().filter(|_| field.in_baseline().is_covered() && field.parents.written.is_some());
        let base = base.or(default).filter(|base| base.is_list() && needs_base);
        let field = &Field { values: Versions { written: written.or(default), observed, base }, ..field.clone() };

        let key = self.list_key(field);
        let identity = self.identity(field, &key, claims);
        let pairing = identity.pair(field, claims);
        let findings_before = (self.findings.kept.len(), self.findings.gave_way.len());
        let mut edits = self.items(field, &key, &identity, &pairing, claims);

        let (three_way, others): (Vec<_>, Vec<_>) = claims.iter().partition(|claim| self.takes_items(claim, field));
        if key.is_none() && !three_way.is_empty() && self.is_conflict(field, &pairing, &edits, &three_way) {
            self.findings.kept.truncate(findings_before.0);
            self.findings.gave_way.truncate(findings_before.1);
            if three_way.iter().any(|claim| self.keeps(claim, field)) {
                return Merged::Instead(observed.cloned());
            }
            return if others.is_empty() { Merged::AsWritten } else { self.list(field, &others) };
        }
        if edits.is_unclear {
            self.findings.unclear.push(field.path.clone());
        }

        let is_first_change = self.findings.kept.len() == findings_before.0;
        let keeps_order = self.keeps_order(field, &pairing, &three_way, is_first_change);
        if edits.in_place.is_empty() && edits.returning.is_empty() && !keeps_order {
            return Merged::AsWritten;
        }
        let written = Json::items_of(field.values.written).iter().enumerate();
        let mut edited: Vec<_> =
            written.map(|(at, item)| edits.in_place.remove(&at).unwrap_or(Some(item.clone()))).collect();
        let mut partners: Vec<_> = pairing.in_write.into_iter().map(Partner::index).collect();
        if keeps_order {
            lists::reorder(&mut edited, &mut partners);
        }
        field
            .values
            .instead(Json::List(lists::put_back(edited, Json::items_of(observed), &partners, &edits.returning).into()))
    }

    fn identity(&self, field: &Field<'_, 'a>, key: &ListKey, claims: &[Claim<'_>]) -> Identity {
        let are_atomic = field.node.item().shape() == Shape::Atomic;
        let reaches_inside = |claim: &Claim<'_>| match claim.rule().needs_baseline() {
            true => !are_atomic && (claim.names_fields_of_items() || claim.rule().managers.is_some()),
            false => claim.names_fields_of_items(),
        };
        match key.is_none() {
            false => Identity::Key(key.clone()),
            true if claims.iter().any(reaches_inside) => Identity::Similarity,
            true if field.values.base.is_some() && self.is_only_the_syncers(field) => Identity::ValueBeforeAdmission,
            true => Identity::Value,
        }
    }

    /// Whether the syncer alone owns the list. If it differs from the baseline then, another webhook has changed it.
    fn is_only_the_syncers(&self, field: &Field<'_, 'a>) -> bool {
        self.merge.facts.origin_of_change(&field.path, field.values.observed, true) == Origin::Hub
    }

    fn items(
        &mut self,
        list: &Field<'_, 'a>,
        key: &ListKey,
        identity: &Identity,
        pairing: &Pairing,
        claims: &[Claim<'_>],
    ) -> Edits<'a> {
        let merge = self.merge;
        let are_atomic = key.is_none() && list.node.item().shape() == Shape::Atomic;
        let child = |index: usize, item: &Json<'a>, at: Positions| {
            let path = list.path.item(index, item, key);
            let claims = Claim::on_child(claims, &path, at).into_iter();
            let claims: Vec<_> = claims.map(|claim| if are_atomic { claim.widened() } else { claim }).collect();
            let is_one_value = matches!(identity, Identity::Value | Identity::ValueBeforeAdmission);
            (Field { is_one_value, ..merge.child(list, path, at) }, claims)
        };
        let mut edits = Edits::default();
        let observed = Json::items_of(list.values.observed).iter().zip(&pairing.in_write).zip(&pairing.in_base);
        for (index, ((item, partner), &base)) in observed.enumerate() {
            let at = Positions { observed: Some(index), written: partner.index(), base };
            if at.within(list.values).written == Some(item) {
                continue;
            }
            let (field, claims) = child(index, item, at);
            let is_taken_whole =
                base.is_none() && claims.iter().any(Claim::selects_itself) && field.in_baseline().is_covered();
            match *partner {
                _ if claims.is_empty() => {}
                Partner::At(position) => {
                    if let Merged::Instead(merged) = self.value(&field, &claims) {
                        edits.in_place.insert(position, merged);
                    }
                }
                Partner::Unclear if !is_taken_whole => {
                    edits.is_unclear |= base.is_none() || self.origin(&field).is_some()
                }
                _ => edits.returning.extend(self.keeps_whole_item(&field, &claims).then_some(index)),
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

    /// Decides on an item that only one side has. A rule for `containers[*].image` does not bring a container back.
    fn keeps_whole_item(&mut self, item: &Field<'_, 'a>, claims: &[Claim<'_>]) -> bool {
        for claim in claims {
            if claim.selects_itself() && self.keeps(claim, item) {
                return true;
            } else if !claim.selects_itself() && item.values.written.is_none() {
                self.findings.pass(claim.id(), Some(&item.path), Reason::ItemRemoved);
            }
        }
        false
    }

    /// Whether a rule adds and removes whole items by what the baseline has.
    fn takes_items(&self, claim: &Claim<'_>, list: &Field<'_, 'a>) -> bool {
        let takes_some = !claim.names_fields_of_items() || list.node.item().shape() == Shape::Atomic;
        claim.rule().keep.on_conflict().is_some()
            && list.in_baseline().is_covered()
            && (claim.selects_all_of_it() || takes_some)
    }

    /// In a list with no key, a changed item looks like one removal and one addition. If the hub has changed or removed
    /// that item too, nobody can know what was meant.
    fn is_conflict(&self, list: &Field<'_, 'a>, pairing: &Pairing, edits: &Edits<'a>, claims: &[Claim<'_>]) -> bool {
        let [written, observed, base] =
            [list.values.written, list.values.observed, list.values.base].map(Json::items_of);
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
        let has_own_item = edits.returning.iter().any(|&at| observed.get(at).is_some_and(Json::is_container));
        let is_emptied = edits.returning.is_empty()
            && edits.in_place.values().filter(|item| item.is_none()).count() == written.len();
        (has_own_item && pairing.missing_here().any(is_gone))
            // If each side removed another of a NetworkPolicy's peers, the empty list would admit everyone.
            || (is_emptied && !written.is_empty() && !observed.is_empty())
            || (edits.is_unclear && claims.iter().any(Claim::selects_all_of_it))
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
        let is_as_written = pairing.in_write.iter().filter_map(|partner| partner.index()).is_sorted();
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
