//! Repairs of a merged pod template that keep more than the API server's verdict could.
//!
//! A kept mount brings its volume, and a request gives way together with its limit. Whether the rest is valid is for
//! `check` to ask.

mod pod;

use std::collections::HashSet;

use super::RuleId;
use super::draft::Draft;
use crate::object::{FieldPath, Json, ListKey};
use crate::schema::{CONTAINER_LISTS, Node, Schema};

/// Takes a merged struct and the hub's, and gives the merged one with as little as possible given way.
type Repair = for<'a> fn(&Json<'a>, &Json<'a>) -> Json<'a>;

const UNFIT_RESOURCES: &str = "requests and limits would not fit each other";

/// `rule` is credited with any volume that has to stay too.
pub fn repair<'a>(draft: &mut Draft<'a>, rule: &RuleId, schema: &Schema<'a>, hubs: &Json<'a>, observed: &Json<'a>) {
    let mut pods = Vec::new();
    find_pods(&FieldPath::default(), schema.root(), &draft.body, &mut pods);
    for path in pods {
        let mut run = |path: &FieldPath<'a>, why: &'static str, repair: Repair| {
            let differing = path.find(&draft.body).zip(path.find(hubs)).filter(|(merged, hubs)| merged != hubs);
            let repaired = differing.and_then(|(merged, hubs)| path.replace(&draft.body, repair(merged, hubs)));
            if let Some(body) = repaired.filter(|body| *body != draft.body) {
                draft.give_way(schema, body, why);
            }
        };
        run(&path, "another container has its name", pod::unique_containers);
        run(&path, "another port has its name", |merged, hubs| each_container(merged, hubs, pod::unique_ports));
        run(&path, UNFIT_RESOURCES, |merged, hubs| each_container(merged, hubs, pod::fitting_resources));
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
        if let Some(body) = with_volumes_of(hubs, &draft.body) {
            draft.give_way(schema, body, "the hub mounts this volume");
        }
        if let Some(body) = with_volumes_of(observed, &draft.body) {
            draft.replace(schema, rule, body, hubs);
        }
    }
}

/// An item with no key may stand elsewhere in the hub's list, so a pod template inside one is left alone.
fn find_pods<'a>(path: &FieldPath<'a>, node: Node<'_>, value: &Json<'a>, found: &mut Vec<FieldPath<'a>>) {
    if node.is_pod_spec() {
        return found.push(path.clone());
    } else if !node.may_hold_pods() {
        return;
    }
    for (key, child) in value.entries().iter().filter(|(_, child)| child.is_container()) {
        find_pods(&path.key(key.clone()), node.field(key), child, found);
    }
    let key = node.list_key(&[value.items()], || None);
    for (index, item) in value.items().iter().enumerate().filter(|_| !key.is_none()) {
        find_pods(&path.item(index, item, &key), node.item(), item, found);
    }
}

fn each_container<'a>(merged: &Json<'a>, hubs: &Json<'a>, repair: Repair) -> Json<'a> {
    CONTAINER_LISTS.into_iter().filter(|list| !items(merged, list).is_empty()).fold(merged.clone(), |pod, list| {
        let partners = ListKey::new(["name"]).partners(items(merged, list), items(hubs, list));
        let repaired = items(merged, list).iter().zip(partners).map(|(container, hubs)| match hubs {
            Some(hubs) if hubs != container => repair(container, hubs),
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

fn items<'j, 'a>(holder: &'j Json<'a>, list: &str) -> &'j [Json<'a>] {
    holder.items_at(&[list])
}

fn name<'j>(item: &'j Json<'_>) -> Option<&'j str> {
    item.str_at(&["name"])
}
