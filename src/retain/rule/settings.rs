//! What the flags say about every review.

use super::Builtin;
use crate::retain::write::syncers::Syncers;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub syncers: Syncers,
    pub disabled: Vec<Builtin>,
    pub trust_local_annotations: bool,
    pub baselines: Baselines,
    /// Kinds that the webhook is sent only because it is in audit mode, such as `ConfigMap` and `CronJob.batch`.
    pub audit_only_kinds: Vec<String>,
    /// Set without a cluster, or with `--no-check-merges`. A review then only notes that its merge would need a check.
    pub skips_checks: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Baselines {
    #[default]
    ReadAndWrite,
    /// The stored baseline is read, but no new one is written. This is for `test` and `explain`, whose output it would
    /// clutter.
    ReadOnly,
    /// None is read, and one that an object has is removed.
    Off,
}
