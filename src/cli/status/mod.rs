//! `kube-retain status`: what differs from the hub right now, in one cluster or in all members of a Karmada hub.

mod row;
mod table;

use std::io::{BufWriter, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use jiff::Timestamp;

use self::row::Row;
use super::survey::{SurveyOptions, write_unreached};

#[derive(Args)]
pub struct Status {
    /// What to print. The table shortens long values, and only it lists a held object that does not differ
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Exit with 1 if anything differs, or if a member was not read
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    survey: SurveyOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

impl Status {
    /// Whether to exit with 0.
    pub async fn run(self, out: &mut impl Write) -> Result<bool> {
        let mut report = self.survey.run(&Row::all_of).await?;
        for findings in &mut report.answers {
            findings.items.sort_by(|a, b| (a.object(), &a.path).cmp(&(b.object(), &b.path)));
        }
        let mut out = BufWriter::new(out);
        match self.output {
            Format::Table => table::write(&report, Timestamp::now(), &mut out)?,
            Format::Json => {
                serde_json::to_writer_pretty(&mut out, &report.items().collect::<Vec<_>>())
                    .map_err(std::io::Error::from)?;
                writeln!(out)?;
                write_unreached(&report.unreached, &mut anstream::stderr())?;
            }
        }
        out.flush()?;
        Ok(if self.exit_code {
            report.unreached.is_empty() && report.items().next().is_none()
        } else {
            report.unreached.is_empty() || !report.answers.is_empty()
        })
    }
}
