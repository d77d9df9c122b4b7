//! The baseline that an object has after a write, and the `managedFields` entry that goes with it.

use std::collections::BTreeSet;

use super::dry_run::{as_stored_where_changed, with_baseline_applied};
use crate::object::{ANNOTATIONS, FieldPath, Fingerprint, Json, MAX_ANNOTATION_BYTES, annotation_bytes};
use crate::retain::baseline::Baseline;
use crate::retain::baseline::text::Detail;
use crate::retain::evidence::Evidence;
use crate::retain::manifest::{Manifest, SyncKind};
use crate::retain::merge::draft::{Draft, Kept};
use crate::retain::merge::local_changes::local_changes;
use crate::retain::ownership::Facts;
use crate::retain::ownership::marker::Holds;
use crate::retain::ownership::settle::Settled;
use crate::retain::plan::Plan;
use crate::retain::plan::problems::Warning;
use crate::retain::rule::Named;
use crate::retain::rule::settings::Baselines;
use crate::retain::write::karmada;
use crate::retain::write::marks::BASELINE;
use crate::schema::size::{MAX_STORED_BYTES, stored_bytes};

/// Room for what is added after our review, such as a ReplicaSet's own annotations beside its Deployment's.
const SPARE_ANNOTATION_BYTES: usize = 1 << 10;
const SPARE_OBJECT_BYTES: usize = 32 << 10;
/// Such an object leaves room for any baseline, and need not be measured.
const SMALL_OBJECT_BYTES: usize = 64 << 10;

pub struct WithBaseline<'a> {
    pub body: Json<'a>,
    pub warning: Option<Warning<'a>>,
}

pub fn after_sync<'a>(
    covering: &[Named<'_>],
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
    manifest: &Manifest<'a>,
    draft: &Draft<'a>,
) -> WithBaseline<'a> {
    let (facts, result) = (&evidence.facts, &draft.body);
    let quietly = |body| WithBaseline { body, warning: None };
    match evidence.context.settings.baselines {
        Baselines::ReadOnly => return quietly(result.clone()),
        Baselines::ReadAndWrite if manifest.sync_kind == SyncKind::NoManifest => {
            return quietly(with_stored_baseline(result, facts));
        }
        Baselines::ReadAndWrite if !covering.is_empty() => {}
        Baselines::ReadAndWrite | Baselines::Off => return quietly(with_baseline(result, None)),
    }
    let Some(mut next) = manifest.as_baseline(covering, &plan.annotations.from_hub) else {
        return WithBaseline { body: with_baseline(result, None), warning: Some(Warning::NoBaseline) };
    };
    next.held_back = held_back(&next, covering, draft, evidence);
    if let Some(old) = evidence.baseline.as_ref().filter(|old| facts.write.is_dry_run && old.covers_anything()) {
        next.hub = as_stored_where_changed(&next.hub, &old.hub, result, facts);
    }
    stored_in(result, &next, evidence)
}

pub fn stored_in<'a>(body: &Json<'a>, baseline: &Baseline<'a>, evidence: &Evidence<'_, 'a>) -> WithBaseline<'a> {
    let facts = &evidence.facts;
    let (text, warning) = match baseline.write(facts, evidence.context.baseline_key, room_for_baseline(body, facts)) {
        Some((text, Detail::Full)) => (Some(text), None),
        Some((text, Detail::Coarse)) => (Some(text), Some(Warning::CoarseBaseline)),
        None => (None, Some(Warning::NoBaseline)),
    };
    WithBaseline { body: with_baseline(body, text.map(|text| Json::String(text.into()))), warning }
}

/// A conflict is seen only in the one sync that brings the hub's change. So the baseline marks the field from then on,
/// for as long as the local value differs from the hub's.
fn held_back<'a>(
    next: &Baseline<'a>,
    covering: &[Named<'_>],
    draft: &Draft<'a>,
    evidence: &Evidence<'_, 'a>,
) -> BTreeSet<Fingerprint> {
    let mut marks = evidence.baseline.as_ref().map(|old| old.held_back.clone()).unwrap_or_default();
    marks.extend(draft.findings.kept.iter().filter(|kept| kept.is_held_back()).map(|kept| kept.path.fingerprint()));
    if marks.is_empty() {
        return marks;
    }
    let differing = local_changes(next, covering, &draft.body, evidence);
    let paths = differing.iter().flat_map(|kept| kept.path.outward()).map(FieldPath::fingerprint);
    paths.filter(|path| marks.contains(path)).collect()
}

