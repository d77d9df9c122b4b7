//! All that talks to the API server. A review waits for none of it, but for `check`.

pub mod autoscalers;
pub mod baseline_key;
pub mod certificates;
pub mod check;
pub mod client;
pub mod coverage;
mod discovery_cache;
pub mod events;
pub mod fleet;
pub mod holds;
pub mod kinds;
mod login;
pub mod missed_writes;
pub mod object_name;
pub mod policies;
pub mod ready;
pub mod registrar;
pub mod registration;
pub mod reports;
pub mod request;
pub mod status;
pub mod stopped_writes;
pub mod tasks;
mod watch;
