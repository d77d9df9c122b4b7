//! The kinds that stories are about, each with the fields that they turn.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::knobs::Nature::*;
use super::knobs::{Knob, knob, with_default};
use crate::support::*;

pub struct Kind {
    pub manifest: Value,
    pub knobs: Vec<Knob>,
    /// The lists that a story reorders.
    pub reordered: Vec<String>,
    /// The access that an object gives.
    pub grants: fn(&Value) -> BTreeSet<String>,
}

impl Kind {
    pub fn new(manifest: Value, knobs: Vec<Knob>) -> Self {
        Self { manifest, knobs, reordered: Vec::new(), grants: |_| BTreeSet::new() }
    }
}

pub fn all() -> Vec<Kind> {
    vec![super::deployment::kind(), service(), ingress(), network_policy(), role(), autoscaler(), settings(), custom()]
}

/// Null, and every list of up to three of these items.
fn lists_of(items: Value) -> Value {
    let items = list(&items);
    let choices = (1_usize..1 << items.len()).filter(|choice| choice.count_ones() <= 3);
    let chosen = |choice: usize| {
        Value::from_iter((0..items.len()).filter(|index| choice & (1 << index) != 0).map(|index| items[index].clone()))
    };
    std::iter::once(Value::Null).chain(choices.map(chosen)).collect()
}

fn service() -> Kind {
    let port = |name| json!([null, {"name": name, "targetPort": 8080}, {"name": name, "targetPort": 9090}]);
    let knobs = vec![
        knob("spec/ports/port=80", port("http"), Item),
        knob("spec/ports/port=443", port("https"), Item),
        knob("spec/selector/tier", json!([null, "a", "b"]), Leaf),
        knob("spec/publishNotReadyAddresses", json!([null, true]), Leaf),
        with_default("Cluster".into(), knob("spec/internalTrafficPolicy", json!([null, "Local"]), Leaf)),
        with_default("ClusterIP".into(), knob("spec/type", json!([null, "NodePort", "LoadBalancer"]), Entangled)),
        knob("spec/loadBalancerSourceRanges", json!([null, ["10.0.0.0/8"], ["192.168.0.0/16"]]), Entangled),
    ];
    let spec = json!({"selector": {"app": "web"}, "ports": [{"name": "main", "port": 1}]});
    Kind { reordered: vec!["spec/ports".into()], ..Kind::new(object("v1", "Service", json!({"spec": spec})), knobs) }
}

fn ingress() -> Kind {
    let backend = |name| json!({"service": {"name": name, "port": {"number": 80}}});
    let to = |name| json!({"pathType": "Prefix", "backend": backend(name)});
    let root = |name| json!({"http": {"paths": [merged(to(name), json!({"path": "/"}))]}});
    let by_name = json!({"service": {"name": "one", "port": {"name": "http"}}});
    let tls = |host: &str| json!({"hosts": [host], "secretName": host});
    let knobs = vec![
        knob("spec/rules/host=a/http/paths/path=~old", json!([null, to("one"), to("two")]), Item),
        knob("spec/rules/host=a/http/paths/path=~pay", json!([null, to("one"), to("two")]), Item),
        knob("spec/rules/host=b", json!([null, root("one"), root("two")]), Item),
        knob("spec/defaultBackend", json!([null, backend("one"), backend("two"), by_name]), Composite),
        knob("spec/ingressClassName", json!([null, "a", "b"]), Leaf),
        knob("spec/tls", lists_of(json!([tls("a"), tls("b"), tls("c")])), KeylessList),
    ];
    let manifest = object(
        "networking.k8s.io/v1",
        "Ingress",
        json!({"spec": {"rules": [merged(root("main"), json!({"host": "a"}))]}}),
    );
    Kind { reordered: vec!["spec/rules".into(), "spec/rules/host=a/http/paths".into()], ..Kind::new(manifest, knobs) }
}

