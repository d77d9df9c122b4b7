pub mod documents;
pub mod lua;
pub mod metrics;
pub mod policy;
pub mod reload;
pub mod retain;
#[cfg(test)]
mod generated;
