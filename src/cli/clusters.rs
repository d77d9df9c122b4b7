//! The clusters that a command works in: the one of the kubeconfig, or all members of a Karmada hub at once.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::Args;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kube::Client;

use super::connection::ClusterOptions;
use super::installation::{InstallationOptions, Setup};
use super::options::RuleOptions;
use super::terminal::{BAD, note, plain};
use crate::cluster::fleet::{Fleet, Member, is_hub};
use crate::cluster::request::{ApiError, ask, if_allowed};
use crate::telemetry::report::one_line;

/// Goes to the start of the line and erases it.
const CLEAR_LINE: &str = "\r\x1b[2K";
/// A line that wraps cannot be erased.
const MAX_PROGRESS: usize = 78;

#[derive(Args)]
pub struct Clusters {
    /// On a Karmada hub: go to every member, through its cluster proxy
    #[arg(long, help_heading = None)]
    pub fleet: bool,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

/// A member that gave no answer.
pub struct Unreached {
    pub member: String,
    cause: String,
    advice: Option<String>,
}

impl Clusters {
    /// The flags and the `--policy` files, which are read once for all clusters.
    pub fn given(&self) -> Result<Setup> {
        Ok(Setup::given(&self.rules, &self.rules.load_policies()?))
    }

    pub async fn setup_in(&self, client: &Client, given: &Setup) -> Result<Setup, ApiError> {
        Ok(given.clone().in_cluster(client, &self.installation).await?.or_every_syncer())
    }

    /// For a command without `--fleet`. A hub's own objects are the source, and never differ.
    pub async fn connect_to_one(&self) -> Result<Client> {
        let client = self.cluster.connect().await?;
        ensure!(
            !if_allowed(is_hub(&client).await)?.unwrap_or(false),
            "this is a Karmada hub, and local changes are in its members: add --fleet"
        );
        Ok(client)
    }

    /// The flags with which another command reaches the same clusters, fit for a shell.
    pub fn flags(&self) -> String {
        self.cluster.flags() + if self.fleet { " --fleet" } else { "" }
    }

    pub async fn connect_to_hub(&self) -> Result<Fleet> {
        Fleet::of_hub(self.cluster.config().await?).await
    }
}

/// Both lists are in the order of the members' names. What every member finds wrong with the arguments is an error.
pub async fn in_each_member<T>(
    fleet: &Fleet,
    task: impl AsyncFn(&Member) -> Result<T>,
) -> Result<(Vec<T>, Vec<Unreached>)> {
    if fleet.members.is_empty() {
        note("the hub has no members");
    }
    let run = async |member: &Member| {
        reach(member).await?;
        task(member).await
    };
    let mut asked: FuturesUnordered<_> = fleet.members.iter().map(async |member| (member, run(member).await)).collect();
    let mut waiting: Vec<_> = fleet.members.iter().map(|member| member.name.as_str()).collect();
    let (mut answers, mut unreached) = (Vec::new(), Vec::new());
    show_progress(&waiting, fleet.members.len());
    while let Some((member, answer)) = asked.next().await {
        match answer {
            Ok(answer) => answers.push((&member.name, answer)),
            Err(error) => unreached.push((member, error)),
        }
        waiting.retain(|name| *name != member.name);
        show_progress(&waiting, fleet.members.len());
    }
    answers.sort_by_key(|(member, _)| *member);
    unreached.sort_by_key(|(member, _)| &member.name);
    if answers.is_empty()
        && unreached.iter().all(|(_, error)| is_about_the_arguments(error))
        && let Some((_, error)) = unreached.pop()
    {
        return Err(error);
    }
    let unreached = unreached.iter().map(|(member, error)| Unreached::new(member, error)).collect();
    Ok((answers.into_iter().map(|(_, answer)| answer).collect(), unreached))
}

/// Such as an unknown kind, or a selector that the API server cannot parse.
fn is_about_the_arguments(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), None | Some(ApiError::Malformed(_) | ApiError::Refused { code: 400, .. }))
}

/// The proxy's own "not found" would otherwise read as a member that has no such objects.
pub async fn reach(member: &Member) -> Result<(), ApiError> {
    ask(member.client.apiserver_version()).await.map(drop)
}

/// One line on a terminal, which is gone once nobody is waited for.
pub fn show_progress(waiting: &[&str], members: usize) {
    let mut terminal = io::stderr();
    if !terminal.is_terminal() {
        return;
    }
    let line = match waiting {
        [] => String::new(),
        _ => format!("{} of {members} members done; waiting for {}", members - waiting.len(), waiting.join(", ")),
    };
    let _ = write!(terminal, "{CLEAR_LINE}{}", one_line(&line, MAX_PROGRESS));
}

impl Unreached {
    pub fn new(member: &Member, error: &anyhow::Error) -> Self {
        Self {
            member: member.name.clone(),
            cause: format!("{error:#}"),
            advice: error.downcast_ref::<ApiError>().map(|error| member.advice(error)),
        }
    }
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
