//! The marks that tools leave on objects: our own annotations, and the syncers'.

use std::collections::HashSet;

use crate::object::{Object, Place};

pub const PREFIX: &str = "kube-retain.dev/";
pub const SKIP: &str = "kube-retain.dev/skip";
pub const KEEP: &str = "kube-retain.dev/keep";
pub const BASELINE: &str = "kube-retain.dev/baseline";

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Tools write these for themselves, and Flux removes them in a patch of its own, again and again if need be.
pub const HOUSEKEEPING_ANNOTATIONS: &[&str] =
    &[LAST_APPLIED, "kustomize.toolkit.fluxcd.io/checksum", "fluxcd.io/sync-checksum"];
/// Open Cluster Management's agent reads an object, replaces its content and merges into its labels and annotations.
pub const OCM_MANAGERS_START: &str = "work-agent";

/// Whether an annotation is a tool's note to itself, which no rule keeps.
pub fn is_no_content(annotation: &str) -> bool {
    annotation.starts_with(PREFIX) || HOUSEKEEPING_ANNOTATIONS.contains(&annotation)
}

/// The labels and annotations that Karmada lists as the hub's. It carries all others along from the member.
pub struct KarmadaKeys<'o> {
    labels: HashSet<&'o str>,
    annotations: HashSet<&'o str>,
}

impl<'o> KarmadaKeys<'o> {
    /// `None` if the object is not Karmada's.
    pub fn of(object: &'o Object<'_>) -> Option<Self> {
        let labels = object.annotation("resourcetemplate.karmada.io/managed-labels");
        let annotations = object.annotation("resourcetemplate.karmada.io/managed-annotations");
        let keys = |list: Option<&'o str>| list.unwrap_or_default().split(',').map(str::trim).collect();
        labels.or(annotations).map(|_| Self { labels: keys(labels), annotations: keys(annotations) })
    }

    pub fn include(&self, place: &Place<'_>) -> bool {
        match place.parent() {
            Some(map) if map.is(&["metadata", "labels"]) => self.labels.contains(place.field()),
            Some(map) if map.is(&["metadata", "annotations"]) => self.annotations.contains(place.field()),
            _ => false,
        }
    }
}
