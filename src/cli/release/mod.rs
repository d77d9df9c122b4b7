//! `kube-retain release`: ends objects' holds, and hands their local changes back to the hub.

mod cluster;
mod output;
mod target;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use clap::Args;

use self::cluster::{Tally, release_in};
use super::chooser::ObjectOptions;
use super::clusters::{Clusters, in_each_member, write_unreached};
use super::given_path::GivenPath;
use super::terminal::{counted, plain};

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
        let (tallies, unreached) = if self.clusters.fleet {
            let fleet = self.clusters.connect_to_hub().await?;
            let (answers, unreached) = in_each_member(&fleet, async |member| {
                let mut text = Vec::new();
                let tally = release_in(&member.client, Some(&member.name), &self, &choice, &given, &mut text).await;
                // A member may fail after some of its objects were released, and the user must hear of those.
                if tally.is_err() && !text.is_empty() {
                    write_members_lines(&member.name, &text, &mut anstream::stderr())?;
                }
                Ok((member.name.clone(), text, tally?))
            })
            .await;
            answers.iter().try_for_each(|(member, text, _)| write_members_lines(member, text, out))?;
            (answers.into_iter().map(|(.., tally)| tally).collect(), unreached)
        } else {
            let client = self.clusters.connect_to_one().await?;
            (vec![release_in(&client, None, &self, &choice, &given, &mut *out).await?], Vec::new())
        };
        write_unreached(&unreached, out)?;

        let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
        let (found, released, failed) = (sum(|one| one.found.len()), sum(|one| one.released), sum(|one| one.failed));
        if unreached.is_empty() {
            let names = BTreeSet::from_iter(tallies.iter().flat_map(|tally| &tally.found));
            let mut named = choice.wanted.iter().filter_map(|wanted| Some((&wanted.kind.0, wanted.name.as_ref()?)));
            if let Some((kind, name)) = named.find(|(_, name)| !names.contains(name)) {
                bail!("no member has {kind}/{name} from a syncer");
            }
            let used = BTreeSet::from_iter(tallies.iter().flat_map(|tally| &tally.used_paths));
            for path in &self.paths {
                ensure!(
                    used.contains(&path.text) || failed > 0,
                    "nothing at or under {} differs from the hub",
                    path.text
                );
            }
        }
        if self.clusters.fleet || choice.only().is_none() {
            let verb = if self.dry_run { "Would release" } else { "Released" };
            writeln!(out, "{verb} {released} of {}.", counted(found, "synced object"))?;
        }
        if self.dry_run {
            writeln!(out, "This was a dry run: nothing has changed.")?;
        }
        Ok(failed == 0 && unreached.is_empty())
    }

    /// Whether holds end, and all that is local goes.
    fn takes_everything(&self) -> bool {
        self.paths.is_empty() && !self.held_back
    }
}

/// Members are released at once, so each one's lines are collected, and get its name where they are not indented.
fn write_members_lines(member: &str, text: &[u8], out: &mut impl Write) -> std::io::Result<()> {
    String::from_utf8_lossy(text).lines().try_for_each(|line| match line.starts_with(' ') {
        true => writeln!(out, "{line}"),
        false => writeln!(out, "{}: {line}", plain(member)),
    })
}
