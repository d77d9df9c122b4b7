//! Whether one value stays. These are the two tables of `keep` in docs/policies.md, and nothing else.

use std::cmp::Ordering;

use jiff::{SignedDuration, Timestamp};

use super::Keep;
use crate::object::Json;
use crate::object::quantity::Quantity;

/// A stamp that is further ahead than this of the moment it was stored came from a wrong clock.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(10);

/// Whose doing an observed value is, or its absence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Hub,
    Local,
    /// A default, or another webhook's.
    Unowned,
}

impl Origin {
    /// For a value whose parts differ from the baseline for several reasons.
    pub fn of_parts(parts: impl Iterator<Item = Self>) -> Option<Self> {
        parts.max_by_key(|origin| [Self::Unowned, Self::Hub, Self::Local].iter().position(|rank| rank == origin))
    }
}

/// What the write does with a field, next to the hub's last manifest. Of a union's members, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HubsMove {
    Same,
    /// There is no baseline to tell by.
    Unknown,
    /// Nobody can know: the syncer is adopting the object, or has changed something under one coarse digest.
    MayHaveChanged,
    Changed,
}

/// A field at which the write and the observed object differ.
pub struct Leaf {
    pub origin: Origin,
    pub hubs_move: HubsMove,
    /// Whether the write sets the field, or removes what holds it.
    pub is_displaced: bool,
}

/// To keep a field that the observed object lacks is to keep it out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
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
        !matches!(self, Self::OtherManager | Self::ItemRemoved | Self::NotMissing | Self::NoLabel | Self::Unusual)
    }
}

/// For `IfLocal` and `UntilHubChanges`.
pub fn by_origin(keep: Keep, leaf: &Leaf) -> Verdict {
    match (leaf.origin, leaf.hubs_move) {
        (Origin::Hub, _) => Verdict::Land(Reason::NotLocal),
        (Origin::Unowned, _) if leaf.is_displaced => Verdict::Land(Reason::Unowned),
        (Origin::Unowned, HubsMove::Changed) => Verdict::Land(Reason::Unowned),
        (Origin::Local, HubsMove::Changed) if keep == Keep::UntilHubChanges => Verdict::Land(Reason::HubChanged),
        (Origin::Local, HubsMove::Changed | HubsMove::MayHaveChanged) => Verdict::HoldBack,
        (Origin::Local | Origin::Unowned, _) => Verdict::Keep,
    }
}

/// For the other modes. `stored_at` tells when the observed value's owner last wrote.
pub fn by_value(
    keep: Keep,
    observed: &Json<'_>,
    written: Option<&Json<'_>>,
    stored_at: impl FnOnce() -> Option<Timestamp>,
) -> Verdict {
    match (keep, written) {
        (Keep::IfMissing, Some(_)) => Verdict::Land(Reason::NotMissing),
        (Keep::Newest, Some(written)) => newest(observed, written, stored_at),
        (Keep::Largest, Some(written)) => largest(observed, written),
        _ => Verdict::Keep,
    }
}

fn newest(observed: &Json<'_>, written: &Json<'_>, stored_at: impl FnOnce() -> Option<Timestamp>) -> Verdict {
    let instant = |stamp: &Json<'_>| stamp.as_str()?.parse::<Timestamp>().ok();
    let (Some(observed), Some(written)) = (instant(observed), instant(written)) else {
        return Verdict::Land(Reason::NoTimestamp);
    };
    if written > observed {
        return Verdict::Land(Reason::Later);
    }
    match stored_at() {
        Some(stored) if observed.duration_since(stored) > CLOCK_TOLERANCE && written > stored => {
            Verdict::Land(Reason::WrongClock)
        }
        _ => Verdict::Keep,
    }
}

fn largest(observed: &Json<'_>, written: &Json<'_>) -> Verdict {
    match Quantity::of(written).zip(Quantity::of(observed)).map(|(written, observed)| written.compare(observed)) {
        Some(Ordering::Greater) => Verdict::Land(Reason::Larger),
        Some(Ordering::Less | Ordering::Equal) => Verdict::Keep,
        None => Verdict::Land(Reason::NoQuantity),
    }
}
