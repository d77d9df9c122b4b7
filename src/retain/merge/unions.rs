//! A union in which the two sides chose differently, such as `value` here and `valueFrom` on the hub.
//!
//! Its members are one value, so the result has one side's, whole.

use super::claim::{Claim, Positions};
use super::{Field, Versions, Walk};
use crate::object::{Json, Text};
use crate::retain::decide::{self, HubsMove, Leaf, Origin, Reason, Verdict};
use crate::schema::Union;

struct Member<'m, 'a> {
    name: Text<'a>,
    field: Field<'m, 'a>,
    at: Positions,
}

impl<'a> Walk<'_, '_, 'a> {
    /// The edits to the written struct.
    pub(super) fn union(
        &mut self,
        union: &Union,
        holder: &Field<'_, 'a>,
        claims: &[Claim<'_>],
    ) -> Vec<(Text<'a>, Option<Json<'a>>)> {
        let Versions { written, observed, base } = holder.values;
        let [written, observed, base] = [written, observed, base].map(|version| union.part_of(version));
        let member = |name: &Text<'a>| {
            let at = Positions::of(name, holder.values);
            Member { name: name.clone(), field: self.merge.child(holder, holder.path.key(name.clone()), at), at }
        };
        let mut members: Vec<_> =
            observed.with_all(base.entries().iter().cloned()).keys_with(&written).map(member).collect();
        // The baseline has all members as soon as it has one.
        if let Some(memory) =
            members.iter().find(|member| member.field.is_remembered()).map(|member| member.field.memory)
        {
            members.iter_mut().for_each(|member| member.field.memory = memory);
        }
        let hubs = self.hubs_choice(union, &members);
        let edits_to = |choice: &Json<'a>| {
            let differing = members.iter().filter(|member| member.field.values.written != choice.get(&member.name));
            differing.map(|member| (member.name.clone(), choice.get(&member.name).cloned())).collect()
        };

        let mut verdicts = Vec::new();
        for claim in claims.iter().filter(|claim| speaks_for(claim, &members)) {
            let (verdict, origin) = self.choose(claim, union, &members, &observed, &hubs);
            verdicts.push(verdict);
            if verdict != Verdict::Land(Reason::NotLocal) {
                for member in
                    members.iter().filter(|member| member.field.values.written != member.field.values.observed)
                {
                    self.note(claim, &member.field, verdict, origin);
                }
            }
            if !matches!(verdict, Verdict::Land(_)) {
                return edits_to(&observed);
            }
        }
        if !verdicts.contains(&Verdict::Land(Reason::HubChanged)) {
            self.report_tuning(&members, claims);
        }
        if verdicts.is_empty() { Vec::new() } else { edits_to(&hubs) }
    }

    /// A patch or an apply leaves the old choice's members beside the new one's.
    fn hubs_choice(&self, union: &Union, members: &[Member<'_, 'a>]) -> Json<'a> {
        let ownership = &self.merge.evidence.ownership;
        let has_new_choice = members
            .iter()
            .any(|member| member.field.values.observed.is_none() && member.field.values.written.is_some());
        let is_left_over = |Member { name, field, .. }: &Member<'_, 'a>| {
            let is_local = || ownership.are_only_local(&ownership.in_the_write(&field.path));
            let is_default = || field.values.written.is_some_and(|value| field.node.means_nothing(value, None));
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
        hubs: &Json<'a>,
    ) -> (Verdict, Option<Origin>) {
        let rule = claim.rule();
        let ownership = &self.merge.evidence.ownership;
        let is_set_by = |managers| members.iter().any(|member| ownership.is_set_by(managers, &member.field.path));
        if rule.managers.as_ref().is_some_and(|managers| !is_set_by(managers)) {
            return (Verdict::Land(Reason::OtherManager), None);
        }
        if !rule.keep.is_three_way() {
            return (decide::by_value(rule.keep, observed, Some(hubs).filter(|hubs| !hubs.is_empty()), || None), None);
        }
        // To tune the hub's choice, such as a strategy's `maxSurge`, is not to choose another.
        let is_a_choice = |Member { name, field, .. }: &&Member<'_, 'a>| match union {
            Union::Discriminated { discriminator, .. } => discriminator == name,
            _ => !(field.values.observed.is_some_and(Json::is_map) && field.values.base.is_some()),
        };
        let origins = members.iter().filter(is_a_choice).filter_map(|member| self.origin(&member.field));
        let origin = Origin::of_parts(origins).unwrap_or(Origin::Hub);
        let moves = members.iter().map(|Member { name, field, .. }| {
            self.hubs_move(&Field { values: Versions { written: hubs.get(name), ..field.values }, ..field.clone() })
        });
        let hubs_move = moves.max().unwrap_or(HubsMove::Same);
        (decide::by_origin(rule.keep, &Leaf { origin, hubs_move, is_displaced: !hubs.is_empty() }), Some(origin))
    }

    /// The hub's choice lands. What the rules would have kept within the observed one gives way.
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

/// A rule that takes values whole has a say only if it selects a member itself.
fn speaks_for(claim: &Claim<'_>, members: &[Member<'_, '_>]) -> bool {
    let mut on_members = members.iter().flat_map(|member| Claim::on_child(&[*claim], &member.field.path, member.at));
    on_members.any(|child| child.rule().needs_baseline() || child.selects_itself())
}
