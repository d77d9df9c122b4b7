//! Metadata and pods.
//!
//! Sources in Kubernetes: the markers in `k8s.io/api/core/v1/types.go`, `pkg/apis/core/v1/defaults.go` and
//! `pkg/apis/core/validation/validation.go`.

use super::Union::{self, Discriminated, OneBeside, OneOf};
use super::types::*;
use crate::object::Json;

const ITEM: Type = structure(&[]);

pub const METADATA: Type = always_sent(&[
    ("labels", FREE_MAP),
    ("annotations", FREE_MAP),
    ("ownerReferences", list(&["uid"], &ITEM)),
    ("managedFields", list(&["manager", "operation", "apiVersion", "subresource"], &UNKNOWN)),
    // Kubernetes before 1.34 sends this in every template.
    ("creationTimestamp", UNKNOWN.with_default(DefaultValue::Json("null"))),
]);

const EXPRESSIONS: Type =
    list(&["key"], &ITEM.with_unions(&[Discriminated { discriminator: "operator", member: "values" }]));
pub const SELECTOR: Type = valid_only_whole(&[("matchLabels", FREE_MAP), ("matchExpressions", EXPRESSIONS)]);
pub const RESOURCES: Type =
    always_sent(&[("requests", QUANTITIES), ("limits", QUANTITIES), ("claims", list(&["name"], &ITEM))]);
pub const CLAIM_SPEC: Type =
    structure(&[("resources", RESOURCES), ("selector", SELECTOR), ("volumeMode", text("Filesystem"))]);

const FIELD_REFERENCE: Type = atomic(&[("apiVersion", text("v1"))]);
const RESOURCE_REFERENCE: Type = atomic(&[("divisor", text("0"))]);
const VARIABLE: Type = structure(&[(
    "valueFrom",
    valid_only_whole(&[
        ("fieldRef", FIELD_REFERENCE),
        ("resourceFieldRef", RESOURCE_REFERENCE),
        ("fileKeyRef", atomic(&[("optional", switch(false))])),
    ])
    .with_others(&ATOMIC)
    .with_unions(&[OneOf(&["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"])]),
)])
.with_unions(&[OneOf(&["value", "valueFrom"])]);
const VARIABLES_FROM: Type =
    structure(&[("configMapRef", WHOLE), ("secretRef", WHOLE)]).with_unions(&[OneOf(&["configMapRef", "secretRef"])]);

const WHOLE: Type = valid_only_whole(&[]);
const HANDLERS: &[Union] = &[OneOf(&["exec", "httpGet", "tcpSocket", "grpc", "sleep"])];
const HTTP_GET: Type = valid_only_whole(&[("path", text("/")), ("scheme", text("HTTP"))]);
const HOOK: Type = valid_only_whole(&[("httpGet", HTTP_GET), ("exec", WHOLE), ("tcpSocket", WHOLE), ("sleep", WHOLE)])
    .with_unions(HANDLERS);
const PROBE: Type = valid_only_whole(&[
    ("httpGet", HTTP_GET),
    ("exec", WHOLE),
    ("tcpSocket", WHOLE),
    ("grpc", valid_only_whole(&[("service", text(""))])),
    ("timeoutSeconds", number(1)),
    ("periodSeconds", number(10)),
    ("successThreshold", number(1)),
    ("failureThreshold", number(3)),
])
.with_unions(HANDLERS);

const PROFILE: Type = WHOLE.with_unions(&[Discriminated { discriminator: "type", member: "localhostProfile" }]);
const SECURITY: Fields = &[
    ("capabilities", optional(&[])),
    ("seccompProfile", PROFILE),
    ("appArmorProfile", PROFILE),
    ("windowsOptions", optional(&[])),
];

const CONTAINER: Type = structure(&[
    ("resources", RESOURCES),
    ("env", list(&["name"], &VARIABLE)),
    ("envFrom", list(&[], &VARIABLES_FROM)),
    ("ports", list(&["containerPort", "protocol"], &structure(&[("protocol", text("TCP"))]))),
    ("volumeMounts", list(&["mountPath"], &ITEM.with_unions(&[OneOf(&["subPath", "subPathExpr"])]))),
    ("volumeDevices", list(&["devicePath"], &ITEM)),
    ("livenessProbe", PROBE),
    ("readinessProbe", PROBE),
    ("startupProbe", PROBE),
    ("lifecycle", optional(&[("postStart", HOOK), ("preStop", HOOK)])),
    ("securityContext", optional(SECURITY)),
    ("imagePullPolicy", UNKNOWN.with_default(DefaultValue::From("image", pull_policy))),
    ("terminationMessagePath", text("/dev/termination-log")),
    ("terminationMessagePolicy", text("File")),
]);

/// `Always` for the tag `latest`, which an image with neither tag nor digest has too.
fn pull_policy<'a>(image: Option<&Json<'a>>) -> Option<Json<'a>> {
    let is_latest = image.and_then(Json::as_str).is_some_and(|image| {
        let (name, digest) = image.split_once('@').unwrap_or((image, ""));
        let tag = name.rsplit('/').next().and_then(|last| last.split_once(':'));
        tag.map_or(digest.is_empty(), |(_, tag)| tag == "latest")
    });
    Some(Json::String(if is_latest { "Always" } else { "IfNotPresent" }.into()))
}

