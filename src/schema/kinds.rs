//! The built-in kinds. An end-to-end test holds their defaults to those of a real API server.
//!
//! Sources in Kubernetes: each group's `types.go`, `defaults.go` and `validation.go`.

use super::Union::{Discriminated, OneOf, Pair};
use super::pod::{self, CLAIM_SPEC, METADATA, SELECTOR, TEMPLATE};
use super::types::*;
use crate::object::Json;

pub fn find(api_version: &str, kind: &str) -> Option<&'static Type> {
    Some(match (api_version, kind) {
        ("apps/v1", "Deployment") => &DEPLOYMENT,
        ("apps/v1", "StatefulSet") => &STATEFUL_SET,
        ("apps/v1", "DaemonSet") => &DAEMON_SET,
        ("apps/v1", "ReplicaSet") => &REPLICA_SET,
        ("batch/v1", "Job") => &JOB,
        ("batch/v1", "CronJob") => &CRON_JOB,
        ("v1", "Pod") => &POD,
        ("v1", "ConfigMap") => &CONFIG_MAP,
        ("v1", "Secret") => &SECRET,
        ("v1", "Service") => &SERVICE,
        ("v1", "ServiceAccount") => &SERVICE_ACCOUNT,
        ("v1", "PersistentVolumeClaim") => &CLAIM,
        ("v1", "ResourceQuota") => &QUOTA,
        ("networking.k8s.io/v1", "Ingress") => &INGRESS,
        ("networking.k8s.io/v1", "NetworkPolicy") => &NETWORK_POLICY,
        ("autoscaling/v2", "HorizontalPodAutoscaler") => &AUTOSCALER,
        ("policy/v1", "PodDisruptionBudget") => &DISRUPTION_BUDGET,
        ("rbac.authorization.k8s.io/v1", "Role" | "ClusterRole") => &ROLE,
        ("rbac.authorization.k8s.io/v1", "RoleBinding" | "ClusterRoleBinding") => &BINDING,
        _ => return None,
    })
}

const META: (&str, Type) = ("metadata", METADATA);
pub const CUSTOM: Type = structure(&[META]);

// Workloads.

const STRATEGY: &[super::Union] = &[Discriminated { discriminator: "type", member: "rollingUpdate" }];
const ROLLING: (&str, Type) = ("type", text("RollingUpdate"));
const REPLICAS: (&str, Type) = ("replicas", number(1));
const PODS: [(&str, Type); 2] = [("selector", SELECTOR), ("template", TEMPLATE)];
const HISTORY: (&str, Type) = ("revisionHistoryLimit", number(10));

const DEPLOYMENT: Type = structure(&[META, ("spec", DEPLOYMENT_SPEC)]);
const DEPLOYMENT_SPEC: Type = structure(&[
    PODS[0],
    PODS[1],
    REPLICAS,
    HISTORY,
    ("progressDeadlineSeconds", number(600)),
    (
        "strategy",
        always_sent(&[
            ROLLING,
            ("rollingUpdate", optional(&[("maxSurge", text("25%")), ("maxUnavailable", text("25%"))])),
        ])
        .with_unions(STRATEGY),
    ),
]);

const STATEFUL_SET: Type = structure(&[META, ("spec", STATEFUL_SET_SPEC)]);
const STATEFUL_SET_SPEC: Type = structure(&[
    PODS[0],
    PODS[1],
    REPLICAS,
    HISTORY,
    ("serviceName", text("")),
    ("podManagementPolicy", text("OrderedReady")),
    (
        "persistentVolumeClaimRetentionPolicy",
        optional(&[("whenDeleted", text("Retain")), ("whenScaled", text("Retain"))]),
    ),
    ("volumeClaimTemplates", list(&["metadata.name"], &CLAIM_TEMPLATE)),
    (
        "updateStrategy",
        always_sent(&[
            ROLLING,
            ("rollingUpdate", optional(&[("partition", number(0)), ("maxUnavailable", number(1))])),
        ])
        .with_unions(STRATEGY),
    ),
]);
const CLAIM_TEMPLATE: Type = structure(&[
    META,
    ("spec", CLAIM_SPEC),
    ("apiVersion", text("v1")),
    ("kind", text("PersistentVolumeClaim")),
    ("status", always_sent(&[("phase", text("Pending"))])),
]);

