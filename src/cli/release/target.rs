//! Reads and writes the object that is being released. Each write names the `resourceVersion` that it was made from.

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::Client;
use kube::api::PostParams;

use crate::cli::hold::ending::{ATTEMPTS, RELEASED_AT, is_karmadas};
use crate::cli::terminal::note;
use crate::cluster::autoscalers::Autoscalers;
use crate::cluster::client::FIELD_MANAGER;
use crate::cluster::kinds::Kind;
use crate::cluster::request::ApiError;
use crate::object::{Json, Object};
use crate::retain::{self, Difference, Fate, Policies, Release, Settings};

pub struct Target<'t> {
    pub client: &'t Client,
    pub kind: Kind,
    pub namespace: &'t str,
    pub name: &'t str,
    pub settings: Settings,
    pub policies: Policies,
    pub autoscalers: Autoscalers,
    /// When a hold last stopped a write to it.
    pub write_stopped_at: Option<Timestamp>,
    pub is_dry_run: bool,
}

pub enum Stored {
    /// With what became of each chosen difference.
    Done(Vec<Fate>),
    /// Someone else wrote first.
    Conflict,
}

impl Target<'_> {
    pub async fn read(&self) -> Result<Option<String>, ApiError> {
        self.kind.get_json(self.client, self.namespace, self.name).await
    }

    pub fn differences<'a>(&self, object: &Object<'a>) -> Vec<Difference<'a>> {
        retain::differences(object, &self.settings, &self.policies, self.autoscalers.of(object))
    }

    pub async fn release<'a>(
        &self,
        object: &Object<'a>,
        chosen: &[Difference<'a>],
        others: &[Difference<'a>],
    ) -> Result<Stored> {
        let settings = &self.settings;
        let policies = &self.policies;
        let autoscaler = self.autoscalers.of(object);
        let release =
            Release { object, settings, policies, autoscaler, chosen, others, write_stopped_at: self.write_stopped_at };
        let mut plan = release.plan();
        if plan.object.body == object.body && is_karmadas(object) {
            let now = Json::String(format!("{:.3}", Timestamp::now()).into());
            plan.object.body = object.body.with_annotation(RELEASED_AT, Some(now));
        }
        if plan.object.whole() == object.whole() {
            return Ok(Stored::Done(plan.fates));
        }
        match self.write(&plan.object, &plan.write_as).await {
            Err(error) if error.is_conflict() => return Ok(Stored::Conflict),
            written => written.context("nothing is handed back")?,
        }
        if !self.is_dry_run
            && let Err(error) = self.settle_ownership(&release).await
        {
            note(format_args!("the values are the hub's again, but the syncer does not own them yet: {error}"));
        }
        Ok(Stored::Done(plan.fates))
    }

    async fn settle_ownership(&self, release: &Release<'_, '_>) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let Some(text) = self.read().await? else { return Ok(()) };
            let stored = Object::parse(&text)?;
            let Some(owners) = release.ownership_afterwards(&stored) else { return Ok(()) };
            match self.write(&Object { managed_fields: Some(owners), ..stored }, FIELD_MANAGER).await {
                Err(error) if error.is_conflict() => {}
                written => return Ok(written?),
            }
        }
        anyhow::bail!("the object keeps changing")
    }

    async fn write(&self, object: &Object<'_>, manager: &str) -> Result<(), ApiError> {
        let params = PostParams { dry_run: self.is_dry_run, field_manager: Some(manager.to_owned()) };
        self.kind.put(self.client, object, &params).await
    }
}