const FILE_MODE: (&str, Type) = ("defaultMode", number(0o644));
const POD_FILES: (&str, Type) =
    ("items", list(&[], &structure(&[("fieldRef", FIELD_REFERENCE), ("resourceFieldRef", RESOURCE_REFERENCE)])));
const PROJECTION: Type = structure(&[
    ("downwardAPI", valid_only_whole(&[POD_FILES])),
    ("serviceAccountToken", valid_only_whole(&[("expirationSeconds", number(3600))])),
])
.with_unions(&[OneOf(&[
    "secret",
    "configMap",
    "downwardAPI",
    "serviceAccountToken",
    "clusterTrustBundle",
    "podCertificate",
])]);
const CLAIM_TEMPLATE: Type = valid_only_whole(&[("metadata", METADATA), ("spec", CLAIM_SPEC)]);
const VOLUME: Type = structure(&[
    ("configMap", valid_only_whole(&[FILE_MODE])),
    ("secret", valid_only_whole(&[FILE_MODE])),
    ("downwardAPI", valid_only_whole(&[FILE_MODE, POD_FILES])),
    ("projected", valid_only_whole(&[FILE_MODE, ("sources", list(&[], &PROJECTION))])),
    ("hostPath", valid_only_whole(&[("type", text(""))])),
    ("ephemeral", valid_only_whole(&[("volumeClaimTemplate", CLAIM_TEMPLATE)])),
    ("image", valid_only_whole(&[("pullPolicy", UNKNOWN.with_default(DefaultValue::From("reference", pull_policy)))])),
])
.with_others(&WHOLE)
.with_unions(&[OneBeside("name")]);

const NODE_TERM: Type = structure(&[("matchExpressions", EXPRESSIONS), ("matchFields", EXPRESSIONS)]);
const NODE_AFFINITY: Type = optional(&[
    (
        "requiredDuringSchedulingIgnoredDuringExecution",
        valid_only_whole(&[("nodeSelectorTerms", list(&[], &NODE_TERM))]),
    ),
    ("preferredDuringSchedulingIgnoredDuringExecution", list(&[], &structure(&[("preference", NODE_TERM)]))),
]);
const POD_TERM: Type = structure(&[("labelSelector", SELECTOR), ("namespaceSelector", SELECTOR)]);
const POD_AFFINITY: Type = optional(&[
    ("requiredDuringSchedulingIgnoredDuringExecution", list(&[], &POD_TERM)),
    ("preferredDuringSchedulingIgnoredDuringExecution", list(&[], &structure(&[("podAffinityTerm", POD_TERM)]))),
]);
const TOLERATION: Type = ITEM.with_unions(&[
    Discriminated { discriminator: "operator", member: "value" },
    Discriminated { discriminator: "effect", member: "tolerationSeconds" },
]);

pub const SPEC: Type = Type {
    is_pod_spec: true,
    ..structure(&[
        ("containers", list(&["name"], &CONTAINER)),
        ("initContainers", list(&["name"], &CONTAINER)),
        ("ephemeralContainers", list(&["name"], &CONTAINER)),
        ("volumes", list(&["name"], &VOLUME)),
        ("imagePullSecrets", list(&["name"], &ITEM)),
        (
            "resourceClaims",
            list(&["name"], &ITEM.with_unions(&[OneOf(&["resourceClaimName", "resourceClaimTemplateName"])])),
        ),
        ("hostAliases", list(&["ip"], &ITEM)),
        ("tolerations", list(&["key", "effect"], &TOLERATION)),
        ("topologySpreadConstraints", list(&["topologyKey", "whenUnsatisfiable"], &POD_TERM)),
        ("nodeSelector", LABEL_MATCH),
        ("overhead", QUANTITIES),
        ("resources", Type { shape: Shape::Optional, ..RESOURCES }),
        (
            "affinity",
            optional(&[
                ("nodeAffinity", NODE_AFFINITY),
                ("podAffinity", POD_AFFINITY),
                ("podAntiAffinity", POD_AFFINITY),
            ]),
        ),
        ("securityContext", always_sent(SECURITY)),
        ("dnsConfig", optional(&[])),
        ("os", WHOLE),
        ("serviceAccount", UNKNOWN.with_default(DefaultValue::From("serviceAccountName", same))),
        ("restartPolicy", text("Always")),
        ("dnsPolicy", text("ClusterFirst")),
        ("schedulerName", text("default-scheduler")),
        ("terminationGracePeriodSeconds", number(30)),
    ])
};

pub const TEMPLATE: Type = structure(&[("metadata", METADATA), ("spec", SPEC)]);

/// For a field that defaults to another's value.
pub fn same<'a>(other: Option<&Json<'a>>) -> Option<Json<'a>> {
    other.cloned()
}
