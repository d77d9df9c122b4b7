//! Asks all members of a Karmada hub at once.

use std::io::{self, IsTerminal, Write};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::cluster::InFleet;
use super::{Findings, Report, Survey};
use crate::cli::terminal::{BAD, note, plain};
use crate::cluster::fleet::{Fleet, Member, Works};
use crate::cluster::request::{ApiError, ask};
use crate::telemetry::report::one_line;

/// Goes to the start of the line and erases it.
const CLEAR_LINE: &str = "\r\x1b[2K";
/// A line that wraps cannot be erased.
const MAX_PROGRESS: usize = 78;

/// A member that gave no answer.
pub struct Unreached {
    pub member: String,
    cause: String,
    advice: Option<String>,
}

pub(super) async fn ask_all<T>(fleet: &Fleet, survey: &Survey<'_, T>) -> Report<T> {
    if fleet.members.is_empty() {
        note("the hub has no members");
    }
    let mut asked: FuturesUnordered<_> =
        fleet.members.iter().map(async |member| (member, ask_one(fleet, member, survey).await)).collect();
    let mut waiting: Vec<_> = fleet.members.iter().map(|member| member.name.as_str()).collect();
    let mut report = Report { answers: Vec::new(), unreached: Vec::new() };
    show_progress(&waiting, fleet.members.len());
    while let Some((member, answer)) = asked.next().await {
        match answer {
            Ok(findings) => report.answers.push(findings),
            Err(error) => report.unreached.push(Unreached {
                member: member.name.clone(),
                cause: format!("{error:#}"),
                advice: error.downcast_ref::<ApiError>().map(|error| member.advice(error)),
            }),
        }
        waiting.retain(|name| *name != member.name);
        show_progress(&waiting, fleet.members.len());
    }
    report.answers.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    report.unreached.sort_by(|a, b| a.member.cmp(&b.member));
    report
}

async fn ask_one<T>(fleet: &Fleet, member: &Member, survey: &Survey<'_, T>) -> anyhow::Result<Findings<T>> {
    // The proxy's own "not found" would otherwise read as a member that has no such objects.
    ask(member.client.apiserver_version()).await?;
    survey
        .read(&member.client, Some(InFleet { name: &member.name, works: Works::of_member(&fleet.hub, &member.name) }))
        .await
}

/// One line on a terminal, which is gone once nobody is waited for.
fn show_progress(waiting: &[&str], members: usize) {
    let mut terminal = io::stderr();
    if !terminal.is_terminal() {
        return;
    }
    let line = match waiting {
        [] => String::new(),
        _ => format!("{} of {members} members read; waiting for {}", members - waiting.len(), waiting.join(", ")),
    };
    let _ = write!(terminal, "{CLEAR_LINE}{}", one_line(&line, MAX_PROGRESS));
}

/// Advice that several members in a row share is given once.
pub fn write_unreached(unreached: &[Unreached], out: &mut impl Write) -> io::Result<()> {
    for alike in unreached.chunk_by(|a, b| a.advice == b.advice) {
        for Unreached { member, cause, .. } in alike {
            writeln!(out, "{BAD}{} was not read:{BAD:#} {}", plain(member), plain(cause))?;
        }
        for line in alike.first().and_then(|first| first.advice.as_deref()).unwrap_or_default().lines() {
            writeln!(out, "  {}", plain(line))?;
        }
    }
    Ok(())
}