/// Whether the kept values need the `reviewed-for-` entry. Those of a script do only if they could pass for the hub's
/// without it, so that a sync which the script undoes stores nothing, as under Karmada's own scripts.
pub fn holds<'a>(kept: &[Kept<'a>], plan: &Plan<'_>, settled: &Settled<'a>, facts: &Facts<'_, 'a>) -> Holds {
    let needs_entry = |kept: &Kept<'a>| {
        facts.marker().is_some()
            || !settled.altered.is_empty()
            || plan.users_rules().any(|named| named.id == kept.rule)
            || facts.predates_an_unreviewed_update(&kept.path)
    };
    if kept.iter().filter(|kept| !kept.rule.is_builtin()).any(needs_entry) {
        Holds::KeptValues
    } else {
        Holds::NothingKept
    }
}

/// `managed_fields` with the `reviewed-for-` entry that an object with this body is to have.
pub fn with_our_entries<'a>(
    managed_fields: Option<Json<'a>>,
    body: &Json<'a>,
    holds: Holds,
    evidence: &Evidence<'_, 'a>,
    manifest: &Manifest<'a>,
) -> Option<Json<'a>> {
    let (facts, settings) = (&evidence.facts, evidence.context.settings);
    // Housekeeping does not renew a baseline that has missed a sync, so it must not renew the entry either.
    let stays_outdated = || manifest.sync_kind == SyncKind::NoManifest && facts.has_unreviewed_sync();
    if settings.baselines == Baselines::ReadOnly || stays_outdated() {
        return managed_fields;
    }
    let still_holds = manifest.sync_kind == SyncKind::NoManifest && facts.marker().is_some();
    let holds = if still_holds { Holds::KeptValues } else { holds };
    let managed_fields = facts.marked_as_reviewed(managed_fields, body, holds)?;
    let baseline = body.str_at(&["metadata", "annotations", BASELINE]);
    let is_new = baseline.is_some() && baseline != facts.write.observed.annotation(BASELINE);
    let is_cached_dry_run = facts.write.is_dry_run && settings.syncers.caches_diffs(facts.write.field_manager);
    Some(if is_new && is_cached_dry_run { with_baseline_applied(&managed_fields, facts) } else { managed_fields })
}

/// How many bytes a baseline may have without making the object too large for the API server or for etcd.
pub fn room_for_baseline<'a>(body: &Json<'a>, facts: &Facts<'_, 'a>) -> usize {
    if body.bytes() + facts.write.desired.managed_fields.as_ref().map_or(0, Json::bytes) < SMALL_OBJECT_BYTES {
        return MAX_ANNOTATION_BYTES - SMALL_OBJECT_BYTES - SPARE_ANNOTATION_BYTES;
    }
    let rest = body.with_annotation(BASELINE, None);
    let in_annotations = rest.at(ANNOTATIONS).map_or(0, annotation_bytes) + BASELINE.len() + SPARE_ANNOTATION_BYTES;
    let in_body = stored_bytes(facts.schema.root(), &rest);
    let in_object = in_body + facts.write.desired.managed_fields.as_ref().map_or(0, Json::bytes) + SPARE_OBJECT_BYTES;
    MAX_ANNOTATION_BYTES.saturating_sub(in_annotations).min(MAX_STORED_BYTES.saturating_sub(in_object))
}

pub fn with_stored_baseline<'a>(body: &Json<'a>, facts: &Facts<'_, 'a>) -> Json<'a> {
    with_baseline(body, facts.write.observed.body.at(&["metadata", "annotations", BASELINE]).cloned())
}

pub fn with_baseline<'a>(body: &Json<'a>, text: Option<Json<'a>>) -> Json<'a> {
    match text {
        _ if !body.get("metadata").is_some_and(Json::is_map) => body.clone(),
        Some(text) => karmada::with_baseline_listed(&body.with_annotation(BASELINE, Some(text))),
        None => body.with_annotation(BASELINE, None),
    }
}
