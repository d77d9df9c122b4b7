//! A tree to and from serde's, and as text.

use std::fmt;

use serde::ser::{Serialize, Serializer};
use serde_json::Value;

use super::{Json, raw};

impl<'a> Json<'a> {
    pub fn from_value(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(number.clone()),
            Value::String(text) => Self::String(text.into()),
            Value::Array(items) => Self::List(items.iter().map(Self::from_value).collect()),
            Value::Object(map) => {
                Self::map(map.iter().map(|(key, value)| (key.into(), Self::from_value(value))).collect())
            }
        }
    }

    /// The same value for crates that need serde's tree. What is too deep for that is null.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(number) => Value::Number(number.clone()),
            Self::String(text) => Value::String(String::from(&**text)),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (&**key, value.to_value())).collect(),
            Self::Raw(text) => serde_json::from_str(text).unwrap_or_default(),
        }
    }

    /// A copy that outlives the text that this was read from. A part that is still that text becomes a string.
    pub fn detached(&self) -> Json<'static> {
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => Json::Bool(*value),
            Self::Number(number) => Json::Number(number.clone()),
            Self::String(text) => Json::String(String::from(&**text).into()),
            Self::Raw(text) => Json::String(String::from(*text).into()),
            Self::List(items) => Json::List(items.iter().map(Self::detached).collect()),
            Self::Map(entries) => {
                Json::Map(entries.iter().map(|(key, value)| (String::from(&**key).into(), value.detached())).collect())
            }
        }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::String(text) => text.serialize(serializer),
            Self::List(items) => serializer.collect_seq(items.iter()),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
            Self::Raw(text) => raw::write(text, serializer),
        }
    }
}

/// Compact JSON with sorted keys: equal values print alike.
impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
