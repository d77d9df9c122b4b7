//! What has to be known of Kubernetes' own kinds. It goes by the names of fields, so it serves look-alikes too.
//!
//! Each table names its source in Kubernetes' repository. docs/merging.md has the same tables for users.

use super::Json;

/// Merge keys, by the name of the list. The first line whose first field all items have applies.
///
/// Source: the `patchMergeKey` and `listMapKey` markers in `k8s.io/api/core/v1/types.go`.
pub const MERGE_KEYS: &[(&str, &[&str])] = &[
    ("containers", &["name"]),
    ("initContainers", &["name"]),
    ("ephemeralContainers", &["name"]),
    ("env", &["name"]),
    ("volumes", &["name"]),
    ("imagePullSecrets", &["name"]),
    ("secrets", &["name"]),
    ("volumeMounts", &["mountPath"]),
    ("volumeDevices", &["devicePath"]),
    ("ports", &["containerPort", "protocol"]),
    ("ports", &["port", "protocol"]),
    ("hostAliases", &["ip"]),
    ("topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"]),
    ("ownerReferences", &["uid"]),
    ("conditions", &["type"]),
    ("managedFields", &["manager", "operation", "apiVersion", "subresource"]),
];

/// A key field that a manifest may leave out, and its default. Source: `pkg/apis/core/v1/defaults.go`.
pub const OPTIONAL_KEY: (&str, &str) = ("protocol", "TCP");

/// Lists with no merge key in which items with another `key` are about another thing, however alike they look.
pub const SUBJECT_IS_KEY: &[&str] = &["tolerations", "matchExpressions", "matchFields"];

/// Where kinds have their pod's spec. Source: `k8s.io/api/{apps,batch,core}/v1/types.go`.
pub const POD_SPECS: &[&[&str]] =
    &[&["spec", "template", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"], &["spec"]];

pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// Structs that arrive as `{}` when their author left them out: Go has no way to omit the first, and the second is
/// a default. Source: `SetDefaults_PodSpec`.
pub fn is_always_sent(field: &str) -> bool {
    matches!(field, "resources" | "securityContext")
}

/// Maps whose entries have owners of their own. `managedFields` spells "owns the empty map" and "owns all of an atomic
/// map" alike, and for these it is always the first. Source: they lack the `mapType=atomic` marker.
pub fn is_granular(field: &str) -> bool {
    const AFFINITIES: &[&str] = &["affinity", "nodeAffinity", "podAffinity", "podAntiAffinity"];
    const OTHERS: &[&str] =
        &["annotations", "capabilities", "data", "dnsConfig", "labels", "lifecycle", "limits", "requests"];
    is_always_sent(field) || AFFINITIES.contains(&field) || OTHERS.contains(&field)
}

/// Maps of quantities, which the API server stores in one spelling.
pub fn holds_quantities(field: &str) -> bool {
    matches!(field, "requests" | "limits")
}

/// Whether this is what the API server gives a workload's or a Service's field that is left out.
///
/// Source: `defaults.go` in `pkg/apis/{apps,batch,core}/v1`.
pub fn is_default(api_version: &str, holder: &str, field: &str, value: &Json<'_>) -> bool {
    let default = match api_version {
        "apps/v1" | "batch/v1" => default_in_a_workload(holder, field),
        "v1" if holder == "spec" => default_in_a_service(field),
        _ => None,
    };
    default.as_ref() == Some(value)
}

fn default_in_a_service(field: &str) -> Option<Json<'static>> {
    match field {
        "externalTrafficPolicy" | "internalTrafficPolicy" => Some(Json::String("Cluster".into())),
        "allocateLoadBalancerNodePorts" => Some(Json::Bool(true)),
        "sessionAffinity" => Some(Json::String("None".into())),
        _ => None,
    }
}

fn default_in_a_workload(holder: &str, field: &str) -> Option<Json<'static>> {
    Some(match field {
        "replicas" | "timeoutSeconds" | "successThreshold" => Json::Number(1.into()),
        "failureThreshold" => Json::Number(3.into()),
        "periodSeconds" | "revisionHistoryLimit" => Json::Number(10.into()),
        "terminationGracePeriodSeconds" => Json::Number(30.into()),
        "progressDeadlineSeconds" => Json::Number(600.into()),
        "suspend" => Json::Bool(false),
        "schedulerName" => Json::String("default-scheduler".into()),
        "terminationMessagePath" => Json::String("/dev/termination-log".into()),
        "terminationMessagePolicy" => Json::String("File".into()),
        // On an init container it makes a sidecar, and has no default.
        "restartPolicy" if holder == "spec" => Json::String("Always".into()),
        "dnsPolicy" => Json::String("ClusterFirst".into()),
        "imagePullPolicy" => Json::String("IfNotPresent".into()),
        "maxSurge" | "maxUnavailable" => Json::String("25%".into()),
        "type" => Json::String("RollingUpdate".into()),
        _ => return None,
    })
}

/// Such a map says no more when it is empty than when it is not there.
pub fn is_void(field: &str, value: &Json<'_>) -> bool {
    value.is_map() && is_granular(field) && value.entries().iter().all(|(key, inner)| is_void(key, inner))
}

