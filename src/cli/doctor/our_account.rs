//! Whether admission refuses the dry runs of the webhook's own account, whose merges then go out unchecked.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use kube::Config;

use super::dependents::Dependent;
use super::findings::{Findings, note};
use crate::cli::installation::Installation;
use crate::cluster::check::{DryRuns, NoVerdict};
use crate::cluster::client;
use crate::cluster::request::{ask_if_there, get_text};

/// Admission policies mostly go by kind and namespace, so one object of each is tried, and this many at most.
const MAX_TRIES: usize = 50;
const TIME_FOR_A_TRY: Duration = Duration::from_secs(15);

/// Tries an update that changes nothing, as that account, of objects in which a user's rule keeps something.
pub async fn check(installation: &Installation, mut config: Config, dependents: &[Dependent]) -> Findings {
    let checks_merges = installation.flags.as_ref().is_some_and(|flags| !flags.no_check_merges);
    let Some(account) = installation.account().filter(|_| checks_merges) else { return Ok(Vec::new()) };
    config.auth_info.impersonate = Some(account.clone());
    config.auth_info.impersonate_groups = None;
    let as_the_account = client::connect(config)?;

    let mut seen = HashSet::new();
    let checked = dependents.iter().filter(|one| one.kept.iter().any(|field| field.is_by_a_users_rule));
    let samples = checked.filter(|one| seen.insert((&one.resource, &one.id.namespace))).take(MAX_TRIES);
    let mut refused = BTreeMap::new();
    for Dependent { resource, name, path, .. } in samples.collect::<Vec<_>>() {
        let Some(stored) = ask_if_there(get_text(&installation.client, path)).await? else { continue };
        let dry_runs = DryRuns { client: &as_the_account, path };
        match tokio::time::timeout(TIME_FOR_A_TRY, dry_runs.try_object(stored)).await {
            Ok(Ok(Some(_))) => drop(refused.entry(resource).or_insert(name)),
            Ok(Err(NoVerdict::NoImpersonation)) => {
                let what = format!("not checked whether admission accepts {account}, which you may not impersonate");
                return Ok(vec![note(what, "Run doctor as a cluster administrator.")]);
            }
            Ok(Ok(None) | Err(_)) | Err(_) => {}
        }
    }
    let finding = |(resource, name)| {
        note(
            format!("those of {resource} can go unchecked: admission refuses a dry run of {name} as it is stored"),
            format!("Give {account} the exemptions that your admission policies give the syncer."),
        )
    };
    Ok(refused.into_iter().map(finding).collect())
}
