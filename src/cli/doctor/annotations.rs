//! Keep annotations that do nothing, because the webhook is not sent their object.

use std::pin::pin;

use futures_util::TryStreamExt;
use kube::ResourceExt;
use kube::api::{DynamicObject, ListParams, PartialObjectMeta};

use super::findings::{Findings, failure, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::coverage::Gap;
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::request::{self, ApiError};
use crate::retain::write::marks::KEEP;

/// What syncers commonly write. Looking at every kind would take a walk of API discovery.
/// ReplicaSets are left out, since they inherit their Deployment's annotations.
const COMMON_KINDS: [(&str, &[&str]); 6] = [
    ("apps/v1", &["Deployment", "StatefulSet", "DaemonSet"]),
    ("v1", &["ConfigMap", "Secret", "Service", "ServiceAccount", "PersistentVolumeClaim", "ResourceQuota"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("networking.k8s.io/v1", &["Ingress", "NetworkPolicy"]),
    ("policy/v1", &["PodDisruptionBudget"]),
];

pub async fn check(installation: &Installation, namespace: Option<&str>) -> Findings {
    let mut findings = Vec::new();
    let mut forbidden = Vec::new();
    for kind in kinds_not_sent(installation).await? {
        let annotated = match annotated(installation, &kind, namespace).await {
            Err(error) if error.is_forbidden() => {
                forbidden.push(kind.resource.plural);
                continue;
            }
            annotated => annotated?,
        };
        let what = match annotated.as_slice() {
            [] => continue,
            [only] => format!("the one on {only} has no effect"),
            [first, others @ ..] => format!("those on {first} and {} more have no effect", others.len()),
        };
        findings.push(failure(what, Gap::NotCovered(kind.resource)));
    }
    if !forbidden.is_empty() {
        let what = format!("not checked: you may not list {}", forbidden.join(", "));
        findings.push(note(what, "Run doctor as a cluster administrator."));
    }
    if findings.is_empty() {
        findings.push(ok("none is on a common built-in kind that the webhook is not sent"));
    }
    Ok(findings)
}

async fn kinds_not_sent(installation: &Installation) -> Result<Vec<Kind>, ApiError> {
    let mut kinds = Kinds::new(&installation.client);
    let mut found = Vec::new();
    for (api_version, names) in COMMON_KINDS {
        for name in names {
            found.extend(kinds.find(api_version, name).await?);
        }
    }
    found.retain(|kind| !installation.registration.sends_in_some_version(&kind.resource));
    Ok(found)
}

/// Only metadata is read.
async fn annotated(installation: &Installation, kind: &Kind, namespace: Option<&str>) -> Result<Vec<String>, ApiError> {
    let api = kind.api::<PartialObjectMeta<DynamicObject>>(&installation.client, namespace);
    let mut objects = pin!(request::each(api, ListParams::default()));
    let mut annotated = Vec::new();
    while let Some(object) = objects.try_next().await? {
        if object.annotations().contains_key(KEEP) {
            annotated.push(kind.describe(&object));
        }
    }
    Ok(annotated)
}
