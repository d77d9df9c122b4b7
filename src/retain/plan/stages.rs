//! Runs the rules in their order: the built-in ones, the keep annotation, policies by name, `empty-structs`, and
//! last those with `keep: Never`.
//!
//! Rules that follow each other share one merge, so their order does not matter. A script sees all that came before it.

use std::collections::HashSet;

use super::Plan;
use super::builtin::empty_structs;
use super::builtin::restart_stamps;
use super::problems::{Failure, Warning};
use crate::object::{Budget, Exhausted, Json, MANAGED_FIELDS, MAX_DEPTH};
use crate::retain::evidence::Evidence;
use crate::retain::manifest::Manifest;
use crate::retain::merge::claim::Selected;
use crate::retain::merge::draft::{Draft, Kept};
use crate::retain::merge::{Merge, never};
use crate::retain::rule::decide::Reason;
use crate::retain::rule::guard;
use crate::retain::rule::keep::Keep;
use crate::retain::rule::policy::{Action, Policy, Script, ScriptError};
use crate::retain::rule::{Builtin, Named, Rule, RuleId};
use crate::retain::validity::repair::{repair, without_leftovers};

const TOO_COSTLY: &str = "its paths take too long on this object";

pub struct Staged<'a> {
    pub draft: Draft<'a>,
    /// The write without the carried local values on which a rule has decided. A kept value gives way to what this has.
    pub without_local: Json<'a>,
    /// A rule with `keep: Never` that took out a local value which the write carried along.
    pub cut_by: Option<RuleId>,
    /// What policies in audit mode would have kept.
    pub audited: Vec<Kept<'a>>,
    pub failures: Vec<Failure>,
    pub warnings: Vec<Warning<'a>>,
}

pub fn run<'a>(
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
    manifest: &Manifest<'a>,
    written: &Json<'a>,
    observed: &Json<'a>,
) -> Staged<'a> {
    let (draft, without_local) = (Draft::new(written.clone()), written.clone());
    let staged =
        Staged { draft, without_local, cut_by: None, audited: Vec::new(), failures: Vec::new(), warnings: Vec::new() };
    let merge = Merge::new(evidence, manifest, observed.clone(), []);
    let mut stages = Stages { plan, evidence, written, observed, merge, waiting: Vec::new(), staged };
    stages.keep_trusted_annotations();
    if plan.users_rules().next().is_some() {
        let is_guarded = plan.users_rules().any(|named| guard::is_needed_for(named.rule));
        let body = &stages.staged.draft.body;
        let source =
            if is_guarded { guard::for_rules(observed, body, evidence.facts.write.observed) } else { observed.clone() };
        let in_scope = plan.rules_in_scope(evidence.facts.write).map(|named| named.rule);
        stages.merge = Merge::new(evidence, manifest, source, in_scope);
        stages.merge.enforced.extend(plan.enforced_rules(evidence.facts.write).map(|named| named.rule));
    }
    stages.add_builtins();
    stages.add_annotation();
    for policy in &plan.policies {
        if let Err(error) = stages.add_policy(policy) {
            let denies = policy.denies_on_error && !policy.audit;
            stages.staged.failures.push(Failure { policy: policy.name.clone(), error, denies });
            if denies {
                break;
            }
        }
    }
    stages.merge_waiting();
    stages.keep_empty_structs();
    stages.take_back_what_is_forbidden(manifest);
    if let Some(rule) = stages.staged.draft.findings.too_deep.take() {
        let error = ScriptError::new(format_args!(
            "it covers a local change that is nested over {MAX_DEPTH} levels deep, and cannot be merged. Narrow its paths, \
             or use keep: Always"
        ));
        stages.staged.failures.push(Failure { policy: rule.name().to_owned(), error, denies: true });
    }
    stages.staged
}

