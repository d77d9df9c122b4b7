//! Hands local values back to the hub.
//!
//! A value that the baseline has is written, if that is known to be the hub's current one.
//! Any other is given to the syncer in `managedFields`, which makes it the hub's,
//! so that the syncer's next write lands there.

mod choice;
mod values;

use std::collections::HashSet;

use jiff::Timestamp;

pub use self::values::{hubs_last_write, with_hubs_values};
use super::baseline::update::with_observed_at;
use super::builtin::Autoscaler;
use super::drift::{at_rest, is_carried_by_karmada};
use super::evidence::Evidence;
use super::manifest::Manifest;
use super::marks::{BASELINE, RELEASE_MANAGER};
use super::ownership::{Heard, Ownership};
use super::plan::{Effort, Plan};
use super::{Difference, HubValue, Policies, RuleId, Settings, Write, stages};
use crate::object::{FieldPath, Fingerprint, Json, Object};

/// One object's differences, divided into those to hand back and those to leave.
pub struct Release<'r, 'a> {
    pub object: &'r Object<'a>,
    pub settings: &'r Settings,
    pub policies: &'r Policies,
    pub autoscaler: Option<Autoscaler>,
    pub chosen: &'r [Difference<'a>],
    pub others: &'r [Difference<'a>],
    /// When a hold last stopped a write. Unless a sync came later, the baseline lacks the hub's current manifest.
    pub write_stopped_at: Option<Timestamp>,
}

pub struct Released<'a> {
    /// The object to store.
    pub object: Object<'a>,
    /// For each chosen difference.
    pub fates: Vec<Fate>,
    /// The field manager to write as. Whoever changes a part of an atomic list comes
    /// to own all of it, and a `fieldManager` rule must go on keeping the other parts.
    pub write_as: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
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
}

impl Fate {
    pub fn is_handed_back(&self) -> bool {
        matches!(self, Self::Written | Self::HandedOver)
    }
}

