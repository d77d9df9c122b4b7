//! The RetentionHold resource, and what makes one valid. The doc comments of its fields become the CRD's descriptions.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::holds::{Hold, ObjectId};
use crate::drift::stopped::StoppedFields;

/// A hold of just the longest duration is not refused because its author's clock is a little ahead.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);
/// The reason is quoted in warnings, which the API server cuts at 256 characters.
const MAX_REASON_CHARS: usize = 200;
const MAX_NAME_CHARS: usize = 253;

/// Which object a syncer may not change, for how long, and why.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "kube-retain.dev",
    version = "v1alpha1",
    kind = "RetentionHold",
    namespaced,
    status = "HoldStatus",
    derive = "PartialEq",
    doc = "A RetentionHold stops a syncer such as Karmada, Argo CD or Flux from changing one object for a while.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.target.kind"}"#,
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.target.name"}"#,
    printcolumn = r#"{"name":"Until","type":"string","jsonPath":".spec.until"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct HoldSpec {
    /// The object to hold. It is in the hold's own namespace.
    pub target: HoldTarget,
    /// When the hold ends, such as 2026-03-01T04:00:00Z. At most 24 hours ahead, unless the webhook allows more.
    #[schemars(extend("format" = "date-time"))]
    pub until: String,
    /// Why, such as an incident's number. The syncer is told this.
    #[schemars(length(min = 1, max = MAX_REASON_CHARS))]
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HoldTarget {
    /// The group and version, such as apps/v1. The hold applies in every version of the group.
    #[schemars(length(max = MAX_NAME_CHARS))]
    pub api_version: String,
    /// The kind, such as Deployment.
    #[schemars(length(max = MAX_NAME_CHARS))]
    pub kind: String,
    /// The object's name.
    #[schemars(length(max = MAX_NAME_CHARS))]
    pub name: String,
    /// The object's uid, by which kubectl describe finds the hold's Events. The hold goes by the name alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_NAME_CHARS))]
    pub uid: Option<String>,
}

