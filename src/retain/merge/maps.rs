//! Merges a map entry by entry.

use super::claim::{Claim, Positions};
use super::judge::{HOLDER_REMOVED, goes_by_key};
use super::{Field, Merged, Versions, Walk};
use crate::object::Json;
use crate::retain::decide::Origin;
use crate::retain::draft::GaveWay;
use crate::retain::outcome::Kept;
use crate::schema::Shape;

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn map(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let needs_all_parts = matches!(field.node.shape(), Shape::ValidOnlyWhole | Shape::Atomic);
        match (field.values.observed, field.values.present()) {
            (Some(observed), None) => self.missing_from_the_write(field, observed, needs_all_parts, claims),
            // Only a rule for all of a probe keeps its removal.
            (None, _) if needs_all_parts => Merged::AsWritten,
            _ => self.entries(field, claims),
        }
    }

    fn missing_from_the_write(
        &mut self,
        field: &Field<'_, 'a>,
        observed: &Json<'a>,
        needs_all_parts: bool,
        claims: &[Claim<'_>],
    ) -> Merged<'a> {
        let is_removed = self.has_news() && !goes_by_key(field) && self.hub_had(field);
        let kept_before = self.findings.kept.len();
        let is_inside_another = self.is_in_removed_struct;
        self.is_in_removed_struct |= is_removed;
        let merged = self.entries(field, claims);
        self.is_in_removed_struct = is_inside_another;

        let has_all = |kept: &Json<'a>| field.node.without_defaults(kept) == field.node.without_defaults(observed);
        match merged {
            Merged::Instead(Some(_)) if needs_all_parts && is_removed => {
                self.give_way(kept_before, HOLDER_REMOVED);
                Merged::AsWritten
            }
            // A struct that was made here stays with its defaults, so that a repeated write stores nothing.
            Merged::Instead(Some(kept)) if needs_all_parts || has_all(&kept) => Merged::Instead(Some(observed.clone())),
            other => other,
        }
    }

    fn hub_had(&self, field: &Field<'_, 'a>) -> bool {
        let ownership = &self.merge.evidence.ownership;
        let owners = ownership.of(&field.path);
        // Whoever owns an atomic list owns what another webhook has put into it, too.
        field.values.base.is_some_and(Json::is_map)
            || (ownership.include_the_syncer(&owners) && !(field.is_remembered() && owners.are_atomic()))
    }

    /// Takes back what was kept since there were so many.
    pub(super) fn give_way(&mut self, kept_before: usize, why: &'static str) {
        let ownership = &self.merge.evidence.ownership;
        let is_someones = |kept: &Kept<'a>| {
            let origin = kept.origin.unwrap_or_else(|| ownership.origin(&kept.path, kept.value.as_ref()));
            kept.value.is_some() && origin != Origin::Unowned
        };
        let lost = self.findings.kept.drain(kept_before..).filter(is_someones);
        self.findings.gave_way.extend(lost.map(|kept| GaveWay { path: kept.path, why: why.into() }));
    }

    fn entries(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let Versions { observed, written, .. } = field.values;
        let [observed, written] = [observed, written].map(|map| map.unwrap_or(&Json::Null));
        let is_choice = self.has_news() && observed.is_map() && (written.is_map() || goes_by_key(field));
        let unions =
            field.node.unions().iter().filter(|union| is_choice && union.differs(field.node, observed, written));
        let contested: Vec<_> = unions.collect();
        let alias = field.node.alias();

        let mut edits = Vec::new();
        for union in &contested {
            edits.extend(self.union(union, field, claims));
        }
        for (key, _, _) in observed.beside(written).filter(|(_, observed, written)| observed != written) {
            if contested.iter().any(|union| union.has(key)) || alias.is_some_and(|(alias, _)| alias == key) {
                continue;
            }
            let (path, at) = (field.path.key(key.clone()), Positions::of(key, field.values));
            let claims = Claim::on_child(claims, &path, at);
            if claims.is_empty() {
                continue;
            }
            if let Merged::Instead(value) = self.value(&self.merge.child(field, path, at), &claims) {
                edits.push((key.clone(), value));
                // The API server would fill a removed field in again from its alias.
                let alias = alias.filter(|(_, of)| of == key);
                edits.extend(alias.map(|(alias, _)| (alias.into(), observed.get(alias).cloned())));
            }
        }
        if edits.is_empty() { Merged::AsWritten } else { field.values.instead(written.edited(edits)) }
    }
}
