//! The annotation by which an exported override marks its object, and the member's check of it.
//!
//! Karmada finds an item by its index. An override for `env/1` that was made for `DB_POOL` sets `LOG_LEVEL` once the hub
//! puts a variable in front. The mark says that `DB_POOL` must be at `env/1`, and the member refuses a write where it is not.
//!
//! Users store the mark in their OverridePolicies, so its format must stay readable.

use std::fmt;

use json_patch::jsonptr::Pointer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::{ANNOTATIONS, FieldPath, ItemKey, Json, ListKey, Object, Step, pointer};
use crate::retain::write::karmada::KarmadaKeys;
use crate::schema::Schema;

/// The end of the policy's name follows, so an object's marks sort in the order in which Karmada applies the policies.
pub const MARK_PREFIX: &str = "kube-retain.dev/override-";
/// For all marks of an object together. Each step copies a list, and a review has little time.
pub const MAX_STEPS: usize = 2000;
/// Takes the place of a value that a later overrider has set, about which earlier ones can expect nothing.
const OVERRIDDEN: Json<'static> = Json::Raw("");

#[derive(Deserialize, Serialize)]
pub struct Mark {
    /// The policy's name.
    pub policy: String,
    /// In the order of the overriders.
    pub steps: Vec<MarkStep>,
}

/// Each has a JSON Pointer with the indexes that the lists had when its overrider ran.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum MarkStep {
    Item(ExpectedItem),
    Inserted(String),
    /// A whole map or list was set or removed.
    Replaced(String),
}

#[derive(Deserialize, Serialize)]
pub struct ExpectedItem {
    at: String,
    /// As `status` prints it.
    field: String,
    /// With no key, the item is known by its whole value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    key: Vec<String>,
    is: Value,
    /// For an edited item with no key, the hub's value. If that is still in the list, the edit hit another item.
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<Value>,
}

impl MarkStep {
    pub fn expects_an_item(&self) -> bool {
        matches!(self, Self::Item(_))
    }

    /// Expects the item at `path`. `edited_from` is the hub's value, if the override changes the item.
    pub(super) fn item<'a>(path: &FieldPath<'a>, edited_from: Option<&Json<'a>>) -> Option<Self> {
        let Step::Item { item, key, .. } = path.last_step()? else { return None };
        let (key, is, was) = if path.is_keyless_item() {
            (Vec::new(), item.clone(), edited_from)
        } else {
            (key.fields().to_vec(), key.identify(&Json::empty_map(), item), None)
        };
        let (at, field) = (pointer(path).to_string(), path.to_string());
        Some(Self::Item(ExpectedItem { at, field, key, is: is.to_value(), was: was.map(Json::to_value) }))
    }
}

/// Why a write must be refused.
#[derive(Debug, PartialEq)]
pub enum Misfit {
    Moved { policy: String, field: String },
    Unreadable { annotation: String },
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Moved { policy, field } => write!(
                f,
                "the override {policy} would change another item than it was made for. Delete it on the hub and export \
                 again, or undo the hub's change to {field}"
            ),
            Self::Unreadable { annotation } => write!(
                f,
                "the annotation {annotation} is no mark that kube-retain export wrote, or the marks have over \
                 {MAX_STEPS} steps. Delete the override that sets it on the hub, and export again"
            ),
        }
    }
}

/// Checks a manifest from Karmada against its marks. For one with no mark, this only looks at the annotations' keys.
pub fn check(manifest: &Object<'_>) -> Result<(), Misfit> {
    let mut marks =
        manifest.body.entries_at(ANNOTATIONS).iter().filter(|(key, _)| key.starts_with(MARK_PREFIX)).peekable();
    // Karmada copies a member's own annotations into its writes, and those say nothing about the hub's overrides.
    let Some(listed) = marks.peek().and_then(|_| KarmadaKeys::of(manifest)) else { return Ok(()) };
    let marks = marks.filter(|(key, _)| listed.include(&FieldPath::of(ANNOTATIONS).key(&**key)));

    // A later override may shift the items of an earlier one, so the steps are undone from the last to the first.
    let schema = Schema::of(manifest, manifest);
    let mut body = manifest.body.clone();
    let mut steps_left = MAX_STEPS;
    for (key, text) in marks.rev() {
        let unreadable = || Misfit::Unreadable { annotation: key.to_string() };
        let Mark { policy, steps } =
            serde_json::from_str(text.as_str().unwrap_or_default()).map_err(|_| unreadable())?;
        steps_left = steps_left.checked_sub(steps.len()).ok_or_else(unreadable)?;
        for step in steps.iter().rev() {
            body = undone(step, body, &schema)
                .map_err(|item| Misfit::Moved { policy: policy.clone(), field: item.field.clone() })?;
        }
    }
    Ok(())
}

/// The manifest as it was before this step, or the item that is not where the step expects it.
fn undone<'m, 'a>(step: &'m MarkStep, body: Json<'a>, schema: &Schema<'_>) -> Result<Json<'a>, &'m ExpectedItem> {
    let (MarkStep::Item(ExpectedItem { at, .. }) | MarkStep::Inserted(at) | MarkStep::Replaced(at)) = step;
    Ok(match (step, follow(at, &body)) {
        (_, Some(path)) if path.find(&body) == Some(&OVERRIDDEN) && !is_the_inserted_item(step, &path) => body,
        (MarkStep::Item(expected), Some(path)) if expected.is_at(&path, &body, schema) => match expected.was {
            Some(_) => path.set(&body, Some(OVERRIDDEN)),
            None => body,
        },
        (MarkStep::Item(expected), _) => return Err(expected),
        (MarkStep::Inserted(_), Some(path)) => path.remove(&body),
        (MarkStep::Replaced(_), Some(path)) => path.set(&body, Some(OVERRIDDEN)),
        (MarkStep::Inserted(_) | MarkStep::Replaced(_), None) => body,
    })
}

fn is_the_inserted_item(step: &MarkStep, path: &FieldPath<'_>) -> bool {
    matches!(step, MarkStep::Inserted(at) if at.matches('/').count() == path.depth())
}

impl ExpectedItem {
    fn is_at<'a>(&self, path: &FieldPath<'a>, body: &Json<'a>, schema: &Schema<'_>) -> bool {
        let (Some(found), Some(list)) = (path.find(body), path.parent().and_then(|list| list.find(body))) else {
            return false;
        };
        let node = schema.at(path);
        let bare = |value: &Value| node.without_defaults(&Json::from_value(value)).detached();
        let was = self.was.as_ref().map(bare);
        ItemKey::new(&self.key).same(&node.without_defaults(found), &bare(&self.is))
            && was.is_none_or(|was| list.items().iter().all(|item| node.without_defaults(item) != was))
    }
}

/// Where a JSON Pointer leads, with items by position and `-` for the last. Only a map's field at its very end may be
/// missing. It stops early at an overridden value.
pub fn follow<'a>(pointer: &str, body: &Json<'a>) -> Option<FieldPath<'a>> {
    let mut path = FieldPath::default();
    let mut here = Some(body);
    for token in Pointer::parse(pointer).ok()?.tokens() {
        let token = token.decoded().into_owned();
        match here? {
            Json::List(items) => {
                let index = if token == "-" { items.len().checked_sub(1)? } else { token.parse().ok()? };
                here = items.get(index);
                path = path.item(index, here?, &ListKey::default());
            }
            map @ Json::Map(_) => {
                here = map.get(&token);
                path = path.key(token);
            }
            other => return (*other == OVERRIDDEN).then_some(path),
        }
    }
    Some(path)
}
