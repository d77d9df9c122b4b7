//! Ends holds, and makes Karmada sync at once instead of at its next retry.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams};
use serde_json::json;

use super::targets::{Cluster, Target};
use crate::cli::terminal::{note, plain};
use crate::cluster::client::FIELD_MANAGER;
use crate::cluster::request::{self, ApiError, ask, ask_if_there};
use crate::object::{Json, Object};
use crate::policy::{RetentionHold, WriteOutcome};
use crate::retain;

/// Karmada writes again when the object's content changes. This is the change, when there is no other.
pub const RELEASED_AT: &str = "kube-retain.dev/released-at";
/// A rollout updates its workload's status several times a second, and each time a write that is under way conflicts.
pub const ATTEMPTS: usize = 10;
/// For the replicas to hear that a hold is gone. If one refused Karmada's write, Karmada would back off again.
pub const WATCH_LAG: Duration = Duration::from_millis(300);

pub(super) async fn end(cluster: &Cluster<'_>, targets: &[Target], out: &mut impl Write) -> Result<()> {
    let present = request::list(cluster.holds()).await?;
    let mut ended = Vec::new();
    for target in targets {
        let holds: Vec<_> = present.iter().filter(|hold| hold.target() == cluster.id_of(target)).collect();
        for hold in &holds {
            ask_if_there(cluster.holds().delete(&hold.name_any(), &DeleteParams::default())).await?;
            write_ended(hold, false, out)?;
        }
        ended.extend((!holds.is_empty()).then_some((target, holds)));
    }
    let is_ended = |hold: &&RetentionHold| targets.iter().any(|target| cluster.id_of(target) == hold.target());
    let others = Vec::from_iter(
        present
            .iter()
            .filter(|hold| !is_ended(hold) && hold.until() > Some(Timestamp::now()))
            .map(ResourceExt::name_any),
    );
    if !others.is_empty() {
        note(format_args!("these holds stay: {}", others.join(", ")));
    }
    if ended.is_empty() {
        return Ok(writeln!(out, "There is no such hold in the namespace {}.", cluster.namespace)?);
    }
    tokio::time::sleep(WATCH_LAG).await;
    for (target, holds) in ended {
        if let Err(error) = touch(cluster, target, &holds).await {
            note(format_args!("Karmada syncs {} only at its next retry: {error}", target.name));
        }
    }
    Ok(())
}

pub fn write_ended(hold: &RetentionHold, is_dry_run: bool, out: &mut impl Write) -> io::Result<()> {
    let has_expired = hold.until().is_none_or(|until| until <= Timestamp::now());
    let what = match (is_dry_run, has_expired) {
        (false, false) => "Ended the hold",
        (false, true) => "Removed the expired hold",
        (true, false) => "Would end the hold",
        (true, true) => "Would remove the expired hold",
    };
    writeln!(out, "{what} {}: {}", plain(&hold.name_any()), plain(&hold.spec.reason))?;
    if hold.stopped().is_some_and(|write| write.outcome == WriteOutcome::DeletionStopped) {
        writeln!(out, "  It had stopped a deletion, which the syncer tries again.")?;
    }
    Ok(())
}

pub fn is_karmadas(object: &Object<'_>) -> bool {
    object.managers().any(|manager| manager.starts_with("karmada-"))
}

/// Also notes on the object that its baseline has missed a write, since only the holds knew that.
async fn touch(
    cluster: &Cluster<'_>,
    Target { kind, name, .. }: &Target,
    holds: &[&RetentionHold],
) -> Result<(), ApiError> {
    let mut result = Ok(());
    for _ in 0..ATTEMPTS {
        let Some(text) = kind.get_json(cluster.client, cluster.namespace, name).await? else { break };
        let object = Object::parse(&text).map_err(|_| ApiError::Unreadable)?;
        let owners = holds
            .iter()
            .any(|hold| hold.has_stopped_a_write())
            .then(|| retain::owners_after_a_missed_write(&object))
            .flatten();
        if owners.is_none() && !is_karmadas(&object) {
            break;
        }
        let mut patch = json!({"metadata": {"resourceVersion": object.metadata("resourceVersion")}});
        if let Some(owners) = owners.as_ref().map(Json::to_value) {
            json_patch::merge(&mut patch, &json!({"metadata": {"managedFields": owners}}));
        }
        if is_karmadas(&object) {
            json_patch::merge(
                &mut patch,
                &json!({"metadata": {"annotations": {RELEASED_AT: format!("{:.3}", Timestamp::now())}}}),
            );
        }
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        result = ask(kind.api::<DynamicObject>(cluster.client, Some(cluster.namespace)).patch(
            name,
            &params,
            &Patch::Merge(patch),
        ))
        .await
        .map(drop);
        if !result.as_ref().is_err_and(ApiError::is_conflict) {
            break;
        }
    }
    result
}