const DAEMON_SET: Type = structure(&[META, ("spec", DAEMON_SET_SPEC)]);
const DAEMON_SET_SPEC: Type = structure(&[
    PODS[0],
    PODS[1],
    HISTORY,
    (
        "updateStrategy",
        always_sent(&[ROLLING, ("rollingUpdate", optional(&[("maxSurge", number(0)), ("maxUnavailable", number(1))]))])
            .with_unions(STRATEGY),
    ),
]);

const REPLICA_SET: Type = structure(&[META, ("spec", structure(&[PODS[0], PODS[1], REPLICAS]))]);
const POD: Type = structure(&[META, ("spec", pod::SPEC)]);

const JOB: Type = structure(&[META, ("spec", JOB_SPEC)]);
const JOB_SPEC: Type = structure(&[
    PODS[0],
    PODS[1],
    ("completions", UNKNOWN.with_default(DefaultValue::From("parallelism", completions))),
    ("parallelism", number(1)),
    ("completionMode", text("NonIndexed")),
    ("suspend", switch(false)),
    ("manualSelector", switch(false)),
    ("backoffLimit", UNKNOWN.with_default(DefaultValue::From("backoffLimitPerIndex", backoff_limit))),
    ("podReplacementPolicy", UNKNOWN.with_default(DefaultValue::From("podFailurePolicy", replacement_policy))),
]);

/// A Job with a `parallelism` and no `completions` works off a queue. An unset `parallelism` arrives as 1.
fn completions<'a>(parallelism: Option<&Json<'a>>) -> Option<Json<'a>> {
    let one = Json::Number(1.into());
    parallelism.is_none_or(|count| *count == one).then_some(one)
}

fn backoff_limit<'a>(per_index: Option<&Json<'a>>) -> Option<Json<'a>> {
    Some(Json::Number(if per_index.is_some() { i32::MAX } else { 6 }.into()))
}

fn replacement_policy<'a>(failure_policy: Option<&Json<'a>>) -> Option<Json<'a>> {
    Some(Json::String(if failure_policy.is_some() { "Failed" } else { "TerminatingOrFailed" }.into()))
}

const CRON_JOB: Type = structure(&[META, ("spec", CRON_JOB_SPEC)]);
const CRON_JOB_SPEC: Type = structure(&[
    // A Job's own defaults are filled in only when the Job is made.
    ("jobTemplate", structure(&[META, ("spec", structure(&PODS))])),
    ("concurrencyPolicy", text("Allow")),
    ("suspend", switch(false)),
    ("successfulJobsHistoryLimit", number(3)),
    ("failedJobsHistoryLimit", number(1)),
]);

// Configuration and storage.

const CONFIG_MAP: Type = structure(&[META, ("data", FREE_MAP), ("binaryData", FILES)]);
const SECRET: Type =
    structure(&[META, ("data", FILES.with_unions(&[Pair(["tls.crt", "tls.key"])])), ("type", text("Opaque"))]);
const SERVICE_ACCOUNT: Type =
    structure(&[META, ("secrets", list(&["name"], &UNKNOWN)), ("imagePullSecrets", list(&["name"], &UNKNOWN))]);
const CLAIM: Type = structure(&[META, ("spec", CLAIM_SPEC)]);
const QUOTA: Type = structure(&[META, ("spec", always_sent(&[("hard", QUANTITIES)]))]);

// Networking.

const SERVICE: Type = structure(&[META, ("spec", SERVICE_SPEC)]);
const SERVICE_SPEC: Type = structure(&[
    ("selector", LABEL_MATCH),
    ("ports", list(&["port", "protocol"], &SERVICE_PORT)),
    ("type", text("ClusterIP")),
    ("sessionAffinity", text("None")),
    ("sessionAffinityConfig", optional(&[("clientIP", optional(&[("timeoutSeconds", number(10_800))]))])),
    ("externalTrafficPolicy", text("Cluster")),
    ("internalTrafficPolicy", text("Cluster")),
    ("allocateLoadBalancerNodePorts", switch(true)),
]);
const SERVICE_PORT: Type = structure(&[
    ("protocol", text("TCP")),
    ("targetPort", UNKNOWN.with_default(DefaultValue::From("port", pod::same))),
]);

