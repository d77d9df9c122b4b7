//! Local values that the write overwrites although no rule meant it to.

use std::collections::HashSet;

use super::advice::advise;
use crate::managed_fields::fields::{Fields, Parts};
use crate::object::{ANNOTATIONS, FieldPath, Fingerprint, Json};
use crate::retain::evidence::Evidence;
use crate::retain::manifest::Manifest;
use crate::retain::merge::draft::{Findings, GaveWay};
use crate::retain::ownership::Facts;
use crate::retain::ownership::settle::{Settled, Settling};
use crate::retain::plan::Plan;
use crate::retain::rule::decide::Origin;
use crate::retain::write::marks::is_bookkeeping;

/// A local value that the write overwrites.
#[derive(Clone, Debug)]
pub struct Reverted<'a> {
    pub path: FieldPath<'a>,
    /// Who had set it. Nobody owns a removal.
    pub manager: Option<String>,
    /// When that manager last wrote to the object.
    pub since: Option<jiff::Timestamp>,
    pub remedy: Remedy,
}

/// What would have kept a reverted value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    /// Its path as a line of the keep annotation. That was tried on this very write.
    KeepLine,
    Policy,
    RetainAutoscaled,
    /// A rule covers it, but it gave way for this reason.
    Nothing(String),
    Unknown,
}

pub(super) fn find_reverted<'a>(
    settled: &Settled<'a>,
    settling: Settling<'_, 'a>,
    findings: &Findings<'a>,
    plan: &Plan<'_>,
    evidence: &Evidence<'_, 'a>,
    manifest: &Manifest<'a>,
) -> Vec<Reverted<'a>> {
    let facts = &evidence.facts;
    if plan.annotations.skips_everything() {
        return Vec::new();
    }
    let gave_way = |GaveWay { path, why }: &GaveWay<'a>| {
        let (manager, since) = facts.author(path).map(|author| (author.manager, author.time)).unzip();
        Reverted { path: path.clone(), manager, since: since.flatten(), remedy: Remedy::Nothing(why.to_string()) }
    };
    let mut found: Vec<_> = findings.gave_way.iter().map(gave_way).collect();
    // Only a manager whose entry the write alters can have lost a field. Mostly that is the syncer alone.
    let altered = settled.altered.iter().filter_map(|&number| Some((number, facts.entries.get(number)?)));
    let losers = altered
        .filter(|(number, entry)| !facts.is_configured(entry) && facts.has_made_a_local_change(*number, facts.style));
    let before = Fields::of(losers.map(|(number, entry)| (number, entry.observed_set())));
    if !before.sets.is_empty() {
        let reported = found.iter().map(|one| one.path.fingerprint()).collect();
        let around_reported = found.iter().flat_map(|one| one.path.outward().map(FieldPath::fingerprint)).collect();
        let mut search =
            LossFinder { facts, conceded: &findings.conceded, reported, around_reported, found: &mut found };
        search.inside(&FieldPath::default(), &before, settling.observed, Some(settling.result));
    }
    advise(&mut found, plan, evidence, manifest, settling);
    found
}

struct LossFinder<'s, 'w, 'a> {
    facts: &'s Facts<'w, 'a>,
    conceded: &'s HashSet<Fingerprint>,
    /// The fields that are reported already, and those with all the fields around them.
    reported: HashSet<Fingerprint>,
    around_reported: HashSet<Fingerprint>,
    found: &'s mut Vec<Reverted<'a>>,
}

impl<'a> LossFinder<'_, '_, 'a> {
    fn inside(&mut self, path: &FieldPath<'a>, before: &Fields<'a>, observed: &Json<'a>, result: Option<&Json<'a>>) {
        let old = Parts::of(Some(observed), &[before]);
        let new = Parts::of(result, &[before]);
        let key =
            observed.is_list().then(|| self.facts.list_key(path, self.facts.schema.at(path), &[observed.items()]));
        let key = key.unwrap_or_default();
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
            let node = self.facts.schema.at(&there);
            let is_a_default = node.equals_absent(value, Some(observed))
                && (new.get(name).is_none() || !self.facts.was_set_by_itself(&there));
            if is_a_default || self.is_left_unreported(&there) {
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

    fn is_left_unreported(&self, path: &FieldPath<'a>) -> bool {
        let is_annotation = path.parent().is_some_and(|map| map.is(ANNOTATIONS));
        path.is(&["status"])
            || (is_annotation && is_bookkeeping(path.field()))
            || self.conceded.contains(&path.fingerprint())
            || self.reported.contains(&path.fingerprint())
    }

    fn report(&mut self, path: FieldPath<'a>, before: &Fields<'a>, value: &Json<'a>) {
        let Some(loser) = before.owners().first().and_then(|&number| self.facts.entries.get(number)) else {
            return;
        };
        if self.facts.origin(&path, Some(value)) == Origin::Local && !self.around_reported.contains(&path.fingerprint())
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
