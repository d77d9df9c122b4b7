//! Rollout counters belong to this cluster's controllers.

use std::sync::LazyLock;

use crate::object::{ANNOTATIONS, Json, Path};
use crate::retain::{Keep, Rule};

pub const COUNTERS: [&str; 2] = ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

pub static RULES: LazyLock<[Rule; 2]> =
    LazyLock::new(|| COUNTERS.map(|key| Rule::builtin(Path::of(ANNOTATIONS).then(&[key]), Keep::Always)));

/// Most syncers carry them along, and then the merge need not go there.
pub fn differs<'a>(written: &Json<'a>, observed: &Json<'a>) -> bool {
    COUNTERS
        .iter()
        .any(|key| written.at(&["metadata", "annotations", key]) != observed.at(&["metadata", "annotations", key]))
}
