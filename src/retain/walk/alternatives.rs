//! Fields of which the two sides chose different ones, such as `value` here and `valueFrom` on the hub.
//!
//! They are one value, so the result has one side's, whole.

use super::claim::{Claim, Positions};
use super::{Sides, Walk};
use crate::object::quirks::{Group, Members};
use crate::object::{Json, Place, Text};
use crate::retain::decide::{self, HubsMove, Leaf, Origin, Reason, Verdict};

struct Member<'s, 'a> {
    name: Text<'a>,
    place: Place<'a>,
    at: Positions,
    sides: Sides<'s, 'a>,
}

/// The members that each version has.
struct Choices<'a> {
    hubs: Json<'a>,
    observed: Json<'a>,
    base: Json<'a>,
}

impl<'a> Walk<'_, '_, 'a> {
    /// The edits to the written struct.
    pub(super) fn alternatives(
        &mut self,
        group: &Group,
        place: &Place<'a>,
        sides: Sides<'_, 'a>,
        claims: &[Claim<'_>],
    ) -> Vec<(Text<'a>, Option<Json<'a>>)> {
        let written = group.part_of(sides.written);
        let observed = group.part_of(sides.observed);
        let member = |name: &Text<'a>| {
            let at = Positions::of(name, sides);
            Member { name: name.clone(), place: place.key(name.clone()), at, sides: at.within(sides) }
        };
        let members: Vec<_> = observed.keys_with(&written).map(member).collect();
        let stale = self.evidence.stale_parameters(place, &written, &observed);
        let hubs = without_carried(group, &written, &observed).filtered(|name| Some(name) != stale);
        let choices = Choices { hubs, observed, base: group.part_of(sides.base) };
        let edits_to = |choice: &Json<'a>| {
            let differing = members.iter().filter(|member| member.sides.written != choice.get(&member.name));
            differing.map(|member| (member.name.clone(), choice.get(&member.name).cloned())).collect()
        };

        let mut verdicts = Vec::new();
        for claim in claims.iter().filter(|claim| speaks_for(claim, place, &members)) {
            let verdict = self.choose(claim, group, &members, &choices);
            verdicts.push(verdict);
            if verdict != Verdict::Land(Reason::NotLocal) {
                for member in members.iter().filter(|member| member.sides.written != member.sides.observed) {
                    self.note(claim, &member.place, member.sides, verdict);
                }
            }
            if !matches!(verdict, Verdict::Land(_)) {
                return edits_to(&choices.observed);
            }
        }
        if !verdicts.contains(&Verdict::Land(Reason::HubChanged)) {
            self.report_tuning(place, &members, claims);
        }
        if verdicts.is_empty() { Vec::new() } else { edits_to(&choices.hubs) }
    }

    fn choose(&self, claim: &Claim<'_>, group: &Group, members: &[Member<'_, 'a>], choices: &Choices<'a>) -> Verdict {
        let rule = claim.rule();
        let ownership = &self.evidence.ownership;
        let is_set_by = |managers| members.iter().any(|member| ownership.is_set_by(managers, &member.place));
        if rule.managers.as_ref().is_some_and(|managers| !is_set_by(managers)) {
            return Verdict::Land(Reason::OtherManager);
        }
        let hubs = Some(&choices.hubs).filter(|hubs| !hubs.is_empty());
        if !rule.keep.is_three_way() {
            return decide::by_value(rule.keep, &choices.observed, hubs, || None);
        }
        // To tune the hub's choice, such as a strategy's `maxSurge`, is not to choose another.
        let is_chosen_here = |member: &Member<'_, 'a>| {
            let Sides { observed, base, .. } = member.sides;
            let is_choice = match group.members {
                Members::Typed { kind, .. } => member.name == kind,
                _ => !(claim.has_baseline() && observed.is_some_and(Json::is_map) && base.is_some()),
            };
            is_choice && self.origin(claim, &member.place, member.sides) == Origin::Local
        };
        let origin = if members.iter().any(is_chosen_here) { Origin::Local } else { Origin::Hub };
        let hubs_move = if claim.has_baseline() {
            self.evidence.hubs_move(&Place::default(), Some(&choices.hubs), Some(&choices.base))
        } else {
            HubsMove::Unknown
        };
        decide::by_origin(rule.keep, &Leaf { origin, hubs_move, is_displaced: hubs.is_some() })
    }

    /// The hub's choice lands. What the rules would have kept within the observed one gives way.
    fn report_tuning(&mut self, place: &Place<'a>, members: &[Member<'_, 'a>], claims: &[Claim<'_>]) {
        let kept_before = self.findings.kept.len();
        for member in members {
            self.value(&member.place, member.sides, &Claim::all_on_child(claims, place, member.at));
        }
        self.give_way(kept_before, "the hub chose another alternative");
    }
}

/// A rule that takes values whole has a say only if it selects a member itself.
fn speaks_for(claim: &Claim<'_>, place: &Place<'_>, members: &[Member<'_, '_>]) -> bool {
    let mut on_members = members.iter().filter_map(|member| claim.child(place, member.at));
    on_members.any(|child| child.rule().goes_leaf_by_leaf() || child.selects_itself())
}

/// A patch or an apply adds the hub's alternative beside the local one.
fn without_carried<'a>(group: &Group, written: &Json<'a>, observed: &Json<'a>) -> Json<'a> {
    let new = written.filtered(|name| observed.get(name).is_none());
    let are_exclusive = matches!(group.members, Members::OneOf(_) | Members::OneBeside(_));
    if are_exclusive && !new.is_empty() { new } else { written.clone() }
}
