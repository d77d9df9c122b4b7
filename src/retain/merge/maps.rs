//! Merges a map entry by entry.

use super::claim::{Claim, Positions};
use super::draft::{GaveWay, Kept};
use super::judge::{PARENT_REMOVED, goes_by_key};
use super::{Field, Merged, Versions, Walk};
use crate::object::Json;
use crate::retain::rule::decide::Origin;
use crate::schema::Shape;

impl<'a> Walk<'_, '_, 'a> {
    pub(super) fn map(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let needs_all_parts = matches!(field.node.shape(), Shape::ValidOnlyWhole | Shape::Atomic);
        match (field.values.observed, field.values.present()) {
            (Some(observed), None) => self.missing_from_the_write(field, observed, needs_all_parts, claims),
            // A probe that was removed here stays away only under a rule for the whole probe. Half of one would be
            // invalid.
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
        let is_removed = self.carries_a_manifest() && !goes_by_key(field) && self.hub_had(field);
        let kept_before = self.findings.kept.len();
        let is_inside_another = self.is_in_removed_struct;
        self.is_in_removed_struct |= is_removed;
        let merged = self.entries(field, claims);
        self.is_in_removed_struct = is_inside_another;

        let has_all = |kept: &Json<'a>| field.node.without_defaults(kept) == field.node.without_defaults(observed);
        match merged {
            Merged::Instead(Some(_)) if needs_all_parts && is_removed => {
                self.give_way(kept_before, PARENT_REMOVED);
                Merged::AsWritten
            }
            // A struct that was made here stays with its defaults, so that a repeated write changes nothing in etcd.
            Merged::Instead(Some(kept)) if needs_all_parts || has_all(&kept) => Merged::Instead(Some(observed.clone())),
            other => other,
        }
    }

    fn hub_had(&self, field: &Field<'_, 'a>) -> bool {
        let facts = self.merge.facts;
        let owners = facts.owners(&field.path);
        // The owner of an atomic list also owns what another webhook has put into it, so there only the baseline can
        // tell.
        field.values.base.is_some_and(Json::is_map)
            || (facts.is_syncer_among(&owners) && !(field.in_baseline().is_covered() && owners.are_atomic()))
    }

    /// Drops each kept value after index `kept_before`, and reports it as lost.
    pub(super) fn give_way(&mut self, kept_before: usize, why: &'static str) {
        let facts = self.merge.facts;
        let is_someones = |kept: &Kept<'a>| {
            let origin = kept.origin.unwrap_or_else(|| facts.origin(&kept.path, kept.value.as_ref()));
            kept.value.is_some() && origin != Origin::Unowned
        };
        let lost = self.findings.kept.drain(kept_before..).filter(is_someones);
        self.findings.gave_way.extend(lost.map(|kept| GaveWay { path: kept.path, why: why.into() }));
    }

    fn entries(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let Versions { observed, written, .. } = field.values;
        let [observed, written] = [observed, written].map(|map| map.unwrap_or(&Json::Null));
        let is_choice = self.carries_a_manifest() && observed.is_map() && (written.is_map() || goes_by_key(field));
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
                // If `serviceAccountName` was removed here, the API server would fill it in again from the written
                // `serviceAccount`.
                let alias = alias.filter(|(_, of)| of == key);
                edits.extend(alias.map(|(alias, _)| (alias.into(), observed.get(alias).cloned())));
            }
        }
        if edits.is_empty() { Merged::AsWritten } else { field.values.instead(written.edited(edits)) }
    }
}
