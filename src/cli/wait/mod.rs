//! `kube-retain wait`: tells a pipeline whether its release has arrived in every member of a Karmada hub.

mod rollout;

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::SignedDuration;
use tokio::time::{Instant, sleep_until, timeout_at};

use self::rollout::{Progress, Rollout};
use super::batch::AT_ONCE;
use super::chooser::{Choice, ObjectOptions};
use super::clusters::{Clusters, Unreached, reach, show_progress, write_unreached};
use super::installation::Setup;
use super::status::release_commands;
use super::status::row::Row;
use super::survey::Compared;
use super::survey::cluster::{InFleet, Scope, survey_cluster};
use super::terminal::{BAD, BOLD, GOOD, NOTE, SCREENFUL, abridged, counted, plain};
use super::values::duration;
use crate::cluster::fleet::{Fleet, Member, OverridePolicies};
use crate::cluster::request::ApiError;
use crate::policy::ObjectId;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long the other members get to answer once the outcome is certain, and all get if the timeout is shorter.
const GRACE: Duration = Duration::from_secs(3);
/// Where nothing proves an arrival, Karmada gets this long to show that there is more to come.
const SETTLING: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Wait {
    /// When to give up and exit with 1. With 0s, it looks once
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: SignedDuration,
    #[command(flatten)]
    objects: ObjectOptions,
    #[command(flatten)]
    clusters: Clusters,
}

/// What is known after the latest look at the hub and its members.
#[derive(Default)]
struct Board {
    rollouts: Vec<Rollout>,
    /// For each member that has answered, the objects that it has.
    answers: HashMap<String, HashMap<ObjectId, Progress>>,
    unreached: Vec<Unreached>,
}

impl Wait {
    /// Whether all has arrived.
    pub async fn run(self, out: &mut impl Write) -> Result<bool> {
        ensure!(self.clusters.fleet, "wait needs --fleet and the kubeconfig of a Karmada hub");
        let (choice, given) = (self.objects.explicit_choice()?, self.clusters.given()?);
        let deadline = Instant::now() + self.timeout.unsigned_abs();
        let fleet = self.clusters.connect_to_hub().await?;
        let mut board = Board { rollouts: self.read_hub(&fleet, &choice).await?, ..Board::default() };
        let (mut pause, mut settling_since, mut is_hub_current) = (FIRST_PAUSE, None, true);
        let has_arrived = loop {
            self.read_members(&fleet, &choice, &given, &mut board, deadline.max(Instant::now() + GRACE)).await;
            let is_complete = is_hub_current && board.rollouts.iter().all(|rollout| board.has_arrived(rollout));
            settling_since = settling_since.or(Some(Instant::now())).filter(|_| is_complete);
            let is_proven = !board.any(|progress| matches!(progress, Progress::SeemsArrived(_)));
            if settling_since.is_some_and(|since| is_proven || since.elapsed() >= SETTLING) {
                break true;
            }
            if board.any(|progress| matches!(progress, Progress::HeldBack { .. }))
                || (Instant::now() >= deadline && !is_complete)
            {
                break false;
            }
            board.show_progress();
            sleep_until(Instant::now() + pause).await;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
            match self.read_hub(&fleet, &choice).await {
                // A pipeline should outlast a restart of the hub's API server.
                Err(error) if error.downcast_ref().is_some_and(is_passing) && Instant::now() < deadline => {
                    is_hub_current = false;
                }
                rollouts => (board.rollouts, is_hub_current) = (rollouts?, true),
            }
        };
        show_progress(&[], 0);
        board.write(out)?;
        let conflicts = board.conflicts();
        let placed = board.rollouts.iter().filter(|rollout| !rollout.members().is_empty()).count();
        if !conflicts.is_empty() {
            for command in abridged(release_commands(conflicts.iter().map(Rc::as_ref), &self.clusters)) {
                writeln!(out, "A change from the hub is held back. To force it: {}", plain(&command))?;
            }
        } else if !has_arrived {
            writeln!(out, "Timed out after {:#}.", self.timeout)?;
        } else if placed == 0 {
            writeln!(out, "There is nothing to wait for.")?;
        } else {
            writeln!(out, "{} arrived in every member.", counted(placed, "object"))?;
        }
        Ok(has_arrived)
    }

    async fn read_hub(&self, Fleet { hub, .. }: &Fleet, choice: &Choice) -> Result<Vec<Rollout>> {
        let (namespace, mut texts) = (self.objects.namespace_in(hub), Vec::new());
        for chosen in choice.in_cluster(hub, None).await? {
            texts.extend(chosen.read(hub, namespace).await.context("on the hub")?);
        }
        ensure!(!texts.is_empty(), "the hub has no such object in the namespace {namespace}");
        let overrides = Rc::new(OverridePolicies::read(hub, namespace).await?);
        stream::iter(texts)
            .map(|text| Rollout::read(hub, text, overrides.clone()))
            .buffered(AT_ONCE)
            .try_collect()
            .await
    }

