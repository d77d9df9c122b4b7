//! Rollout counters belong to this cluster's controllers.

use std::sync::LazyLock;

use crate::object::{ANNOTATIONS, Json, Path};
use crate::retain::rule::Rule;
use crate::retain::rule::keep::Keep;

pub const COUNTERS: [&str; 2] = ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

pub static RULES: LazyLock<[Rule; 2]> =
    LazyLock::new(|| COUNTERS.map(|key| Rule::builtin(Path::of(ANNOTATIONS).then(&[key]), Keep::Always)));

/// Whether the write changes a counter. Most syncers carry them along, and then these rules need not run.
pub fn differs<'a>(written: &Json<'a>, observed: &Json<'a>) -> bool {
    COUNTERS
        .iter()
        .any(|key| written.at(&["metadata", "annotations", key]) != observed.at(&["metadata", "annotations", key]))
}
