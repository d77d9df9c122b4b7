//! A server-side apply, as from Flux or Helm 4. The manifest is what the applier owns in the write.

use super::{Mention, Source, Versions};
use crate::object::FieldPath;
use crate::retain::evidence::Evidence;
use crate::retain::ownership::Ownership;

pub struct Apply<'e, 'w, 'a> {
    ownership: &'e Ownership<'w, 'a>,
    is_secret: bool,
    /// Then a field that no syncer owns any more may still be in the other one's manifest.
    has_other_appliers: bool,
}

impl<'e, 'w, 'a> Apply<'e, 'w, 'a> {
    pub fn new(evidence: &'e Evidence<'w, 'a>) -> Self {
        let ownership = &evidence.ownership;
        Self {
            ownership,
            is_secret: evidence.write.desired.is_secret(),
            has_other_appliers: ownership.has_other_appliers(),
        }
    }

    /// When a manifest drops `serviceAccountName`, the API server fills it in again from the stored `serviceAccount`.
    fn has_an_alias(&self, path: &FieldPath<'a>) -> bool {
        let alias = path.parent().and_then(|holder| self.ownership.schema.at(holder).alias());
        alias.is_some_and(|(_, field)| field == path.field())
    }

    /// A manifest that has `stringData.a` sets `data.a`, but does not own it.
    fn is_applied(&self, path: &FieldPath<'a>) -> bool {
        let is_secret_data = self.is_secret && path.parent().is_some_and(|map| map.is(&["data"]));
        self.ownership.is_applied(path)
            || (is_secret_data
                && self.ownership.is_applied(&FieldPath::of(&["stringData"]).key(path.field().to_owned())))
    }
}

impl<'a> Source<'a> for Apply<'_, '_, 'a> {
    fn mention(&self, path: &FieldPath<'a>, versions: Versions<'_, 'a>) -> Mention {
        let Versions { written, observed, base, .. } = versions;
        if written.is_some() && self.is_applied(path) {
            return Mention::Set;
        }
        let owners = self.ownership.in_the_write(path);
        let is_unknown = match written {
            None => observed.is_none() && self.has_other_appliers,
            Some(_) if self.ownership.include_another_syncer(&owners) => true,
            Some(_) if self.ownership.are_only_local(&owners) => self.has_other_appliers,
            // A CRD's default has no owner. A baseline has it if a whole object was written before.
            Some(_) => written == base && !self.has_an_alias(path),
        };
        if is_unknown { Mention::Unknown } else { Mention::Absent }
    }

    fn has_all_of(&self, path: &FieldPath<'a>, _: Versions<'_, 'a>) -> bool {
        self.ownership.in_the_write(path).are_atomic() && self.is_applied(path)
    }
}
