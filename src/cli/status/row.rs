//! One field that differs from the hub. As JSON it is an interface that scripts rely on.

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::cli::survey::Compared;
use crate::cli::terminal::{HIDDEN, is_secret};
use crate::drift::differences::{Difference, HubValue};
use crate::object::{Json, REPLICAS};
use crate::policy::KeptField;
use crate::reports::authors::is_set_by_scale;
use crate::reports::listed::overlap;
use crate::telemetry::report::one_line;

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
    pub user: Option<String>,
    /// As in `2026-03-01T02:00:00Z`.
    pub since: Option<String>,
    pub rule: Option<String>,
    pub held_back: bool,
    pub hold: Option<OnHold>,
    /// What the table says in place of a rule.
    #[serde(skip)]
    without_a_rule: &'static str,
    /// Whether the hub has changed the field, and nobody here has.
    #[serde(skip)]
    is_the_hubs_change: bool,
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

impl Shown {
    /// On one line of at most `limit` bytes.
    pub fn cell(&self, limit: usize) -> String {
        match self {
            Self::Value(Value::String(text)) if !text.trim().is_empty() => one_line(text, limit),
            Self::Value(value) => one_line(&value.to_string(), limit),
            Self::Hidden => HIDDEN.into(),
            Self::Absent => "(none)".into(),
            Self::Digest => "(digest)".into(),
            Self::Unknown => "?".into(),
        }
    }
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
        compared.differences.iter().map(|difference| Self::new(&compared, difference)).collect()
    }

    pub fn new<'a>(compared: &Compared<'_, '_, 'a>, difference: &Difference<'a>) -> Self {
        let &Compared { cluster, stored, hold, report, local, .. } = compared;
        let (object, path) = (stored.object, difference.path.to_string());
        let reported = report.and_then(|report| entry_for(&path, &report.kept));
        // A report learns of a write to `scale` only at the next review. And it has one entry for each index of a list
        // with no key, although an item that was removed here can share its index with one that was added.
        let shares_its_index =
            || compared.differences.iter().any(|one| one.local.is_some() && one.path.to_string() == path);
        let is_anothers = (difference.path.is(REPLICAS) && is_set_by_scale(&stored.evidence.facts))
            || (difference.local.is_none() && difference.path.is_keyless_item() && shares_its_index());
        let syncers = &stored.evidence.context.settings.syncers.managers;
        let is_the_hubs_change = {
            difference.hub != HubValue::Absent
                && difference.manager.as_deref().is_some_and(|manager| syncers.matches(manager))
                && !local.iter().any(|change| change.path.overlaps(&difference.path))
        };
        let is_secret = is_secret(object.kind(), &difference.path);
        let show = |value: &Json<'_>| if is_secret { Shown::Hidden } else { Shown::Value(value.to_value()) };
        Self {
            cluster: cluster.map(str::to_owned),
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: object.body.str_at(&["metadata", "namespace"]).map(str::to_owned),
            name: object.metadata("name").to_owned(),
            path,
            local: difference.local.as_ref().map_or(Shown::Absent, show),
            hub: match &difference.hub {
                HubValue::Is(value) => show(value),
                HubValue::Absent => Shown::Absent,
                HubValue::Digest if is_secret => Shown::Hidden,
                HubValue::Digest => Shown::Digest,
                HubValue::Unknown => Shown::Unknown,
            },
            manager: difference.manager.clone(),
            user: reported.filter(|_| !is_anothers).and_then(|field| field.user.clone()),
            since: reported.map(|field| field.since.0).or(difference.since).map(|time| time.to_string()),
            rule: difference.rule.as_ref().map(ToString::to_string),
            held_back: difference.is_held_back,
            hold: hold.map(|hold| OnHold {
                name: hold.name.clone(),
                until: format!("{:.0}", hold.until),
                reason: hold.reason.clone(),
            }),
            is_the_hubs_change,
            without_a_rule: match hold {
                Some(_) => "the hold",
                None if is_the_hubs_change => "(not synced yet)",
                None if compared.has_all_policies => "no rule",
                None => "?",
            },
        }
    }

    pub fn kept_by(&self) -> &str {
        self.rule.as_deref().unwrap_or(self.without_a_rule)
    }

    /// The user who made the local change, or else the program.
    pub fn author(&self) -> Option<&str> {
        self.user.as_deref().or(self.manager.as_deref().filter(|_| !self.is_the_hubs_change))
    }

    pub fn since(&self) -> Option<Timestamp> {
        self.since.as_ref()?.parse().ok()
    }

    /// Tells the objects of one cluster apart, and orders them.
    pub fn object(&self) -> (Option<&str>, &str, &str, &str) {
        (self.namespace.as_deref(), &self.kind, &self.api_version, &self.name)
    }
}

/// A report may name a field in more or less detail: `tolerations[0]` where a comparison with a Work has `tolerations`.
fn entry_for<'r>(path: &str, kept: &'r [KeptField]) -> Option<&'r KeptField> {
    let overlapping = || kept.iter().find(|field| overlap(&field.path, path));
    kept.iter().find(|field| field.path == path).or_else(overlapping)
}
