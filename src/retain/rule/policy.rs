//! Policies as a review uses them: checked, compiled and indexed by kind.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::decide::Reason;
use super::effort::Effort;
use super::{Named, Rule, RuleId};
use crate::object::{Globs, Json, Object, group_of};
use crate::retain::write::Write;

pub struct Policy {
    pub name: String,
    pub scope: Scope,
    /// Report what would be retained, and change nothing.
    pub audit: bool,
    pub denies_on_error: bool,
    pub action: Action,
}

pub enum Action {
    Retain {
        rules: Vec<Rule>,
        script: Option<Box<dyn Script>>,
    },
    /// The policy is in the cluster but is invalid, for this reason.
    Fail(String),
}

impl Policy {
    pub fn id(&self) -> RuleId {
        RuleId::Policy(self.name.as_str().into())
    }

    pub fn rules(&self) -> impl Iterator<Item = Named<'_>> {
        let rules = match &self.action {
            Action::Retain { rules, .. } => &rules[..],
            Action::Fail(_) => &[],
        };
        rules.iter().map(|rule| Named { id: self.id(), rule })
    }

    pub fn script(&self) -> Option<&dyn Script> {
        match &self.action {
            Action::Retain { script, .. } => script.as_deref(),
            Action::Fail(_) => None,
        }
    }
}

pub trait Script: Send + Sync {
    fn run<'a>(&self, desired: &Json<'a>, observed: &Json<'a>, effort: Effort<'_>) -> Result<Json<'a>, ScriptError>;

    /// Whether its text names `managedFields`. Only then is it shown them, since they are costly to convert to Lua.
    fn names_managed_fields(&self) -> bool;

    fn may_read_status(&self) -> bool;

    fn pace(&self) -> Pace;
}

/// How long a script's recent runs took, and so which threads it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// It is worth a first try with [`Effort::Brief`].
    Quick,
    Usual,
    /// It must not share threads with sound scripts.
    Slow,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ScriptError {
    pub line: Option<usize>,
    /// A script may put field values in here, so it goes to the writer and not into the log.
    pub cause: String,
}

impl ScriptError {
    pub fn new(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "script line {line}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

#[derive(Default)]
pub struct Scope {
    pub targets: Vec<Target>,
    pub namespaces: Option<Globs>,
    pub names: Option<Globs>,
    pub labels: Vec<Requirement>,
}

/// A kind of object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Target {
    /// The group and version, such as apps/v1. A * is any text.
    pub api_version: String,
    /// The kind, such as Deployment. A * is any text, and matches only kinds that the webhook is sent anyway.
    pub kind: String,
}

impl Target {
    pub fn has_wildcard(&self) -> bool {
        self.api_version.contains('*') || self.kind.contains('*')
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        if !self.has_wildcard() {
            return self.api_version == api_version && self.kind == kind;
        }
        Globs::new([&self.api_version]).matches(api_version) && Globs::new([&self.kind]).matches(kind)
    }
}

/// One term of a label selector.
pub struct Requirement {
    pub key: String,
    /// With `None`, the label only has to exist.
    pub values: Option<Vec<String>>,
    pub negated: bool,
}

impl Scope {
    pub fn targets_kind_of(&self, object: &Object<'_>) -> bool {
        self.targets.iter().any(|target| target.matches(object.api_version(), object.kind()))
    }

    /// Why an object of a targeted kind is out of scope, if it is.
    pub fn excludes(&self, write: Write<'_, '_>) -> Option<Reason> {
        let object = write.subject();
        let leaves_out =
            |globs: &Option<Globs>, field| globs.as_ref().is_some_and(|globs| !globs.matches(object.metadata(field)));
        let selects = |object: &Object<'_>| self.labels.iter().all(|requirement| requirement.is_met_by(object));
        if leaves_out(&self.namespaces, "namespace") {
            Some(Reason::OtherNamespace)
        } else if leaves_out(&self.names, "name") {
            Some(Reason::OtherName)
        } else if !selects(write.desired) && !selects(object) {
            Some(Reason::OtherLabels)
        } else {
            None
        }
    }
}

impl Requirement {
    fn is_met_by(&self, object: &Object<'_>) -> bool {
        let is_listed = |value: &str| self.values.as_ref().is_none_or(|values| values.iter().any(|one| one == value));
        object.label(&self.key).is_some_and(is_listed) != self.negated
    }
}

/// All policies in force. Those for other kinds cost a review nothing.
#[derive(Default)]
pub struct Policies {
    /// Those with a `*` in a target.
    with_wildcards: Vec<Arc<Policy>>,
    /// By the kind of each target that has no `*`, in whichever group and version.
    by_kind: HashMap<String, Vec<Arc<Policy>>>,
    all: Vec<Arc<Policy>>,
    has_item_keys: bool,
}

impl Policies {
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>) -> Self {
        let mut sorted: Vec<_> = policies.into_iter().collect();
        sorted.sort_by(|a, b| a.name.cmp(&b.name));
        let has_item_keys = sorted.iter().flat_map(|policy| policy.rules()).any(|named| !named.rule.item_key.is_none());
        let mut index = Self { all: sorted.clone(), has_item_keys, ..Self::default() };
        for policy in sorted {
            for target in &policy.scope.targets {
                let listed = match target.has_wildcard() {
                    true => &mut index.with_wildcards,
                    false => index.by_kind.entry(target.kind.clone()).or_default(),
                };
                if !listed.last().is_some_and(|last| Arc::ptr_eq(last, &policy)) {
                    listed.push(policy.clone());
                }
            }
        }
        index
    }

    /// Those with a target of this kind, in whichever group and version.
    pub fn naming_the_kind_of(&self, object: &Object<'_>) -> impl Iterator<Item = &Policy> {
        self.by_kind.get(object.kind()).into_iter().flatten().map(|policy| &**policy)
    }

    /// The policies that target the object's kind, in order of name.
    pub fn for_kind(&self, object: &Object<'_>) -> Vec<&Policy> {
        let candidates = self.naming_the_kind_of(object).chain(self.with_wildcards.iter().map(|policy| &**policy));
        let mut all: Vec<_> = candidates.filter(|policy| policy.scope.targets_kind_of(object)).collect();
        // A file and the cluster may each have a policy of one name, and a policy may be in both indexes.
        let mut seen = HashSet::new();
        all.retain(|policy| self.with_wildcards.is_empty() || seen.insert(std::ptr::from_ref(*policy)));
        all.sort_by_key(|policy| &policy.name);
        all
    }

    /// The enforced rules with an `itemKey` that have the object in their scope.
    pub fn keying_rules(&self, write: Write<'_, '_>) -> Vec<&Rule> {
        let enforced =
            self.has_item_keys.then(|| self.for_write(write)).into_iter().flatten().filter(|policy| !policy.audit);
        enforced.flat_map(Policy::rules).map(|named| named.rule).filter(|rule| !rule.item_key.is_none()).collect()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.all().any(|policy| policy.name == name)
    }

    pub fn all(&self) -> impl Iterator<Item = &Policy> {
        self.all.iter().map(|policy| &**policy)
    }

    /// The policies that have the object in their scope.
    pub fn for_write(&self, write: Write<'_, '_>) -> impl Iterator<Item = &Policy> {
        self.for_kind(write.subject()).into_iter().filter(move |policy| policy.scope.excludes(write).is_none())
    }
}
