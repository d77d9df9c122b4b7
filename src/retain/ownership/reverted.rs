//! Local values that the write overwrites although no rule meant it to.

use std::collections::HashSet;

use super::Ownership;
use super::fields::{Fields, Parts};
use super::settle::{Settled, Sides};
use crate::object::{ANNOTATIONS, Fingerprint, Json, Place, quirks};
use crate::retain::decide::Origin;
use crate::retain::draft::{Findings, GaveWay};
use crate::retain::write::Style;
use crate::retain::{Remedy, Reverted, marks};

impl<'a> Ownership<'_, 'a> {
    pub fn reverted(
        &self,
        settled: &Settled<'a>,
        sides: Sides<'_, 'a>,
        style: Style,
        findings: &Findings<'a>,
    ) -> Vec<Reverted<'a>> {
        let gave_way = |one: &GaveWay<'a>| {
            let author = self.author(&one.place);
            let since = author.as_ref().and_then(|author| author.time);
            Reverted {
                place: one.place.clone(),
                manager: author.map(|author| author.manager),
                since,
                remedy: Remedy::Nothing(one.why),
            }
        };
        let mut found: Vec<_> = findings.gave_way.iter().map(gave_way).collect();
        let altered = settled.altered.iter().filter_map(|&number| Some((number, self.entries.get(number)?)));
        // Most changes are the syncer's to its own fields, and this spares them reading all other entries.
        let losers = altered.filter(|(number, entry)| {
            !self.configured_managers.matches(entry.manager()) && self.has_made_a_local_change(*number, style)
        });
        let before = Fields::of(losers.map(|(number, entry)| (number, entry.observed_set())));
        if !before.sets.is_empty() {
            let told = found.iter().map(|one| one.place.fingerprint()).collect();
            let around_told = found.iter().flat_map(|one| one.place.outward().map(Place::fingerprint)).collect();
            let mut search =
                Search { ownership: self, conceded: &findings.conceded, told, around_told, found: &mut found };
            search.inside(&Place::default(), &before, sides.observed, Some(sides.result));
        }
        found
    }
}

struct Search<'s, 'w, 'a> {
    ownership: &'s Ownership<'w, 'a>,
    conceded: &'s HashSet<Fingerprint>,
    /// The places that are reported already, and those with all the places around them.
    told: HashSet<Fingerprint>,
    around_told: HashSet<Fingerprint>,
    found: &'s mut Vec<Reverted<'a>>,
}

impl<'a> Search<'_, '_, 'a> {
    fn inside(&mut self, place: &Place<'a>, before: &Fields<'a>, observed: &Json<'a>, result: Option<&Json<'a>>) {
        let old = Parts::of(Some(observed), &[before]);
        let new = Parts::of(result, &[before]);
        let key = before.list_key().unwrap_or_default();
        for (name, child) in before.children() {
            let (Some(index), Some(value)) = (old.position(name), old.get(name)) else { continue };
            if new.get(name) == Some(value) {
                continue;
            }
            let there = match observed.entries().get(index) {
                Some((field, _)) => place.key(field.clone()),
                None => place.item(index, value, &key),
            };
            // The API server fills in defaults once more after admission.
            let comes_back =
                new.get(name).is_none() && there.has_default(self.ownership.write.desired.api_version(), value);
            if comes_back || self.is_no_news(&there) {
                continue;
            }
            let is_removed_item = there.list().is_some() && new.get(name).is_none();
            let is_leaf = child.fields.children().is_empty() && !(value.is_map() && quirks::is_granular(there.field()));
            if is_leaf || (is_removed_item && !child.fields.owners().is_empty()) {
                self.report(there, &child.fields, value);
            } else {
                self.inside(&there, &child.fields, value, new.get(name));
            }
        }
    }

    fn is_no_news(&self, place: &Place<'a>) -> bool {
        let is_annotation = place.parent().is_some_and(|map| map.is(ANNOTATIONS));
        place.is(&["status"])
            || (is_annotation && marks::is_no_content(place.field()))
            || self.conceded.contains(&place.fingerprint())
            || self.told.contains(&place.fingerprint())
    }

    fn report(&mut self, place: Place<'a>, before: &Fields<'a>, value: &Json<'a>) {
        let Some(loser) = before.owners().first().and_then(|&number| self.ownership.entries.get(number)) else {
            return;
        };
        if self.ownership.origin(&place, Some(value)) == Origin::Local
            && !self.around_told.contains(&place.fingerprint())
        {
            self.found.push(Reverted {
                place,
                manager: Some(loser.manager().to_owned()),
                since: loser.observed_time(),
                remedy: Remedy::Unknown,
            });
        }
    }
}