/// Whether the hold is in force.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct HoldStatus {
    /// Ready is true while the hold is valid, has not ended, and the webhook is sent updates of its target.
    pub conditions: Vec<Condition>,
    /// The syncer's last write under the hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StoppedWrite>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct StoppedWrite {
    /// When a write that differs in this way first came.
    pub since: String,
    /// What became of it.
    pub outcome: WriteOutcome,
    #[serde(flatten)]
    pub difference: StoppedFields,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum WriteOutcome {
    #[default]
    UpdateStopped,
    DeletionStopped,
    ChangedNothing,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BadHold {
    #[error("spec.target.{0}: expected an object as its manifest spells it, such as apps/v1, Deployment and web")]
    Target(&'static str),
    #[error("spec.reason: say why, in at most {MAX_REASON_CHARS} characters")]
    Reason,
    #[error("spec.until: expected a time such as 2026-03-01T04:00:00Z")]
    NoTime,
    #[error("spec.until: {0} is in the past; to end a hold, delete it")]
    Past(Timestamp),
    #[error("spec.until: a hold may last at most {0:#}, which is the webhook's --max-hold")]
    TooLong(SignedDuration),
}

impl RetentionHold {
    /// Checks a hold that was written at `written_at`. One that has ended is still valid.
    pub fn check(&self, written_at: Timestamp, max_hold: SignedDuration) -> Result<Hold, BadHold> {
        self.spec.target.check()?;
        check_reason(&self.spec.reason)?;
        let until = self.until().ok_or(BadHold::NoTime)?;
        if written_at.duration_until(until) > max_hold.saturating_add(CLOCK_SKEW) {
            return Err(BadHold::TooLong(max_hold));
        }
        let (name, api_version, reason) =
            (self.name_any(), self.spec.target.api_version.clone(), self.spec.reason.clone());
        Ok(Hold { name, target: self.target(), api_version, until, reason, stopped: self.stopped().cloned() })
    }

    /// Checks a hold that is being written.
    pub fn check_new(&self, now: Timestamp, max_hold: SignedDuration) -> Result<Hold, BadHold> {
        let hold = self.check(now, max_hold)?;
        if hold.until <= now { Err(BadHold::Past(hold.until)) } else { Ok(hold) }
    }

    /// A hold's length counts from here. From `now`, one that is too long would come into force as its end drew near.
    pub fn written_at(&self, now: Timestamp) -> Timestamp {
        let writes = self.managed_fields().iter().filter(|entry| entry.subresource.as_deref() != Some("status"));
        let latest = writes.filter_map(|entry| entry.time.as_ref()).map(|time| time.0).max();
        latest.map_or(now, |latest| latest.min(now))
    }

    pub fn target(&self) -> ObjectId {
        let HoldTarget { api_version, kind, name, .. } = &self.spec.target;
        ObjectId::new(api_version, kind, &self.namespace().unwrap_or_default(), name)
    }

    pub fn until(&self) -> Option<Timestamp> {
        self.spec.until.parse().ok()
    }

    pub fn stopped(&self) -> Option<&StoppedWrite> {
        self.status.as_ref()?.stopped.as_ref()
    }

    /// Whether the hub may have a manifest that the object's baseline has not.
    pub fn has_stopped_a_write(&self) -> bool {
        self.stopped().is_some_and(|write| write.outcome != WriteOutcome::ChangedNothing)
    }

    pub fn conditions(&self) -> &[Condition] {
        self.status.as_ref().map_or(&[], |status| &status.conditions)
    }
}

impl HoldTarget {
    fn check(&self) -> Result<(), BadHold> {
        let is_api_version = match self.api_version.split_once('/') {
            Some((group, version)) => !group.is_empty() && !version.is_empty(),
            None => self.api_version == "v1",
        };
        if !is_api_version {
            return Err(BadHold::Target("apiVersion"));
        }
        if !self.kind.contains(char::is_uppercase) || self.kind.contains(['.', '/', ' ']) {
            return Err(BadHold::Target("kind"));
        }
        if self.name.is_empty() || self.name.contains(['/', '*']) {
            return Err(BadHold::Target("name"));
        }
        Ok(())
    }
}

fn check_reason(reason: &str) -> Result<(), BadHold> {
    if reason.trim().is_empty() || reason.chars().count() > MAX_REASON_CHARS { Err(BadHold::Reason) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DAY: SignedDuration = SignedDuration::from_hours(24);

    fn time(text: &str) -> Timestamp {
        format!("2026-03-{text}:00Z").parse().unwrap()
    }

    fn hold(change: serde_json::Value) -> RetentionHold {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let mut hold = json!({
            "metadata": {"name": "deployment-web", "namespace": "shop"},
            "spec": {"target": target, "until": "2026-03-01T04:00:00Z", "reason": "INC-7"},
        });
        json_patch::merge(&mut hold, &change);
        serde_json::from_value(hold).unwrap()
    }

    #[test]
    fn a_new_hold_is_refused_with_its_cause() {
        let check = |spec| hold(json!({"spec": spec})).check_new(time("01T02:00"), DAY).map(|hold| hold.until);
        assert_eq!(check(json!({"until": "2026-03-01T06:00:00+02:00"})), Ok(time("01T04:00")));
        assert_eq!(check(json!({"until": "2026-03-02T02:00:30Z"})).err(), None);
        for (spec, cause) in [
            (json!({"reason": " "}), BadHold::Reason),
            (json!({"reason": "x".repeat(201)}), BadHold::Reason),
            (json!({"until": "tomorrow"}), BadHold::NoTime),
            (json!({"until": "2026-03-01T02:00:00Z"}), BadHold::Past(time("01T02:00"))),
            (json!({"until": "2026-03-02T02:02:00Z"}), BadHold::TooLong(DAY)),
            (json!({"until": "9999-01-01T00:00:00Z"}), BadHold::TooLong(DAY)),
            (json!({"target": {"apiVersion": "apps"}}), BadHold::Target("apiVersion")),
            (json!({"target": {"kind": "deployments"}}), BadHold::Target("kind")),
            (json!({"target": {"name": "web-*"}}), BadHold::Target("name")),
        ] {
            assert_eq!(check(spec), Err(cause));
        }
    }

    #[test]
    fn a_hold_that_was_too_long_stays_so_as_its_end_draws_near() {
        let check_at = |now, written| {
            let entries = json!([{"time": written}, {"time": now, "subresource": "status"}]);
            let stored = hold(json!({"metadata": {"managedFields": entries}, "spec": {"until": time("09T00:00")}}));
            stored.check(stored.written_at(now), DAY).err()
        };
        assert_eq!(check_at(time("08T12:00"), time("01T00:00")), Some(BadHold::TooLong(DAY)));
        assert_eq!(check_at(time("08T12:00"), time("08T11:00")), None);
        // Anyone who may write a hold may also write its managedFields.
        assert_eq!(check_at(time("01T00:00"), time("08T11:00")), Some(BadHold::TooLong(DAY)));
    }
}
