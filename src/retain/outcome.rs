//! What a review found. Values in here are for `explain` alone: they must reach no log, Event or metric.

use std::fmt;

use super::decide::{Reason, Verdict};
use super::marks::{BASELINE, KEEP, SKIP};
use super::{RuleId, ScriptError};
use crate::object::{Change, Json, MANAGED_FIELDS, Object, PathError, Place, diff};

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
}

impl<'a> Outcome<'a> {
    /// The way from a write to a result, with nothing to report yet.
    pub(super) fn between(desired: &Object<'a>, result: Object<'a>) -> Self {
        let mut patch = diff(&Place::default(), Some(&desired.body), Some(&result.body));
        if desired.managed_fields != result.managed_fields {
            let before = desired.managed_fields.as_ref();
            let after = result.managed_fields.as_ref();
            patch.extend(diff(&Place::of(MANAGED_FIELDS), before, after));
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
        }
    }

    pub fn denial(&self) -> Option<&Failure> {
        self.failures.iter().find(|failure| failure.denies)
    }
}

#[derive(Clone, Debug)]
pub struct Kept<'a> {
    pub rule: RuleId,
    pub place: Place<'a>,
    pub written: Option<Json<'a>>,
    /// `None` is a removal that stays.
    pub value: Option<Json<'a>>,
    pub verdict: Verdict,
}

impl<'a> Kept<'a> {
    #[cfg(test)]
    pub fn example(rule: RuleId, place: Place<'a>) -> Self {
        Self { rule, place, written: None, value: None, verdict: Verdict::Keep }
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
    pub place: Option<Place<'a>>,
    pub reason: Reason,
}

impl fmt::Display for Passed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, place, reason } = self;
        match place {
            Some(place) => write!(f, "{rule} lets {place} land: {reason}"),
            None => write!(f, "{rule} does not apply: {reason}"),
        }
    }
}

/// A local value that the write overwrites.
#[derive(Clone, Debug)]
pub struct Reverted<'a> {
    pub place: Place<'a>,
    /// Who had set it. Nobody owns a removal.
    pub manager: Option<String>,
    /// When that manager last wrote to the object.
    pub since: Option<jiff::Timestamp>,
    pub remedy: Remedy,
}

/// What would have kept a reverted value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    /// Its path as a line of the keep annotation. That was tried on this very write.
    KeepLine,
    Policy,
    /// A rule covers it, but it gave way for this reason.
    Nothing(&'static str),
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
    #[error("the local value gives way because {why}: {place}")]
    GaveWay { place: Place<'a>, why: &'static str },
    #[error("the write lands where it is unclear which item is which: {0}")]
    UnclearItems(Place<'a>),
    #[error("{BASELINE} holds only digests: the values do not fit")]
    BaselineOfDigests,
    #[error("there is no room for {BASELINE}, so field ownership alone tells what is local")]
    NoBaseline,
}
