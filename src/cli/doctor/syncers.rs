//! The likeliest silent failure: a syncer that runs under another name than the configured one.

use std::pin::pin;

use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, ResourceExt};

use super::findings::{Finding, Findings, failure, flags_unknown, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::request;
use crate::retain::write::syncers::{Syncers, Writer, groups_of};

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

pub async fn check(installation: &Installation) -> Findings {
    let Some(flags) = &installation.flags else { return Ok(vec![flags_unknown()]) };
    let syncers = flags.rules.settings().syncers;
    let mut accounts = pin!(request::each(Api::all(installation.client.clone()), ListParams::default()));
    let mut findings = Vec::new();
    while let Some(account) = accounts.try_next().await? {
        if is_karmadas(&account) {
            let user =
                format!("system:serviceaccount:{}:{}", account.namespace().unwrap_or_default(), account.name_any());
            findings.push(check_user(&user, &syncers));
        }
    }
    if findings.is_empty() {
        let advice = "With another syncer, prove its user name with --as.";
        findings.push(note("no ServiceAccount of Karmada's was found", advice));
    }
    Ok(findings)
}

fn check_user(user: &str, syncers: &Syncers) -> Finding {
    if syncers.include(Writer { user, groups: &groups_of(user), manager: None }) {
        return ok(format!("{user} is a syncer"));
    }
    failure(
        format!("{user} looks like Karmada's but is no syncer, so its writes are not reviewed"),
        format!("Add it to the chart value syncers.users: --set 'syncers.users={{{user}}}'"),
    )
}

fn is_karmadas(account: &PartialObjectMeta<ServiceAccount>) -> bool {
    let namespace = account.namespace().unwrap_or_default();
    let name = account.name_any();
    let looks_so = name.contains("karmada")
        || (namespace.starts_with("karmada") && name != "default")
        || account.labels().contains_key("karmada.io/system");
    // Accounts that Karmada propagates belong to applications.
    let is_propagated = account.labels().contains_key("karmada.io/managed");
    looks_so && !is_propagated && !NO_SYNCERS.iter().any(|part| name.ends_with(part))
}
