//! Turns what a review found into its answer, and tells the log, the metrics and Events the same.

use super::admission::{Answer, Denial, Request};
use crate::cluster::check::NoVerdict;
use crate::cluster::events::Recorder;
use crate::object::{Change, FieldPath, Json, Object, Operation, RESOURCE_VERSION, patch_text};
use crate::policy::Hold;
use crate::retain::merge::draft::Kept;
use crate::retain::ownership::Facts;
use crate::retain::plan::problems::Failure;
use crate::retain::review::outcome::Outcome;
use crate::retain::rule::{Builtin, RuleId};
use crate::retain::validity::check::{Check, Checked};
use crate::retain::write::Write;
use crate::retain::write::syncers::Syncers;
use crate::telemetry::event::ObjectEvent;
use crate::telemetry::metrics::{Metrics, ReviewOutcome, WriterKind};
use crate::telemetry::report::{self, Report};

/// Never 409 or 422. Flux takes both for an immutable field, and with `spec.force` deletes the object.
const FORBIDDEN: u16 = 403;
const INCONCLUSIVE: &str =
    "the merge is not checked, since admission refuses kube-retain's dry run of the stored object too";

pub struct Reporting<'r, 'a> {
    pub audit: bool,
    pub syncers: &'r Syncers,
    pub metrics: &'r Metrics,
    pub events: Option<&'r Recorder>,
    pub request: &'r Request<'a>,
}

/// How kept fields are told of.
struct Wording {
    verb: &'static str,
    /// The keys of the audit annotations.
    rules_key: &'static str,
    paths_key: &'static str,
}

const ENFORCED: Wording = Wording { verb: "kept", rules_key: "rules", paths_key: "paths" };
const AUDITED: Wording =
    Wording { verb: "in audit mode would have kept", rules_key: "audit-rules", paths_key: "audit-paths" };