/// Fields of one struct that only make sense together.
pub struct Group {
    /// The names of such structs, or of the lists that have them as items.
    pub within: &'static [&'static str],
    pub members: Members,
}

pub enum Members {
    /// At most one of them is there.
    OneOf(&'static [&'static str]),
    /// The same, for every field but this one.
    OneBeside(&'static str),
    /// The value of `kind` says whether `parameters` may be there.
    Typed { kind: &'static str, parameters: &'static str },
    /// Two names for one field.
    Synonyms(&'static [&'static str]),
}

const PROBES: &[&str] = &["livenessProbe", "readinessProbe", "startupProbe"];
const HOOKS: &[&str] = &["postStart", "preStop"];
const PROFILES: &[&str] = &["seccompProfile", "appArmorProfile"];
const HANDLERS: &[&str] = &["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
const REFERENCES: &[&str] = &["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"];
const STRATEGIES: &[&str] = &["strategy", "updateStrategy"];

/// Source: `pkg/apis/core/validation/validation.go` and `pkg/apis/apps/validation/validation.go`.
pub const GROUPS: &[Group] = &[
    Group { within: &["env"], members: Members::OneOf(&["value", "valueFrom"]) },
    Group { within: &["valueFrom"], members: Members::OneOf(REFERENCES) },
    Group { within: &["envFrom"], members: Members::OneOf(&["configMapRef", "secretRef"]) },
    Group { within: PROBES, members: Members::OneOf(HANDLERS) },
    Group { within: HOOKS, members: Members::OneOf(HANDLERS) },
    Group { within: &["volumes"], members: Members::OneBeside("name") },
    Group { within: &["volumeMounts"], members: Members::OneOf(&["subPath", "subPathExpr"]) },
    Group { within: STRATEGIES, members: Members::Typed { kind: "type", parameters: "rollingUpdate" } },
    Group { within: PROFILES, members: Members::Typed { kind: "type", parameters: "localhostProfile" } },
    Group { within: &["tolerations"], members: Members::Typed { kind: "operator", parameters: "value" } },
    Group { within: &["tolerations"], members: Members::Typed { kind: "effect", parameters: "tolerationSeconds" } },
    Group { within: &["matchExpressions"], members: Members::Typed { kind: "operator", parameters: "values" } },
    Group { within: &["spec"], members: Members::Synonyms(&["serviceAccount", "serviceAccountName"]) },
];

impl Group {
    pub fn all_within(name: &str) -> impl Iterator<Item = &'static Self> {
        GROUPS.iter().filter(move |group| group.within.contains(&name))
    }

    pub fn has(&self, field: &str) -> bool {
        match self.members {
            Members::OneOf(names) | Members::Synonyms(names) => names.contains(&field),
            Members::OneBeside(other) => field != other,
            Members::Typed { kind, parameters } => field == kind || field == parameters,
        }
    }

    /// The members that a struct has.
    pub fn part_of<'a>(&self, value: Option<&Json<'a>>) -> Json<'a> {
        value.unwrap_or(&Json::Null).filtered(|field| self.has(field))
    }

    /// Whether two structs differ in this member in a way that makes them different alternatives.
    pub fn tells_apart<'a>(&self, member: &str, one: &Json<'a>, other: &Json<'a>) -> bool {
        let one = one.get(member);
        let other = other.get(member);
        match self.members {
            Members::OneOf(_) | Members::OneBeside(_) => one.is_some() != other.is_some(),
            Members::Typed { kind, .. } => member == kind && one != other,
            Members::Synonyms(_) => one != other,
        }
    }
}

/// All names of a struct's field, if it has more than one.
pub fn synonyms(holder: &str, field: &str) -> &'static [&'static str] {
    let names = Group::all_within(holder).find_map(|group| match group.members {
        Members::Synonyms(names) if group.has(field) => Some(names),
        _ => None,
    });
    names.unwrap_or_default()
}

/// Structs with required fields, which are refused or mean something else when only a part is there.
///
/// Source: as for [`GROUPS`].
pub fn is_invalid_in_part(holder: &str, field: &str) -> bool {
    const OTHERS: &[&str] = &[
        "configMapRef",
        "labelSelector",
        "os",
        "requiredDuringSchedulingIgnoredDuringExecution",
        "secretRef",
        "valueFrom",
    ];
    let is_volume_source = holder == "volumes" && !field.is_empty();
    let tables = [PROBES, HOOKS, HANDLERS, REFERENCES, PROFILES, OTHERS];
    is_volume_source || tables.iter().any(|names| names.contains(&field))
}

/// A reference with one side's name and the other's key would point at something that neither meant.
pub fn is_reference(field: &str) -> bool {
    REFERENCES.contains(&field)
}

/// Metadata that the API server fills in or overwrites after admission. Source: `rest.BeforeUpdate`.
pub const SET_BY_THE_SERVER: &[&str] = &[
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// All annotations of an object together, keys included. Source: `TotalAnnotationSizeLimitB`.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// etcd's default for `--max-request-bytes`.
pub const MAX_OBJECT_BYTES: usize = 1536 << 10;
