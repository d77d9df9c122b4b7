//! RetentionReports: the replicas write them, and commands list them.

pub mod ledger;
pub mod writer;

use std::collections::HashMap;

use futures_util::TryStreamExt;
use kube::api::ListParams;
use kube::core::DeserializeGuard;
use kube::{Api, Client};

use super::request::{self, ApiError};
use crate::policy::{ObjectId, ReportSpec, RetentionReport, report_name};

/// The reports in one namespace, or in all. Those of objects with no namespace are in the release's.
///
/// Without the CRD there are none. A user who may not list them gets an error, which `request::if_allowed` turns into
/// `None`.
pub async fn by_object(client: &Client, namespace: Option<&str>) -> Result<HashMap<ObjectId, ReportSpec>, ApiError> {
    let reports: Api<DeserializeGuard<RetentionReport>> = match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let keyed = async |guarded| Ok(genuine(guarded).map(|report| (report.spec.target.id(), report.spec)));
    request::each(reports, ListParams::default()).try_filter_map(keyed).try_collect().await
}

/// `None` for a report that no replica wrote, such as a copy that was restored into another namespace.
fn genuine(guarded: DeserializeGuard<RetentionReport>) -> Option<RetentionReport> {
    guarded.0.ok().filter(|RetentionReport { metadata, spec }| {
        let is_beside_its_object = spec.target.namespace.is_none() || spec.target.namespace == metadata.namespace;
        is_beside_its_object && metadata.name == Some(report_name(&spec.target.id()))
    })
}
