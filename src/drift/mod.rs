//! How a stored object differs from the hub's manifest, and what the commands make of that.
//!
//! Like the core, it does no I/O. It enters the core through [`crate::retain::evidence::StoredObject`].

pub mod arrival;
pub mod compare;
pub mod differences;
pub mod export;
mod keepers;
pub mod release;
pub mod stopped;
pub mod suggestion;
pub mod template;
#[cfg(test)]
mod tests;
