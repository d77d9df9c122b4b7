//! Whose name an entry has, when writes are refused, pass with no review, meet a stale cache, or go to another replica.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::policy::ReportSpec;
use crate::reports::Review;
use crate::reports::edits::{Edit, Edits};
use crate::reports::listed::value_at;
use crate::reports::revision::Revision;
use crate::reports::sync::Landing;
use crate::retain::review::local_write::review_local_write;
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::tests::member::{Member, THREE_WAYS, Way, config_map};
use crate::retain::tests::{EARLY, object, with_metadata};

const HUBS: &str = "hub";

/// One object and two replicas. A replica sees what the other has done only after `write_reports`.
#[derive(Clone)]
struct Story {
    member: Member,
    versions: Vec<Value>,
    replicas: [Edits; 2],
    written: ReportSpec,
    now: Timestamp,
}

/// How a local write fares.
#[derive(Clone, Copy, Debug, Default)]
struct Fate {
    /// For the review against a stale cache, and for that against the stored object.
    replicas: [usize; 2],
    is_refused: bool,
    /// By how many versions the API server's cache is behind, against which it reviews the write first.
    lag: usize,
}

impl Story {
    fn start(path: &str, way: Way, manifest: &Value) -> Self {
        let mut member = Member::under(path, "IfLocal");
        member.sync(way, manifest);
        let versions = vec![member.stored().clone()];
        Self {
            member,
            versions,
            replicas: Default::default(),
            written: ReportSpec::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn go_back(&mut self, lag: usize) {
        let version = self.versions.len() - 1 - lag;
        self.member.case.observed =
            with_metadata(self.versions[version].clone(), json!({"resourceVersion": version.to_string()}));
    }

    /// Reviews the write that the member's case is about.
    fn review(&mut self, replica: usize, user: Option<&str>) {
        self.now += SignedDuration::from_millis(10);
        let (edits, now, case) = (&mut self.replicas[replica], self.now, &self.member.case);
        let report = &edits.applied_to(&self.written, now);
        let found: Vec<Edit> = case.with_write(|write, context| {
            let review = Review { write, context, report, key: Some(&case.baseline_key), is_on_hold: false, now };
            let ended = edits.ended().filter(|ended| ended.may_return(write.observed, now));
            let revision = Revision::start(review, ended.cloned().collect());
            match user {
                Some(user) => revision.after_local_update(&review_local_write(write, context).result, user).edits,
                None => {
                    revision.after_sync(&review_sync(write, context, SyncOptions::default()), Landing::AsReviewed, &[])
                }
            }
        });
        found.into_iter().for_each(|edit| edits.add(edit, now));
    }

    fn edit(&mut self, user: &'static str, patch: &Value, fate: Fate) {
        for lag in [fate.lag].into_iter().filter(|lag| *lag > 0).chain([0]) {
            self.go_back(lag);
            let result = self.member.edit(user, patch.clone()).result;
            self.go_back(lag);
            self.review(fate.replicas[usize::from(lag == 0)], Some(user));
            self.versions.extend((lag == 0 && !fate.is_refused).then_some(result));
        }
    }

    /// The second replica gets all syncs.
    fn sync(&mut self, way: Way, manifest: &Value) {
        self.go_back(0);
        let result = self.member.sync(way, manifest).result;
        self.go_back(0);
        self.review(1, None);
        self.versions.push(with_metadata(result, json!({"uid": "u"})));
    }

    fn write_reports(&mut self) {
        for replica in [1, 0, 1, 0] {
            let edits = &mut self.replicas[replica];
            self.written = edits.applied_to(&self.written, self.now);
            edits.settle(&edits.clone(), &self.written);
        }
        self.now += SignedDuration::from_mins(1);
    }

    /// Each entry as its stored value and its user, or for an overwritten one, as its path and its user.
    fn listed(&mut self) -> Vec<String> {
        self.write_reports();
        let stored = crate::object::Json::from_value(self.versions.last().unwrap());
        let name = |user: &Option<String>| user.clone().unwrap_or("-".into());
        let value =
            |path: &str| value_at(path, &stored).map_or("none".into(), |value| value.to_string().replace('"', ""));
        let kept = self.written.kept.iter().map(|entry| format!("{} {}", value(&entry.path), name(&entry.user)));
        let overwritten =
            self.written.overwritten.iter().map(|entry| format!("lost {} {}", entry.path, name(&entry.user)));
        let mut all = Vec::from_iter(kept.chain(overwritten));
        all.sort();
        all
    }
}

fn set(key: &str, value: &str) -> Value {
    json!({"data": {key: value}})
}

/// Checks the report after one more review, and then goes on with each write that the next user can make.
fn explore(story: &Story, expected: &[String], users: &[&'static str], max_lag: usize, told: &str) {
    let lags = 0..=max_lag.min(story.versions.len() - 1);
    for lag in lags.clone() {
        let mut end = story.clone();
        end.edit("bystander", &set("z", "1"), Fate { lag, ..Fate::default() });
        assert_eq!(end.listed(), expected, "{told}and a review with the lag {lag}");
    }
    let Some((&user, later)) = users.split_first() else { return };
    for (lag, is_refused) in lags.flat_map(|lag| [(lag, false), (lag, true)]) {
        for value in [["x", "y", "z"][later.len()], HUBS] {
            let (mut next, fate) = (story.clone(), Fate { lag, is_refused, replicas: [0, 0] });
            next.edit(user, &set("a", value), fate);
            if max_lag == 0 {
                next.write_reports();
            }
            let landed = Vec::from_iter((value != HUBS).then(|| format!("{value} {user}")));
            let told = format!("{told}{user} sets {value}: {fate:?}\n");
            explore(&next, if is_refused { expected } else { &landed }, later, max_lag, &told);
        }
    }
}

fn one_key() -> Story {
    Story::start("data.a", Way::Update, &config_map(&format!("a={HUBS} b={HUBS}")))
}

#[test]
fn in_any_order_of_three_writes_an_entry_has_the_user_whose_value_is_stored() {
    explore(&one_key(), &[], &["oncall", "team", "admin"], 2, "");
    explore(&one_key(), &[], &["oncall", "oncall", "team"], 1, "");
    explore(&one_key(), &[], &["oncall", "team", "admin"], 0, "");
}

#[test]
fn the_later_write_counts_whichever_replica_writes_its_report_last() {
    for choices in 0..1 << 7 {
        let (mut story, choice) = (one_key(), |bit: usize| choices >> bit & 1);
        story.edit("oncall", &set("a", "x"), Fate { replicas: [0, choice(0)], ..Fate::default() });
        for (user, value, bit) in [("team", "y", 1), ("admin", "z", 4)] {
            let fate = Fate { replicas: [choice(bit), choice(bit + 1)], lag: choice(bit + 2), is_refused: false };
            story.edit(user, &set("a", value), fate);
        }
        assert_eq!(story.listed(), ["z admin"], "{choices:b}");
    }
}

#[test]
fn any_replica_takes_the_user_of_a_refused_write_away() {
    let (mut story, manifest) = (one_key(), config_map(&format!("a={HUBS} b={HUBS}")));
    story.edit("oncall", &json!({"data": {"a": "x", "b": "x"}}), Fate::default());
    story.edit("team", &json!({"data": {"a": "y", "b": "y"}}), Fate { is_refused: true, ..Fate::default() });
    story.write_reports();
    story.sync(Way::Update, &manifest);
    assert_eq!(story.listed(), ["lost data.b oncall", "x oncall"]);
}

#[test]
fn a_value_that_no_review_saw_has_no_user_unless_a_later_webhook_made_it() {
    // The member's clock moves by a second with each write.
    for (seconds_since_the_review, expected) in [(600, "y -"), (0, "y oncall")] {
        let mut story = one_key();
        story.now = EARLY.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(3 - seconds_since_the_review);
        story.edit("oncall", &set("a", "x"), Fate::default());
        story.write_reports();
        story.go_back(0);
        story.versions.push(story.member.edit("oncall", set("a", "y")).result);
        story.sync(Way::Update, &config_map(&format!("a={HUBS} b={HUBS}")));
        assert_eq!(story.listed(), [expected]);
    }
}

#[test]
fn a_write_that_another_replica_saw_does_not_pass_for_a_later_webhooks() {
    for [first, second] in [[0, 1], [1, 0]] {
        let (mut story, on) = (one_key(), |replica| Fate { replicas: [replica; 2], ..Fate::default() });
        story.now = EARLY.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(3);
        story.edit("oncall", &set("a", "x"), on(first));
        story.edit("team", &set("a", "y"), on(second));
        story.edit("bystander", &set("z", "1"), on(first));
        assert_eq!(story.listed(), ["y team"]);
    }
}

#[test]
fn a_user_stays_with_an_item_that_has_no_key_wherever_it_moves() {
    let rules = |names: &str| json!({"rules": Vec::from_iter(names.split(' ').map(|name| json!({"verbs": [name]})))});
    let role = |names| object("rbac.authorization.k8s.io/v1", "Role", rules(names));
    let both = ["{verbs:[a]} oncall", "{verbs:[b]} team"];
    for way in THREE_WAYS {
        let mut story = Story::start("rules", way, &role("one two"));
        story.edit("oncall", &rules("one two a"), Fate::default());
        story.edit("team", &rules("one two b a"), Fate::default());
        assert_eq!(story.listed(), both, "{way:?}");
        for manifest in ["zero one two", "zero one two", "two"] {
            story.sync(way, &role(manifest));
            assert_eq!(story.listed(), both, "{way:?} {manifest}");
        }
        story.edit("admin", &rules("c two b a"), Fate { is_refused: true, ..Fate::default() });
        story.write_reports();
        story.sync(way, &role("two"));
        assert_eq!(story.listed(), both, "{way:?}");
        story.edit("admin", &rules("two a"), Fate::default());
        assert_eq!(story.listed(), both[..1], "{way:?}");
        story.edit("admin", &rules("two d"), Fate::default());
        assert_eq!(story.listed(), ["{verbs:[d]} admin"], "{way:?}");
    }
}
