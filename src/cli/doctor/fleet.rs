//! `doctor --fleet`: holds every member of a Karmada hub against what the hub has.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use kube::{Api, Client, ResourceExt};

use super::findings::{Finding, Findings, Report, failure, note, ok};
use super::{
    baseline_key, certificate, checked_merges, dependents, endpoints, exports, holds, if_removed, paths, policies,
    registration, reports,
};
use crate::cli::installation::{Installation, InstallationOptions};
use crate::cli::survey::cluster::InFleet;
use crate::cluster::fleet::{Affinity, Fleet, Member, Works, binding_name};
use crate::cluster::policies::StoredPolicy;
use crate::cluster::request::{self, ApiError, ask};

/// The chart's webhooks need `matchConditions`.
const OLDEST_MINOR_VERSION: u32 = 28;
/// A ValidatingAdmissionPolicy guards the right to check merges, and a member gets the right only with it.
const OLDEST_MINOR_VERSION_WITH_CHECKS: u32 = 30;
/// The chart's ClusterPropagationPolicy for RetentionPolicies. Its name is the same for every release.
const CHARTS_PROPAGATION_POLICY: &str = "retentionpolicies.kube-retain.dev";
const CLAIMED_BY: &str = "clusterpropagationpolicy.karmada.io/name";
const WEBHOOK_CONFIGURATION: &str = "MutatingWebhookConfiguration";

/// What the hub means its members to have.
struct Hub<'o> {
    client: &'o Client,
    options: &'o InstallationOptions,
    /// `None` if the members get theirs some other way.
    release: Option<Installation>,
    /// The members that are to have that release, and those that Karmada has chosen for it.
    affinity: Option<Affinity>,
    placement: Option<HashSet<String>>,
    policies: Vec<StoredPolicy>,
}

struct Check {
    topic: &'static str,
    findings: Findings,
}

pub async fn check(fleet: &Fleet, options: &InstallationOptions, report: &mut Report<impl Write>) -> Result<()> {
    let hub = Hub {
        client: &fleet.hub,
        options,
        release: Installation::find(&fleet.hub, options).await?,
        affinity: Affinity::of_policy(&fleet.hub, &options.webhook_config).await?,
        placement: fleet.placement_of(WEBHOOK_CONFIGURATION, &options.webhook_config).await?,
        policies: request::list(Api::all(fleet.hub.clone())).await?,
    };
    if fleet.members.is_empty() {
        report.add("members", Ok(vec![note("the hub has none", "Join one with karmadactl join.")]))?;
    }
    // All members are asked at once, and printed in order.
    let mut members: FuturesOrdered<_> =
        fleet.members.iter().map(async |member| (&member.name, hub.check_member(member).await)).collect();
    while let Some((name, checks)) = members.next().await {
        for Check { topic, findings } in checks {
            report.add(&format!("{name} {topic}"), findings)?;
        }
    }
    Ok(())
}

