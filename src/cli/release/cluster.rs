//! Releases the chosen objects of one cluster.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use kube::api::DeleteParams;
use kube::{Api, Client};
use tokio::sync::OnceCell;

use super::Release;
use super::candidates::Candidate;
use super::output::Output;
use super::target::{Target, WriteResult, Writing};
use crate::cli::batch::AT_ONCE;
use crate::cli::chooser::Choice;
use crate::cli::given_path::GivenPath;
use crate::cli::hold::ending::{ATTEMPTS, end_holds};
use crate::cli::installation::{Rules, Setup};
use crate::cli::terminal::{BAD, note, plain};
use crate::cluster::missed_writes::MissedWrites;
use crate::cluster::request::if_allowed;
use crate::drift::differences::{Difference, differences};
use crate::drift::release::ReleaseResult;
use crate::drift::stopped::StoppedManifest;
use crate::object::{Json, Object};
use crate::policy::{ObjectId, RetentionHold};
use crate::telemetry::report::object_name;

/// What a release came to in one cluster.
#[derive(Default)]
pub struct Tally {
    /// The chosen objects that a syncer writes, or that were held.
    pub found: usize,
    pub released: usize,
    /// Objects of which not all that was asked for could be done.
    pub failed: usize,
}

/// What a release came to for one object.
enum Released {
    InFull,
    InPart,
    /// Nothing of it was asked for.
    NotNeeded,
}

/// One cluster's chosen objects. All clusters are read before any is changed, so that a typing error releases nothing.
pub struct InCluster<'o> {
    pub(super) client: Client,
    /// Its name, in a fleet.
    pub member: Option<String>,
    pub(super) options: &'o Release,
    pub(super) rules: Rules,
    /// Whether the command is about one object in one cluster. Only then does it speak of one with nothing to release.
    is_single: bool,
    candidates: BTreeMap<ObjectId, Candidate>,
    /// Read when the first object needs them. `None` if the user may not.
    missed_writes: OnceCell<Option<MissedWrites>>,
}

impl<'o> InCluster<'o> {
    pub async fn read(
        client: &Client,
        member: Option<&str>,
        options: &'o Release,
        choice: &Choice,
        given: &Setup,
    ) -> Result<Self> {
        let namespace = options.objects.namespace_in(client);
        let mut setup = options.clusters.setup_in(client, given).await?;
        let chosen = choice.in_cluster(client, setup.registration.as_deref()).await?;
        let mut cluster = Self {
            client: client.clone(),
            member: member.map(str::to_owned),
            options,
            rules: setup.rules_for(client, Some(namespace)).await?,
            is_single: member.is_none() && choice.only().is_some(),
            candidates: BTreeMap::new(),
            missed_writes: OnceCell::new(),
        };
        setup.notes.iter().for_each(|text| cluster.note(text));
        cluster.candidates = cluster.candidates(&chosen, namespace).await?;
        Ok(cluster)
    }

    pub fn has(&self, name: &str) -> bool {
        self.candidates.keys().any(|id| id.name == name)
    }

    fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.candidates.values().filter_map(|one| Object::parse(one.text.as_ref().ok()?.as_ref()?).ok())
    }

    pub fn differs_at(&self, path: &GivenPath) -> bool {
        self.objects()
            .any(|object| differences(&self.rules.stored(&object)).iter().any(|one| path.selects(one, &object)))
    }

    /// For someone who has mistyped a path of a single object.
    pub fn what_differs(&self) -> String {
        let Some(object) = self.objects().next().filter(|_| self.is_single) else { return String::new() };
        let name = object_name(&object);
        match &differences(&self.rules.stored(&object))[..] {
            [] => format!(", and nothing in {name} differs at all"),
            all => format!(
                ". In {name}, these do:{}",
                String::from_iter(all.iter().map(|one| format!("\n  {}", one.path)))
            ),
        }
    }

    pub async fn release_all(&self, mut out: impl Write) -> Result<Tally> {
        let ending = self.candidates.values().flat_map(|one| &one.holds).filter(|_| self.options.takes_everything());
        let params = DeleteParams { dry_run: self.options.dry_run, ..DeleteParams::default() };
        end_holds(&self.holds(), ending, &params, &mut out).await?;
        let mut tally = Tally { found: self.candidates.len(), ..Tally::default() };
        // The output is the only record of the local values, so no more are handed back until it is written.
        for batch in Vec::from_iter(&self.candidates).chunks(AT_ONCE) {
            let releases = batch.iter().map(async |&(id, candidate)| {
                let mut output = Output { out: Vec::new(), is_dry_run: self.options.dry_run };
                (id, candidate, self.release(id, candidate, &mut output).await, output.out)
            });
            for (id, candidate, released, text) in join_all(releases).await {
                out.write_all(&text)
                    .inspect_err(|_| self.note("the output was closed, so the rest is not released"))?;
                match released {
                    Ok(Released::NotNeeded) => continue,
                    Ok(Released::InFull) => tally.released += 1,
                    Ok(Released::InPart) => tally.failed += 1,
                    Err(error) if self.is_single => return Err(error),
                    Err(error) => {
                        tally.failed += 1;
                        let line = plain(&format!("{} {} is not released: {error:#}", id.kind, id.name));
                        writeln!(out, "{BAD}{line}{BAD:#}")?;
                    }
                }
                self.note_if_still_held(id, candidate);
            }
        }
        Ok(tally)
    }

    pub(super) fn holds(&self) -> Api<RetentionHold> {
        Api::namespaced(self.client.clone(), self.options.objects.namespace_in(&self.client))
    }

    pub(super) fn note(&self, text: impl std::fmt::Display) {
        note(format_args!("{}{text}", self.member.as_ref().map(|member| format!("{member}: ")).unwrap_or_default()));
    }

    async fn release(
        &self,
        id: &ObjectId,
        Candidate { kind, text, holds }: &Candidate,
        output: &mut Output<impl Write>,
    ) -> Result<Released> {
        let has_ended_a_hold = !holds.is_empty() && self.options.takes_everything();
        let text = match text {
            Ok(Some(text)) if self.rules.stored(&Object::parse(text)?).is_synced() => text,
            Ok(_) => return Ok(Released::InFull),
            Err(error) => {
                self.note(format_args!("nothing is handed back, and Karmada syncs only at its next retry: {error}"));
                return Ok(Released::InPart);
            }
        };
        let object = Object::parse(text)?;
        let all = differences(&self.rules.stored(&object));
        let seen: Vec<_> = all.iter().filter(|one| self.chooses(one, &object)).map(Seen::of).collect();
        if seen.is_empty() && !has_ended_a_hold && !self.is_single {
            return Ok(Released::NotNeeded);
        }

        let write_stopped_at = if kind.is_namespaced { self.write_stopped_at(id, holds).await? } else { None };
        let stopped = holds.iter().filter(|hold| hold.has_stopped_a_write()).filter_map(RetentionHold::stopped);
        let stopped = stopped.max_by_key(|write| &write.since);
        let stopped =
            stopped.map(|write| StoppedManifest { fields: &write.difference, since: write.since.parse().ok() });
        let writing = match (self.options.dry_run, &self.member) {
            (false, _) => Writing::Real,
            (true, None) => Writing::DryRun,
            (true, Some(_)) => Writing::Nothing,
        };
        let (client, rules, ObjectId { namespace, name, .. }) = (&self.client, &self.rules, id);
        let target = Target { client, kind, namespace, name, rules, write_stopped_at, stopped, writing };
        self.hand_back(&target, text.clone(), &seen, output).await
    }

    fn note_if_still_held(&self, id: &ObjectId, Candidate { kind, holds, .. }: &Candidate) {
        let mut staying = holds.iter().filter_map(|hold| hold.check_new(Timestamp::now(), SignedDuration::MAX).ok());
        if let Some(hold) = staying.next().filter(|_| !self.options.takes_everything()) {
            let (name, namespace) = (format!("{}/{}", kind.resource.plural, id.name), &id.namespace);
            let place = if self.member.is_some() { " in that member" } else { "" };
            self.note(format_args!(
                "{name} is still {hold}. To end that{place}: kube-retain hold {name} -n {namespace} --end"
            ));
        }
    }

    /// `text` is the object as it was first read, with the values `seen`. If a write conflicts, it is read again.
    async fn hand_back(
        &self,
        target: &Target<'_>,
        mut text: String,
        seen: &[Seen],
        output: &mut Output<impl Write>,
    ) -> Result<Released> {
        for _ in 0..ATTEMPTS {
            let object = Object::parse(&text)?;
            let name = object_name(&object);
            let stored = self.rules.stored(&object);
            ensure!(stored.is_synced(), "no syncer writes {name} any more");
            let (chosen, others): (Vec<_>, Vec<_>) =
                differences(&stored).into_iter().partition(|one| self.chooses(one, &object));
            if let Some(new) = chosen.iter().map(Seen::of).find(|one| !seen.contains(one)) {
                bail!(
                    "{} of {name} has just been changed, so nothing is handed back; look again with status",
                    new.path
                );
            }
            if let WriteResult::Done(results) = target.release(&stored, &chosen, &others).await? {
                output.handed_back(&object, &chosen, &results)?;
                if self.options.takes_everything() {
                    output.left_alone(&others)?;
                }
                let is_complete = results.iter().all(ReleaseResult::is_handed_back);
                return Ok(if is_complete { Released::InFull } else { Released::InPart });
            }
            let Some(again) = target.read().await? else { bail!("{name} has just been deleted") };
            text = again;
        }
        bail!("{} keeps changing, so nothing is handed back; try again", target.name)
    }

    fn chooses<'a>(&self, difference: &Difference<'a>, object: &Object<'a>) -> bool {
        let Release { paths, held_back, .. } = self.options;
        if self.options.takes_everything() {
            // Only a baseline knows the hub's value, and a rule was behind it, though the user may not read which.
            let has_a_rule = difference.is_held_back || (!self.rules.has_all_policies && difference.hub.is_known());
            return !difference.is_a_trace_of_a_restart() && (has_a_rule || !difference.may_be_a_controllers());
        }
        (difference.is_held_back || !held_back)
            && (paths.is_empty() || paths.iter().any(|given| given.selects(difference, object)))
    }

    /// A hold's status has its syncer's last write, so no sync is later than that. Of a deleted hold only an Event is
    /// left.
    async fn write_stopped_at(&self, id: &ObjectId, holds: &[RetentionHold]) -> Result<Option<Timestamp>> {
        if holds.iter().any(RetentionHold::has_stopped_a_write) {
            return Ok(Some(Timestamp::MAX));
        }
        let read = async || {
            let missed = if_allowed(MissedWrites::read(&self.client, &id.namespace).await)?;
            if missed.is_none() {
                self.note("you may not list Events, so it is unknown whether a hold has stopped a newer manifest");
            }
            anyhow::Ok(missed)
        };
        let missed = self.missed_writes.get_or_try_init(read).await?;
        Ok(missed.as_ref().map_or(Some(Timestamp::MAX), |missed| missed.latest(id)))
    }
}

/// A local value, remembered from one attempt to the next.
#[derive(PartialEq)]
struct Seen {
    path: String,
    value: Option<String>,
}

impl Seen {
    fn of(difference: &Difference<'_>) -> Self {
        Self { path: difference.path.to_string(), value: difference.local.as_ref().map(Json::to_string) }
    }
}
