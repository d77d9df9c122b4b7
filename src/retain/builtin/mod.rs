//! The rules that need no configuration. They go by an object's shape, not by its kind.

pub(super) mod empty_structs;
mod reload_markers;
pub mod replicas;
pub(super) mod restart_stamps;
pub(super) mod revision;

use super::draft::Findings;
use super::evidence::Evidence;
pub use super::rule::Builtin;
pub use super::write::Autoscaler;
use super::{Rule, RuleId};
use crate::object::{FieldPath, Json};
use crate::schema::CONTAINER_LISTS;

const TEMPLATE: &[&str] = &["spec", "template"];
const POD: &[&str] = &["spec", "template", "spec"];
const POD_ANNOTATIONS: &[&str] = &["spec", "template", "metadata", "annotations"];

impl Builtin {
    /// What it keeps of this write. `empty-structs` is no such rule, and has a step of its own.
    pub(super) fn rules<'a>(
        self,
        written: &Json<'a>,
        evidence: &Evidence<'_, 'a>,
        findings: &mut Findings<'a>,
    ) -> Vec<&'static Rule> {
        // A template that the write removed must not come back for the sake of an annotation.
        let has_template = written.at(TEMPLATE).is_some_and(Json::is_map);
        match self {
            Self::RestartStamps if has_template => vec![&restart_stamps::IN_TEMPLATE, &restart_stamps::IN_SPEC],
            Self::RestartStamps => vec![&restart_stamps::IN_SPEC],
            Self::ReloadMarkers if has_template => reload_markers::RULES.iter().collect(),
            Self::ReloadMarkers | Self::EmptyStructs => Vec::new(),
            Self::Replicas => replicas::rules(written, evidence).unwrap_or_else(|reason| {
                findings.pass(&RuleId::Builtin(self), Some(&FieldPath::of(replicas::COUNT)), reason);
                Vec::new()
            }),
            Self::Revision if revision::differs(written, &evidence.write.observed.body) => {
                revision::RULES.iter().collect()
            }
            Self::Revision => Vec::new(),
        }
    }
}
