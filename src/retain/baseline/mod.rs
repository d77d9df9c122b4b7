//! The baseline: what the hub last said about the covered paths, remembered in an annotation.
//!
//! With it, a review has three versions of each field and can tell which side changed it. docs/baseline.md has the format.

mod digest;
mod projection;
mod stored;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

pub use self::digest::is_digest;
pub use self::projection::project;
use self::stored::Covered;
use super::rule::Named;
use super::{Keep, Rule, RuleId, guard};
use crate::object::{Budget, Fingerprint, Json, Object, Path, Place};

#[derive(Default)]
pub struct Baseline<'a> {
    /// The covered part of the hub's manifest, as the API server saw it. A digest stands for a value that neither
    /// the write nor the observed object has.
    pub hub: Json<'a>,
    rules: Vec<Covered>,
    /// The same, read only once a rule is not among them word for word.
    plain_rules: OnceCell<Vec<Rule>>,
    /// Set if the hub's word came by server-side apply.
    pub applied: Option<Applied>,
    /// The places where the hub changed a value and the local one stayed.
    pub held_back: BTreeSet<Fingerprint>,
    /// The keep and skip annotations that the hub has set, each with a fingerprint of its value.
    annotations: BTreeMap<String, Fingerprint>,
}

#[derive(Clone, Default, serde::Deserialize, serde::Serialize)]
pub struct Applied {
    pub manager: String,
    /// The names of the fields in `hub` that the manifest did not have itself.
    defaults: BTreeSet<String>,
    /// The places where it had such a field all the same, as when only one container has an `imagePullPolicy`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    explicit: BTreeSet<Fingerprint>,
}

impl Applied {
    /// `explicit` are the leaves that the manifest had, and `defaults` all others.
    pub fn new(manager: &str, explicit: &[Place<'_>], defaults: &[Place<'_>]) -> Self {
        let defaults: BTreeSet<_> = defaults.iter().map(|place| place.name().to_owned()).collect();
        let namesakes = explicit.iter().filter(|place| defaults.contains(place.name()));
        Self { manager: manager.to_owned(), explicit: namesakes.map(Place::fingerprint).collect(), defaults }
    }

    pub fn is_default(&self, place: &Place<'_>) -> bool {
        self.defaults.contains(place.name()) && !self.explicit.contains(&place.fingerprint())
    }
}

impl<'a> Baseline<'a> {
    /// As if the syncer had last written this manifest.
    pub fn of_manifest(manifest: &Object<'a>, covering: &[Named<'_>]) -> Option<Self> {
        let content = guard::content_of(&manifest.body);
        let hub = projection::project(&content, covering, &Budget::of(usize::MAX), &|_| None).ok()?;
        Some(Self::new(hub, covering, &[]))
    }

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

    /// Whether it has the hub's word on all that the rule selects.
    pub fn covers(&self, rule: &Rule) -> bool {
        let is_same = |covered: &Covered| {
            covered.spelling.path == rule.spelling.path && covered.spelling.keys == rule.spelling.keys
        };
        self.rules.iter().any(is_same) || self.plain_rules().iter().any(|own| own.contains(rule))
    }

    /// The paths that it covers within those of a rule that has since been widened.
    pub fn paths_within(&self, rule: &Rule) -> impl Iterator<Item = &Path> {
        self.plain_rules().iter().filter(|own| rule.contains(own)).map(|own| &own.path)
    }

    /// Anyone who can create an object can plant these, so only cheap paths count.
    fn plain_rules(&self) -> &[Rule] {
        let read = |covered: &Covered| Rule::new(covered.spelling.clone(), Keep::IfLocal, Path::parse_cheap).ok();
        self.plain_rules.get_or_init(|| self.rules.iter().filter_map(read).collect())
    }

    /// The rules that it was written for, each as if it kept all that is local. With them it can be read alone.
    pub fn own_rules(&self) -> Vec<(RuleId, Rule)> {
        let rule = |covered: &Covered| Rule::new(covered.spelling.clone(), Keep::IfLocal, Path::parse).ok();
        self.rules
            .iter()
            .filter_map(|covered| Some((RuleId::Policy(covered.name.as_str().into()), rule(covered)?)))
            .collect()
    }

    pub fn is_held_back(&self, place: &Place<'_>) -> bool {
        !self.held_back.is_empty() && place.outward().any(|around| self.held_back.contains(&around.fingerprint()))
    }

    pub fn has_annotation(&self, key: &str, value: &str) -> bool {
        self.annotations.get(key) == Some(&Fingerprint::EMPTY.then(value))
    }
}
