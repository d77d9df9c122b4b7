//! The objects that differ from the hub only as long as kube-retain answers.

use std::pin::pin;

use anyhow::Result;
use futures_util::TryStreamExt;
use kube::ResourceExt;
use kube::api::{DynamicObject, ListParams};

use super::findings::{Finding, flags_unknown, note};
use crate::cli::installation::Installation;
use crate::cluster::fleet::Works;
use crate::cluster::holds;
use crate::cluster::request::{self, if_allowed};
use crate::object::{FieldPath, Object};
use crate::policy::ObjectId;
use crate::retain::builtin::replicas;
use crate::retain::{self, Difference, Policies};

#[derive(Default)]
pub struct Dependents {
    pub objects: Vec<Dependent>,
    /// What could not be looked at.
    pub gaps: Vec<Finding>,
}

pub struct Dependent {
    pub id: ObjectId,
    /// As in `Deployment shop/web`.
    pub name: String,
    pub kept: Vec<KeptField>,
    /// The name of its RetentionHold.
    pub hold: Option<String>,
}

pub struct KeptField {
    pub path: String,
    pub rule: String,
    /// Of losing it.
    pub effect: Effect,
    /// No syncer's diff shows such a field, since no manifest has it.
    pub is_a_trace_of_a_restart: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Restart,
    Rescale,
    Other,
}

/// With the hub's `works`, a value that the hub has come to share does not count.
pub async fn find(installation: &Installation, namespace: Option<&str>, works: Option<&Works>) -> Result<Dependents> {
    let Installation { client, registration, flags, .. } = installation;
    let Some(flags) = flags else { return Ok(Dependents { gaps: vec![flags_unknown()], ..Dependents::default() }) };
    let settings = flags.rules.settings();
    let policies = Policies::new(installation.policies().await?);
    let autoscalers = installation.autoscalers(namespace).await?;
    let holds = holds::current(client, namespace).await?;

    let mut found = Dependents::default();
    for kind in installation.kinds().await? {
        let mut objects = pin!(request::each(kind.api::<DynamicObject>(client, namespace), ListParams::default()));
        while let Some(object) = objects.try_next().await.transpose() {
            let object = match object {
                Err(error) if error.is_forbidden() => {
                    found.gaps.push(note(format!("not checked: {error}"), "Run doctor as a cluster administrator."));
                    break;
                }
                object => object?,
            };
            let is_left_out = object.namespace().is_some_and(|namespace| registration.excludes_namespace(&namespace))
                || registration.excludes_labels(object.labels());
            let name = kind.describe(&object);
            let json = kind.to_json(object)?;
            let object = Object::parse(&json)?;
            if is_left_out || !retain::is_synced(&object, &settings) {
                continue;
            }
            let id = ObjectId::of(&object);
            let mut differences = retain::differences(&object, &settings, &policies, autoscalers.of(&object));
            let work = match works.filter(|_| !differences.is_empty()) {
                Some(works) => if_allowed(works.manifest_of(&object).await)?.flatten(),
                None => None,
            };
            if let Some(work) = work.as_deref().and_then(|text| Object::parse(text).ok()) {
                differences = retain::differences_from(&object, &work.body, &differences, &settings);
            }
            let mut kept: Vec<_> = differences.iter().filter_map(KeptField::of).collect();
            kept.retain(|field| !(field.effect == Effect::Rescale && replicas::is_kept_by_karmada(&object)));
            let hold = holds.iter().find(|hold| hold.target == id).map(|hold| hold.name.clone());
            if hold.is_some() || !kept.is_empty() {
                found.objects.push(Dependent { id, name, kept, hold });
            }
        }
    }
    if registration.has_rule_for_all_groups() {
        found.gaps.push(note("not checked: the kinds that only a rule for all groups sends", ""));
    }
    Ok(found)
}

impl KeptField {
    fn of(difference: &Difference<'_>) -> Option<Self> {
        Some(Self {
            rule: difference.rule.as_ref()?.to_string(),
            path: difference.path.to_string(),
            effect: effect_of(&difference.path),
            is_a_trace_of_a_restart: difference.is_a_trace_of_a_restart(),
        })
    }
}

fn effect_of(path: &FieldPath<'_>) -> Effect {
    if path.is(replicas::COUNT) {
        Effect::Rescale
    } else if path.is_within(&["spec", "template"]) {
        Effect::Restart
    } else {
        Effect::Other
    }
}
