//! An export as a strategic merge patch, which needs no indexes and so fits a manifest in Git.
//!
//! It follows kustomize's way of merging lists, which is neither the API server's nor ours.

use super::{ChangedField, Export, changed_fields};
use crate::object::digest::{has_digest, is_coarse};
use crate::object::{FieldPath, ItemKey, Json, ListKey, group_of};
use crate::schema::{CONTAINER_LISTS, Node, Shape};

/// What kustomize does with a list in a patch. Source: the `patchMergeKey` marks in the OpenAPI schema that it bundles.
enum ListPatch {
    /// The patch's list takes the place of the base's. A `$patch` directive would stay in it as an item.
    Replaces,
    /// Items merge by this field.
    MergesBy(&'static str),
    /// Items merge, but by fields as they are spelled: a port with `protocol: TCP` is not the one without it. Only
    /// `$patch: replace` gives the same result on both bases.
    NeedsDirective,
}

impl<'a> Export<'_, '_, 'a> {
    pub fn merge_patch(&self) -> Json<'a> {
        self.patch(&FieldPath::default(), self.facts.schema.root(), Some(&self.before), Some(&self.after))
    }

    fn patch(&self, path: &FieldPath<'a>, node: Node<'_>, old: Option<&Json<'a>>, new: Option<&Json<'a>>) -> Json<'a> {
        match (old, new) {
            (Some(old @ Json::Map(_)), Some(new @ Json::Map(_))) => self.map_patch(path, node, old, new),
            // `null` would also remove what Git adds to the map later.
            (Some(old @ Json::Map(_)), None) if node.shape() == Shape::FreeMap && !node.is_custom() => {
                self.map_patch(path, node, old, &Json::empty_map())
            }
            (_, Some(Json::List(_))) | (Some(Json::List(_)), None) => self.list_patch(path, node, old, new),
            // Git has fields here that are not known, and that a merge would leave.
            (Some(old), Some(new @ Json::Map(_))) if has_digest(old) => {
                spelled(node, new).with_all(directive("replace").entries().iter().cloned())
            }
            (_, Some(new)) => spelled(node, new),
            (_, None) => Json::Null,
        }
    }

    fn map_patch(&self, path: &FieldPath<'a>, node: Node<'_>, old: &Json<'a>, new: &Json<'a>) -> Json<'a> {
        // Git may leave out `imagePullPolicy`, whose default changes when the image's tag is no longer `latest`.
        let has_new_default = |key: &str| {
            let (field, is_alias) = (node.field(key), node.alias().is_some_and(|(alias, _)| alias == key));
            let default = field.default(Some(new));
            !is_alias && field.default(Some(old)) != default && new.get(key) != default.as_ref()
        };
        let spelled_out = new.entries().iter().filter(|(key, _)| has_new_default(key)).cloned();
        let changed = changed_fields(node, old, new).into_iter().map(|ChangedField { key, old, new }| {
            let patch = self.patch(&path.key(key.clone()), node.field(&key), old, new);
            (key, patch)
        });
        Json::map(spelled_out.chain(changed).collect())
    }

    fn list_patch(
        &self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        old: Option<&Json<'a>>,
        new: Option<&Json<'a>>,
    ) -> Json<'a> {
        let how = self.how_kustomize_patches(path);
        let (old_items, new_items) = (Json::items_of(old), Json::items_of(new));
        if let ListPatch::MergesBy(field) = how {
            let key = ListKey::new([field]);
            let is_known = old.is_none_or(Json::is_list) && !old_items.iter().any(is_coarse);
            let are_distinct = |items: &[Json<'a>]| {
                ItemKey::new([field]).is_unique_in(items) && items.iter().all(|item| item.str_at(&[field]).is_some())
            };
            if is_known && are_distinct(old_items) && are_distinct(new_items) {
                return self.items_patch(path, node, &key, old_items, new_items);
            }
        }
        let Some(whole) = new.map(|new| spelled(node, new)) else { return Json::Null };
        match how {
            ListPatch::Replaces => whole,
            // Where the base lacks the list, kustomize drops the items and leaves the directive as one.
            _ if old.is_none_or(Json::is_empty) => whole,
            ListPatch::MergesBy(_) | ListPatch::NeedsDirective => {
                Json::List(whole.items().iter().cloned().chain([directive("replace")]).collect())
            }
        }
    }

    /// Kustomize puts a patch's items first, so all are named to keep their order. Another order is a rollout.
    fn items_patch(
        &self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        key: &ListKey,
        old: &[Json<'a>],
        new: &[Json<'a>],
    ) -> Json<'a> {
        let staying = new.iter().zip(key.partners(new, old)).enumerate().map(|(index, (item, earlier))| {
            key.identify(&self.patch(&path.item(index, item, key), node.item(), earlier, Some(item)), item)
        });
        let removed = old.iter().zip(key.pair(old, new)).filter(|(_, now)| now.is_none());
        Json::List(staying.chain(removed.map(|(item, _)| key.identify(&directive("delete"), item))).collect())
    }

    fn how_kustomize_patches(&self, list: &FieldPath<'a>) -> ListPatch {
        let object = self.facts.write.observed;
        let parent = list.parent().cloned().unwrap_or_default();
        // It has no schema for a custom resource, not even for a pod template inside one.
        if !KNOWN_GROUPS.contains(&group_of(object.api_version())) {
            return ListPatch::Replaces;
        }
        let is_in_a_pod = self.facts.schema.at(&parent).is_pod_spec();
        let is_in_a_container = parent.list().is_some_and(|list| CONTAINER_LISTS.contains(&list));
        match (object.kind(), list.field()) {
            (_, "containers" | "initContainers" | "volumes" | "imagePullSecrets") if is_in_a_pod => {
                ListPatch::MergesBy("name")
            }
            (_, "hostAliases") if is_in_a_pod => ListPatch::MergesBy("ip"),
            (_, "topologySpreadConstraints") if is_in_a_pod => ListPatch::NeedsDirective,
            (_, "env") if is_in_a_container => ListPatch::MergesBy("name"),
            (_, "volumeMounts") if is_in_a_container => ListPatch::MergesBy("mountPath"),
            (_, "volumeDevices") if is_in_a_container => ListPatch::MergesBy("devicePath"),
            (_, "ports") if is_in_a_container => ListPatch::NeedsDirective,
            ("Service", "ports") => ListPatch::NeedsDirective,
            ("ServiceAccount", "secrets")
            | ("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration", "webhooks") => {
                ListPatch::MergesBy("name")
            }
            _ => ListPatch::Replaces,
        }
    }
}

/// A value without its defaults, but for a port's `protocol`. Kustomize drops a port 53 that has none if it follows
/// one with `UDP`.
fn spelled<'a>(node: Node<'_>, value: &Json<'a>) -> Json<'a> {
    with_protocols(node, &node.without_defaults(value))
}

fn with_protocols<'a>(node: Node<'_>, value: &Json<'a>) -> Json<'a> {
    match value {
        Json::List(items) => Json::List(items.iter().map(|item| with_protocols(node.item(), item)).collect()),
        Json::Map(entries) => {
            let protocol = node.field("protocol").default(None).map(|default| ("protocol".into(), default));
            let fields = entries.iter().map(|(key, child)| (key.clone(), with_protocols(node.field(key), child)));
            Json::map(protocol.into_iter().chain(fields).collect())
        }
        _ => value.clone(),
    }
}

/// The built-in groups that have lists which kustomize merges.
const KNOWN_GROUPS: [&str; 4] = ["", "apps", "batch", "admissionregistration.k8s.io"];

fn directive<'a>(what: &'static str) -> Json<'a> {
    Json::map(vec![("$patch".into(), Json::String(what.into()))])
}
