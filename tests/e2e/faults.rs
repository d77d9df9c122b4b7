//! A storm of writes while things die, and a long soak.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

const WORKERS: usize = 4;
const WRITES_PER_OBJECT: usize = 10;

#[derive(Default)]
struct Counts {
    writes: AtomicUsize,
    retries: AtomicUsize,
}

/// What one Deployment must look like.
struct Model {
    name: String,
    image: String,
    stamp: Value,
    replicas: usize,
    /// Each pod template that someone asked for.
    templates: HashSet<(Value, Value)>,
}

impl Model {
    /// A local change, perhaps a change on the hub, and a sync.
    fn step(&mut self, api: &Api, round: usize, dice: usize, counts: &Counts) {
        let path = path_of(&deployment(&self.name));
        let until_it_works = |api: &Api, method, body: &Value| {
            wait_for("a write", || {
                let reply = api.send(method, &path, body).ok().filter(|reply| reply.status == 200);
                counts.retries.fetch_add(usize::from(reply.is_none()), Ordering::Relaxed);
                reply.map(|reply| reply.json())
            })
        };
        match dice % 8 {
            0 => {
                self.stamp = format!("2026-03-01T02:00:{round:02}Z").into();
                self.templates.insert((self.image.as_str().into(), self.stamp.clone()));
                until_it_works(api, "PATCH", &restart_patch(self.stamp.as_str().unwrap()));
            }
            1 | 2 => {
                self.replicas = round + 3;
                until_it_works(api, "PATCH", &json!({"spec": {"replicas": self.replicas}}));
            }
            3 => self.image = format!("app:{}", round + 2),
            _ => {}
        }
        self.templates.insert((self.image.as_str().into(), self.stamp.clone()));
        let write = merged(
            with_image(labelled(deployment(&self.name)), &self.image),
            json!({"spec": {"minReadySeconds": round + 1}}),
        );
        let live = until_it_works(&api.karmada(), "PUT", &write);
        assert_eq!(
            (stamp_of(&live), &live["spec"]["replicas"]),
            (&self.stamp, &json!(self.replicas)),
            "a local value was lost"
        );
        assert_eq!(
            (image_of(&live), &live["spec"]["minReadySeconds"]),
            (image_of(&write), &json!(round + 1)),
            "a change was swallowed"
        );
        counts.writes.fetch_add(1, Ordering::Relaxed);
    }
}

/// `STORM_OBJECTS=1000` makes it the full storm.
#[test]
fn a_storm_loses_nothing_swallows_nothing_and_rolls_nothing_extra() {
    let objects: usize = std::env::var("STORM_OBJECTS").map_or(40, |count| count.parse().unwrap());
    let mut cluster = Cluster::start("deployment");
    cluster.install_crd();
    let mut replicas = [(); 2].map(|()| Webhook::start(&["--kubeconfig", &cluster.kubeconfig]));
    let proxy = Proxy::listen(SocketAddr::from(([127, 0, 0, 1], free_port())));
    proxy.route_to(vec![replicas[0].address]);
    cluster.register(proxy.address, &(replicas[0].ca() + &replicas[1].ca()), &["deployments"]);
    proxy.route_to(replicas.iter().map(|replica| replica.address).collect());

    let (api, counts) = (cluster.api.clone(), Counts::default());
    let model = |number| {
        let name = format!("web-{number}");
        api.karmada().create(&labelled(deployment(&name)));
        Model {
            name,
            image: "app:1".into(),
            stamp: Value::Null,
            replicas: 2,
            templates: [("app:1".into(), Value::Null)].into(),
        }
    };
    let mut models: Vec<_> = (0..objects).map(model).collect();
    thread::scope(|scope| {
        for share in models.chunks_mut(objects.div_ceil(WORKERS)) {
            scope.spawn(|| {
                for round in 0..WRITES_PER_OBJECT {
                    share
                        .iter_mut()
                        .enumerate()
                        .for_each(|(number, model)| model.step(&api, round, number * 3 + round * 5, &counts));
                }
            });
        }
        let after = |tenths: usize| {
            for tenth in 1..=tenths {
                wait_until("the storm", || {
                    counts.writes.load(Ordering::Relaxed) >= objects * WRITES_PER_OBJECT * tenth / 10
                });
            }
        };
        after(2);
        replicas[0].process.kill();
        after(4);
        replicas[0].restart();
        cluster.restart_apiserver();
    });

    let mut replica_sets = 0;
    for model in &models {
        let template = |workload: &Value| (image_of(workload).clone(), stamp_of(workload).clone());
        let latest = (model.image.as_str().into(), model.stamp.clone());
        let sets = wait_for("the controller", || {
            Some(api.replica_sets(&model.name)).filter(|sets| sets.iter().any(|set| template(set) == latest))
        });
        assert!(
            sets.len() <= model.templates.len() && sets.iter().all(|set| model.templates.contains(&template(set))),
            "an extra ReplicaSet"
        );
        replica_sets += sets.len();
    }
    let (writes, retries) = (counts.writes.into_inner(), counts.retries.into_inner());
    println!(
        "storm: {writes} writes over {objects} objects, {retries} retries, {replica_sets} ReplicaSets, none extra"
    );
    assert!(writes == objects * WRITES_PER_OBJECT && retries > 0);
}

#[test]
#[ignore = "takes ten minutes"]
fn memory_stays_flat_through_ten_minutes_of_reviews_and_policy_churn() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    let webhook = Webhook::start(&["--kubeconfig", &cluster.kubeconfig, "--log-level=warn"]);
    let (start, mut samples, template) = (Instant::now(), Vec::new(), String::from_utf8(recorded("restart")).unwrap());
    let mut rounds = 0;
    while samples.len() < 10 {
        let spec =
            merged(script(&format!("d.spec.minReadySeconds = {rounds}")), json!({"rules": [{"path": "$..resources"}]}));
        cluster.api.send("POST", POLICIES, &policy(&format!("p{rounds}"), &deployment(""), spec)).unwrap().json();
        if rounds >= 3 {
            cluster.api.send("DELETE", &format!("{POLICIES}/p{}", rounds - 3), &json!({})).unwrap().json();
        }
        for number in 0..50 {
            assert_has(
                webhook.patch(template.replace("restart-deployment", &format!("web-{rounds}-{number}")).as_bytes()),
                &["restartedAt"],
            );
        }
        thread::sleep(Duration::from_millis(200));
        rounds += 1;
        if start.elapsed().as_secs() / 60 > samples.len() as u64 {
            samples.push(webhook.process.mebibytes("VmRSS"));
        }
    }
    println!("soak: {} reviews, {rounds} policies, MiB after each minute: {samples:.1?}", rounds * 50);
    assert!(samples[9] < samples[2] + 2.0);
}
