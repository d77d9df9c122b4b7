//! The baseline: the covered part of the hub's last manifest, remembered in an annotation.
//!
//! With it, a review has three versions of each field and can tell which side changed it. docs/merging.md has the
//! format.

pub mod coverage;
mod other_keys;
pub mod projection;
pub mod text;
mod version_1;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use self::coverage::{Coverage, InBaseline};
use self::projection::project;
use self::text::Covered;
use crate::object::digest::is_coarse;
use crate::object::{Budget, Exhausted, FieldPath, Fingerprint, Json, Path};
use crate::retain::ownership::Facts;
use crate::retain::rule::keep::Keep;
use crate::retain::rule::{Named, Rule, RuleId};

#[derive(Clone, Default)]
pub struct Baseline<'a> {
    /// The covered part of the hub's last manifest, without the API server's defaults.
    pub hub: Json<'a>,
    rules: Vec<Covered>,
    /// The fields where the hub changed a value and the local one stayed.
    pub held_back: BTreeSet<Fingerprint>,
    /// Fields that were changed here before the first baseline was written, so that the hub's value was never seen.
    pub unknown: BTreeSet<Fingerprint>,
    /// Fields that nobody owns and that may be a CRD's defaults. `None` if this was not recorded.
    pub defaults: Option<BTreeSet<Fingerprint>>,
    /// The keep and skip annotations that the hub has set, each with a fingerprint of its value.
    annotations: BTreeMap<String, Fingerprint>,
    /// Set from Flux's takeover of an object that someone else made until its first apply.
    pub awaits_adoption: bool,
}

impl<'a> Baseline<'a> {
    /// `annotations` are the hub's keep and skip annotations, with their values.
    pub fn new(hub: Json<'a>, covering: &[Named<'_>], annotations: &[(&str, &str)]) -> Self {
        let annotations = annotations.iter().map(|&(key, value)| (key.to_owned(), Fingerprint::EMPTY.then(value)));
        let mut spellings = HashSet::new();
        Self {
            hub,
            rules: covering.iter().filter(|named| spellings.insert(&named.rule.spelling)).map(Covered::of).collect(),
            annotations: annotations.collect(),
            ..Self::default()
        }
    }

    pub fn awaiting_adoption() -> Self {
        Self { hub: Json::empty_map(), awaits_adoption: true, ..Self::default() }
    }

    /// The baseline that the object would have if the syncer had last written this manifest.
    pub fn of_manifest(manifest: &Json<'a>, covering: &[Named<'_>], facts: &Facts<'_, 'a>) -> Option<Self> {
        let rules = covering.iter().map(|named| named.rule);
        let covered = project(manifest, rules, facts, &Budget::of(usize::MAX)).ok()?;
        Some(Self::new(facts.schema.root().without_defaults(&covered), covering, &[]))
    }

    /// The same baseline with no field covered, so that `managedFields` alone tell what is local.
    fn forgotten(self) -> Self {
        Self { hub: Json::empty_map(), rules: Vec::new(), unknown: BTreeSet::new(), defaults: None, ..self }
    }

    pub fn covers_anything(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn was_written_for(&self, rule: &Rule) -> bool {
        self.rules.iter().any(|own| own.spelling.path == rule.spelling.path && own.spelling.keys == rule.spelling.keys)
    }

    /// Where this baseline speaks for the `rules` that are about to run. One that was added since has no coverage yet.
    pub fn coverage(&self, rules: &[&Rule], observed: &Json<'_>, budget: &Budget) -> Result<Coverage, Exhausted> {
        let mut coverage = Coverage::default();
        if rules.iter().all(|rule| self.was_written_for(rule)) {
            coverage.observed.itself = self.covers_anything();
            return Ok(coverage);
        }
        let earlier = self.cheap_rules();
        for rule in earlier.iter().chain(rules.iter().copied().filter(|rule| self.was_written_for(rule))) {
            rule.path.add_reach(observed, budget, &mut coverage.observed)?;
            rule.path.add_reach(&self.hub, budget, &mut coverage.base)?;
        }
        Ok(coverage)
    }

    /// Its own rules, but for those with a regular expression. Anyone who can create an object can plant a baseline,
    /// and must not get one compiled.
    fn cheap_rules(&self) -> Vec<Rule> {
        let read = |own: &Covered| Rule::new(own.spelling.clone(), Keep::IfLocal, Path::parse_without_patterns).ok();
        self.rules.iter().filter_map(read).collect()
    }

    /// The rules that it was written for, each as `IfLocal`. With them, `status` needs no right to read the policies.
    pub fn own_rules(&self) -> Vec<(RuleId, Rule)> {
        let read = |own: &Covered| Rule::new(own.spelling.clone(), Keep::IfLocal, Path::parse).ok();
        self.rules.iter().filter_map(|own| Some((RuleId::Policy(own.name.as_str().into()), read(own)?))).collect()
    }

    pub fn has_unknown(&self, path: &FieldPath<'_>) -> bool {
        !self.unknown.is_empty() && self.unknown.contains(&path.fingerprint())
    }

    /// Whether a value that nobody owns may be a default, and not one that admission has added.
    pub fn may_be_a_default(&self, path: &FieldPath<'_>) -> bool {
        self.defaults
            .as_ref()
            .is_none_or(|defaults| path.outward().any(|around| defaults.contains(&around.fingerprint())))
    }

    /// What it says of a field that its rules cover.
    pub fn at(&self, path: &FieldPath<'a>) -> InBaseline<'_, 'a> {
        if path.outward().any(|around| self.has_unknown(around)) {
            InBaseline::NotCovered
        } else if path.outward().skip(1).find_map(|around| around.find(&self.hub)).is_some_and(is_coarse) {
            InBaseline::InsideDigest
        } else {
            InBaseline::of(path.find(&self.hub))
        }
    }

    pub fn is_held_back(&self, path: &FieldPath<'_>) -> bool {
        !self.held_back.is_empty() && path.outward().any(|around| self.held_back.contains(&around.fingerprint()))
    }

    pub fn has_annotation(&self, key: &str, value: &str) -> bool {
        self.annotations.get(key) == Some(&Fingerprint::EMPTY.then(value))
    }
}
