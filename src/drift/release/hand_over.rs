//! Makes the syncer the only owner of some fields, which is what says that they are the hub's.

use crate::drift::differences::{Difference, HubValue};
use crate::managed_fields::entries;
use crate::managed_fields::fields::{keyed_name, union};
use crate::object::{FieldPath, Json, Step, Text};
use crate::retain::evidence::Evidence;
use crate::retain::ownership::Facts;
use crate::retain::ownership::marker::Completeness;
use crate::retain::write::karmada;

/// The observed `managedFields` after that. `None` if the syncer has no entry left and is not known.
pub fn handed_to_the_syncer<'a>(facts: &Facts<'_, 'a>, paths: &[&FieldPath<'a>]) -> Option<Json<'a>> {
    let mut entries: Vec<Json<'a>> = facts.write.observed.managed_entries().to_vec();
    let syncer = match latest_entry_of_the_syncer(facts) {
        Some(number) => number,
        None => {
            let applier = facts.marker()?.manager().strip_prefix(entries::MARKER)?;
            entries.push(entry_of_an_applier(applier, facts.write.observed.api_version()));
            entries.len() - 1
        }
    };
    let mut sets: Vec<_> = entries.iter().map(|entry| entry.get("fieldsV1").map(Json::expanded)).collect();
    for path in paths {
        let gained = take_from_all(&mut sets, &names_to(facts, path));
        let own = sets.get_mut(syncer)?;
        *own = Some(match own {
            Some(own) => union(own, &gained),
            None => gained,
        });
    }
    let rebuilt = entries.iter().zip(sets).filter_map(|(entry, set)| Some(entry.with(&["fieldsV1"], Some(set?))));
    entries::into_list(rebuilt.collect())
}

/// Whether a value would stay although the syncer owned it. A client-side apply and Helm 3 send patches, which remove only
/// what their previous manifest had.
pub fn outlasts_a_hand_over<'a>(difference: &Difference<'a>, evidence: &Evidence<'_, 'a>) -> bool {
    let facts = &evidence.facts;
    let latest = latest_entry_of_the_syncer(facts).and_then(|number| facts.entries.get(number));
    let writes_in_full = karmada::has_written(facts.write.observed) || latest.is_some_and(|entry| entry.is_an_apply());
    if difference.hub != HubValue::Absent || writes_in_full {
        return false;
    }
    let from_patches = evidence.baseline.as_ref().filter(|_| facts.completeness() == Completeness::Partial);
    let manifest = facts.last_applied().or_else(|| from_patches.map(|baseline| baseline.hub.clone()));
    // A patch replaces all of an atomic list that its manifest has.
    let whole = facts.owners(&difference.path).owned_path(&difference.path);
    manifest.is_some_and(|manifest| whole.find(&manifest).is_none())
}

fn latest_entry_of_the_syncer(facts: &Facts<'_, '_>) -> Option<usize> {
    let entries = facts.entries.iter().enumerate();
    let syncers = entries.filter(|(number, entry)| facts.is_syncer(*number) && entry.subresource().is_empty());
    syncers.max_by_key(|(_, entry)| entry.observed_time()).map(|(number, _)| number)
}

/// The way to a field in a set, as the API server spells it.
fn names_to<'a>(facts: &Facts<'_, 'a>, path: &FieldPath<'a>) -> Vec<Text<'a>> {
    let owned = facts.owners(path).owned_path(path);
    let name = |path: &FieldPath<'a>| {
        let parent = facts.owners(path.parent()?).fields;
        let step = path.last_step()?;
        let known = parent
            .name_of(step)
            .and_then(|name| parent.children().get(name.as_str()).map(|child| child.spelling.clone()));
        known.or_else(|| match step {
            Step::Key(key) => Some(["f:", key].concat().into()),
            Step::Item { item, key, .. } => Some(keyed_name(item, key.fields()).into()),
        })
    };
    let mut names: Vec<_> = owned.outward().filter_map(name).collect();
    names.reverse();
    names
}

fn entry_of_an_applier<'a>(manager: &str, api_version: &str) -> Json<'a> {
    let fields =
        [("manager", manager), ("operation", "Apply"), ("apiVersion", api_version), ("fieldsType", "FieldsV1")];
    Json::map(fields.map(|(key, text)| (key.into(), Json::String(text.to_owned().into()))).into())
}

/// Returns one set with all that anyone owned at a field. For a removed field, that is the bare name.
fn take_from_all<'a>(sets: &mut [Option<Json<'a>>], names: &[Text<'a>]) -> Json<'a> {
    let mut taken = Json::empty_map();
    for slot in sets {
        let Some(set) = slot else { continue };
        if let Some(owned) = names.iter().try_fold(&*set, |set, name| set.get(name)) {
            taken = union(&taken, owned);
            *slot = without(set, names);
        }
    }
    names.iter().rev().fold(taken, |inner, name| Json::map(vec![(name.clone(), inner)]))
}

/// `None` if nothing is left.
fn without<'a>(set: &Json<'a>, names: &[Text<'a>]) -> Option<Json<'a>> {
    let (name, rest) = names.split_first()?;
    let inner = set.get(name).and_then(|inner| without(inner, rest));
    Some(set.edited(vec![(name.clone(), inner)])).filter(|set| !set.is_empty())
}
