//! How a stored object differs from the hub's word right now. This is what `status` shows and `release` hands back.

use std::collections::HashSet;

use jiff::Timestamp;

use super::baseline::{Baseline, is_digest};
use super::builtin::{Autoscaler, Builtin, replicas};
use super::decide::Origin;
use super::evidence::Evidence;
use super::marks::KarmadaKeys;
use super::outcome::Kept;
use super::ownership::Stripping;
use super::plan::{Effort, Plan};
use super::rule::Named;
use super::walk::{self, Selected, Versions};
use super::write::Style;
use super::{Policies, Rule, RuleId, Settings, Write, guard, stages};
use crate::object::{ANNOTATIONS, Fingerprint, Json, Object, Place, Step};

#[derive(Clone, Debug)]
pub struct Difference<'a> {
    pub place: Place<'a>,
    /// `None` if it was removed here.
    pub local: Option<Json<'a>>,
    pub hub: HubValue<'a>,
    pub manager: Option<String>,
    /// When that manager last wrote to the object.
    pub since: Option<Timestamp>,
    /// The rule that keeps it. With none, the syncer's next write may undo it.
    pub rule: Option<RuleId>,
    /// Whether the hub has changed the field since, and the local value stayed.
    pub is_held_back: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HubValue<'a> {
    Is(Json<'a>),
    Absent,
    /// The baseline has only a digest of it, or of a part of it.
    Digest,
    /// No baseline covers the place.
    Unknown,
}

/// Whether a syncer writes the object. In any other, every field would count as a difference.
pub fn is_synced(object: &Object<'_>, settings: &Settings) -> bool {
    has_syncers_fields(object, settings) || Evidence::gather(Write::new(object, object), settings).baseline.is_some()
}

fn has_syncers_fields(object: &Object<'_>, settings: &Settings) -> bool {
    object.managers().any(|manager| settings.syncers.managers.matches(manager))
}

/// The baseline names its own rules, so `policies` matter only for what it does not cover.
pub fn differences<'a>(
    object: &Object<'a>,
    settings: &Settings,
    policies: &Policies,
    autoscaler: Option<Autoscaler>,
) -> Vec<Difference<'a>> {
    let evidence = at_rest(object, settings, autoscaler);
    let effort = Effort::full();
    let plan = Plan::new(&evidence, settings, policies, &effort);
    let mut survey = Survey::new(&evidence);

    // What the rules would keep of a write that lacks all that is local.
    let stripped = evidence.ownership.strip(&object.body, Stripping::AllThatIsLocal);
    let mut kept = stages::run(&plan, &evidence, &stripped.rest, &object.body).draft.findings.kept;
    kept.retain(|one| evidence.ownership.origin(&one.place, one.value.as_ref()) != Origin::Unowned);
    let (by_builtins, by_others): (Vec<_>, Vec<_>) = kept.into_iter().partition(|one| one.rule.is_builtin());
    survey.add_all(by_builtins.into_iter().map(Local::from));

    if let Some(baseline) = &evidence.baseline {
        let covering = baseline.own_rules();
        let keeping = covering.iter().filter(|(id, _)| !plan.annotations.skips(id));
        let keeping: Vec<_> = keeping.map(|(id, rule)| Named { id: id.clone(), rule }).collect();
        survey.add_covered(kept_against(baseline, &keeping, &object.body, &evidence), Some);

        // A skipped rule covers fields that it does not keep. So does one for a single manager's fields.
        let for_anyone: Vec<_> =
            covering.iter().map(|(id, rule)| (id, Rule { managers: None, ..rule.clone() })).collect();
        let for_anyone: Vec<_> = for_anyone.iter().map(|(id, rule)| Named { id: (*id).clone(), rule }).collect();
        survey.add_covered(kept_against(baseline, &for_anyone, &object.body, &evidence), |_| None);
    }

    // Ownership tells nothing while the syncer's own fields cannot be told from the rest.
    if has_syncers_fields(object, settings) {
        survey.add_all(by_others.into_iter().map(Local::from));
        let style = if KarmadaKeys::of(object).is_some() { Style::Whole } else { Style::Patch };
        let unkept = stripped.removed.into_iter().filter(|(place, _)| {
            evidence.ownership.is_a_local_change(place, style) && !place.outward().any(guard::is_beyond_the_annotation)
        });
        survey.add_all(unkept.map(|(place, value)| Local { place, value: Some(value), rule: None }));
    }

    let mut found = survey.found;
    found.retain(|one| one.rule != Some(RuleId::Builtin(Builtin::Revision)));
    found
}

