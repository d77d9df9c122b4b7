//! Leaves what a review found for its object's RetentionReport. Nothing in here decides whether or how a write lands.

use jiff::Timestamp;

use super::admission::Request;
use super::reviewer::Reviewer;
use crate::cluster::reports::ledger::Ledger;
use crate::policy::ReportSpec;
use crate::reports::Review;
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
        self.reports.as_deref().filter(|_| has_owner && !write.is_dry_run)
    }

    pub(super) fn record_sync<'a>(
        &self,
        write: Write<'_, 'a>,
        context: Context<'_>,
        outcome: &Outcome<'a>,
        landing: Landing,
    ) {
        let Some(ledger) = self.ledger_for(write) else { return };
        let (now, blank) = (Timestamp::now(), ReportSpec::default());
        let known = ledger.known(write.observed, now);
        let review = Review {
            write,
            // The review has run the same paths already, within its own budget.
            context: Context { effort: Effort::Full, ..context },
            report: known.report.as_deref().unwrap_or(&blank),
            is_on_hold: !self.audit && self.holds.on(write.observed, now).is_some(),
            now,
        };
        ledger.add(write.observed, after_sync(review, outcome, landing, &known.removals), now);
    }

    /// Returns the warning for a person whose change nothing keeps.
    pub(super) fn record_local_update<'a>(
        &self,
        request: &Request<'a>,
        write: Write<'_, 'a>,
        context: Context<'_>,
        outcome: &Outcome<'a>,
    ) -> Option<String> {
        let (ledger, now, user) = (self.ledger_for(write), Timestamp::now(), request.writer().user);
        let is_a_person = !user.starts_with(NOT_A_PERSON) && !guard::is_being_deleted(&write.observed.body);
        if ledger.is_none() && !is_a_person {
            return None;
        }
        let report = ledger.and_then(|ledger| ledger.known(write.observed, now).report);
        let blank = ReportSpec::default();
        let is_on_hold = !self.audit && self.holds.on(write.observed, now).is_some();
        let review = Review { write, context, report: report.as_deref().unwrap_or(&blank), is_on_hold, now };
        let LocalChanges { edits, unkept } = after_local_update(review, &outcome.result, &report::name(user));
        if matches!(context.effort, Effort::Brief { ran_out } if ran_out.get()) {
            return None;
        }
        ledger.inspect(|ledger| ledger.add(write.observed, edits, now));
        let remedy = match write.observed.metadata("namespace") {
            _ if self.audit => "Outside audit mode, a policy or kube-retain hold keeps it",
            "" => "Add a policy, as kube-retain hold is only for objects in a namespace",
            _ => "To keep it for a while, run kube-retain hold first",
        };
        (is_a_person && !unkept.is_empty()).then(|| report::unkept_warning(&unkept, remedy))
    }
}