struct Stages<'s, 'w, 'a> {
    plan: &'s Plan<'s>,
    evidence: &'s Evidence<'w, 'a>,
    written: &'s Json<'a>,
    observed: &'s Json<'a>,
    merge: Merge<'s, 'w, 'a>,
    /// The rules that have been collected for the next merge.
    waiting: Vec<Selected<'s>>,
    staged: Staged<'a>,
}

impl<'s, 'a> Stages<'s, '_, 'a> {
    /// Keeps trusted local keep and skip annotations in a merge of their own, because all other rules are kept away
    /// from those.
    fn keep_trusted_annotations(&mut self) {
        self.add_unbounded(&RuleId::LocalAnnotations, &self.plan.annotations.trusted);
        self.merge_waiting();
    }

    fn add_builtins(&mut self) {
        for builtin in Builtin::ALL.into_iter().filter(|&builtin| builtin != Builtin::EmptyStructs) {
            let id = RuleId::Builtin(builtin);
            if self.is_on(&id) {
                let rules = builtin.rules(self.written, self.evidence, &mut self.staged.draft.findings);
                self.add_unbounded(&id, &rules);
            }
        }
    }

    /// Adds built-in rules, whose paths need no budget.
    fn add_unbounded(&mut self, id: &RuleId, rules: &[&'s Rule]) {
        let rules = rules.iter().map(|&rule| Named { id: id.clone(), rule });
        let selected = self.merge.select(rules, &Budget::of(usize::MAX));
        self.waiting.extend(selected.unwrap_or_default());
    }

    fn add_annotation(&mut self) {
        if self.plan.annotations.keep.is_empty() || !self.is_on(&RuleId::KeepAnnotation) {
            return;
        }
        match self.select(self.plan.annotation_rules()) {
            Ok(selected) => self.waiting.extend(selected),
            Err(Exhausted) => self.staged.warnings.push(Warning::KeepTooCostly),
        }
    }

    fn add_policy(&mut self, policy: &'s Policy) -> Result<(), ScriptError> {
        let id = policy.id();
        if let Some(reason) = policy.scope.excludes(self.evidence.facts.write) {
            self.staged.draft.findings.let_land(&id, None, reason);
            return Ok(());
        }
        if !self.is_on(&id) {
            return Ok(());
        }
        if let Action::Fail(cause) = &policy.action {
            return Err(ScriptError::new(cause));
        }
        let script = policy.script();
        // An auditing policy changes nothing, and a script may fail. Such a policy runs alone, on a copy of the draft.
        let is_tried = policy.audit || script.is_some();
        if is_tried {
            self.merge_waiting();
        }
        let selected = self.select(policy.rules()).map_err(|_| ScriptError::new(TOO_COSTLY))?;
        if !is_tried {
            self.waiting.extend(selected);
            return Ok(());
        }
        let (mut trial, without_local) = self.merged(&selected);
        let scripted = script.map(|script| self.run_script(script, &trial.body)).transpose()?;
        if policy.audit {
            if let Some(body) = scripted {
                trial.replace(&self.evidence.facts, &id, body, self.written);
            }
            self.staged.audited.extend(trial.findings.kept);
        } else {
            self.staged.without_local = without_local;
            self.staged.draft.adopt(trial);
            if let Some(body) = scripted {
                self.staged.draft.replace(&self.evidence.facts, &id, body, self.written);
            }
        }
        Ok(())
    }

    fn run_script(&self, script: &dyn Script, desired: &Json<'a>) -> Result<Json<'a>, ScriptError> {
        let mut observed = self.observed.clone();
        if script.names_managed_fields() {
            observed = observed.with(MANAGED_FIELDS, self.evidence.facts.write.observed.full_managed_fields());
        }
        guard::script_result(script.run(desired, &observed, self.plan.context.effort)?, desired, self.observed)
    }

    fn keep_empty_structs(&mut self) {
        let id = RuleId::Builtin(Builtin::EmptyStructs);
        if self.is_on(&id)
            && let Some(body) = empty_structs::settle(&self.staged.draft.body, self.observed, &self.evidence.facts)
        {
            self.staged.draft.replace(&self.evidence.facts, &id, body, self.written);
        }
    }

    fn take_back_what_is_forbidden(&mut self, manifest: &Manifest<'a>) {
        let (facts, forbidden) = (&self.evidence.facts, self.plan.forbidden(self.evidence.facts.write));
        let Staged { draft, without_local, failures, cut_by, .. } = &mut self.staged;
        for rule in forbidden.ids() {
            let effort = self.plan.context.effort;
            let take_back = |body| {
                let rest =
                    effort.spend_on(|budget| forbidden.take_back(rule, [body, self.written], manifest, facts, budget));
                rest.map(|rest| without_leftovers(rest, body, facts))
            };
            match take_back(&draft.body).and_then(|body| Ok((body, take_back(without_local)?))) {
                Ok((body, without)) => {
                    draft.give_way(facts, body, &never::why(rule));
                    if std::mem::replace(without_local, without) != *without_local {
                        *cut_by = Some(rule.clone());
                    }
                }
                Err(Exhausted) => {
                    let denies = self.plan.policies.iter().any(|policy| policy.id() == *rule && policy.denies_on_error);
                    failures.push(Failure { policy: rule.to_string(), error: ScriptError::new(TOO_COSTLY), denies });
                }
            }
        }
    }

    /// Whether the rule is enabled. If it is skipped or disabled, records that for `explain`.
    fn is_on(&mut self, id: &RuleId) -> bool {
        let reason = self.plan.why_off(id);
        reason.inspect(|&reason| self.staged.draft.findings.let_land(id, None, reason)).is_none()
    }

    /// Runs the paths of one policy, or of the keep annotation. If they select nothing, records that for `explain`.
    fn select(&mut self, rules: impl Iterator<Item = Named<'s>>) -> Result<Vec<Selected<'s>>, Exhausted> {
        let mut rules = rules.filter(|named| named.rule.keep != Keep::Never).peekable();
        let Some(id) = rules.peek().map(|first| first.id.clone()) else { return Ok(Vec::new()) };
        let selected = self.plan.context.effort.spend_on(|budget| self.merge.select(rules, budget))?;
        if selected.is_empty() {
            self.staged.draft.findings.let_land(&id, None, Reason::SelectsNothing);
        }
        Ok(selected)
    }

    fn merge_waiting(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        if !waiting.is_empty() {
            let (draft, without_local) = self.merged(&waiting);
            self.staged.draft.adopt(draft);
            self.staged.without_local = without_local;
        }
    }

    /// The draft after these rules, and what [`Staged::without_local`] is then.
    fn merged(&self, selected: &[Selected<'_>]) -> (Draft<'a>, Json<'a>) {
        let Staged { draft: before, without_local, .. } = &self.staged;
        let Some(users_rule) = selected.iter().map(|one| &one.id).rfind(|id| !id.is_builtin()) else {
            return (self.merge.run(selected, &before.body), without_local.clone());
        };
        let already_kept: HashSet<_> = before.findings.kept.iter().map(|kept| kept.path.fingerprint()).collect();
        let start = self.merge.without_carried(selected, &before.body, &already_kept);
        let without_local = if *without_local == before.body {
            start.clone()
        } else {
            self.merge.without_carried(selected, without_local, &already_kept)
        };

        let mut draft = self.merge.run(selected, &start);
        let last_to_keep = draft.findings.kept.last().map(|kept| kept.rule.clone()).filter(|rule| !rule.is_builtin());
        if last_to_keep.is_some() || start != before.body {
            repair(
                &mut draft,
                last_to_keep.as_ref().unwrap_or(users_rule),
                &self.evidence.facts,
                &start,
                self.observed,
            );
        }
        if self.plan.why_off(&RuleId::Builtin(Builtin::RestartStamps)).is_none() {
            restart_stamps::let_later_restarts_land(&mut draft, &start, self.evidence);
        }
        (draft, without_local)
    }
}
