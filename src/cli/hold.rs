//! `kube-retain hold`: creates or extends a RetentionHold, and waits until a replica says that it is in force.
//!
//! The caller may have no other right than to manage holds in one namespace. What cannot be checked here for lack
//! of rights is left to the hold's status.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::connection::ClusterOptions;
use super::installation::InstallationOptions;
use super::terminal::{BOLD, NOTE, note, plain};
use super::values::duration_of_a_hold;
use crate::cluster::coverage::Registered;
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::object_name::ObjectName;
use crate::cluster::ready::{AUDITING, current_report};
use crate::cluster::registration::Registration;
use crate::cluster::request::{self, ask};
use crate::policy::{HoldSpec, HoldTarget, RetentionHold};

const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Leaves room for the suffix that `generateName` adds.
const MAX_NAME: usize = 240;

#[derive(Args)]
pub struct Hold {
    /// The object to hold, such as deployment/web or rollouts.argoproj.io/web
    #[arg(value_name = "KIND/NAME")]
    object: ObjectName,
    /// How long from now, such as 30m or 4h. A hold that already lasts longer is not shortened
    #[arg(long = "for", value_name = "DURATION", value_parser = duration_of_a_hold)]
    duration: SignedDuration,
    /// Why, such as an incident's number. The syncer is told this
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// The object's namespace, if not the context's
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

impl Hold {
    pub async fn run(self, out: &mut impl Write) -> Result<()> {
        let client = self.cluster.connect().await?;
        let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
        let kind = self.check_target(&client, namespace).await?;
        let mut wanted = self.new_hold(&kind, namespace)?;

        let holds = Api::<RetentionHold>::namespaced(client.clone(), namespace);
        let others = request::list(holds.clone()).await?;
        let on_target = others.iter().filter(|other| other.target() == wanted.target());
        let earlier = on_target.max_by_key(|other| (is_in_force(other), other.until()));
        if let Some(longer) = earlier.filter(|earlier| is_in_force(earlier) && earlier.until() > wanted.until()) {
            wanted.spec.until = longer.spec.until.clone();
        }
        let stored = match earlier {
            Some(earlier) => set_spec(&holds, earlier, &wanted.spec).await?,
            None => create(&holds, wanted, &others).await?,
        };

        let report = wait_for_report(&holds, &stored).await?;
        if report.status != "True" {
            let undone = undo(&holds, &stored, earlier).await;
            undone.with_context(|| format!("{} It could not be taken back", report.message))?;
            bail!("{}", report.message);
        }
        let object = plain(&format!("{} {namespace}/{}", kind.resource.kind, self.object.name));
        let HoldSpec { until, reason, .. } = &stored.spec;
        if report.reason == AUDITING {
            writeln!(out, "{NOTE}{object} is not protected:{NOTE:#} the webhook is in audit mode and stops no write.")?;
            writeln!(out, "Until {until} it only reports the writes that the hold would have stopped.")?;
        } else {
            writeln!(out, "{BOLD}{object}{BOLD:#} is held until {until}: {}", plain(reason))?;
        }
        let object = plain(&self.object.to_string());
        Ok(writeln!(out, "To end the hold sooner: kube-retain release {object} --namespace {namespace}")?)
    }

    /// The object's kind, unless holding the object would stop nothing.
    async fn check_target(&self, client: &Client, namespace: &str) -> Result<Kind> {
        let registration = match Registration::find(client, &self.installation.webhook_config).await {
            Err(error) if error.is_forbidden() => None,
            found => found?.map(Arc::new),
        };
        ensure!(
            !registration.as_deref().is_some_and(Registration::is_switched_off),
            "the webhook is switched off in this cluster, as it is on a Karmada hub; place the hold in a member"
        );
        let kind = self.object.kind(&mut Kinds::new(client), registration.as_deref()).await?;
        let registered = registration.clone().map_or(Registered::Unchecked, Registered::As);
        if let Some(gap) = registered.gap_for_hold(&kind, namespace) {
            bail!(gap);
        }

        let name = &self.object.name;
        match ask(kind.api::<DynamicObject>(client, Some(namespace)).get_metadata(name)).await {
            Ok(object) => ensure!(
                !registration.is_some_and(|registration| registration.excludes_labels(object.labels())),
                "the webhook is not sent {}: the chart value webhook.objectSelector leaves it out",
                kind.describe(&object)
            ),
            Err(error) if error.is_not_found() => bail!(kind.no_such(namespace, name)),
            Err(error) if error.is_forbidden() => {
                note("you may not read the object, so its name was not checked");
            }
            Err(error) => bail!(error),
        }
        Ok(kind)
    }

