//! How a stored object differs from the hub's manifest, and what `status`, `release` and `export` make of that.
//!
//! Like the core, it does no I/O. It enters the core through [`crate::retain::evidence::StoredObject`].

pub mod compare;
pub mod differences;
pub mod export;
pub mod inventory;
pub mod release;
pub mod stopped;
#[cfg(test)]
mod tests;
