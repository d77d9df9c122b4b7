//! The pure core: a write, the stored object and some rules go in; what to keep comes out.
//!
//! There is no I/O and no clock here. [`review()`] is the entry point and reads top to bottom.

mod advice;
pub mod annotations;
mod baseline;
pub mod builtin;
mod check;
mod compare;
mod decide;
mod draft;
mod drift;
mod evidence;
mod export;
mod guard;
mod hold;
mod inventory;
mod manifest;
pub mod marks;
mod merge;
mod outcome;
mod ownership;
mod plan;
mod policy;
mod release;
mod repair;
mod review;
mod rule;
mod settings;
mod stages;
mod stopped;
mod syncers;
#[cfg(test)]
pub mod tests;
mod write;

pub use baseline::BaselineKey;
pub use baseline::update::{after_local_write, on_creation};
#[cfg(test)]
pub use check::Losers;
pub use check::{Check, CheckId, Checked, Refusal, refusal_without_values};
pub use compare::differences_from;
pub use drift::{Difference, HubValue, differences, is_synced};
pub use export::Export;
pub use hold::{Held, Raise, hold};
pub use inventory::Inventory;
pub use outcome::{Failure, Kept, Outcome, Remedy, Reverted, Warning};
pub use ownership::{owners_after_a_missed_write, who_set};
pub use plan::Effort;
pub use policy::{Action, Policies, Policy, Requirement, Scope, Script, ScriptError, Target};
pub use release::{Fate, Release, hubs_last_write};
pub use review::{review, review_with};
pub use rule::{Keep, Rule, RuleId, Spelling};
pub use settings::{Baselines, Settings};
pub use stopped::{StoppedFields, stopped_fields};
pub use syncers::{Syncers, Writer, groups_of};
pub use write::Write;
