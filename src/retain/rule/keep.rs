//! The modes of a rule. To add one, add it to [`Keep`], and follow the compiler from [`Keep::mode`].

use std::str::FromStr;

use serde::{Deserialize, Serialize};

// As users spell it, in a policy or in the keep annotation. A doc comment here would go into the CRD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
pub enum Keep {
    #[default]
    IfLocal,
    UntilHubChanges,
    IfMissing,
    Newest,
    Largest,
    Always,
    Never,
}

#[derive(Clone, Copy)]
pub enum Mode {
    /// It asks which side changed a field, and so needs a baseline.
    ThreeWay(OnConflict),
    /// It compares the written value with the observed one, whoever set them.
    ByValue(ByValue),
    /// It keeps nothing, and takes back what others would keep.
    Never,
}

/// Which value stays when both sides have changed a field.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    LocalWins,
    HubWins,
}

#[derive(Clone, Copy)]
pub enum ByValue {
    IfMissing,
    Newest,
    Largest,
    Always,
}

impl Keep {
    pub fn mode(self) -> Mode {
        match self {
            Self::IfLocal => Mode::ThreeWay(OnConflict::LocalWins),
            Self::UntilHubChanges => Mode::ThreeWay(OnConflict::HubWins),
            Self::IfMissing => Mode::ByValue(ByValue::IfMissing),
            Self::Newest => Mode::ByValue(ByValue::Newest),
            Self::Largest => Mode::ByValue(ByValue::Largest),
            Self::Always => Mode::ByValue(ByValue::Always),
            Self::Never => Mode::Never,
        }
    }

    /// `None` unless the mode is three-way.
    pub fn on_conflict(self) -> Option<OnConflict> {
        match self.mode() {
            Mode::ThreeWay(on_conflict) => Some(on_conflict),
            Mode::ByValue(_) | Mode::Never => None,
        }
    }

    /// Whether a later `kubectl rollout restart` on the hub still lands inside a value that this mode keeps.
    pub fn lets_a_later_restart_land(self) -> bool {
        match self {
            Self::IfLocal | Self::UntilHubChanges | Self::IfMissing | Self::Newest | Self::Largest | Self::Never => {
                true
            }
            Self::Always => false,
        }
    }
}

impl FromStr for Keep {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}