impl<'a> Release<'_, 'a> {
    pub fn plan(&self) -> Released<'a> {
        let evidence =
            at_rest(Write { autoscaler: self.autoscaler, ..Write::new(self.object, self.object) }, self.settings);
        let ownership = &evidence.ownership;
        let chosen = &self.with_outdated_values_forgotten(&evidence)[..];
        let body = values::with_hubs_values(&evidence, chosen, self.others);
        let staying = self.staying(ownership);
        let is_separable = |one: &Difference<'a>| !staying.contains(&whole_of(&one.path, ownership));

        let unknown = chosen.iter().filter(|one| !one.hub.is_known() && is_separable(one));
        let unknown: Vec<_> = unknown.map(|one| &one.path).collect();
        let trial = ownership.handed_over(&unknown).map(|all| Object { body: body.clone(), managed_fields: Some(all) });
        let still_kept = trial.as_ref().map(|trial| self.still_kept(trial, &unknown));
        let fate = |one: &Difference<'a>| match &still_kept {
            _ if one.hub.is_known() => Fate::Written,
            _ if !is_separable(one) => Fate::Inseparable,
            None => Fate::NoSyncer,
            Some(kept) => match kept.iter().find(|(path, _)| path.overlaps(&one.path)) {
                Some((_, rule)) => Fate::KeptBy(rule.clone()),
                None => Fate::HandedOver,
            },
        };
        let fates: Vec<_> = chosen.iter().map(fate).collect();

        let handed_over = chosen.iter().zip(&fates).filter(|(_, fate)| **fate == Fate::HandedOver);
        let handed_over: Vec<_> = handed_over.map(|(one, _)| &one.path).collect();
        let managed_fields = ownership.handed_over(&handed_over).or_else(|| self.object.managed_fields.clone());
        let shared = chosen.iter().find(|one| one.hub.is_known() && !is_separable(one));
        let write_as = shared.and_then(|one| ownership.author(&one.path));
        let write_as = write_as.map_or(RELEASE_MANAGER.into(), |author| Ownership::stand_in_for(&author.manager));
        Released {
            object: Object { body: with_atomic_values_adopted(&body, &handed_over, &evidence), managed_fields },
            fates,
            write_as,
        }
    }

    /// To write what the hub once said could bring back the very version that an incident was about.
    fn with_outdated_values_forgotten(&self, evidence: &Evidence<'_, 'a>) -> Vec<Difference<'a>> {
        let has_missed_a_write =
            self.write_stopped_at.is_some_and(|stopped| evidence.ownership.last_reviewed_sync() <= Some(stopped));
        let is_current = !has_missed_a_write && evidence.ownership.heard() == Heard::All;
        let is_remembered =
            |one: &Difference<'a>| evidence.baseline.is_some() && !is_carried_by_karmada(self.object, &one.path);
        let forgotten = |one: &Difference<'a>| match !is_current && is_remembered(one) {
            true => Difference { hub: HubValue::Unknown, ..one.clone() },
            false => one.clone(),
        };
        self.chosen.iter().map(forgotten).collect()
    }

    /// The API server credits the written values to the writer, whatever `managedFields` it sends. So it takes a
    /// second write to make them the syncer's, or a later server-side apply would conflict there.
    ///
    /// Returns the `managedFields` for that write, if one is needed. `stored` is the object as it is by then.
    pub fn ownership_afterwards(&self, stored: &Object<'a>) -> Option<Json<'a>> {
        let ownership = Ownership::new(Write::new(stored, stored), &self.settings.syncers.managers);
        let staying = self.staying(&ownership);
        let is_due = |one: &&Difference<'a>| {
            let has_hubs_value = match &one.hub {
                HubValue::Is(value) => {
                    let node = ownership.schema.at(&one.path);
                    one.path.find(&stored.body).is_some_and(|stored| node.without_defaults(stored) == *value)
                }
                HubValue::Absent => {
                    ownership.of(&one.path).are_atomic() && one.path.find(&stored.body) != one.local.as_ref()
                }
                HubValue::Digest | HubValue::Unknown => false,
            };
            has_hubs_value
                && ownership.are_only_local(&ownership.of(&one.path))
                && !staying.contains(&whole_of(&one.path, &ownership))
        };
        let paths: Vec<_> = self.chosen.iter().filter(is_due).map(|one| &one.path).collect();
        if paths.is_empty() { None } else { ownership.handed_over(&paths) }
    }

    /// The values, each owned as a whole, in which something is to stay local.
    fn staying(&self, ownership: &Ownership<'_, 'a>) -> HashSet<Fingerprint> {
        self.others.iter().map(|one| whole_of(&one.path, ownership)).collect()
    }

    /// What the rules would keep of a write that lacks these fields.
    fn still_kept(&self, object: &Object<'a>, paths: &[&FieldPath<'a>]) -> Vec<(FieldPath<'a>, RuleId)> {
        let evidence = at_rest(Write { autoscaler: self.autoscaler, ..Write::new(object, object) }, self.settings);
        let effort = Effort::full();
        let plan = Plan::new(&evidence, self.settings, self.policies, &effort);
        let written = paths.iter().rev().fold(object.body.clone(), |body, path| path.remove(&body));
        let kept = stages::run(&plan, &evidence, &Manifest::default(), &written, &object.body).draft.findings.kept;
        kept.into_iter().map(|kept| (kept.path, kept.rule)).collect()
    }
}

/// What the hub never sent stays in an atomic list even if the syncer owns that, since another webhook may have put it
/// there. So there the baseline has to say that it is the hub's.
fn with_atomic_values_adopted<'a>(
    body: &Json<'a>,
    handed_over: &[&FieldPath<'a>],
    evidence: &Evidence<'_, 'a>,
) -> Json<'a> {
    let ownership = &evidence.ownership;
    let inside =
        handed_over.iter().filter(|path| ownership.of(path).are_atomic() && !ownership.of(path).are_atomic_at(path));
    let paths: Vec<_> = inside.map(|path| ownership.of(path).owned_path(path)).collect();
    let text = evidence
        .write
        .observed
        .annotation(BASELINE)
        .filter(|_| !paths.is_empty() && !evidence.write.observed.is_secret());
    match text.and_then(|text| with_observed_at(text, body, &paths, evidence)) {
        Some(text) => body.with_annotation(BASELINE, Some(Json::String(text.into()))),
        None => body.clone(),
    }
}

/// The field itself, or the atomic value around it.
fn whole_of<'a>(path: &FieldPath<'a>, ownership: &Ownership<'_, 'a>) -> Fingerprint {
    ownership.of(path).owned_path(path).fingerprint()
}
