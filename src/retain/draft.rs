//! The write as the rules so far have left it, and what there is to say about that.

use std::borrow::Cow;
use std::collections::HashSet;

use super::decide::{Reason, Verdict};
use super::outcome::{Kept, Passed};
use super::{Keep, RuleId};
use crate::object::{FieldPath, Fingerprint, Json};
use crate::schema::Schema;

/// Each rule may pass over every field, and nobody reads that many reasons.
const MAX_PASSED: usize = 200;

pub struct Draft<'a> {
    pub body: Json<'a>,
    pub findings: Findings<'a>,
}

#[derive(Default)]
pub struct Findings<'a> {
    pub kept: Vec<Kept<'a>>,
    pub passed: Vec<Passed<'a>>,
    /// Where a rule found that the write is meant to win.
    pub conceded: HashSet<Fingerprint>,
    pub gave_way: Vec<GaveWay<'a>>,
    /// Lists in which a rule could not tell which item is which.
    pub unclear: Vec<FieldPath<'a>>,
    /// A rule that covers a local change in a part that is nested too deeply to be merged.
    pub too_deep: Option<RuleId>,
}

/// A local value that a rule would keep, but that does not fit what the hub sent.
pub struct GaveWay<'a> {
    pub path: FieldPath<'a>,
    pub why: Cow<'static, str>,
}

impl<'a> Findings<'a> {
    /// Notes why a rule let the write land at a field, or everywhere.
    pub fn pass(&mut self, rule: &RuleId, path: Option<&FieldPath<'a>>, reason: Reason) {
        if let Some(path) = path.filter(|_| reason.is_as_intended()) {
            self.conceded.insert(path.fingerprint());
        }
        if self.passed.len() < MAX_PASSED && reason != Reason::OtherManager {
            self.passed.push(Passed { rule: rule.clone(), path: path.cloned(), reason });
        }
    }

    /// Forgets what was kept at or under these fields, and returns where there was any.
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

    /// Takes over a draft that began with this one's body.
    pub fn adopt(&mut self, Self { body, findings }: Self) {
        self.body = body;
        self.findings.kept.extend(findings.kept);
        self.findings.passed.extend(findings.passed);
        self.findings.conceded.extend(findings.conceded);
        self.findings.gave_way.extend(findings.gave_way);
        self.findings.unclear.extend(findings.unclear);
        self.findings.too_deep = self.findings.too_deep.take().or(findings.too_deep);
    }

    /// Takes a body that was made without a merge. What it undoes is not kept, and neither is the undoing.
    pub fn replace(&mut self, schema: &Schema<'a>, rule: &RuleId, body: Json<'a>, written: &Json<'a>) {
        let changes = schema.diff(&FieldPath::default(), Some(&self.body), Some(&body));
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
                    verdict: Verdict::Keep,
                    origin: None,
                });
            }
        }
        self.body = body;
    }

    /// Takes a body in which some kept values have given way to the hub's.
    pub fn give_way(&mut self, schema: &Schema<'a>, body: Json<'a>, why: &str) {
        let changes = schema.diff(&FieldPath::default(), Some(&self.body), Some(&body));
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
