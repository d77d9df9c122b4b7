//! One field that differs from the hub. As JSON it is an interface that scripts rely on.

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::cli::survey::Compared;
use crate::cli::terminal::{HIDDEN, is_secret};
use crate::drift::differences::{Difference, HubValue};
use crate::object::{Json, Object};
use crate::policy::Hold;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub cluster: Option<String>,
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub path: String,
    pub local: Shown,
    pub hub: Shown,
    pub manager: Option<String>,
    /// As in `2026-03-01T02:00:00Z`.
    pub since: Option<String>,
    pub rule: Option<String>,
    pub held_back: bool,
    pub hold: Option<OnHold>,
}

#[derive(Serialize)]
pub struct OnHold {
    name: String,
    until: String,
    reason: String,
}

/// A value, or why there is none to show.
pub enum Shown {
    Value(Value),
    /// A Secret's.
    Hidden,
    Absent,
    Digest,
    Unknown,
}

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Value(value) => value.serialize(serializer),
            Self::Hidden => serializer.serialize_str(HIDDEN),
            Self::Absent | Self::Digest | Self::Unknown => serializer.serialize_none(),
        }
    }
}

impl Row {
    pub fn all_of(compared: Compared<'_, '_, '_>) -> Vec<Self> {
        let Compared { cluster, stored, differences, hold, .. } = compared;
        differences.into_iter().map(|difference| Self::new(cluster, stored.object, hold, difference)).collect()
    }

    fn new(cluster: Option<&str>, object: &Object<'_>, hold: Option<&Hold>, difference: Difference<'_>) -> Self {
        let is_secret = is_secret(object.kind(), &difference.path);
        let show = |value: &Json<'_>| if is_secret { Shown::Hidden } else { Shown::Value(value.to_value()) };
        Self {
            cluster: cluster.map(str::to_owned),
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: object.body.str_at(&["metadata", "namespace"]).map(str::to_owned),
            name: object.metadata("name").to_owned(),
            path: difference.path.to_string(),
            local: difference.local.as_ref().map_or(Shown::Absent, show),
            hub: match &difference.hub {
                HubValue::Is(value) => show(value),
                HubValue::Absent => Shown::Absent,
                HubValue::Digest if is_secret => Shown::Hidden,
                HubValue::Digest => Shown::Digest,
                HubValue::Unknown => Shown::Unknown,
            },
            manager: difference.manager,
            since: difference.since.map(|time| time.to_string()),
            rule: difference.rule.map(|rule| rule.to_string()),
            held_back: difference.is_held_back,
            hold: hold.map(|hold| OnHold {
                name: hold.name.clone(),
                until: format!("{:.0}", hold.until),
                reason: hold.reason.clone(),
            }),
        }
    }

    /// Tells the objects of one cluster apart, and orders them.
    pub fn object(&self) -> (Option<&str>, &str, &str, &str) {
        (self.namespace.as_deref(), &self.kind, &self.api_version, &self.name)
    }
}
