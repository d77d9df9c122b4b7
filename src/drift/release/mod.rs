//! Hands local values back to the hub.
//!
//! A value that the baseline has is written, if that is known to be the hub's current one.
//! Any other is given to the syncer in `managedFields`, which makes it the hub's,
//! so that the syncer's next write lands there.

mod choice;
mod hand_over;
pub mod missed_write;
pub mod values;

use std::collections::HashSet;

use jiff::Timestamp;

use self::hand_over::{handed_to_the_syncer, outlasts_a_hand_over};
use self::values::with_hub_values;
use super::differences::{Difference, HubValue};
use super::stopped::StoppedManifest;
use crate::managed_fields::entries::STAND_IN;
use crate::object::{FieldPath, Fingerprint, Json, Object};
use crate::retain::baseline::text::with_observed_at;
use crate::retain::evidence::{Evidence, StoredObject};
use crate::retain::manifest::Manifest;
use crate::retain::ownership::Facts;
use crate::retain::ownership::marker::Completeness;
use crate::retain::plan::Plan;
use crate::retain::plan::stages;
use crate::retain::rule::RuleId;
use crate::retain::write::karmada;
use crate::retain::write::marks::{BASELINE, RELEASE_MANAGER};

/// One object's differences, divided into those to hand back and those to leave.
pub struct Release<'r, 's, 'a> {
    pub stored: &'r StoredObject<'s, 'a>,
    pub chosen: &'r [Difference<'a>],
    pub others: &'r [Difference<'a>],
    /// When a hold last stopped a write. Unless a sync came later, the baseline lacks the hub's current manifest.
    pub write_stopped_at: Option<Timestamp>,
    /// That write, if the hold was still there to tell.
    pub stopped: Option<StoppedManifest<'r>>,
}

pub struct Released<'a> {
    /// The object to store.
    pub object: Object<'a>,
    /// For each chosen difference.
    pub results: Vec<ReleaseResult>,
    /// The field manager to write as. Whoever changes a part of an atomic list comes
    /// to own all of it, and a `fieldManager` rule must go on keeping the other parts.
    pub write_as: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReleaseResult {
    /// It has the hub's value again.
    Written,
    /// It is the syncer's now.
    HandedOver,
    /// This rule keeps it whoever owns it.
    KeptBy(RuleId),
    /// It has one owner with a difference that was not chosen, and would take that along.
    Inseparable,
    /// No syncer owns anything in the object, so there is nobody to give it to.
    NoSyncer,
    /// It was added here, so the syncer's patches would leave it. And the hub may have added it since.
    NeverPatched,
}

impl ReleaseResult {
    pub fn is_handed_back(&self) -> bool {
        matches!(self, Self::Written | Self::HandedOver)
    }
}

impl<'a> Release<'_, '_, 'a> {
    pub fn plan(&self) -> Released<'a> {
        let evidence = &self.stored.evidence;
        let facts = &evidence.facts;
        let chosen = &self.with_outdated_values_forgotten(evidence)[..];
        let body = with_hub_values(evidence, chosen, self.others);
        let staying = staying(self.others, facts);
        let is_separable = |one: &Difference<'a>| !staying.contains(&whole_of(&one.path, facts));
        let never_patched = self
            .chosen
            .iter()
            .filter(|one| outlasts_a_hand_over(one, evidence) && self.is_in_the_stopped_write(one).is_none());
        let never_patched: HashSet<_> = never_patched.map(|one| one.path.fingerprint()).collect();

