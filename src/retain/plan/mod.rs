//! Which rules apply to an object: the built-in ones, its keep annotation, and the policies for its kind.

pub mod annotations;
pub mod builtin;
pub mod problems;
pub mod stages;

use self::annotations::Annotations;
use self::builtin::replicas;
use crate::object::{Json, Object, group_of};
use crate::retain::evidence::{Context, Evidence};
use crate::retain::merge::never::Forbidden;
use crate::retain::rule::decide::Reason;
use crate::retain::rule::policy::Policy;
use crate::retain::rule::{Builtin, Named, RuleId};
use crate::retain::write::Write;

pub struct Plan<'w> {
    pub context: Context<'w>,
    pub annotations: Annotations<'w>,
    /// Those for the object's kind, in order of name.
    pub policies: Vec<&'w Policy>,
}

impl<'w> Plan<'w> {
    pub fn new(evidence: &Evidence<'w, '_>) -> Self {
        let context = evidence.context;
        let mut annotations = Annotations::read(evidence);
        annotations.warn_of_unknown_names(|name| Builtin::named(name).is_some() || context.policies.contains(name));
        let object = evidence.facts.write.subject();
        if is_sent_only_in_audit_mode(object, context) {
            annotations.keep.clear();
            return Self { context, annotations, policies: Vec::new() };
        }
        Self { context, annotations, policies: context.policies.for_kind(object) }
    }

    pub fn annotation_rules(&self) -> impl Iterator<Item = Named<'_>> {
        self.annotations.keep.iter().map(|rule| Named { id: RuleId::KeepAnnotation, rule })
    }

    /// The rules of the keep annotation and of all policies for the kind.
    pub fn users_rules(&self) -> impl Iterator<Item = Named<'_>> {
        self.annotation_rules().chain(self.policies.iter().flat_map(|policy| policy.rules()))
    }

    /// The same, without the policies whose namespaces, names or selector leave this object out.
    pub fn rules_in_scope(&self, write: Write<'_, '_>) -> impl Iterator<Item = Named<'_>> {
        let in_scope: Vec<_> = self.policies.iter().filter(|policy| policy.scope.excludes(write).is_none()).collect();
        self.annotation_rules().chain(in_scope.into_iter().flat_map(|policy| policy.rules()))
    }

    /// The same, without the policies in audit mode.
    fn enforced_rules(&self, write: Write<'_, '_>) -> impl Iterator<Item = Named<'_>> {
        let is_enforced = |policy: &&&Policy| !policy.audit && policy.scope.excludes(write).is_none();
        let enforced: Vec<_> = self.policies.iter().filter(is_enforced).collect();
        self.annotation_rules().chain(enforced.into_iter().flat_map(|policy| policy.rules()))
    }

    /// The rules with `keep: Never`. The skip annotation does not turn them off.
    pub fn forbidden(&self, write: Write<'_, '_>) -> Forbidden<'_> {
        Forbidden::by(self.enforced_rules(write))
    }

    /// Why a rule does not run, if it is disabled or the skip annotation names it.
    pub fn why_off(&self, id: &RuleId) -> Option<Reason> {
        match id {
            RuleId::Builtin(builtin) if self.context.settings.disabled.contains(builtin) => Some(Reason::Disabled),
            _ => self.annotations.skips(id).then_some(Reason::Skipped),
        }
    }

    /// The rules that the baseline is written for. A skipped rule is among them, so that the baseline is current when
    /// the hub removes its skip annotation.
    pub fn covering(&self, write: Write<'_, '_>) -> Vec<Named<'_>> {
        let mut rules: Vec<_> = self.enforced_rules(write).filter(|named| named.rule.asks_who_changed()).collect();
        if self.context.autoscaler.is_some() && !self.context.settings.disabled.contains(&Builtin::Replicas) {
            rules.push(Named { id: RuleId::Builtin(Builtin::Replicas), rule: &replicas::AUTOSCALED });
        }
        rules
    }

    /// The written object and the observed body. Their `status` is parsed only if a rule or a script may look at it.
    pub fn readable_objects<'a>(&self, write: Write<'_, 'a>) -> (Object<'a>, Json<'a>) {
        let by_a_script = self.policies.iter().filter_map(|policy| policy.script()).any(|one| one.may_read_status());
        if by_a_script || self.users_rules().any(|named| named.rule.path.may_read_status()) {
            (Object { body: write.desired.full_body(), ..write.desired.clone() }, write.observed.full_body())
        } else {
            (write.desired.clone(), write.observed.body.clone())
        }
    }
}

/// Once the webhook enforces, it no longer sees such an object. So its keep annotation and `*` targets would keep nothing.
fn is_sent_only_in_audit_mode(object: &Object<'_>, context: Context<'_>) -> bool {
    let own = (object.kind(), group_of(object.api_version()));
    let mut naming = context.policies.naming_the_kind_of(object).flat_map(|policy| &policy.scope.targets);
    context.settings.audit_only_kinds.iter().any(|kind| kind.split_once('.').unwrap_or((kind, "")) == own)
        && !naming.any(|target| (&*target.kind, target.group()) == own)
}
