//! Local values that the write overwrites although no rule meant it to.

use std::collections::HashSet;

use super::Ownership;
use super::fields::{Fields, Parts};
use super::settle::{Settled, Settling};
use crate::object::{ANNOTATIONS, FieldPath, Fingerprint, Json};
use crate::retain::decide::Origin;
use crate::retain::draft::{Findings, GaveWay};
use crate::retain::manifest::Style;
use crate::retain::{Remedy, Reverted, marks};

impl<'a> Ownership<'_, 'a> {
    pub fn reverted(
        &self,
        settled: &Settled<'a>,
        settling: Settling<'_, 'a>,
        style: Style,
        findings: &Findings<'a>,
    ) -> Vec<Reverted<'a>> {
        let gave_way = |one: &GaveWay<'a>| {
            let author = self.author(&one.path);
            let since = author.as_ref().and_then(|author| author.time);
            Reverted {
                path: one.path.clone(),
                manager: author.map(|author| author.manager),
                since,
                remedy: Remedy::Nothing(one.why.to_string()),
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
            let told = found.iter().map(|one| one.path.fingerprint()).collect();
            let around_told = found.iter().flat_map(|one| one.path.outward().map(FieldPath::fingerprint)).collect();
            let mut search =
                Search { ownership: self, conceded: &findings.conceded, told, around_told, found: &mut found };
            search.inside(&FieldPath::default(), &before, settling.observed, Some(settling.result));
        }
        found
    }
}

struct Search<'s, 'w, 'a> {
    ownership: &'s Ownership<'w, 'a>,
    conceded: &'s HashSet<Fingerprint>,
    /// The fields that are reported already, and those with all the fields around them.
    told: HashSet<Fingerprint>,
    around_told: HashSet<Fingerprint>,
    found: &'s mut Vec<Reverted<'a>>,
}

impl<'a> Search<'_, '_, 'a> {
    fn inside(&mut self, path: &FieldPath<'a>, before: &Fields<'a>, observed: &Json<'a>, result: Option<&Json<'a>>) {
        let old = Parts::of(Some(observed), &[before]);
        let new = Parts::of(result, &[before]);
        let key = before.list_key().unwrap_or_default();
        for (name, child) in before.children() {
            let (Some(index), Some(value)) = (old.position(name), old.get(name)) else { continue };
            if new.get(name) == Some(value) {
                continue;
            }
            let there = match observed.entries().get(index) {
                Some((field, _)) => path.key(field.clone()),
                None => path.item(index, value, &key),
            };
            // The API server fills in defaults again after admission, and credits them to whoever made their struct.
            let node = self.ownership.schema.at(&there);
            let is_a_default = node.means_nothing(value, Some(observed))
                && (new.get(name).is_none() || !self.ownership.was_set_by_itself(&there));
            if is_a_default || self.is_no_news(&there) {
                continue;
            }
            let is_removed_item = there.list().is_some() && new.get(name).is_none();
            let is_leaf = child.fields.children().is_empty() && !(value.is_map() && node.is_granular());
            if is_leaf || (is_removed_item && !child.fields.owners().is_empty()) {
                self.report(there, &child.fields, value);
            } else {
                self.inside(&there, &child.fields, value, new.get(name));
            }
        }
    }

    fn is_no_news(&self, path: &FieldPath<'a>) -> bool {
        let is_annotation = path.parent().is_some_and(|map| map.is(ANNOTATIONS));
        path.is(&["status"])
            || (is_annotation && marks::is_no_content(path.field()))
            || self.conceded.contains(&path.fingerprint())
            || self.told.contains(&path.fingerprint())
    }

    fn report(&mut self, path: FieldPath<'a>, before: &Fields<'a>, value: &Json<'a>) {
        let Some(loser) = before.owners().first().and_then(|&number| self.ownership.entries.get(number)) else {
            return;
        };
        if self.ownership.origin(&path, Some(value)) == Origin::Local && !self.around_told.contains(&path.fingerprint())
        {
            self.found.push(Reverted {
                path,
                manager: Some(loser.manager().to_owned()),
                since: loser.observed_time(),
                remedy: Remedy::Unknown,
            });
        }
    }
}
