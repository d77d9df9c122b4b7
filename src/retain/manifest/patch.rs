//! A patch. Argo CD and `kubectl apply` leave their manifest in an annotation. Of any other patch, such as Helm 3's,
//! only what it changes is known.

use super::{FieldVersions, InManifest, Source};
use crate::object::{FieldPath, Json};
use crate::retain::ownership::Facts;

pub struct Patch<'e, 'w, 'a> {
    facts: &'e Facts<'w, 'a>,
    has_last_applied: bool,
    /// If the last-applied manifest is in another API version than the review, a field may have another path in it.
    is_in_another_version: bool,
}

impl<'e, 'w, 'a> Patch<'e, 'w, 'a> {
    pub fn new(facts: &'e Facts<'w, 'a>) -> Self {
        let text = facts.last_applied_text();
        let api_version = text.and_then(|text| Json::Raw(text).opened().get("apiVersion").map(Json::expanded));
        let is_in_another_version =
            api_version.is_some_and(|its| its.as_str() != Some(facts.write.desired.api_version()));
        Self { facts, has_last_applied: text.is_some(), is_in_another_version }
    }
}

impl<'a> Source<'a> for Patch<'_, '_, 'a> {
    fn in_manifest(&self, _: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) -> InManifest {
        let FieldVersions { written, observed, base, last_applied, replaced } = versions;
        // `written` is only the covered part of a struct, so it can differ from `observed` although the patch left the
        // struct alone.
        let is_changed =
            written != observed && !(written.is_some_and(Json::is_map) && observed.is_some_and(Json::is_map));
        if !self.has_last_applied || (self.is_in_another_version && last_applied.or(replaced).is_none()) {
            return match written {
                _ if !is_changed => InManifest::Unknown,
                Some(_) => InManifest::Set,
                None => InManifest::Absent,
            };
        }
        // A patch removes a field that its manifest has dropped, but not a key that a Secret had in `stringData`.
        let is_dropped = replaced.is_some() && !self.facts.write.desired.is_secret();
        match written {
            Some(_) if last_applied.is_some() => InManifest::Set,
            // Helm set `replicas`, and Argo CD patches the same object without it. The field is still Helm's.
            Some(_) if base.is_some() && !is_dropped && (!is_changed || written == base) => InManifest::Unknown,
            // A field that was removed here may be in the manifest of another syncer, which applies the object too.
            None if !is_changed && !is_dropped && self.facts.has_other_appliers() => InManifest::Unknown,
            _ => InManifest::Absent,
        }
    }

    /// A merge patch reaches into any map, but replaces an atomic list.
    fn has_all_of(&self, path: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) -> bool {
        versions.last_applied.is_some_and(Json::is_list) && self.facts.owners_in_write(path).are_atomic()
    }
}