    /// Asks the members that are to have any of the objects. One that has not answered by `deadline` has no answer.
    async fn read_members(
        &self,
        fleet: &Fleet,
        choice: &Choice,
        given: &Setup,
        board: &mut Board,
        mut deadline: Instant,
    ) {
        let Board { rollouts, answers, unreached } = board;
        let by_id: HashMap<_, _> = rollouts.iter().map(|rollout| (&rollout.id, rollout)).collect();
        // A member's labels are not the hub's until the release has arrived, so the selector is for the hub alone.
        let choice = &Choice { selector: None, ..choice.clone() };
        let read = async |member: &Member| -> Result<_> {
            let collect = |compared: Compared<'_, '_, '_>| {
                let rollout = by_id.get(&ObjectId::of(compared.stored.object));
                Vec::from_iter(rollout.map(|one| (one.id.clone(), one.progress_in(member, &compared))))
            };
            reach(member).await?;
            let mut setup = self.clusters.setup_in(&member.client, given).await?;
            if rollouts.iter().any(|rollout| rollout.id.kind == "Secret") {
                setup.read_baseline_key(&member.client).await?;
            }
            let scope =
                Scope { choice, own_namespace: self.objects.namespace_in(&fleet.hub), has_all_namespaces: false };
            Ok(survey_cluster(&member.client, setup, scope, Some(InFleet::new(fleet, member)), &collect).await?.items)
        };
        let placed: BTreeSet<_> = rollouts.iter().flat_map(Rollout::members).collect();
        let members = fleet.members.iter().filter(|member| placed.contains(member.name.as_str()));
        let mut asked: FuturesUnordered<_> = members.map(async |member| (member, read(member).await)).collect();
        answers.clear();
        unreached.clear();
        while let Ok(Some((member, answer))) = timeout_at(deadline, asked.next()).await {
            match answer {
                Ok(items) => {
                    if items.iter().any(|(_, progress)| matches!(progress, Progress::HeldBack { .. })) {
                        deadline = deadline.min(Instant::now() + GRACE);
                    }
                    answers.insert(member.name.clone(), items.into_iter().collect());
                }
                Err(error) => unreached.push(Unreached::new(member, &error)),
            }
        }
        unreached.sort_by(|a, b| a.member.cmp(&b.member));
    }
}

fn is_passing(error: &ApiError) -> bool {
    matches!(error, ApiError::Unreachable(_) | ApiError::Refused { code: 429 | 500.., .. })
}

impl Board {
    fn progress<'b>(&'b self, rollout: &'b Rollout) -> impl Iterator<Item = (&'b str, Progress)> {
        rollout.members().into_iter().map(|member| match self.answers.get(member) {
            Some(objects) => (member, objects.get(&rollout.id).cloned().unwrap_or_else(|| rollout.missing_in(member))),
            None => (member, Progress::Waiting("the member was not read".into())),
        })
    }

    fn has_arrived(&self, rollout: &Rollout) -> bool {
        rollout.why_unplaced().is_none() && self.progress(rollout).all(|(_, progress)| progress.has_arrived())
    }

    fn all(&self) -> impl Iterator<Item = (&str, Progress)> {
        self.rollouts.iter().flat_map(|rollout| self.progress(rollout))
    }

    fn any(&self, is_such: fn(&Progress) -> bool) -> bool {
        self.all().any(|(_, progress)| is_such(&progress))
    }

    /// One for each object and member that has any.
    fn conflicts(&self) -> Vec<Rc<Row>> {
        let conflict = |(_, progress)| match progress {
            Progress::HeldBack { conflict, .. } => Some(conflict),
            _ => None,
        };
        self.all().filter_map(conflict).collect()
    }

    fn show_progress(&self) {
        let members = BTreeSet::from_iter(self.all().map(|(member, _)| member));
        let waiting =
            BTreeSet::from_iter(self.all().filter(|(_, progress)| !progress.has_arrived()).map(|(member, _)| member));
        show_progress(&Vec::from_iter(waiting), members.len());
    }

    /// One line for each object and member. Of many objects, those that have arrived everywhere are left out.
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let is_shown = |rollout: &&Rollout| self.rollouts.len() <= SCREENFUL || !self.has_arrived(rollout);
        for rollout in self.rollouts.iter().filter(is_shown) {
            writeln!(out, "{BOLD}{}{BOLD:#}", plain(&rollout.name))?;
            match rollout.why_unplaced() {
                Some(why) => writeln!(out, "  {NOTE}waiting on the hub:{NOTE:#} {}", plain(&why).replace('\n', " "))?,
                None if rollout.members().is_empty() => writeln!(out, "  no member is to have it")?,
                None => {}
            }
            let width = rollout.members().iter().map(|member| member.len()).max().unwrap_or(0);
            for (member, progress) in self.progress(rollout) {
                let (style, state, why) = match &progress {
                    Progress::Arrived(why) | Progress::SeemsArrived(why) => (GOOD, "arrived", why),
                    Progress::Waiting(why) => (NOTE, "waiting", why),
                    Progress::HeldBack { why, .. } => (BAD, "HELD BACK", why),
                };
                let why = if why.is_empty() { String::new() } else { format!("{:1$}  {why}", "", 9 - state.len()) };
                writeln!(out, "  {:width$}  {style}{state}{style:#}{}", plain(member), plain(&why).replace('\n', " "))?;
            }
        }
        write_unreached(&self.unreached, out)
    }
}
