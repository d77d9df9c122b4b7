//! What a review changes in its object's RetentionReport.
//!
//! A review compares what it has worked out with what the report lists, and yields only the difference, as edits. In a
//! steady state there are none. `cluster/reports` collects and writes them.

pub mod authors;
pub mod edits;
pub mod ended;
pub mod listed;
pub mod local;
pub mod revision;
pub mod sync;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

use self::listed::{ByIndex, value_at};
use crate::object::digest::{BaselineKey, Digests};
use crate::object::{Json, Object};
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
    pub key: Option<&'r BaselineKey>,
    pub is_on_hold: bool,
    pub now: Timestamp,
}

impl<'r> Review<'r, '_> {
    pub fn with(self, report: Option<&'r ReportSpec>) -> Self {
        Self { report: report.unwrap_or(self.report), ..self }
    }

    fn digest_at(&self, path: &str, object: &Object<'_>) -> i32 {
        self.digest_of(path, value_at(path, &object.body))
    }

    /// An item with no key has the same digest at any index.
    fn digest_of(&self, path: &str, value: Option<&Json<'_>>) -> i32 {
        Digests::of(self.write.observed, self.key).short(ByIndex::of(path).map_or(path, |item| item.list), value)
    }
}
