//! What a review found. Values in here are for `explain` alone: they must reach no log, Event or metric.

use std::collections::BTreeSet;

use super::reverted::Reverted;
use crate::object::{Change, FieldPath, Fingerprint, MANAGED_FIELDS, Object};
use crate::retain::merge::draft::{Kept, Landed};
use crate::retain::ownership::Facts;
use crate::retain::ownership::style::Style;
use crate::retain::plan::problems::{Failure, Warning};
use crate::retain::validity::check::Validity;

#[derive(Debug)]
pub struct Outcome<'a> {
    /// The write with everything retained.
    pub result: Object<'a>,
    /// Turns the write into the result, ownership included.
    pub patch: Vec<Change<'a>>,
    pub kept: Vec<Kept<'a>>,
    /// Kept too, but the write only carried these along, so they would have stayed without us.
    pub carried: Vec<Kept<'a>>,
    /// The fields that the stored baseline marks as held back. A conflict is decided only in the sync that brings it.
    pub held_back_before: BTreeSet<Fingerprint>,
    pub style: Style,
    /// What policies in audit mode would have kept.
    pub audited: Vec<Kept<'a>>,
    pub landed: Vec<Landed<'a>>,
    pub reverted: Vec<Reverted<'a>>,
    pub failures: Vec<Failure>,
    pub warnings: Vec<Warning<'a>>,
    pub validity: Validity,
}

impl<'a> Outcome<'a> {
    /// The outcome that patches `desired` into `result`, with nothing to report.
    pub(super) fn between(facts: &Facts<'_, 'a>, desired: &Object<'a>, result: Object<'a>) -> Self {
        let mut patch = facts.diff(&FieldPath::default(), Some(&desired.body), Some(&result.body));
        if desired.managed_fields != result.managed_fields {
            let before = desired.managed_fields.as_ref();
            let after = result.managed_fields.as_ref();
            patch.extend(facts.diff(&FieldPath::of(MANAGED_FIELDS), before, after));
        }
        Self {
            result,
            patch,
            kept: Vec::new(),
            carried: Vec::new(),
            held_back_before: BTreeSet::new(),
            style: facts.style,
            audited: Vec::new(),
            landed: Vec::new(),
            reverted: Vec::new(),
            failures: Vec::new(),
            warnings: Vec::new(),
            validity: Validity::NeedsNoCheck,
        }
    }

    pub fn denial(&self) -> Option<&Failure> {
        self.failures.iter().find(|failure| failure.denies)
    }
}
