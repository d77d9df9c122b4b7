//! Leaves what a review found for its object's RetentionReport. Nothing in here decides whether or how a write lands.

use std::sync::LazyLock;

use jiff::Timestamp;

use super::admission::Request;
use super::reviewer::Reviewer;
use crate::cluster::reports::ledger::Ledger;
use crate::object::digest::BaselineKey;
use crate::policy::ReportSpec;
use crate::reports::Review;
use crate::reports::local::LocalChanges;
use crate::reports::revision::Revision;
use crate::reports::sync::Landing;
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
    /// A replica is not ready until it has the key.
    fn ledger_for(&self, review: Review<'_, '_>) -> Option<&Ledger> {
        let Review { write, key, .. } = review;
        let has_owner = !write.observed.metadata("uid").is_empty() && !guard::is_being_deleted(&write.observed.body);
        self.reports.as_deref().filter(|_| has_owner && key.is_some() && !write.is_dry_run && !write.is_outdated())
    }

    fn review<'r, 'a>(
        &self,
        write: Write<'r, 'a>,
        context: Context<'r>,
        key: Option<&'r BaselineKey>,
    ) -> Review<'r, 'a> {
        static BLANK: LazyLock<ReportSpec> = LazyLock::new(ReportSpec::default);
        let now = Timestamp::now();
        let is_on_hold = !self.audit && self.holds.on(write.observed, now).is_some();
        Review { write, context, report: &BLANK, key, is_on_hold, now }
    }

    pub(super) fn record_sync<'a>(
        &self,
        write: Write<'_, 'a>,
        context: Context<'_>,
        outcome: &Outcome<'a>,
        landing: Landing,
    ) {
        let key = self.baseline_key.current();
        // The review has run the same paths already, within its own budget.
        let review = self.review(write, Context { effort: Effort::Full, ..context }, key.as_deref());
        let Some(ledger) = self.ledger_for(review) else { return };
        let known = ledger.known(write.observed, review.now);
        let revision = Revision::start(review.with(known.report.as_deref()), known.ended);
        ledger.add(write.observed, revision.after_sync(outcome, landing, &known.removals), review.now);
    }

    /// Returns the warning for a person whose change nothing keeps.
    pub(super) fn record_local_update<'a>(
        &self,
        request: &Request<'a>,
        write: Write<'_, 'a>,
        context: Context<'_>,
        outcome: &Outcome<'a>,
    ) -> Option<String> {
        let key = self.baseline_key.current();
        let review = self.review(write, context, key.as_deref());
        let (ledger, user) = (self.ledger_for(review), request.writer().user);
        let is_a_person = !user.starts_with(NOT_A_PERSON) && !guard::is_being_deleted(&write.observed.body);
        if ledger.is_none() && !is_a_person {
            return None;
        }
        let known = ledger.map(|ledger| ledger.known(write.observed, review.now)).unwrap_or_default();
        let revision = Revision::start(review.with(known.report.as_deref()), known.ended);
        let LocalChanges { edits, unkept, forbidden_by } =
            revision.after_local_update(&outcome.result, &report::name(user));
        if matches!(context.effort, Effort::Brief { ran_out } if ran_out.get()) {
            return None;
        }
        ledger.inspect(|ledger| ledger.add(write.observed, edits, review.now));
        let remedy = match write.observed.metadata("namespace") {
            _ if self.audit => "Outside audit mode, a policy or kube-retain hold keeps it",
            "" => "Add a policy, as kube-retain hold is only for objects in a namespace",
            _ => "It would stay under kube-retain hold KIND/NAME --for 1h",
        };
        (is_a_person && !unkept.is_empty()).then(|| report::unkept_warning(&unkept, forbidden_by.as_ref(), remedy))
    }
}
