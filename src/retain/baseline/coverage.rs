//! Which fields a baseline speaks for, and what it says of each.
//!
//! A baseline has only what its rules covered when it was written. If a rule was added since, a field that the baseline
//! lacks may be one that the hub never sent, or one that nobody recorded.

use crate::object::digest::is_coarse;
use crate::object::{Json, Selection};

/// What the baseline says about the hub's last manifest at one field.
#[derive(Clone, Copy, PartialEq)]
pub enum InBaseline<'b, 'a> {
    /// It says nothing, so `managedFields` alone must tell whose the value is.
    NotCovered,
    /// The hub did not send the field.
    Absent,
    /// Without its defaults. A long text in it that neither side has any more is still a digest.
    Value(&'b Json<'a>),
    /// The baseline was too large, and has one digest for this whole map or list. Both sides have changed it since.
    Digest,
    /// The field lies inside such a map or list.
    InsideDigest,
}

impl<'b, 'a> InBaseline<'b, 'a> {
    /// For a covered field with this value in the baseline.
    pub fn of(value: Option<&'b Json<'a>>) -> Self {
        value.map_or(Self::Absent, |value| if is_coarse(value) { Self::Digest } else { Self::Value(value) })
    }

    /// Whether the baseline tells if this field has changed.
    pub fn is_covered(self) -> bool {
        match self {
            Self::Absent | Self::Value(_) | Self::Digest => true,
            Self::NotCovered | Self::InsideDigest => false,
        }
    }

    /// Whether it also tells which of the field's parts have.
    pub fn has_parts(self) -> bool {
        self.is_covered() && self != Self::Digest
    }
}

/// What the baseline's rules reach in the observed object, and in the baseline itself.
#[derive(Default)]
pub struct Coverage {
    pub observed: Selection,
    pub base: Selection,
}

impl Coverage {
    pub fn of_everything() -> Self {
        Self { observed: Selection { itself: true, ..Selection::default() }, ..Self::default() }
    }
}
