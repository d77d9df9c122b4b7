//! `kube-retain hold`: places, extends or ends RetentionHolds.
//!
//! The caller may have no other right than to manage holds in one namespace. What cannot be checked here for lack
//! of rights is left to the hold's status.

pub mod ending;
mod outlived;
mod placing;
mod targets;

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use jiff::SignedDuration;

use self::placing::Placing;
use self::targets::Cluster;
use super::chooser::{Choice, ObjectOptions};
use super::connection::ClusterOptions;
use super::installation::InstallationOptions;
use super::values::duration_of_a_hold;
use crate::cluster::registration::Registration;
use crate::cluster::request::if_allowed;

#[derive(Args)]
pub struct Hold {
    /// How long from now, such as 30m or 4h. A hold that already lasts longer is not shortened
    #[arg(long = "for", value_name = "DURATION", value_parser = duration_of_a_hold, required_unless_present = "end")]
    duration: Option<SignedDuration>,
    /// Why, such as an incident's number. The syncer is told this. Extending a hold needs none
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// End the holds, and make Karmada sync. What a rule keeps stays. With --all and no kind, every hold in the
    /// namespace ends
    #[arg(long, conflicts_with_all = ["duration", "reason"])]
    end: bool,
    #[command(flatten)]
    objects: ObjectOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

impl Hold {
    pub async fn run(self, out: &mut impl Write) -> Result<()> {
        let ends_all = self.end && self.objects.is_all_of_every_kind();
        let wanted = if ends_all { Choice::default() } else { self.objects.explicit_choice()? };
        let client = &self.cluster.connect().await?;
        let namespace = self.objects.namespace_in(client);
        let registration = if_allowed(Registration::find(client, &self.installation.webhook_config).await)?.flatten();
        ensure!(
            !registration.as_ref().is_some_and(Registration::is_switched_off),
            "the webhook is switched off in this cluster, as it is on a Karmada hub; holds are placed in a member"
        );
        let cluster = Cluster { client, namespace, registration: registration.map(Arc::new) };
        let Some(duration) = self.duration else {
            return ending::end(&cluster, &cluster.held(&wanted).await?, out).await;
        };
        let placing = Placing { cluster: &cluster, duration, reason: self.reason.as_deref() };
        let targets = cluster.to_hold(&wanted).await?;
        placing.place(&targets, out).await?;
        let objects = self.objects.respelled(|word| outlived::without_versions(word, &targets));
        Ok(writeln!(out, "To end it sooner: kube-retain hold {objects} --end --namespace {namespace}")?)
    }
}
