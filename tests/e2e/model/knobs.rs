//! A field that a story turns, and how to read and set each.

use serde_json::{Value, json};

use crate::support::injector::MIRROR;
use crate::support::*;

/// Null stands for a field that is not there.
pub struct Knob {
    /// Keys, and items as `field=value`, with slashes. In a value, `~` stands for a slash.
    pub path: String,
    pub values: Vec<Value>,
    /// What the API server fills in.
    pub default: Value,
    pub nature: Nature,
    /// Whether a story's narrow rules cover it too.
    pub is_narrowly_covered: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    Leaf,
    /// It is gone once the hub has removed it, whatever was done to it here.
    Item,
    /// A list with no key, which merges by whole items.
    KeylessList,
    /// A local value may give way to another field of the hub's, with a warning.
    Entangled,
    /// Each side may change a part of it. Only where one side alone has, the result is foretold.
    Composite,
}

pub fn knob(path: impl Into<String>, values: Value, nature: Nature) -> Knob {
    let path = path.into();
    Knob {
        is_narrowly_covered: ["/env/", "/resources/", "/tolerations/"].iter().any(|part| path.contains(part)),
        path,
        values: list(&values).to_vec(),
        default: Value::Null,
        nature,
    }
}

pub fn with_default(default: Value, knob: Knob) -> Knob {
    Knob { default, ..knob }
}

impl Knob {
    /// As a manifest would have it: without an item's key, defaults and the injector's doing.
    pub fn read(&self, object: &Value) -> Value {
        let mut found = find(object, &self.path);
        let mut value = if found.len() > 1 { found.into() } else { found.pop().unwrap_or_default() };
        if let (Some((key, _)), Some(item)) = (item_test(self.path.rsplit('/').next().unwrap()), value.as_object_mut())
        {
            let is_filled_in = |field: &str| {
                field.starts_with("termination")
                    || ["protocol", "resources", "imagePullPolicy", "nodePort"].contains(&field)
            };
            item.retain(|field, _| field != key && !is_filled_in(field));
        }
        let value: Value = value.to_string().replace(MIRROR, "").parse().unwrap();
        if value == self.default { Value::Null } else { value }
    }

    /// Whether a warning says that a local value gave way at this field, around it or inside it.
    pub fn gave_way(&self, warnings: &str) -> bool {
        let words = |path: &str| {
            Vec::from_iter(
                path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned),
            )
        };
        let mut named =
            warnings.split("gives way at ").skip(1).map(|rest| words(rest.split(", because").next().unwrap()));
        named.any(|named| named.iter().zip(words(&self.path)).all(|(one, other)| *one == other))
    }

    pub fn set(&self, object: &mut Value, value: &Value) {
        set(object, &self.path.split('/').collect::<Vec<_>>(), value);
        // A client that has read both names must change both.
        if self.path.ends_with("serviceAccountName") {
            set(object, &["spec", "template", "spec", "serviceAccount"], &Value::Null);
        }
    }
}

pub fn reverse(object: &mut Value, path: &str) {
    if let Some(Value::Array(mut items)) = find(object, path).pop() {
        items.reverse();
        set(object, &path.split('/').collect::<Vec<_>>(), &items.into());
    }
}

fn item_test(step: &str) -> Option<(&str, Value)> {
    step.split_once('=').map(|(key, value)| (key, value.parse().unwrap_or_else(|_| value.replace('~', "/").into())))
}

fn find(object: &Value, path: &str) -> Vec<Value> {
    let found = path.split('/').fold(vec![object], |values, step| {
        let children = values.into_iter().flat_map(|value| match item_test(step) {
            Some((key, wanted)) => list(value).iter().filter(|item| item[key] == wanted).collect(),
            None => Vec::from_iter(value.get(step)),
        });
        children.collect()
    });
    found.into_iter().cloned().collect()
}

/// A map or list goes with its last part.
fn set(holder: &mut Value, steps: &[&str], value: &Value) {
    let Some((step, rest)) = steps.split_first() else { return *holder = value.clone() };
    if let Some((key, wanted)) = item_test(step) {
        let mut items = list(holder).to_vec();
        let at = items.iter().position(|item| item[key] == wanted).unwrap_or(items.len());
        let mut item = items.get(at).cloned().unwrap_or_default();
        items.retain(|item| item[key] != wanted);
        set(&mut item, rest, value);
        if !item.is_null() {
            items.insert(at, merged(item, json!({key: wanted})));
        }
        *holder = if items.is_empty() { Value::Null } else { items.into() };
    } else {
        set(&mut holder[step], rest, value);
        holder.as_object_mut().unwrap().retain(|_, child| !child.is_null());
        if *holder == json!({}) {
            *holder = Value::Null;
        }
    }
}
