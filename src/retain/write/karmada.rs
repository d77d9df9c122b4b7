//! What Karmada does to the objects that it propagates.
//!
//! It writes whole objects, but first copies the member's own labels and annotations into its manifest. To tell those
//! from the hub's, it lists the hub's keys in two annotations.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::marks::BASELINE;
use crate::object::{FieldPath, Json, Object};

pub const MANAGED_LABELS: &str = "resourcetemplate.karmada.io/managed-labels";
pub const MANAGED_ANNOTATIONS: &str = "resourcetemplate.karmada.io/managed-annotations";
pub const RETAIN_REPLICAS: &str = "resourcetemplate.karmada.io/retain-replicas";
pub const RETAIN_REPLICAS_FIELD: &[&str] = &["metadata", "labels", RETAIN_REPLICAS];

/// The labels and annotations that Karmada lists as the hub's.
pub struct KarmadaKeys<'o> {
    labels: KeyList<'o>,
    annotations: KeyList<'o>,
}

/// The text is split only when it is asked about, which most reviews never do.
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
    /// `None` if Karmada has never written the object.
    pub fn of(object: &'o Object<'_>) -> Option<Self> {
        let [labels, annotations] = [MANAGED_LABELS, MANAGED_ANNOTATIONS].map(|list| object.annotation(list));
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

/// Whether Karmada lists an annotation as the hub's. `None` if the object has no such list.
pub fn lists_annotation(object: &Object<'_>, key: &str) -> Option<bool> {
    Some(object.annotation(MANAGED_ANNOTATIONS)?.split(',').any(|listed| listed.trim() == key))
}

/// Whether this is a label or annotation that the hub lacks, and that Karmada copies into each of its writes.
pub fn copies_from_the_member(object: &Object<'_>, path: &FieldPath<'_>) -> bool {
    path.is_label_or_annotation() && KarmadaKeys::of(object).is_some_and(|listed| !listed.include(path))
}

/// Whether Karmada copies the member's replica count into its writes. It does for a Deployment that is labelled on the
/// hub, and the hub's own count then never arrives.
pub fn retains_replicas(object: &Object<'_>) -> bool {
    object.kind() == "Deployment"
        && object.label(RETAIN_REPLICAS) == Some("true")
        && KarmadaKeys::of(object).is_some_and(|keys| keys.include(&FieldPath::of(RETAIN_REPLICAS_FIELD)))
}

/// Whether Karmada itself adds this label or annotation, such as `work.karmada.io/name`.
pub fn is_own_key(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    (domain == "karmada.io" || domain.ends_with(".karmada.io")) && key != RETAIN_REPLICAS
}

/// Whether Karmada makes the object for itself, such as the token Secret of its cluster proxy.
pub fn is_own_object(object: &Object<'_>) -> bool {
    object.metadata("namespace") == "karmada-cluster" || object.label("karmada.io/system").is_some()
}

pub fn has_written(object: &Object<'_>) -> bool {
    object.managers().any(|manager| manager.starts_with("karmada-"))
}

/// Karmada sends nothing if its manifest equals the stored object, so we would never see the hub catch up with a local
/// value. But it drops each annotation that the stored list has and its own lacks. With the baseline added to the
/// stored list, its manifest therefore always differs.
pub fn with_baseline_listed<'a>(body: &Json<'a>) -> Json<'a> {
    match body.str_at(&["metadata", "annotations", MANAGED_ANNOTATIONS]) {
        Some(list) if !(list.contains(BASELINE) && list.split(',').any(|key| key == BASELINE)) => {
            body.with_annotation(MANAGED_ANNOTATIONS, Some(Json::String(format!("{list},{BASELINE}").into())))
        }
        _ => body.clone(),
    }
}

/// Whether [`with_baseline_listed`] is all that makes two values of an annotation differ.
pub fn only_lists_the_baseline(key: &str, new: &Json<'_>, old: &Json<'_>) -> bool {
    let without = new.as_str().and_then(|list| list.strip_suffix(BASELINE)?.strip_suffix(','));
    key == MANAGED_ANNOTATIONS && without.is_some() && without == old.as_str()
}
