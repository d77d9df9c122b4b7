//! The rules that need no configuration. They go by an object's shape, not by its kind.

pub(super) mod empty_structs;
mod reload_markers;
pub(super) mod replicas;
pub(super) mod restart_stamps;
pub mod revision;

use crate::object::{FieldPath, Json, REPLICAS};
use crate::retain::evidence::Evidence;
use crate::retain::merge::draft::Findings;
use crate::retain::rule::{Builtin, Rule, RuleId};

const TEMPLATE: &[&str] = &["spec", "template"];
const POD: &[&str] = &["spec", "template", "spec"];
const POD_ANNOTATIONS: &[&str] = &["spec", "template", "metadata", "annotations"];

impl Builtin {
    /// The rules that this built-in one runs as, for this write. `empty-structs` has a step of its own instead.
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
                findings.let_land(&RuleId::Builtin(self), Some(&FieldPath::of(REPLICAS)), reason);
                Vec::new()
            }),
            Self::Revision if revision::differs(written, &evidence.facts.write.observed.body) => {
                revision::RULES.iter().collect()
            }
            Self::Revision => Vec::new(),
        }
    }
}
