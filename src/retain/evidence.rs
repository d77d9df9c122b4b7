//! All that tells, in one review, which side changed what.

use super::baseline::Baseline;
use super::manifest::Style;
use super::marks::BASELINE;
use super::ownership::Ownership;
use super::{Baselines, Effort, Settings, Write};
use crate::object::{FieldPath, Json, ListKey};
use crate::schema::{Node, Schema};

pub struct Evidence<'w, 'a> {
    pub write: Write<'w, 'a>,
    pub style: Style,
    pub schema: Schema<'a>,
    pub ownership: Ownership<'w, 'a>,
    pub baseline: Option<Baseline<'a>>,
}

impl<'w, 'a> Evidence<'w, 'a> {
    pub fn gather(write: Write<'w, 'a>, settings: &'w Settings) -> Self {
        Self::gather_with(write, settings, &Effort::full())
    }

    pub fn gather_with(write: Write<'w, 'a>, settings: &'w Settings, effort: &Effort) -> Self {
        let ownership = Ownership::new(write, &settings.syncers.managers);
        let style = Style::of(write, &ownership);
        let mut evidence = Self { write, style, schema: ownership.schema.clone(), ownership, baseline: None };
        let stored = write.observed.annotation(BASELINE).filter(|_| settings.baselines != Baselines::Off);
        evidence.baseline = stored.and_then(|text| Baseline::read(text, &evidence, effort));
        evidence
    }

    pub fn list_key(&self, path: &FieldPath<'a>, node: Node<'_>, versions: &[&[Json<'_>]]) -> ListKey {
        node.list_key(versions, || self.ownership.list_key(path))
    }
}
