//! What a review found. Values in here are for `explain` alone: they must reach no log, Event or metric.

use std::fmt;

use super::decide::{Origin, Reason, Verdict};
use super::marks::{BASELINE, KEEP, SKIP};
use super::{Check, Keep, RuleId, ScriptError};
use crate::object::{Change, FieldPath, Json, MANAGED_FIELDS, Object, PathError};
use crate::schema::Schema;

#[derive(Debug)]
pub struct Outcome<'a> {
    /// The write with everything retained.
    pub result: Object<'a>,
    /// Turns the write into the result, ownership included.
    pub patch: Vec<Change<'a>>,
    pub kept: Vec<Kept<'a>>,
    /// What policies in audit mode would have kept.
    pub audited: Vec<Kept<'a>>,
    pub passed: Vec<Passed<'a>>,
    pub reverted: Vec<Reverted<'a>>,
    pub failures: Vec<Failure>,
    pub warnings: Vec<Warning<'a>>,
    /// Set if only the API server can tell whether the result is valid.
    pub check: Option<Check>,
}

impl<'a> Outcome<'a> {
    /// The way from a write to a result, with nothing to report yet.
    pub(super) fn between(schema: &Schema<'a>, desired: &Object<'a>, result: Object<'a>) -> Self {
        let mut patch = schema.diff(&FieldPath::default(), Some(&desired.body), Some(&result.body));
        if desired.managed_fields != result.managed_fields {
            let before = desired.managed_fields.as_ref();
            let after = result.managed_fields.as_ref();
            patch.extend(schema.diff(&FieldPath::of(MANAGED_FIELDS), before, after));
        }
        Self {
            result,
            patch,
            kept: Vec::new(),
            audited: Vec::new(),
            passed: Vec::new(),
            reverted: Vec::new(),
            failures: Vec::new(),
            warnings: Vec::new(),
            check: None,
        }
    }

    pub fn denial(&self) -> Option<&Failure> {
        self.failures.iter().find(|failure| failure.denies)
    }
}

#[derive(Clone, Debug)]
pub struct Kept<'a> {
    pub rule: RuleId,
    pub keep: Keep,
    pub path: FieldPath<'a>,
    pub written: Option<Json<'a>>,
    /// `None` is a removal that stays.
    pub value: Option<Json<'a>>,
    pub verdict: Verdict,
    /// `None` if the rule did not ask.
    pub origin: Option<Origin>,
}

impl<'a> Kept<'a> {
    #[cfg(test)]
    pub fn example(rule: RuleId, path: FieldPath<'a>) -> Self {
        Self { rule, keep: Keep::Always, path, written: None, value: None, verdict: Verdict::Keep, origin: None }
    }

    pub fn reason(&self) -> &'static str {
        if self.written.is_some() { "overridden" } else { "missing" }
    }

    pub fn is_held_back(&self) -> bool {
        self.verdict == Verdict::HoldBack
    }
}

/// A rule that let the write land.
#[derive(Clone, Debug)]
pub struct Passed<'a> {
    pub rule: RuleId,
    /// `None` when the rule did not run at all.
    pub path: Option<FieldPath<'a>>,
    pub reason: Reason,
}

impl fmt::Display for Passed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, path, reason } = self;
        match path {
            Some(path) => write!(f, "{rule} lets {path} land: {reason}"),
            None => write!(f, "{rule} does not apply: {reason}"),
        }
    }
}

/// A local value that the write overwrites.
#[derive(Clone, Debug)]
pub struct Reverted<'a> {
    pub path: FieldPath<'a>,
    /// Who had set it. Nobody owns a removal.
    pub manager: Option<String>,
    /// When that manager last wrote to the object.
    pub since: Option<jiff::Timestamp>,
    pub remedy: Remedy,
}

/// What would have kept a reverted value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    /// Its path as a line of the keep annotation. That was tried on this very write.
    KeepLine,
    Policy,
    RetainAutoscaled,
    /// A rule covers it, but it gave way for this reason.
    Nothing(String),
    Unknown,
}

/// A policy that is invalid or too costly, or whose script failed.
#[derive(Debug, thiserror::Error)]
#[error("policy {policy}: {error}")]
pub struct Failure {
    pub policy: String,
    pub error: ScriptError,
    pub denies: bool,
}

/// For the writer.
#[derive(Debug, thiserror::Error)]
pub enum Warning<'a> {
    #[error("{0} is ignored: it was set in this cluster, not by the syncer")]
    LocalAnnotation(&'static str),
    #[error("{SKIP} names no rule or policy of this cluster: {0:?}")]
    UnknownName(String),
    #[error("{KEEP} is ignored: it may hold at most {paths} paths and {bytes} bytes")]
    KeepTooLong { paths: usize, bytes: usize },
    #[error("{KEEP} is ignored: it has too many paths or conditions for so large an object")]
    KeepTooCostly,
    #[error("{KEEP} line {line} is ignored: {error}")]
    BadPath { line: usize, error: PathError },
    #[error("{KEEP} line {line} is ignored: {error}")]
    BadMode { line: usize, error: serde::de::value::Error },
    #[error("the local value gives way at {path}, because {why}")]
    GaveWay { path: FieldPath<'a>, why: String },
    #[error("the write lands where it is unclear which item is which: {0}")]
    UnclearItems(FieldPath<'a>),
    #[error("{BASELINE} is coarse: it holds digests, since the values do not fit")]
    CoarseBaseline,
    #[error("there is no room for {BASELINE}, so field ownership alone tells what is local")]
    NoBaseline,
}
