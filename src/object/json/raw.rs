//! Passes a value's text through serde_json untouched.
//!
//! serde_json's `RawValue` checks that text once more each time that it is read, and cannot be written without a third
//! check. Over half of a review is such text, so this asks serde_json for it in the way that `RawValue` does.

use std::fmt;

use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde::ser::{SerializeStruct, Serializer};

/// serde_json takes a type of this name for `RawValue`.
const NAME: &str = "$serde_json::private::RawValue";

pub fn read<'a, D: Deserializer<'a>>(deserializer: D) -> Result<&'a str, D::Error> {
    deserializer.deserialize_newtype_struct(NAME, TextVisitor)
}

/// `text` must be valid JSON.
pub fn write<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let mut raw = serializer.serialize_struct(NAME, 1)?;
    raw.serialize_field(NAME, text)?;
    raw.end()
}

struct TextVisitor;

impl<'a> Visitor<'a> for TextVisitor {
    type Value = &'a str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<&'a str, A::Error> {
        map.next_entry::<IgnoredAny, &str>()?.map(|(_, text)| text).ok_or_else(|| A::Error::missing_field(NAME))
    }
}
