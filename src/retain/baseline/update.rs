//! Keeps the baseline annotation up to date: on a syncer's writes, and against everyone else's.

use std::collections::BTreeSet;

use super::Baseline;
pub use super::stored::with_observed_at;
use super::stored::{Detail, only_moves_toward};
use crate::object::{ANNOTATIONS, FieldPath, Fingerprint, Json, Object};
use crate::retain::check::{MAX_STORED_BYTES, stored_bytes};
use crate::retain::draft::Draft;
use crate::retain::evidence::Evidence;
use crate::retain::manifest::{Manifest, News, heard};
use crate::retain::marks::{self, BASELINE, RELEASE_MANAGER};
use crate::retain::merge::{MAX_ANNOTATION_BYTES, annotation_bytes};
use crate::retain::ownership::Settling;
use crate::retain::plan::{Effort, Plan};
use crate::retain::rule::Named;
use crate::retain::{Baselines, Outcome, Policies, Settings, Warning, Write, drift};

/// For what is added after us, such as a ReplicaSet's own annotations beside its Deployment's.
const SPARE_ANNOTATION_BYTES: usize = 1 << 10;
const SPARE_OBJECT_BYTES: usize = 32 << 10;
/// Such an object leaves room in etcd for any baseline, and need not be measured.
const SMALL_OBJECT_BYTES: usize = 64 << 10;
/// A dry run that changes more fields gets the stored baseline whole. Each field costs a copy of the lists around it.
const MAX_DRY_RUN_CHANGES: usize = 64;

/// An object with the baseline that it is to have.
pub struct Updated<'a> {
    pub body: Json<'a>,
    pub warning: Option<Warning<'a>>,
}

pub fn after_sync<'a>(
    covering: &[Named<'_>],
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
    manifest: &Manifest<'a>,
    draft: &Draft<'a>,
) -> Updated<'a> {
    let result = &draft.body;
    let with_text = |text| Updated { body: with_baseline(result, text), warning: None };
    match plan.settings.baselines {
        Baselines::ReadOnly => return Updated { body: result.clone(), warning: None },
        Baselines::ReadAndWrite if manifest.news == News::Nothing => {
            return with_text(stored_text(evidence.write.observed));
        }
        Baselines::ReadAndWrite if !covering.is_empty() => {}
        Baselines::ReadAndWrite | Baselines::Off => return with_text(None),
    }
    let Some(covered) = &manifest.covered else {
        return Updated { warning: Some(Warning::NoBaseline), ..with_text(None) };
    };
    let mut next = Baseline::new(covered.clone(), covering, &plan.annotations.from_hub);
    next.unknown = manifest.unknown.clone();
    next.held_back = held_back(&next, covering, draft, evidence, plan.effort);
    if let Some(old) = evidence.baseline.as_ref().filter(|old| evidence.write.is_dry_run && !old.rules.is_empty()) {
        next.hub = as_stored_where_changed(&next.hub, &old.hub, result, evidence);
    }
    stored_in(result, &next, evidence)
}

fn stored_in<'a>(body: &Json<'a>, baseline: &Baseline<'a>, evidence: &Evidence<'_, 'a>) -> Updated<'a> {
    let (text, warning) = match baseline.write(evidence, room_in(body, evidence)) {
        Some((text, detail)) => {
            (Some(Json::String(text.into())), (detail == Detail::Coarse).then_some(Warning::CoarseBaseline))
        }
        None => (None, Some(Warning::NoBaseline)),
    };
    Updated { body: with_baseline(body, text), warning }
}

/// A field is marked from the hub's change on, for as long as it differs from the hub's manifest.
fn held_back<'a>(
    next: &Baseline<'a>,
    covering: &[Named<'_>],
    draft: &Draft<'a>,
    evidence: &Evidence<'_, 'a>,
    effort: &Effort,
) -> BTreeSet<Fingerprint> {
    let mut marks = evidence.baseline.as_ref().map(|old| old.held_back.clone()).unwrap_or_default();
    marks.extend(draft.findings.kept.iter().filter(|kept| kept.is_held_back()).map(|kept| kept.path.fingerprint()));
    if marks.is_empty() {
        return marks;
    }
    let differing = drift::kept_against(next, covering, &draft.body, evidence, effort);
    let paths = differing.iter().flat_map(|kept| kept.path.outward()).map(FieldPath::fingerprint);
    paths.filter(|path| marks.contains(path)).collect()
}

/// Flux leaves a path under `spec.ignore` out of its apply, but not out of its dry run. A baseline that followed the
/// dry run there would be a difference that no apply settles.
fn as_stored_where_changed<'a>(
    next: &Json<'a>,
    old: &Json<'a>,
    result: &Json<'a>,
    evidence: &Evidence<'_, 'a>,
) -> Json<'a> {
    let observed = &evidence.write.observed.body;
    let moved = evidence.schema.diff(&FieldPath::default(), Some(next), Some(old));
    if moved.len() > MAX_DRY_RUN_CHANGES {
        return if crate::retain::write::changes_content(result, observed) { old.clone() } else { next.clone() };
    }
    moved.iter().filter(|change| !change.is_move()).fold(next.clone(), |hub, change| {
        let list = change.path.outward().filter(|around| around.is_keyless_item()).last().and_then(FieldPath::parent);
        let path = list.unwrap_or(&change.path);
        if path.find(result) == path.find(observed) { hub } else { path.set(&hub, path.find(old).cloned()) }
    })
}

