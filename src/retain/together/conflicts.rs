//! Fields that are each valid, but not together. docs/merging.md has the same table.
//!
//! Source: `pkg/apis/core/validation/validation.go` and its siblings for `apps`, `batch` and `autoscaling` in Kubernetes.

use std::collections::HashSet;

use super::{containers, items, jobs, name, number};
use crate::object::Json;

#[derive(Clone, Copy, PartialEq)]
pub enum Within {
    Spec,
    /// A Job's spec, be it in a CronJob.
    Job,
    Pod,
    /// Init containers too.
    Containers,
    InitContainers,
}

pub struct Conflict {
    pub within: Within,
    arises: fn(&Json<'_>) -> bool,
    /// These become the hub's one after the other, until the conflict is gone. A dot leads into a struct.
    fields: &'static [&'static str],
    pub why: &'static str,
}

const ONLY_FOR_SIDECARS: &[&str] = &["restartPolicy", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe"];
const ONLY_ON_LINUX: &[&str] = &[
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsUser",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "sysctls",
];

pub const CONFLICTS: &[Conflict] = &[
    Conflict {
        within: Within::Containers,
        arises: has_privileges_but_may_not_escalate,
        fields: &["securityContext"],
        why: "a privileged container must allow privilege escalation",
    },
    Conflict {
        within: Within::Containers,
        arises: |container| {
            let is_two_way = |mount: &Json<'_>| mount.str_at(&["mountPropagation"]) == Some("Bidirectional");
            items(container, "volumeMounts").iter().any(is_two_way)
                && !is_on(container, &["securityContext", "privileged"])
        },
        fields: &["securityContext", "volumeMounts"],
        why: "a Bidirectional mount needs a privileged container",
    },
    Conflict {
        within: Within::InitContainers,
        arises: |container| {
            container.str_at(&["restartPolicy"]) != Some("Always")
                && ONLY_FOR_SIDECARS.iter().skip(1).any(|field| container.get(field).is_some())
        },
        fields: ONLY_FOR_SIDECARS,
        why: "only an init container that restarts may have probes and hooks",
    },
    Conflict {
        within: Within::Pod,
        arises: |pod| items(pod, "containers").is_empty(),
        fields: &["containers"],
        why: "no container would be left",
    },
    Conflict {
        within: Within::Pod,
        arises: has_clashing_host_ports,
        fields: &["hostNetwork", "initContainers", "containers"],
        why: "host ports must differ, and on the host's network be the containers' own",
    },
    Conflict {
        within: Within::Pod,
        arises: |pod| {
            pod.str_at(&["dnsPolicy"]) == Some("None")
                && pod.at(&["dnsConfig", "nameservers"]).is_none_or(Json::is_empty)
        },
        fields: &["dnsPolicy", "dnsConfig"],
        why: "dnsPolicy None needs name servers",
    },
    Conflict {
        within: Within::Pod,
        arises: |pod| {
            let shares_any = ["hostNetwork", "hostPID", "hostIPC"].iter().any(|field| is_on(pod, &[field]));
            (is_on(pod, &["hostPID"]) && is_on(pod, &["shareProcessNamespace"]))
                || (shares_any && pod.get("hostUsers") == Some(&Json::Bool(false)))
        },
        fields: &["shareProcessNamespace", "hostUsers", "hostPID", "hostIPC", "hostNetwork"],
        why: "these namespaces cannot be shared together",
    },
    Conflict {
        within: Within::Pod,
        arises: has_settings_of_another_system,
        fields: &["os", "securityContext", "initContainers", "containers"],
        why: "spec.os forbids this security setting",
    },
    Conflict {
        within: Within::Pod,
        arises: |pod| {
            let declared: HashSet<_> = items(pod, "resourceClaims").iter().map(name).collect();
            let mut used = containers(pod).filter_map(|one| one.get("resources")).flat_map(|one| items(one, "claims"));
            used.any(|claim| !declared.contains(&name(claim)))
        },
        fields: &["resourceClaims", "initContainers", "containers"],
        why: "a container would use a resource claim that the pod lacks",
    },
    Conflict {
        within: Within::Spec,
        arises: |spec| {
            number(spec, "progressDeadlineSeconds")
                .is_some_and(|deadline| deadline <= number(spec, "minReadySeconds").unwrap_or(0))
        },
        fields: &["progressDeadlineSeconds", "minReadySeconds"],
        why: "progressDeadlineSeconds must exceed minReadySeconds",
    },
    Conflict {
        within: Within::Spec,
        arises: |spec| count_zeros(spec, "strategy") == Some(2),
        fields: &["strategy"],
        why: "maxSurge and maxUnavailable cannot both be zero",
    },
    Conflict {
        within: Within::Spec,
        arises: |spec| matches!(count_zeros(spec, "updateStrategy"), Some(0 | 2)),
        fields: &["updateStrategy"],
        why: "exactly one of a DaemonSet's maxSurge and maxUnavailable must be zero",
    },
    Conflict {
        within: Within::Spec,
        arises: |spec| exceeds(spec, "minReplicas", "maxReplicas"),
        fields: &["minReplicas", "maxReplicas"],
        why: "minReplicas cannot exceed maxReplicas",
    },
    Conflict {
        within: Within::Spec,
        arises: |spec| {
            spec.get("timeZone").is_some() && spec.str_at(&["schedule"]).is_some_and(|text| text.contains("TZ"))
        },
        fields: &["timeZone", "schedule"],
        why: "a schedule with a time zone of its own allows no timeZone",
    },
    Conflict {
        within: Within::Job,
        arises: jobs::has_unfit_failure_policy,
        fields: &[
            "podReplacementPolicy",
            "template.spec.restartPolicy",
            "backoffLimitPerIndex",
            "podFailurePolicy",
            "template.spec.initContainers",
            "template.spec.containers",
        ],
        why: "podFailurePolicy must fit the Job's restarts, replacements, indexes and containers",
    },
    Conflict {
        within: Within::Job,
        arises: jobs::has_unfit_indexes,
        fields: &[
            "maxFailedIndexes",
            "backoffLimitPerIndex",
            "successPolicy",
            "completionMode",
            "completions",
            "template.spec.restartPolicy",
            "podFailurePolicy",
        ],
        why: "settings for indexes need an Indexed Job with enough completions",
    },
];

impl Conflict {
    pub fn repaired<'a>(&self, merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
        let mut merged = merged.clone();
        if (self.arises)(&merged) && !(self.arises)(written) {
            for field in self.fields {
                let keys: Vec<_> = field.split('.').collect();
                merged = merged.with(&keys, written.at(&keys).cloned());
                if !(self.arises)(&merged) {
                    break;
                }
            }
        }
        merged
    }
}

