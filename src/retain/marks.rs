//! The marks that tools leave on objects: our own annotations, and the syncers'.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use crate::object::{FieldPath, Json, Object};

pub const PREFIX: &str = "kube-retain.dev/";
pub const SKIP: &str = "kube-retain.dev/skip";
pub const KEEP: &str = "kube-retain.dev/keep";
pub const BASELINE: &str = "kube-retain.dev/baseline";

/// The field manager of `kube-retain release`, which alone may edit a baseline.
pub const RELEASE_MANAGER: &str = "kube-retain-release";

/// The field manager that lets a raised count through a hold. What it sets is the hub's.
pub const RAISING_MANAGER: &str = "kube-retain-for-hub";

pub const KARMADAS_ANNOTATIONS: &str = "resourcetemplate.karmada.io/managed-annotations";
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

/// Whether Karmada itself puts such a label or annotation on what it propagates.
pub(super) fn is_karmadas_own(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    (domain == "karmada.io" || domain.ends_with(".karmada.io")) && !key.ends_with("/retain-replicas")
}

/// Karmada sends nothing if its manifest equals the stored object, so we would never hear that the hub has caught up
/// with a local value. It drops the annotations that the stored list has and its own has not, so with the baseline in
/// that list, the two always differ.
pub(super) fn listed_for_karmada<'a>(body: &Json<'a>) -> Json<'a> {
    match body.str_at(&["metadata", "annotations", KARMADAS_ANNOTATIONS]) {
        Some(list) if !list.split(',').any(|key| key == BASELINE) => {
            body.with_annotation(KARMADAS_ANNOTATIONS, Some(Json::String(format!("{list},{BASELINE}").into())))
        }
        _ => body.clone(),
    }
}

/// Whether one of Karmada's lists is the other with the baseline added.
pub(super) fn only_lists_the_baseline(key: &str, new: &Json<'_>, old: &Json<'_>) -> bool {
    let without = new.as_str().and_then(|list| list.strip_suffix(BASELINE)?.strip_suffix(','));
    key == KARMADAS_ANNOTATIONS && without.is_some() && without == old.as_str()
}

/// Whether Karmada lists an annotation as the hub's. `None` if the object has no such list.
pub(super) fn is_listed_by_karmada(object: &Object<'_>, key: &str) -> Option<bool> {
    Some(object.annotation(KARMADAS_ANNOTATIONS)?.split(',').any(|listed| listed.trim() == key))
}

/// The labels and annotations that Karmada lists as the hub's. It carries all others along from the member.
pub struct KarmadaKeys<'o> {
    labels: KeyList<'o>,
    annotations: KeyList<'o>,
}

/// Most reviews never look into it.
struct KeyList<'o> {
    text: &'o str,
    keys: OnceCell<BTreeSet<&'o str>>,
}

impl KeyList<'_> {
    fn contains(&self, key: &str) -> bool {
        self.keys.get_or_init(|| self.text.split(',').map(str::trim).collect()).contains(key)
    }
}

impl<'o> KarmadaKeys<'o> {
    /// `None` if the object is not Karmada's.
    pub fn of(object: &'o Object<'_>) -> Option<Self> {
        let labels = object.annotation("resourcetemplate.karmada.io/managed-labels");
        let annotations = object.annotation(KARMADAS_ANNOTATIONS);
        let keys = |list: Option<&'o str>| KeyList { text: list.unwrap_or_default(), keys: OnceCell::new() };
        labels.or(annotations).map(|_| Self { labels: keys(labels), annotations: keys(annotations) })
    }

    pub fn include(&self, path: &FieldPath<'_>) -> bool {
        match path.parent() {
            Some(map) if map.is(&["metadata", "labels"]) => self.labels.contains(path.field()),
            Some(map) if map.is(&["metadata", "annotations"]) => self.annotations.contains(path.field()),
            _ => false,
        }
    }
}
