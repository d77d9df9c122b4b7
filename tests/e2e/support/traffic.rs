//! A steady stream of syncer writes over local changes, tallied by what was going on at the time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// No write may fail.
    Planned(&'static str),
    /// Writes may fail, but none may lose a value.
    Fault(&'static str),
}

#[derive(Debug, Default)]
struct Tally {
    writes: usize,
    failures: Vec<String>,
    lost: usize,
}

struct Record {
    stage: Stage,
    tallies: BTreeMap<Stage, Tally>,
}

pub struct Traffic {
    record: Arc<Mutex<Record>>,
    is_over: Arc<AtomicBool>,
    writers: Vec<JoinHandle<()>>,
}

impl Traffic {
    /// Creates the Deployments `a` and `b` as Karmada, patches them locally, and then keeps writing over them.
    pub fn start(api: &Api, local_change: &Value, stage: Stage) -> Self {
        let record = Arc::new(Mutex::new(Record { stage, tallies: BTreeMap::new() }));
        let mut traffic = Self { record, is_over: Arc::default(), writers: Vec::new() };
        for name in ["a", "b"] {
            let manifest = labelled(deployment(name));
            api.karmada().create(&manifest);
            api.patch(&path_of(&manifest), local_change.clone());
            let writer = Writer { hub: api.karmada(), manifest, local_change: local_change.clone() };
            let record = traffic.record.clone();
            let is_over = traffic.is_over.clone();
            traffic.writers.push(thread::spawn(move || {
                for number in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                    writer.write(number, &record);
                    thread::sleep(Duration::from_millis(40));
                }
            }));
        }
        traffic.begin(stage);
        traffic
    }

    /// Returns once the stage has seen a write, so that none goes untested.
    pub fn begin(&self, stage: Stage) {
        self.record.lock().unwrap().stage = stage;
        wait_until("a write", || self.record.lock().unwrap().tallies.contains_key(&stage));
    }

    /// Stops the writers, and checks each stage.
    pub fn assert_nothing_lost(mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        for writer in self.writers.drain(..) {
            writer.join().unwrap();
        }
        let tallies = &self.record.lock().unwrap().tallies;
        for (stage, Tally { writes, failures, lost }) in tallies {
            println!("proof: {stage:?}: {writes} writes, {} failed, {lost} lost", failures.len());
        }
        for (stage, tally) in tallies {
            assert_eq!(tally.lost, 0, "{stage:?}");
            assert!(tally.failures.is_empty() || matches!(stage, Stage::Fault(_)), "{stage:?}: {tally:?}");
        }
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

struct Writer {
    hub: Api,
    manifest: Value,
    local_change: Value,
}

impl Writer {
    fn write(&self, number: u32, record: &Mutex<Record>) {
        let began_in = record.lock().unwrap().stage;
        let write = merged(self.manifest.clone(), json!({"spec": {"minReadySeconds": number % 500 + 1}}));
        let reply = self.hub.send("PUT", &path_of(&write), &write).unwrap();

        let mut record = record.lock().unwrap();
        // A write that straddles the start of a fault belongs to the fault.
        let stage = if matches!(record.stage, Stage::Fault(_)) { record.stage } else { began_in };
        let tally = record.tallies.entry(stage).or_default();
        tally.writes += 1;
        if reply.status == 200 {
            let stored = reply.json();
            assert_eq!(stored["spec"]["minReadySeconds"], write["spec"]["minReadySeconds"]);
            tally.lost += usize::from(!includes(&stored, &self.local_change));
        } else {
            tally.failures.push(reply.body);
        }
    }
}
