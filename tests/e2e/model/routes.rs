//! Stories about an ordered list that has no key, in an object that the hub made, adopted or finds restored.
//!
//! The story knows each route by its host, and no two weights are ever equal. So it can tell where each value came from.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{BYPASS, Tally};
use crate::support::*;

const ROUNDS: usize = 5;
const FILTERED_HOST: &str = "h1";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    Items,
    KeyedItems,
    Field,
    KeyedField,
    Filter,
    Index,
}

const RULES: [Rule; 6] = [Rule::Items, Rule::KeyedItems, Rule::Field, Rule::KeyedField, Rule::Filter, Rule::Index];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    MadeByTheHub,
    /// Someone made it, and the syncer took it on in audit mode.
    Adopted,
    /// From a backup of another object, with its annotations and without its `managedFields`.
    Restored,
}

fn router(name: &str, routes: &[Value]) -> Value {
    named(object("example.com/v1", "Router", json!({"spec": {"routes": routes}})), name)
}

pub fn schema() -> Value {
    let text = json!({"type": "string"});
    let fields = json!({"host": text, "backend": text, "weight": {"type": "integer"}, "protocol": {"type": "string", "default": "http"}});
    let routes = json!({"type": "array", "items": {"type": "object", "properties": fields}});
    json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"routes": routes}}}})
}

pub fn policies() -> [Value; 6] {
    RULES.map(|rule| {
        let spelled = match rule {
            Rule::Items => json!({"path": "spec.routes"}),
            Rule::KeyedItems => json!({"path": "spec.routes", "itemKey": ["host"]}),
            Rule::Field => json!({"path": "spec.routes[*].weight"}),
            Rule::KeyedField => json!({"path": "spec.routes[*].weight", "itemKey": ["host"]}),
            Rule::Filter => json!({"path": format!("spec.routes[?@.host=='{FILTERED_HOST}'].weight")}),
            Rule::Index => json!({"path": "spec.routes[0].weight"}),
        };
        let name = format!("{rule:?}").to_lowercase();
        policy(&name, &router("", &[]), json!({"names": [format!("{name}-*")], "rules": [spelled]}))
    })
}

pub struct RouteStory<'s> {
    api: &'s Api,
    rng: Rng,
    name: String,
    rule: Rule,
    style: Style,
    origin: Origin,
    /// The routes that were last synced.
    synced: Vec<Value>,
    serial: u32,
    pub tally: Tally,
    pub log: Vec<String>,
}

impl<'s> RouteStory<'s> {
    pub fn new(seed: u64, api: &'s Api) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (rule, style) = (rng.choice(RULES).unwrap(), rng.choice(Style::ALL).unwrap());
        let origin =
            rng.choice([Origin::MadeByTheHub, Origin::MadeByTheHub, Origin::Adopted, Origin::Restored]).unwrap();
        let name = format!("{rule:?}-{seed}").to_lowercase();
        let log = vec![format!("story {seed}: Router, {style:?}, {rule:?}, {origin:?}")];
        Self { api, rng, name, rule, style, origin, synced: Vec::new(), serial: 0, tally: Tally::default(), log }
    }

    pub fn play(&mut self) -> Result<(), String> {
        self.synced = (0..3).map(|_| self.new_route()).collect();
        self.begin();
        for round in 0..ROUNDS {
            for _ in 0..self.rng.usize(..3) {
                self.tune_here();
            }
            let mut routes = self.synced.clone();
            for _ in 0..self.rng.usize(..3) {
                self.change_on_the_hub(&mut routes);
            }
            self.sync(routes, round == 0)?;
        }
        Ok(())
    }

    fn begin(&mut self) {
        let manifest = router(&self.name, &self.synced);
        let unreviewed = self.api.as_user(BYPASS, "creator");
        match self.origin {
            Origin::MadeByTheHub => drop(self.style.sync(self.api, &manifest).unwrap().json()),
            Origin::Adopted => {
                unreviewed.create(&manifest);
                self.style.sync_as(self.api, BYPASS, &manifest, "").unwrap().json();
            }
            Origin::Restored => {
                let original = self.style.sync(self.api, &named(manifest.clone(), &format!("{}-old", self.name)));
                let annotations = original.unwrap().json()["metadata"]["annotations"].take();
                unreviewed.create(&merged(manifest, json!({"metadata": {"annotations": annotations}})));
            }
        }
    }

