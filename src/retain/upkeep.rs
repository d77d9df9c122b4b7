//! Keeps the baseline annotation up to date: on a syncer's writes, and against everyone else's.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::draft::Draft;
use super::evidence::Evidence;
use super::marks::BASELINE;
use super::ownership::{Ownership, Sides};
use super::plan::{Effort, Plan};
use super::rule::Named;
use super::write::Style;
use super::{Baselines, Outcome, Policies, Settings, Warning, Write, drift, word};
use crate::object::quirks::{MAX_ANNOTATION_BYTES, MAX_OBJECT_BYTES};
use crate::object::{ANNOTATIONS, Fingerprint, Json, Object, Place};

/// For what is added after us, such as a ReplicaSet's own annotations beside its Deployment's.
const SPARE_ANNOTATION_BYTES: usize = 1 << 10;
const SPARE_OBJECT_BYTES: usize = 32 << 10;

pub(super) struct Next<'a> {
    /// The result with the baseline that it is to have.
    pub body: Json<'a>,
    pub warning: Option<Warning<'a>>,
    /// Values that Kubernetes owns whole, and in which the write carries a local part along.
    pub still_local: Vec<Place<'a>>,
}

pub(super) fn next_baseline<'a>(
    covering: &[Named<'_>],
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
    written: &Json<'a>,
    draft: &Draft<'a>,
) -> Next<'a> {
    let result = &draft.body;
    let plain = |body| Next { body, warning: None, still_local: Vec::new() };
    match plan.settings.baselines {
        Baselines::ReadOnly => return plain(result.clone()),
        Baselines::ReadAndWrite if evidence.style == Style::Housekeeping => {
            return plain(with_baseline_of(evidence.write.observed, result));
        }
        Baselines::ReadAndWrite if !covering.is_empty() => {}
        Baselines::ReadAndWrite | Baselines::Off => return plain(with_baseline(result, None)),
    }
    let Ok(word) = plan.effort.spend_on(|budget| word::hubs_word(written, covering, evidence, budget)) else {
        return Next { warning: Some(Warning::NoBaseline), ..plain(with_baseline(result, None)) };
    };
    let mut next = Baseline::new(word.hub, covering, &plan.annotations.from_hub);
    next.applied = word.applied;
    next.held_back = held_back(&next, covering, draft, evidence);
    let (text, warning) = next.write(evidence.write.desired, room_in(result, evidence.write.desired));
    Next {
        body: with_baseline(result, text.map(|text| Json::String(text.into()))),
        warning,
        still_local: word.still_local,
    }
}

/// A place is marked from the hub's change on, for as long as it differs from the hub's word.
fn held_back<'a>(
    next: &Baseline<'a>,
    covering: &[Named<'_>],
    draft: &Draft<'a>,
    evidence: &Evidence<'_, 'a>,
) -> BTreeSet<Fingerprint> {
    let mut marks = evidence.baseline.as_ref().map(|old| old.held_back.clone()).unwrap_or_default();
    marks.extend(draft.findings.kept.iter().filter(|kept| kept.is_held_back()).map(|kept| kept.place.fingerprint()));
    if marks.is_empty() {
        return marks;
    }
    let differing = drift::against(next, covering, &draft.body, evidence);
    let places = differing.iter().flat_map(|kept| kept.place.outward()).map(Place::fingerprint);
    places.filter(|place| marks.contains(place)).collect()
}

/// A syncer's CREATE. `write.observed` is [`Object::nothing`].
pub fn on_creation<'a>(write: Write<'_, 'a>, settings: &Settings, policies: &Policies, effort: &Effort) -> Outcome<'a> {
    let evidence = Evidence::gather(write, settings);
    let plan = Plan::new(&evidence, settings, policies, effort);
    let next = next_baseline(
        &plan.covering(&evidence),
        &plan,
        &evidence,
        &write.desired.body,
        &Draft::new(write.desired.body.clone()),
    );
    let outcome = Outcome::between(write.desired, Object { body: next.body, ..write.desired.clone() });
    Outcome { warnings: plan.annotations.warnings.into_iter().chain(next.warning).collect(), ..outcome }
}

/// Anyone else's UPDATE. `kubectl rollout undo`, for one, brings an old baseline back from a ReplicaSet.
pub fn after_local_write<'a>(write: Write<'_, 'a>, settings: &Settings) -> Outcome<'a> {
    let Write { desired, observed, .. } = write;
    // A ReplicaSet's is a mere copy, which its controller would write again and again.
    let is_guarded = settings.baselines == Baselines::ReadAndWrite && observed.kind() != "ReplicaSet";
    let length = observed.annotation(BASELINE).map_or(0, str::len);
    if !is_guarded || desired.annotation(BASELINE) == observed.annotation(BASELINE) {
        return Outcome::between(desired, desired.clone());
    }
    if length > room_in(&desired.body, desired) {
        let body = with_baseline(&desired.body, None);
        return Outcome {
            warnings: vec![Warning::NoBaseline],
            ..Outcome::between(desired, Object { body, ..desired.clone() })
        };
    }
    let body = with_baseline_of(observed, &desired.body);
    let sides = Sides { written: &desired.body, observed: &observed.body, result: &body };
    let managed_fields = Ownership::new(write, &settings.syncers.managers).settle(sides, &[]).managed_fields;
    Outcome::between(desired, Object { body, managed_fields })
}

fn room_in(body: &Json<'_>, desired: &Object<'_>) -> usize {
    let annotations = body.entries_at(ANNOTATIONS).iter();
    let others = annotations
        .filter(|(key, _)| key != BASELINE)
        .map(|(key, value)| key.len() + value.as_str().map_or(0, str::len));
    let in_annotations = others.sum::<usize>() + BASELINE.len() + SPARE_ANNOTATION_BYTES;
    let own = body.str_at(&["metadata", "annotations", BASELINE]).map_or(0, str::len);
    // A Secret is stored decoded, and the API server bounds it well below etcd's limit.
    let stored = if desired.is_secret() { body.bytes() * 3 / 4 } else { body.bytes() };
    let in_object =
        stored.saturating_sub(own) + desired.managed_fields.as_ref().map_or(0, Json::bytes) + SPARE_OBJECT_BYTES;
    MAX_ANNOTATION_BYTES.saturating_sub(in_annotations).min(MAX_OBJECT_BYTES.saturating_sub(in_object))
}

fn with_baseline_of<'a>(source: &Object<'a>, body: &Json<'a>) -> Json<'a> {
    with_baseline(body, source.body.at(&["metadata", "annotations", BASELINE]).cloned())
}

fn with_baseline<'a>(body: &Json<'a>, text: Option<Json<'a>>) -> Json<'a> {
    if body.get("metadata").is_some_and(Json::is_map) { body.with_annotation(BASELINE, text) } else { body.clone() }
}