fn has_privileges_but_may_not_escalate(container: &Json<'_>) -> bool {
    let Some(context) = container.get("securityContext") else { return false };
    let added = context.items_at(&["capabilities", "add"]);
    context.get("allowPrivilegeEscalation") == Some(&Json::Bool(false))
        && (is_on(context, &["privileged"]) || added.iter().any(|one| one.as_str() == Some("CAP_SYS_ADMIN")))
}

fn has_clashing_host_ports(pod: &Json<'_>) -> bool {
    let mut taken = HashSet::new();
    let mut ports = items(pod, "containers").iter().flat_map(|container| items(container, "ports"));
    ports.any(|port| {
        let Some(host_port) = number(port, "hostPort").filter(|&number| number != 0) else { return false };
        let is_foreign = is_on(pod, &["hostNetwork"]) && number(port, "containerPort") != Some(host_port);
        is_foreign || !taken.insert((host_port, port.str_at(&["protocol"]), port.str_at(&["hostIP"])))
    })
}

fn has_settings_of_another_system(pod: &Json<'_>) -> bool {
    let forbidden = match pod.str_at(&["os", "name"]) {
        Some("windows") => ONLY_ON_LINUX,
        Some("linux") => &["windowsOptions"],
        _ => return false,
    };
    let mut contexts = containers(pod).chain([pod]).filter_map(|holder| holder.get("securityContext"));
    contexts.any(|context| forbidden.iter().any(|field| context.get(field).is_some()))
}

/// How many of `maxSurge` and `maxUnavailable` are zero, if the strategy has both.
fn count_zeros(spec: &Json<'_>, strategy: &str) -> Option<usize> {
    let update = spec.at(&[strategy, "rollingUpdate"])?;
    let is_zero = |value: &&&Json<'_>| value.as_str() == Some("0%") || ***value == Json::Number(0.into());
    Some([update.get("maxSurge")?, update.get("maxUnavailable")?].iter().filter(is_zero).count())
}

fn exceeds(holder: &Json<'_>, field: &str, limit: &str) -> bool {
    number(holder, field).zip(number(holder, limit)).is_some_and(|(value, limit)| value > limit)
}

fn is_on(holder: &Json<'_>, keys: &[&str]) -> bool {
    holder.at(keys) == Some(&Json::Bool(true))
}
