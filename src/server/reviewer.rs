//! Answers one review: decode, see who is writing, run the core, report, encode.

use std::cell::Cell;
use std::sync::Arc;

use jiff::Timestamp;

use tokio::sync::mpsc::Sender;

use super::admission::{Answer, Request, RequestKind};
use super::checker::{Checker, Question};
use super::intake::{Refusal, limit_values};
use super::reporting::Reporting;
use super::searches::{Attempt, Verdict};
use crate::cluster::autoscalers::Autoscalers;
use crate::cluster::check::NoVerdict;
use crate::cluster::events::Recorder;
use crate::cluster::reports::ledger::Ledger;
use crate::cluster::stopped_writes::Consequence;
use crate::drift::export::mark;
use crate::drift::stopped::{StoppedFields, stopped_fields};
use crate::object::Object;
use crate::policy::{Hold, HoldStore, PolicyStore, StoppedWrite, WriteOutcome};
use crate::reports::sync::Landing;
use crate::retain::evidence::Context;
use crate::retain::review::creation::review_creation;
use crate::retain::review::hold::{Held, review_under_hold};
use crate::retain::review::local_write::review_local_write;
use crate::retain::review::outcome::Outcome;
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::rule::effort::Effort;
use crate::retain::rule::policy::{Action, Pace, Policies};
use crate::retain::rule::settings::Settings;
use crate::retain::validity::check::Validity;
use crate::retain::write::Write;
use crate::retain::write::marks::KEEP;
use crate::telemetry::metrics::{Metrics, WriterKind};
use crate::tls::KeyStore;

/// A review's size times its users' rules. Up to this, it takes a few milliseconds at worst.
const CHEAP_RULE_BYTES: usize = 128 << 10;
/// The largest review whose objects are brought into Lua where it arrives.
const CHEAP_SCRIPT_BYTES: usize = 32 << 10;

pub struct Reviewer {
    pub settings: Settings,
    /// Report everything, but patch and deny nothing.
    pub audit: bool,
    pub policies: Arc<PolicyStore>,
    pub holds: Arc<HoldStore>,
    pub autoscalers: Arc<Autoscalers>,
    pub baseline_key: Arc<KeyStore>,
    /// These four are `None` without a cluster.
    pub checker: Option<Checker>,
    pub stopped_writes: Option<Sender<Consequence>>,
    pub events: Option<Recorder>,
    pub reports: Option<Arc<Ledger>>,
    pub metrics: Arc<Metrics>,
}

/// How long a review may take, and so whom it may share a thread with.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Cost {
    Cheap,
    CostlyPaths,
    Script,
    SlowScript,
}

pub enum Progress {
    Done(Reviewed),
    /// Nothing was done, because the review costs more than the caller allowed.
    Needs(Cost),
}

pub enum Reviewed {
    Answer(Vec<u8>),
    /// Nothing was done, because the API server has to check the merge first.
    Ask(Box<Question>),
}

