//! One Deployment in the storm, and the model of what it must look like.

use std::collections::HashSet;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const HOLD_REASON: &str = "storm drill";

pub fn rules() -> Value {
    json!([
        {"path": "spec.template.spec.containers[*].resources", "keep": "IfLocal"},
        {"path": "spec.template.spec.containers[*].env", "keep": "UntilHubChanges"},
    ])
}

/// The fields of the pod template that the storm changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    /// No rule keeps it.
    image: Value,
    /// Kept by `restart-stamps`.
    stamp: Value,
    /// Kept `IfLocal`.
    cpu: Value,
    /// Kept `UntilHubChanges`.
    variable: Value,
}

impl Template {
    pub fn of(workload: &Value) -> Self {
        let container = &workload["spec"]["template"]["spec"]["containers"][0];
        Self {
            image: container["image"].clone(),
            stamp: stamp_of(workload).clone(),
            cpu: container["resources"]["requests"]["cpu"].clone(),
            variable: container["env"][0]["value"].clone(),
        }
    }

    fn pod(&self) -> Value {
        let env = json!([{"name": "MODE", "value": self.variable}]);
        let resources = json!({"requests": {"cpu": self.cpu}});
        json!({"containers": [{"name": "app", "image": self.image, "env": env, "resources": resources}]})
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    None,
    InForce,
    /// Deleted, which a replica may not have heard yet.
    Ending,
}

#[derive(Default)]
pub struct Tally {
    pub retries: usize,
    pub stopped_by_holds: usize,
    /// Syncs after which a field under the policy had to differ from the hub's.
    pub kept_by_policy: usize,
}

pub struct Workload {
    pub name: String,
    pub namespace: String,
    style: Style,
    rng: Rng,
    hold: Hold,
    /// What the hub says now.
    hub: Template,
    /// What it said in the last sync that landed.
    synced: Template,
    /// What the member must have.
    pub expected: Template,
    replicas: usize,
    /// Each template that someone asked for. Any other is a rollout too many.
    pub wanted: HashSet<Template>,
    pub tally: Tally,
}

impl Workload {
    pub fn create(api: &Api, namespace: &str, number: usize) -> Self {
        let first =
            Template { image: "app:1".into(), stamp: Value::Null, cpu: "100m".into(), variable: "first".into() };
        let workload = Self {
            name: format!("web-{number}"),
            namespace: namespace.into(),
            style: Style::ALL[number % Style::ALL.len()],
            rng: Rng::with_seed(number as u64),
            hold: Hold::None,
            hub: first.clone(),
            synced: first.clone(),
            expected: first.clone(),
            replicas: 2,
            wanted: [first].into(),
            tally: Tally::default(),
        };
        workload.style.sync(api, &workload.manifest(0)).unwrap().json();
        workload
    }