fn network_policy() -> Kind {
    let peers = |names: &[&str]| {
        Value::from_iter(names.iter().map(|name| json!({"podSelector": {"matchLabels": {"app": name}}})))
    };
    let ports = |port: u16| json!([{"port": port, "protocol": "TCP"}]);
    let rules = |side: &str| {
        lists_of(
            json!([{side: peers(&["a", "b"])}, {side: peers(&["a"])}, {side: peers(&["b"]), "ports": ports(80)}, {"ports": ports(443)}]),
        )
    };
    let knobs = vec![knob("spec/ingress", rules("from"), KeylessList), knob("spec/egress", rules("to"), KeylessList)];
    let spec = json!({"podSelector": {"matchLabels": {"app": "web"}}, "policyTypes": ["Ingress", "Egress"]});
    let grants = |policy: &Value| {
        // A rule that names no peer or no port is for all of them.
        let allows = |rule: &Value, field, wanted: &str| {
            list(&rule[field]).is_empty() || rule[field].to_string().contains(wanted)
        };
        let mut grants = BTreeSet::new();
        for (direction, side) in [("ingress", "from"), ("egress", "to")] {
            for (peer, port) in
                [r#""a""#, r#""b""#, r#""c""#].into_iter().flat_map(|peer| ["80", "443", "22"].map(|port| (peer, port)))
            {
                let is_allowed = list(&policy["spec"][direction])
                    .iter()
                    .any(|rule| allows(rule, side, peer) && allows(rule, "ports", port));
                grants.extend(is_allowed.then(|| format!("{side} {peer} on {port}")));
            }
        }
        grants
    };
    Kind { grants, ..Kind::new(object("networking.k8s.io/v1", "NetworkPolicy", json!({"spec": spec})), knobs) }
}

fn role() -> Kind {
    let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
    let rules = json!([
        rule("configmaps", &["get"]),
        rule("configmaps", &["get", "delete"]),
        rule("secrets", &["get"]),
        rule("pods", &["list"])
    ]);
    let grants = |role: &Value| {
        let of = |rule: &Value| {
            Vec::from_iter(list(&rule["verbs"]).iter().map(|verb| format!("{verb} on {}", rule["resources"])))
        };
        list(&role["rules"]).iter().flat_map(of).collect()
    };
    Kind {
        grants,
        ..Kind::new(
            object("rbac.authorization.k8s.io/v1", "Role", json!({})),
            vec![knob("rules", lists_of(rules), KeylessList)],
        )
    }
}

fn autoscaler() -> Kind {
    let metric = |source: &str| {
        let of = |value| json!({source: {"metric": {"name": "load"}, "target": {"type": "AverageValue", "averageValue": value}}});
        json!([null, of("10"), of("20")])
    };
    let knobs = vec![
        with_default(1.into(), knob("spec/minReplicas", json!([null, 2, 5]), Entangled)),
        knob("spec/maxReplicas", json!([3, 10, 20]), Entangled),
        knob("spec/metrics/type=Pods", metric("pods"), Item),
        knob("spec/metrics/type=External", metric("external"), Item),
        knob("spec/behavior/scaleDown/stabilizationWindowSeconds", json!([null, 60, 120]), Item),
    ];
    let cpu = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}});
    let spec = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 10, "metrics": [cpu]});
    Kind {
        reordered: vec!["spec/metrics".into()],
        ..Kind::new(object("autoscaling/v2", "HorizontalPodAutoscaler", json!({"spec": spec})), knobs)
    }
}

fn settings() -> Kind {
    let values = json!([null, "", "1", "2", "long".repeat(100), "longer".repeat(100)]);
    Kind::new(
        object("v1", "ConfigMap", json!({})),
        ["a", "b", "c"].map(|key| knob(format!("data/{key}"), values.clone(), Leaf)).into(),
    )
}

/// Its lists have the names of a pod's, and none of their meaning.
fn custom() -> Kind {
    let disk = |id: &str, size: u32| json!({"id": id, "size": size, "type": "ssd"});
    let knobs = vec![
        knob("spec/volumes", lists_of(json!([disk("a", 1), disk("a", 2), disk("b", 1)])), KeylessList),
        knob("spec/env/id=a", json!([null, {"value": "1"}, {"value": "2"}]), Item),
        knob("spec/env/id=b", json!([null, {"value": "1", "valueFrom": "x"}, {"value": "2", "valueFrom": "x"}]), Item),
        knob("spec/min", json!([null, 1, 8]), Entangled),
        knob("spec/max", json!([null, 5, 10]), Entangled),
        knob("spec/source", json!([null, {"git": "a"}, {"git": "b"}, {"oci": "a"}]), Composite),
        knob(
            "spec/window",
            json!([null, {"start": 1, "end": 2}, {"start": 0, "end": 2}, {"start": 1, "end": 3}]),
            Item,
        ),
        knob("spec/tags", json!([null, ["a"], ["a", "b"]]), Leaf),
    ];
    Kind {
        reordered: vec!["spec/env".into()],
        ..Kind::new(object("example.com/v1", "Gadget", json!({"spec": {"owner": "shop"}})), knobs)
    }
}
