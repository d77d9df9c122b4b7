//! A server-side apply, as from Flux or Helm 4. The manifest is what the applier owns in the write.

use super::{FieldVersions, InManifest, Source};
use crate::object::FieldPath;
use crate::retain::ownership::Facts;

pub struct Apply<'e, 'w, 'a> {
    facts: &'e Facts<'w, 'a>,
    is_secret: bool,
    /// If another syncer applies this object too, a field that neither owns any more may still be in the other's
    /// manifest.
    has_other_appliers: bool,
}

impl<'e, 'w, 'a> Apply<'e, 'w, 'a> {
    pub fn new(facts: &'e Facts<'w, 'a>) -> Self {
        Self { facts, is_secret: facts.write.desired.is_secret(), has_other_appliers: facts.has_other_appliers() }
    }

    /// When a manifest drops `serviceAccountName`, the API server fills it in again from the stored `serviceAccount`.
    fn has_an_alias(&self, path: &FieldPath<'a>) -> bool {
        let alias = path.parent().and_then(|parent| self.facts.schema.at(parent).alias());
        alias.is_some_and(|(_, field)| field == path.field())
    }

    /// A manifest that has `stringData.a` sets `data.a`, but does not own it.
    fn is_applied(&self, path: &FieldPath<'a>) -> bool {
        let is_secret_data = self.is_secret && path.parent().is_some_and(|map| map.is(&["data"]));
        self.facts.is_applied(path)
            || (is_secret_data && self.facts.is_applied(&FieldPath::of(&["stringData"]).key(path.field().to_owned())))
    }
}

impl<'a> Source<'a> for Apply<'_, '_, 'a> {
    fn in_manifest(&self, path: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) -> InManifest {
        let FieldVersions { written, observed, base, .. } = versions;
        if written.is_some() && self.is_applied(path) {
            return InManifest::Set;
        }
        let owners = self.facts.owners_in_write(path);
        let is_unknown = match written {
            None => observed.is_none() && self.has_other_appliers,
            Some(_) if self.facts.is_another_syncer_among(&owners) => true,
            Some(_) if self.facts.are_only_local(&owners) => self.has_other_appliers,
            // Nobody owns a CRD's default. It stays in the baseline if an earlier whole-object write put it there.
            Some(_) => written == base && !self.has_an_alias(path),
        };
        if is_unknown { InManifest::Unknown } else { InManifest::Absent }
    }

    fn has_all_of(&self, path: &FieldPath<'a>, _: FieldVersions<'_, 'a>) -> bool {
        self.facts.owners_in_write(path).are_atomic() && self.is_applied(path)
    }
}