/// For a takeover of someone else's object, which hides from the first manifest that it is the first.
pub fn awaiting_adoption<'a>(body: &Json<'a>, evidence: &Evidence<'_, 'a>) -> Json<'a> {
    let empty = Baseline { hub: Json::empty_map(), awaits_adoption: true, ..Baseline::default() };
    stored_in(body, &empty, evidence).body
}

/// A syncer's CREATE. `write.observed` is [`Object::nothing`].
pub fn on_creation<'a>(write: Write<'_, 'a>, settings: &Settings, policies: &Policies, effort: &Effort) -> Outcome<'a> {
    let evidence = Evidence::gather_with(write, settings, effort);
    let plan = Plan::new(&evidence, settings, policies, effort);
    let covering = plan.covering(&evidence);
    let manifest = plan.manifest(&write.desired.body, &covering, &evidence);
    let Updated { body, warning } =
        after_sync(&covering, &plan, &evidence, &manifest, &Draft::new(write.desired.body.clone()));
    let managed_fields =
        evidence.ownership.marked_as_reviewed(write.desired.managed_fields.clone(), &body, heard(&evidence));
    let outcome = Outcome::between(&evidence.schema, write.desired, Object { body, managed_fields });
    drop(covering);
    Outcome { warnings: plan.annotations.warnings.into_iter().chain(warning).collect(), ..outcome }
}

/// Anyone else's UPDATE. `kubectl rollout undo`, for one, brings an old baseline back from a ReplicaSet.
pub fn after_local_write<'a>(
    write: Write<'_, 'a>,
    settings: &Settings,
    policies: &Policies,
    effort: &Effort,
) -> Outcome<'a> {
    let Write { desired, observed, .. } = write;
    let evidence = Evidence::gather_with(write, settings, effort);
    let outcome = |result| Outcome::between(&evidence.schema, desired, result);
    // A ReplicaSet's is a mere copy, which its controller would write again and again.
    if settings.baselines != Baselines::ReadAndWrite || observed.kind() == "ReplicaSet" {
        return outcome(desired.clone());
    }
    let Some(stored) = observed.annotation(BASELINE) else {
        return outcome(
            with_first_baseline(write, settings, policies, effort)
                .unwrap_or_else(|| Object { body: with_baseline(&desired.body, None), ..desired.clone() }),
        );
    };
    // Anyone can write under that field manager's name.
    let is_handed_back = |text: &str| {
        write.field_manager == Some(RELEASE_MANAGER) && only_moves_toward([desired, observed], stored, text, &evidence)
    };
    if desired.annotation(BASELINE).is_some_and(|text| text == stored || is_handed_back(text)) {
        return outcome(desired.clone());
    }
    if stored.len() > room_in(&desired.body, &evidence) {
        let body = with_baseline(&desired.body, None);
        return Outcome { warnings: vec![Warning::NoBaseline], ..outcome(Object { body, ..desired.clone() }) };
    }
    let body = with_baseline(&desired.body, stored_text(observed));
    let settling = Settling { written: &desired.body, observed: &observed.body, result: &body };
    let managed_fields = evidence.ownership.settle(settling, &[]).managed_fields;
    outcome(Object { body, managed_fields })
}

/// An object that was last synced before a rule covered it gets a baseline from what the syncer owned until now.
fn with_first_baseline<'a>(
    write: Write<'_, 'a>,
    settings: &Settings,
    policies: &Policies,
    effort: &Effort,
) -> Option<Object<'a>> {
    let before = drift::at_rest(Write { desired: write.observed, field_manager: None, ..write }, settings);
    let plan = Plan::new(&before, settings, policies, effort);
    let covering =
        Some(plan.covering(&before)).filter(|rules| !rules.is_empty() && drift::is_synced(write.observed, settings))?;
    let manifest = effort.spend_on(|budget| Manifest::from_ownership(&covering, &before, budget)).ok()?;
    let first = Baseline {
        unknown: manifest.unknown,
        ..Baseline::new(manifest.covered?, &covering, &plan.annotations.from_hub)
    };
    let (text, _) = first.write(&before, room_in(&write.desired.body, &before))?;
    let body = with_baseline(&write.desired.body, Some(Json::String(text.into())));
    Some(Object {
        managed_fields: before.ownership.marked_as_reviewed(
            write.desired.managed_fields.clone(),
            &body,
            heard(&before),
        ),
        body,
    })
}

fn room_in<'a>(body: &Json<'a>, evidence: &Evidence<'_, 'a>) -> usize {
    let rest = body.with_annotation(BASELINE, None);
    let in_annotations = rest.at(ANNOTATIONS).map_or(0, annotation_bytes) + BASELINE.len() + SPARE_ANNOTATION_BYTES;
    let in_body = if rest.bytes() < SMALL_OBJECT_BYTES { 0 } else { stored_bytes(evidence.schema.root(), &rest) };
    let in_object =
        in_body + evidence.write.desired.managed_fields.as_ref().map_or(0, Json::bytes) + SPARE_OBJECT_BYTES;
    MAX_ANNOTATION_BYTES.saturating_sub(in_annotations).min(MAX_STORED_BYTES.saturating_sub(in_object))
}

fn stored_text<'a>(object: &Object<'a>) -> Option<Json<'a>> {
    object.body.at(&["metadata", "annotations", BASELINE]).cloned()
}

fn with_baseline<'a>(body: &Json<'a>, text: Option<Json<'a>>) -> Json<'a> {
    match text {
        _ if !body.get("metadata").is_some_and(Json::is_map) => body.clone(),
        Some(text) => marks::listed_for_karmada(&body.with_annotation(BASELINE, Some(text))),
        None => body.with_annotation(BASELINE, None),
    }
}