/// The evidence on a stored object that nobody is writing to.
pub(super) fn at_rest<'w, 'a>(
    object: &'w Object<'a>,
    settings: &'w Settings,
    autoscaler: Option<Autoscaler>,
) -> Evidence<'w, 'a> {
    let mut evidence = Evidence::gather(Write { autoscaler, ..Write::new(object, object) }, settings);
    evidence.style = Style::Housekeeping;
    evidence
}

/// Whether this is a label or annotation that the hub lacks, and that Karmada merges into each of its writes.
pub(super) fn is_carried_by_karmada(object: &Object<'_>, place: &Place<'_>) -> bool {
    let is_merged = place.parent().is_some_and(|map| map.is(ANNOTATIONS) || map.is(&["metadata", "labels"]));
    is_merged && KarmadaKeys::of(object).is_some_and(|hubs| !hubs.include(place))
}

/// What the rules would keep if the hub sent its last word again. That is all that differs from it and is local.
pub(super) fn against<'a>(
    baseline: &Baseline<'a>,
    rules: &[Named<'_>],
    body: &Json<'a>,
    evidence: &Evidence<'_, 'a>,
) -> Vec<Kept<'a>> {
    let mut kept = kept_against(baseline, rules, body, evidence);
    kept.retain(|one| !is_a_default(one, evidence));
    kept
}

/// The same with defaults and other webhooks' values, which stay too.
fn kept_against<'a>(
    baseline: &Baseline<'a>,
    rules: &[Named<'_>],
    body: &Json<'a>,
    evidence: &Evidence<'_, 'a>,
) -> Vec<Kept<'a>> {
    let versions = Versions { written: &baseline.hub, observed: &guard::content_of(body), baseline: Some(baseline) };
    let selected = Effort::full().spend_on(|budget| Selected::all(rules.iter().cloned(), versions, budget));
    walk::merge(&selected.unwrap_or_default(), versions, evidence).findings.kept
}

fn is_a_default<'a>(kept: &Kept<'a>, evidence: &Evidence<'_, 'a>) -> bool {
    evidence.origin(&kept.place, kept.value.as_ref(), kept.written.as_ref()) == Origin::Unowned
}

/// A local value that was found without the baseline's help.
struct Local<'a> {
    place: Place<'a>,
    value: Option<Json<'a>>,
    rule: Option<RuleId>,
}

impl<'a> From<Kept<'a>> for Local<'a> {
    fn from(kept: Kept<'a>) -> Self {
        Self { place: kept.place, value: kept.value, rule: Some(kept.rule) }
    }
}

/// Collects differences, each place once: the first word on it counts.
struct Survey<'s, 'w, 'a> {
    evidence: &'s Evidence<'w, 'a>,
    found: Vec<Difference<'a>>,
    taken: HashSet<Fingerprint>,
    around_taken: HashSet<Fingerprint>,
}

impl<'s, 'w, 'a> Survey<'s, 'w, 'a> {
    fn new(evidence: &'s Evidence<'w, 'a>) -> Self {
        Self { evidence, found: Vec::new(), taken: HashSet::new(), around_taken: HashSet::new() }
    }

