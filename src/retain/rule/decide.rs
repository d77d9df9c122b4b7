//! Whether one value stays. These are the two tables of `keep` in docs/policies.md, and nothing else.

use std::cmp::Ordering;

use jiff::{SignedDuration, Timestamp};

use super::keep::{ByValue, OnConflict};
use crate::object::Json;
use crate::object::quantity::Quantity;

/// A restart stamp that is further than this ahead of the time at which it was stored came from a wrong clock.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(10);

/// Who set an observed value, or removed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Hub,
    Local,
    /// Nobody owns it: it is a default, or another webhook added it.
    Unowned,
}

impl Origin {
    /// The origin of a map or list whose parts have several. One local part makes it local.
    pub fn of_parts(parts: impl Iterator<Item = Self>) -> Option<Self> {
        parts.max_by_key(|origin| [Self::Unowned, Self::Hub, Self::Local].iter().position(|rank| rank == origin))
    }
}

/// Whether the hub has changed a field since its last manifest. The variants are ordered by strength, and a union takes
/// the strongest of its members'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HubChange {
    Same,
    /// There is no baseline to tell by, and the hub has no value of its own.
    Unknown,
    /// Nobody can know: there is no baseline and the hub has another value, the syncer is adopting the object, or it has
    /// changed something under one coarse digest.
    MayHaveChanged,
    Changed,
}

/// A field at which the write and the observed object differ.
pub struct Leaf {
    pub origin: Origin,
    pub hub_change: HubChange,
    /// Whether the write has a value of its own for the field, or removes the struct around a default.
    pub is_displaced: bool,
}

/// For a field that was removed here, `Keep` means that it stays removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Keep,
    /// It stays although the hub changed it too.
    HoldBack,
    Land(Reason),
}

/// Why a rule lets the write land.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    #[error("nobody changed it here")]
    NotLocal,
    #[error("the hub has changed it")]
    HubChanged,
    #[error("the observed value is a default or another webhook's")]
    Unowned,
    #[error("another field manager set it")]
    OtherManager,
    #[error("the hub removed this item")]
    ItemRemoved,
    #[error("the write has its own value")]
    NotMissing,
    #[error("one of the two is no timestamp")]
    NoTimestamp,
    #[error("the write's stamp is later")]
    Later,
    #[error("the observed stamp came from a wrong clock, and was stored before the write's")]
    WrongClock,
    #[error("one of the two is no number or quantity")]
    NoQuantity,
    #[error("the write's is larger")]
    Larger,
    #[error("it is no ordinary stamp or marker, or does not fit beside the write's annotations")]
    Unusual,

    #[error("there is no label resourcetemplate.karmada.io/retain-replicas: \"true\"")]
    NoLabel,
    #[error("the write's retain-replicas label is not \"true\"")]
    LabelSaysNo,
    #[error("the syncer removed its retain-replicas label")]
    LabelRemoved,
    #[error("a write of zero lands despite the autoscaler")]
    ScaledToZero,
    #[error("the autoscaler would never scale up from zero")]
    StuckAtZero,
    #[error("the hub has just raised the count, so capacity is moving here")]
    CapacityMoves,

    #[error("the skip annotation turns it off")]
    Skipped,
    #[error("--disable-rule turns it off")]
    Disabled,
    #[error("its paths select nothing in the observed object")]
    SelectsNothing,
    #[error("the object is in none of its namespaces")]
    OtherNamespace,
    #[error("the object has none of its names")]
    OtherName,
    #[error("its selector does not match the object's labels")]
    OtherLabels,
}

impl Reason {
    /// Whether the write is meant to win here, so that nothing is to be reported as lost.
    pub fn is_as_intended(self) -> bool {
        use Reason::*;
        match self {
            OtherManager | ItemRemoved | NotMissing | NoLabel | Unusual => false,
            NotLocal | HubChanged | Unowned | NoTimestamp | Later | WrongClock | NoQuantity | Larger => true,
            LabelSaysNo | LabelRemoved | ScaledToZero | StuckAtZero | CapacityMoves => true,
            Skipped | Disabled | SelectsNothing | OtherNamespace | OtherName | OtherLabels => true,
        }
    }
}

/// For `IfLocal` and `UntilHubChanges`.
pub fn by_origin(on_conflict: OnConflict, leaf: &Leaf) -> Decision {
    match (leaf.origin, leaf.hub_change) {
        (Origin::Hub, _) => Decision::Land(Reason::NotLocal),
        (Origin::Unowned, _) if leaf.is_displaced => Decision::Land(Reason::Unowned),
        (Origin::Unowned, HubChange::Changed) => Decision::Land(Reason::Unowned),
        (Origin::Local, HubChange::Changed) if on_conflict == OnConflict::HubWins => Decision::Land(Reason::HubChanged),
        (Origin::Local, HubChange::Changed | HubChange::MayHaveChanged) => Decision::HoldBack,
        (Origin::Local | Origin::Unowned, _) => Decision::Keep,
    }
}

/// For the other modes. `stored_at` tells when the observed value's owner last wrote.
pub fn by_value(
    mode: ByValue,
    observed: &Json<'_>,
    written: Option<&Json<'_>>,
    stored_at: impl FnOnce() -> Option<Timestamp>,
) -> Decision {
    let Some(written) = written else { return Decision::Keep };
    match mode {
        ByValue::IfMissing => Decision::Land(Reason::NotMissing),
        ByValue::Newest => newest(observed, written, stored_at),
        ByValue::Largest => largest(observed, written),
        ByValue::Always => Decision::Keep,
    }
}

fn newest(observed: &Json<'_>, written: &Json<'_>, stored_at: impl FnOnce() -> Option<Timestamp>) -> Decision {
    let instant = |stamp: &Json<'_>| stamp.as_str()?.parse::<Timestamp>().ok();
    let (Some(observed), Some(written)) = (instant(observed), instant(written)) else {
        return Decision::Land(Reason::NoTimestamp);
    };
    if written > observed {
        return Decision::Land(Reason::Later);
    }
    match stored_at() {
        Some(stored) if observed.duration_since(stored) > CLOCK_TOLERANCE && written > stored => {
            Decision::Land(Reason::WrongClock)
        }
        _ => Decision::Keep,
    }
}

fn largest(observed: &Json<'_>, written: &Json<'_>) -> Decision {
    match Quantity::of(written).zip(Quantity::of(observed)).map(|(written, observed)| written.compare(observed)) {
        Some(Ordering::Greater) => Decision::Land(Reason::Larger),
        Some(Ordering::Less | Ordering::Equal) => Decision::Keep,
        None => Decision::Land(Reason::NoQuantity),
    }
}
