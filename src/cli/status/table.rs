//! The report for people. Paths are long and are shown whole, so each object is a heading and not a column.

use std::io::{self, Write};

use anstyle::Style;
use jiff::Timestamp;

use super::row::Row;
use crate::cli::survey::{self, write_unreached};
use crate::cli::terminal::{BOLD, DIM, NOTE, plain, roughly};
use crate::policy::WriteOutcome;
use crate::telemetry::report::one_line;

const MAX_VALUE: usize = 32;
/// Enough for an image with its digest. One file in a ConfigMap must not widen every row to a megabyte.
const MAX_WIDE_VALUE: usize = 200;
/// A column is not made narrower than this to fit the terminal.
const MIN_COLUMN: usize = 10;
const GAP: usize = 2;

type Report = survey::Report<Row>;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// So many columns, if there is a limit.
    Within(Option<usize>),
    /// With longer values, and the field manager beside the user.
    Wide,
}

pub fn write(report: &Report, layout: Layout, now: Timestamp, out: &mut impl Write) -> io::Result<()> {
    let width = if let Layout::Within(width) = layout { width } else { None };
    differences(report, layout, now).write(width, out)?;
    holds(report, now).write(width, out)?;
    write_unreached(&report.unreached, out)
}

fn differences(report: &Report, layout: Layout, now: Timestamp) -> Table {
    let (columns, max_value) = if layout == Layout::Wide { (6, MAX_WIDE_VALUE) } else { (5, MAX_VALUE) };
    let mut table = Table::default();
    table.add(DIM, "OBJECT AND FIELD", ["HERE", "HUB", "BY", "SINCE", "KEPT BY", "MANAGER"].into_iter().take(columns));
    for rows in report.answers.iter().flat_map(|findings| findings.items.chunk_by(|a, b| a.object() == b.object())) {
        if let Some(Row { cluster, kind, namespace, name, .. }) = rows.first() {
            table.add(BOLD, &title(cluster.as_deref(), kind, namespace.as_deref(), name), []);
        }
        for row in rows {
            let (style, mark, remark) =
                if row.held_back { (NOTE, '!', " (held back)") } else { (Style::new(), ' ', "") };
            let cells: [&str; 6] = [
                &row.local.cell(max_value),
                &row.hub.cell(max_value),
                row.author().unwrap_or("-"),
                &row.since().map_or("-".into(), |since| roughly(now.duration_since(since))),
                &[row.kept_by(), remark].concat(),
                row.manager.as_deref().unwrap_or("-"),
            ];
            table.add(style, &format!("{mark} {}", row.path), cells.into_iter().take(columns));
        }
    }
    table
}

fn holds(report: &Report, now: Timestamp) -> Table {
    let mut table = Table::default();
    table.add(DIM, "ON HOLD", ["UNTIL", "LEFT", "SYNC", "REASON"]);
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
            table.add(NOTE, &object, [format!("{:.0}", hold.until).as_str(), &left, sync, &hold.reason]);
        }
    }
    table
}

/// As in `1 of 40 synced objects differs from the hub. 1 hub change is held back (!).`
pub fn summary(report: &Report, is_narrowed: bool) -> String {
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
        (0, _) => "Found no such object that a syncer writes.".to_owned(),
        (_, 0) if is_narrowed => format!("Nothing matches in {synced} synced {objects}."),
        _ if is_narrowed => format!("These are in {differing} of {synced} synced {objects}."),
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

/// Its first line is the header.
#[derive(Default)]
struct Table {
    lines: Vec<Line>,
}

struct Line {
    style: Style,
    /// A path or a name, which is never shortened, so that it can be pasted.
    label: String,
    /// A heading has none.
    cells: Vec<String>,
}

impl Table {
    fn add<'c>(&mut self, style: Style, label: &str, cells: impl IntoIterator<Item = &'c str>) {
        let clean = |text: &str| plain(text).replace('\n', " ");
        self.lines.push(Line { style, label: clean(label), cells: cells.into_iter().map(clean).collect() });
    }

    /// If the lines do not fit, each label gets a line of its own, and then the widest columns are shortened.
    fn write(self, limit: Option<usize>, out: &mut impl Write) -> io::Result<()> {
        const INDENT: usize = 4;
        let [header, _, ..] = &self.lines[..] else { return Ok(()) };
        let widest = |length: &dyn Fn(&Line) -> Option<usize>| self.lines.iter().filter_map(length).max().unwrap_or(0);
        let column = |index| widest(&|line| Some(line.cells.get(index).map(String::as_str)?.chars().count()));
        let mut widths: Vec<_> = (0..header.cells.len()).map(column).collect();
        let labels = widest(&|line| line.cells.first().map(|_| line.label.chars().count()));
        let overflows = |start: usize, widths: &[usize]| {
            limit.is_some_and(|limit| start + widths.iter().map(|width| GAP + width).sum::<usize>() > limit)
        };
        let is_stacked = overflows(labels, &widths);
        let start = if is_stacked { INDENT - GAP } else { labels };
        while overflows(start, &widths)
            && let Some(width) = widths.iter_mut().rev().max().filter(|width| **width > MIN_COLUMN)
        {
            *width -= 1;
        }

        for Line { style, label, cells } in &self.lines {
            let mut text = if is_stacked { format!("{label}\n{}", padded("", start)) } else { padded(label, start) };
            for (cell, &width) in cells.iter().zip(&widths) {
                let cell = if cell.chars().count() > width { one_line(cell, width) } else { cell.clone() };
                text.extend([padded("", GAP), padded(&cell, width)]);
            }
            writeln!(out, "{style}{}{style:#}", text.trim_end())?;
        }
        writeln!(out)
    }
}

/// `format!` panics at a width above 65,535, and a custom resource's key may be longer.
fn padded(text: &str, width: usize) -> String {
    [text, &" ".repeat(width.saturating_sub(text.chars().count()))].concat()
}
