//! An empty struct that means nothing never causes a rollout.

use super::{POD, TEMPLATE};
use crate::object::{Change, FieldPath, Json, ListKey};
use crate::retain::ownership::Facts;
use crate::retain::rule::decide::Origin;
use crate::schema::CONTAINER_LISTS;
use crate::schema::empty_structs::{IN_CONTAINER, IN_POD, Setting, Struct};

/// The body with the observed pod's empty structs, such as `affinity: {}`. `None` if the pod specs are equal anyway.
pub fn settle<'a>(body: &Json<'a>, observed: &Json<'a>, facts: &Facts<'_, 'a>) -> Option<Json<'a>> {
    let written = body.at(TEMPLATE)?;
    let observed = observed.at(TEMPLATE)?;
    let written_pod = written.get("spec")?;
    let observed_pod = observed.get("spec")?;
    if written_pod == observed_pod || !written_pod.is_map() {
        return None;
    }
    let bare_pod = stripped_pod(written_pod);
    let meaning = |template: &Json<'a>, pod: Json<'a>| template.with(&["spec"], Some(pod));
    let new = meaning(written, bare_pod.clone());
    let old = meaning(observed, stripped_pod(observed_pod));
    if new == old {
        return Some(body.with(TEMPLATE, Some(observed.clone())));
    }
    let is_no_real_change =
        || facts.diff(&FieldPath::of(TEMPLATE), Some(&old), Some(&new)).iter().all(|one| will_be_undone(one, facts));
    let pod = if bare_pod != *written_pod && is_no_real_change() { &bare_pod } else { written_pod };
    Some(body.with(POD, Some(restored_pod(pod, observed_pod))))
}

/// Whether a later webhook is likely to take a change back: it points images at a mirror or pins their digests, or adds
/// what nobody owns. If this is wrong, the object only lacks a struct that means nothing.
fn will_be_undone<'a>(change: &Change<'a>, facts: &Facts<'_, 'a>) -> bool {
    fn short_name(image: &str) -> Option<&str> {
        image.split('@').next()?.rsplit('/').next()
    }
    match (change.was.as_ref(), change.value()) {
        (Some(Json::String(old)), Some(Json::String(new))) => {
            change.path.field() == "image" && short_name(old) == short_name(new)
        }
        (Some(old), None) => facts.origin(&change.path, Some(old)) == Origin::Unowned,
        _ => false,
    }
}

fn stripped_pod<'a>(pod: &Json<'a>) -> Json<'a> {
    with_containers(stripped(pod, IN_POD), |_, containers| {
        containers.iter().map(|one| stripped(one, IN_CONTAINER)).collect()
    })
}

fn restored_pod<'a>(written: &Json<'a>, observed: &Json<'a>) -> Json<'a> {
    let os = written.str_at(&["os", "name"]);
    let pod = restored(written, observed, IN_POD, Setting { os, is_one_shot_init: false });
    with_containers(pod, |list, containers| {
        let old = observed.items_at(&[list]);
        let partners = ListKey::new(["name"]).partners(containers, old);
        let restore = |(container, old): (&Json<'a>, Option<&Json<'a>>)| {
            let is_one_shot_init = list == "initContainers" && container.str_at(&["restartPolicy"]) != Some("Always");
            restored(container, old.unwrap_or(&Json::Null), IN_CONTAINER, Setting { os, is_one_shot_init })
        };
        containers.iter().zip(partners).map(restore).collect()
    })
}

fn with_containers<'a>(pod: Json<'a>, change: impl Fn(&str, &[Json<'a>]) -> Vec<Json<'a>>) -> Json<'a> {
    CONTAINER_LISTS.into_iter().fold(pod, |pod, list| match pod.get(list) {
        Some(Json::List(containers)) => pod.with(&[list], Some(Json::List(change(list, containers).into()))),
        _ => pod,
    })
}

fn stripped<'a>(parent: &Json<'a>, structs: &[Struct]) -> Json<'a> {
    structs.iter().fold(parent.clone(), |parent, one| {
        let rest = parent.get(one.name).map(|value| stripped(value, one.inside));
        parent.with(&[one.name], rest.filter(|rest| !one.is_void_value(rest)))
    })
}

fn restored<'a>(written: &Json<'a>, observed: &Json<'a>, structs: &[Struct], setting: Setting<'_>) -> Json<'a> {
    let allowed = structs.iter().filter(|one| written.is_map() && !(one.is_forbidden)(setting));
    allowed.fold(written.clone(), |parent, one| {
        let Some(old) = observed.get(one.name) else { return parent };
        let base = parent.get(one.name).cloned();
        let base = base.or_else(|| one.is_void_value(&stripped(old, one.inside)).then(Json::empty_map));
        parent.with(&[one.name], base.map(|base| restored(&base, old, one.inside, setting)))
    })
}