impl Reviewer {
    /// `verdict` is the API server's, if an earlier call asked for one.
    pub fn mutate(&self, body: &[u8], allowed: Cost, verdict: Option<&Verdict>) -> Result<Progress, Refusal> {
        limit_values(body)?;
        let request = Request::decode(body).map_err(Refusal::Malformed)?;
        let policies = self.policies.current();
        let ran_out = &Cell::new(false);
        let baseline_key = (request.kind() == "Secret").then(|| self.baseline_key.current()).flatten();
        let reporting = Reporting {
            request: &request,
            audit: self.audit,
            syncers: &self.settings.syncers,
            metrics: &self.metrics,
            events: self.events.as_ref(),
        };
        let done = |answer| {
            request.encode(answer).map(|bytes| Progress::Done(Reviewed::Answer(bytes))).map_err(|_| Refusal::Crashed)
        };

        let (write, side) = match request.classify(&self.settings.syncers) {
            RequestKind::Other { side, .. } => return done(reporting.untouched(side)),
            RequestKind::Check(write) => return done(reporting.own_check(write)),
            RequestKind::Deletion(object) => return done(self.deletion(&reporting, object)),
            RequestKind::LocalUpdate(write) => (write, WriterKind::Local),
            RequestKind::Creation(write) | RequestKind::Update(write) => (write, WriterKind::Syncer),
        };
        if side == WriterKind::Syncer
            && !self.audit
            && let Err(misfit) = mark::check(write.desired)
        {
            return done(reporting.refusal(&misfit, write.subject()));
        }
        let context = Context {
            effort: if allowed == Cost::Cheap { Effort::Brief { ran_out } } else { Effort::Full },
            autoscaler: self.autoscalers.of(write.subject()),
            baseline_key: baseline_key.as_deref(),
            ..Context::new(&self.settings, &policies)
        };
        let checked = verdict.and_then(|verdict| verdict.as_ref().ok());
        let is_a_sync = side == WriterKind::Syncer && !write.is_creation();
        let cost = cost_of(write, is_a_sync, &policies, body.len(), allowed);
        if cost > allowed {
            return Ok(Progress::Needs(cost));
        }
        let mut outcome = match side {
            WriterKind::Local => review_local_write(write, context),
            WriterKind::Syncer if is_a_sync => review_sync(write, context, SyncOptions { checked, previous: None }),
            WriterKind::Syncer => review_creation(write, context),
        };
        let is_local = side == WriterKind::Local && !ran_out.get();
        let warning = is_local.then(|| self.record_local_update(&request, write, context, &outcome)).flatten();
        if ran_out.get() {
            return Ok(Progress::Needs(Cost::CostlyPaths));
        }
        if !is_a_sync {
            let mut answer = reporting.baseline_only(side, &outcome);
            answer.warnings.extend(warning);
            return done(answer);
        }
        if let Some(answer) = self.under_a_hold(&reporting, write, context, &outcome) {
            return done(answer);
        }
        let is_cached = write.is_dry_run && self.settings.syncers.caches_diffs(write.field_manager);
        if let Some(moving) = self.policies.moving(&policies, write).filter(|_| !self.audit && !is_cached) {
            return done(reporting.refusal(&moving, write.observed));
        }

        let validity = std::mem::replace(&mut outcome.validity, Validity::NeedsNoCheck);
        let answer = match (validity, verdict) {
            _ if self.audit || write.is_outdated() => reporting.review(write, &outcome, None),
            (Validity::ToCheck(check), None) if let Some(path) = request.path_of(write.observed) => {
                let attempt = Attempt::new(&check, write.is_dry_run, write.observed.metadata("resourceVersion"));
                return Ok(Progress::Done(Reviewed::Ask(Box::new(Question { check: *check, path, attempt }))));
            }
            (Validity::ToCheck(check), Some(&Err(why))) if why != NoVerdict::NoRight => {
                reporting.no_verdict(&check, why, write.observed)
            }
            (Validity::ToCheck(_) | Validity::Unchecked, _) => reporting.unchecked_review(write, &outcome),
            (Validity::NeedsNoCheck, _) => reporting.review(write, &outcome, checked),
        };
        if answer.denial.is_none() {
            let landing = if self.audit { Landing::AsWritten } else { Landing::AsReviewed };
            self.record_sync(write, context, &outcome, landing);
        }
        // Argo CD caches a failed dry run as "no difference". Unchanged, it shows one, and the sync then shows the
        // denial.
        done(if is_cached { Answer { denial: None, ..answer } } else { answer })
    }

