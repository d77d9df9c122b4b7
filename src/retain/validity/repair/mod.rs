//! Repairs of a merged pod template that keep more than the API server's verdict could.
//!
//! A kept mount brings its volume, and a request gives way together with its limit. Whether the rest is valid is for
//! `check` to ask.

mod pod;

use std::collections::HashSet;

use crate::object::{FieldPath, Json, ListKey};
use crate::retain::merge::draft::Draft;
use crate::retain::ownership::Facts;
use crate::retain::rule::RuleId;
use crate::schema::{CONTAINER_LISTS, Node};

/// Takes a merged struct and the hub's, and returns the merged one with as few of the hub's values put back as make it
/// valid.
type Repair = for<'a> fn(&Json<'a>, &Json<'a>) -> Json<'a>;

const UNFIT_RESOURCES: &str = "requests and limits would not fit each other";

/// Repairs each pod template in the draft. A volume that must stay for a kept mount is reported as kept by `rule`.
pub fn repair<'a>(
    draft: &mut Draft<'a>,
    rule: &RuleId,
    facts: &Facts<'_, 'a>,
    written: &Json<'a>,
    observed: &Json<'a>,
) {
    let mut pods = Vec::new();
    find_pods(&FieldPath::default(), facts.schema.root(), &draft.body, facts, &mut pods);
    for path in pods {
        let mut run = |path: &FieldPath<'a>, why: &'static str, repair: Repair| {
            let differing =
                path.find(&draft.body).zip(path.find(written)).filter(|(merged, written)| merged != written);
            let repaired = differing.and_then(|(merged, written)| path.replace(&draft.body, repair(merged, written)));
            if let Some(body) = repaired.filter(|body| *body != draft.body) {
                draft.give_way(facts, body, why);
            }
        };
        run(&path, "another container has its name", pod::unique_containers);
        run(&path, "another port has its name", |merged, written| each_container(merged, written, pod::unique_ports));
        run(&path, UNFIT_RESOURCES, |merged, written| each_container(merged, written, pod::fitting_resources));
        run(&path, UNFIT_RESOURCES, pod::fitting_resources);
        let workload = path.parent().filter(|template| template.field() == "template").and_then(FieldPath::parent);
        if let Some(workload) = workload {
            run(workload, "the selector would not match the labels", pod::selected_labels);
        }
        let claims = workload.and_then(|workload| workload.find(&draft.body)?.get("volumeClaimTemplates").cloned());
        let volumes = path.key("volumes");
        let Some(mut missing) = path.find(&draft.body).map(|pod| missing_volumes(pod, claims.as_ref())) else {
            continue;
        };
        // A volume that the result mounts comes from whichever side has it.
        let mut with_volumes_of = |side: &Json<'a>, body: &Json<'a>| {
            let needed = Json::items_of(volumes.find(side))
                .iter()
                .filter(|one| name(one).is_some_and(|name| missing.remove(name)));
            let present = Json::items_of(volumes.find(body));
            let all: Vec<_> = present.iter().chain(needed).cloned().collect();
            (all.len() > present.len())
                .then(|| volumes.set(body, Some(pod::in_observed_order(all, volumes.find(observed)))))
        };
        if let Some(body) = with_volumes_of(written, &draft.body) {
            draft.give_way(facts, body, "the hub mounts this volume");
        }
        if let Some(body) = with_volumes_of(observed, &draft.body) {
            draft.replace(facts, rule, body, written);
        }
    }
}

/// An item with no key may stand elsewhere in the hub's list, so a pod template inside one is left alone.
fn find_pods<'a>(
    path: &FieldPath<'a>,
    node: Node<'_>,
    value: &Json<'a>,
    facts: &Facts<'_, 'a>,
    found: &mut Vec<FieldPath<'a>>,
) {
    if node.is_pod_spec() {
        return found.push(path.clone());
    } else if !node.may_hold_pods() {
        return;
    }
    for (key, child) in value.entries().iter().filter(|(_, child)| child.is_container()) {
        find_pods(&path.key(key.clone()), node.field(key), child, facts, found);
    }
    let Json::List(items) = value else { return };
    let key = facts.list_key(path, node, &[items]);
    for (index, item) in items.iter().enumerate().filter(|(_, item)| !key.of(item).is_none()) {
        find_pods(&path.item(index, item, &key), node.item(), item, facts, found);
    }
}

fn each_container<'a>(merged: &Json<'a>, written: &Json<'a>, repair: Repair) -> Json<'a> {
    CONTAINER_LISTS.into_iter().filter(|list| !items(merged, list).is_empty()).fold(merged.clone(), |pod, list| {
        let partners = ListKey::new(["name"]).partners(items(merged, list), items(written, list));
        let repaired = items(merged, list).iter().zip(partners).map(|(container, written)| match written {
            Some(written) if written != container => repair(container, written),
            _ => container.clone(),
        });
        pod.with(&[list], Some(Json::List(repaired.collect())))
    })
}

/// A StatefulSet's claim templates are volumes too.
fn missing_volumes(pod: &Json<'_>, claims: Option<&Json<'_>>) -> HashSet<String> {
    let claims = Json::items_of(claims).iter().filter_map(|claim| claim.str_at(&["metadata", "name"]));
    let present: HashSet<_> = items(pod, "volumes").iter().filter_map(name).chain(claims).collect();
    let containers = CONTAINER_LISTS.iter().flat_map(|list| items(pod, list));
    let mounts = containers.flat_map(|one| items(one, "volumeMounts").iter().chain(items(one, "volumeDevices")));
    mounts.filter_map(name).filter(|name| !present.contains(name)).map(str::to_owned).collect()
}

fn items<'j, 'a>(parent: &'j Json<'a>, list: &str) -> &'j [Json<'a>] {
    parent.items_at(&[list])
}

fn name<'j>(item: &'j Json<'_>) -> Option<&'j str> {
    item.str_at(&["name"])
}
