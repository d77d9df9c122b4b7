//! Seeded local edits of many lists. Each format must turn the hub's manifest into the member's object.

use serde_json::{Value, json};

use super::{from_karmada, member_with_widgets, overridden};
use crate::support::*;

const SEED: u64 = 29;
const CASES_OF_A_LIST: usize = 12;

struct List {
    object: Value,
    /// The JSON Pointer of the map that has the list.
    parent: &'static str,
    field: &'static str,
    /// For each item that the list may have, the forms that the item may take.
    items: Value,
    may_be_empty: bool,
}

fn lists() -> Vec<List> {
    let (pod, app) = ("/spec/template/spec", "/spec/template/spec/containers/0");
    let optional = |object: &Value, parent, field, items| List {
        object: object.clone(),
        parent,
        field,
        items,
        may_be_empty: true,
    };
    let required =
        |object: &Value, parent, field, items| List { may_be_empty: false, ..optional(object, parent, field, items) };
    let web = &with_pod(deployment("any"), json!({"volumes": [{"name": "v"}]}));
    let service = &object("v1", "Service", json!({"spec": {}}));
    let ingress =
        &object("networking.k8s.io/v1", "Ingress", json!({"spec": {"rules": [{"host": "a.test", "http": {}}]}}));
    let widget = &object("example.com/v1", "Widget", json!({"spec": {"size": 1, "template": web["spec"]["template"]}}));
    let path = |path, to| json!({"path": path, "pathType": "Prefix", "backend": {"service": {"name": to, "port": {"number": 80}}}});
    let spread = |key, when, skew| json!({"topologyKey": key, "whenUnsatisfiable": when, "maxSkew": skew});
    let env = json!([
        [{"name": "A", "value": "1"}, {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        [{"name": "B", "value": "on"}, {"name": "B", "value": "010"}, {"name": "B"}],
        [{"name": "C", "value": "x".repeat(2000)}, {"name": "C", "value": "null"}],
    ]);
    vec![
        optional(web, app, "env", env.clone()),
        optional(web, app, "args", json!([["-a", "-b"], ["-c"], ["-d", "-c"]])),
        optional(
            web,
            app,
            "envFrom",
            json!([
                [{"configMapRef": {"name": "a"}}, {"prefix": "A", "configMapRef": {"name": "a"}}],
                [{"secretRef": {"name": "b"}}, {"configMapRef": {"name": "b"}}],
            ]),
        ),
        optional(
            web,
            app,
            "ports",
            json!([
                [{"containerPort": 53}, {"containerPort": 53, "name": "dns"}],
                [{"containerPort": 53, "protocol": "UDP"}],
                [{"containerPort": 80, "protocol": "TCP"}, {"containerPort": 80, "name": "http"}],
            ]),
        ),
        optional(
            web,
            app,
            "volumeMounts",
            json!([
                [{"name": "v", "mountPath": "/a"}, {"name": "v", "mountPath": "/a", "readOnly": true}],
                [{"name": "v", "mountPath": "/b", "subPath": "b"}, {"name": "v", "mountPath": "/b"}],
            ]),
        ),
        optional(
            web,
            pod,
            "tolerations",
            json!([
                [{"key": "a", "operator": "Exists"}, {"key": "a", "operator": "Equal", "value": "1"}],
                [{"key": "a", "operator": "Exists", "effect": "NoSchedule"}],
                [{"operator": "Exists"}],
            ]),
        ),
        optional(
            web,
            pod,
            "volumes",
            json!([
                [{"name": "a", "emptyDir": {}}, {"name": "a", "configMap": {"name": "a"}}, {"name": "a", "emptyDir": {"medium": "Memory"}}],
                [{"name": "b", "secret": {"secretName": "b"}}, {"name": "b", "secret": {"secretName": "b", "defaultMode": 256}}],
            ]),
        ),
        optional(
            web,
            pod,
            "initContainers",
            json!([
                [{"name": "a", "image": "a:1"}, {"name": "a", "image": "a:2", "ports": [{"containerPort": 81}]}],
                [{"name": "b", "image": "b:1", "env": [{"name": "X"}]}, {"name": "b", "image": "b:1", "imagePullPolicy": "Never"}],
                [{"name": "c", "image": "c:1"}, {"name": "c", "image": "c:latest"}],
            ]),
        ),
        optional(
            web,
            pod,
            "hostAliases",
            json!([
                [{"ip": "127.0.0.2", "hostnames": ["a"]}, {"ip": "127.0.0.2", "hostnames": ["a", "b"]}],
                [{"ip": "127.0.0.3", "hostnames": ["c"]}],
            ]),
        ),
        optional(web, pod, "imagePullSecrets", json!([[{"name": "a"}], [{"name": "b"}]])),
        optional(
            web,
            pod,
            "topologySpreadConstraints",
            json!([
                [spread("zone", "DoNotSchedule", 1), spread("zone", "DoNotSchedule", 2)],
                [spread("zone", "ScheduleAnyway", 1)],
            ]),
        ),
        required(
            service,
            "/spec",
            "ports",
            json!([
                [{"name": "http", "port": 80}, {"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080}],
                [{"name": "dns", "port": 53}, {"name": "dns", "port": 53, "targetPort": "dns"}],
                [{"name": "udp", "port": 53, "protocol": "UDP"}],
            ]),
        ),
        required(
            ingress,
            "/spec/rules/0/http",
            "paths",
            json!([[path("/a", "a"), path("/a", "b")], [path("/b", "a")], [path("/", "c")]]),
        ),
        optional(
            widget,
            "/spec",
            "routes",
            json!([
                [{"host": "a", "weight": 1}, {"host": "a", "weight": 2}],
                [{"host": "b", "weight": 1}, {"host": "b"}],
            ]),
        ),
        optional(widget, app, "env", env),
    ]
}

impl List {
    /// The object with some of the items, each in some form.
    fn draw(&self, name: &str, random: &mut fastrand::Rng) -> Value {
        let mut items = Vec::new();
        for forms in list(&self.items) {
            items.extend(random.choice(list(forms)).cloned().filter(|_| random.u8(..3) > 0));
        }
        if random.u8(..4) == 0 {
            random.shuffle(&mut items);
        }
        if items.is_empty() && !self.may_be_empty {
            items.push(self.items[0][0].clone());
        }
        let mut object = named(self.object.clone(), name);
        let parent = object.pointer_mut(self.parent).unwrap();
        *parent = merged(parent.take(), json!({self.field: (!items.is_empty()).then_some(items)}));
        object
    }
}

#[test]
fn both_formats_give_the_members_object_for_any_list() {
    let member = member_with_widgets();
    let cluster = &member.cluster;
    let lists = lists();
    for object in lists.iter().map(|list| &list.object) {
        let name = object["kind"].as_str().unwrap().to_lowercase();
        if cluster.api.find(&format!("{POLICIES}/{name}")).is_none() {
            cluster
                .api
                .send("POST", POLICIES, &policy(&name, object, json!({"rules": [{"path": "spec"}]})))
                .unwrap()
                .json();
            cluster.api.ready_message(&format!("{POLICIES}/{name}"), "InForce");
        }
    }
    let put = |object: &Value, query: &str| {
        let version = json!({"metadata": {"resourceVersion": member.live(object)["metadata"]["resourceVersion"]}});
        let path = format!("{}?fieldManager=kubectl-edit&{query}", path_of(object));
        cluster.api.send("PUT", &path, &merged(object.clone(), version)).unwrap().json()
    };

    let mut random = fastrand::Rng::with_seed(SEED);
    let (mut plain, mut defaulted) = (Vec::new(), Vec::new());
    let mut cases = Vec::new();
    for (number, list) in lists.iter().cycle().take(lists.len() * CASES_OF_A_LIST).enumerate() {
        let name = format!("{}-{number}", list.field.to_lowercase());
        let hub = from_karmada(list.draw(&name, &mut random));
        let created = member.sync(Style::Update, &hub);
        let mut here = list.draw(&name, &mut random);
        here["metadata"] = created["metadata"].clone();
        cases.push((name, put(&here, "")["spec"].take()));
        defaulted.push(merged(hub.clone(), json!({"spec": created["spec"]})));
        plain.push(hub);
    }

    let documents = |text: &str| serde_saphyr::from_multiple::<Value>(text).unwrap();
    let mut wrong = Vec::new();
    let mut compare = |how: &str, hubs: &[Value], results: &[Value]| {
        for ((name, expected), hub) in cases.iter().zip(hubs) {
            let result = results.iter().find(|result| result["metadata"]["name"] == *name).unwrap();
            let result = put(result, "dryRun=All")["spec"].take();
            if result != *expected {
                let differences = json_patch::diff(&result, expected);
                wrong.push(format!(
                    "{name}, {how}: {:.600} lacks {:.600}",
                    hub["spec"].to_string(),
                    differences.to_string()
                ));
            }
        }
    };
    let patches = cluster.kube_retain("export -o kustomize").success();
    for (how, git) in [("Git has no defaults", &plain), ("Git has the defaults", &defaulted)] {
        let base = Vec::from_iter(
            git.iter().map(|one| merged(one.clone(), json!({"metadata": {"namespace": "default"}})).to_string()),
        );
        compare(how, git, &documents(&super::kustomize(cluster, &base.join("\n---\n"), &patches)));
    }
    let policies = documents(&cluster.kube_retain("export -o override --allow-masking").success());
    let with_override = |hub: &Value| {
        let policy = policies.iter().find(|one| one["spec"]["resourceSelectors"][0]["name"] == hub["metadata"]["name"]);
        policy.map_or(hub.clone(), |policy| overridden(hub, policy))
    };
    let works = Vec::from_iter(defaulted.iter().map(with_override));
    compare("an override", &defaulted, &works);
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));

    // No mark refuses the write that it was made for.
    for work in &works {
        Style::Update.sync_as(&cluster.api, KARMADA, work, "dryRun=All").unwrap().json();
    }
}
