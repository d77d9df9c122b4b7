//! Mends a merge that the API server would refuse although it accepts each side alone.

mod conflicts;
mod jobs;
mod pairs;

use std::collections::HashSet;

pub use self::conflicts::CONFLICTS;
use self::conflicts::Within;
use super::RuleId;
use super::draft::Draft;
use crate::object::quirks::{CONTAINER_LISTS, POD_SPECS};
use crate::object::{Json, ListKey, Place, diff};

const IN_A_CRON_JOB: &[&str] = &["spec", "jobTemplate", "spec"];

/// Takes a merged struct and the written one, and gives the merged one with as little as possible given way.
type Repair<'r, 'a> = &'r dyn Fn(&Json<'a>, &Json<'a>) -> Json<'a>;

/// `rule` is the last of those that made the draft, and is credited with any volume that has to stay too.
pub fn mend<'a>(draft: &mut Draft<'a>, rule: &RuleId, written: &Json<'a>, observed: &Json<'a>) {
    // What the built-in rules keep can conflict with nothing.
    if rule.is_builtin() {
        return;
    }
    let pod =
        POD_SPECS.iter().copied().find(|keys| written.at(keys).is_some_and(|pod| pod.get("containers").is_some()));
    let mut repair = |within: Within, why: &'static str, repair: Repair<'_, 'a>| {
        let body = within.repaired(&draft.body, written, pod, repair);
        if body != draft.body {
            draft.give_way(body, why);
        }
    };
    repair(Within::Pod, "another container has its name", &pairs::unique_containers);
    repair(Within::Containers, "another port has its name", &pairs::unique_ports);
    repair(Within::Spec, "another port has its name", &pairs::unique_ports);
    repair(Within::Containers, "requests and limits would not fit each other", &pairs::fitting_resources);
    repair(Within::Pod, "requests and limits would not fit each other", &pairs::fitting_resources);
    repair(Within::Spec, "the selector would not match the labels", &pairs::selected_labels);
    // A Job's conflicts share fields, so to mend the last may cause the first.
    for conflict in CONFLICTS.iter().chain(CONFLICTS.iter().filter(|conflict| conflict.within == Within::Job)) {
        repair(conflict.within, conflict.why, &|merged, written| conflict.repaired(merged, written));
    }
    if let Some(pod) = pod {
        add_mounted_volumes(draft, rule, pod, written, observed);
    }
}

impl Within {
    fn repaired<'a>(
        self,
        merged: &Json<'a>,
        written: &Json<'a>,
        pod: Option<&[&'a str]>,
        repair: Repair<'_, 'a>,
    ) -> Json<'a> {
        let lists: &[&str] = match self {
            Self::Spec => return repaired_at(&["spec"], merged, written, repair),
            Self::Job => {
                let job: &[&str] = if merged.at(IN_A_CRON_JOB).is_some() { IN_A_CRON_JOB } else { &["spec"] };
                return repaired_at(job, merged, written, repair);
            }
            Self::Pod => return pod.map_or(merged.clone(), |pod| repaired_at(pod, merged, written, repair)),
            Self::Containers => &CONTAINER_LISTS,
            Self::InitContainers => &["initContainers"],
        };
        Self::Pod.repaired(merged, written, pod, &|merged, written| {
            let each = |merged: &Json<'a>, written: &Json<'a>| repaired_items(merged, written, repair);
            lists.iter().fold(merged.clone(), |merged, list| repaired_at(&[list], &merged, written, &each))
        })
    }
}

/// What is as written needs no repair, or is none of our making.
fn repaired_at<'a>(keys: &[&'a str], merged: &Json<'a>, written: &Json<'a>, repair: Repair<'_, 'a>) -> Json<'a> {
    match (merged.at(keys), written.at(keys)) {
        (Some(ours), Some(theirs)) if ours != theirs => merged.with(keys, Some(repair(ours, theirs))),
        _ => merged.clone(),
    }
}

fn repaired_items<'a>(merged: &Json<'a>, written: &Json<'a>, repair: Repair<'_, 'a>) -> Json<'a> {
    if !merged.is_list() {
        return merged.clone();
    }
    let partners = ListKey::new(["name"]).partners(merged.items(), written.items());
    let repaired = merged.items().iter().zip(partners).map(|(item, hubs)| match hubs {
        Some(hubs) if hubs != item => repair(item, hubs),
        _ => item.clone(),
    });
    Json::List(repaired.collect())
}

/// A volume that the result mounts comes from whichever side has it.
fn add_mounted_volumes<'a>(
    draft: &mut Draft<'a>,
    rule: &RuleId,
    pod: &[&'a str],
    written: &Json<'a>,
    observed: &Json<'a>,
) {
    let Some(merged) = draft.body.at(pod) else { return };
    // A StatefulSet's claim templates are volumes too.
    let claims = draft.body.items_at(&["spec", "volumeClaimTemplates"]);
    let mut missing: HashSet<&str> = containers(merged)
        .flat_map(|container| items(container, "volumeMounts").iter().chain(items(container, "volumeDevices")))
        .filter_map(name)
        .collect();
    for present in items(merged, "volumes").iter().chain(claims.iter().filter_map(|claim| claim.get("metadata"))) {
        missing.remove(name(present).unwrap_or_default());
    }
    let mut take_from = |side: &Json<'a>| -> Vec<Json<'a>> {
        let volumes = side.at(pod).map_or(&[][..], |pod| items(pod, "volumes"));
        volumes.iter().filter(|volume| name(volume).is_some_and(|name| missing.remove(name))).cloned().collect()
    };
    let hubs = take_from(written);
    let ours = take_from(observed);
    let with_more = |body: &Json<'a>, more: Vec<Json<'a>>| {
        let keys = [pod, &["volumes"]].concat();
        let volumes = body.items_at(&keys).iter().cloned().chain(more).collect();
        body.with(&keys, Some(pairs::in_observed_order(volumes, observed.at(&keys))))
    };
    if !hubs.is_empty() {
        draft.give_way(with_more(&draft.body, hubs), "the hub mounts this volume");
    }
    if !ours.is_empty() {
        let body = with_more(&draft.body, ours);
        for change in diff(&Place::default(), Some(&draft.body), Some(&body)).into_iter().filter(|one| !one.is_move()) {
            draft.findings.keep(rule, change);
        }
        draft.body = body;
    }
}

fn items<'j, 'a>(holder: &'j Json<'a>, list: &str) -> &'j [Json<'a>] {
    holder.items_at(&[list])
}

fn containers<'j, 'a>(pod: &'j Json<'a>) -> impl Iterator<Item = &'j Json<'a>> {
    CONTAINER_LISTS.iter().flat_map(|list| items(pod, list))
}

fn name<'j>(item: &'j Json<'_>) -> Option<&'j str> {
    item.str_at(&["name"])
}

fn number(holder: &Json<'_>, field: &str) -> Option<i64> {
    match holder.get(field)? {
        Json::Number(number) => number.as_i64(),
        _ => None,
    }
}
