//! The likeliest silent failure: a syncer that runs under another name than the configured one.

use anyhow::Result;
use serde_json::Value;

use super::{Finding, Installation, failure, note};
use crate::cluster::Resource;
use crate::retain::{Writer, groups_of};
use crate::untyped::text;

const SERVICE_ACCOUNTS: Resource = Resource { api_version: "v1", plural: "serviceaccounts" };
/// Parts of a Karmada control plane that shares this cluster, and its proxy. None of them syncs as itself.
const NO_SYNCERS: &[&str] = &[
    "impersonator",
    "apiserver",
    "controller-manager",
    "scheduler",
    "descheduler",
    "estimator",
    "webhook",
    "search",
    "adapter",
    "operator",
    "dashboard",
    "hook-job",
    "pre-job",
    "post-job",
    "etcd",
];

pub async fn check(installation: &Installation) -> Result<Vec<Finding>> {
    let Some(flags) = &installation.flags else {
        return Ok(vec![note("not checked: the webhook's flags could not be read from a Deployment", "")]);
    };
    let syncers = flags.rules.settings().syncers;
    let accounts = installation.cluster.list(SERVICE_ACCOUNTS, "", "").await?;
    let mut findings: Vec<_> = accounts
        .iter()
        .filter(|account| is_karmadas(account))
        .map(|account| {
            format!(
                "system:serviceaccount:{}:{}",
                text(account, "/metadata/namespace"),
                text(account, "/metadata/name")
            )
        })
        .map(|user| match syncers.include(Writer { user: &user, groups: &groups_of(&user), manager: None }) {
            true => Finding::Ok(format!("{user} is a syncer")),
            false => failure(
                format!("{user} looks like Karmada's but is no syncer, so its writes are not reviewed"),
                format!("Add it to the chart value syncers.users: --set 'syncers.users={{{user}}}'"),
            ),
        })
        .collect();
    if findings.is_empty() {
        findings.push(note(
            "no ServiceAccount of Karmada's was found",
            "With another syncer, prove its user name with --as.",
        ));
    }
    Ok(findings)
}

fn is_karmadas(account: &Value) -> bool {
    let (namespace, name) = (text(account, "/metadata/namespace"), text(account, "/metadata/name"));
    let labels = account.pointer("/metadata/labels").and_then(Value::as_object);
    let has_label = |key: &str| labels.is_some_and(|labels| labels.contains_key(key));
    let looks_so = name.contains("karmada")
        || (namespace.starts_with("karmada") && name != "default")
        || has_label("karmada.io/system");
    // Accounts that Karmada propagates belong to applications.
    looks_so && !has_label("karmada.io/managed") && !NO_SYNCERS.iter().any(|part| name.ends_with(part))
}
