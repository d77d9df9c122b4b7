//! `kube-retain doctor`: checks an installation from its registration to a real answer.

mod annotations;
mod baseline_key;
mod certificate;
mod checked_merges;
mod dependents;
mod endpoints;
mod exports;
mod findings;
mod fleet;
mod holds;
mod if_removed;
mod our_account;
mod out_of_sync;
mod paths;
mod policies;
mod proof;
mod registration;
mod reports;
mod syncers;

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use jiff::SignedDuration;

use self::findings::{Format, Report, failure};
use self::proof::Syncer;
use super::connection::ClusterOptions;
use super::installation::{Installation, InstallationOptions};
use super::values::duration;
use crate::cluster::fleet::{Fleet, is_hub};

const PAUSE: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Doctor {
    /// On a Karmada hub: check every member, through its cluster proxy
    #[arg(long, conflicts_with_all = ["user", "namespace"])]
    fleet: bool,
    /// Prove the whole path with a dry-run write as this user, such as
    /// system:serviceaccount:karmada-cluster:karmada-member1
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// A group to make that write with. Repeats
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    groups: Vec<String>,
    /// Look at the objects and holds of this namespace alone, and not of all
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// Check again until no check fails, for at most this long, and print the last result. Alone, it means 5m
    #[arg(long, value_name = "DURATION", value_parser = duration, num_args = 0..=1, default_missing_value = "5m")]
    wait: Option<SignedDuration>,
    /// What to print. JSON and YAML are a list of findings, each with its check, result, message and advice
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

impl Doctor {
    /// Whether no check failed.
    pub async fn run(self, out: &mut impl Write) -> Result<bool> {
        let Some(patience) = self.wait.map(SignedDuration::unsigned_abs) else { return self.check(out).await };
        // A bad kubeconfig does not get better.
        self.cluster.config().await?;
        let start = Instant::now();
        loop {
            let mut text = Vec::new();
            let result = self.check(&mut text).await;
            if matches!(result, Ok(true)) || start.elapsed() >= patience {
                out.write_all(&text)?;
                return result;
            }
            tokio::time::sleep(PAUSE.min(patience)).await;
        }
    }

    async fn check(&self, out: &mut impl Write) -> Result<bool> {
        let mut report = Report::new(out, self.output);
        if self.fleet {
            fleet::check(&Fleet::of_hub(self.cluster.config().await?).await?, &self.installation, &mut report).await?;
        } else {
            self.check_cluster(&mut report).await?;
        }
        report.finish()
    }

    async fn check_cluster(&self, report: &mut Report<impl Write>) -> Result<()> {
        let client = self.cluster.connect().await?;
        let name = &self.installation.webhook_config;
        let installation = match Installation::find(&client, &self.installation).await? {
            Some(installation) if !installation.registration.is_switched_off() => installation,
            inactive => {
                let finding = if is_hub(&client).await? {
                    let flag = if name == "kube-retain" { String::new() } else { format!(" --webhook-config {name}") };
                    let remedy = format!("Check its members from here: kube-retain doctor --fleet{flag}");
                    failure("this is a Karmada hub, and the webhook runs only in members", remedy)
                } else if inactive.is_some() {
                    registration::switched_off("the webhook")
                } else {
                    let remedy = "Install the chart, or give the release's own name as --webhook-config.";
                    failure(format!("there is no MutatingWebhookConfiguration {name}"), remedy)
                };
                return Ok(report.add("registration", Ok(vec![finding]))?);
            }
        };

        let namespace = self.namespace.as_deref();
        let syncer = match &self.user {
            Some(user) => Some(Syncer::impersonate(self.cluster.config().await?, user, &self.groups)?),
            None => None,
        };
        report.add("registration", Ok(registration::check(&installation)))?;
        report.add("endpoints", endpoints::check(&installation, "kubectl").await)?;
        report.add("certificate", certificate::check(&installation, "kubectl").await)?;
        report.add("policies", policies::check(&installation).await)?;
        report.add("paths", paths::check(&installation).await)?;
        report.add("baseline key", baseline_key::check(&installation, namespace).await)?;
        report.add("checked merges", checked_merges::check(&installation).await)?;
        let dependents = dependents::find(&installation, namespace, None).await;
        if let Ok(dependents) = &dependents {
            let config = self.cluster.config().await?;
            report.add("checked merges", our_account::check(&installation, config, &dependents.objects).await)?;
        }
        report.add("keep annotations", annotations::check(&installation, namespace).await)?;
        report.add("holds", holds::check(&installation, namespace).await)?;
        report.add("reports", reports::check(&installation).await)?;
        report.add("syncers", syncers::check(&installation).await)?;
        report.add("whole path", proof::check(&installation, syncer, namespace).await)?;
        if let Ok(dependents) = &dependents {
            report.add("conflicts", Ok(reports::conflicts(&dependents.objects)))?;
            report.add("out of sync", out_of_sync::check(&client, &dependents.objects).await)?;
        }
        report.add("if removed", dependents.map(if_removed::describe))?;
        Ok(())
    }
}
