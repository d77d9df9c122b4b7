//! A Kubernetes admission webhook that keeps local changes when a syncer writes over them.
//!
//! The product is the `kube-retain` binary. `docs/architecture.md` is the map of these modules.

mod cli;
mod cluster;
mod documents;
#[cfg(test)]
mod generated;
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod harness;
mod log;
mod lua;
mod metrics;
mod policy;
mod readiness;
mod reload;
mod report;
mod retain;
mod server;
mod tls;
mod untyped;

pub use cli::run;
