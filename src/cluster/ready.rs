//! The Ready condition of a policy or a hold.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};

/// The reason of a Ready condition in audit mode.
pub const AUDITING: &str = "Auditing";
/// The reason until the API server sends the kind.
pub const REGISTERING: &str = "Registering";
/// The reason while API discovery fails for the kind.
pub const UNAVAILABLE: &str = "Unavailable";
/// The cluster serves the kind in no version.
pub const UNKNOWN_KIND: &str = "UnknownKind";
pub const READY: &str = "Ready";

/// The Ready condition, if a replica has reported on the object's current spec.
pub fn current_report<'c>(metadata: &ObjectMeta, conditions: &'c [Condition]) -> Option<&'c Condition> {
    conditions.iter().find(|one| one.type_ == READY && one.observed_generation == metadata.generation)
}
