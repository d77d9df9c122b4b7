//! Argo CD's Applications and Fleet's bundles that a kept field leaves out of sync.

use std::pin::pin;

use futures_util::TryStreamExt;
use kube::api::{DynamicObject, ListParams};
use kube::{Client, ResourceExt};
use serde_json::Value;

use super::dependents::Dependent;
use super::findings::{Finding, Findings, note};
use crate::cluster::kinds::Kinds;
use crate::cluster::request;
use crate::policy::ObjectId;

const COMPARE_OPTIONS: &str = "argocd.argoproj.io/compare-options";

/// A kind whose status lists the objects that differ from Git.
struct Syncer {
    api_version: &'static str,
    kind: &'static str,
    differing: fn(&DynamicObject) -> Vec<ObjectId>,
    remedy: fn(&DynamicObject) -> String,
}

const SYNCERS: [Syncer; 2] = [
    Syncer {
        api_version: "argoproj.io/v1alpha1",
        kind: "Application",
        differing: out_of_sync,
        remedy: for_an_application,
    },
    Syncer {
        api_version: "fleet.cattle.io/v1alpha1",
        kind: "BundleDeployment",
        differing: modified,
        remedy: for_a_bundle,
    },
];

pub async fn check(client: &Client, dependents: &[Dependent]) -> Findings {
    let mut kinds = Kinds::new(client);
    let mut findings = Vec::new();
    for syncer in SYNCERS.iter().filter(|_| !dependents.is_empty()) {
        let Some(kind) = kinds.find(syncer.api_version, syncer.kind).await? else { continue };
        let mut all = pin!(request::each(kind.api::<DynamicObject>(client, None), ListParams::default()));
        while let Some(one) = all.try_next().await? {
            findings.extend(syncer.finding(&one, &kind.describe(&one), dependents));
        }
    }
    Ok(findings)
}

impl Syncer {
    fn finding(&self, one: &DynamicObject, name: &str, dependents: &[Dependent]) -> Option<Finding> {
        let differing = (self.differing)(one);
        let mut lines = Vec::new();
        // A held object is meant to show as out of sync.
        for object in dependents.iter().filter(|object| object.hold.is_none() && differing.contains(&object.id)) {
            let fields = object.kept.iter().filter(|field| !field.is_a_trace_of_a_restart);
            lines.extend(fields.map(|field| format!("{}: {} keeps {}", object.name, field.rule, field.path)));
        }
        (!lines.is_empty()).then(|| {
            note(format!("{name} differs in a kept field"), format!("{}\n{}", lines.join("\n"), (self.remedy)(one)))
        })
    }
}

fn out_of_sync(application: &DynamicObject) -> Vec<ObjectId> {
    let resources = items(application, "/status/resources").filter(|resource| text(resource, "status") == "OutOfSync");
    resources.map(|resource| id_of(resource, &format!("{}/", text(resource, "group")))).collect()
}

fn modified(bundle: &DynamicObject) -> Vec<ObjectId> {
    items(bundle, "/status/modifiedStatus").map(|resource| id_of(resource, text(resource, "apiVersion"))).collect()
}

fn for_an_application(application: &DynamicObject) -> String {
    let options = application.annotations().get(COMPARE_OPTIONS).map_or("", String::as_str);
    let annotate = format!(
        "kubectl -n {} annotate --overwrite applications.argoproj.io {}",
        application.namespace().unwrap_or_default(),
        application.name_any()
    );
    if options.contains("ServerSideDiff=true") && options.contains("IncludeMutationWebhook=true") {
        format!("Its diff is cached. Refresh it: {annotate} argocd.argoproj.io/refresh=hard")
    } else {
        format!(
            "Let its diff ask the webhook. In Git, or with: {annotate} {COMPARE_OPTIONS}=ServerSideDiff=true,IncludeMutationWebhook=true"
        )
    }
}

fn for_a_bundle(_: &DynamicObject) -> String {
    "Fleet's diff cannot ask a webhook. List these fields under diff.comparePatches in fleet.yaml.".into()
}

fn id_of(resource: &Value, api_version: &str) -> ObjectId {
    ObjectId::new(api_version, text(resource, "kind"), text(resource, "namespace"), text(resource, "name"))
}

fn items<'o>(object: &'o DynamicObject, pointer: &str) -> impl Iterator<Item = &'o Value> {
    object.data.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

fn text<'v>(resource: &'v Value, field: &str) -> &'v str {
    resource.get(field).and_then(Value::as_str).unwrap_or_default()
}
