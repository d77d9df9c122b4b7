//! One object in a member cluster, through a story of syncs and local changes. Each write is reviewed and then stored.

use serde_json::{Value, json};

use super::api_server::{Client, has_field, merged};
use super::*;
use crate::retain::review::creation::review_creation;
use crate::retain::review::local_write::review_local_write;
use crate::retain::rule::settings::Baselines;
use crate::retain::write::marks::{BASELINE, LAST_APPLIED};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// As from Karmada.
    Update,
    /// As from Flux.
    Apply,
    /// As from Argo CD.
    LastApplied,
    /// As from Helm 3.
    Patch,
}

/// Those in which a syncer shows its whole manifest.
pub const THREE_WAYS: [Way; 3] = [Way::Update, Way::Apply, Way::LastApplied];
pub const EVERY_WAY: [Way; 4] = [Way::Update, Way::Apply, Way::LastApplied, Way::Patch];

/// `case.observed` is the stored object. The syncers' managers are `hub` and `second`.
#[derive(Clone)]
pub struct Member {
    pub case: Case,
    /// What a patch is made against.
    last_manifest: Value,
    clock: i64,
}

impl Member {
    /// With no object yet, and a policy that has these rules for every kind.
    pub fn new(rules: Value) -> Self {
        let mut case = Case::new(Value::Null, json!({"apiVersion": "*", "kind": "*"}));
        if rules != json!([]) {
            case = case.policy(json!({"rules": rules}));
        }
        case.observed = Value::Null;
        case.settings.baselines = Baselines::ReadAndWrite;
        case.settings.syncers.managers = Globs::new(["hub", "second"]);
        Self { case, last_manifest: json!({}), clock: 0 }
    }

    pub fn under(path: &str, keep: &str) -> Self {
        Self::new(json!([{"path": path, "keep": keep}]))
    }

    pub fn stored(&self) -> &Value {
        &self.case.observed
    }

    pub fn baseline(&self) -> &str {
        self.stored()["metadata"]["annotations"][BASELINE].as_str().unwrap_or_default()
    }

    pub fn sync(&mut self, way: Way, manifest: &Value) -> Reviewed {
        self.sync_as(way, "hub", manifest)
    }

    pub fn sync_as(&mut self, way: Way, manager: &'static str, manifest: &Value) -> Reviewed {
        self.send(way, manager, manifest);
        let reviewed = if self.stored().is_null() { self.case.review_by(review_creation) } else { self.case.review() };
        self.store(reviewed)
    }

    /// As in audit mode, or while the webhook fails open.
    pub fn sync_unreviewed(&mut self, way: Way, manifest: &Value) {
        self.send(way, "hub", manifest);
        self.store_as_written();
    }

    /// A local merge patch.
    pub fn edit(&mut self, manager: &'static str, patch: Value) -> Reviewed {
        let mut next = self.stored().clone();
        json_patch::merge(&mut next, &patch);
        self.update(manager, next)
    }

    /// A local update that gives the object these top-level fields, or else creates it.
    pub fn replace(&mut self, manager: &'static str, object: &Value) -> Reviewed {
        self.update(manager, self.with_stored_metadata(object))
    }

    pub fn replace_unreviewed(&mut self, manager: &'static str, object: &Value) {
        self.case.observed = self.writer(manager).update(self.stored(), self.with_stored_metadata(object));
    }

    fn with_stored_metadata(&self, object: &Value) -> Value {
        with_metadata(object.clone(), self.stored().get("metadata").cloned().unwrap_or(json!({})))
    }

    pub fn take_over(&mut self) -> Reviewed {
        self.send_takeover();
        self.store(self.case.review())
    }

    pub fn send_takeover(&mut self) {
        self.case.desired = self.writer("hub").take_over(self.stored());
        self.case.field_manager = Some("hub");
    }

    /// Makes the syncer's write the one that `case` is about.
    pub fn send(&mut self, way: Way, manager: &'static str, manifest: &Value) {
        let writer = self.writer(manager);
        let stored = if self.stored().is_null() { &json!({}) } else { self.stored() };
        // The map of annotations stays for the last-applied one.
        let is_dropped =
            |names: &[String]| has_field(&self.last_manifest, names) && names != ["f:metadata", "f:annotations"];
        let patched = |manifest: &Value| merged(&[], stored, manifest, &is_dropped);
        self.case.desired = match way {
            Way::Update => writer.update(stored, manifest.clone()),
            Way::Apply => writer.apply(stored, manifest),
            Way::Patch => writer.update(stored, patched(manifest)),
            Way::LastApplied => {
                let annotations = json!({"annotations": {LAST_APPLIED: manifest.to_string()}});
                writer.update(stored, patched(&with_metadata(manifest.clone(), annotations)))
            }
        };
        self.case.field_manager = (way != Way::Update).then_some(manager);
        self.last_manifest = manifest.clone();
    }

    fn update(&mut self, manager: &'static str, next: Value) -> Reviewed {
        let stored = if self.stored().is_null() { json!({}) } else { self.stored().clone() };
        self.case.desired = self.writer(manager).update(&stored, next);
        self.case.field_manager = Some(manager);
        if self.stored().is_null() {
            self.store_as_written();
        }
        self.store(self.case.review_by(review_local_write))
    }

    fn writer(&mut self, manager: &'static str) -> Client<'static> {
        self.clock += 1;
        let time = EARLY.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(self.clock);
        Client { manager, time: time.to_string() }
    }

    fn store_as_written(&mut self) {
        self.case.observed = with_metadata(self.case.desired.clone(), json!({"uid": "u"}));
    }

    fn store(&mut self, reviewed: Reviewed) -> Reviewed {
        if reviewed.denial.is_none() {
            self.case.observed = with_metadata(reviewed.result.clone(), json!({"uid": "u"}));
        }
        reviewed
    }
}

/// A ConfigMap whose data is spelled as in `a=1 b=2`.
pub fn config_map(data: &str) -> Value {
    let data = Value::from_iter(data.split_whitespace().map(|pair| pair.split_once('=').unwrap()));
    object("v1", "ConfigMap", json!({"data": data}))
}
