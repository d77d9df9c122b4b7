//! The terms in which the tables of kinds are written.

use super::Union;
use crate::object::Json;

/// How the parts of a value belong together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A scalar, or a field that the tables leave out. Only `managedFields` can tell more.
    Unknown,
    Struct,
    /// A struct that means no more when it is empty than when it is absent, such as `affinity`.
    Optional,
    /// The same, but it arrives as `{}` when its author leaves it out, such as a container's `resources`.
    AlwaysSent,
    /// A struct with required fields, such as a probe. A part of it is refused, or means something else.
    ValidOnlyWhole,
    /// One value, however many fields it has. Half of a `secretKeyRef` from each side would name neither's Secret.
    Atomic,
    /// A map with keys of the user's choice, such as `labels`.
    FreeMap,
    List,
}

/// What the API server gives a field that is left out.
#[derive(Clone, Copy)]
pub enum DefaultValue {
    None,
    Text(&'static str),
    Number(i64),
    Bool(bool),
    Json(&'static str),
    /// It depends on this other field of the same struct.
    From(&'static str, for<'a> fn(Option<&Json<'a>>) -> Option<Json<'a>>),
}

pub type Fields = &'static [(&'static str, Type)];

#[derive(Clone, Copy)]
pub struct Type {
    pub shape: Shape,
    pub fields: Fields,
    /// The type of a list's items, or of every field that is not listed.
    pub others: Option<&'static Type>,
    /// The fields that identify a list's item. A dot leads into a struct.
    pub key: &'static [&'static str],
    pub unions: &'static [Union],
    pub default: DefaultValue,
    /// For a map that merges by key although Kubernetes gives all of it to one manager.
    pub has_one_owner: bool,
    pub is_quantity: bool,
    /// For bytes, which JSON spells in base64.
    pub is_base64: bool,
    pub is_pod_spec: bool,
}

pub const UNKNOWN: Type = Type {
    shape: Shape::Unknown,
    fields: &[],
    others: None,
    key: &[],
    unions: &[],
    default: DefaultValue::None,
    has_one_owner: false,
    is_quantity: false,
    is_base64: false,
    is_pod_spec: false,
};
pub const ATOMIC: Type = of_shape(Shape::Atomic, &[]);
pub const FREE_MAP: Type = of_shape(Shape::FreeMap, &[]);
pub const LABEL_MATCH: Type = Type { has_one_owner: true, ..FREE_MAP };
pub const FILES: Type = FREE_MAP.with_others(&Type { is_base64: true, ..UNKNOWN });
pub const QUANTITIES: Type = FREE_MAP.with_others(&Type { is_quantity: true, ..UNKNOWN });

pub const fn of_shape(shape: Shape, fields: Fields) -> Type {
    Type { shape, fields, ..UNKNOWN }
}

pub const fn structure(fields: Fields) -> Type {
    of_shape(Shape::Struct, fields)
}

pub const fn optional(fields: Fields) -> Type {
    of_shape(Shape::Optional, fields)
}

pub const fn always_sent(fields: Fields) -> Type {
    of_shape(Shape::AlwaysSent, fields)
}

pub const fn valid_only_whole(fields: Fields) -> Type {
    of_shape(Shape::ValidOnlyWhole, fields)
}

pub const fn atomic(fields: Fields) -> Type {
    of_shape(Shape::Atomic, fields)
}

pub const fn list(key: &'static [&'static str], item: &'static Type) -> Type {
    Type { shape: Shape::List, key, others: Some(item), ..UNKNOWN }
}

pub const fn text(default: &'static str) -> Type {
    UNKNOWN.with_default(DefaultValue::Text(default))
}

pub const fn number(default: i64) -> Type {
    UNKNOWN.with_default(DefaultValue::Number(default))
}

pub const fn switch(default: bool) -> Type {
    UNKNOWN.with_default(DefaultValue::Bool(default))
}

impl Type {
    pub const fn with_default(self, default: DefaultValue) -> Self {
        Self { default, ..self }
    }

    pub const fn with_unions(self, unions: &'static [Union]) -> Self {
        Self { unions, ..self }
    }

    pub const fn with_others(self, others: &'static Self) -> Self {
        Self { others: Some(others), ..self }
    }
}
