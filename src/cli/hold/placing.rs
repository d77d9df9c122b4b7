//! Creates or extends holds, and waits until a replica says that each is in force.

use std::collections::HashMap;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use serde_json::json;

use super::targets::{Cluster, Target};
use crate::cli::batch;
use crate::cli::terminal::{BOLD, NOTE, abridged, plain};
use crate::cli::values::as_resource_name;
use crate::cluster::ready::{AUDITING, REGISTERING, UNAVAILABLE, current_report};
use crate::cluster::request::{ask, ask_if_there};
use crate::object::Object;
use crate::policy::{HoldSpec, HoldTarget, ObjectId, RetentionHold};

const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Placing<'p> {
    pub cluster: &'p Cluster<'p>,
    pub duration: SignedDuration,
    pub reason: Option<&'p str>,
}

struct Placed<'e> {
    hold: RetentionHold,
    /// The hold that it extends.
    earlier: Option<&'e RetentionHold>,
}

impl Placing<'_> {
    pub async fn place(&self, targets: &[Target], out: &mut impl Write) -> Result<()> {
        let present = self.cluster.holds_by_target().await?;
        let planned: Vec<_> = targets.iter().map(|target| self.plan(target, &present)).collect::<Result<_>>()?;
        let all = batch::run("Placing holds", planned.into_iter().map(|planned| self.store(planned))).await?;
        let reports = batch::run("Waiting for the pods", all.iter().map(|placed| self.confirm(placed))).await?;

        let specs = all.iter().map(|placed| &placed.hold.spec);
        let (held, refused): (Vec<_>, Vec<_>) = specs.zip(&reports).partition(|(_, report)| report.status == "True");
        for line in abridged(held.iter().map(|(spec, report)| self.confirmation(spec, report))) {
            writeln!(out, "{line}")?;
        }
        let refusals =
            refused.iter().map(|(spec, why)| format!("{} is not held. {}", self.describe(spec), why.message));
        ensure!(refused.is_empty(), "{}", abridged(refusals).join("\n"));
        Ok(())
    }

    async fn store<'e>(&self, Placed { hold, earlier }: Placed<'e>) -> Result<Placed<'e>> {
        if let Some(lasting) = earlier.filter(|earlier| earlier.until() > Some(Timestamp::now())) {
            return Ok(Placed { hold: self.set_spec(lasting, &hold.spec).await?, earlier });
        }
        // What an ended hold knew of the object and its syncer is out of date.
        if let Some(ended) = earlier {
            ask_if_there(self.cluster.holds().delete(&ended.name_any(), &DeleteParams::default())).await?;
        }
        Ok(Placed { hold: self.create(hold).await?, earlier: None })
    }

    /// The replicas' report. A hold that they refuse is taken back.
    async fn confirm(&self, placed: &Placed<'_>) -> Result<Condition> {
        let report = self.wait_for_report(&placed.hold).await?;
        if report.status != "True" {
            self.undo(placed).await.with_context(|| format!("{} It could not be taken back", report.message))?;
        }
        Ok(report)
    }

    fn plan<'e>(&self, target: &Target, present: &'e HashMap<ObjectId, Vec<RetentionHold>>) -> Result<Placed<'e>> {
        let Target { kind, name, object } = target;
        let object = object.as_deref().map(Object::parse).transpose()?;
        let id = self.cluster.id_of(target);
        let earlier = present.get(&id).into_iter().flatten().max_by_key(|other| (is_in_force(other), other.until()));
        let reason = self.reason.or(earlier.map(|earlier| earlier.spec.reason.as_str()));
        let reason = reason.with_context(|| format!("{} {name} has no hold to extend, so give a --reason", id.kind))?;
        let now = Timestamp::now();
        let longer = earlier.filter(|earlier| is_in_force(earlier)).and_then(RetentionHold::until);
        let until = now.checked_add(self.duration)?.max(longer.unwrap_or(now));
        let spec = HoldSpec {
            target: HoldTarget {
                api_version: kind.resource.api_version.clone(),
                kind: id.kind.clone(),
                name: name.clone(),
                uid: object.as_ref().map(|object| object.metadata("uid").to_owned()),
            },
            until: format!("{until:.0}"),
            reason: reason.to_owned(),
        };
        let mut hold = RetentionHold::new(&as_resource_name(&format!("{}-{name}", id.kind)), spec);
        hold.metadata.namespace = Some(id.namespace);
        // Only the webhook knows how long a hold may be.
        hold.check(now, SignedDuration::MAX)?;
        Ok(Placed { hold, earlier })
    }

    async fn create(&self, mut hold: RetentionHold) -> Result<RetentionHold> {
        let holds = self.cluster.holds();
        match ask(holds.create(&PostParams::default(), &hold)).await {
            Err(error) if error.is_not_found() => {
                bail!("cannot create a RetentionHold ({error}); if its CRD is missing, install the chart")
            }
            Err(error) if error.is_conflict() => {
                hold.metadata.generate_name = hold.metadata.name.take().map(|taken| format!("{taken}-"));
                Ok(ask(holds.create(&PostParams::default(), &hold)).await?)
            }
            created => Ok(created?),
        }
    }

    async fn set_spec(&self, hold: &RetentionHold, spec: &HoldSpec) -> Result<RetentionHold> {
        Ok(ask(self.cluster.holds().patch(
            &hold.name_any(),
            &PatchParams::default(),
            &Patch::Merge(json!({"spec": spec})),
        ))
        .await?)
    }

    /// A refused hold leaves nothing behind, and a refused extension does not cost the hold that was there.
    async fn undo(&self, Placed { hold, earlier }: &Placed<'_>) -> Result<()> {
        match earlier.filter(|earlier| earlier.until() > Some(Timestamp::now())) {
            Some(earlier) => self.wait_for_report(&self.set_spec(hold, &earlier.spec).await?).await.map(drop),
            None => Ok(ask(self.cluster.holds().delete(&hold.name_any(), &DeleteParams::default())).await.map(drop)?),
        }
    }

    /// A replica writes the status only after it has put the hold in force.
    async fn wait_for_report(&self, stored: &RetentionHold) -> Result<Condition> {
        let name = stored.name_any();
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let hold = ask(self.cluster.holds().get(&name)).await?;
            if let Some(report) = current_report(&hold.metadata, hold.conditions())
                .filter(|report| ![REGISTERING, UNAVAILABLE].contains(&report.reason.as_str()))
            {
                return Ok(report.clone());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        bail!(
            "the RetentionHold {name} is stored, but no pod has confirmed it in {} s; run kube-retain doctor",
            PATIENCE.as_secs()
        )
    }

    fn confirmation(&self, spec: &HoldSpec, report: &Condition) -> String {
        let (object, until) = (self.describe(spec), &spec.until);
        if report.reason == AUDITING {
            format!(
                "{NOTE}{object} is not protected:{NOTE:#} the webhook is in audit mode and stops no write.\n\
                 Until {until} it only reports the writes that the hold would have stopped."
            )
        } else {
            format!("{BOLD}{object}{BOLD:#} is held until {until}: {}", plain(&spec.reason))
        }
    }

    fn describe(&self, spec: &HoldSpec) -> String {
        plain(&format!("{} {}/{}", spec.target.kind, self.cluster.namespace, spec.target.name))
    }
}

fn is_in_force(hold: &RetentionHold) -> bool {
    current_report(&hold.metadata, hold.conditions()).is_some_and(|report| report.status == "True")
}
