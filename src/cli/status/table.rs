//! The report for people. Paths are long and are shown whole, so each object is a heading and not a column.

use std::io::{self, Write};

use anstyle::Style;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tabwriter::TabWriter;

use super::row::{Row, Shown};
use crate::cli::survey::{self, write_unreached};
use crate::cli::terminal::{BOLD, DIM, HIDDEN, NOTE, plain};
use crate::policy::WriteOutcome;
use crate::telemetry::report::one_line;

const MAX_VALUE: usize = 32;

type Report = survey::Report<Row>;

pub fn write(report: &Report, now: Timestamp, out: &mut impl Write) -> io::Result<()> {
    write_differences(report, now, out)?;
    write_holds(report, now, out)?;
    write_unreached(&report.unreached, out)?;
    writeln!(out, "{}", plain(&summary(report)))
}

fn write_differences(report: &Report, now: Timestamp, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(["OBJECT AND FIELD", "HERE", "HUB", "BY", "SINCE", "KEPT BY"]);
    for rows in report.answers.iter().flat_map(|findings| findings.items.chunk_by(|a, b| a.object() == b.object())) {
        if let Some(Row { cluster, kind, namespace, name, .. }) = rows.first() {
            table.add(BOLD, [&title(cluster.as_deref(), kind, namespace.as_deref(), name), "", "", "", "", ""]);
        }
        for row in rows {
            let rule = row.rule.as_deref().unwrap_or(if row.hold.is_some() { "the hold" } else { "no rule" });
            let (style, field, rule) = if row.held_back {
                (NOTE, format!("! {}", row.path), format!("{rule} (held back)"))
            } else {
                (Style::new(), format!("  {}", row.path), rule.to_owned())
            };
            let since = row.since.as_ref().and_then(|since| since.parse().ok());
            let age = since.map_or("-".into(), |since| roughly(now.duration_since(since)));
            let manager = row.manager.as_deref().unwrap_or("-");
            table.add(style, [&field, &cell(&row.local), &cell(&row.hub), manager, &age, &rule]);
        }
    }
    table.write(out)
}

fn write_holds(report: &Report, now: Timestamp, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(["ON HOLD", "UNTIL", "LEFT", "SYNC", "REASON"]);
    for findings in &report.answers {
        for hold in &findings.holds {
            let target = &hold.target;
            let object = title(findings.cluster.as_deref(), &target.kind, Some(&target.namespace), &target.name);
            let left = roughly(now.duration_until(hold.until));
            let sync = match hold.stopped.as_ref().map(|write| write.outcome) {
                Some(WriteOutcome::UpdateStopped) => "stopped",
                Some(WriteOutcome::DeletionStopped) => "deletion stopped",
                Some(WriteOutcome::ChangedNothing) | None => "none stopped",
            };
            table.add(NOTE, [&object, &format!("{:.0}", hold.until), &left, sync, &hold.reason]);
        }
    }
    table.write(out)
}

/// As in `1 of 40 synced objects differs from the hub. 1 hub change is held back (!).`
fn summary(report: &Report) -> String {
    let mut synced = 0;
    let mut differing = 0;
    let mut held_back = 0;
    for findings in &report.answers {
        synced += findings.synced;
        differing += findings.items.chunk_by(|a, b| a.object() == b.object()).count();
        held_back += findings.items.iter().filter(|row| row.held_back).count();
    }
    let objects = if synced == 1 { "object" } else { "objects" };
    let mut sentences = vec![match (synced, differing) {
        _ if report.answers.is_empty() => "Nothing is known.".to_owned(),
        (0, _) => "Found no object that a syncer writes.".to_owned(),
        (_, 0) => format!("No local change in {synced} synced {objects}."),
        (_, 1) => format!("1 of {synced} synced {objects} differs from the hub."),
        _ => format!("{differing} of {synced} synced {objects} differ from the hub."),
    }];
    match held_back {
        0 => {}
        1 => sentences.push("1 hub change is held back (!).".into()),
        _ => sentences.push(format!("{held_back} hub changes are held back (!).")),
    }
    let read = report.answers.len();
    let members = report.answers.len() + report.unreached.len();
    if read < members || report.answers.iter().any(|findings| findings.cluster.is_some()) {
        sentences.push(format!("Members read: {read} of {members}."));
    }
    sentences.join(" ")
}

/// As in `member1: Deployment shop/web`.
fn title(cluster: Option<&str>, kind: &str, namespace: Option<&str>, name: &str) -> String {
    let cluster = cluster.map(|cluster| format!("{cluster}: ")).unwrap_or_default();
    let namespace = namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{cluster}{kind} {namespace}{name}")
}

fn cell(shown: &Shown) -> String {
    match shown {
        Shown::Value(Value::String(text)) if !text.trim().is_empty() => one_line(text, MAX_VALUE),
        Shown::Value(value) => one_line(&value.to_string(), MAX_VALUE),
        Shown::Hidden => HIDDEN.into(),
        Shown::Absent => "(none)".into(),
        Shown::Digest => "(digest)".into(),
        Shown::Unknown => "?".into(),
    }
}

/// In one unit, as kubectl shows an age.
fn roughly(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", duration.as_mins()),
        7200..172_800 => format!("{}h", duration.as_hours()),
        _ => format!("{}d", duration.as_hours() / 24),
    }
}

struct Table<const COLUMNS: usize> {
    /// With a tab between cells.
    text: String,
    /// For each line.
    styles: Vec<Style>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    fn new(header: [&str; COLUMNS]) -> Self {
        let mut table = Self { text: String::new(), styles: Vec::new() };
        table.add(DIM, header);
        table
    }

    fn add(&mut self, style: Style, cells: [&str; COLUMNS]) {
        self.text += &cells.map(|cell| plain(cell).replace('\n', " ")).join("\t");
        self.text.push('\n');
        self.styles.push(style);
    }

    /// A header alone is left out.
    fn write(self, out: &mut impl Write) -> io::Result<()> {
        if self.styles.len() == 1 {
            return Ok(());
        }
        let mut aligned = Vec::new();
        let mut columns = TabWriter::new(&mut aligned);
        columns.write_all(self.text.as_bytes())?;
        columns.flush()?;
        for (line, style) in String::from_utf8_lossy(&aligned).lines().zip(self.styles) {
            writeln!(out, "{style}{}{style:#}", line.trim_end())?;
        }
        writeln!(out)
    }
}
