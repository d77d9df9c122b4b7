//! A union in which the two sides chose differently, such as `value` here and `valueFrom` on the hub.
//!
//! Its members are one value, so the result has one side's, whole.

use super::claim::{Claim, Positions};
use super::{Field, Versions, Walk};
use crate::object::{Json, Text};
use crate::retain::rule::decide::{self, Decision, HubChange, Leaf, Origin, Reason};
use crate::retain::rule::keep::Mode;
use crate::schema::Union;

struct Member<'m, 'a> {
    name: Text<'a>,
    field: Field<'m, 'a>,
    at: Positions,
}

impl<'a> Walk<'_, '_, 'a> {
    /// Decides between the two sides' choices, and returns the edits to the written struct.
    pub(super) fn union(
        &mut self,
        union: &Union,
        parent: &Field<'_, 'a>,
        claims: &[Claim<'_>],
    ) -> Vec<(Text<'a>, Option<Json<'a>>)> {
        let Versions { written, observed, base } = parent.values;
        let [written, observed, base] = [written, observed, base].map(|version| union.part_of(version));
        let member = |name: &Text<'a>| {
            let at = Positions::of(name, parent.values);
            Member { name: name.clone(), field: self.merge.child(parent, parent.path.key(name.clone()), at), at }
        };
        let mut members: Vec<_> =
            observed.with_all(base.entries().iter().cloned()).keys_with(&written).map(member).collect();
        // A baseline that covers one member of a union has stored all of them.
        if let Some(coverage) =
            members.iter().find(|member| member.field.in_baseline().is_covered()).map(|member| member.field.coverage)
        {
            members.iter_mut().for_each(|member| member.field.coverage = coverage);
        }
        let hub_choice = self.hub_choice_of(union, &members);
        let edits_to = |choice: &Json<'a>| {
            let differing = members.iter().filter(|member| member.field.values.written != choice.get(&member.name));
            differing.map(|member| (member.name.clone(), choice.get(&member.name).cloned())).collect()
        };

        let mut decisions = Vec::new();
        for claim in claims.iter().filter(|claim| speaks_for(claim, &members)) {
            let (decision, origin) = self.choose(claim, union, &members, &observed, &hub_choice);
            decisions.push(decision);
            if decision != Decision::Land(Reason::NotLocal) {
                for member in
                    members.iter().filter(|member| member.field.values.written != member.field.values.observed)
                {
                    self.note(claim, &member.field, decision, origin);
                }
            }
            if !matches!(decision, Decision::Land(_)) {
                return edits_to(&observed);
            }
        }
        if !decisions.contains(&Decision::Land(Reason::HubChanged)) {
            self.report_tuning(&members, claims);
        }
        if decisions.is_empty() { Vec::new() } else { edits_to(&hub_choice) }
    }

    /// The members that the hub's manifest has. A patch or an apply that sets `valueFrom` leaves a local `value` beside
    /// it.
    fn hub_choice_of(&self, union: &Union, members: &[Member<'_, 'a>]) -> Json<'a> {
        let facts = self.merge.facts;
        let has_new_choice = members
            .iter()
            .any(|member| member.field.values.observed.is_none() && member.field.values.written.is_some());
        let is_left_over = |Member { name, field, .. }: &Member<'_, 'a>| {
            let is_local = || facts.are_only_local(&facts.owners_in_write(&field.path));
            let is_default = || field.values.written.is_some_and(|value| field.node.equals_absent(value, None));
            match union {
                _ if field.values.observed.is_none() => false,
                Union::OneOf(_) | Union::OneBeside(_) => has_new_choice && is_local(),
                Union::Discriminated { member, .. } => member == name && (is_local() || is_default()),
                Union::Pair(_) => false,
            }
        };
        let chosen = members.iter().filter(|member| !is_left_over(member));
        Json::map(
            chosen.filter_map(|member| Some((member.name.clone(), member.field.values.written?.clone()))).collect(),
        )
    }

    fn choose(
        &self,
        claim: &Claim<'_>,
        union: &Union,
        members: &[Member<'_, 'a>],
        observed: &Json<'a>,
        hub_choice: &Json<'a>,
    ) -> (Decision, Option<Origin>) {
        let rule = claim.rule();
        let facts = self.merge.facts;
        let is_set_by = |managers| members.iter().any(|member| facts.is_set_by(managers, &member.field.path));
        if rule.managers.as_ref().is_some_and(|managers| !is_set_by(managers)) {
            return (Decision::Land(Reason::OtherManager), None);
        }
        let on_conflict = match rule.keep.mode() {
            Mode::ThreeWay(on_conflict) => on_conflict,
            Mode::Never => return (Decision::Land(Reason::NotLocal), None),
            Mode::ByValue(mode) => {
                return (
                    decide::by_value(
                        mode,
                        observed,
                        Some(hub_choice).filter(|hub_choice| !hub_choice.is_empty()),
                        || None,
                    ),
                    None,
                );
            }
        };
        // A local `maxSurge` only tunes the hub's `RollingUpdate`. It is not a choice of that strategy over `Recreate`.
        let is_a_choice = |Member { name, field, .. }: &&Member<'_, 'a>| match union {
            Union::Discriminated { discriminator, .. } => discriminator == name,
            _ => !(field.values.observed.is_some_and(Json::is_map) && field.values.base.is_some()),
        };
        let origins = members.iter().filter(is_a_choice).filter_map(|member| self.origin(&member.field));
        let origin = Origin::of_parts(origins).unwrap_or(Origin::Hub);
        let moves = members.iter().map(|Member { name, field, .. }| {
            self.hub_change(&Field {
                values: Versions { written: hub_choice.get(name), ..field.values },
                ..field.clone()
            })
        });
        let hub_change = moves.max().unwrap_or(HubChange::Same);
        (
            decide::by_origin(on_conflict, &Leaf { origin, hub_change, is_displaced: !hub_choice.is_empty() }),
            Some(origin),
        )
    }

    /// For when the hub's new choice lands: reports each value as lost that a rule would have kept inside the old
    /// choice.
    fn report_tuning(&mut self, members: &[Member<'_, 'a>], claims: &[Claim<'_>]) {
        const WHY: &str = "the hub chose another alternative";
        let (kept_before, lost_before) = (self.findings.kept.len(), self.findings.gave_way.len());
        for Member { field, at, .. } in members {
            self.value(field, &Claim::on_child(claims, &field.path, *at));
        }
        self.findings.gave_way.iter_mut().skip(lost_before).for_each(|lost| lost.why = WHY.into());
        self.give_way(kept_before, WHY);
    }
}

/// A mode that goes by value decides on a union only if its path selects a member itself, not a field inside one.
fn speaks_for(claim: &Claim<'_>, members: &[Member<'_, '_>]) -> bool {
    let mut on_members = members.iter().flat_map(|member| Claim::on_child(&[*claim], &member.field.path, member.at));
    on_members.any(|child| child.rule().asks_who_changed() || child.selects_itself())
}
