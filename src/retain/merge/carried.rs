//! Takes out of a write the local values that it only carries along, wherever a rule is about to decide on them.
//!
//! What is left is the write as a syncer of whole objects would have sent it, so all ways of writing merge alike.

use std::collections::HashSet;

use super::claim::{Claim, Positions, Selected};
use super::{Field, Merge, Merged, Versions};
use crate::object::{Fingerprint, Json, Text};
use crate::retain::manifest::OnTheHub;
use crate::schema::Shape;

impl<'a> Merge<'_, '_, 'a> {
    /// `written` without the carried values that these rules decide on. `already_kept` are the fields that an earlier
    /// rule has kept.
    pub fn without_carried(
        &self,
        rules: &[Selected<'_>],
        written: &Json<'a>,
        already_kept: &HashSet<Fingerprint>,
    ) -> Json<'a> {
        let claims: Vec<_> =
            rules.iter().map(Claim::at_the_root).filter(|claim| claim.rule().asks_who_changed()).collect();
        match self.parts_without_carried(&self.root(written), &claims, already_kept) {
            Merged::Instead(Some(body)) => body,
            Merged::Instead(None) | Merged::AsWritten => written.clone(),
        }
    }

    fn value_without_carried(
        &self,
        field: &Field<'_, 'a>,
        claims: &[Claim<'_>],
        already_kept: &HashSet<Fingerprint>,
    ) -> Merged<'a> {
        let fingerprint = field.path.fingerprint();
        if claims.is_empty()
            || !self.manifest.carried_and_ancestors.contains(&fingerprint)
            || already_kept.contains(&fingerprint)
        {
            return Merged::AsWritten;
        }
        let Some(hub_value) = self.manifest.carried.get(&fingerprint).map(|carried| &carried.hub_value) else {
            return self.parts_without_carried(field, claims, already_kept);
        };
        let Versions { written, observed, .. } = field.values;
        let facts = self.facts;
        let owners = facts.owners(&field.path);
        let is_decided = |claim: &Claim<'_>| match &claim.rule().managers {
            None => claim.selects_all_of_it(),
            // A `fieldManager` rule must not take out a whole struct in which other managers own fields too.
            Some(managers) => {
                let is_one_thing = !owners.are_split() || field.path.list().is_some();
                claim.selects_itself() && is_one_thing && facts.is_set_by(managers, &field.path)
            }
        };
        let is_local = || written == observed && facts.are_only_local(&owners);
        if (*hub_value == OnTheHub::Withdrawn || is_local()) && claims.iter().any(is_decided) {
            return Merged::Instead(if let OnTheHub::AsBefore(value) = hub_value { Some(value.clone()) } else { None });
        }
        match self.parts_without_carried(field, claims, already_kept) {
            Merged::Instead(Some(rest)) if self.is_a_remnant(field, &rest, hub_value) => Merged::Instead(None),
            other => other,
        }
    }

    /// Whether a map or list has nothing left but defaults and its key. An apply that drops a probe leaves
    /// `periodSeconds` behind.
    fn is_a_remnant(&self, field: &Field<'_, 'a>, rest: &Json<'a>, hub_value: &OnTheHub<'a>) -> bool {
        let is_left_over = |(key, _): &(Text<'a>, Json<'a>)| {
            let path = field.path.key(key.clone());
            path.is_key_of_item() || self.facts.owners_in_write(&path).are_none()
        };
        let is_withdrawn_struct =
            *hub_value == OnTheHub::Withdrawn && rest.is_map() && field.node.shape() != Shape::FreeMap;
        field.node.shape() != Shape::AlwaysSent
            && (rest.is_empty() || (is_withdrawn_struct && rest.entries().iter().all(is_left_over)))
    }

    fn parts_without_carried(
        &self,
        field: &Field<'_, 'a>,
        claims: &[Claim<'_>],
        already_kept: &HashSet<Fingerprint>,
    ) -> Merged<'a> {
        let Some(written) = field.values.written.filter(|_| !self.manifest.carried.is_empty()) else {
            return Merged::AsWritten;
        };
        let child = |path, at| {
            let claims = Claim::on_child(claims, &path, at);
            self.value_without_carried(&self.child(field, path, at), &claims, already_kept)
        };
        let rest = if let Json::List(items) = written {
            let [observed, base] = [field.values.observed, field.values.base].map(Json::items_of);
            let key = self.facts.lasting_key(&field.path, field.node, &[items, observed, base]).unwrap_or_default();
            let partners = key.pair(items, observed).into_iter().zip(key.pair(items, base));
            let rest =
                items.iter().zip(partners).enumerate().filter_map(|(index, (item, (observed, base)))| {
                    match child(field.path.item(index, item, &key), Positions { written: Some(index), observed, base })
                    {
                        Merged::AsWritten => Some(item.clone()),
                        Merged::Instead(rest) => rest,
                    }
                });
            Json::List(rest.collect())
        } else {
            let mut edits = Vec::new();
            for (key, _) in written.entries() {
                let Merged::Instead(rest) = child(field.path.key(key.clone()), Positions::of(key, field.values)) else {
                    continue;
                };
                let alias = field.node.alias().filter(|(_, of)| of == key);
                edits.extend(alias.map(|(alias, _)| (alias.into(), rest.clone())));
                edits.push((key.clone(), rest));
            }
            if edits.is_empty() { written.clone() } else { written.edited(edits) }
        };
        if rest == *written { Merged::AsWritten } else { Merged::Instead(Some(rest)) }
    }
}
