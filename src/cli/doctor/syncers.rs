//! The likeliest silent failure: a syncer that runs under another name than the configured one.

use std::collections::BTreeSet;
use std::pin::pin;

use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, ResourceExt};

use super::findings::{Finding, Findings, failure, flags_unknown, note, ok};
use crate::cli::installation::Installation;
use crate::cli::options::users_by_preset;
use crate::cluster::request;
use crate::object::Globs;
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

/// Karmada's accounts have their member's name in theirs, so they are known by their looks and not by its preset.
const KARMADA: &str = "karmada";

pub async fn check(installation: &Installation) -> Findings {
    let Some(flags) = &installation.flags else { return Ok(vec![flags_unknown()]) };
    let (syncers, presets) = (flags.rules.settings().syncers, Vec::from_iter(users_by_preset()));
    let switched_on = BTreeSet::from_iter(flags.rules.presets());
    let mut unseen = switched_on.clone();
    let mut accounts = pin!(request::each(
        Api::<PartialObjectMeta<ServiceAccount>>::all(installation.client.clone()),
        ListParams::default()
    ));
    let mut findings = Vec::new();
    while let Some(account) = accounts.try_next().await? {
        let user = format!("system:serviceaccount:{}:{}", account.namespace().unwrap_or_default(), account.name_any());
        let is_its = |(name, users): &&(&str, Globs)| {
            if *name == KARMADA { is_karmadas(&account) } else { users.matches(&user) }
        };
        if let Some((preset, _)) = presets.iter().find(is_its) {
            unseen.remove(preset);
            findings.push(check_user(&user, preset, &switched_on, &syncers));
        }
    }
    findings.extend(unseen.into_iter().map(|preset| {
        note(
            format!("syncers.{preset} is on, but none of its usual ServiceAccounts was found"),
            "If it runs under another name, add that to the chart value syncers.users, and prove it with --as.",
        )
    }));
    Ok(findings)
}

fn check_user(user: &str, preset: &str, switched_on: &BTreeSet<&str>, syncers: &Syncers) -> Finding {
    if syncers.include(Writer { user, groups: &groups_of(user), manager: None }) {
        ok(format!("{user} is a syncer"))
    } else if switched_on.contains(preset) {
        failure(
            format!("{user} looks like Karmada's but is no syncer, so its writes are not reviewed"),
            format!("Add it to the chart value syncers.users: --set 'syncers.users={{{user}}}'"),
        )
    } else {
        note(
            format!("the writes of {user} are not reviewed"),
            format!("To keep local changes from it, set the chart value syncers.{preset}=true."),
        )
    }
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