impl<'a> Reporting<'_, 'a> {
    pub fn untouched(&self, side: WriterKind) -> Answer {
        self.count(side, ReviewOutcome::Unchanged);
        Answer::default()
    }

    /// Gives our own dry run the stored `resourceVersion`. A custom resource cannot be updated without it, the replicas
    /// may not read it, and each status write changes it.
    pub fn own_check(&self, Write { desired, observed, .. }: Write<'_, 'a>) -> Answer {
        let stored =
            observed.body.at(RESOURCE_VERSION).filter(|&stored| desired.body.at(RESOURCE_VERSION) != Some(stored));
        let change = |stored: &Json<'a>| Change {
            path: FieldPath::of(RESOURCE_VERSION),
            operation: Operation::Add(stored.clone()),
            was: None,
        };
        Answer {
            patch: stored.and_then(|stored| patch_text(&[change(stored)]).ok()),
            ..self.untouched(WriterKind::Local)
        }
    }

    /// For a write in which only the baseline is looked after.
    pub fn baseline_only(&self, side: WriterKind, outcome: &Outcome<'a>) -> Answer {
        let answer = self.with_warnings_and_patch(outcome);
        self.count(side, if answer.patch.is_some() { ReviewOutcome::Patched } else { ReviewOutcome::Unchanged });
        answer
    }

    pub fn review(&self, write: Write<'_, 'a>, outcome: &Outcome<'a>, checked: Option<&Checked>) -> Answer {
        checked.into_iter().for_each(|checked| self.count_check(checked));
        let mut answer = self.with_warnings_and_patch(outcome);
        for failure in &outcome.failures {
            self.tell_failure(failure, write.observed, &mut answer);
        }
        if let Some(Checked::Inconclusive(_)) = checked {
            tracing::warn!(object = report::object_name(write.observed), "{INCONCLUSIVE}");
            answer.warnings.push(report::warning(INCONCLUSIVE));
        }
        if answer.denial.is_some() {
            self.count(WriterKind::Syncer, ReviewOutcome::Denied);
            return Answer { patch: None, ..answer };
        }

        let (enforced, not_enforced): (&[_], &[_]) =
            if self.audit { (&[], &outcome.kept) } else { (&outcome.kept, &[]) };
        if let Some(report) = Report::of(enforced.iter()) {
            self.tell_kept(&report, &ENFORCED, write.observed, &mut answer);
        }
        let audited = Report::of(not_enforced.iter().chain(&outcome.audited));
        if let Some(report) = &audited {
            self.tell_kept(report, &AUDITED, write.observed, &mut answer);
        }

        // A baseline that moves is no news beside what a policy would have done.
        let would_act = enforced.is_empty() && (audited.is_some() || outcome.denial().is_some());
        let verdict = if answer.patch.is_some() { ReviewOutcome::Patched } else { ReviewOutcome::Unchanged };
        self.count(WriterKind::Syncer, if would_act { ReviewOutcome::Audited } else { verdict });
        for kept in outcome.kept.iter().chain(&outcome.audited) {
            self.metrics.count_retained(self.request.kind(), kept.rule.name(), kept.reason());
        }
        if !self.request.is_dry_run() {
            self.record(write.observed, enforced, outcome);
        }
        answer
    }

    /// For a merge that needs a check which the webhook may not make.
    pub fn unchecked_review(&self, write: Write<'_, 'a>, outcome: &Outcome<'a>) -> Answer {
        self.metrics.count_check(self.request.kind(), "no_right");
        self.review(write, outcome, None)
    }

    fn count_check(&self, checked: &Checked) {
        let outcome = match checked {
            Checked::Valid => "valid",
            Checked::GiveWay(_) => "gave_way",
            Checked::ManifestRefused => "manifest_refused",
            Checked::Inconclusive(_) => "inconclusive",
        };
        self.metrics.count_check(self.request.kind(), outcome);
    }

    /// To let the merge through could block a release for good, and to drop the kept values would lose them.
    pub fn no_verdict(&self, check: &Check, why: NoVerdict, object: &Object<'_>) -> Answer {
        self.metrics.count_check(self.request.kind(), "no_verdict");
        self.count(WriterKind::Syncer, ReviewOutcome::Denied);
        let cause = match why {
            NoVerdict::Conflict => "the object changed while the API server was asked",
            NoVerdict::OutOfTime | NoVerdict::NoRight | NoVerdict::NoImpersonation => "the API server has not said yet",
        };
        tracing::warn!(object = report::object_name(object), writer = self.writer(), "no verdict on a merge: {cause}");
        let paths = check.paths.join(", ");
        let denial = format!(
            "kube-retain: {cause} whether this write is valid with the local values. Try again, or hand them back with \
             kube-retain release: {paths}"
        );
        Answer { denial: Some(Denial::new(FORBIDDEN, denial)), ..Answer::default() }
    }

    /// For a syncer's write that is refused before any rule has a say.
    pub fn refusal(&self, why: &impl std::fmt::Display, object: &Object<'_>) -> Answer {
        self.count(WriterKind::Syncer, ReviewOutcome::Denied);
        tracing::info!(object = report::object_name(object), writer = self.writer(), "refused: {why}");
        Answer { denial: Some(Denial::new(FORBIDDEN, format_args!("kube-retain: {why}"))), ..Answer::default() }
    }

    pub fn held_deletion(&self, hold: &Hold, object: &Object<'_>) -> Answer {
        if !self.audit {
            return self.hold(hold, object, None);
        }
        self.count(WriterKind::Syncer, ReviewOutcome::Audited);
        Answer {
            warnings: vec![report::warning(format_args!("outside audit mode this would be {hold}"))],
            ..Answer::default()
        }
    }

    /// For a write that a hold refuses, or turns into a no-op by `patch`.
    pub fn hold(&self, hold: &Hold, object: &Object<'_>, patch: Option<&[Change<'a>]>) -> Answer {
        let object = report::object_name(object);
        let writer = self.writer();
        tracing::info!(object, writer, hold = hold.name, "held");
        let patch = patch.and_then(|patch| patch_text(patch).ok());
        self.count(WriterKind::Syncer, if patch.is_some() { ReviewOutcome::Patched } else { ReviewOutcome::Denied });
        let answer = Answer { annotations: [("hold", hold.name.clone())].into(), ..Answer::default() };
        match patch {
            Some(_) => Answer {
                patch,
                warnings: vec![report::warning(format_args!("nothing changes, since this is {hold}"))],
                ..answer
            },
            None => Answer {
                denial: Some(Denial::new(FORBIDDEN, format_args!("kube-retain: {object} is {hold}"))),
                ..answer
            },
        }
    }

    pub fn hold_in_audit_mode(&self, hold: &Hold, write: Write<'_, 'a>, outcome: &Outcome<'a>) -> Answer {
        let mut answer = self.review(write, outcome, None);
        answer.warnings.push(report::warning(format_args!("outside audit mode this would be {hold}")));
        answer
    }

    fn with_warnings_and_patch(&self, outcome: &Outcome<'a>) -> Answer {
        let mut answer =
            Answer { warnings: outcome.warnings.iter().map(report::warning).collect(), ..Answer::default() };
        if !self.audit && !outcome.patch.is_empty() {
            answer.patch = patch_text(&outcome.patch).ok();
        }
        answer
    }

    fn tell_failure(&self, failure: &Failure, object: &Object<'_>, answer: &mut Answer) {
        let denied = failure.denies && !self.audit;
        self.metrics.count_policy_error(&failure.policy);
        let object = report::object_name(object);
        let policy = &failure.policy;
        let line = failure.error.line;
        tracing::warn!(object, policy, line, denied, "a policy failed; the writer is told why");
        if denied {
            answer.denial = Some(Denial::new(FORBIDDEN, format_args!("kube-retain: {failure}")));
        } else if failure.denies {
            answer.warnings.push(report::warning(format_args!("outside audit mode this is denied by {failure}")));
        } else {
            answer.warnings.push(report::warning(format_args!("skipped {failure}")));
        }
    }

    /// Says the same in the log, the audit annotations and a warning.
    fn tell_kept(&self, report: &Report<'_>, wording: &Wording, object: &Object<'_>, answer: &mut Answer) {
        let object = report::object_name(object);
        let writer = self.writer();
        let rules = report.rules();
        let paths = report.paths();
        tracing::info!(object, writer, rules, paths, dry_run = self.dry_run(), "{}", wording.verb);
        answer.warnings.insert(0, report.warning(wording.verb));
        answer.annotations.extend([
            ("object", object),
            ("writer", writer),
            (wording.rules_key, rules),
            (wording.paths_key, paths),
        ]);
    }

    /// Counts and Events for what really happens to the object.
    fn record(&self, object: &Object<'a>, kept: &[Kept<'a>], outcome: &Outcome<'a>) {
        let metrics = self.metrics;
        let kind = self.request.kind();
        if !outcome.reverted.is_empty() {
            metrics.count_reverted(kind, outcome.reverted.len());
        }
        for held_back in kept.iter().filter(|kept| kept.is_held_back()) {
            metrics.count_held_back(kind, held_back.rule.name());
        }
        let Some(events) = self.events else { return };

        // The API server reviews a write anew whenever the object's status has changed under it.
        let version = object
            .body
            .at(&["metadata", "generation"])
            .map_or(object.metadata("resourceVersion").into(), ToString::to_string);
        let facts = Facts::of_stored(object, self.syncers);
        let managers_of = |kept: &[&Kept<'a>]| -> Vec<_> {
            kept.iter().take(Recorder::FIELDS_PER_WRITE).map(|kept| Some(facts.author(&kept.path)?.manager)).collect()
        };
        let news = kept.iter().filter(|kept| kept.rule != RuleId::Builtin(Builtin::Revision));
        let (held_back, routine): (Vec<_>, Vec<_>) = news.partition(|kept| kept.is_held_back());
        if let Some(report) = Report::of(routine.iter().copied()) {
            events.offer(object, ObjectEvent::retained(self.writer(), &report, managers_of(&routine)), "");
        }
        for (kept, manager) in held_back.iter().zip(managers_of(&held_back)) {
            events.offer(object, ObjectEvent::held_back(self.writer(), kept, manager), &version);
        }
        for reverted in outcome.reverted.iter().take(Recorder::FIELDS_PER_WRITE) {
            // A label does not move the generation, so the time of the local edit counts too.
            let occasion = format!("{version} {:?}", reverted.since);
            events.offer(object, ObjectEvent::reverted(self.writer(), reverted), &occasion);
        }
    }

    fn count(&self, side: WriterKind, verdict: ReviewOutcome) {
        self.metrics.count_review(self.request.kind(), side, verdict);
    }

    fn writer(&self) -> String {
        report::name(self.request.writer().user)
    }

    /// The log leaves the field out for a real write.
    fn dry_run(&self) -> Option<bool> {
        self.request.is_dry_run().then_some(true)
    }
}