impl Hub<'_> {
    async fn check_member(&self, member: &Member) -> Vec<Check> {
        let only = |topic, finding| Check { topic, findings: Ok(vec![finding]) };
        let version = match ask(member.client.apiserver_version()).await {
            Ok(version) => only("Kubernetes", check_version(&version.git_version)),
            Err(error) => return vec![only("connection", unreachable(member, &error))],
        };
        let installation = match Installation::find(&member.client, self.options).await {
            Ok(Some(installation)) => installation,
            Ok(None) => return vec![version, only("release", self.missing_release(member))],
            Err(error) if error.is_forbidden() => {
                return vec![version, only("connection", unreachable(member, &error))];
            }
            Err(error) => return vec![version, Check { topic: "release", findings: Err(error.into()) }],
        };
        let works = Works::of_member(self.client, &member.name);
        let kubectl = format!("kubectl --server {}", member.url);
        let mut checks = vec![
            version,
            Check { topic: "release", findings: Ok(self.check_release(member, &installation)) },
            Check { topic: "endpoints", findings: endpoints::check(&installation, &kubectl).await },
            Check { topic: "certificate", findings: certificate::check(&installation, &kubectl).await },
            Check { topic: "policies", findings: self.check_policies(member, &installation).await },
            Check { topic: "paths", findings: paths::check(&installation).await },
            Check { topic: "baseline key", findings: baseline_key::check(&installation, None).await },
            Check { topic: "checked merges", findings: checked_merges::check(&installation).await },
            Check { topic: "exports", findings: exports::check(self.client, member, &works).await },
            Check { topic: "holds", findings: holds::check(&installation, None).await },
            Check { topic: "reports", findings: reports::check(&installation).await },
        ];
        let dependents = dependents::find(&installation, None, Some(InFleet { name: &member.name, works })).await;
        let conflicts = dependents.iter().flat_map(|found| reports::conflicts(&found.objects)).collect();
        checks.push(Check { topic: "conflicts", findings: Ok(conflicts) });
        checks.push(Check { topic: "if removed", findings: dependents.map(if_removed::describe) });
        checks
    }

    fn missing_release(&self, member: &Member) -> Finding {
        let name = &self.options.webhook_config;
        match (&self.release, &self.placement) {
            (Some(_), _) if self.affinity.as_ref().is_some_and(|affinity| !affinity.includes(member)) => {
                note("not installed, since karmada.clusterAffinity leaves this member out", "")
            }
            (Some(_), Some(chosen)) if !chosen.contains(&member.name) => failure(
                "it is missing, since Karmada has not chosen this member",
                format!(
                    "See why: kubectl describe clusterresourcebinding {}",
                    binding_name(WEBHOOK_CONFIGURATION, name)
                ),
            ),
            (Some(_), Some(_)) => failure("it has not arrived", see_works(member)),
            _ => failure(
                format!("there is no {WEBHOOK_CONFIGURATION} {name}, and the hub propagates none"),
                "Install the chart on the hub with --set karmada.hub=true, or give its name as --webhook-config.",
            ),
        }
    }

    fn check_release(&self, member: &Member, installation: &Installation) -> Vec<Finding> {
        if installation.registration.is_switched_off() {
            return vec![registration::switched_off("the webhook")];
        }
        let mut findings = registration::check(installation);
        // An OverridePolicy may well give a member another registry, so only the tag or digest is compared.
        let wanted = self.release.as_ref().and_then(Installation::image).map(tag_of);
        match (installation.image().map(tag_of), wanted) {
            (None, Some(_)) => findings.push(failure("its Deployment has not arrived", see_works(member))),
            (Some(running), Some(wanted)) if running != wanted => {
                findings.push(failure(format!("it runs {running}, and the hub has {wanted}"), see_works(member)));
            }
            _ => {}
        }
        findings
    }

    async fn check_policies(&self, member: &Member, installation: &Installation) -> Findings {
        let present = installation.stored_policies().await?;
        let is_missing = |wanted: &&StoredPolicy| present.iter().all(|one| one.metadata.name != wanted.metadata.name);
        let findings = self.policies.iter().filter(is_missing).map(|policy| missing_policy(member, policy)).collect();
        policies::check_with(installation, &present, findings).await
    }
}

fn missing_policy(member: &Member, policy: &StoredPolicy) -> Finding {
    let what = format!("the hub's policy {} is missing", policy.name_any());
    match policy.annotations().get(CLAIMED_BY).map(String::as_str) {
        None => failure(what, "Nothing on the hub propagates it. The chart does with --set karmada.hub=true."),
        Some(CHARTS_PROPAGATION_POLICY) => failure(what, see_works(member)),
        Some(claimant) => note(what, format!("The ClusterPropagationPolicy {claimant} decides which members get it.")),
    }
}

fn unreachable(member: &Member, error: &ApiError) -> Finding {
    failure(format!("not checked: {error}"), member.advice(error))
}

fn see_works(member: &Member) -> String {
    format!("See what Karmada could not apply: kubectl -n karmada-es-{} get works.work.karmada.io", member.name)
}

/// `version` is as in `v1.31.2-eks-7f9249a`.
fn check_version(version: &str) -> Finding {
    let minor = version.strip_prefix("v1.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    match minor {
        Some(..OLDEST_MINOR_VERSION) => failure(
            format!("{version} is older than 1.{OLDEST_MINOR_VERSION}, which the webhook's matchConditions need"),
            "Upgrade the member, or list it in the chart value karmada.clusterAffinity.exclude.",
        ),
        Some(OLDEST_MINOR_VERSION..OLDEST_MINOR_VERSION_WITH_CHECKS) => note(
            format!("{version} is older than 1.{OLDEST_MINOR_VERSION_WITH_CHECKS}, so no merge is checked there"),
            "Upgrade the member. Until then it gets no right to try updates, since nothing could limit that to dry runs.",
        ),
        _ => ok(version),
    }
}

fn tag_of(image: &str) -> &str {
    image.rsplit_once(':').map_or(image, |(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::doctor::findings::Format;

    #[test]
    fn only_a_member_older_than_the_oldest_version_fails() {
        for (version, passes) in
            [("v1.27.16-eks-7f9249a", false), ("v1.9.0", false), ("v1.28.0", true), ("v1.100.2+k3s1", true)]
        {
            let mut report = Report::new(std::io::sink(), Format::Text);
            report.add("Kubernetes", Ok(vec![check_version(version)])).unwrap();
            assert_eq!(report.finish().unwrap(), passes, "{version}");
        }
    }
}
