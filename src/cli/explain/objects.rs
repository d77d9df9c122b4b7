//! Prints the explained writes in the format that was asked for.

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::Explained;
use super::output::Output;
use crate::cli::terminal::yaml;
use crate::object::json_patch;
use crate::retain::write::marks::BASELINE;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Diff,
    Yaml,
    Json,
    Patch,
}

/// Returns whether all writes are allowed.
pub fn print(all: &[Explained<'_, '_>], format: Format, output: &Output<'_>, out: &mut impl Write) -> Result<bool> {
    let is_allowed = all.iter().flat_map(|one| &one.outcome).all(|outcome| outcome.denial().is_none());
    if format != Format::Diff {
        all.iter().try_for_each(|one| Output::tell_problems(one, &mut anstream::stderr()))?;
    }
    match format {
        Format::Diff => all.iter().try_for_each(|one| output.tell(one, out))?,
        _ if !is_allowed => {}
        Format::Yaml => {
            let documents: Vec<_> = all.iter().map(|one| yaml(&result_of(one))).collect::<Result<_>>()?;
            write!(out, "{}", documents.join("---\n"))?;
        }
        Format::Json => match all {
            [only] => writeln!(out, "{:#}", result_of(only))?,
            _ => {
                let items: Vec<_> = all.iter().map(result_of).collect();
                writeln!(out, "{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items}))?;
            }
        },
        Format::Patch => {
            for one in all {
                writeln!(out, "{}", json_patch(one.outcome.as_ref().map_or(&[][..], |outcome| &outcome.patch))?)?;
            }
        }
    }
    Ok(is_allowed)
}

fn result_of(explained: &Explained<'_, '_>) -> Value {
    let result = explained.outcome.as_ref().map_or(explained.desired, |outcome| &outcome.result);
    result.whole().with_annotation(BASELINE, None).to_value()
}
