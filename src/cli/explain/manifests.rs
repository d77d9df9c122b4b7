//! Objects from files, and which of them are versions of one object.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::files::documents::Source;

pub fn read(file: &Path) -> Result<Vec<Value>> {
    let source = Source::read(file)?;
    let name = source.name.clone();
    let documents = source.documents()?;
    ensure!(!documents.is_empty(), "{name} holds no object");
    for document in &documents {
        ensure!(
            text(&document.value, "/kind") != "AdmissionReview",
            "{name} is an AdmissionReview: give it as --review"
        );
        ensure!(
            is_an_object(&document.value),
            "{}: not a Kubernetes object: it lacks apiVersion or kind",
            document.locate("")
        );
    }
    Ok(documents.into_iter().map(|document| document.value).collect())
}

fn is_an_object(document: &Value) -> bool {
    !text(document, "/kind").is_empty() && !text(document, "/apiVersion").is_empty()
}

/// A Work holds what Karmada writes into one member, with all overrides applied.
pub fn is_a_work(object: &Value) -> bool {
    text(object, "/kind") == "Work" && group_of(object) == "work.karmada.io"
}

/// Puts each Work's manifests in its place.
pub fn unpack_works(objects: Vec<Value>) -> Result<Vec<Value>> {
    let mut unpacked = Vec::new();
    for object in objects {
        if !is_a_work(&object) {
            unpacked.push(object);
            continue;
        }
        let manifests = object.pointer("/spec/workload/manifests").and_then(Value::as_array);
        match manifests.filter(|all| !all.is_empty() && all.iter().all(is_an_object)) {
            Some(manifests) => unpacked.extend(manifests.iter().cloned()),
            None => bail!("{}: expected Kubernetes objects in spec.workload.manifests", describe(&object)),
        }
    }
    Ok(unpacked)
}

/// Before Karmada writes a Work's manifest, it merges in the labels and annotations that were set in the member.
pub fn merge_as_karmada_does(manifest: &mut Value, observed: &Value) {
    for part in ["labels", "annotations"] {
        let listing = format!("/metadata/annotations/resourcetemplate.karmada.io~1managed-{part}");
        let Some(local) = observed.pointer(&format!("/metadata/{part}")).and_then(Value::as_object) else { continue };
        // Only a Work's manifest lists its keys. One that was copied from a stored object needs no merging.
        if text(manifest, &listing).is_empty() || !text(manifest, "/metadata/creationTimestamp").is_empty() {
            continue;
        }
        let Some(written) = manifest.pointer_mut(&format!("/metadata/{part}")).and_then(Value::as_object_mut) else {
            continue;
        };
        let was_the_hubs = |key: &str| text(observed, &listing).split(',').any(|listed| listed == key);
        for (key, value) in local.iter().filter(|(key, _)| !was_the_hubs(key)) {
            written.entry(key).or_insert_with(|| value.clone());
        }
    }
}

/// Finds an object's other version by group, kind, name and namespace. One that names no namespace fits any.
pub struct Index<'v>(HashMap<[&'v str; 3], Vec<&'v Value>>);

impl<'v> Index<'v> {
    pub fn of(objects: &'v [Value]) -> Self {
        let mut namesakes: HashMap<_, Vec<_>> = HashMap::new();
        for object in objects {
            namesakes.entry(key(object)).or_default().push(object);
        }
        Self(namesakes)
    }

    /// As JSON.
    pub fn find(&self, object: &Value, default_namespace: Option<&str>) -> Result<Option<String>> {
        let wanted = namespace_of(object).or(default_namespace);
        let namesakes = self.0.get(&key(object)).into_iter().flatten().copied();
        let mut fitting = namesakes.filter(|other| wanted.zip(namespace_of(other)).is_none_or(|(a, b)| a == b));
        let first = fitting.next();
        ensure!(
            fitting.next().is_none(),
            "{} is among the observed objects more than once; choose with --namespace",
            describe(object)
        );
        Ok(first.map(Value::to_string))
    }
}

fn key(object: &Value) -> [&str; 3] {
    [group_of(object), text(object, "/kind"), text(object, "/metadata/name")]
}

pub fn group_of(object: &Value) -> &str {
    crate::object::group_of(text(object, "/apiVersion"))
}

pub fn namespace_of(object: &Value) -> Option<&str> {
    Some(text(object, "/metadata/namespace")).filter(|namespace| !namespace.is_empty())
}

/// The text at a JSON Pointer; empty where there is none.
pub fn text<'v>(object: &'v Value, pointer: &str) -> &'v str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// As in `Deployment default/web`.
pub fn describe(object: &Value) -> String {
    let namespace = namespace_of(object).map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{} {namespace}{}", text(object, "/kind"), text(object, "/metadata/name"))
}
