//! Reads and edits `metadata.managedFields`, in which the API server records which field manager set which field. It
//! knows nothing of syncers or rules.

pub mod entries;
pub mod fields;
pub mod follow;
pub mod owners;
