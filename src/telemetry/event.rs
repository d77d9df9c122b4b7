//! What Events say.

use super::report::{self, Report};
use crate::retain::merge::draft::Kept;
use crate::retain::review::reverted::{Remedy, Reverted};
use crate::retain::write::marks::KEEP;

pub const REVERTS_IN_A_FIGHT: u32 = 3;
/// A longer path would be cut, and could then not be pasted.
const MAX_ADVISED_PATH: usize = 300;

/// Equal events of one object share one Kubernetes Event, which counts them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ObjectEvent {
    Retained { writer: String, rules: String, paths: String, managers: String },
    Reverted { writer: String, path: String, manager: Option<String>, remedy: Remedy },
    HeldBack { writer: String, path: String, manager: Option<String>, rule: String },
    HoldExpiring { hold: String, until: String },
    HoldExpired { hold: String, until: String },
}

impl ObjectEvent {
    pub fn retained(writer: String, report: &Report<'_>, managers: Vec<Option<String>>) -> Self {
        let mut managers: Vec<_> = managers.into_iter().flatten().collect();
        managers.sort();
        managers.dedup();
        Self::Retained {
            writer,
            rules: report.rules(),
            paths: report.paths(),
            managers: report::name(&managers.join(", ")),
        }
    }

    pub fn reverted(writer: String, reverted: &Reverted<'_>) -> Self {
        let path = reverted.path.to_string();
        let remedy = if reverted.remedy == Remedy::KeepLine && path.len() > MAX_ADVISED_PATH {
            Remedy::Unknown
        } else {
            reverted.remedy.clone()
        };
        Self::Reverted {
            writer,
            path: report::name(&path),
            manager: reverted.manager.as_deref().map(report::name),
            remedy,
        }
    }

    pub fn held_back(writer: String, kept: &Kept<'_>, manager: Option<String>) -> Self {
        // Whoever owns the list around a removed item need not have removed it.
        let manager = manager.filter(|_| kept.value.is_some()).as_deref().map(report::name);
        Self::HeldBack { writer, path: report::name(&kept.path.to_string()), manager, rule: kept.rule.to_string() }
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Retained { .. } => "Retained",
            Self::Reverted { .. } => "Reverted",
            Self::HeldBack { .. } => "HeldBack",
            Self::HoldExpiring { .. } => "HoldExpiring",
            Self::HoldExpired { .. } => "HoldExpired",
        }
    }

    pub fn is_warning(&self) -> bool {
        !matches!(self, Self::Retained { .. })
    }

    /// The Event's message once this has happened `count` times.
    pub fn message(&self, count: u32) -> String {
        match self {
            Self::Retained { writer, rules, paths, managers } => {
                let authors = if managers.is_empty() { String::new() } else { format!(" Set by {managers}.") };
                format!("Kept {paths} ({rules}) in a write by {writer}.{authors}")
            }
            Self::HoldExpiring { hold, until } => format!(
                "The RetentionHold {hold} ends at {until}. The syncer then overwrites what no rule keeps. kube-retain hold extends it."
            ),
            Self::HoldExpired { hold, until } => {
                format!(
                    "The RetentionHold {hold} ended at {until}. The syncer's next write overwrites what no rule keeps."
                )
            }
            Self::HeldBack { writer, path, manager, rule } => {
                let local =
                    manager.as_ref().map_or("the local change".into(), |manager| format!("what {manager} set here"));
                format!(
                    "{writer} changed {path}, but {local} stays ({rule}). kube-retain release lets the hub's change in, and kube-retain export gives the hub the local one."
                )
            }
            Self::Reverted { writer, path, manager, remedy } => {
                let what = match manager {
                    Some(manager) if count >= REVERTS_IN_A_FIGHT => {
                        format!("{manager} and {writer} are in a fight over {path}: it was overwritten {count} times.")
                    }
                    Some(manager) => format!("{writer} overwrote {path}, which {manager} had set."),
                    None => format!("{writer} overwrote a local change to {path}."),
                };
                match remedy {
                    Remedy::KeepLine => format!(
                        "{what} To keep it, add this line to the annotation {KEEP} at the syncer's source: {path}"
                    ),
                    Remedy::Policy => format!("{what} A RetentionPolicy with that path would keep it."),
                    Remedy::RetainAutoscaled => format!(
                        "{what} To keep an autoscaler's count and still let a failover raise it, set the chart's retainAutoscaled."
                    ),
                    Remedy::Nothing(why) => format!("{what} It had to give way, because {why}."),
                    Remedy::Unknown => what,
                }
            }
        }
    }

    #[cfg(test)]
    pub fn example_of_routine() -> Self {
        Self::Retained { writer: "hub".into(), rules: "keep".into(), paths: "data.a".into(), managers: "tuner".into() }
    }

    #[cfg(test)]
    pub fn example_of_a_revert() -> Self {
        Self::Reverted {
            writer: "hub".into(),
            path: "data.a".into(),
            manager: Some("tuner".into()),
            remedy: Remedy::KeepLine,
        }
    }
}