    /// A hold comes before whatever the rules made of an update. A dry run gets the answer that it would get with no
    /// hold, or the syncer would see no difference and never write again.
    fn under_a_hold<'a>(
        &self,
        reporting: &Reporting<'_, 'a>,
        write: Write<'_, 'a>,
        context: Context<'_>,
        outcome: &Outcome<'a>,
    ) -> Option<Answer> {
        let hold = self.holds.on(write.observed, Timestamp::now()).filter(|_| !write.is_dry_run)?;
        let held = review_under_hold(write, reporting.request.writer(), &self.settings, outcome);
        if let Some(difference) = stopped_fields(write, context).filter(|_| !self.audit) {
            let is_stopped = matches!(held, Held::Stopped(_));
            self.note(
                &hold,
                if is_stopped { WriteOutcome::UpdateStopped } else { WriteOutcome::ChangedNothing },
                difference,
            );
        }
        match held {
            Held::Stopped(_) if self.audit => self.record_sync(write, context, outcome, Landing::AsWritten),
            Held::Stopped(_) | Held::NoOp(_) if !self.audit => {
                self.record_sync(write, context, outcome, Landing::Nothing)
            }
            Held::Stopped(_) | Held::NoOp(_) | Held::Harmless => {}
        }
        Some(match held {
            Held::Harmless => return None,
            Held::NoOp(_) if self.audit => return None,
            Held::NoOp(no_op) => reporting.baseline_only(WriterKind::Syncer, &no_op),
            Held::Stopped(_) if self.audit => reporting.hold_in_audit_mode(&hold, write, outcome),
            Held::Stopped(stopped) => {
                if let Some((raise, object)) = stopped.raise.zip(reporting.request.path_of(write.observed)) {
                    self.queue(Consequence::Scale { object, raise });
                }
                reporting.hold(&hold, write.observed, stopped.frozen.as_ref().map(|frozen| &frozen.patch[..]))
            }
        })
    }

    fn deletion<'a>(&self, reporting: &Reporting<'_, 'a>, object: &Object<'a>) -> Answer {
        let Some(hold) = self.holds.on(object, Timestamp::now()).filter(|_| !reporting.request.is_dry_run()) else {
            return reporting.untouched(WriterKind::Syncer);
        };
        if !self.audit {
            self.note(&hold, WriteOutcome::DeletionStopped, StoppedFields { fields: Vec::new(), truncated: true });
        }
        reporting.held_deletion(&hold, object)
    }

    /// In the hold's status, unless that says so already.
    fn note(&self, hold: &Arc<Hold>, outcome: WriteOutcome, difference: StoppedFields) {
        if hold.stopped.as_ref().is_none_or(|known| known.outcome != outcome || known.difference != difference) {
            let stopped = StoppedWrite { since: format!("{:.0}", Timestamp::now()), outcome, difference };
            self.queue(Consequence::Status { hold: hold.clone(), stopped });
        }
    }

    fn queue(&self, consequence: Consequence) {
        if let Some(queue) = &self.stopped_writes {
            let _ = queue.try_send(consequence);
        }
    }
}

fn cost_of(write: Write<'_, '_>, runs_scripts: bool, policies: &Policies, bytes: usize, allowed: Cost) -> Cost {
    let annotations =
        [write.desired, write.observed].map(|object| object.annotation(KEEP).map_or(0, |text| text.lines().count()));
    let mut rules = annotations.into_iter().max().unwrap_or(0);
    let mut slowest = None;
    for policy in policies.for_write(write) {
        if let Action::Retain { rules: own, script } = &policy.action {
            rules += own.len();
            slowest = slowest.max(script.as_ref().filter(|_| runs_scripts).map(|script| script.pace()));
        }
    }
    let has_cheap_paths = bytes.saturating_mul(rules) <= CHEAP_RULE_BYTES;
    match slowest {
        Some(Pace::Slow) => Cost::SlowScript,
        Some(Pace::Quick) if allowed == Cost::Cheap && has_cheap_paths && bytes <= CHEAP_SCRIPT_BYTES => Cost::Cheap,
        Some(Pace::Quick | Pace::Usual) => Cost::Script,
        None if has_cheap_paths => Cost::Cheap,
        None => Cost::CostlyPaths,
    }
}
