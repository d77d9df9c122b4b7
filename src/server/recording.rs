//! Leaves what a review found for its object's RetentionReport. Nothing in here decides whether or how a write lands.

use std::sync::LazyLock;

use jiff::Timestamp;

use super::admission::Request;
use super::reviewer::Reviewer;
use crate::cluster::reports::ledger::{Known, Ledger};
use crate::object::Object;
use crate::policy::ReportSpec;
use crate::reports::Review;
use crate::reports::edits::Edit;
use crate::reports::history::{remember, restore};
use crate::reports::local::{LocalChanges, after_local_update};
use crate::reports::sync::{Landing, after_sync};
use crate::retain::evidence::Context;
use crate::retain::review::outcome::Outcome;
use crate::retain::rule::effort::Effort;
use crate::retain::rule::guard;
use crate::retain::write::Write;
use crate::telemetry::report;

/// How the names of controllers, nodes and ServiceAccounts begin. They read no warnings.
const NOT_A_PERSON: &str = "system:";

impl Reviewer {
    /// `None` for a write that stores nothing, and for an object whose report the garbage collector is about to delete.
    fn ledger_for(&self, write: Write<'_, '_>) -> Option<&Ledger> {
        let has_owner = !write.observed.metadata("uid").is_empty() && !guard::is_being_deleted(&write.observed.body);
        self.reports.as_deref().filter(|_| has_owner && !write.is_dry_run && !write.is_outdated())
    }

    fn review<'r, 'a>(&self, write: Write<'r, 'a>, context: Context<'r>) -> Review<'r, 'a> {
        static BLANK: LazyLock<ReportSpec> = LazyLock::new(ReportSpec::default);
        let now = Timestamp::now();
        let is_on_hold = !self.audit && self.holds.on(write.observed, now).is_some();
        Review { write, context, report: &BLANK, is_on_hold, now }
    }

    pub(super) fn record_sync<'a>(
        &self,
        write: Write<'_, 'a>,
        context: Context<'_>,
        outcome: &Outcome<'a>,
        landing: Landing,
    ) {
        let Some(ledger) = self.ledger_for(write) else { return };
        // The review has run the same paths already, within its own budget.
        let review = self.review(write, Context { effort: Effort::Full, ..context });
        let known = look_up(ledger, review);
        let review = review.with(known.report.as_deref());
        let edits = after_sync(review, outcome, landing, &known.removals);
        record(ledger, review, &known, edits, landing.object(write, outcome));
    }

    /// Returns the warning for a person whose change nothing keeps.
    pub(super) fn record_local_update<'a>(
        &self,
        request: &Request<'a>,
        write: Write<'_, 'a>,
        context: Context<'_>,
        outcome: &Outcome<'a>,
    ) -> Option<String> {
        let (ledger, user) = (self.ledger_for(write), request.writer().user);
        let is_a_person = !user.starts_with(NOT_A_PERSON) && !guard::is_being_deleted(&write.observed.body);
        if ledger.is_none() && !is_a_person {
            return None;
        }
        let review = self.review(write, context);
        let known = ledger.map(|ledger| look_up(ledger, review)).unwrap_or_default();
        let review = review.with(known.report.as_deref());
        let LocalChanges { edits, unkept, forbidden_by } =
            after_local_update(review, &outcome.result, &report::name(user));
        if matches!(context.effort, Effort::Brief { ran_out } if ran_out.get()) {
            return None;
        }
        ledger.inspect(|ledger| record(ledger, review, &known, edits, &outcome.result));
        let remedy = match write.observed.metadata("namespace") {
            _ if self.audit => "Outside audit mode, a policy or kube-retain hold keeps it",
            "" => "Add a policy, as kube-retain hold is only for objects in a namespace",
            _ => "It would stay under kube-retain hold KIND/NAME --for 1h",
        };
        (is_a_person && !unkept.is_empty()).then(|| report::unkept_warning(&unkept, forbidden_by.as_ref(), remedy))
    }
}

/// What this replica knows of the object, once the edits for a write that did not land are undone.
fn look_up(ledger: &Ledger, review: Review<'_, '_>) -> Known {
    let known = ledger.known(review.write.observed, review.now);
    let corrections = restore(review.with(known.report.as_deref()), &known.histories);
    if corrections.is_empty() {
        return known;
    }
    ledger.add(review.write.observed, corrections, review.now);
    ledger.known(review.write.observed, review.now)
}

fn record<'a>(ledger: &Ledger, review: Review<'_, 'a>, known: &Known, mut edits: Vec<Edit>, landing: &Object<'a>) {
    edits.extend(remember(review, &known.histories, &edits, landing));
    ledger.add(review.write.observed, edits, review.now);
}
