//! `kube-retain status`: what differs from the hub right now, in one cluster or in all members of a Karmada hub.

pub mod row;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use jiff::{SignedDuration, Timestamp};

use self::row::Row;
use self::table::Layout;
use super::clusters::Clusters;
use super::survey::{Report, SurveyOptions, write_unreached};
use super::terminal::{self, abridged, counted, for_a_shell, note, plain, yaml};
use super::values::duration;
use crate::object::group_of;

/// In a command that is shown to be pasted. More objects than this go by their kinds.
const MOST_NAMED: usize = 10;

#[derive(Args)]
pub struct Status {
    /// What to print. The table fits the terminal, and wide has longer values and the field manager. Only those two list holds
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Show only conflicts, where a local value holds back the hub's change
    #[arg(long)]
    held_back: bool,
    /// Show only changes that are older than this, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    older_than: Option<SignedDuration>,
    /// Exit with 1 if there is a row to show, or if a member was not read
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    survey: SurveyOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Wide,
    Json,
    Yaml,
    Name,
}

impl Status {
    /// Whether to exit with 0.
    pub async fn run(self, out: &mut impl Write) -> Result<bool> {
        let mut report = self.survey.run(&Row::all_of).await?;
        let now = Timestamp::now();
        self.narrow(&mut report, now);
        let mut out = BufWriter::new(out);
        let rows: Vec<_> = report.items().collect();
        match self.output {
            Format::Table | Format::Wide => {
                let layout = if self.output == Format::Wide { Layout::Wide } else { Layout::Within(terminal::width()) };
                table::write(&report, layout, now, &mut out)?;
                let is_narrowed = self.held_back || self.older_than.is_some();
                writeln!(out, "{}", plain(&table::summary(&report, is_narrowed)))?;
                let conflicts = rows.iter().copied().filter(|row| row.held_back);
                for command in abridged(release_commands(conflicts, &self.survey.clusters)) {
                    writeln!(out, "To take the hub's side: {}", plain(&command))?;
                }
            }
            Format::Json => {
                serde_json::to_writer_pretty(&mut out, &rows).map_err(std::io::Error::from)?;
                writeln!(out)?;
            }
            Format::Yaml => write!(out, "{}", yaml(&serde_json::to_value(&rows)?)?)?,
            Format::Name => {
                let names = BTreeSet::from_iter(rows.iter().map(|row| (&row.namespace, kubectl_name(row))));
                names.iter().try_for_each(|(_, name)| writeln!(out, "{}", plain(name)))?;
            }
        }
        if !matches!(self.output, Format::Table | Format::Wide) {
            write_unreached(&report.unreached, &mut anstream::stderr())?;
        }
        out.flush()?;
        Ok(if self.exit_code {
            report.unreached.is_empty() && report.items().next().is_none()
        } else {
            report.unreached.is_empty() || !report.answers.is_empty()
        })
    }

    /// Leaves the rows that were asked for, in order.
    fn narrow(&self, report: &mut Report<Row>, now: Timestamp) {
        let mut ageless = 0;
        for rows in report.answers.iter_mut().map(|findings| &mut findings.items) {
            rows.retain(|row| row.held_back || !self.held_back);
            if let Some(age) = self.older_than {
                ageless += rows.iter().filter(|row| row.since.is_none()).count();
                rows.retain(|row| row.since().is_some_and(|since| now.duration_since(since) > age));
            }
            rows.sort_by(|a, b| (a.object(), &a.path).cmp(&(b.object(), &b.path)));
        }
        if ageless > 0 {
            note(format_args!("--older-than leaves out {} of unknown age", counted(ageless, "change")));
        }
    }
}

/// As `kubectl get -o name` prints it: `deployment.apps/web`.
fn kubectl_name(Row { api_version, kind, name, .. }: &Row) -> String {
    let group = group_of(api_version);
    format!("{}{}{group}/{name}", kind.to_lowercase(), if group.is_empty() { "" } else { "." })
}

/// The commands that end these conflicts, one for each namespace.
pub fn release_commands<'r>(conflicts: impl Iterator<Item = &'r Row>, clusters: &Clusters) -> Vec<String> {
    let mut by_namespace = BTreeMap::<_, BTreeSet<_>>::new();
    for row in conflicts {
        by_namespace.entry(&row.namespace).or_default().insert(kubectl_name(row));
    }
    let command = |(namespace, names): (&Option<String>, BTreeSet<String>)| {
        let kinds = BTreeSet::from_iter(names.iter().filter_map(|name| name.split('/').next()));
        let objects = match names.len() {
            ..=MOST_NAMED => Vec::from_iter(names.iter().map(|name| for_a_shell(name))).join(" "),
            _ => Vec::from_iter(kinds).join(",") + " --all",
        };
        let namespace = namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        format!("kube-retain release {objects}{namespace} --held-back{}", clusters.flags())
    };
    by_namespace.into_iter().map(command).collect()
}
