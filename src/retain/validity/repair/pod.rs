//! Conflicts in a pod that are repaired one name, resource or label at a time.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::{items, name};
use crate::object::quantity::Quantity;
use crate::object::{Json, ListKey};
use crate::schema::CONTAINER_LISTS;

const LABELS: &[&str] = &["template", "metadata", "labels"];

/// Drops a kept container whose name the hub uses for an init container, or the other way round. The names must be
/// unique across both.
pub fn unique_containers<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let [containers, init_containers] = CONTAINER_LISTS;
    let mut pod = merged.clone();
    for (list, other) in [(containers, init_containers), (init_containers, containers)] {
        let names = |pod: &'_ Json<'a>, list| {
            items(pod, list).iter().filter_map(name).map(str::to_owned).collect::<HashSet<_>>()
        };
        let written_here = names(written, list);
        let taken = names(&pod, other);
        let fits =
            |item: &&Json<'a>| name(item).is_none_or(|name| written_here.contains(name) || !taken.contains(name));
        if !items(&pod, list).iter().all(|item| fits(&item)) {
            pod = pod.with(&[list], Some(Json::List(items(&pod, list).iter().filter(fits).cloned().collect())));
        }
    }
    pod
}

/// Ports merge by number, so a kept port may have the name that the hub gives another. The hub's name wins.
pub fn unique_ports<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let ours = items(merged, "ports");
    let theirs = items(written, "ports");
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for name in ours.iter().filter_map(name) {
        *counts.entry(name).or_default() += 1;
    }
    if ours == theirs || counts.values().all(|&count| count == 1) {
        return merged.clone();
    }
    // Giving one port its old name back could make it collide with the next, so each port with one of the hub's names
    // is reset.
    let written_names: HashSet<&str> = theirs.iter().filter_map(name).collect();
    let partners = ListKey::new(["containerPort", "protocol"]).partners(ours, theirs);
    let ports = ours.iter().zip(partners).filter_map(|(port, partner)| {
        let collides = name(port).is_some_and(|name| written_names.contains(name));
        match partner {
            Some(theirs) if collides => Some(port.with(&["name"], theirs.get("name").cloned())),
            None if collides => None,
            _ => Some(port.clone()),
        }
    });
    merged.with(&["ports"], Some(Json::List(ports.collect())))
}

pub fn fitting_resources<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let part = |parent: &Json<'a>, part| parent.at(&["resources", part]).cloned().unwrap_or(Json::Null);
    let requests = part(merged, "requests");
    let limits = part(merged, "limits");
    let written_requests = part(written, "requests");
    let written_limits = part(written, "limits");
    let unfit = requests.entries().iter().map(|(resource, _)| resource).filter(|resource| {
        !fit(resource, requests.get(resource), limits.get(resource))
            && fit(resource, written_requests.get(resource), written_limits.get(resource))
    });
    let unfit: Vec<_> = unfit.collect();
    if unfit.is_empty() {
        return merged.clone();
    }
    let with_written = |ours: &Json<'a>, theirs: &Json<'a>| {
        let repaired =
            ours.edited(unfit.iter().map(|&resource| (resource.clone(), theirs.get(resource).cloned())).collect());
        Some(repaired).filter(|repaired| !repaired.is_empty())
    };
    merged
        .with(&["resources", "requests"], with_written(&requests, &written_requests))
        .with(&["resources", "limits"], with_written(&limits, &written_limits))
}

fn fit(resource: &str, request: Option<&Json<'_>>, limit: Option<&Json<'_>>) -> bool {
    let Some(request) = request.and_then(Quantity::of) else { return true };
    let order = limit.and_then(Quantity::of).map(|limit| request.compare(limit));
    // The request for a device or for huge pages must equal its limit.
    let is_exact =
        resource.starts_with("hugepages-") || (resource.contains('/') && !resource.contains("kubernetes.io/"));
    if is_exact { order == Some(Ordering::Equal) } else { order != Some(Ordering::Greater) }
}

/// The template's labels must match the selector.
pub fn selected_labels<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let (Some(selector), Some(theirs)) = (merged.get("selector"), written.at(LABELS)) else { return merged.clone() };
    let labels = merged.at(LABELS).unwrap_or(&Json::Null);
    let wanted = selector.entries_at(&["matchLabels"]).iter();
    let mut unmatched: Vec<_> =
        wanted.filter(|(key, value)| labels.get(key) != Some(value)).map(|(key, _)| key).collect();
    for expression in items(selector, "matchExpressions") {
        let Some(Json::String(key)) = expression.get("key") else { continue };
        let is_listed = labels.get(key).is_some_and(|value| items(expression, "values").contains(value));
        let holds = match expression.str_at(&["operator"]) {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => labels.get(key).is_some(),
            _ => labels.get(key).is_none(),
        };
        unmatched.extend((!holds).then_some(key));
    }
    if unmatched.is_empty() {
        return merged.clone();
    }
    merged.with(
        LABELS,
        Some(labels.edited(unmatched.into_iter().map(|key| (key.clone(), theirs.get(key).cloned())).collect())),
    )
}

/// Sorts the volumes as the observed pod has them, if they are the same ones. Another order would restart the pods for
/// nothing.
pub fn in_observed_order<'a>(volumes: Vec<Json<'a>>, observed: Option<&Json<'a>>) -> Json<'a> {
    let observed = Json::items_of(observed);
    let order: Option<Vec<usize>> = ListKey::new(["name"]).pair(observed, &volumes).into_iter().collect();
    match order.filter(|order| order.len() == volumes.len()) {
        Some(order) => Json::List(order.into_iter().filter_map(|at| volumes.get(at)).cloned().collect()),
        None => Json::List(volumes.into()),
    }
}
