//! Random stories on a real API server, held against a model of the three-way merge.
//!
//! `MODEL_STORIES` says how many, and `MODEL_FIRST` the first one's seed.

mod deployment;
mod kinds;
mod knobs;
mod routes;
mod story;

use std::ops::AddAssign;
use std::thread;

use serde_json::json;

use self::routes::RouteStory;
use self::story::Story;
use crate::support::*;

/// A user whose writes do not reach kube-retain.
const BYPASS: &str = "bypass";
const INJECTOR_LABEL: &str = "injector";
const WORKERS: usize = 2;

/// Every third story is about routes.
const ROUTE_STORIES_EVERY: u64 = 3;

/// How many local changes a sync met, and how many of them it kept.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    changes: usize,
    kept: usize,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = Self { changes: self.changes + other.changes, kept: self.kept + other.kept };
    }
}

#[test]
fn local_changes_stay_and_the_hubs_land_in_any_story() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let first = setting("MODEL_FIRST", 0);
    let count = setting("MODEL_STORIES", 330);

    let cluster = Cluster::start("");
    cluster.install_crd();
    cluster.install_kind("example.com", "v1", "Gadget", gadget_schema());
    cluster.install_kind("example.com", "v1", "Router", routes::schema());
    let policies = ["IfLocal", "UntilHubChanges"].map(|keep| {
        let name = format!("everything-{}", keep.to_lowercase());
        let rules = ["spec", "data", "rules", "metadata.labels"].map(|path| json!({"path": path, "keep": keep}));
        policy(&name, &object("*", "*", json!({})), json!({"names": [format!("{name}-*")], "rules": rules}))
    });
    let policies =
        cluster.folder.write("policies.json", json!([&policies[..], &routes::policies()].concat()).to_string());
    let webhook = Webhook::start(&[PRESETS, "--policy", &policies, "--kubeconfig", &cluster.kubeconfig, "--no-events"]);
    // The API server calls webhooks in order of their configurations' names.
    let (address, ca) = injector::start(&cluster.folder);
    for (name, label) in [("a-injector", "Before"), ("z-injector", "After")] {
        cluster.register_for_all(
            name,
            address,
            &ca,
            json!({"objectSelector": {"matchLabels": {INJECTOR_LABEL: label}}}),
        );
    }
    let is_no_bypass = json!({"name": "no-bypass", "expression": format!("request.userInfo.username != '{BYPASS}'")});
    cluster.register_for_all("kube-retain", webhook.address, &webhook.ca(), json!({"matchConditions": [is_no_bypass]}));
    cluster.wait_until_reviewed(&cluster.api.karmada());

    let api = &cluster.api;
    let kinds = &kinds::all();
    let play = move |seed| {
        let (result, log, tally) = if seed % ROUTE_STORIES_EVERY == 0 {
            let mut story = RouteStory::new(seed, api);
            (story.play(), story.log, story.tally)
        } else {
            let mut story = Story::new(seed, api, kinds);
            (story.play(), story.log, story.tally)
        };
        result.map(|()| tally).map_err(|failure| format!("{}\n  FAILED: {failure}", log.join("\n  ")))
    };
    let results: Vec<_> = thread::scope(|scope| {
        let share = |worker| {
            scope.spawn(move || (first..first + count).skip(worker).step_by(WORKERS).map(play).collect::<Vec<_>>())
        };
        Vec::from_iter((0..WORKERS).map(share)).into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let (mut tally, mut failures) = (Tally::default(), Vec::new());
    for result in results {
        match result {
            Ok(one) => tally += one,
            Err(failure) => failures.push(failure),
        }
    }
    assert!(failures.is_empty(), "{}\n\n{} of {count} stories failed", failures.join("\n\n"), failures.len());
    println!("{count} stories held, and kept {} of {} local changes", tally.kept, tally.changes);
    // The model lets a value give way with a warning, so a merge that always did would pass it.
    assert!(tally.kept * 100 >= tally.changes * 75 && tally.changes > 0, "{tally:?}");
}