const INGRESS: Type = structure(&[META, ("spec", INGRESS_SPEC)]);
const INGRESS_SPEC: Type = always_sent(&[
    ("defaultBackend", BACKEND),
    ("rules", list(&["host"], &structure(&[("http", valid_only_whole(&[("paths", INGRESS_PATHS)]))]))),
]);
const INGRESS_PATHS: Type = list(&["path"], &structure(&[("backend", BACKEND)]));
const BACKEND: Type =
    valid_only_whole(&[("service", ATOMIC), ("resource", ATOMIC)]).with_unions(&[OneOf(&["service", "resource"])]);

const NETWORK_POLICY: Type = structure(&[META, ("spec", NETWORK_POLICY_SPEC)]);
const NETWORK_POLICY_SPEC: Type = always_sent(&[
    // Both sides' labels together would select fewer pods than either meant to protect.
    ("podSelector", ATOMIC.with_default(DefaultValue::Json("{}"))),
    ("policyTypes", UNKNOWN.with_default(DefaultValue::From("egress", policy_types))),
    ("ingress", NETWORK_RULES),
    ("egress", NETWORK_RULES),
]);
const NETWORK_RULES: Type = list(&[], &atomic(&[("ports", list(&[], &structure(&[("protocol", text("TCP"))])))]));

fn policy_types<'a>(egress: Option<&Json<'a>>) -> Option<Json<'a>> {
    Json::parse(if Json::items_of(egress).is_empty() { r#"["Ingress"]"# } else { r#"["Ingress","Egress"]"# }).ok()
}

// Scaling.

const AUTOSCALER: Type = structure(&[META, ("spec", AUTOSCALER_SPEC)]);
const AUTOSCALER_SPEC: Type = structure(&[
    ("scaleTargetRef", ATOMIC),
    ("minReplicas", number(1)),
    (
        "metrics",
        list(METRIC_KEY, &structure(&[]).with_others(&METRIC_SOURCE)).with_default(DefaultValue::Json(CPU_AT_80)),
    ),
    ("behavior", optional(&[("scaleUp", SCALE_UP), ("scaleDown", SCALE_DOWN)])),
]);
const METRIC_KEY: &[&str] = &[
    "type",
    "resource.name",
    "containerResource.name",
    "containerResource.container",
    "pods.metric.name",
    "object.metric.name",
    "external.metric.name",
];
const METRIC_SOURCE: Type = valid_only_whole(&[("target", ATOMIC), ("describedObject", ATOMIC)]);
const CPU_AT_80: &str =
    r#"[{"type":"Resource","resource":{"name":"cpu","target":{"type":"Utilization","averageUtilization":80}}}]"#;
const SCALE_UP: Type = optional(&[
    ("stabilizationWindowSeconds", number(0)),
    ("selectPolicy", text("Max")),
    (
        "policies",
        SCALING_POLICIES.with_default(DefaultValue::Json(
            r#"[{"type":"Pods","value":4,"periodSeconds":15},{"type":"Percent","value":100,"periodSeconds":15}]"#,
        )),
    ),
]);
const SCALE_DOWN: Type = optional(&[
    ("selectPolicy", text("Max")),
    (
        "policies",
        SCALING_POLICIES.with_default(DefaultValue::Json(r#"[{"type":"Percent","value":100,"periodSeconds":15}]"#)),
    ),
]);
const SCALING_POLICIES: Type = list(&[], &UNKNOWN);

const DISRUPTION_BUDGET: Type = structure(&[
    META,
    ("spec", always_sent(&[("selector", SELECTOR)]).with_unions(&[OneOf(&["minAvailable", "maxUnavailable"])])),
]);

// Access.

/// One side's verbs with the other's resources would grant what neither did.
const ROLE: Type = structure(&[META, ("rules", list(&[], &ATOMIC).with_default(DefaultValue::Json("null")))]);
const BINDING: Type = structure(&[
    META,
    ("roleRef", atomic(&[("apiGroup", text(RBAC_GROUP))])),
    ("subjects", list(&["kind", "namespace", "name"], &atomic(&[("apiGroup", text(RBAC_GROUP))]))),
]);
const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