    fn new_hold(&self, kind: &Kind, namespace: &str) -> Result<RetentionHold> {
        let now = Timestamp::now();
        let target = HoldTarget {
            api_version: kind.resource.api_version.clone(),
            kind: kind.resource.kind.clone(),
            name: self.object.name.clone(),
        };
        let until = format!("{:.0}", now.checked_add(self.duration)?);
        let mut hold = RetentionHold::new(&name_for(&target), HoldSpec { target, until, reason: self.reason.clone() });
        hold.metadata.namespace = Some(namespace.to_owned());
        // Only the webhook knows how long a hold may be.
        hold.check(now, SignedDuration::MAX)?;
        Ok(hold)
    }
}

/// As in `deployment-web`. Some kinds allow names that a hold may not have, such as a Role's `app:reader`.
fn name_for(target: &HoldTarget) -> String {
    let name = format!("{}-{}", target.kind, target.name).to_ascii_lowercase();
    let name: String = name.chars().take(MAX_NAME).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    name.trim_end_matches('-').to_owned()
}

fn is_in_force(hold: &RetentionHold) -> bool {
    current_report(&hold.metadata, hold.conditions()).is_some_and(|report| report.status == "True")
}

async fn create(
    holds: &Api<RetentionHold>,
    mut hold: RetentionHold,
    others: &[RetentionHold],
) -> Result<RetentionHold> {
    if others.iter().any(|other| other.metadata.name == hold.metadata.name) {
        hold.metadata.generate_name = hold.metadata.name.take().map(|taken| format!("{taken}-"));
    }
    match ask(holds.create(&PostParams::default(), &hold)).await {
        Err(error) if error.is_not_found() => {
            bail!("cannot create a RetentionHold ({error}); if its CRD is missing, upgrade the chart")
        }
        created => Ok(created?),
    }
}

async fn set_spec(holds: &Api<RetentionHold>, hold: &RetentionHold, spec: &HoldSpec) -> Result<RetentionHold> {
    Ok(ask(holds.patch(&hold.name_any(), &PatchParams::default(), &Patch::Merge(json!({"spec": spec})))).await?)
}

/// A refused hold leaves nothing behind, and a refused extension does not cost the hold that was there.
async fn undo(holds: &Api<RetentionHold>, stored: &RetentionHold, earlier: Option<&RetentionHold>) -> Result<()> {
    match earlier.filter(|earlier| earlier.until() > Some(Timestamp::now())) {
        Some(earlier) => wait_for_report(holds, &set_spec(holds, stored, &earlier.spec).await?).await.map(drop),
        None => Ok(ask(holds.delete(&stored.name_any(), &DeleteParams::default())).await.map(drop)?),
    }
}

/// A replica writes the status only after it has put the hold in force.
async fn wait_for_report(holds: &Api<RetentionHold>, stored: &RetentionHold) -> Result<Condition> {
    let name = stored.name_any();
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        let hold = ask(holds.get(&name)).await?;
        if let Some(report) = current_report(&hold.metadata, hold.conditions()) {
            return Ok(report.clone());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    bail!(
        "the RetentionHold {name} is stored, but no replica has confirmed it in {} s; run kube-retain doctor",
        PATIENCE.as_secs()
    )
}
