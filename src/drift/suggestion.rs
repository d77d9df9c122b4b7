//! The rule that would keep a local change, and the changes like it. This is what `suggest` prints.

use super::differences::{Difference, HubValue};
use crate::object::{FieldPath, Json, Object, Path, REPLICAS, Step, group_of};
use crate::retain::evidence::StoredObject;
use crate::retain::plan::Plan;
use crate::retain::rule::keep::Keep;
use crate::retain::write::karmada;

const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
/// Fields and annotations that decide what a pod may do, as parts of their names in lower case.
const PRIVILEGES: [&str; 17] = [
    "securitycontext",
    "hostpid",
    "hostipc",
    "hostnetwork",
    "hostusers",
    "hostpath",
    "shareprocessnamespace",
    "serviceaccount",
    "runtimeclassname",
    "ephemeralcontainers",
    "volumes",
    "volumemounts",
    "volumedevices",
    "apparmor",
    "seccomp",
    "pod-security",
    "iam.",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Suggestion {
    Rule {
        path: String,
        keep: Keep,
    },
    /// A person must decide, for this reason.
    Withheld(&'static str),
}

/// `path` is spelled as `status` and reports print it. `None` if no new rule is called for.
pub fn suggestion(stored: &StoredObject<'_, '_>, path: &str) -> Option<Suggestion> {
    let object = stored.object;
    let Some(field) = up_to_an_index(path) else { return Some(Suggestion::Withheld("its path cannot be read")) };
    if karmada::copies_from_the_member(object, &field) || has_a_rule(stored, &field) {
        return None;
    }
    if let Some(why) = why_sensitive(stored, &field, &path.to_lowercase()) {
        return Some(Suggestion::Withheld(why));
    }
    // The hub must stay able to ship a release, and to move capacity here in a failover.
    let is_a_stopgap = field.field() == "image" || field.is(REPLICAS);
    let keep = if is_a_stopgap { Keep::UntilHubChanges } else { Keep::IfLocal };
    Some(Suggestion::Rule { path: generalised(stored, &field), keep })
}

/// The field, or the list around it if the path goes by position, as `tolerations[0].value` does.
fn up_to_an_index(path: &str) -> Option<FieldPath<'static>> {
    let is_an_index =
        |&at: &usize| path.get(at + 1..).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let ends = path.match_indices('[').map(|(at, _)| at).filter(is_an_index).chain([path.len()]);
    let parse = |end| Path::parse_without_patterns(path.get(..end)?).ok()?.as_field_path(usize::MAX);
    ends.filter_map(parse).next().filter(|field| field.depth() > 0)
}

/// Whether a rule is for this field already, whatever it makes of it. A report lists an overwrite for 30 days, also
/// after a policy for it has been applied.
fn has_a_rule<'a>(stored: &StoredObject<'_, 'a>, field: &FieldPath<'a>) -> bool {
    let StoredObject { object, evidence } = stored;
    // The field is often gone, and so is the item around it.
    let mut body = object.body.clone();
    for path in field.outward().collect::<Vec<_>>().into_iter().rev() {
        if path.find(&body).is_none() {
            let placeholder =
                if let Some(Step::Item { item, .. }) = path.last_step() { item.clone() } else { Json::Null };
            body = path.insert(&body, placeholder);
        }
    }
    let difference = Difference {
        path: field.clone(),
        local: Some(Json::Null),
        hub: HubValue::Unknown,
        manager: None,
        since: None,
        rule: None,
        is_held_back: false,
    };
    let (plan, object) = (Plan::new(evidence), Object { body, ..(*object).clone() });
    let mut rules = plan.rules_in_scope(evidence.facts.write);
    rules.any(|named| named.rule.managers.is_none() && difference.is_under(&named.rule.path, &object))
}

fn why_sensitive<'a>(stored: &StoredObject<'_, 'a>, field: &FieldPath<'a>, lower_case: &str) -> Option<&'static str> {
    let StoredObject { object, evidence } = stored;
    let schema = &evidence.facts.schema;
    let has_containers = |value: &Json<'_>| value.is_container() && value.to_string().contains("\"containers\":");
    let is_all_of_a_container = CONTAINERS.contains(&field.list().unwrap_or(field.field()))
        || schema.at(field).is_pod_spec()
        || field.find(&object.body).is_some_and(has_containers);
    // A rule for a container's ports would keep a `hostPort` too.
    let is_a_containers_port =
        field.outward().any(|path| path.field() == "ports" && path.parent().is_some_and(is_a_container));
    let names_a_secret = |value: &Json<'_>| value.is_container() && value.to_string().contains("\"secret");
    if group_of(object.api_version()) == "rbac.authorization.k8s.io" || object.kind() == "ServiceAccount" {
        Some("it decides who may do what")
    } else if object.is_secret()
        || lower_case.contains("secret")
        || lower_case.contains("envfrom")
        || field.find(&object.body).is_some_and(names_a_secret)
    {
        Some("it touches a Secret")
    } else if is_all_of_a_container {
        Some("a whole container can have any privilege")
    } else if is_a_containers_port
        || (object.kind() != "ConfigMap" && PRIVILEGES.iter().any(|name| lower_case.contains(name)))
    {
        Some("it decides a pod's privileges")
    } else {
        None
    }
}

/// As `containers[*].resources` for one container's memory request. A variable and a map's key keep their names.
fn generalised<'a>(stored: &StoredObject<'_, 'a>, field: &FieldPath<'a>) -> String {
    let is_a_whole_setting = |path: &&FieldPath<'a>| {
        path.list() == Some("env")
            || path
                .parent()
                .is_some_and(|parent| is_a_container(parent) || stored.evidence.facts.schema.at(parent).is_pod_spec())
    };
    spelled(field.outward().find(is_a_whole_setting).unwrap_or(field))
}

fn is_a_container(path: &FieldPath<'_>) -> bool {
    path.list().is_some_and(|list| CONTAINERS.contains(&list))
}

fn spelled(path: &FieldPath<'_>) -> String {
    let text = path.to_string();
    let Some(parent) = path.parent().filter(|parent| parent.depth() > 0) else { return text };
    let last_step = match path.list() {
        None | Some("env") => text.get(parent.to_string().len()..).unwrap_or_default(),
        Some(_) => "[*]",
    };
    spelled(parent) + last_step
}
