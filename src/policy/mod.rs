//! Policies as users write them, and how they become what a review runs.

mod compile;
pub mod files;
mod hold_resource;
mod holds;
mod never_sent;
mod report_resource;
mod resource;
mod store;
#[cfg(test)]
mod tests;
mod versions;

pub use compile::{compile, failing, is_policy};
pub use hold_resource::{BadHold, HoldSpec, HoldStatus, HoldTarget, RetentionHold, StoppedWrite, WriteOutcome};
pub use holds::{HeldKind, Hold, HoldStore, ObjectId};
pub use never_sent::{NeverSent, warn_if_never_sent};
pub use report_resource::{
    KEPT_BY_A_HOLD, KeptField, OverwrittenField, ReportSpec, ReportTarget, RetentionReport, SeenValue, report_name,
};
pub use resource::{PolicyStatus, RetentionPolicy};
pub use store::{Origin, PolicyStore};
pub use versions::Mismatch;
