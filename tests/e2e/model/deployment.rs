//! The fields of a Deployment that stories turn.

use serde_json::{Value, json};

use super::kinds::Kind;
use super::knobs::Nature::*;
use super::knobs::{Knob, knob, with_default};
use crate::support::*;

const POD: &str = "spec/template/spec";
const APP: &str = "spec/template/spec/containers/name=app";

pub fn kind() -> Kind {
    let reordered = vec![format!("{POD}/containers"), format!("{POD}/tolerations"), format!("{APP}/env")];
    Kind { reordered, ..Kind::new(deployment("any"), knobs()) }
}

fn knobs() -> Vec<Knob> {
    let from_secret = json!({"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
    let variable = json!([null, {"value": "1"}, {"value": "2"}, from_secret]);
    let toleration = json!([null, {"value": "1", "effect": "NoSchedule"}, {"value": "2", "effect": "NoSchedule"}]);
    let probe = |handler: Value, timeout: u32| {
        merged(
            handler,
            json!({"timeoutSeconds": timeout, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}),
        )
    };
    let http = |path| json!({"httpGet": {"path": path, "port": 80, "scheme": "HTTP"}});
    let tcp = json!({"tcpSocket": {"port": 80}});
    let rolling = |surge: Value, unavailable: Value| json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    let strategies = json!([null, {"type": "Recreate"}, rolling(0.into(), 1.into()), rolling(1.into(), 0.into()), rolling(1.into(), 1.into())]);
    let sources = json!([null, {"emptyDir": {}}, {"emptyDir": {"medium": "Memory"}}, {"persistentVolumeClaim": {"claimName": "c"}}]);

    vec![
        knob("metadata/labels/team", json!([null, "a", "b"]), Leaf),
        with_default(1.into(), knob("spec/replicas", json!([null, 0, 2, 3]), Leaf)),
        knob("spec/minReadySeconds", json!([null, 5, 100]), Entangled),
        with_default(600.into(), knob("spec/progressDeadlineSeconds", json!([null, 50, 200]), Entangled)),
        with_default(rolling("25%".into(), "25%".into()), knob("spec/strategy", strategies, Composite)),
        knob("spec/template/metadata/labels/tier", json!([null, "a", "b"]), Leaf),
        knob("spec/template/metadata/annotations/note", json!([null, "a", "b"]), Leaf),
        knob(format!("{POD}/serviceAccountName"), json!([null, "a", "b"]), Leaf),
        knob(format!("{POD}/nodeSelector/arch"), json!([null, "a", "b"]), Leaf),
        knob(format!("{POD}/nodeSelector/pool"), json!([null, "a", "b"]), Leaf),
        knob(format!("{POD}/securityContext/runAsUser"), json!([null, 1, 2]), Leaf),
        knob(format!("{POD}/tolerations/key=a"), toleration.clone(), Item),
        knob(format!("{POD}/tolerations/key=b"), toleration, Item),
        knob(format!("{POD}/volumes/name=logs"), sources, Composite),
        knob(format!("{POD}/containers/name=agent"), json!([null, {"image": "agent:1"}, {"image": "agent:2"}]), Item),
        knob(format!("{APP}/image"), json!(["app:1", "app:2", "app:3", "app:4"]), Leaf),
        with_default(
            "IfNotPresent".into(),
            knob(format!("{APP}/imagePullPolicy"), json!([null, "Always", "Never"]), Leaf),
        ),
        knob(format!("{APP}/args"), json!([null, ["a"], ["a", "b"], ["b", "a"]]), Leaf),
        knob(format!("{APP}/env/name=A"), variable.clone(), Item),
        knob(format!("{APP}/env/name=B"), variable.clone(), Item),
        knob(format!("{APP}/env/name=C"), variable, Item),
        knob(format!("{APP}/resources/requests/cpu"), json!([null, "100m", "500m"]), Entangled),
        knob(format!("{APP}/resources/limits/cpu"), json!([null, "200m", "1"]), Entangled),
        knob(format!("{APP}/resources/requests/memory"), json!([null, "1Gi", "2Gi"]), Leaf),
        knob(
            format!("{APP}/readinessProbe"),
            json!([null, probe(http("/"), 1), probe(http("/new"), 1), probe(http("/"), 5), probe(tcp, 1)]),
            Composite,
        ),
        knob(format!("{APP}/volumeMounts/mountPath=logs"), json!([null, {"name": "logs"}]), Entangled),
        knob(format!("{APP}/ports/containerPort=80"), json!([null, {"name": "http"}, {"name": "old"}]), Composite),
        knob(format!("{APP}/ports/containerPort=81"), json!([null, {"name": "http"}]), Entangled),
        knob(format!("{APP}/securityContext/privileged"), json!([null, true]), Entangled),
        knob(format!("{APP}/securityContext/allowPrivilegeEscalation"), json!([null, false]), Entangled),
    ]
}
