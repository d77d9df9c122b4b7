//! A whole object, as from Karmada, OCM or `kubectl replace`.
//!
//! All of it is the manifest, but for what the syncer copies from the stored object first: finalizers, owner
//! references, this cluster's labels and annotations, and the count of a Deployment that is labelled for that.

use super::{FieldVersions, InManifest, Source};
use crate::object::{FieldPath, REPLICAS};
use crate::retain::ownership::Facts;
use crate::retain::ownership::style::is_by_ocm;
use crate::retain::write::Write;
use crate::retain::write::karmada::{self, KarmadaKeys};

pub struct Update<'w, 'a> {
    write: Write<'w, 'a>,
    karmada_keys: Option<KarmadaKeys<'w>>,
}

impl<'w, 'a> Update<'w, 'a> {
    pub fn new(facts: &Facts<'w, 'a>) -> Self {
        Self { write: facts.write, karmada_keys: KarmadaKeys::of(facts.write.desired) }
    }
}

impl<'a> Source<'a> for Update<'_, 'a> {
    fn in_manifest(&self, path: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) -> InManifest {
        let may_be_copied = match &self.karmada_keys {
            Some(listed) if path.is_label_or_annotation() => !listed.include(path),
            None if path.is_label_or_annotation() => is_by_ocm(self.write),
            _ if path.is(REPLICAS) => karmada::retains_replicas(self.write.desired),
            _ => path.is_within(&["metadata"]),
        };
        match versions.written {
            None => InManifest::Absent,
            written if may_be_copied && written == versions.observed => InManifest::Unknown,
            Some(_) => InManifest::Set,
        }
    }

    fn has_all_of(&self, path: &FieldPath<'a>, _: FieldVersions<'_, 'a>) -> bool {
        !(path.depth() == 0 || path.is(&["spec"]) || path.is_within(&["metadata"]))
    }
}
