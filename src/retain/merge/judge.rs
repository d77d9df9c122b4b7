//! Where a rule decides, and the facts that it decides by.

use super::claim::{Claim, Positions};
use super::draft::{GaveWay, Kept};
use super::{Field, Versions, Walk};
use crate::object::digest::is_coarse;
use crate::object::{Json, Text};
use crate::retain::baseline::coverage::InBaseline;
use crate::retain::manifest::SyncKind;
use crate::retain::rule::decide::{self, Decision, HubChange, Leaf, Origin, Reason};
use crate::retain::rule::keep::{Mode, OnConflict};
use crate::retain::rule::settings::Baselines;
use crate::schema::{Shape, Side, is_a_command_line};

pub(super) const PARENT_REMOVED: &str = "the hub removed what holds it";
const OLDER_THAN_THE_SYNC: &str = "it is older than the syncer's last update, which would have replaced a local value";

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn decides_at(&self, claim: &Claim<'_>, field: &Field<'_, 'a>, is_taken_whole: bool) -> bool {
        if !claim.rule().asks_who_changed() {
            return claim.selects_itself() && !claim.must_look_inside(&field.path);
        }
        // `blocked[*]` asks for a list of scalars to merge as a set, which takes a baseline.
        let is_a_set = || {
            claim.selects_each_child()
                && field.values.shape().is_some_and(Json::is_list)
                && field.in_baseline().has_parts()
                && !is_a_command_line(&field.path)
        };
        claim.selects_all_of_it() && (is_taken_whole || (self.is_one_value(field) && !is_a_set()))
    }

    /// Whether the field cannot be merged part by part, so that the result has one side's value whole.
    fn is_one_value(&self, field: &Field<'_, 'a>) -> bool {
        let Versions { written, observed, .. } = field.values;
        let owners = || self.merge.facts.owners(&field.path);
        let shape = field.node.shape();
        match field.values.shape() {
            None => true,
            Some(_) if shape == Shape::Atomic => true,
            Some(Json::Map(_)) if observed.is_none() => !goes_by_key(field),
            // With no baseline, a map can be split only if `managedFields` gives its entries owners of their own.
            Some(map @ Json::Map(_)) if !field.in_baseline().has_parts() => owners().are_atomic() && !map.is_empty(),
            Some(Json::Map(_)) => shape == Shape::Unknown && owners().are_atomic_at(&field.path),
            // Likewise a list, unless nobody owns it and each item has a key.
            Some(_) if !field.in_baseline().has_parts() => {
                !owners().are_split() && (!owners().are_none() || !self.list_key(field).is_total(&field.values.items()))
            }
            // A list of scalars is one value, unless its items have owners of their own, as finalizers have.
            Some(_) => {
                !observed.into_iter().chain(written).flat_map(Json::items).all(Json::is_map) && !owners().are_split()
            }
        }
    }

    /// Whether this rule keeps the observed value. It records the decision either way.
    pub(super) fn decide_to_keep(&mut self, claim: &Claim<'_>, field: &Field<'_, 'a>) -> bool {
        let rule = claim.rule();
        let facts = self.merge.facts;
        let is_left_out = |written: &&Json<'a>| written.is_empty() && is_always_sent(field);
        let written = field.values.present().filter(|written| !is_left_out(written));
        if rule.managers.as_ref().is_some_and(|managers| !facts.is_set_by(managers, &field.path)) {
            return self.note(claim, field, Decision::Land(Reason::OtherManager), None);
        }
        let is_gone = rule.asks_who_changed() && self.hub_removed_item_or_struct(field);
        let is_a_removed_item = is_gone && field.path.list().is_some();
        if let Mode::ByValue(mode) = rule.keep.mode()
            && !is_a_removed_item
        {
            let decision = field.values.observed.map_or(Decision::Land(Reason::NotMissing), |observed| {
                decide::by_value(mode, observed, written, || facts.last_write(&field.path))
            });
            let is_unusual = decision == Decision::Keep && claim.id().is_builtin() && !self.allowance.admits(field);
            return self.note(claim, field, if is_unusual { Decision::Land(Reason::Unusual) } else { decision }, None);
        }
        let origin = self.origin(field).unwrap_or(Origin::Hub);
        let decision = match origin {
            Origin::Hub if self.predates_the_adoption(field) => {
                self.findings.gave_way.push(GaveWay { path: field.path.clone(), why: OLDER_THAN_THE_SYNC.into() });
                return false;
            }
            Origin::Local if is_a_removed_item && !self.is_in_removed_struct => Decision::Land(Reason::ItemRemoved),
            Origin::Local if is_gone => {
                self.findings.gave_way.push(GaveWay { path: field.path.clone(), why: PARENT_REMOVED.into() });
                return false;
            }
            _ => {
                let may_be_a_default =
                    || self.merge.baseline.is_none_or(|baseline| baseline.may_be_a_default(&field.path));
                let is_displaced = (written.is_some() && field.values.base.is_none())
                    || (self.is_in_removed_struct && may_be_a_default());
                let on_conflict = rule.keep.on_conflict().unwrap_or(OnConflict::LocalWins);
                decide::by_origin(on_conflict, &Leaf { origin, hub_change: self.hub_change(field), is_displaced })
            }
        };
        self.note(claim, field, decision, Some(origin))
    }

    /// For a value that is nested too deeply to be read. Only a rule that takes it whole, such as `Always`, can keep a
    /// local change in it.
    pub(super) fn note_too_deep(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) {
        let facts = self.merge.facts;
        let may_be_changed_here = facts.is_local_manager_among(&facts.owners(&field.path))
            || self.origin(field).is_some_and(|origin| origin == Origin::Local || field.in_baseline().is_covered());
        let claim = claims.iter().find(|claim| claim.rule().asks_who_changed() || !claim.selects_itself());
        if let Some(claim) = claim.filter(|_| may_be_changed_here) {
            self.findings.too_deep = Some(claim.id().clone());
        }
    }

    /// Whether the hub has removed this item or struct. Each field that the hub had set in it goes too, even if it was
    /// tuned here.
    fn hub_removed_item_or_struct(&self, field: &Field<'_, 'a>) -> bool {
        let Versions { written, observed, base } = field.values;
        let is_struct = base.is_some_and(Json::is_map) && observed.is_some_and(Json::is_map) && !goes_by_key(field);
        self.carries_a_manifest()
            && written.is_none()
            && matches!(field.in_baseline(), InBaseline::Value(_) | InBaseline::Digest)
            && (self.is_in_removed_struct || field.path.list().is_some() || is_struct)
    }

    fn predates_the_adoption(&self, field: &Field<'_, 'a>) -> bool {
        let has_no_baseline = !field.in_baseline().is_covered() && self.merge.baselines != Baselines::Off;
        has_no_baseline && self.merge.facts.predates_an_unreviewed_update(&field.path)
    }

    pub(super) fn carries_a_manifest(&self) -> bool {
        self.merge.manifest.sync_kind != SyncKind::NoManifest
    }

    /// Who set the observed value, or removed the field. `None` if the value is still the baseline's.
    pub(super) fn origin(&self, field: &Field<'_, 'a>) -> Option<Origin> {
        let Field { path, node, values: Versions { observed, base, .. }, parents, .. } = field;
        let facts = self.merge.facts;
        if !field.in_baseline().is_covered() {
            // With no baseline, a removal here cannot be told from an addition on the hub, so the write lands.
            let value = (*observed)?;
            let is_default = node.equals_absent(value, parents.observed) && !facts.was_set_by_itself(path);
            return (!is_default)
                .then(|| if self.predates_the_adoption(field) { Origin::Hub } else { facts.origin(path, *observed) });
        }
        // The default `imagePullPolicy` follows the image that the hub sent, not one that was set here since.
        let context = parents.base.filter(|base| !is_coarse(base)).or(parents.written).or(parents.observed);
        let normalized = observed.and_then(|value| node.normalized(value, context));
        if node.is_same(Side::Observed, normalized.as_ref(), *base) {
            return None;
        }
        let by_owners = || facts.origin_of_change(path, *observed, base.is_some());
        let (Some(observed), InBaseline::Value(base)) = (observed, field.in_baseline()) else {
            return Some(by_owners());
        };
        let child = |path, observed, base| self.merge.child(field, path, Positions { written: None, observed, base });
        let parts: Vec<_> = match (observed, base) {
            (Json::Map(_), Json::Map(_)) => {
                let at = |key: &Text<'a>| child(path.key(key.clone()), observed.position(key), base.position(key));
                observed.keys_with(base).map(at).collect()
            }
            (Json::List(items), Json::List(earlier)) if facts.owners(path).are_split() => {
                let key = self.list_key(field);
                let in_base = key.pair(items, earlier);
                // `managedFields` do not record who removed or reordered items, and only a local write can have done
                // it.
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

    pub(super) fn hub_change(&self, field: &Field<'_, 'a>) -> HubChange {
        let Field { path, node, values, parents, .. } = field;
        let manifest = self.merge.manifest;
        let is_same = || {
            let hubs = values.written.and_then(|value| manifest.part_of(path, *node, value, parents.written));
            node.is_same(Side::Hub, hubs.as_ref(), values.base)
        };
        // With `--no-baseline`, this would call each kept value a conflict at every sync.
        let has_another_value = || {
            let is_set = |written| !node.equals_absent(written, parents.written) && !manifest.carries(path);
            values.present().is_some_and(is_set) && self.merge.baselines != Baselines::Off
        };
        match (manifest.sync_kind, field.in_baseline()) {
            (SyncKind::NoManifest, _) => HubChange::Same,
            (SyncKind::Adoption, _) if !manifest.carries(path) => HubChange::MayHaveChanged,
            (_, InBaseline::InsideDigest) if values.written.is_some() => HubChange::MayHaveChanged,
            (_, InBaseline::NotCovered) if has_another_value() => HubChange::MayHaveChanged,
            (_, InBaseline::InsideDigest | InBaseline::NotCovered) => HubChange::Unknown,
            (_, InBaseline::Absent | InBaseline::Value(_) | InBaseline::Digest) if is_same() => HubChange::Same,
            (_, InBaseline::Absent | InBaseline::Value(_) | InBaseline::Digest) => HubChange::Changed,
        }
    }

    /// Records a decision, and returns whether the observed value stays.
    pub(super) fn note(
        &mut self,
        claim: &Claim<'_>,
        field: &Field<'_, 'a>,
        decision: Decision,
        origin: Option<Origin>,
    ) -> bool {
        let Field { path, node, values, parents, .. } = field;
        if let Decision::Land(reason) = decision {
            self.findings.let_land(claim.id(), Some(path), reason);
            return false;
        }
        // The hub has caught up, and only spells `2Gi` as `2048Mi`.
        if decision == Decision::HoldBack && node.is_same(Side::Hub, values.observed, values.written) {
            self.findings.conceded.insert(path.fingerprint());
            return false;
        }
        // If the hub drops `periodSeconds` and the local value is the default 10, the results are equal: no conflict.
        let is_as_if_dropped = values.written.is_none()
            && values.observed.is_some_and(|value| node.equals_absent(value, parents.observed));
        self.findings.kept.push(Kept {
            rule: claim.id().clone(),
            keep: claim.rule().keep,
            path: path.clone(),
            written: values.present().filter(|written| !(written.is_empty() && is_always_sent(field))).cloned(),
            value: values.observed.cloned(),
            decision: if is_as_if_dropped { Decision::Keep } else { decision },
            origin,
        });
        true
    }
}

/// Whether a map is no more than its entries, as `labels` is. If the hub removes it, that removes only the hub's keys.
pub(super) fn goes_by_key(field: &Field<'_, '_>) -> bool {
    matches!(field.node.shape(), Shape::FreeMap | Shape::AlwaysSent)
        || field.path.depth() <= 1 && field.path.is(&["spec"])
}

fn is_always_sent(field: &Field<'_, '_>) -> bool {
    field.node.is_absent_when_empty() && field.node.shape() != Shape::FreeMap
}
