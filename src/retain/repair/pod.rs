//! Conflicts in a pod that are repaired one name, resource or label at a time.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::{items, name};
use crate::object::quantity::Quantity;
use crate::object::{Json, ListKey};
use crate::schema::CONTAINER_LISTS;

const LABELS: &[&str] = &["template", "metadata", "labels"];

/// Containers and init containers share their names.
pub fn unique_containers<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let [containers, init_containers] = CONTAINER_LISTS;
    let mut pod = merged.clone();
    for (list, other) in [(containers, init_containers), (init_containers, containers)] {
        let names = |pod: &'_ Json<'a>, list| {
            items(pod, list).iter().filter_map(name).map(str::to_owned).collect::<HashSet<_>>()
        };
        let hubs_here = names(written, list);
        let taken = names(&pod, other);
        let fits = |item: &&Json<'a>| name(item).is_none_or(|name| hubs_here.contains(name) || !taken.contains(name));
        if !items(&pod, list).iter().all(|item| fits(&item)) {
            pod = pod.with(&[list], Some(Json::List(items(&pod, list).iter().filter(fits).cloned().collect())));
        }
    }
    pod
}

/// Ports go by their numbers, so a kept one may have the name of one of the hub's.
pub fn unique_ports<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let ours = items(merged, "ports");
    let hubs = items(written, "ports");
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for name in ours.iter().filter_map(name) {
        *counts.entry(name).or_default() += 1;
    }
    if ours == hubs || counts.values().all(|&count| count == 1) {
        return merged.clone();
    }
    // One port's old name may be the next one's kept name, so all of the hub's ports get the hub's names.
    let hubs_names: HashSet<&str> = hubs.iter().filter_map(name).collect();
    let partners = ListKey::new(["containerPort", "protocol"]).partners(ours, hubs);
    let ports = ours.iter().zip(partners).filter_map(|(port, partner)| {
        let collides = name(port).is_some_and(|name| hubs_names.contains(name));
        match partner {
            Some(hubs) if collides => Some(port.with(&["name"], hubs.get("name").cloned())),
            None if collides => None,
            _ => Some(port.clone()),
        }
    });
    merged.with(&["ports"], Some(Json::List(ports.collect())))
}

pub fn fitting_resources<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let part = |holder: &Json<'a>, part| holder.at(&["resources", part]).cloned().unwrap_or(Json::Null);
    let requests = part(merged, "requests");
    let limits = part(merged, "limits");
    let hubs_requests = part(written, "requests");
    let hubs_limits = part(written, "limits");
    let unfit = requests.entries().iter().map(|(resource, _)| resource).filter(|resource| {
        !fit(resource, requests.get(resource), limits.get(resource))
            && fit(resource, hubs_requests.get(resource), hubs_limits.get(resource))
    });
    let unfit: Vec<_> = unfit.collect();
    if unfit.is_empty() {
        return merged.clone();
    }
    let with_hubs = |ours: &Json<'a>, hubs: &Json<'a>| {
        let repaired =
            ours.edited(unfit.iter().map(|&resource| (resource.clone(), hubs.get(resource).cloned())).collect());
        Some(repaired).filter(|repaired| !repaired.is_empty())
    };
    merged
        .with(&["resources", "requests"], with_hubs(&requests, &hubs_requests))
        .with(&["resources", "limits"], with_hubs(&limits, &hubs_limits))
}

fn fit(resource: &str, request: Option<&Json<'_>>, limit: Option<&Json<'_>>) -> bool {
    let Some(request) = request.and_then(Quantity::of) else { return true };
    let order = limit.and_then(Quantity::of).map(|limit| request.compare(limit));
    // Devices and huge pages cannot be overcommitted.
    let is_exact =
        resource.starts_with("hugepages-") || (resource.contains('/') && !resource.contains("kubernetes.io/"));
    if is_exact { order == Some(Ordering::Equal) } else { order != Some(Ordering::Greater) }
}

/// The template's labels must match the selector.
pub fn selected_labels<'a>(merged: &Json<'a>, written: &Json<'a>) -> Json<'a> {
    let (Some(selector), Some(hubs)) = (merged.get("selector"), written.at(LABELS)) else { return merged.clone() };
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
        Some(labels.edited(unmatched.into_iter().map(|key| (key.clone(), hubs.get(key).cloned())).collect())),
    )
}

/// If the volumes are just the observed ones, they get their order, or the pods would restart for nothing.
pub fn in_observed_order<'a>(volumes: Vec<Json<'a>>, observed: Option<&Json<'a>>) -> Json<'a> {
    let observed = Json::items_of(observed);
    let order: Option<Vec<usize>> = ListKey::new(["name"]).pair(observed, &volumes).into_iter().collect();
    match order.filter(|order| order.len() == volumes.len()) {
        Some(order) => Json::List(order.into_iter().filter_map(|at| volumes.get(at)).cloned().collect()),
        None => Json::List(volumes.into()),
    }
}
