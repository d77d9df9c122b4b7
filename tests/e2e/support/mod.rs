//! What the tests and the benchmarks stand on. All of it stays on loopback and ends with its owner.

mod admission_policy;
mod cluster;
mod http;
pub mod injector;
mod member;
mod node;
mod objects;
pub mod plain_webhook;
mod process;
mod proxy;
mod release;
mod styles;
mod traffic;
mod webhook;

pub use admission_policy::*;
pub use cluster::*;
pub use http::*;
pub use member::*;
pub use objects::*;
pub use process::*;
pub use proxy::*;
pub use release::*;
pub use styles::*;
pub use traffic::*;
pub use webhook::*;
