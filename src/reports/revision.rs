//! The steps in which one review edits a report. Each sees the report as the step before it left it.

use super::Review;
use super::authors::{correct_users, follow_items};
use super::edits::{Edit, Edits};
use super::ended::{Ended, remember, restore};
use super::local::{LocalChanges, after_local_update};
use super::sync::{Landing, after_sync};
use crate::object::Object;
use crate::policy::ReportSpec;
use crate::retain::review::outcome::Outcome;

pub struct Revision<'r, 'a> {
    review: Review<'r, 'a>,
    /// `None` until a step changes the review's report.
    report: Option<ReportSpec>,
    edits: Vec<Edit>,
}

impl<'r, 'a> Revision<'r, 'a> {
    /// Makes the report agree with the stored object, since earlier writes may have failed or passed with no review.
    pub fn start(review: Review<'r, 'a>, ended: Vec<Ended>) -> Self {
        let mut revision = Self { review, report: None, edits: Vec::new() };
        revision.add(restore(review, ended));
        revision.add(follow_items(revision.review(), review.write.observed));
        revision.add(revision.with_ended(correct_users(revision.review()), review.write.observed));
        revision
    }

    /// A sync names an item by its index in the stored object, so the entries move last.
    pub fn after_sync(mut self, outcome: &Outcome<'a>, landing: Landing, removals: &[String]) -> Vec<Edit> {
        let landed = landing.object(self.review.write, outcome);
        let edits = after_sync(self.review(), outcome, landing, removals);
        self.add(self.with_ended(edits, landed));
        self.edits.extend(follow_items(self.review(), landed));
        self.edits
    }

    /// `result` is the object that the update will store. An item has its index there, so the entries move first.
    pub fn after_local_update(mut self, result: &Object<'a>, user: &str) -> LocalChanges {
        self.add(follow_items(self.review(), result));
        let changes = after_local_update(self.review(), result, user);
        self.edits.extend(self.with_ended(changes.edits, result));
        LocalChanges { edits: self.edits, ..changes }
    }

    fn review(&self) -> Review<'_, 'a> {
        self.review.with(self.report.as_ref())
    }

    fn with_ended(&self, mut edits: Vec<Edit>, landing: &Object<'a>) -> Vec<Edit> {
        edits.extend(remember(self.review(), &edits, landing));
        edits
    }

    fn add(&mut self, edits: Vec<Edit>) {
        if !edits.is_empty() {
            let (mut step, now) = (Edits::default(), self.review.now);
            edits.iter().for_each(|edit| step.add(edit.clone(), now));
            self.report = Some(step.applied_to(self.review().report, now));
            self.edits.extend(edits);
        }
    }
}
