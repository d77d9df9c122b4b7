//! How long users' JSONPaths and scripts may run on one object.

use std::cell::Cell;

use crate::object::{Budget, Exhausted};

/// Well under a second on a slow core.
const FULL_STEPS: usize = 10_000_000;
/// Well under a millisecond.
const BRIEF_STEPS: usize = 10_000;

/// Each policy, and the keep annotation, gets this much for itself.
#[derive(Clone, Copy)]
pub enum Effort<'e> {
    Full,
    /// For a first try on a thread that other reviews wait for. If it runs out, the result is void, and the caller
    /// reviews the write again on a worker.
    Brief {
        ran_out: &'e Cell<bool>,
    },
}

impl Effort<'_> {
    pub fn spend_on<T>(self, work: impl FnOnce(&Budget) -> Result<T, Exhausted>) -> Result<T, Exhausted> {
        match self {
            Self::Full => work(&Budget::of(FULL_STEPS)),
            Self::Brief { ran_out } => work(&Budget::of(BRIEF_STEPS)).inspect_err(|_| ran_out.set(true)),
        }
    }
}
