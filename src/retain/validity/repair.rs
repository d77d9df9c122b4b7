//! Repairs of a merged pod template that keep more than the API server's verdict could.
//!
//! A kept mount brings its volume, and a request gives way together with its limit. Whether the rest is valid is for
//! `check` to ask.

use crate::object::{FieldPath, Json};
use crate::retain::merge::draft::Draft;
use crate::retain::ownership::Facts;
use crate::retain::rule::RuleId;
use crate::schema::Node;
use crate::schema::pod_repairs::{self as pod, Repair, each_container, missing_volumes, name};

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

/// `body` without the mounts and containers that `keep: Never` has left invalid. It was `before` until then.
pub fn without_leftovers<'a>(body: Json<'a>, before: &Json<'a>, facts: &Facts<'_, 'a>) -> Json<'a> {
    let mut pods = Vec::new();
    if body != *before {
        find_pods(&FieldPath::default(), facts.schema.root(), &body, facts, &mut pods);
    }
    pods.iter().fold(body, |body, path| {
        let pod = path.find(&body).zip(path.find(before)).map(|(now, before)| pod::without_leftovers(now, before));
        pod.and_then(|pod| path.replace(&body, pod)).unwrap_or(body)
    })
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
