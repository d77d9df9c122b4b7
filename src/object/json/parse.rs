//! Reads a [`Json`] tree with serde_json. It borrows strings from the text, and leaves bulky parts as text.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;

use super::{Json, Layout, Text, raw};

/// A deeper map or list stays text, which bounds every recursion over a tree.
pub const MAX_DEPTH: usize = 160;

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Self::parse_with(text, &Layout::Tree)
    }

    pub fn parse_with(text: &'a str, layout: &'static Layout) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        // serde_json passes over a raw value without recursion, so `MAX_DEPTH` is limit enough.
        deserializer.disable_recursion_limit();
        let open = &mut Vec::with_capacity((text.len() / 64).clamp(16, 128));
        let value = ValueSeed { layout, depth: 0, open }.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| value)
    }

    /// The tree of a value that was left as text; any other value as it is.
    pub fn expanded(&self) -> Self {
        match self {
            Self::Raw(text) => Self::parse(text).unwrap_or_else(|_| self.clone()),
            _ => self.clone(),
        }
    }

    /// The same for the top level of a map alone. Its values stay text.
    pub fn opened(&self) -> Self {
        match self {
            Self::Raw(text) if text.starts_with('{') => {
                Self::parse_with(text, &Layout::Each(&Layout::Text)).unwrap_or_else(|_| self.clone())
            }
            _ => self.clone(),
        }
    }
}

/// Reads one value.
struct ValueSeed<'r, 'a> {
    layout: &'static Layout,
    depth: usize,
    /// The entries so far of all open maps, so that each map is allocated once and at its size.
    open: &'r mut Vec<(Text<'a>, Json<'a>)>,
}

impl<'a> ValueSeed<'_, 'a> {
    fn inside(&mut self, layout: &'static Layout) -> ValueSeed<'_, 'a> {
        // An object's levels count from its own root, whether it comes in a review or alone.
        let depth = if matches!(layout, Layout::Fields(_)) { 0 } else { self.depth + 1 };
        ValueSeed { layout, depth, open: self.open }
    }
}

impl<'a> DeserializeSeed<'a> for ValueSeed<'_, 'a> {
    type Value = Json<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Json<'a>, D::Error> {
        if !matches!(self.layout, Layout::Text) && self.depth <= MAX_DEPTH {
            return deserializer.deserialize_any(self);
        }
        let text = Json::Raw(raw::read(deserializer)?);
        Ok(if matches!(self.layout, Layout::Text) || text.is_unread_container() { text } else { text.expanded() })
    }
}

/// A bare `Cow` would be copied even where it can be borrowed. serde's derive does not see through the alias `Text`.
#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for ValueSeed<'_, 'a> {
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

    fn visit_u64<E>(self, value: u64) -> Result<Json<'a>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'a>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'a>, E> {
        Ok(Number::from_f64(value).map_or(Json::Null, Json::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::String(Text::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::String(Text::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<Json<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.inside(self.layout.of_item()))? {
            items.push(item);
        }
        Ok(Json::List(items.into()))
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Json<'a>, A::Error> {
        let start = self.open.len();
        while let Some(Key(key)) = map.next_key()? {
            let value = map.next_value_seed(self.inside(self.layout.of_field(&key)))?;
            self.open.push((key, value));
        }
        Ok(Json::map_from_end_of(self.open, start))
    }
}
