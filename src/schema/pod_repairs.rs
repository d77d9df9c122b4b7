//! What the API server demands of a pod, and how one that is merged from two versions is made to meet that.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::CONTAINER_LISTS;
use crate::object::quantity::Quantity;
use crate::object::{Json, ListKey};

/// Takes a merged struct and the hub's, and returns the merged one with as few of the hub's values put back as make it
/// valid.
pub type Repair = for<'a> fn(&Json<'a>, &Json<'a>) -> Json<'a>;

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

/// `pod` without what cannot stand since fields were taken out of `before`: the mounts of a volume that went, and a
/// container that has lost its image.
pub fn without_leftovers<'a>(pod: &Json<'a>, before: &Json<'a>) -> Json<'a> {
    let gone = &missing_volumes(pod, None) - &missing_volumes(before, None);
    let without = |parent: &Json<'a>, list: &'static str, rest: Vec<Json<'a>>| match rest == items(parent, list) {
        true => parent.clone(),
        false => parent.with(&[list], (!rest.is_empty()).then(|| Json::List(rest.into()))),
    };
    let without_mounts = |container: &Json<'a>| {
        ["volumeMounts", "volumeDevices"].into_iter().fold(container.clone(), |container, list| {
            let stays = |mount: &&Json<'a>| name(mount).is_none_or(|name| !gone.contains(name));
            without(&container, list, items(&container, list).iter().filter(stays).cloned().collect())
        })
    };
    CONTAINER_LISTS.into_iter().fold(pod.clone(), |pod, list| {
        let earlier = ListKey::new(["name"]).partners(items(&pod, list), items(before, list));
        let stays = |(now, earlier): &(&Json<'a>, Option<&Json<'a>>)| {
            now.get("image").is_some() || earlier.is_none_or(|earlier| earlier.get("image").is_none())
        };
        let rest = items(&pod, list).iter().zip(earlier).filter(stays).map(|(now, _)| without_mounts(now)).collect();
        without(&pod, list, rest)
    })
}

pub fn each_container<'a>(merged: &Json<'a>, written: &Json<'a>, repair: Repair) -> Json<'a> {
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
pub fn missing_volumes(pod: &Json<'_>, claims: Option<&Json<'_>>) -> HashSet<String> {
    let claims = Json::items_of(claims).iter().filter_map(|claim| claim.str_at(&["metadata", "name"]));
    let present: HashSet<_> = items(pod, "volumes").iter().filter_map(name).chain(claims).collect();
    let containers = CONTAINER_LISTS.iter().flat_map(|list| items(pod, list));
    let mounts = containers.flat_map(|one| items(one, "volumeMounts").iter().chain(items(one, "volumeDevices")));
    mounts.filter_map(name).filter(|name| !present.contains(name)).map(str::to_owned).collect()
}

fn items<'j, 'a>(parent: &'j Json<'a>, list: &str) -> &'j [Json<'a>] {
    parent.items_at(&[list])
}

pub fn name<'j>(item: &'j Json<'_>) -> Option<&'j str> {
    item.str_at(&["name"])
}
