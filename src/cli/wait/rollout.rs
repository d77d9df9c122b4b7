//! How far one of the hub's objects has come: to its binding, to each member's Work, and into that member.

use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;
use kube::Client;
use serde_json::Value;

use crate::cli::status::row::{Row, Shown};
use crate::cli::survey::Compared;
use crate::cli::terminal::{counted, roughly};
use crate::cluster::fleet::{Binding, Member, OverridePolicies};
use crate::drift::arrival::{Cause, arrival};
use crate::drift::template::{Freshness, freshness, scheduled_replicas};
use crate::object::Object;
use crate::policy::ObjectId;
use crate::telemetry::report::object_name;

const MAX_VALUE: usize = 60;

pub struct Rollout {
    pub id: ObjectId,
    /// As in `Deployment shop/web`.
    pub name: String,
    template: Value,
    binding: Option<Binding>,
    overrides: Rc<OverridePolicies>,
}

/// Each has the words for the member's line.
#[derive(Clone)]
pub enum Progress {
    Arrived(String),
    /// Nothing shows that it has not arrived, and nothing proves that it has.
    SeemsArrived(String),
    Waiting(String),
    HeldBack {
        why: String,
        conflict: Rc<Row>,
    },
}

impl Progress {
    pub fn has_arrived(&self) -> bool {
        matches!(self, Self::Arrived(_) | Self::SeemsArrived(_))
    }
}

impl Rollout {
    /// `text` is the hub's object as JSON.
    pub async fn read(hub: &Client, text: String, overrides: Rc<OverridePolicies>) -> Result<Self> {
        let object = Object::parse(&text)?;
        let id = ObjectId::of(&object);
        let binding = Binding::of(hub, &id.kind, &id.namespace, &id.name).await?;
        Ok(Self { id, name: object_name(&object), template: serde_json::from_str(&text)?, binding, overrides })
    }

    fn metadata(&self, field: &str) -> Option<&str> {
        self.template.get("metadata")?.get(field)?.as_str()
    }

    pub fn members(&self) -> Vec<&str> {
        self.binding.iter().flat_map(|binding| binding.members().into_keys()).collect()
    }

    /// Why it is not known yet which members are to have the object.
    pub fn why_unplaced(&self) -> Option<String> {
        let Some(binding) = &self.binding else { return Some("no propagation policy has claimed it".into()) };
        let is_seen = self.metadata("uid") == Some(&binding.template().uid)
            && scheduled_replicas(&self.template).is_none_or(|count| count == binding.replicas());
        match binding.why_unscheduled() {
            _ if self.metadata("deletionTimestamp").is_some() => Some("it is being deleted".into()),
            _ if !is_seen => Some("Karmada has not seen the change yet".into()),
            why => why.map(|why| format!("it is not scheduled: {why}")),
        }
    }

    /// For a member that lacks the object.
    pub fn missing_in(&self, member: &str) -> Progress {
        let failure = self.binding.as_ref().and_then(|binding| binding.failure_in(member));
        Progress::Waiting(failure.unwrap_or("Karmada has not created it yet").to_owned())
    }

    pub fn progress_in<'a>(&self, member: &Member, compared: &Compared<'_, '_, 'a>) -> Progress {
        let (Some(binding), Some(work)) = (&self.binding, compared.work) else {
            return Progress::Waiting("the member's object has no Work, or you may not read it".into());
        };
        let (Ok(value), Ok(manifest)) = (serde_json::from_str(&work.manifest), Object::parse(&work.manifest)) else {
            return Progress::Waiting("its Work cannot be read".into());
        };
        let share = binding.members().get(member.name.as_str()).copied().flatten();
        let freshness = freshness(&value, &work.overrides, &self.template, share);
        // Karmada takes no notice of a change to `status`, which also moves the resourceVersion.
        let is_seen = self.template.get("status").is_some()
            || self.metadata("resourceVersion") == Some(&binding.template().resource_version);
        if freshness == Freshness::Outdated || (freshness == Freshness::CurrentAsFarAsKnown && !is_seen) {
            return Progress::Waiting("its Work is still that of an earlier manifest".into());
        }
        if let Some(policy) = self.overrides.missing_from(work, [&self.template, &value], member) {
            return Progress::Waiting(format!("its Work lacks the override policy {policy}; see the object's Events"));
        }

        let arrival = arrival(compared.stored, &manifest.body.detached());
        let with =
            |wanted: Cause| arrival.differences.iter().filter(move |(_, cause)| *cause == wanted).map(|(one, _)| one);
        let and_more = |cause| match with(cause).count() {
            0 | 1 => String::new(),
            count => format!(" (and {} more)", count - 1),
        };
        if let Some(conflict) = with(Cause::HeldBack).next() {
            let row = Rc::new(Row::new(compared, conflict));
            let age = row.since().map(|since| format!(" {} ago", roughly(Timestamp::now().duration_since(since))));
            let values = match (&row.local, &row.hub) {
                (Shown::Absent, _) => "is missing".to_owned(),
                (Shown::Hidden, _) => "is not the hub's".to_owned(),
                (local, hub) => format!("is {}, not {}", local.cell(MAX_VALUE), hub.cell(MAX_VALUE)),
            };
            let why = format!(
                "{} {values}. {} changed it{}, and the rule {} keeps that{}",
                row.path,
                row.author().unwrap_or("Someone"),
                age.unwrap_or_default(),
                row.kept_by(),
                and_more(Cause::HeldBack),
            );
            return Progress::HeldBack { why, conflict: row };
        }

        let missing = with(Cause::NotArrived).next();
        if missing.is_some() || arrival.has_generation == Some(false) {
            return Progress::Waiting(match (compared.hold, binding.failure_in(&member.name), missing) {
                (Some(hold), ..) => format!("it is {hold}"),
                _ if work.is_suspended => "its propagation policy suspends dispatching".into(),
                (_, Some(failure), _) => failure.to_owned(),
                (.., Some(field)) if arrival.has_generation != Some(false) => {
                    format!("{} still differs{}", field.path, and_more(Cause::NotArrived))
                }
                _ => "Karmada has not written its Work to the member yet".into(),
            });
        }

        if let Some(field) = with(Cause::Unreadable).next() {
            let path = &field.path;
            return Progress::Waiting(format!(
                "{path} differs, and without the baseline key nothing tells who changed it"
            ));
        }

        let unknown = with(Cause::LocalAsFarAsKnown).next();
        let mut remark = match with(Cause::Local).chain(with(Cause::LocalAsFarAsKnown)).count() {
            0 => String::new(),
            count => format!("apart from {}", counted(count, "local change")),
        };
        if let Some(field) = unknown {
            remark +=
                &format!(". Whether the hub changed {} is not known{}", field.path, and_more(Cause::LocalAsFarAsKnown));
        }
        let is_proven = freshness == Freshness::Current
            && with(Cause::AddedOnTheWay).next().is_none()
            && (unknown.is_none() || arrival.has_generation.is_some());
        if is_proven { Progress::Arrived(remark) } else { Progress::SeemsArrived(remark) }
    }
}
