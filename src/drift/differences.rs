//! How a stored object differs from the hub's manifest right now. This is what `status` shows and `release` hands back.

use std::collections::HashSet;

use jiff::Timestamp;

use super::keepers::name_keepers;
use crate::object::digest::has_digest;
use crate::object::{FieldPath, Fingerprint, Json, REPLICAS, Selection};
use crate::retain::baseline::coverage::InBaseline;
use crate::retain::evidence::{Evidence, StoredObject};
use crate::retain::manifest::Manifest;
use crate::retain::merge::draft::Kept;
use crate::retain::merge::local_changes::local_changes;
use crate::retain::ownership::Facts;
use crate::retain::ownership::strip::Stripping;
use crate::retain::ownership::style::Style;
use crate::retain::plan::Plan;
use crate::retain::plan::stages;
use crate::retain::rule::decide::Origin;
use crate::retain::rule::guard;
use crate::retain::rule::{Builtin, Named, Rule, RuleId};
use crate::retain::write::karmada::{self, KarmadaKeys};

#[derive(Clone, Debug)]
pub struct Difference<'a> {
    pub path: FieldPath<'a>,
    /// `None` if it was removed here.
    pub local: Option<Json<'a>>,
    pub hub: HubValue<'a>,
    pub manager: Option<String>,
    /// When that manager last wrote to the object.
    pub since: Option<Timestamp>,
    /// The rule that would keep it now. With none, the syncer's next write may undo it.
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
    /// No baseline covers the field.
    Unknown,
}

/// The baseline and the owners tell what differs. Only today's rules tell what is kept.
pub fn differences<'a>(stored: &StoredObject<'_, 'a>) -> Vec<Difference<'a>> {
    let StoredObject { object, evidence } = stored;
    let plan = Plan::new(evidence);
    let mut collector = Collector::new(evidence);

    // What the rules would keep of a write that lacks all that is local.
    let stripped = evidence.facts.strip(&object.body, Stripping::AllThatIsLocal);
    let mut kept = stages::run(&plan, evidence, &Manifest::default(), &stripped.rest, &object.body).draft.findings.kept;
    kept.retain(|one| evidence.facts.origin(&one.path, one.value.as_ref()) != Origin::Unowned);
    let (by_builtins, by_others): (Vec<_>, Vec<_>) = kept.into_iter().partition(|one| one.rule.is_builtin());
    collector.add_all(by_builtins.into_iter().map(Local::from));

    if let Some(baseline) = &evidence.baseline {
        let covering = baseline.own_rules();
        let keeping = covering.iter().filter(|(id, _)| !plan.annotations.skips(id));
        let keeping: Vec<_> = keeping.map(|(id, rule)| Named { id: id.clone(), rule }).collect();
        collector.add_covered(local_changes(baseline, &keeping, &object.body, evidence));

        // A skipped rule covers fields that it does not keep. So does one for a single manager's fields.
        let for_anyone: Vec<_> =
            covering.iter().map(|(id, rule)| (id, Rule { managers: None, ..rule.clone() })).collect();
        let for_anyone: Vec<_> = for_anyone.iter().map(|(id, rule)| Named { id: (*id).clone(), rule }).collect();
        collector.add_covered(local_changes(baseline, &for_anyone, &object.body, evidence));
        for named in &for_anyone {
            let _ = evidence
                .context
                .effort
                .spend_on(|budget| named.rule.path.add_to(&mut collector.covered, &object.body, &object.body, budget));
        }
    }

    // Ownership tells nothing while the syncer's own fields cannot be told from the rest.
    if stored.has_syncers_fields() {
        collector.add_all(by_others.into_iter().map(Local::from));
        let style = if KarmadaKeys::of(object).is_some() { Style::Update } else { Style::Patch };
        let unkept = stripped.removed.into_iter().filter(|(path, _)| {
            evidence.facts.is_a_local_change(path, style) && !path.outward().any(guard::is_beyond_the_annotation)
        });
        collector.add_all(unkept.map(|(path, value)| Local { path, value: Some(value), rule: None }));
    }

    let mut found = collector.found;
    found.retain(|one| one.rule != Some(RuleId::Builtin(Builtin::Revision)));
    name_keepers(stored, &mut found);
    found
}

/// A local value that was found without the baseline's help.
struct Local<'a> {
    path: FieldPath<'a>,
    value: Option<Json<'a>>,
    rule: Option<RuleId>,
}

impl<'a> From<Kept<'a>> for Local<'a> {
    fn from(kept: Kept<'a>) -> Self {
        Self { path: kept.path, value: kept.value, rule: Some(kept.rule) }
    }
}

/// Collects differences, each field once: the first source that names it counts.
struct Collector<'s, 'w, 'a> {
    evidence: &'s Evidence<'w, 'a>,
    last_applied: Option<Json<'a>>,
    found: Vec<Difference<'a>>,
    /// Where the baseline has told all that differs.
    covered: Selection,
    taken: HashSet<Fingerprint>,
    around_taken: HashSet<Fingerprint>,
}

impl<'s, 'w, 'a> Collector<'s, 'w, 'a> {
    fn new(evidence: &'s Evidence<'w, 'a>) -> Self {
        let last_applied =
            evidence.facts.last_applied().filter(|_| KarmadaKeys::of(evidence.facts.write.observed).is_none());
        Self {
            evidence,
            last_applied,
            found: Vec::new(),
            covered: Selection::default(),
            taken: HashSet::new(),
            around_taken: HashSet::new(),
        }
    }

