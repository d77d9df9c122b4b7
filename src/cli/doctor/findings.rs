//! What a check finds, and how that is printed.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::terminal::{BAD, BOLD, GOOD, NOTE, abridged, counted, plain, yaml};
use crate::cluster::request::ApiError;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Ok,
    Note,
    Failure,
}

pub struct Finding {
    severity: Severity,
    what: String,
    /// What to do about it, or a list of what is affected.
    advice: String,
}

/// An error means that the check could not be made.
pub type Findings = Result<Vec<Finding>>;

pub fn ok(what: impl Display) -> Finding {
    Finding { severity: Severity::Ok, what: what.to_string(), advice: String::new() }
}

pub fn note(what: impl Display, advice: impl Display) -> Finding {
    Finding { severity: Severity::Note, what: what.to_string(), advice: advice.to_string() }
}

pub fn failure(what: impl Display, advice: impl Display) -> Finding {
    Finding { severity: Severity::Failure, what: what.to_string(), advice: advice.to_string() }
}

pub fn flags_unknown() -> Finding {
    note("not checked: the webhook's flags could not be read from a Deployment", "")
}

pub struct Report<W> {
    out: W,
    format: Format,
    /// Text is printed as it is found, and JSON or YAML at the end.
    unprinted: Vec<Value>,
    failures: usize,
}

impl<W: Write> Report<W> {
    pub fn new(out: W, format: Format) -> Self {
        Self { out, format, unprinted: Vec::new(), failures: 0 }
    }

    /// A check that could not be made does not hold up the others.
    pub fn add(&mut self, topic: &str, findings: Findings) -> io::Result<()> {
        for Finding { severity, what, advice } in findings.unwrap_or_else(|error| vec![not_checked(&error)]) {
            self.failures += usize::from(severity == Severity::Failure);
            if self.format != Format::Text {
                let advice = Vec::from_iter(advice.lines());
                self.unprinted.push(json!({"check": topic, "result": severity, "message": what, "advice": advice}));
                continue;
            }
            let (style, mark) = match severity {
                Severity::Ok => (GOOD, "ok"),
                Severity::Note => (NOTE, "note"),
                Severity::Failure => (BAD, "FAIL"),
            };
            writeln!(self.out, "{style}{mark:<4}{style:#}  {BOLD}{}:{BOLD:#} {}", plain(topic), plain(&what))?;
            // A list of objects may end in a line that says what to do about them.
            let mut lines: Vec<_> = plain(&advice).lines().map(str::to_owned).collect();
            let last = lines.pop();
            for line in abridged(lines).into_iter().chain(last) {
                writeln!(self.out, "      {line}")?;
            }
        }
        Ok(())
    }

    /// Whether no check failed.
    pub fn finish(mut self) -> anyhow::Result<bool> {
        match (self.format, self.failures) {
            (Format::Json, _) => writeln!(self.out, "{:#}", Value::from(self.unprinted))?,
            (Format::Yaml, _) => write!(self.out, "{}", yaml(&Value::from(self.unprinted))?)?,
            (Format::Text, 0) => writeln!(self.out, "\nNo check failed.")?,
            (Format::Text, count) => writeln!(self.out, "\n{} failed.", counted(count, "check"))?,
        }
        Ok(self.failures == 0)
    }
}

fn not_checked(error: &anyhow::Error) -> Finding {
    if error.downcast_ref().is_some_and(ApiError::is_forbidden) {
        note(format!("not checked: {error}"), "Run doctor as a cluster administrator.")
    } else {
        failure(format!("not checked: {error:#}"), "Run doctor again once that is resolved.")
    }
}
