//! The write as the rules so far have left it, and what there is to say about that.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use crate::object::{FieldPath, Fingerprint, Json};
use crate::retain::ownership::Facts;
use crate::retain::rule::RuleId;
use crate::retain::rule::decide::{Decision, Origin, Reason};
use crate::retain::rule::keep::Keep;

/// Each rule may let every field land, and `explain` need not list that many reasons.
const MAX_LANDED: usize = 200;

pub struct Draft<'a> {
    pub body: Json<'a>,
    pub findings: Findings<'a>,
}

#[derive(Default)]
pub struct Findings<'a> {
    pub kept: Vec<Kept<'a>>,
    pub landed: Vec<Landed<'a>>,
    /// The fields at which the write is meant to win, such as a later restart stamp. They are not reported as reverted.
    pub conceded: HashSet<Fingerprint>,
    pub gave_way: Vec<GaveWay<'a>>,
    /// A rule that covers a local change in a part that is nested too deeply to be merged.
    pub too_deep: Option<RuleId>,
}

/// A field at which a rule keeps the observed value.
#[derive(Clone, Debug)]
pub struct Kept<'a> {
    pub rule: RuleId,
    pub keep: Keep,
    pub path: FieldPath<'a>,
    pub written: Option<Json<'a>>,
    /// The observed value. `None` is a local removal that stays.
    pub value: Option<Json<'a>>,
    pub decision: Decision,
    /// Who set the observed value. `None` for a mode that goes by value, and so did not ask.
    pub origin: Option<Origin>,
}

impl<'a> Kept<'a> {
    #[cfg(test)]
    pub fn example(rule: RuleId, path: FieldPath<'a>) -> Self {
        Self { rule, keep: Keep::Always, path, written: None, value: None, decision: Decision::Keep, origin: None }
    }

    pub fn reason(&self) -> &'static str {
        if self.written.is_some() { "overridden" } else { "missing" }
    }

    pub fn is_held_back(&self) -> bool {
        self.decision == Decision::HoldBack
    }
}

/// A rule that let the write land.
#[derive(Clone, Debug)]
pub struct Landed<'a> {
    pub rule: RuleId,
    /// `None` when the rule did not run at all.
    pub path: Option<FieldPath<'a>>,
    pub reason: Reason,
}

impl fmt::Display for Landed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, path, reason } = self;
        match path {
            Some(path) => write!(f, "{rule} lets {path} land: {reason}"),
            None => write!(f, "{rule} does not apply: {reason}"),
        }
    }
}

/// A local value that a rule would keep, but that does not fit what the hub sent.
pub struct GaveWay<'a> {
    pub path: FieldPath<'a>,
    pub why: Cow<'static, str>,
}

impl<'a> Findings<'a> {
    /// Records why a rule let the write land at a field. With no path, the rule did not run at all.
    pub fn let_land(&mut self, rule: &RuleId, path: Option<&FieldPath<'a>>, reason: Reason) {
        if let Some(path) = path.filter(|_| reason.is_as_intended()) {
            self.conceded.insert(path.fingerprint());
        }
        if self.landed.len() < MAX_LANDED && reason != Reason::OtherManager {
            self.landed.push(Landed { rule: rule.clone(), path: path.cloned(), reason });
        }
    }

    /// Drops the kept values at or under these fields, and returns the fields that had any.
    pub fn forget<'p>(&mut self, paths: impl Iterator<Item = &'p FieldPath<'a>>) -> HashSet<Fingerprint>
    where
        'a: 'p,
    {
        let mut undone = HashSet::new();
        let changed: HashSet<_> = paths.filter(|_| !self.kept.is_empty()).map(FieldPath::fingerprint).collect();
        self.kept.retain(|kept| {
            let change = kept.path.outward().map(FieldPath::fingerprint).find(|path| changed.contains(path));
            undone.extend(change);
            change.is_none()
        });
        undone
    }
}

impl<'a> Draft<'a> {
    pub fn new(body: Json<'a>) -> Self {
        Self { body, findings: Findings::default() }
    }

    /// Continues with the result of another merge, which began with this draft's body.
    pub fn adopt(&mut self, Self { body, findings }: Self) {
        self.body = body;
        self.findings.kept.extend(findings.kept);
        self.findings.landed.extend(findings.landed);
        self.findings.conceded.extend(findings.conceded);
        self.findings.gave_way.extend(findings.gave_way);
        self.findings.too_deep = self.findings.too_deep.take().or(findings.too_deep);
    }

    /// Takes a script's result, and counts each change in it as kept by `rule`. If the script only puts the written
    /// value back where a rule kept another, nothing counts as kept there.
    pub fn replace(&mut self, facts: &Facts<'_, 'a>, rule: &RuleId, body: Json<'a>, written: &Json<'a>) {
        let changes = facts.diff(&FieldPath::default(), Some(&self.body), Some(&body));
        let undone = self.findings.forget(changes.iter().filter(|one| !one.is_move()).map(|one| &one.path));
        for change in changes {
            let value = change.value().cloned();
            let is_undoing = undone.contains(&change.path.fingerprint());
            let written = if is_undoing { change.path.find(written).cloned() } else { change.was };
            if !is_undoing || written != value {
                let (rule, path) = (rule.clone(), change.path);
                self.findings.kept.push(Kept {
                    rule,
                    keep: Keep::Always,
                    path,
                    written,
                    value,
                    decision: Decision::Keep,
                    origin: None,
                });
            }
        }
        self.body = body;
    }

    /// Takes a repaired body, and reports each change in it as a kept value that gave way.
    pub fn give_way(&mut self, facts: &Facts<'_, 'a>, body: Json<'a>, why: &str) {
        let changes = facts.diff(&FieldPath::default(), Some(&self.body), Some(&body));
        let lost = changes.into_iter().filter(|change| !change.is_move()).map(|change| (change.path, why.to_owned()));
        self.give_way_at(lost.collect(), body);
    }

    /// `lost` are the fields that gave way, each with the reason.
    pub fn give_way_at(&mut self, lost: Vec<(FieldPath<'a>, String)>, body: Json<'a>) {
        self.findings.forget(lost.iter().map(|(path, _)| path));
        self.findings.gave_way.extend(lost.into_iter().map(|(path, why)| GaveWay { path, why: why.into() }));
        self.body = body;
    }
}
