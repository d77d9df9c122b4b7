//! Proves the whole path with a dry-run write that only kube-retain would remark on.

use std::pin::pin;

use anyhow::Result;
use axum::http::header;
use futures_util::TryStreamExt;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use kube::core::{Request, Status};
use kube::{Client, Config, ResourceExt};
use serde_json::{Value, json};

use super::findings::{Findings, failure, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::client;
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::request::{self, ApiError, ask};
use crate::retain::write::marks::SKIP;

const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];
/// Each is in another namespace, since a selector may leave some out.
const MAX_TRIES: usize = 8;

pub struct Syncer {
    user: String,
    client: Client,
}

struct Workload {
    kind: Kind,
    object: DynamicObject,
}

/// What became of a write that the API server did not refuse for reasons of its own.
enum Reply {
    Patched,
    Reviewed,
    NotReviewed,
}

pub async fn check(installation: &Installation, syncer: Option<Syncer>, namespace: Option<&str>) -> Findings {
    let Some(syncer) = syncer else {
        return Ok(vec![note("not proven", "Give the syncer's user name as --as, to try a dry-run write.")]);
    };
    let user = &syncer.user;
    let mut not_reviewed = None;
    let mut not_written = None;
    for workload in candidates(installation, namespace).await? {
        let write = format!("a dry-run write to {} as {user}", workload.kind.describe(&workload.object));
        match syncer.try_write(&workload).await {
            Ok(Reply::Patched) => return Ok(vec![ok(format!("{write} was reviewed and patched"))]),
            Ok(Reply::Reviewed) => return Ok(vec![ok(format!("{write} was reviewed"))]),
            Ok(Reply::NotReviewed) => {
                let remedy = format!(
                    "If that is the syncer, add it to the chart value syncers.users: --set 'syncers.users={{{user}}}'"
                );
                not_reviewed = Some(failure(format!("{write} was not reviewed"), remedy));
            }
            Err(error) if error.to_string().contains("failed calling webhook") => {
                let remedy =
                    "Check the findings above, and that the API server may reach the pods' port: see docs/install.md.";
                return Ok(vec![failure(format!("{write} failed: {error}"), remedy)]);
            }
            Err(error) if error.is_forbidden() => {
                let remedy = "Check the user's name, that it may patch workloads, and that you may impersonate it.";
                not_written = Some(failure(format!("not proven: {error}"), remedy));
            }
            Err(error) => {
                let remedy = "Run doctor again once that is resolved.";
                not_written = Some(failure(format!("not proven: {write} failed: {error}"), remedy));
            }
        }
    }
    let nothing_to_try =
        note("not proven: there is no workload to try a write on", "Run doctor again once there is one.");
    Ok(vec![not_reviewed.or(not_written).unwrap_or(nothing_to_try)])
}

async fn candidates(installation: &Installation, namespace: Option<&str>) -> Result<Vec<Workload>, ApiError> {
    let Installation { client, registration, .. } = installation;
    let mut kinds = Kinds::new(client);
    let mut found = Vec::<Workload>::new();
    for name in WORKLOADS {
        let Some(kind) = kinds.find("apps/v1", name).await? else { continue };
        let mut objects = pin!(request::each(kind.api::<DynamicObject>(client, namespace), ListParams::default()));
        while found.len() < MAX_TRIES
            && let Some(object) = objects.try_next().await?
        {
            let is_left_out = registration.excludes_namespace(&object.namespace().unwrap_or_default())
                || registration.excludes_labels(object.labels());
            if !is_left_out && found.iter().all(|other| other.object.namespace() != object.namespace()) {
                found.push(Workload { kind: kind.clone(), object });
            }
        }
    }
    Ok(found)
}

impl Syncer {
    pub fn impersonate(mut config: Config, user: &str, groups: &[String]) -> Result<Self> {
        config.auth_info.impersonate = Some(user.to_owned());
        config.auth_info.impersonate_groups = (!groups.is_empty()).then(|| groups.to_vec());
        Ok(Self { user: user.to_owned(), client: client::connect(config)? })
    }

    /// `Api::patch` would not show the warnings, which come as headers.
    async fn try_write(&self, Workload { kind, object }: &Workload) -> Result<Reply, ApiError> {
        let api = kind.api::<DynamicObject>(&self.client, object.namespace().as_deref());
        let request = Request::new(api.resource_url())
            .patch(
                &object.name_any(),
                &PatchParams { field_manager: Some("kube-retain".into()), ..PatchParams::default().dry_run() },
                &Patch::Merge(probe(object)),
            )
            .map_err(kube::Error::BuildRequest)?;
        let (head, body) = ask(self.client.send(request.map(Into::into))).await?.into_parts();
        if !head.status.is_success() {
            let status: Status = serde_json::from_slice(&ask(body.collect_bytes()).await?).unwrap_or_default();
            // As it does when a script fails.
            if status.message.contains(r#".kube-retain.dev" denied the request"#) {
                return Ok(Reply::Reviewed);
            }
            return Err(kube::Error::Api(status.with_code(head.status.as_u16()).boxed()).into());
        }
        let warnings = head.headers.get_all(header::WARNING).iter().filter_map(|warning| warning.to_str().ok());
        let ours: Vec<_> = warnings.filter(|warning| warning.contains("\"kube-retain")).collect();
        Ok(match ours.as_slice() {
            [] => Reply::NotReviewed,
            _ if ours.iter().any(|warning| warning.contains(") kept ")) => Reply::Patched,
            _ => Reply::Reviewed,
        })
    }
}

/// An unknown name in the skip annotation draws a warning in any mode, and a new empty struct draws a patch.
fn probe(workload: &DynamicObject) -> Value {
    let pod = workload.data.pointer("/spec/template/spec");
    let unused = ["dnsConfig", "affinity"].into_iter().find(|field| pod.is_none_or(|pod| pod.get(field).is_none()));
    let empty_struct: Value = unused.into_iter().map(|field| (field, json!({}))).collect();
    json!({"metadata": {"annotations": {SKIP: "doctor's probe"}}, "spec": {"template": {"spec": empty_struct}}})
}
