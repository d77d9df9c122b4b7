//! Reads a [`Json`] tree in one pass, leaving its bulky parts as text.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;

use super::{Json, Text};

/// Anything deeper stays text, which bounds every recursion over a tree.
const MAX_DEPTH: usize = 160;

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Position::ANY.parse(text)
    }

    /// The tree of a value that was left as text; any other value as it is.
    pub fn expanded(&self) -> Self {
        match self {
            Self::Raw(raw) => Self::parse(raw.get()).unwrap_or_else(|_| self.clone()),
            _ => self.clone(),
        }
    }
}

/// Where in a document the reader is.
#[derive(Clone, Copy)]
pub struct Position {
    part: Part,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Object,
    Metadata,
    ManagedFields,
    Bulk,
    Other,
}

impl Position {
    /// The root of a Kubernetes object. Its `status` and its sets of managed fields stay text.
    pub const OBJECT: Self = Self { part: Part::Object, depth: 0 };
    const ANY: Self = Self { part: Part::Other, depth: 0 };

    pub fn parse(self, text: &str) -> serde_json::Result<Json<'_>> {
        let mut reader = serde_json::Deserializer::from_str(text);
        reader.disable_recursion_limit();
        let value = self.read(&mut reader)?;
        reader.end().map(|()| value)
    }

    pub fn read<'a, D: Deserializer<'a>>(self, reader: D) -> Result<Json<'a>, D::Error> {
        Builder { position: self, open: &mut Vec::with_capacity(32) }.deserialize(reader)
    }

    fn under(self, key: &str) -> Self {
        let part = match (self.part, key) {
            (Part::Object, "metadata") => Part::Metadata,
            (Part::Metadata, "managedFields") => Part::ManagedFields,
            (Part::Object, "status") | (Part::ManagedFields, "fieldsV1") => Part::Bulk,
            _ => Part::Other,
        };
        Self { part, depth: self.depth + 1 }
    }
}

struct Builder<'b, 'a> {
    position: Position,
    /// The entries so far of all maps that are open, so that each map is allocated once and at its size.
    open: &'b mut Vec<(Text<'a>, Json<'a>)>,
}

impl<'a> DeserializeSeed<'a> for Builder<'_, 'a> {
    type Value = Json<'a>;

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<Json<'a>, D::Error> {
        if self.position.part == Part::Bulk || self.position.depth > MAX_DEPTH {
            Deserialize::deserialize(reader).map(Json::Raw)
        } else {
            reader.deserialize_any(self)
        }
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Text<'a>);

impl<'a> Visitor<'a> for Builder<'_, 'a> {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'a>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'a>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'a>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'a>, E> {
        Ok(Number::from_f64(value).map_or(Json::Null, Json::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::String(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::String(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Json<'a>, A::Error> {
        let (mut items, position) = (Vec::new(), Position { depth: self.position.depth + 1, ..self.position });
        while let Some(item) = list.next_element_seed(Builder { position, open: self.open })? {
            items.push(item);
        }
        Ok(Json::List(items.into()))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Json<'a>, A::Error> {
        let start = self.open.len();
        while let Some(Key(key)) = map.next_key()? {
            let value = map.next_value_seed(Builder { position: self.position.under(&key), open: self.open })?;
            self.open.push((key, value));
        }
        Ok(Json::map_from_end_of(self.open, start))
    }
}
