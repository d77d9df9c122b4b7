//! Proves the whole path with a dry-run write that only kube-retain would remark on.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Doctor, Finding, Installation, failure, note, workloads};
use crate::cluster::{Cluster, Refused, Request};
use crate::retain::annotations::SKIP;
use crate::untyped::{describe, text};

/// A selector may leave out some namespaces.
const MAX_TRIES: usize = 8;

pub async fn check(doctor: &Doctor, installation: &Installation, workloads: &[Value]) -> Result<Vec<Finding>> {
    let Some(user) = &doctor.user else {
        return Ok(vec![note("not proven", "Give the syncer's user name as --as, to try a dry-run write.")]);
    };
    let mut config = doctor.cluster.config().await?;
    config.auth_info.impersonate = Some(user.clone());
    config.auth_info.impersonate_groups = Some(doctor.groups.clone()).filter(|groups| !groups.is_empty());
    let syncer = Cluster::new(config)?;

    let mut candidates: Vec<_> = workloads.iter().collect();
    candidates.retain(|workload| {
        ![installation.namespace.as_str(), "kube-system"].contains(&text(workload, "/metadata/namespace"))
    });
    candidates.dedup_by_key(|workload| text(workload, "/metadata/namespace"));
    let (mut finding, mut is_unreviewed) =
        (note("not proven: there is no workload to try a write on", "Run doctor again once there is one."), false);
    for workload in candidates.into_iter().take(MAX_TRIES) {
        let write = format!("a dry-run write to {} as {user}", describe(workload));
        let path = format!("{}?dryRun=All", workloads::path(workload));
        match syncer.send(&path, Request::MergePatch(&probe(workload))).await {
            Ok((_, headers)) => {
                let says = |words| {
                    headers
                        .get_all("warning")
                        .iter()
                        .any(|warning| warning.to_str().is_ok_and(|text| text.contains(words)))
                };
                if says(SKIP) {
                    let how = if says(") kept ") { "reviewed and patched" } else { "reviewed" };
                    return Ok(vec![Finding::Ok(format!("{write} was {how}"))]);
                }
                let remedy = format!(
                    "If that is the syncer, add it to the chart value syncers.users: --set 'syncers.users={{{user}}}'"
                );
                (finding, is_unreviewed) = (failure(format!("{write} was not reviewed"), remedy), true);
            }
            Err(error) if error.to_string().contains("failed calling webhook") => {
                let remedy =
                    "Check the findings above, and that the API server may reach the pods' port: see docs/install.md.";
                return Ok(vec![failure(format!("{write} failed: {error}"), remedy)]);
            }
            Err(_) if is_unreviewed => {}
            Err(error) if Refused::has_code(&error, 403) => {
                finding = failure(
                    format!("not proven: {error}"),
                    "Check the user's name, that it may patch workloads, and that you may impersonate it.",
                );
            }
            Err(error) => {
                finding =
                    failure(format!("not proven: {write} failed: {error}"), "Run doctor again once that is resolved.")
            }
        }
    }
    Ok(vec![finding])
}

/// An unknown name in the skip annotation draws a warning in any mode, and a new empty struct draws a patch.
fn probe(workload: &Value) -> Value {
    let unused = ["dnsConfig", "affinity"]
        .into_iter()
        .find(|field| workload.pointer(&format!("/spec/template/spec/{field}")).is_none());
    let pod: Value = unused.into_iter().map(|field| (field, json!({}))).collect();
    json!({"metadata": {"annotations": {SKIP: "doctor's probe"}}, "spec": {"template": {"spec": pod}}})
}
