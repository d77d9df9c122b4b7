//! What a writer is told when a rule cannot do its work.

use crate::object::{FieldPath, PathError};
use crate::retain::rule::policy::ScriptError;
use crate::retain::write::marks::{BASELINE, KEEP, SKIP};

/// A policy that is invalid or too costly, or whose script failed.
#[derive(Debug, thiserror::Error)]
#[error("policy {policy}: {error}")]
pub struct Failure {
    pub policy: String,
    pub error: ScriptError,
    pub denies: bool,
}

/// kubectl prints these, and syncers log them.
#[derive(Clone, Debug, thiserror::Error)]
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
    #[error("{BASELINE} is coarse: it holds digests, since the values do not fit")]
    CoarseBaseline,
    #[error("there is no room for {BASELINE}, so managedFields alone tell what is local")]
    NoBaseline,
}
