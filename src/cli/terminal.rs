//! Colours, diffs and progress. `anstream` drops the colours for a pipe and under `NO_COLOR`.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use jiff::SignedDuration;

use crate::object::{FieldPath, Json, Object};
use crate::policy::NeverSent;
use crate::retain::rule::policy::{Policies, Policy};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTE: Style = AnsiColor::Yellow.on_default();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Text from a file or a cluster, with nothing in it that a terminal would obey.
pub fn plain(text: &str) -> String {
    let turns_text_around = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| (c.is_control() && c != '\n') || turns_text_around(c), "\u{fffd}")
}

/// Stands for a Secret's value.
pub const HIDDEN: &str = "(hidden)";

/// All of a Secret but its labels, since annotations such as kubectl's hold copies of its data.
pub fn is_secret(kind: &str, path: &FieldPath<'_>) -> bool {
    kind == "Secret" && !path.is_within(&["metadata", "labels"])
}

/// A remark beside the output, where it does not disturb a program that reads that.
pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{NOTE}note:{NOTE:#} {}", plain(&text.to_string()));
}

/// How many objects a command names before it only counts the rest.
pub const SCREENFUL: usize = 10;

/// The first of a long list of lines, and then one such as `... and 4990 more`.
pub fn abridged(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = lines.into_iter();
    let mut shown: Vec<_> = lines.by_ref().take(SCREENFUL).collect();
    shown.extend(Some(lines.count()).filter(|rest| *rest > 0).map(|rest| format!("... and {rest} more")));
    shown
}

/// How many columns a line may have. There is no limit in a pipe, unless `COLUMNS` sets one.
pub fn width() -> Option<usize> {
    let of_terminal = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0));
    std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .or_else(of_terminal)
        .filter(|width| *width > 0)
}

/// In one unit, as kubectl shows an age.
pub fn roughly(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", duration.as_mins()),
        7200..172_800 => format!("{}h", duration.as_hours()),
        _ => format!("{}d", duration.as_hours() / 24),
    }
}

/// As in `1 object` and `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A line such as `Placing holds: 120 of 5000` on standard error, if that is a terminal. It is erased at the end.
pub struct Progress {
    task: &'static str,
    done: usize,
    total: usize,
    drawn_at: Option<Instant>,
}

impl Progress {
    const REDRAW_AFTER: Duration = Duration::from_millis(100);

    pub fn start(task: &'static str, total: usize) -> Self {
        let mut progress = Self { task, done: 0, total, drawn_at: None };
        if total > 1 && io::stderr().is_terminal() {
            progress.draw();
        }
        progress
    }

    pub fn advance(&mut self) {
        self.done += 1;
        if self.drawn_at.is_some_and(|time| time.elapsed() >= Self::REDRAW_AFTER) {
            self.draw();
        }
    }

    fn line(&self) -> String {
        format!("{}: {} of {}", self.task, self.done, self.total)
    }

    fn draw(&mut self) {
        let _ = write!(io::stderr(), "\r{}", self.line());
        self.drawn_at = Some(Instant::now());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn_at.is_some() {
            let _ = write!(io::stderr(), "\r{}\r", " ".repeat(self.line().len()));
        }
    }
}

/// Such a policy is valid, so nothing else would tell its author.
pub fn note_if_never_sent(policy: &Policy) {
    for never_sent in policy.scope.targets.iter().filter_map(NeverSent::of) {
        note(format_args!("the policy {} has no effect: {never_sent}", policy.name));
    }
}

/// The two values of one field. In every command `-` is the value that was asked for, which is the hub's or a test's,
/// and `+` is the one that stands in its place.
pub struct DiffLines<'s, 'a> {
    pub minus: Option<&'s Json<'a>>,
    pub plus: Option<&'s Json<'a>>,
}

/// The `-` and `+` lines for one field. A Secret's values are not shown.
pub fn write_difference(
    out: &mut impl Write,
    kind: &str,
    path: &FieldPath<'_>,
    sides: DiffLines<'_, '_>,
) -> io::Result<()> {
    for (value, sign, style) in [(sides.minus, '-', BAD), (sides.plus, '+', GOOD)] {
        let text = match value {
            None => "(missing)".to_owned(),
            Some(_) if is_secret(kind, path) => HIDDEN.to_owned(),
            Some(value) if value.is_container() => yaml(&value.to_value()).unwrap_or_else(|_| value.to_string()),
            Some(value) => value.to_string(),
        };
        for line in plain(&text).lines() {
            writeln!(out, "    {style}{sign} {line}{style:#}")?;
        }
    }
    Ok(())
}

pub fn yaml(value: &serde_json::Value) -> anyhow::Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

/// A hint for when there are policies, but none for the object's kind.
pub fn no_policy_for(object: &Object<'_>, policies: &Policies) -> Option<String> {
    let (kind, version) = (object.kind().escape_debug(), object.api_version().escape_debug());
    let is_missed = policies.all().next().is_some() && policies.for_kind(object).is_empty();
    is_missed.then(|| format!("no policy targets {kind} in {version}"))
}

/// For a command that gets pasted. A Role's name may have any character.
pub fn for_a_shell(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-./:_@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
