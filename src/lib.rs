//! A Kubernetes admission webhook that keeps local changes when a syncer writes over them.
//!
//! The product is the `kube-retain` binary. `docs/architecture.md` is the map of these modules.

mod cli;
mod cluster;
mod drift;
mod files;
#[cfg(test)]
mod layers;
mod lua;
mod managed_fields;
mod object;
mod policy;
mod reports;
mod retain;
mod schema;
mod server;
mod telemetry;
mod tls;

pub use cli::run;
#[cfg(feature = "harness")]
#[doc(hidden)]
pub use server::harness;
