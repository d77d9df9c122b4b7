//! One object's life: the hub and people here change it by turns, and each sync is held against the model.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::knobs::{self, Knob, Nature};
use super::{BYPASS, INJECTOR_LABEL, Tally};
use crate::support::*;

const ROUNDS: usize = 6;
/// With few knobs in a story, both sides often turn the same one.
const KNOBS_IN_A_STORY: usize = 6;
const NARROW_PATHS: [&str; 3] = [
    "spec.template.spec.containers[*].env",
    "spec.template.spec.containers[*].resources",
    "spec.template.spec.tolerations",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Keep {
    IfLocal,
    UntilHubChanges,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Injector {
    None,
    Before,
    After,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Coverage {
    /// By a policy.
    Everything,
    /// By the keep annotation.
    Narrow,
}

pub struct Story<'s> {
    api: &'s Api,
    rng: Rng,
    kind: &'s Kind,
    knobs: Vec<&'s Knob>,
    style: Style,
    keep: Keep,
    injector: Injector,
    coverage: Coverage,
    /// The manifest that was last synced.
    synced: Value,
    pub tally: Tally,
    pub log: Vec<String>,
}

impl<'s> Story<'s> {
    pub fn new(seed: u64, api: &'s Api, kinds: &'s [Kind]) -> Self {
        let mut rng = Rng::with_seed(seed);
        // The first kind is the Deployment, which has the most fields and so gets more stories.
        let kind = &kinds[rng.usize(..kinds.len() + 3).saturating_sub(3)];
        let (kind_name, all_knobs) = (kind.manifest["kind"].as_str().unwrap(), &kind.knobs);
        let style = rng.choice(Style::ALL).unwrap();
        let keep = rng.choice([Keep::IfLocal, Keep::UntilHubChanges]).unwrap();
        let injector = rng.choice([Injector::None, Injector::None, Injector::Before, Injector::After]).unwrap();
        let coverage = rng.choice([Coverage::Everything, Coverage::Everything, Coverage::Narrow]).unwrap();
        let (injector, coverage) =
            if kind_name == "Deployment" { (injector, coverage) } else { (Injector::None, Coverage::Everything) };
        // Neighbours in the table bear on each other.
        let start = rng.usize(..all_knobs.len());
        let mut knobs: Vec<_> = all_knobs.iter().cycle().skip(start).take(KNOBS_IN_A_STORY / 2).collect();
        knobs.extend(rng.choose_multiple(all_knobs, KNOBS_IN_A_STORY / 2));

        let mut metadata = json!({"labels": {INJECTOR_LABEL: format!("{injector:?}")}});
        if coverage == Coverage::Narrow {
            metadata["annotations"]["kube-retain.dev/keep"] =
                NARROW_PATHS.map(|path| format!("{keep:?}: {path}\n")).concat().into();
        }
        let synced = merged(
            named(kind.manifest.clone(), &format!("{coverage:?}-{keep:?}-{seed}").to_lowercase()),
            json!({"metadata": metadata}),
        );
        let log = vec![format!("story {seed}: {kind_name}, {style:?}, {keep:?}, {coverage:?}, injector {injector:?}")];
        Self { api, rng, kind, knobs, style, keep, injector, coverage, synced, tally: Tally::default(), log }
    }

    pub fn play(&mut self) -> Result<(), String> {
        let first = self.next_manifest(KNOBS_IN_A_STORY);
        self.synced = first.unwrap_or_else(|| self.synced.clone());
        self.style.sync(self.api, &self.synced).unwrap().json();
        for _ in 0..ROUNDS {
            for _ in 0..self.rng.usize(..3) {
                self.edit_here();
            }
            let changes = self.rng.usize(..3);
            let manifest = self.next_manifest(changes).unwrap_or_else(|| self.synced.clone());
            self.sync(manifest)?;
        }
        self.api.send("DELETE", &path_of(&self.synced), &json!({})).unwrap().json();
        Ok(())
    }

    /// `None` if the changes make no valid manifest.
    fn next_manifest(&mut self, changes: usize) -> Option<Value> {
        let mut manifest = self.synced.clone();
        let logged = self.log.len();
        for _ in 0..changes {
            self.turn_a_knob("hub", &mut manifest);
        }
        let trial = merged(manifest.clone(), json!({"metadata": {"name": "trial", "labels": {INJECTOR_LABEL: null}}}));
        let collection = &format!("{}?dryRun=All", collection_of(&trial));
        if changes > 0 && self.api.as_user(BYPASS, "trial").send("POST", collection, &trial).unwrap().status != 201 {
            self.log.truncate(logged);
            return None;
        }
        Some(manifest)
    }

    fn turn_a_knob(&mut self, who: &str, object: &mut Value) {
        if self.rng.usize(..8) == 0
            && let Some(list) = self.rng.choice(&self.kind.reordered)
        {
            knobs::reverse(object, list);
            return self.log.push(format!("{who} reverses {list}"));
        }
        let knob = *self.rng.choice(&self.knobs).unwrap();
        let mut value = self.rng.choice(&knob.values).unwrap().clone();
        // What a later webhook has made of a local image never equals the hub's, so the hub cannot catch up with it.
        if who != "hub" && self.injector == Injector::After {
            value = value.to_string().replace("app:", "app:local-").replace("agent:", "agent:local-").parse().unwrap();
        }
        // The API server fills the name in again from `serviceAccount`, so no patch of one name can remove it.
        if who == "hub" && self.style == Style::Patch && knob.path.ends_with("serviceAccountName") && value.is_null() {
            return;
        }
        knob.set(object, &value);
        self.log.push(format!("{who} sets {} to {value}", knob.path));
    }

    fn edit_here(&mut self) {
        let mut live = self.api.get(&path_of(&self.synced));
        let logged = self.log.len();
        let manager = self.rng.choice(["kubectl-edit", "kubectl-set", "tuner"]).unwrap();
        // With no owners, a later webhook's changes could not be told from local ones, nor a CRD's list keys known.
        if self.injector != Injector::After && self.rng.usize(..30) == 0 && live["kind"] != "Gadget" {
            live["metadata"]["managedFields"] = json!([{}]);
            self.log.push(format!("{manager} wipes managedFields"));
        } else {
            self.turn_a_knob(manager, &mut live);
        }
        if self.api.as_user("someone", manager).send("PUT", &path_of(&live), &live).unwrap().status != 200 {
            self.log.truncate(logged);
        }
    }

    fn sync(&mut self, manifest: Value) -> Result<(), String> {
        let path = path_of(&manifest);
        if self.style == Style::Apply && self.rng.bool() {
            self.log.push("Flux takes over".into());
            take_over_kubectls_fields(self.api, &path);
        }
        let before = self.api.get(&path);
        let reply = self.style.sync(self.api, &manifest).unwrap();
        if reply.status != 200 {
            self.log.push(format!("sync is refused: {}", reply.body));
            let alone = self.style.sync_as(self.api, BYPASS, &manifest, "dryRun=All").unwrap();
            return if alone.status == 200 { Err("it would be accepted without kube-retain".into()) } else { Ok(()) };
        }
        let warnings = reply.warnings();
        self.log.push(format!("sync {warnings}"));
        let after = reply.json();
        for knob in &self.kind.knobs {
            let [base, hub, here, result] = [&self.synced, &manifest, &before, &after].map(|object| knob.read(object));
            if here != base && here != hub && (self.coverage == Coverage::Everything || knob.is_narrowly_covered) {
                self.tally += Tally { changes: 1, kept: usize::from(result != hub) };
            }
            let is_as_expected = match self.expected(knob, &base, &hub, &here, knob.gave_way(&warnings)) {
                Some(expected) => *expected == result,
                None if knob.nature == Nature::KeylessList => {
                    items(&result) == self.expected_items([&base, &hub, &here].map(items))
                }
                None => true,
            };
            if !is_as_expected {
                return Err(format!(
                    "{} is {result}; the hub went from {base} to {hub}, and here it was {here}",
                    knob.path
                ));
            }
        }
        let [hubs, ours, granted] = [&manifest, &before, &after].map(self.kind.grants);
        if let Some(access) = granted.iter().find(|access| !hubs.contains(*access) && !ours.contains(*access)) {
            return Err(format!("neither side allows {access}"));
        }
        self.synced = manifest;

        let again = self.style.sync(self.api, &self.synced).unwrap();
        if again.status != 200 || self.what_is_stored(again.json()) != self.what_is_stored(after.clone()) {
            return Err(format!("the same write again stores something:\n{after}\n{}", again.body));
        }
        Ok(())
    }

    /// Where another webhook undoes part of each write, the API server itself dates the writer's entry anew.
    fn what_is_stored(&self, mut object: Value) -> Value {
        if self.injector != Injector::None {
            object["metadata"]["resourceVersion"].take();
            if let Some(entries) = object["metadata"]["managedFields"].as_array_mut() {
                entries.iter_mut().for_each(|entry| drop(entry["time"].take()));
                entries.sort_by_key(|entry| entry["manager"].to_string());
            }
        }
        object
    }

    /// The model. `None` leaves the result open.
    fn expected<'v>(
        &self,
        knob: &Knob,
        base: &'v Value,
        hub: &'v Value,
        here: &'v Value,
        may_give_way: bool,
    ) -> Option<&'v Value> {
        let is_covered = self.coverage == Coverage::Everything || knob.is_narrowly_covered;
        let changed_here = here != base;
        let hub_changed = hub != base;
        match knob.nature {
            // What an apply or a patch leaves of an uncovered field is up to Kubernetes.
            _ if !is_covered && (self.style != Style::Update || knob.path.starts_with("metadata")) => None,
            _ if !is_covered => Some(hub),
            // It stays for as long as a local mount needs it.
            _ if knob.path.contains("volumes/") && hub.is_null() => None,
            _ if !changed_here || hub == here => Some(hub),
            Nature::Entangled | Nature::Composite if may_give_way => None,
            _ if !hub_changed => Some(here),
            Nature::Composite | Nature::KeylessList => None,
            Nature::Item if hub.is_null() => Some(hub),
            _ if self.keep == Keep::UntilHubChanges => Some(hub),
            _ => Some(here),
        }
    }

    /// For a list with no key that both sides changed.
    fn expected_items(&self, [base, hub, here]: [BTreeSet<String>; 3]) -> BTreeSet<String> {
        let is_removed = |item: &&String| base.contains(*item) && !(hub.contains(*item) && here.contains(*item));
        let merged: BTreeSet<_> = hub.union(&here).filter(|item| !is_removed(item)).cloned().collect();
        let may_be_an_edit_of_one_item = base.iter().any(|item| !hub.contains(item) && !here.contains(item))
            && here.iter().any(|item| !base.contains(item) && !hub.contains(item));
        let is_emptied = merged.is_empty() && !hub.is_empty() && !here.is_empty();
        match self.keep {
            _ if !may_be_an_edit_of_one_item && !is_emptied => merged,
            Keep::IfLocal => here,
            Keep::UntilHubChanges => hub,
        }
    }
}

fn items(of: &Value) -> BTreeSet<String> {
    let mut sorted = of.clone();
    sorted.sort_all_objects();
    list(&sorted).iter().map(Value::to_string).collect()
}
