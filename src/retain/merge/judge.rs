//! Where a rule decides, and the facts that it decides by.

use super::claim::{Claim, Positions};
use super::{Field, Versions, Walk};
use crate::object::{Json, Text};
use crate::retain::baseline::is_coarse;
use crate::retain::decide::{self, HubsMove, Leaf, Origin, Reason, Verdict};
use crate::retain::draft::GaveWay;
use crate::retain::manifest::News;
use crate::retain::outcome::Kept;
use crate::schema::{Shape, Side};

pub(super) const HOLDER_REMOVED: &str = "the hub removed what holds it";

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn decides_at(&self, claim: &Claim<'_>, field: &Field<'_, 'a>, is_taken_whole: bool) -> bool {
        if !claim.rule().needs_baseline() {
            return claim.selects_itself() && !claim.must_look_inside(&field.path);
        }
        claim.selects_all_of_it() && (is_taken_whole || self.is_one_value(field))
    }

    /// Whether nothing inside has an identity, so that the result has one side's.
    fn is_one_value(&self, field: &Field<'_, 'a>) -> bool {
        let Versions { written, observed, base } = field.values;
        let owners = || self.merge.evidence.ownership.of(&field.path);
        let shape = field.node.shape();
        match field.values.shape() {
            None => true,
            Some(_) if shape == Shape::Atomic => true,
            Some(Json::Map(_)) if observed.is_none() => !goes_by_key(field),
            // With no baseline, only its owners tell the parts of a value apart.
            Some(map @ Json::Map(_)) if !field.is_remembered() || base.is_some_and(is_coarse) => {
                owners().are_atomic() && !map.is_empty()
            }
            Some(Json::Map(_)) => shape == Shape::Unknown && owners().are_atomic_at(&field.path),
            Some(_) if !field.is_remembered() || base.is_some_and(is_coarse) => {
                !owners().are_split() && (!owners().are_none() || self.list_key(field).is_none())
            }
            Some(_) => {
                !observed.into_iter().chain(written).flat_map(Json::items).all(Json::is_map) && !owners().are_split()
            }
        }
    }

    /// Decides for one rule, and notes what it decided.
    pub(super) fn keeps(&mut self, claim: &Claim<'_>, field: &Field<'_, 'a>) -> bool {
        let rule = claim.rule();
        let ownership = &self.merge.evidence.ownership;
        let is_left_out = |written: &&Json<'a>| written.is_empty() && is_always_sent(field);
        let written = field.values.present().filter(|written| !is_left_out(written));
        if rule.managers.as_ref().is_some_and(|managers| !ownership.is_set_by(managers, &field.path)) {
            return self.note(claim, field, Verdict::Land(Reason::OtherManager), None);
        }
        let is_gone = rule.needs_baseline() && self.is_gone_with_the_hubs(field);
        let is_a_removed_item = is_gone && field.path.list().is_some();
        if !rule.keep.is_three_way() && !is_a_removed_item {
            let verdict = field.values.observed.map_or(Verdict::Land(Reason::NotMissing), |observed| {
                decide::by_value(rule.keep, observed, written, || ownership.last_write(&field.path))
            });
            let is_unusual = verdict == Verdict::Keep && claim.id().is_builtin() && !self.allowance.admits(field);
            return self.note(claim, field, if is_unusual { Verdict::Land(Reason::Unusual) } else { verdict }, None);
        }
        let origin = self.origin(field).unwrap_or(Origin::Hub);
        let verdict = match origin {
            Origin::Local if is_a_removed_item && !self.is_in_removed_struct => Verdict::Land(Reason::ItemRemoved),
            Origin::Local if is_gone => {
                self.findings.gave_way.push(GaveWay { path: field.path.clone(), why: HOLDER_REMOVED.into() });
                return false;
            }
            _ => {
                let is_displaced = (written.is_some() && field.values.base.is_none()) || self.is_in_removed_struct;
                decide::by_origin(rule.keep, &Leaf { origin, hubs_move: self.hubs_move(field), is_displaced })
            }
        };
        self.note(claim, field, verdict, Some(origin))
    }

    /// For a value that is nested too deeply to be read. Only a rule that takes it whole, such as `Always`, can keep a
    /// local change in it.
    pub(super) fn note_too_deep(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) {
        let ownership = &self.merge.evidence.ownership;
        let may_be_changed_here = ownership.include_a_local_manager(&ownership.of(&field.path))
            || self.origin(field).is_some_and(|origin| origin == Origin::Local || field.is_remembered());
        let claim = claims.iter().find(|claim| claim.rule().needs_baseline() || !claim.selects_itself());
        if let Some(claim) = claim.filter(|_| may_be_changed_here) {
            self.findings.too_deep = Some(claim.id().clone());
        }
    }

    /// An item or a struct that the hub removed is gone with all that the hub had put there, even if that was tuned.
    fn is_gone_with_the_hubs(&self, field: &Field<'_, 'a>) -> bool {
        let Versions { written, observed, base } = field.values;
        let is_struct = base.is_some_and(Json::is_map) && observed.is_some_and(Json::is_map) && !goes_by_key(field);
        self.has_news()
            && written.is_none()
            && base.is_some()
            && field.is_remembered()
            && (self.is_in_removed_struct || field.path.list().is_some() || is_struct)
    }

    pub(super) fn has_news(&self) -> bool {
        self.merge.manifest.news != News::Nothing
    }

    /// Whose doing the observed value is, or its absence. `None` if it is the baseline's.
    pub(super) fn origin(&self, field: &Field<'_, 'a>) -> Option<Origin> {
        let Field { path, node, values: Versions { observed, base, .. }, holders, .. } = field;
        let ownership = &self.merge.evidence.ownership;
        if !field.is_remembered() {
            // A removal here then looks like an addition on the hub.
            let value = (*observed)?;
            let is_default = node.means_nothing(value, holders.observed) && !ownership.was_set_by_itself(path);
            return (!is_default).then(|| ownership.origin(path, *observed));
        }
        // A default that depends on another field was filled in when the hub set that one.
        let context = holders.base.filter(|base| !is_coarse(base)).or(holders.written).or(holders.observed);
        let meant = observed.and_then(|value| node.meaning(value, context));
        if node.is_same(Side::Observed, meant.as_ref(), *base) {
            return None;
        }
        let by_owners = || ownership.origin_of_change(path, *observed, base.is_some());
        let (Some(observed), Some(base)) = (observed, base.filter(|base| !is_coarse(base))) else {
            return Some(by_owners());
        };
        let child = |path, observed, base| self.merge.child(field, path, Positions { written: None, observed, base });
        let parts: Vec<_> = match (observed, base) {
            (Json::Map(_), Json::Map(_)) => {
                let at = |key: &Text<'a>| child(path.key(key.clone()), observed.position(key), base.position(key));
                observed.keys_with(base).map(at).collect()
            }
            (Json::List(items), Json::List(earlier)) if ownership.of(path).are_split() => {
                let key = self.list_key(field);
                let in_base = key.pair(items, earlier);
                // Nobody owns a removal or an order.
                if in_base.iter().flatten().count() < earlier.len() || !in_base.iter().flatten().is_sorted() {
                    return Some(Origin::Local);
                }
                let at = |(index, (item, base))| child(path.item(index, item, &key), Some(index), base);
                items.iter().zip(in_base).enumerate().map(at).collect()
            }
            _ => return Some(by_owners()),
        };
        Origin::of_parts(parts.iter().filter_map(|part| self.origin(part)))
    }

    pub(super) fn hubs_move(&self, field: &Field<'_, 'a>) -> HubsMove {
        let Field { path, node, values, holders, .. } = field;
        let manifest = self.merge.manifest;
        let is_same = || {
            let hubs = values.written.and_then(|value| manifest.part_of(path, *node, value, holders.written));
            node.is_same(Side::Hub, hubs.as_ref(), values.base)
        };
        match manifest.news {
            News::Nothing => HubsMove::Same,
            News::Adoption if !manifest.carries(path) => HubsMove::MayHaveChanged,
            _ if values.written.is_some() && self.merge.baseline.is_some_and(|one| one.is_coarse_around(path)) => {
                HubsMove::MayHaveChanged
            }
            _ if !field.is_remembered() => HubsMove::Unknown,
            _ if is_same() => HubsMove::Same,
            _ => HubsMove::Changed,
        }
    }

    /// Returns whether the observed value stays.
    pub(super) fn note(
        &mut self,
        claim: &Claim<'_>,
        field: &Field<'_, 'a>,
        verdict: Verdict,
        origin: Option<Origin>,
    ) -> bool {
        let Field { path, node, values, holders, .. } = field;
        if let Verdict::Land(reason) = verdict {
            self.findings.pass(claim.id(), Some(path), reason);
            return false;
        }
        // A default holds nothing back from a hub that drops the field.
        let is_as_if_dropped = values.written.is_none()
            && values.observed.is_some_and(|value| node.means_nothing(value, holders.observed));
        self.findings.kept.push(Kept {
            rule: claim.id().clone(),
            keep: claim.rule().keep,
            path: path.clone(),
            written: values.present().filter(|written| !(written.is_empty() && is_always_sent(field))).cloned(),
            value: values.observed.cloned(),
            verdict: if is_as_if_dropped { Verdict::Keep } else { verdict },
            origin,
        });
        true
    }
}

/// Whether a map is no more than its entries, so that to remove it is to remove each of them.
pub(super) fn goes_by_key(field: &Field<'_, '_>) -> bool {
    matches!(field.node.shape(), Shape::FreeMap | Shape::AlwaysSent)
        || field.path.depth() <= 1 && field.path.is(&["spec"])
}

fn is_always_sent(field: &Field<'_, '_>) -> bool {
    field.node.is_absent_when_empty() && field.node.shape() != Shape::FreeMap
}
