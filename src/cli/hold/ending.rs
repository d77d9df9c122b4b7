//! Ends holds, and makes Karmada sync at once instead of at its next retry.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::targets::{Cluster, Target};
use crate::cli::batch;
use crate::cli::terminal::{abridged, note, plain};
use crate::cluster::client::FIELD_MANAGER;
use crate::cluster::request::{ApiError, ask, ask_if_there};
use crate::drift::release::missed_write::owners_after_a_missed_write;
use crate::object::{Json, Object};
use crate::policy::{RetentionHold, WriteOutcome};
use crate::retain::write::karmada;

/// Karmada writes again when the object's content changes. This is the change, when there is no other.
pub const RELEASED_AT: &str = "kube-retain.dev/released-at";
/// A rollout updates its workload's status several times a second, and each time a write that is under way conflicts.
pub const ATTEMPTS: usize = 10;
/// For the replicas to hear that a hold is gone. If one refused Karmada's write, Karmada would back off again.
const WATCH_LAG: Duration = Duration::from_millis(300);

pub(super) async fn end(cluster: &Cluster<'_>, targets: &[Target], out: &mut impl Write) -> Result<()> {
    let mut present = cluster.holds_by_target().await?;
    let held: Vec<_> =
        targets.iter().filter_map(|target| Some((target, present.remove(&cluster.id_of(target))?))).collect();
    end_holds(&cluster.holds(), held.iter().flat_map(|(_, holds)| holds), &DeleteParams::default(), out).await?;

    let staying = present.values().flatten().filter(|hold| hold.until() > Some(Timestamp::now()));
    let staying = BTreeSet::from_iter(staying.map(ResourceExt::name_any));
    if !staying.is_empty() {
        note(format_args!("these holds stay: {}", abridged(staying).join(", ")));
    }
    if held.is_empty() {
        return Ok(writeln!(out, "There is no such hold in the namespace {}.", cluster.namespace)?);
    }
    let served: Vec<_> = held.iter().filter(|(target, _)| target.kind.is_served).collect();
    let touches = served.iter().map(async |(target, holds)| {
        let failure = touch(cluster, target, holds).await.err();
        Ok(failure.map(|error| format!("Karmada syncs {} only at its next retry: {error}", target.name)))
    });
    abridged(batch::run("Asking for a sync", touches).await?.into_iter().flatten()).iter().for_each(note);
    Ok(())
}

/// Deletes holds, says so, and waits until the replicas will have heard of it.
pub async fn end_holds(
    api: &Api<RetentionHold>,
    holds: impl Iterator<Item = &RetentionHold>,
    params: &DeleteParams,
    out: &mut impl Write,
) -> Result<()> {
    let mut holds: Vec<_> = holds.collect();
    let delete =
        async |hold: &&RetentionHold| Ok(ask_if_there(api.delete(&hold.name_any(), params)).await.map(drop)?);
    batch::run("Ending holds", holds.iter().map(delete)).await?;
    holds.sort_by_key(|hold| !has_stopped_a_deletion(hold));
    for line in abridged(holds.iter().map(|hold| describe_end(hold, params.dry_run))) {
        writeln!(out, "{line}")?;
    }
    if !holds.is_empty() {
        tokio::time::sleep(WATCH_LAG).await;
    }
    Ok(())
}

fn describe_end(hold: &RetentionHold, is_dry_run: bool) -> String {
    let has_expired = hold.until().is_none_or(|until| until <= Timestamp::now());
    let what = match (is_dry_run, has_expired) {
        (false, false) => "Ended the hold",
        (false, true) => "Removed the expired hold",
        (true, false) => "Would end the hold",
        (true, true) => "Would remove the expired hold",
    };
    let remark =
        if has_stopped_a_deletion(hold) { "\n  It had stopped a deletion, which the syncer tries again." } else { "" };
    format!("{what} {}: {}{remark}", plain(&hold.name_any()), plain(&hold.spec.reason))
}

fn has_stopped_a_deletion(hold: &RetentionHold) -> bool {
    hold.stopped().is_some_and(|write| write.outcome == WriteOutcome::DeletionStopped)
}

/// Also notes on the object that its baseline has missed a write, since only the holds knew that.
async fn touch(
    cluster: &Cluster<'_>,
    Target { kind, name, .. }: &Target,
    holds: &[RetentionHold],
) -> Result<(), ApiError> {
    let mut result = Ok(());
    for _ in 0..ATTEMPTS {
        let Some(text) = kind.get_json(cluster.client, cluster.namespace, name).await? else { break };
        let object = Object::parse(&text).map_err(|_| ApiError::Unreadable)?;
        let owners =
            holds.iter().any(|hold| hold.has_stopped_a_write()).then(|| owners_after_a_missed_write(&object)).flatten();
        if owners.is_none() && !karmada::has_written(&object) {
            break;
        }
        let mut patch = json!({"metadata": {"resourceVersion": object.metadata("resourceVersion")}});
        if let Some(owners) = owners.as_ref().map(Json::to_value) {
            json_patch::merge(&mut patch, &json!({"metadata": {"managedFields": owners}}));
        }
        if karmada::has_written(&object) {
            json_patch::merge(
                &mut patch,
                &json!({"metadata": {"annotations": {RELEASED_AT: format!("{:.3}", Timestamp::now())}}}),
            );
        }
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        result = ask(kind.api::<DynamicObject>(cluster.client, Some(cluster.namespace)).patch_metadata(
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