    /// `keeper` turns the rule that covers a place into the one that keeps it.
    fn add_covered(&mut self, covered: Vec<Kept<'a>>, keeper: fn(RuleId) -> Option<RuleId>) {
        let start = self.found.len();
        let (defaults, local): (Vec<_>, Vec<_>) = covered.into_iter().partition(|one| is_a_default(one, self.evidence));
        // The hub leaves these out, so they do not differ from it, whoever owns them.
        self.taken.extend(defaults.iter().map(|one| one.place.fingerprint()));
        for Kept { place, value, written, rule, .. } in local {
            let hub = match &written {
                _ if self.is_hidden_by_karmada(&place) => HubValue::Unknown,
                Some(written) => HubValue::of(written),
                None => HubValue::Absent,
            };
            // A built-in rule may have named it already, but only the baseline knows that the hub has no such field.
            let mut by_builtins =
                self.found.iter_mut().take_while(|one| one.rule.as_ref().is_some_and(RuleId::is_builtin));
            match by_builtins.find(|one| one.place.fingerprint() == place.fingerprint()) {
                Some(named) => named.hub = hub,
                None => self.add(place, value, hub, keeper(rule)),
            }
        }
        self.close(start);
    }

    /// A patch removes only what its last manifest had, so this would stay even if it were made the syncer's.
    fn is_not_in_the_manifest(&self, place: &Place<'a>) -> bool {
        let manifest = self.evidence.last_applied().filter(|_| KarmadaKeys::of(self.evidence.write.observed).is_none());
        manifest.is_some_and(|manifest| place.find(manifest).is_none() && !is_known_by_position(place))
    }

    fn add_all(&mut self, all: impl Iterator<Item = Local<'a>>) {
        let start = self.found.len();
        for Local { place, value, rule } in all {
            let base = self.evidence.baseline.as_ref().and_then(|baseline| place.find(&baseline.hub));
            let hub = match base {
                _ if self.is_hidden_by_karmada(&place) => HubValue::Unknown,
                _ if base == value.as_ref() => continue,
                _ if is_carried_by_karmada(self.evidence.write.observed, &place) => HubValue::Absent,
                // Of a map or a list, the baseline may have only the part that a rule covers.
                Some(base) if !base.is_container() && !is_known_by_position(&place) => HubValue::of(base),
                None if self.is_not_in_the_manifest(&place) => HubValue::Absent,
                _ => HubValue::Unknown,
            };
            self.add(place, value, hub, rule);
        }
        self.close(start);
    }

    /// Karmada writes the member's own count into a labelled Deployment, so the hub's never arrives.
    fn is_hidden_by_karmada(&self, place: &Place<'a>) -> bool {
        place.is(replicas::COUNT) && replicas::is_kept_by_karmada(self.evidence.write.observed)
    }

    fn add(&mut self, place: Place<'a>, local: Option<Json<'a>>, hub: HubValue<'a>, rule: Option<RuleId>) {
        let is_within_taken = place.outward().any(|around| self.taken.contains(&around.fingerprint()));
        if is_within_taken || self.around_taken.contains(&place.fingerprint()) {
            return;
        }
        // Whoever owns the list around a removed item need not have removed it.
        let author = self.evidence.ownership.author(&place).filter(|_| local.is_some());
        self.found.push(Difference {
            is_held_back: self.evidence.baseline.as_ref().is_some_and(|baseline| baseline.is_held_back(&place)),
            since: author.as_ref().and_then(|author| author.time),
            manager: author.map(|author| author.manager),
            place,
            local,
            hub,
            rule,
        });
    }

    /// Items with no key share a fingerprint, so those of one source must not shut each other out.
    fn close(&mut self, start: usize) {
        for one in self.found.iter().skip(start) {
            self.taken.insert(one.place.fingerprint());
            self.around_taken.extend(one.place.outward().map(Place::fingerprint));
        }
    }
}

/// Whether the way to a place leads through an item with no key, which may stand elsewhere in the hub's list.
fn is_known_by_position(place: &Place<'_>) -> bool {
    place.steps().into_iter().any(|step| matches!(step, Step::Item { key, .. } if key.is_none()))
}

impl<'a> HubValue<'a> {
    /// Whether `release` can write it.
    pub fn is_known(&self) -> bool {
        matches!(self, Self::Is(_) | Self::Absent)
    }

    fn of(value: &Json<'a>) -> Self {
        fn has_digest(value: &Json<'_>) -> bool {
            is_digest(value) || value.children().any(has_digest)
        }
        if has_digest(value) { Self::Digest } else { Self::Is(value.clone()) }
    }
}
