//! Fields of one struct that only make sense together.

use super::Node;
use crate::object::Json;

pub enum Union {
    /// At most one of these is set, as with `value` and `valueFrom`.
    OneOf(&'static [&'static str]),
    /// The same for every field but this one, as with a volume's sources beside its `name`.
    OneBeside(&'static str),
    /// The discriminator says whether the member may be set, as a strategy's `type` does for `rollingUpdate`.
    Discriminated { discriminator: &'static str, member: &'static str },
    /// A change to one needs the other's to go with it, as with a certificate and its key.
    Pair([&'static str; 2]),
}

impl Union {
    pub fn has(&self, field: &str) -> bool {
        match *self {
            Self::OneOf(members) => members.contains(&field),
            Self::OneBeside(other) => field != other,
            Self::Discriminated { discriminator, member } => field == discriminator || field == member,
            Self::Pair(members) => members.contains(&field),
        }
    }

    /// The members that a struct has.
    pub fn part_of<'a>(&self, parent: Option<&Json<'a>>) -> Json<'a> {
        parent.unwrap_or(&Json::Null).filtered(|field| self.has(field))
    }

    /// Whether two versions of the struct have made different choices. With the same choice, they merge by field.
    pub fn differs<'a>(&self, node: Node<'_>, one: &Json<'a>, other: &Json<'a>) -> bool {
        match *self {
            Self::OneOf(_) | Self::OneBeside(_) => {
                one.beside(other).any(|(field, one, other)| one.is_some() != other.is_some() && self.has(field))
            }
            Self::Discriminated { discriminator, .. } => {
                let choice = |parent: &Json<'a>| {
                    parent.get(discriminator).cloned().or_else(|| node.field(discriminator).default(Some(parent)))
                };
                choice(one) != choice(other)
            }
            Self::Pair(members) => members.iter().any(|member| one.get(member) != other.get(member)),
        }
    }
}