    fn add_covered(&mut self, covered: Vec<Kept<'a>>) {
        let start = self.found.len();
        for Kept { path, value, written, .. } in covered {
            let parent = path
                .parent()
                .zip(self.evidence.baseline.as_ref())
                .and_then(|(parent, baseline)| parent.find(&baseline.hub));
            let written = written
                .or_else(|| self.evidence.facts.schema.at(&path).default(parent).filter(|value| !value.is_container()));
            let hub = match self.evidence.baseline.as_ref().map(|baseline| baseline.at(&path)) {
                _ if self.is_hidden_by_karmada(&path) => HubValue::Unknown,
                None | Some(InBaseline::NotCovered | InBaseline::InsideDigest) => HubValue::Unknown,
                Some(InBaseline::Absent | InBaseline::Value(_) | InBaseline::Digest) => {
                    written.as_ref().map_or(HubValue::Absent, HubValue::of)
                }
            };
            // A built-in rule may have named it already, but only the baseline knows that the hub has no such field.
            let mut by_builtins =
                self.found.iter_mut().take_while(|one| one.rule.as_ref().is_some_and(RuleId::is_builtin));
            match by_builtins.find(|one| one.path.fingerprint() == path.fingerprint()) {
                Some(named) => named.hub = hub,
                None => self.add(path, value, hub, None),
            }
        }
        self.close(start);
    }

    /// A patch removes only what its last manifest had, so this would stay even if it were made the syncer's.
    fn is_not_in_the_manifest(&self, path: &FieldPath<'a>) -> bool {
        self.last_applied.as_ref().is_some_and(|manifest| path.find(manifest).is_none() && !path.goes_by_position())
    }

    fn add_all(&mut self, all: impl Iterator<Item = Local<'a>>) {
        let start = self.found.len();
        for Local { path, value, rule } in all {
            let base = self.evidence.baseline.as_ref().and_then(|baseline| path.find(&baseline.hub));
            let hub = match base {
                _ if self.is_hidden_by_karmada(&path) => HubValue::Unknown,
                _ if base == value.as_ref() => continue,
                _ if rule != Some(RuleId::Builtin(Builtin::EmptyStructs))
                    && self.is_explained(&path, value.as_ref()) =>
                {
                    continue;
                }
                _ if karmada::copies_from_the_member(self.evidence.facts.write.observed, &path) => HubValue::Absent,
                // Of a map or a list, the baseline may have only the part that a rule covers.
                Some(base) if !base.is_container() && !path.goes_by_position() => HubValue::of(base),
                None if self.is_not_in_the_manifest(&path) => HubValue::Absent,
                _ => HubValue::Unknown,
            };
            self.add(path, value, hub, rule);
        }
        self.close(start);
    }

    /// Whether the baseline has found the value to be the hub's, or it is only a default.
    fn is_explained(&self, path: &FieldPath<'a>, value: Option<&Json<'a>>) -> bool {
        let facts @ Facts { write, schema, .. } = &self.evidence.facts;
        let parent = path.parent().and_then(|parent| parent.find(&write.observed.body));
        let is_default = value.is_some_and(|value| schema.at(path).equals_absent(value, parent));
        self.covered.contains(path, &write.observed.body) || (is_default && !facts.was_set_by_itself(path))
    }

    /// Karmada writes the member's own count into a labelled Deployment, so the hub's never arrives.
    fn is_hidden_by_karmada(&self, path: &FieldPath<'a>) -> bool {
        path.is(REPLICAS) && karmada::retains_replicas(self.evidence.facts.write.observed)
    }

    fn add(&mut self, path: FieldPath<'a>, local: Option<Json<'a>>, hub: HubValue<'a>, rule: Option<RuleId>) {
        let is_within_taken = path.outward().any(|around| self.taken.contains(&around.fingerprint()));
        if is_within_taken || self.around_taken.contains(&path.fingerprint()) {
            return;
        }
        // Whoever owns the list around a removed item need not have removed it.
        let author = self.evidence.facts.author(&path).filter(|_| local.is_some());
        self.found.push(Difference {
            is_held_back: self.evidence.baseline.as_ref().is_some_and(|baseline| baseline.is_held_back(&path)),
            since: author.as_ref().and_then(|author| author.time),
            manager: author.map(|author| author.manager),
            path,
            local,
            hub,
            rule,
        });
    }

    /// Ends one source of differences. Items with no key share a fingerprint, so a source's own are marked as taken
    /// only now.
    fn close(&mut self, start: usize) {
        for one in self.found.iter().skip(start) {
            self.taken.insert(one.path.fingerprint());
            self.around_taken.extend(one.path.outward().map(FieldPath::fingerprint));
        }
    }
}

impl<'a> HubValue<'a> {
    /// Whether `release` can write it.
    pub fn is_known(&self) -> bool {
        matches!(self, Self::Is(_) | Self::Absent)
    }

    pub(super) fn of(value: &Json<'a>) -> Self {
        if has_digest(value) { Self::Digest } else { Self::Is(value.clone()) }
    }
}
