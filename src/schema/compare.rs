//! What a value means: the same with or without the API server's defaults, and however a quantity is spelled.

use jiff::SignedDuration;

use super::types::{DefaultValue, Shape};
use super::{Node, Role};
use crate::object::Json;
use crate::object::quantity::Quantity;

/// Which side a value that is compared with the baseline comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Hub,
    /// A controller that updates a custom resource through Go types leaves out `false`, `0`, `""` and `[]`.
    Observed,
}

impl Node<'_> {
    /// What the API server gives this field in the struct `parent`. It fills in no pod's defaults in a custom resource.
    pub fn default<'a>(self, parent: Option<&Json<'a>>) -> Option<Json<'a>> {
        match self.of.default {
            _ if self.is_custom() => None,
            DefaultValue::None => None,
            DefaultValue::Text(text) => Some(Json::String(text.into())),
            DefaultValue::Number(number) => Some(Json::Number(number.into())),
            DefaultValue::Bool(value) => Some(Json::Bool(value)),
            DefaultValue::Json(text) => Json::parse(text).ok(),
            DefaultValue::From(source, derive) => derive(parent.and_then(|parent| parent.get(source))),
        }
    }

    /// Whether to leave the field out would come to the same.
    pub fn equals_absent<'a>(self, value: &Json<'a>, parent: Option<&Json<'a>>) -> bool {
        let is_hollow = || value.entries().iter().all(|(key, child)| self.field(key).equals_absent(child, Some(value)));
        self.default(parent).as_ref() == Some(value) || (self.is_absent_when_empty() && value.is_map() && is_hollow())
    }

    pub fn is_absent_when_empty(self) -> bool {
        matches!(self.shape(), Shape::Optional | Shape::AlwaysSent | Shape::FreeMap)
    }

    /// The value without all that means nothing. This is the form that a baseline stores.
    pub fn normalized<'a>(self, value: &Json<'a>, parent: Option<&Json<'a>>) -> Option<Json<'a>> {
        (!self.equals_absent(value, parent)).then(|| self.without_defaults(value))
    }

    /// The same for a value that stays whatever is left of it, such as an item.
    pub fn without_defaults<'a>(self, value: &Json<'a>) -> Json<'a> {
        let has_no_table = self.shape() == Shape::Unknown && self.pod_templates.is_none_or(|all| all.is_empty());
        match value {
            _ if has_no_table || self.shape() == Shape::FreeMap => value.clone(),
            Json::List(items) => Json::List(items.iter().map(|item| self.item().without_defaults(item)).collect()),
            Json::Map(entries) => {
                let normalized = entries
                    .iter()
                    .filter_map(|(key, child)| Some((key.clone(), self.field(key).normalized(child, Some(value))?)));
                Json::Map(normalized.collect())
            }
            _ => value.clone(),
        }
    }

    /// Whether a value is the baseline's. Neither may have its defaults.
    pub fn is_same<'a>(self, side: Side, value: Option<&Json<'a>>, base: Option<&Json<'a>>) -> bool {
        match (value, base) {
            _ if value == base => true,
            (None, Some(base)) => side == Side::Observed && self.may_be_left_out(base),
            (Some(value @ Json::Map(_)), Some(base @ Json::Map(_))) => {
                value.beside(base).all(|(key, value, base)| self.field(key).is_same(side, value, base))
            }
            (Some(Json::List(items)), Some(Json::List(base))) => {
                let is_same = |(item, base)| self.item().is_same(side, Some(item), Some(base));
                items.len() == base.len() && items.iter().zip(base.iter()).all(is_same)
            }
            // A manifest that has not been through the API server may spell `500m` as `0.5`.
            (Some(value), Some(base)) if self.of.is_quantity => {
                Quantity::of(value).zip(Quantity::of(base)).is_some_and(|(value, base)| value.compare(base).is_eq())
            }
            (Some(value), Some(base)) => self.is_custom() && !self.is_verbatim && is_respelled(value, base),
            _ => false,
        }
    }

    /// In a built-in kind the API server has dropped such a value already, unless it has a meaning of its own.
    fn may_be_left_out(self, value: &Json<'_>) -> bool {
        self.is_custom() && self.role != Role::Entry && value.is_zero()
    }
}

/// Whether these are one quantity or duration, which a Go client writes back in its canonical form: `1000m` as `1`, and
/// `5m` as `5m0s`. Without a unit on either side, `1.10` may be a version, and is not `1.1`.
fn is_respelled(one: &Json<'_>, other: &Json<'_>) -> bool {
    let has_unit = |value: &Json<'_>| value.as_str().is_some_and(|text| text.ends_with(char::is_alphabetic));
    let is_one_quantity = || Quantity::of(one).zip(Quantity::of(other)).is_some_and(|(a, b)| a.compare(b).is_eq());
    let is_one_duration = || duration(one).is_some_and(|length| duration(other) == Some(length));
    (has_unit(one) || has_unit(other)) && (is_one_quantity() || is_one_duration())
}

/// As Go's `time.ParseDuration` reads it.
fn duration(value: &Json<'_>) -> Option<SignedDuration> {
    let text = value.as_str().filter(|text| text.chars().all(|c| c.is_ascii_digit() || "-.hmsuµn".contains(c)))?;
    if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() }
}
