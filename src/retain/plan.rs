//! Which rules bear on an object.

use std::cell::Cell;

use super::annotations::Annotations;
use super::builtin::{Builtin, replicas};
use super::decide::Reason;
use super::evidence::Evidence;
use super::manifest::Manifest;
use super::rule::Named;
use super::{Policies, Policy, RuleId, Settings};
use crate::object::{Budget, Exhausted, Json};

/// Well under a second on a slow core.
const FULL_STEPS: usize = 10_000_000;
/// Well under a millisecond.
const BRIEF_STEPS: usize = 10_000;

/// How long the paths of each policy, and those of the keep annotation, may run.
pub struct Effort {
    steps: usize,
    was_too_little: Cell<bool>,
}

impl Effort {
    pub fn full() -> Self {
        Self { steps: FULL_STEPS, was_too_little: Cell::new(false) }
    }

    /// For a first try on a thread that others wait for.
    pub fn brief() -> Self {
        Self { steps: BRIEF_STEPS, ..Self::full() }
    }

    pub fn was_too_little(&self) -> bool {
        self.was_too_little.get()
    }

    pub(super) fn spend_on<T>(&self, work: impl FnOnce(&Budget) -> Result<T, Exhausted>) -> Result<T, Exhausted> {
        work(&Budget::of(self.steps)).inspect_err(|_| self.was_too_little.set(true))
    }
}

pub struct Plan<'w> {
    pub settings: &'w Settings,
    pub annotations: Annotations<'w>,
    /// Those for the object's kind, in order of name.
    pub policies: Vec<&'w Policy>,
    pub effort: &'w Effort,
}

impl<'w> Plan<'w> {
    pub fn new(
        evidence: &Evidence<'w, '_>,
        settings: &'w Settings,
        policies: &'w Policies,
        effort: &'w Effort,
    ) -> Self {
        let mut annotations = Annotations::read(evidence, settings);
        annotations.warn_of_unknown_names(|name| Builtin::named(name).is_some() || policies.contains(name));
        let policies = policies.for_kind(evidence.write.subject());
        Self { settings, annotations, policies, effort }
    }

    pub fn annotation_rules(&self) -> impl Iterator<Item = Named<'_>> {
        self.annotations.keep.iter().map(|rule| Named { id: RuleId::KeepAnnotation, rule })
    }

    /// Those of the keep annotation and of all policies for the kind.
    pub fn users_rules(&self) -> impl Iterator<Item = Named<'_>> {
        self.annotation_rules().chain(self.policies.iter().flat_map(|policy| policy.rules()))
    }

    /// The same, less the policies that leave this object out.
    pub fn rules_in_scope(&self, evidence: &Evidence<'_, '_>) -> impl Iterator<Item = Named<'_>> {
        let in_scope: Vec<_> =
            self.policies.iter().filter(|policy| policy.scope.excludes(evidence.write).is_none()).collect();
        self.annotation_rules().chain(in_scope.into_iter().flat_map(|policy| policy.rules()))
    }

    pub fn why_off(&self, id: &RuleId) -> Option<Reason> {
        match id {
            RuleId::Builtin(builtin) if self.settings.disabled.contains(builtin) => Some(Reason::Disabled),
            _ => self.annotations.skips(id).then_some(Reason::Skipped),
        }
    }

    pub fn manifest<'a>(
        &self,
        written: &Json<'a>,
        covering: &[Named<'_>],
        evidence: &Evidence<'_, 'a>,
    ) -> Manifest<'a> {
        let manifest = self.effort.spend_on(|budget| Manifest::of(written, covering, evidence, budget));
        manifest.unwrap_or_else(|Exhausted| Manifest::unreadable())
    }

    /// The rules that need a baseline, skipped or not: it must go on following the hub while they are.
    pub fn covering(&self, evidence: &Evidence<'_, '_>) -> Vec<Named<'_>> {
        let write = evidence.write;
        let enforced = self.policies.iter().filter(|policy| !policy.audit && policy.scope.excludes(write).is_none());
        let mut rules: Vec<_> = self.annotation_rules().chain(enforced.flat_map(|policy| policy.rules())).collect();
        rules.retain(|named| named.rule.needs_baseline());
        if write.autoscaler.is_some() && !self.settings.disabled.contains(&Builtin::Replicas) {
            rules.push(Named { id: RuleId::Builtin(Builtin::Replicas), rule: &replicas::AUTOSCALED });
        }
        rules
    }
}
