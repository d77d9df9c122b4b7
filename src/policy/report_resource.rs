//! The RetentionReport resource. The doc comments of its fields become the CRD's descriptions.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::holds::ObjectId;
use crate::object::{Fingerprint, Object};
use crate::telemetry::metrics::KeptObject;

/// The `rule` of a field that only a RetentionHold keeps. A policy's name cannot have capitals.
pub const KEPT_BY_A_HOLD: &str = "RetentionHold";
/// How long a report lists a field after it was last overwritten.
pub const OVERWRITES_ARE_LISTED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// With the kind's length and a hash, this stays within the 253 characters of a name.
const MAX_READABLE_NAME: usize = 200;
const MAX_SEEN: usize = 3;

/// The local changes of one object. It has paths and never values.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "kube-retain.dev",
    version = "v1alpha1",
    kind = "RetentionReport",
    namespaced,
    derive = "PartialEq",
    doc = "A RetentionReport lists the local changes of one object that are kept or were overwritten. kube-retain writes it.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.target.kind"}"#,
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.target.name"}"#,
    printcolumn = r#"{"name":"Kept","type":"string","jsonPath":".spec.kept[0].path"}"#,
    printcolumn = r#"{"name":"Held back","type":"string","jsonPath":".spec.kept[?(@.heldBack==true)].path"}"#,
    printcolumn = r#"{"name":"Overwritten","type":"string","jsonPath":".spec.overwritten[0].path"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ReportSpec {
    /// The object that the report is about.
    pub target: ReportTarget,
    /// The fields that differ from the hub's and stay so. Those that are held back come first, and then the oldest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<KeptField>,
    /// The fields whose local value a syncer overwrote in the last 30 days, latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overwritten: Vec<OverwrittenField>,
    /// Whether there are more fields than a report has room for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReportTarget {
    /// The group and version, such as apps/v1.
    pub api_version: String,
    /// The kind, such as Deployment.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// It is left out if the kind has no namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeptField {
    /// As kube-retain status prints it.
    pub path: String,
    /// What keeps it: a policy's name, keep for the annotation, or RetentionHold.
    pub rule: String,
    /// Whether the hub has changed the field too, and that change has not arrived.
    #[serde(default)]
    pub held_back: bool,
    /// When the hub's change was first held back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_back_since: Option<Time>,
    /// Who set the current value. It is left out if the webhook did not see that write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Since when the field has differed from the hub's.
    pub since: Time,
    /// The field's last values as digests, the current one first. They tell whose value is stored after a write has failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<SeenValue>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SeenValue {
    /// It is made with the baseline key, without which nobody can test a guess at the value.
    pub digest: i32,
    /// When a review found it to be the current value.
    pub time: MicroTime,
    /// Who set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct OverwrittenField {
    /// As kube-retain status prints it.
    pub path: String,
    /// How often a syncer overwrote a local value.
    pub count: u32,
    /// When it last did.
    pub last: Time,
    /// Who had set that value. It is left out if the webhook did not see that write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The rule that would have kept that value outside audit mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The digest of that value, by which another replica can add the user.
    #[serde(default)]
    pub digest: i32,
}

impl ReportSpec {
    /// What the gauges say of the object. `None` if nothing is kept.
    pub fn for_gauges(&self) -> Option<KeptObject<'_>> {
        let Self { target, kept, .. } = self;
        Some(KeptObject {
            labels: [target.namespace.as_deref().unwrap_or_default(), &target.kind, &target.name],
            kept_since: kept.iter().map(|entry| entry.since.0).min()?,
            held_back_since: kept.iter().filter_map(|entry| Some(entry.held_back_since.as_ref()?.0)).min(),
        })
    }

    /// Such a report is deleted.
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty() && self.overwritten.is_empty()
    }
}

impl ReportTarget {
    pub fn of(object: &Object<'_>) -> Self {
        let namespace = Some(object.metadata("namespace")).filter(|namespace| !namespace.is_empty());
        Self {
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            name: object.metadata("name").to_owned(),
            namespace: namespace.map(str::to_owned),
        }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(&self.api_version, &self.kind, self.namespace.as_deref().unwrap_or_default(), &self.name)
    }
}

impl KeptField {
    /// That of the current value.
    pub fn digest(&self) -> Option<i32> {
        self.seen.first().map(|seen| seen.digest)
    }

    pub fn has_seen(&self, digest: i32) -> bool {
        self.seen.iter().any(|seen| seen.digest == digest)
    }

    pub fn see(&mut self, value: SeenValue) {
        value.merge_into(&mut self.seen);
        self.user = self.seen.first().and_then(|seen| seen.user.clone());
    }
}

impl SeenValue {
    /// The API server stores whole microseconds, and a report must compare equal to its stored self.
    pub fn new(digest: i32, time: Timestamp, user: Option<String>) -> Self {
        Self { digest, time: MicroTime(Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)), user }
    }

    /// The latest value comes first, in whichever order the replicas bring theirs. One that comes with no user keeps the
    /// user that it had.
    pub fn merge_into(self, all: &mut Vec<Self>) {
        match all.iter_mut().find(|old| old.digest == self.digest) {
            Some(old) if old.time > self.time => old.user = self.user.or(old.user.take()),
            // One review can see two values, and then its write's comes second and is the later.
            old => {
                let user = self.user.or_else(|| old?.user.take());
                all.retain(|old| old.digest != self.digest);
                all.insert(0, Self { user, ..self });
            }
        }
        all.sort_by_key(|seen| Reverse(seen.time.0));
        let current = all.first().map(|seen| seen.digest);
        all.retain(|seen| seen.user.is_some() || Some(seen.digest) == current);
        all.truncate(MAX_SEEN);
        all.shrink_to_fit();
    }
}

impl OverwrittenField {
    pub fn is_recent(&self, now: Timestamp) -> bool {
        self.last.0.duration_until(now) < OVERWRITES_ARE_LISTED_FOR
    }
}

/// As in `deployment-web-1f0c9a7e52b3d846`. The hash tells apart what the rest cannot spell, such as the ClusterRoles
/// `a:b` and `a-b`, or kinds of one name in two groups.
pub fn report_name(ObjectId { group, kind, namespace, name }: &ObjectId) -> String {
    let words = kind.chars().chain(['-']).chain(name.chars()).take(MAX_READABLE_NAME);
    let readable =
        String::from_iter(words.map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }));
    let hash = Fingerprint::EMPTY.then(group).then(kind).then(namespace).then(name).to_bytes();
    format!("{readable}-{}", String::from_iter(hash.iter().take(8).map(|byte| format!("{byte:02x}"))))
}
