pub mod cluster;
pub mod documents;
pub mod lua;
pub mod metrics;
pub mod policy;
pub mod readiness;
pub mod reload;
pub mod report;
pub mod retain;
pub mod server;
pub mod tls;
#[cfg(test)]
mod generated;
