//! The pure core: a write, the stored object and some rules go in, and a patch that keeps what is local comes out.
//!
//! There is no I/O and no clock here. Each module imports only from those that are listed below it. Start reading at
//! [`review::sync`], or with docs/architecture.md.

/// The entry points, one for each kind of request.
pub mod review;

/// Which rules apply to an object, and the order in which they run.
pub mod plan;

/// Makes a merged object one that the API server accepts.
pub mod validity;

/// The three-way merge.
pub mod merge;

/// The hub's manifest, worked out from the write.
pub mod manifest;

/// The write's facts together with its baseline.
pub mod evidence;

/// The hub's previous manifest, and its annotation.
pub mod baseline;

/// Who owns which field, and how the syncer wrote.
pub mod ownership;

/// Rules and policies, and the tables that decide whether one value stays.
pub mod rule;

/// The request.
pub mod write;

#[cfg(test)]
pub mod tests;