        let unknown = chosen.iter().filter(|one| !one.hub.is_known() && is_separable(one));
        let unknown: Vec<_> = unknown.map(|one| &one.path).collect();
        let trial =
            handed_to_the_syncer(facts, &unknown).map(|all| Object { body: body.clone(), managed_fields: Some(all) });
        let still_kept = trial.as_ref().map(|trial| self.still_kept(trial, &unknown));
        let result = |one: &Difference<'a>| match &still_kept {
            _ if one.hub.is_known() => ReleaseResult::Written,
            _ if !is_separable(one) => ReleaseResult::Inseparable,
            _ if never_patched.contains(&one.path.fingerprint()) => ReleaseResult::NeverPatched,
            None => ReleaseResult::NoSyncer,
            Some(kept) => match kept.iter().find(|(path, _)| path.overlaps(&one.path)) {
                Some((_, rule)) => ReleaseResult::KeptBy(rule.clone()),
                None => ReleaseResult::HandedOver,
            },
        };
        let results: Vec<_> = chosen.iter().map(result).collect();

        let handed_over = chosen.iter().zip(&results).filter(|(_, result)| **result == ReleaseResult::HandedOver);
        let handed_over: Vec<_> = handed_over.map(|(one, _)| &one.path).collect();
        let managed_fields =
            handed_to_the_syncer(facts, &handed_over).or_else(|| self.stored.object.managed_fields.clone());
        let shared = chosen.iter().find(|one| one.hub.is_known() && !is_separable(one));
        let write_as = shared.and_then(|one| facts.author(&one.path));
        let write_as = write_as.map_or(RELEASE_MANAGER.into(), |author| [STAND_IN, &author.manager].concat());
        Released {
            object: Object { body: with_atomic_values_adopted(&body, &handed_over, evidence), managed_fields },
            results,
            write_as,
        }
    }

    /// If the baseline may have missed a manifest, its values count as unknown. Writing them could bring back the very
    /// version that an incident was about.
    fn with_outdated_values_forgotten(&self, evidence: &Evidence<'_, 'a>) -> Vec<Difference<'a>> {
        let has_missed_a_write =
            self.write_stopped_at.is_some_and(|stopped| evidence.facts.last_reviewed_sync() <= Some(stopped));
        let is_current = !has_missed_a_write && evidence.facts.completeness() == Completeness::Complete;
        let is_remembered = |one: &Difference<'a>| {
            evidence.baseline.is_some() && !karmada::copies_from_the_member(self.stored.object, &one.path)
        };
        let must_be_removed = |one: &Difference<'a>| {
            outlasts_a_hand_over(one, evidence) && self.is_in_the_stopped_write(one) == Some(false)
        };
        let forgotten = |one: &Difference<'a>| match !is_current && is_remembered(one) && !must_be_removed(one) {
            true => Difference { hub: HubValue::Unknown, ..one.clone() },
            false => one.clone(),
        };
        self.chosen.iter().map(forgotten).collect()
    }

    fn is_in_the_stopped_write(&self, difference: &Difference<'a>) -> Option<bool> {
        self.stopped?.has(difference)
    }

    /// What the rules would keep of a write that lacks these fields.
    fn still_kept(&self, object: &Object<'a>, paths: &[&FieldPath<'a>]) -> Vec<(FieldPath<'a>, RuleId)> {
        let evidence = &StoredObject::new(object, self.stored.evidence.context).evidence;
        let plan = Plan::new(evidence);
        let written = paths.iter().rev().fold(object.body.clone(), |body, path| path.remove(&body));
        let kept = stages::run(&plan, evidence, &Manifest::default(), &written, &object.body).draft.findings.kept;
        kept.into_iter().map(|kept| (kept.path, kept.rule)).collect()
    }
}

/// The API server credits the written values to the writer, whatever `managedFields` it sends. So it takes a
/// second write to make them the syncer's, or a later server-side apply would conflict there.
///
/// Returns the `managedFields` for that write, if one is needed. `now` is the object as it is by then.
pub fn ownership_afterwards<'a>(
    now: &StoredObject<'_, 'a>,
    chosen: &[Difference<'a>],
    others: &[Difference<'a>],
) -> Option<Json<'a>> {
    let (facts, stored) = (&now.evidence.facts, now.object);
    let staying = staying(others, facts);
    let is_due = |one: &&Difference<'a>| {
        let has_hub_value = match &one.hub {
            HubValue::Is(value) => {
                let node = facts.schema.at(&one.path);
                one.path.find(&stored.body).is_some_and(|stored| node.without_defaults(stored) == *value)
            }
            HubValue::Absent => {
                facts.owners(&one.path).are_atomic() && one.path.find(&stored.body) != one.local.as_ref()
            }
            HubValue::Digest | HubValue::Unknown => false,
        };
        has_hub_value
            && facts.are_only_local(&facts.owners(&one.path))
            && !staying.contains(&whole_of(&one.path, facts))
    };
    let paths: Vec<_> = chosen.iter().filter(is_due).map(|one| &one.path).collect();
    if paths.is_empty() { None } else { handed_to_the_syncer(facts, &paths) }
}

/// The values, each owned as a whole, in which something is to stay local.
fn staying<'a>(others: &[Difference<'a>], facts: &Facts<'_, 'a>) -> HashSet<Fingerprint> {
    others.iter().map(|one| whole_of(&one.path, facts)).collect()
}

/// A value that the hub never sent stays in an atomic list even if the syncer owns the list, since another webhook may
/// have put it there. To hand such a value back, the baseline must say that it is the hub's. So it must for a value that
/// is nested too deeply to be merged, over which a write is denied for as long as it differs from the baseline.
fn with_atomic_values_adopted<'a>(
    body: &Json<'a>,
    handed_over: &[&FieldPath<'a>],
    evidence: &Evidence<'_, 'a>,
) -> Json<'a> {
    let facts = &evidence.facts;
    let inside =
        handed_over.iter().filter(|path| facts.owners(path).are_atomic() && !facts.owners(path).are_atomic_at(path));
    let too_deep = handed_over.iter().filter(|path| path.find(body).is_some_and(Json::is_unread_container));
    let paths: Vec<_> = inside.chain(too_deep).map(|path| facts.owners(path).owned_path(path)).collect();
    let text = evidence
        .facts
        .write
        .observed
        .annotation(BASELINE)
        .filter(|_| !paths.is_empty() && !evidence.facts.write.observed.is_secret());
    match text.and_then(|text| with_observed_at(text, body, &paths, facts)) {
        Some(text) => body.with_annotation(BASELINE, Some(Json::String(text.into()))),
        None => body.clone(),
    }
}

/// The field itself, or the atomic value around it.
fn whole_of<'a>(path: &FieldPath<'a>, facts: &Facts<'_, 'a>) -> Fingerprint {
    facts.owners(path).owned_path(path).fingerprint()
}
