//! The objects that differ from the hub only as long as kube-retain answers.

use anyhow::Result;

use super::findings::{Finding, flags_unknown, note};
use crate::cli::chooser::Choice;
use crate::cli::installation::{Installation, Setup};
use crate::cli::survey::Compared;
use crate::cli::survey::cluster::{InFleet, Scope, survey_cluster};
use crate::drift::differences::Difference;
use crate::object::{FieldPath, REPLICAS};
use crate::policy::ObjectId;
use crate::retain::write::karmada;
use crate::telemetry::report::object_name;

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
    /// As in `deployments`.
    pub resource: String,
    /// On the API server.
    pub path: String,
    pub kept: Vec<KeptField>,
    /// The name of its RetentionHold.
    pub hold: Option<String>,
}

pub struct KeptField {
    pub path: String,
    pub rule: String,
    pub is_by_a_users_rule: bool,
    pub is_held_back: bool,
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

/// In a `member` of a fleet, a value that the hub has come to share does not count.
pub async fn find(
    installation: &Installation,
    namespace: Option<&str>,
    member: Option<InFleet<'_>>,
) -> Result<Dependents> {
    let Some(setup) = Setup::of(installation).await? else {
        return Ok(Dependents { gaps: vec![flags_unknown()], ..Dependents::default() });
    };
    let client = &installation.client;
    let own_namespace = namespace.unwrap_or(client.default_namespace());
    let scope = Scope { choice: &Choice::default(), own_namespace, has_all_namespaces: namespace.is_none() };
    let collect = |Compared { kind, stored, differences, hold, .. }: Compared<'_, '_, '_>| {
        let object = stored.object;
        let mut kept: Vec<_> = differences.iter().filter_map(KeptField::of).collect();
        kept.retain(|field| !(field.effect == Effect::Rescale && karmada::retains_replicas(object)));
        Vec::from_iter((hold.is_some() || !kept.is_empty()).then(|| Dependent {
            id: ObjectId::of(object),
            name: object_name(object),
            resource: kind.resource.plural.clone(),
            path: kind.path_of(client, object.metadata("namespace"), object.metadata("name")),
            kept,
            hold: hold.map(|hold| hold.name.clone()),
        }))
    };
    let found = survey_cluster(client, setup, scope, member, &collect).await?;
    let gaps = found.notes.iter().map(|text| note(format!("not all is checked: {text}"), ""));
    Ok(Dependents { objects: found.items, gaps: gaps.collect() })
}

impl KeptField {
    fn of(difference: &Difference<'_>) -> Option<Self> {
        Some(Self {
            rule: difference.rule.as_ref()?.to_string(),
            is_by_a_users_rule: !difference.rule.as_ref()?.is_builtin(),
            is_held_back: difference.is_held_back,
            path: difference.path.to_string(),
            effect: effect_of(&difference.path),
            is_a_trace_of_a_restart: difference.is_a_trace_of_a_restart(),
        })
    }
}

fn effect_of(path: &FieldPath<'_>) -> Effect {
    if path.is(REPLICAS) {
        Effect::Rescale
    } else if path.is_within(&["spec", "template"]) {
        Effect::Restart
    } else {
        Effect::Other
    }
}
