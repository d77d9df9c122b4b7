//! What a review changes in its object's RetentionReport.
//!
//! A review compares what it has worked out with what the report lists, and yields only the difference, as edits. In a
//! steady state there are none. `cluster/reports` collects and writes them.

pub mod edits;
pub mod history;
pub mod listed;
pub mod local;
pub mod sync;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

use crate::policy::ReportSpec;
use crate::retain::evidence::Context;
use crate::retain::write::Write;

/// A write, and what this replica knows of its object.
#[derive(Clone, Copy)]
pub struct Review<'r, 'a> {
    pub write: Write<'r, 'a>,
    pub context: Context<'r>,
    /// With the edits that are still waiting to be written.
    pub report: &'r ReportSpec,
    pub is_on_hold: bool,
    pub now: Timestamp,
}

impl<'r> Review<'r, '_> {
    pub fn with(self, report: Option<&'r ReportSpec>) -> Self {
        Self { report: report.unwrap_or(self.report), ..self }
    }
}
