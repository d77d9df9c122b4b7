//! Two valid objects can merge into an invalid one, such as a local request above the hub's new limit. Kept values then
//! give way to the hub's, so that no release is blocked.

pub mod check;
pub mod repair;
mod size;
mod units;
