//! What a replica says about itself and its reviews. Names and paths go in; values never do.

pub mod event;
pub mod log;
pub mod metrics;
pub mod readiness;
pub mod report;
