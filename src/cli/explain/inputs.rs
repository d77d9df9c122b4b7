//! Gathers the versions of each object that is to be explained, from files and from the cluster.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::Explain;
use super::live::Live;
use super::manifests::{self, Index, describe, group_of, namespace_of, text};
use crate::cluster::object_name::ObjectName;
use crate::drift::differences::{Difference, HubValue};
use crate::drift::release::values::last_write_of_the_syncer;
use crate::object::Object;
use crate::retain::evidence::StoredObject;

/// One object, as JSON.
pub struct ObjectTexts {
    pub desired: String,
    pub observed: Option<String>,
    pub previous: Option<String>,
    /// What a review of these cannot show.
    pub remarks: Vec<String>,
}

/// [`ObjectTexts`], parsed.
pub struct Objects<'a> {
    pub desired: Object<'a>,
    pub observed: Option<Object<'a>>,
    pub previous: Option<Object<'a>>,
    pub remarks: &'a [String],
}

impl<'a> Objects<'a> {
    pub fn parse(versions: &'a ObjectTexts) -> Result<Self> {
        let parse_manifest = |text: &'a str| Object::parse(text).map(Object::with_string_data_moved);
        Ok(Self {
            desired: parse_manifest(&versions.desired)?,
            observed: versions.observed.as_deref().map(Object::parse).transpose()?,
            previous: versions.previous.as_deref().map(parse_manifest).transpose()?,
            remarks: &versions.remarks,
        })
    }
}

/// Where the stored objects come from.
pub enum ObservedSource<'s> {
    InFile(&'s [Value]),
    InCluster(&'s mut Live),
}

/// The objects of `--desired`, each with its other versions.
pub async fn from_desired(file: &Path, options: &Explain, mut stored: ObservedSource<'_>) -> Result<Vec<ObjectTexts>> {
    let namespace = options.objects.namespace.as_deref();
    let mut desired = manifests::read(file)?;
    let compares_works = matches!(stored, ObservedSource::InFile(objects) if objects.iter().any(manifests::is_a_work));
    if !compares_works {
        desired = manifests::unpack_works(desired)?;
    }
    if !options.objects.is_empty() {
        let name = options.objects.choice()?.only().context("with --desired, name one object as KIND/NAME, or none")?;
        pick(&name, namespace, &mut desired, &mut stored).await?;
    }

    let observed = match stored {
        ObservedSource::InFile(objects) => among(objects, "observed", &desired, namespace)?,
        ObservedSource::InCluster(live) => {
            let mut observed = Vec::new();
            for manifest in &desired {
                observed.push(live.stored(manifest, namespace).await?);
            }
            observed
        }
    };
    let previous = match &options.previous {
        Some(file) => among(&manifests::unpack_works(manifests::read(file)?)?, "previous", &desired, namespace)?,
        None => vec![None; desired.len()],
    };

    let mut all = Vec::new();
    for ((mut desired, observed), previous) in desired.into_iter().zip(observed).zip(previous) {
        if let Some(observed) = &observed {
            manifests::merge_as_karmada_does(
                &mut desired,
                &Object::parse(observed)?.body.filtered(|key| key == "metadata").to_value(),
            );
        }
        all.push(ObjectTexts { desired: desired.to_string(), observed, previous, remarks: Vec::new() });
    }
    Ok(all)
}

/// Leaves only the object of that name. Short names such as `deploy` are known only to a cluster.
async fn pick(
    name: &ObjectName,
    namespace: Option<&str>,
    desired: &mut Vec<Value>,
    stored: &mut ObservedSource<'_>,
) -> Result<()> {
    let kind = match stored {
        ObservedSource::InCluster(live) => Some(live.kind_of(name).await?.resource),
        ObservedSource::InFile(_) => None,
    };
    desired.retain(|object| {
        let group = group_of(object);
        let its_kind = text(object, "/kind");
        let is_that_kind = match &kind {
            Some(kind) => kind.group == group && kind.kind == its_kind,
            None => name.kind.spells_out(group, its_kind),
        };
        is_that_kind && text(object, "/metadata/name") == name.name
    });
    // The context's namespace only chooses among namesakes.
    let namespace = match stored {
        ObservedSource::InCluster(live) if desired.len() > 1 => namespace.or(Some(live.default_namespace())),
        _ => namespace,
    };
    desired.retain(|object| namespace.zip(namespace_of(object)).is_none_or(|(wanted, its)| wanted == its));
    ensure!(!desired.is_empty(), "{name} is not among the desired objects");
    Ok(())
}

/// Each desired object's version among `others`, which the user knows as the `which` ones.
fn among(others: &[Value], which: &str, desired: &[Value], namespace: Option<&str>) -> Result<Vec<Option<String>>> {
    let index = Index::of(others);
    let found: Vec<_> = desired.iter().map(|object| index.find(object, namespace)).collect::<Result<_>>()?;
    if found.iter().all(Option::is_none) {
        let first = |objects: &[Value]| objects.first().map(describe).unwrap_or_default();
        let wanted = first(desired);
        let other = first(others);
        bail!("no desired object is among the {which} ones: the first desired is {wanted}, the first {which} {other}");
    }
    Ok(found)
}

/// A stored object, and the write with which its syncer would repeat the hub's last manifest.
pub fn from_stored<'a>(
    stored: &StoredObject<'_, 'a>,
    differences: &[Difference<'a>],
    has_all_policies: bool,
) -> ObjectTexts {
    let mut remarks = Vec::new();
    for Difference { path, hub, manager, rule, is_held_back, .. } in differences {
        if *is_held_back {
            remarks.push(format!("the hub has changed {path}, and that is held back"));
        } else if !hub.is_known() && rule.is_none() && has_all_policies {
            let manager = manager.as_deref().unwrap_or("someone here");
            remarks.push(format!("no rule keeps {path}, which {manager} set: the hub's value lands, if it has one"));
        }
    }
    if differences.iter().any(|one| one.hub == HubValue::Unknown && one.rule.is_some()) {
        remarks.push("where no baseline has the hub's value, the write is taken to lack the field".into());
    }
    ObjectTexts {
        desired: last_write_of_the_syncer(stored, differences).whole().to_string(),
        observed: Some(stored.object.whole().to_string()),
        previous: None,
        remarks,
    }
}