    pub fn place_hold(&mut self, api: &Api) {
        let until = format!("{:.0}", Timestamp::now() + SignedDuration::from_hours(23));
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name});
        let spec = json!({"target": target, "until": until, "reason": HOLD_REASON});
        api.create(&merged(self.hold_resource(), json!({"spec": spec})));
        self.hold = Hold::InForce;
    }

    pub fn end_any_hold(&mut self, api: &Api) {
        if self.hold == Hold::InForce {
            let path = path_of(&self.hold_resource());
            self.retry(|| api.send("DELETE", &path, &json!({})), |reply| matches!(reply.status, 200 | 404));
            self.hold = Hold::Ending;
        }
    }

    /// Perhaps a change here, perhaps one on the hub, and a sync. Rounds count from 1.
    pub fn play(&mut self, api: &Api, round: usize) {
        self.change_here(api, round);
        self.change_on_the_hub(round);
        if self.hold == Hold::InForce {
            self.sync_against_the_hold(api, round);
        } else {
            self.sync(api, round);
        }
    }

    fn change_here(&mut self, api: &Api, round: usize) {
        match self.rng.u8(0..8) {
            0 => self.expected.stamp = format!("2026-03-01T02:00:{round:02}Z").into(),
            1 => self.expected.cpu = format!("{}m", 700 + round).into(),
            2 => self.expected.variable = format!("local-{round}").into(),
            3 | 4 => self.replicas = round + 2,
            _ => return,
        }
        let mut patch = with_pod(json!({"spec": {"replicas": self.replicas}}), self.expected.pod());
        if let Some(stamp) = self.expected.stamp.as_str() {
            patch = merged(patch, restart_patch(stamp));
        }
        let path = path_of(&self.manifest(round));
        let patch_type = "application/strategic-merge-patch+json";
        self.retry(|| api.send_typed("PATCH", &path, patch_type, &patch), |reply| reply.status == 200);
        self.wanted.insert(self.expected.clone());
    }

    fn change_on_the_hub(&mut self, round: usize) {
        match self.rng.u8(0..8) {
            0 => self.hub.image = format!("app:{}", round + 1).into(),
            1 => self.hub.cpu = format!("{}m", 100 + round).into(),
            2 => self.hub.variable = format!("hub-{round}").into(),
            // It catches up, which hands the field back to it.
            3 => self.hub.cpu = self.expected.cpu.clone(),
            _ => {}
        }
    }

    fn sync(&mut self, api: &Api, round: usize) {
        let style = self.style;
        let manifest = self.manifest(round);
        let may_be_held = self.hold == Hold::Ending;
        let is_done = |reply: &Reply| reply.status == 200 && !(may_be_held && names_the_hold(reply));
        let live = self.retry(|| style.sync(api, &manifest), is_done).json();

        self.expected.image = self.hub.image.clone();
        if self.expected.cpu == self.synced.cpu {
            self.expected.cpu = self.hub.cpu.clone();
        }
        if self.hub.variable != self.synced.variable {
            self.expected.variable = self.hub.variable.clone();
        }
        self.synced = self.hub.clone();
        self.wanted.insert(self.expected.clone());
        if self.expected.cpu != self.hub.cpu || self.expected.variable != self.hub.variable {
            self.tally.kept_by_policy += 1;
        }

        self.assert_as_expected(&live, round);
        assert_eq!(live["spec"]["minReadySeconds"], round, "a change to {} was swallowed", self.name);
    }

    fn sync_against_the_hold(&mut self, api: &Api, round: usize) {
        let style = self.style;
        let manifest = self.manifest(round);
        let reply = self.retry(|| style.sync(api, &manifest), |reply| reply.status == 200 || names_the_hold(reply));
        assert!(names_the_hold(&reply), "a write got past the hold on {}", self.name);
        assert_eq!(reply.status != 200, style == Style::Update, "of these syncers, only Karmada is refused");
        self.tally.stopped_by_holds += 1;

        let live =
            self.retry(|| api.send("GET", &path_of(&manifest), &Value::Null), |reply| reply.status == 200).json();
        self.assert_as_expected(&live, round);
        assert_eq!(live["spec"]["minReadySeconds"], Value::Null, "{} changed under its hold", self.name);
    }

    #[track_caller]
    fn assert_as_expected(&self, live: &Value, round: usize) {
        let context = format!("{} in round {round}, under {:?}; the hub has {:?}", self.name, self.style, self.hub);
        assert_eq!(Template::of(live), self.expected, "{context}");
        assert_eq!(live["spec"]["replicas"], self.replicas, "{context}");
    }

    /// An outage or a conflict may fail a request. Nothing may make it invalid.
    fn retry(&mut self, send: impl Fn() -> Result<Reply, ureq::Error>, is_done: impl Fn(&Reply) -> bool) -> Reply {
        wait_for(&format!("a request about {}", self.name), || {
            let reply = send().ok().inspect(|reply| assert_ne!(reply.status, 422, "{}", reply.body)).filter(&is_done);
            self.tally.retries += usize::from(reply.is_none());
            reply
        })
    }

    /// `minReadySeconds` gives each sync a change that must land, and that starts no rollout.
    fn manifest(&self, round: usize) -> Value {
        let own = json!({"metadata": {"namespace": self.namespace}, "spec": {"minReadySeconds": round}});
        merged(with_pod(labelled(deployment(&self.name)), self.hub.pod()), own)
    }

    fn hold_resource(&self) -> Value {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        json!({"apiVersion": "kube-retain.dev/v1alpha1", "kind": "RetentionHold", "metadata": metadata})
    }
}

/// In a refusal or in a warning.
fn names_the_hold(reply: &Reply) -> bool {
    reply.body.contains(HOLD_REASON) || reply.warnings().contains(HOLD_REASON)
}
