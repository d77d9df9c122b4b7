//! The entry points: one file for each kind of request, and the steps that they share.

pub mod creation;
pub mod hold;
pub mod local_write;
pub mod sync;
mod takeover;

mod advice;
mod dry_run;
mod next_baseline;
pub mod outcome;
pub mod reverted;
