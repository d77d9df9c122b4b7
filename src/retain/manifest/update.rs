//! A whole object, as from Karmada, OCM or `kubectl replace`.
//!
//! All of it is the manifest, but for what the syncer copies from the stored object first: finalizers, owner
//! references, this cluster's labels and annotations, and the count of a Deployment that is labelled for that.

use super::style::is_by_ocm;
use super::{Mention, Source, Versions};
use crate::object::FieldPath;
use crate::retain::Write;
use crate::retain::builtin::replicas;
use crate::retain::evidence::Evidence;
use crate::retain::marks::KarmadaKeys;

pub struct Update<'w, 'a> {
    write: Write<'w, 'a>,
    karmadas: Option<KarmadaKeys<'w>>,
}

impl<'w, 'a> Update<'w, 'a> {
    pub fn new(evidence: &Evidence<'w, 'a>) -> Self {
        Self { write: evidence.write, karmadas: KarmadaKeys::of(evidence.write.desired) }
    }
}

impl<'a> Source<'a> for Update<'_, 'a> {
    fn mention(&self, path: &FieldPath<'a>, versions: Versions<'_, 'a>) -> Mention {
        let may_be_copied = match &self.karmadas {
            Some(listed) if path.is_label_or_annotation() => !listed.include(path),
            None if path.is_label_or_annotation() => is_by_ocm(self.write),
            _ if path.is(replicas::COUNT) => replicas::is_kept_by_karmada(self.write.desired),
            _ => path.is_within(&["metadata"]),
        };
        match versions.written {
            None => Mention::Absent,
            written if may_be_copied && written == versions.observed => Mention::Unknown,
            Some(_) => Mention::Set,
        }
    }

    fn has_all_of(&self, path: &FieldPath<'a>, _: Versions<'_, 'a>) -> bool {
        !(path.depth() == 0 || path.is(&["spec"]) || path.is_within(&["metadata"]))
    }
}
