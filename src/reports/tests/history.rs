//! Every order in which three writes to one field can land, be refused, or first meet the API server's stale cache.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::policy::ReportSpec;
use crate::reports::Review;
use crate::reports::edits::{Edit, Edits};
use crate::reports::history::{remember, restore};
use crate::reports::local::after_local_update;
use crate::retain::review::local_write::review_local_write;
use crate::retain::tests::member::{Member, Way, config_map};
use crate::retain::tests::with_metadata;

const HUBS: &str = "hub";

#[derive(Clone, Copy, Debug)]
struct Step {
    user: &'static str,
    key: &'static str,
    value: &'static str,
    is_refused: bool,
    /// By how many versions the cache is behind.
    lag: usize,
}

#[derive(Clone)]
struct Story {
    member: Member,
    versions: Vec<Value>,
    edits: Edits,
    written: ReportSpec,
    now: Timestamp,
    steps: Vec<Step>,
}

impl Story {
    fn start() -> Self {
        let mut member = Member::under("data.a", "IfLocal");
        member.sync(Way::Update, &config_map(&format!("a={HUBS}")));
        let (versions, now) = (vec![member.stored().clone()], Timestamp::UNIX_EPOCH);
        Self { member, versions, edits: Edits::default(), written: ReportSpec::default(), now, steps: Vec::new() }
    }

    fn report(&self) -> ReportSpec {
        self.edits.applied_to(&self.written, self.now)
    }

    /// Returns the object that the write would store.
    fn review(&mut self, Step { user, key, value, .. }: Step, version: usize) -> Value {
        let observed = with_metadata(self.versions[version].clone(), json!({"resourceVersion": version.to_string()}));
        self.member.case.observed = observed.clone();
        let result = self.member.edit(user, json!({"data": {key: value}})).result;
        self.member.case.observed = observed;
        self.member.case.clone().with_write(|write, context| {
            let (report, now) = (self.report(), self.now);
            let review = Review { write, context, report: &report, is_on_hold: false, now };
            let current = self.edits.histories().filter(|history| history.is_current(write.observed, now));
            let histories = Vec::from_iter(current.cloned());
            self.add(restore(review, &histories));
            let (report, landing) = (self.report(), review_local_write(write, context).result);
            let review = review.with(Some(&report));
            let edits = after_local_update(review, &landing, user).edits;
            self.add([edits.clone(), remember(review, &histories, &edits, &landing)].concat());
        });
        result
    }

    fn add(&mut self, edits: Vec<Edit>) {
        edits.into_iter().for_each(|edit| self.edits.add(edit, self.now));
    }

    fn then(&self, step: Step, pause: SignedDuration) -> Self {
        let (mut next, newest) = (self.clone(), self.versions.len() - 1);
        next.steps.push(step);
        next.now += pause;
        if pause.as_secs() > 0 {
            next.written = next.report();
            next.edits.settle(&self.edits, &next.written);
        }
        if step.lag > 0 {
            next.review(step, newest - step.lag);
        }
        let result = next.review(step, newest);
        next.versions.extend((!step.is_refused).then_some(result));
        next
    }

    /// Checks the report after one more review, and then goes on with each write that the next user can make.
    fn explore(&self, users: &[&'static str], pause: SignedDuration, max_lag: usize) {
        let lags = 0..=max_lag.min(self.versions.len() - 1);
        let author = self.steps.iter().rfind(|step| !step.is_refused).filter(|step| step.value != HUBS);
        for lag in lags.clone() {
            let end = self.then(Step { user: "bystander", key: "z", value: "1", is_refused: false, lag }, pause);
            let listed = Vec::from_iter(end.report().kept.into_iter().map(|entry| entry.user));
            assert_eq!(listed, Vec::from_iter(author.map(|step| Some(step.user.to_owned()))), "{:#?}", end.steps);
        }
        let Some((&user, later)) = users.split_first() else { return };
        for lag in lags {
            // Each write has a value of its own, unless it goes back to the hub's.
            for value in [["x", "y", "z"][later.len()], HUBS] {
                for is_refused in [false, true] {
                    self.then(Step { user, key: "a", value, is_refused, lag }, pause).explore(later, pause, max_lag);
                }
            }
        }
    }
}

#[test]
fn an_entry_has_the_user_whose_value_is_stored() {
    for users in [["oncall", "team", "admin"], ["oncall", "oncall", "team"]] {
        Story::start().explore(&users, SignedDuration::from_millis(10), 2);
        Story::start().explore(&users, SignedDuration::from_mins(1), 0);
    }
}
