//! `kube-retain release`: ends objects' holds, and hands their local changes back to the hub.

mod candidates;
mod cluster;
mod output;
mod target;

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;
use futures_util::future::join_all;

use self::cluster::{InCluster, Tally};
use super::chooser::{Choice, ObjectOptions, Wanted};
use super::clusters::{Clusters, Unreached, in_each_member, write_unreached};
use super::given_path::GivenPath;
use super::terminal::{BAD, counted, plain};
use crate::cluster::fleet::Member;

#[derive(Args)]
pub struct Release {
    /// A field as status prints it, or any path above it. Repeats, and may also follow a single KIND/NAME. With none,
    /// any hold ends and all is handed back but restart stamps, reload markers, empty structs, and a controller's
    /// fields that no rule keeps
    #[arg(long = "path", value_name = "PATH", value_parser = GivenPath::parse)]
    paths: Vec<GivenPath>,
    /// Hand back only conflicts, where a change from the hub is held back. Holds stay
    #[arg(long)]
    held_back: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    objects: ObjectOptions,
    #[command(flatten)]
    clusters: Clusters,
}

impl Release {
    /// Whether all that was asked for could be done.
    pub async fn run(mut self, out: &mut impl Write) -> Result<bool> {
        self.paths.extend(self.objects.take_paths()?);
        let (choice, given) = (self.objects.explicit_choice()?, self.clusters.given()?);
        let (clusters, unreached) = if self.clusters.fleet {
            let fleet = self.clusters.connect_to_hub().await?;
            let read = async |member: &Member| {
                InCluster::read(&member.client, Some(&member.name), &self, &choice, &given).await
            };
            in_each_member(&fleet, read).await?
        } else {
            let client = self.clusters.connect_to_one().await?;
            (vec![InCluster::read(&client, None, &self, &choice, &given).await?], Vec::new())
        };
        write_unreached(&unreached, out)?;
        self.check_arguments(&choice, &clusters, &unreached)?;

        let tallies = match &clusters[..] {
            [only] if !self.clusters.fleet => vec![only.release_all(&mut *out).await?],
            members => release_in_each(members, out).await?,
        };
        let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
        let (found, released, failed) = (sum(|one| one.found), sum(|one| one.released), sum(|one| one.failed));
        if self.clusters.fleet || choice.only().is_none() {
            let verb = if self.dry_run { "Would release" } else { "Released" };
            writeln!(out, "{verb} {released} of {}.", counted(found, "synced object"))?;
        }
        if self.dry_run {
            writeln!(out, "This was a dry run: nothing has changed.")?;
        }
        Ok(failed == 0 && unreached.is_empty())
    }

    /// A path that was typed where a name belongs would otherwise release all of the object before it.
    fn check_arguments(&self, choice: &Choice, clusters: &[InCluster<'_>], unreached: &[Unreached]) -> Result<()> {
        let members = if unreached.is_empty() { "no member" } else { "no member that was read" };
        for Wanted { kind, name } in choice.wanted.iter().filter(|_| !clusters.is_empty()) {
            if let Some(name) = name.as_ref().filter(|name| !clusters.iter().any(|cluster| cluster.has(name))) {
                bail!("{members} has {}/{name} from a syncer, so nothing is released", kind.0);
            }
        }
        let is_idle = |path: &&GivenPath| !clusters.iter().any(|cluster| cluster.differs_at(path));
        if let Some(idle) = self.paths.iter().find(is_idle).filter(|_| unreached.is_empty()) {
            let others = clusters.first().map(InCluster::what_differs).unwrap_or_default();
            bail!("nothing at or under {} differs from the hub{others}", idle.text);
        }
        Ok(())
    }

    /// Whether holds end, and all that is local goes.
    fn takes_everything(&self) -> bool {
        self.paths.is_empty() && !self.held_back
    }
}

/// Members are released at once, so each one's lines are collected, and get its name where they are not indented.
async fn release_in_each(members: &[InCluster<'_>], out: &mut impl Write) -> Result<Vec<Tally>> {
    let release = async |member: &InCluster<'_>| {
        let mut text = Vec::new();
        (member.release_all(&mut text).await, text)
    };
    let mut tallies = Vec::new();
    for (member, (tally, text)) in members.iter().zip(join_all(members.iter().map(release)).await) {
        let name = plain(member.member.as_deref().unwrap_or_default());
        for line in String::from_utf8_lossy(&text).lines() {
            if line.starts_with(' ') { writeln!(out, "{line}")? } else { writeln!(out, "{name}: {line}")? }
        }
        if let Err(error) = &tally {
            writeln!(out, "{BAD}{name}: {}{BAD:#}", plain(&format!("{error:#}")))?;
        }
        tallies.push(tally.unwrap_or(Tally { failed: 1, ..Tally::default() }));
    }
    Ok(tallies)
}
