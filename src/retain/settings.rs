//! What the flags say about every review.

use super::rule::Builtin;
use super::syncers::Syncers;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub syncers: Syncers,
    pub disabled: Vec<Builtin>,
    pub trust_local_annotations: bool,
    pub baselines: Baselines,
    /// With nobody to ask, a review only notes that its merge would need a check.
    pub skips_checks: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Baselines {
    #[default]
    ReadAndWrite,
    /// For `test` and `explain`, whose results would only be cluttered by one.
    ReadOnly,
    /// None is read, and one that an object has is removed.
    Off,
}
