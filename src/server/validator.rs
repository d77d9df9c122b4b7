//! The validating route: refuses kube-retain's own resources when they are wrong.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::admission::{Answer, Denial, Request};
use super::intake::{Refusal, limit_values};
use crate::policy::{self, RetentionHold};

/// Not 422, at which Flux with `spec.force` would delete the policy.
const BAD_REQUEST: u16 = 400;

pub struct Validator {
    pub max_hold: SignedDuration,
}

impl Validator {
    /// Refuses an invalid RetentionPolicy or RetentionHold. This runs a script's top level.
    pub fn validate(&self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        limit_values(body)?;
        let request = Request::decode(body).map_err(Refusal::Malformed)?;
        let old_spec = request.old_object.as_ref().map(|old| old.body.get("spec"));
        // One that got in broken, or has expired, can still be labelled or have a finalizer taken off.
        let changed = request.object.as_ref().filter(|new| old_spec != Some(new.body.get("spec")));
        let problem = changed.and_then(|new| match new.kind() {
            "RetentionHold" => self.problem_of_hold(new.body.to_value()),
            _ => policy::compile(&new.body.to_value()).err().map(|problem| problem.to_string()),
        });
        let denial = problem.map(|problem| Denial::new(BAD_REQUEST, problem));
        request.encode(Answer { denial, ..Answer::default() }).map_err(|_| Refusal::Crashed)
    }

    fn problem_of_hold(&self, document: Value) -> Option<String> {
        match serde_path_to_error::deserialize::<_, RetentionHold>(document) {
            Ok(hold) => hold.check_new(Timestamp::now(), self.max_hold).err().map(|problem| problem.to_string()),
            Err(unreadable) => Some(unreadable.to_string()),
        }
    }
}
