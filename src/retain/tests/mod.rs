//! The core's tests, and what they share with those of policies and scripts.

mod annotations;
mod api_server;
mod baseline;
mod builtin;
mod entry_points;
mod identity;
mod limits;
mod manifests;
pub mod member;
mod never;
mod no_baseline;
mod ownership;
mod paths;
mod properties;
mod reports;
mod rules;
mod settling;
mod soundness;
pub mod three_way;
mod unions_and_repairs;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::object::digest::BaselineKey;
use crate::object::{Globs, Json, Object};
use crate::retain::evidence::{Autoscaler, Context, StoredObject};
use crate::retain::merge::draft::Kept;
use crate::retain::review::outcome::Outcome;
use crate::retain::review::reverted::Remedy;
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::rule::policy::Policies;
use crate::retain::rule::settings::{Baselines, Settings};
use crate::retain::validity::check::{Check, Checked, Validity};
use crate::retain::write::Write;

pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub const EARLY: &str = "2026-03-01T02:00:00Z";
pub const LATE: &str = "2026-03-01T03:00:00Z";

/// A write by the syncer, whose configured manager is `hub`.
#[derive(Clone)]
pub struct Case {
    pub desired: Value,
    pub observed: Value,
    pub previous: Option<Value>,
    pub settings: Settings,
    pub autoscaler: Option<Autoscaler>,
    pub field_manager: Option<&'static str>,
    pub is_dry_run: bool,
    pub baseline_key: BaselineKey,
    pub checked: Option<Arc<Checked>>,
    policies: Vec<Value>,
}

#[derive(Debug)]
pub struct Reviewed {
    /// The write after a third party's implementation has applied the patch.
    pub result: Value,
    pub patch: Vec<Value>,
    /// Each as `rule path reason`.
    pub kept: Vec<String>,
    pub audited: Vec<String>,
    pub held_back: Vec<String>,
    /// Each as `manager path`.
    pub reverted: Vec<String>,
    pub remedies: Vec<Remedy>,
    pub warnings: Vec<String>,
    pub denial: Option<String>,
    pub check: Option<Check>,
}

impl Case {
    pub fn new(desired: Value, observed: Value) -> Self {
        let mut settings = Settings { baselines: Baselines::ReadOnly, ..Settings::default() };
        settings.syncers.managers = Globs::new(["hub"]);
        Self {
            desired,
            observed,
            previous: None,
            settings,
            autoscaler: None,
            field_manager: None,
            is_dry_run: false,
            baseline_key: BaselineKey::derive(b"first"),
            checked: None,
            policies: Vec::new(),
        }
    }

    /// Adds a policy for the object's kind. The first is called `p0`.
    pub fn policy(mut self, mut spec: Value) -> Self {
        spec["targets"] = json!([{"apiVersion": self.observed["apiVersion"], "kind": self.observed["kind"]}]);
        let metadata = json!({"name": format!("p{}", self.policies.len())});
        self.policies.push(json!({
            "apiVersion": "kube-retain.dev/v1alpha1",
            "kind": "RetentionPolicy",
            "metadata": metadata,
            "spec": spec,
        }));
        self
    }

    pub fn rule(self, path: &str, keep: &str) -> Self {
        self.policy(json!({"rules": [{"path": path, "keep": keep}]}))
    }

    pub fn review(&self) -> Reviewed {
        let previous = self.previous.as_ref().map(|previous| Object::new(&Json::from_value(previous).detached()));
        let checked = self.checked.as_deref();
        self.review_by(|write, context| {
            review_sync(write, context, SyncOptions { checked, previous: previous.as_ref() })
        })
    }

    pub fn review_by(&self, review: impl for<'a> FnOnce(Write<'_, 'a>, Context<'_>) -> Outcome<'a>) -> Reviewed {
        self.with_write(|write, context| self.applied(review(write, context)))
    }

    pub fn with_stored<T>(&self, look: impl for<'a> FnOnce(&StoredObject<'_, 'a>) -> T) -> T {
        self.with_write(|write, context| {
            look(&StoredObject::new(write.observed, Context { baseline_key: None, ..context }))
        })
    }

    pub fn with_write<T>(&self, look: impl for<'a> FnOnce(Write<'_, 'a>, Context<'_>) -> T) -> T {
        let texts = [self.desired.to_string(), self.observed.to_string()];
        let [desired, observed] = texts.each_ref().map(|text| Object::parse(text).unwrap());
        let policies =
            self.policies.iter().rev().map(|policy| Arc::new(crate::policy::compile(policy).unwrap().unwrap()));
        let policies = Policies::new(policies);
        let write =
            Write { field_manager: self.field_manager, is_dry_run: self.is_dry_run, ..Write::new(&desired, &observed) };
        let context = Context::new(&self.settings, &policies);
        look(write, Context { autoscaler: self.autoscaler, baseline_key: Some(&self.baseline_key), ..context })
    }

    pub fn applied(&self, outcome: Outcome<'_>) -> Reviewed {
        let patch = serde_json::to_value(crate::object::json_patch(&outcome.patch).unwrap()).unwrap();
        let mut result = self.desired.clone();
        json_patch::patch(&mut result, &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap()).unwrap();
        assert_eq!(result, outcome.result.whole().to_value(), "the patch does not lead to the result");
        let lines =
            |kept: &[Kept<'_>]| kept.iter().map(|one| format!("{} {} {}", one.rule, one.path, one.reason())).collect();
        Reviewed {
            result,
            patch: serde_json::from_value(patch).unwrap(),
            kept: lines(&outcome.kept),
            held_back: outcome.kept.iter().filter(|one| one.is_held_back()).map(|one| one.path.to_string()).collect(),
            remedies: outcome.reverted.iter().map(|one| one.remedy.clone()).collect(),
            audited: lines(&outcome.audited),
            reverted: outcome
                .reverted
                .iter()
                .map(|field| format!("{} {}", field.manager.as_deref().unwrap_or("nobody"), field.path))
                .collect(),
            denial: outcome.denial().map(ToString::to_string),
            warnings: outcome.warnings.iter().map(ToString::to_string).collect(),
            check: if let Validity::ToCheck(check) = outcome.validity { Some(*check) } else { None },
        }
    }
}

pub fn object(api_version: &str, kind: &str, content: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "w", "namespace": "prod"}});
    json_patch::merge(&mut object, &content);
    object
}

pub fn widget(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": "prod"}, "spec": spec})
}

pub fn deployment(spec: Value) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "w", "namespace": "prod"}, "spec": spec})
}

pub fn with_pod(pod: Value) -> Value {
    widget(json!({"template": {"spec": pod}}))
}

pub fn with_metadata(mut object: Value, metadata: Value) -> Value {
    json_patch::merge(&mut object["metadata"], &metadata);
    object
}

pub fn entry(manager: &str, time: &str, fields: Value) -> Value {
    json!({
        "manager": manager,
        "operation": "Update",
        "apiVersion": "example.com/v1",
        "time": time,
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    })
}

/// Gives the object `managedFields` in which each manager owns so much of `spec`.
pub fn owned(object: Value, owners: &[(&str, Value)]) -> Value {
    let mut entries: Vec<_> =
        owners.iter().map(|(manager, spec)| entry(manager, EARLY, json!({"f:spec": spec}))).collect();
    entries.iter_mut().for_each(|entry| entry["apiVersion"] = object["apiVersion"].clone());
    with_metadata(object, json!({"managedFields": entries}))
}
