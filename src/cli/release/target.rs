//! Reads and writes the object that is being released. Each write names the `resourceVersion` that it was made from.

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::Client;
use kube::api::PostParams;

use crate::cli::hold::ending::{ATTEMPTS, RELEASED_AT};
use crate::cli::installation::Rules;
use crate::cli::terminal::note;
use crate::cluster::client::FIELD_MANAGER;
use crate::cluster::kinds::Kind;
use crate::cluster::request::ApiError;
use crate::drift::differences::Difference;
use crate::drift::release::ownership_afterwards;
use crate::drift::release::{Release, ReleaseResult};
use crate::drift::stopped::StoppedManifest;
use crate::object::{Json, Object};
use crate::retain::evidence::StoredObject;
use crate::retain::write::karmada;

pub struct Target<'t> {
    pub client: &'t Client,
    pub kind: &'t Kind,
    pub namespace: &'t str,
    pub name: &'t str,
    pub rules: &'t Rules,
    /// When a hold last stopped a write to it.
    pub write_stopped_at: Option<Timestamp>,
    pub stopped: Option<StoppedManifest<'t>>,
    pub writing: Writing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Writing {
    Real,
    DryRun,
    /// For a dry run in a fleet, since Karmada's proxy refuses the parameter `dryRun`.
    Nothing,
}

pub enum WriteResult {
    /// With what became of each chosen difference.
    Done(Vec<ReleaseResult>),
    /// Someone else wrote first.
    Conflict,
}

impl Target<'_> {
    pub async fn read(&self) -> Result<Option<String>, ApiError> {
        self.kind.get_json(self.client, self.namespace, self.name).await
    }

    pub async fn release<'a>(
        &self,
        stored: &StoredObject<'_, 'a>,
        chosen: &[Difference<'a>],
        others: &[Difference<'a>],
    ) -> Result<WriteResult> {
        let object = stored.object;
        let release =
            Release { stored, chosen, others, write_stopped_at: self.write_stopped_at, stopped: self.stopped };
        let mut plan = release.plan();
        if plan.object.body == object.body && karmada::has_written(object) {
            let now = Json::String(format!("{:.3}", Timestamp::now()).into());
            plan.object.body = object.body.with_annotation(RELEASED_AT, Some(now));
        }
        if plan.object.whole() == object.whole() || self.writing == Writing::Nothing {
            return Ok(WriteResult::Done(plan.results));
        }
        match self.write(&plan.object, &plan.write_as).await {
            Err(error) if error.is_conflict() => return Ok(WriteResult::Conflict),
            written => written.context("nothing is handed back")?,
        }
        if self.writing == Writing::Real
            && let Err(error) = self.settle_ownership(chosen, others).await
        {
            note(format_args!("the values are the hub's again, but the syncer does not own them yet: {error}"));
        }
        Ok(WriteResult::Done(plan.results))
    }

    async fn settle_ownership(&self, chosen: &[Difference<'_>], others: &[Difference<'_>]) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let Some(text) = self.read().await? else { return Ok(()) };
            let stored = Object::parse(&text)?;
            let Some(owners) = ownership_afterwards(&self.rules.stored(&stored), chosen, others) else { return Ok(()) };
            match self.write(&Object { managed_fields: Some(owners), ..stored }, FIELD_MANAGER).await {
                Err(error) if error.is_conflict() => {}
                written => return Ok(written?),
            }
        }
        anyhow::bail!("the object keeps changing")
    }

    async fn write(&self, object: &Object<'_>, manager: &str) -> Result<(), ApiError> {
        let params = PostParams { dry_run: self.writing != Writing::Real, field_manager: Some(manager.to_owned()) };
        self.kind.put(self.client, object, &params).await
    }
}
