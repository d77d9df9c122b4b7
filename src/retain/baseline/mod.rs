//! The baseline: the covered part of the hub's last manifest, remembered in an annotation.
//!
//! With it, a review has three versions of each field and can tell which side changed it. docs/merging.md has the
//! format.

mod digest;
mod projection;
mod stored;
pub mod update;
mod version_1;

use std::collections::{BTreeMap, BTreeSet};

pub use self::digest::{BaselineKey, UNKNOWN_DIGEST, has_digest, is_coarse};
pub use self::projection::project;
use self::stored::Covered;
use super::evidence::Evidence;
use super::rule::Named;
use super::{Keep, Rule, RuleId};
use crate::object::{Budget, Exhausted, FieldPath, Fingerprint, Json, Object, Path, Selection};

#[derive(Clone, Default)]
pub struct Baseline<'a> {
    /// Without the API server's defaults. A digest stands for a value that neither side has any more.
    pub hub: Json<'a>,
    rules: Vec<Covered>,
    /// The fields where the hub changed a value and the local one stayed.
    pub held_back: BTreeSet<Fingerprint>,
    /// Covered fields of which the hub's value was never seen.
    pub unknown: BTreeSet<Fingerprint>,
    /// The keep and skip annotations that the hub has set, each with a fingerprint of its value.
    annotations: BTreeMap<String, Fingerprint>,
    /// Set between a syncer's takeover of someone else's object and its first manifest.
    pub awaits_adoption: bool,
}

/// What a baseline's rules reached, in the observed object and in the baseline. Anywhere else, ownership decides.
#[derive(Default)]
pub struct Memory {
    pub observed: Selection,
    pub base: Selection,
}

impl<'a> Baseline<'a> {
    /// `annotations` are the hub's keep and skip annotations, with their values.
    pub fn new(hub: Json<'a>, covering: &[Named<'_>], annotations: &[(&str, &str)]) -> Self {
        let annotations = annotations.iter().map(|&(key, value)| (key.to_owned(), Fingerprint::EMPTY.then(value)));
        Self {
            hub,
            rules: covering.iter().map(Covered::of).collect(),
            annotations: annotations.collect(),
            ..Self::default()
        }
    }

    /// As if the syncer had last written this manifest.
    pub fn of_manifest(manifest: &Object<'a>, covering: &[Named<'_>], evidence: &Evidence<'_, 'a>) -> Option<Self> {
        let rules = covering.iter().map(|named| named.rule);
        let covered = project(&manifest.body, rules, evidence, &Budget::of(usize::MAX)).ok()?;
        Some(Self::new(evidence.schema.root().without_defaults(&covered), covering, &[]))
    }

    /// The same with no memory of any field, so that ownership decides.
    fn forgotten(self) -> Self {
        Self { hub: Json::empty_map(), rules: Vec::new(), unknown: BTreeSet::new(), ..self }
    }

    pub fn was_written_for(&self, rule: &Rule) -> bool {
        self.rules.iter().any(|own| own.spelling.path == rule.spelling.path && own.spelling.keys == rule.spelling.keys)
    }

    /// `rules` are those that are about to ask.
    pub fn memory(&self, rules: &[&Rule], observed: &Json<'_>, budget: &Budget) -> Result<Memory, Exhausted> {
        let mut memory = Memory::default();
        if rules.iter().all(|rule| self.was_written_for(rule)) {
            memory.observed.itself = !self.rules.is_empty();
            return Ok(memory);
        }
        let earlier = self.cheap_rules();
        for rule in earlier.iter().chain(rules.iter().copied().filter(|rule| self.was_written_for(rule))) {
            rule.path.add_reach(observed, budget, &mut memory.observed)?;
            rule.path.add_reach(&self.hub, budget, &mut memory.base)?;
        }
        Ok(memory)
    }

    /// Anyone who can create an object can plant a baseline, so no regular expression is compiled for it.
    fn cheap_rules(&self) -> Vec<Rule> {
        let read = |own: &Covered| Rule::new(own.spelling.clone(), Keep::IfLocal, Path::parse_without_patterns).ok();
        self.rules.iter().filter_map(read).collect()
    }

    /// The rules that it was written for, each as if it kept all that is local. With them it can be read alone.
    pub fn own_rules(&self) -> Vec<(RuleId, Rule)> {
        let read = |own: &Covered| Rule::new(own.spelling.clone(), Keep::IfLocal, Path::parse).ok();
        self.rules.iter().filter_map(|own| Some((RuleId::Policy(own.name.as_str().into()), read(own)?))).collect()
    }

    pub fn has_unknown(&self, path: &FieldPath<'_>) -> bool {
        !self.unknown.is_empty() && self.unknown.contains(&path.fingerprint())
    }

    /// Whether all that it has of this field is a digest of something around it.
    pub fn is_coarse_around(&self, path: &FieldPath<'a>) -> bool {
        path.outward().skip(1).find_map(|around| around.find(&self.hub)).is_some_and(is_coarse)
    }

    pub fn is_held_back(&self, path: &FieldPath<'_>) -> bool {
        !self.held_back.is_empty() && path.outward().any(|around| self.held_back.contains(&around.fingerprint()))
    }

    pub fn has_annotation(&self, key: &str, value: &str) -> bool {
        self.annotations.get(key) == Some(&Fingerprint::EMPTY.then(value))
    }
}