    fn next_number(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    /// Routes are much alike: each has the CRD's default, and one of two backends.
    fn new_route(&mut self) -> Value {
        let number = self.next_number();
        json!({"host": format!("h{number}"), "backend": self.rng.choice(["a", "b"]), "weight": number})
    }

    fn change_on_the_hub(&mut self, routes: &mut Vec<Value>) {
        let at = self.rng.usize(..routes.len());
        match self.rng.usize(..6) {
            0 => routes.insert(at, self.new_route()),
            1 => routes[at] = self.new_route(),
            2 if routes.len() > 1 => drop(routes.remove(at)),
            3 => routes.swap(0, at),
            4 => routes[at]["weight"] = self.next_number().into(),
            _ => routes[at]["backend"] = format!("b{}", self.next_number()).into(),
        }
    }

    fn tune_here(&mut self) {
        let mut live = self.api.get(&path_of(&router(&self.name, &[])));
        let at = self.rng.usize(..list(&live["spec"]["routes"]).len());
        live["spec"]["routes"][at]["weight"] = self.next_number().into();
        self.log.push(format!("here: {}", live["spec"]["routes"][at]));
        self.api.as_user("someone", "tuner").put(&live);
    }

    fn sync(&mut self, hub: Vec<Value>, is_first: bool) -> Result<(), String> {
        let manifest = router(&self.name, &hub);
        let here = routes_of(&self.api.get(&path_of(&manifest)));
        let reply = self.style.sync(self.api, &manifest).unwrap();
        let after = reply.json();
        let result = routes_of(&after);
        let is_conflict = after["metadata"]["annotations"][BASELINE].to_string().contains("heldBack");
        let [base, sent, got] = [&self.synced, &hub, &result].map(|routes| Value::from(routes.clone()));
        self.log.push(format!("from {base}\n    to {sent}\n   got {got} {}", reply.warnings()));

        // A keyless list may be held back whole, and so may any list of which nothing is known.
        let may_stay_whole =
            self.rule == Rule::Items || (self.rule == Rule::KeyedItems && self.origin == Origin::Restored);
        let hosts = |routes: &[Value]| Vec::from_iter(routes.iter().map(|route| route["host"].clone()));
        if hosts(&result) != hosts(&hub) && !(may_stay_whole && is_conflict) {
            return Err("the hub's routes or their order did not arrive".into());
        }
        for route in &result {
            let [base, hub, here] = [&self.synced, &hub, &here].map(|routes| same_route(routes, route));
            let is_its_own = [hub, here].iter().any(|side| side["weight"] == route["weight"]);
            if !is_its_own && self.rule != Rule::Index {
                return Err(format!("{route} has another route's weight"));
            }
            let is_swallowed = |field: &&str| here[field] == base[field] && route[field] != hub[field];
            if ["weight", "backend"].iter().any(is_swallowed) && is_its_own && !is_conflict {
                return Err(format!("the hub's change to {route} is dropped in silence"));
            }
        }
        for route in &here {
            let [base, hub, result] = [&self.synced, &hub, &result].map(|routes| same_route(routes, route));
            if base.is_null() || hub.is_null() || route["weight"] == base["weight"] {
                continue;
            }
            let is_kept = result["weight"] == route["weight"];
            self.tally += Tally { changes: 1, kept: is_kept.into() };
            let has_no_baseline = is_first && self.origin == Origin::Restored;
            let must_stay = match self.rule {
                Rule::Items | Rule::KeyedItems | Rule::KeyedField => true,
                Rule::Field => hub["backend"] == base["backend"],
                Rule::Filter => route["host"] == FILTERED_HOST,
                Rule::Index => false,
            };
            let may_be_unreported = matches!(self.rule, Rule::Filter | Rule::Index) && !must_stay;
            let is_reported = reply.warnings().contains("gives way");
            if !is_kept && (must_stay || !(is_reported || may_be_unreported || has_no_baseline)) {
                return Err(format!("the local weight of {route} is lost"));
            }
        }
        self.synced = hub;
        Ok(())
    }
}

fn routes_of(router: &Value) -> Vec<Value> {
    list(&router["spec"]["routes"]).to_vec()
}

/// Null if there is none with that host.
fn same_route<'r>(routes: &'r [Value], route: &Value) -> &'r Value {
    routes.iter().find(|other| other["host"] == route["host"]).unwrap_or(&Value::Null)
}
