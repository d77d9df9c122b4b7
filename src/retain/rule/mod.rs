//! A rule: which fields of the observed object stay, and when.

pub mod decide;
pub mod effort;
pub mod guard;
pub mod keep;
pub mod policy;
pub mod settings;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::keep::{Keep, Mode};
use crate::object::{Globs, ItemKey, Path, PathError};

#[derive(Clone, Debug)]
pub struct Rule {
    pub path: Path,
    pub keep: Keep,
    /// Narrows the rule to the leaves that such a field manager owns.
    pub managers: Option<Globs>,
    /// Makes all that the path selects one value.
    pub whole: bool,
    /// Identifies the items of the lists that the path reaches, where Kubernetes has no key for them.
    pub item_key: ItemKey,
    pub spelling: Spelling,
}

/// What a rule selects, as its author wrote it. A baseline stores this to say what it covers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spelling {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_manager: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_key: Option<Vec<String>>,
}

impl Rule {
    pub fn builtin(path: Path, keep: Keep) -> Self {
        Self { path, keep, managers: None, whole: false, item_key: ItemKey::default(), spelling: Spelling::default() }
    }

    /// `parse` limits the path's syntax, as the keep annotation allows less than a policy does.
    pub fn new(spelling: Spelling, keep: Keep, parse: fn(&str) -> Result<Path, PathError>) -> Result<Self, PathError> {
        let mut path = parse(&spelling.path)?;
        if let Some(keys) = &spelling.keys {
            path = path.keys(Globs::new(keys));
        }
        let managers = spelling.field_manager.as_ref().map(|manager| Globs::new([manager]));
        let item_key = ItemKey::new(spelling.item_key.iter().flatten());
        Ok(Self { path, keep, managers, whole: spelling.whole, item_key, spelling })
    }

    pub fn decides_like(&self, other: &Self) -> bool {
        self.keep == other.keep
            && self.whole == other.whole
            && self.spelling.field_manager == other.spelling.field_manager
    }

    /// Whether the rule needs the hub's manifest told apart from what is local. A `fieldManager` makes a rule of any mode
    /// ask that. Such a rule decides for each field under its path, and the others for the selected value as a whole.
    pub fn asks_who_changed(&self) -> bool {
        !matches!(self.keep.mode(), Mode::ByValue(_)) || self.managers.is_some()
    }
}

impl Spelling {
    pub fn of(path: impl ToString) -> Self {
        Self { path: path.to_string(), ..Self::default() }
    }
}

/// The rules that need no configuration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    RestartStamps,
    ReloadMarkers,
    Replicas,
    Revision,
    EmptyStructs,
}

impl Builtin {
    pub const ALL: [Self; 5] =
        [Self::RestartStamps, Self::ReloadMarkers, Self::Replicas, Self::Revision, Self::EmptyStructs];

    pub fn name(self) -> &'static str {
        match self {
            Self::RestartStamps => "restart-stamps",
            Self::ReloadMarkers => "reload-markers",
            Self::Replicas => "replicas",
            Self::Revision => "revision",
            Self::EmptyStructs => "empty-structs",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|rule| rule.name() == name)
    }
}

/// Where a rule comes from. Reports and the skip annotation know it by its name.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleId {
    Builtin(Builtin),
    KeepAnnotation,
    /// The keeping of trusted local annotations themselves.
    LocalAnnotations,
    Policy(Arc<str>),
}

impl RuleId {
    pub fn is_builtin(&self) -> bool {
        matches!(self, Self::Builtin(_) | Self::LocalAnnotations)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Builtin(rule) => rule.name(),
            Self::KeepAnnotation => "keep",
            Self::LocalAnnotations => "local-annotations",
            Self::Policy(name) => name,
        }
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A rule and where it comes from.
#[derive(Clone)]
pub struct Named<'r> {
    pub id: RuleId,
    pub rule: &'r Rule,
}
