//! Answers one review: decode, see who is writing, run the core, report, encode.

use std::sync::Arc;

use jiff::Timestamp;

use super::admission::{Answer, Matter, Request};
use super::intake::Refusal;
use super::reporting::Reporting;
use crate::cluster::autoscalers::Autoscalers;
use crate::cluster::events::Recorder;
use crate::policy::{HoldStore, PolicyStore};
use crate::retain::annotations::KEEP;
use crate::retain::{self, Action, Effort, Held, Policies, Settings, Write};
use crate::telemetry::metrics::{Metrics, Side, Verdict};

/// A review's size times its users' rules. Up to this, it takes a few milliseconds at worst.
const CHEAP_RULE_BYTES: usize = 128 << 10;

pub struct Reviewer {
    pub settings: Settings,
    /// Report everything, but patch and deny nothing.
    pub audit: bool,
    pub policies: Arc<PolicyStore>,
    pub holds: Arc<HoldStore>,
    pub autoscalers: Arc<Autoscalers>,
    pub events: Option<Recorder>,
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
    Answered(Vec<u8>),
    /// Nothing was done, because the review costs more than the caller allowed.
    Needs(Cost),
}

impl Reviewer {
    pub fn mutate(&self, body: &[u8], allowed: Cost) -> Result<Progress, Refusal> {
        let request = Request::decode(body).map_err(Refusal::Malformed)?;
        let policies = self.policies.current();
        let effort = if allowed == Cost::Cheap { Effort::brief() } else { Effort::full() };
        let reporting = Reporting {
            request: &request,
            audit: self.audit,
            syncers: &self.settings.syncers,
            metrics: &self.metrics,
            events: self.events.as_ref(),
        };

        let answer = match request.matter(&self.settings.syncers) {
            Matter::Other { side, .. } => reporting.untouched(side),
            Matter::LocalUpdate(write) => {
                reporting.upkeep(Side::Local, &retain::after_local_write(write, &self.settings))
            }
            Matter::Creation(write) | Matter::Update(write) => {
                let write = Write { autoscaler: self.autoscalers.of(write.subject()), ..write };
                let cost = cost_of(write, &policies, body.len());
                if cost > allowed {
                    return Ok(Progress::Needs(cost));
                }
                let review = if write.is_creation() { retain::on_creation } else { retain::review_with };
                let outcome = review(write, &self.settings, &policies, &effort);
                if allowed == Cost::Cheap && effort.was_too_little() {
                    return Ok(Progress::Needs(Cost::CostlyPaths));
                }
                if write.is_creation() {
                    reporting.upkeep(Side::Syncer, &outcome)
                } else {
                    self.answer(&reporting, write, &outcome)
                }
            }
        };
        request.encode(answer).map(Progress::Answered).map_err(|_| Refusal::Crashed)
    }

    /// A hold comes before whatever the rules made of an update.
    fn answer<'a>(&self, reporting: &Reporting<'_, 'a>, write: Write<'_, 'a>, outcome: &retain::Outcome<'a>) -> Answer {
        let Some(hold) = self.holds.on(write.observed, Timestamp::now()) else {
            return reporting.review(write, outcome);
        };
        match retain::hold(write, reporting.request.writer(), outcome) {
            Held::Harmless => reporting.review(write, outcome),
            _ if self.audit => reporting.hold_in_audit_mode(&hold, write, outcome),
            Held::Refused => reporting.hold(&hold, write, Verdict::Denied, &[]),
            Held::Frozen(frozen) => reporting.hold(&hold, write, Verdict::Patched, &frozen.patch),
        }
    }
}

fn cost_of(write: Write<'_, '_>, policies: &Policies, bytes: usize) -> Cost {
    let annotations =
        [write.desired, write.observed].map(|object| object.annotation(KEEP).map_or(0, |text| text.lines().count()));
    let mut rules = annotations.into_iter().max().unwrap_or(0);
    let mut cost = Cost::Cheap;
    for policy in policies.for_write(write) {
        if let Action::Retain { rules: own, .. } = &policy.action {
            rules += own.len();
        }
        match policy.script().filter(|_| !write.is_creation()) {
            Some(script) if script.is_slow() => return Cost::SlowScript,
            Some(_) => cost = Cost::Script,
            None => {}
        }
    }
    if cost == Cost::Cheap && bytes.saturating_mul(rules) > CHEAP_RULE_BYTES { Cost::CostlyPaths } else { cost }
}
