//! The later restart wins, whichever side made it.

use std::sync::LazyLock;

use super::POD_ANNOTATIONS;
use crate::object::{FieldPath, Globs, Json, Path};
use crate::retain::decide::{self, Reason, Verdict};
use crate::retain::draft::Draft;
use crate::retain::evidence::Evidence;
use crate::retain::rule::Builtin;
use crate::retain::{Keep, Rule, RuleId};

const STAMPS: &[&str] = &["*/restartedAt", "cattle.io/timestamp", "operator.1password.io/last-restarted"];

pub static IN_TEMPLATE: LazyLock<Rule> =
    LazyLock::new(|| Rule::builtin(Path::of(POD_ANNOTATIONS).keys(Globs::new(STAMPS)), Keep::Newest));

/// An Argo Rollout restarts by this field, even if it has no template of its own.
pub static IN_SPEC: LazyLock<Rule> = LazyLock::new(|| Rule::builtin(Path::of(&["spec", "restartAt"]), Keep::Newest));

/// Undoes what a user's rule has kept against a later restart from the hub, unless that rule says `Always`.
pub fn let_later_restarts_land<'a>(draft: &mut Draft<'a>, written: &Json<'a>, evidence: &Evidence<'_, 'a>) {
    let stamps = Globs::new(STAMPS);
    let in_template = written.entries_at(POD_ANNOTATIONS).iter().filter(|(key, _)| stamps.matches(key));
    let in_template = in_template.map(|(key, _)| FieldPath::of(POD_ANNOTATIONS).key(key.clone()));
    for path in in_template.chain([FieldPath::of(&["spec", "restartAt"])]) {
        let Some(hubs) = path.find(written).filter(|hubs| path.find(&draft.body) != Some(hubs)) else { continue };
        let is_later = match path.find(&draft.body) {
            Some(ours) => {
                let verdict = decide::by_value(Keep::Newest, ours, Some(hubs), || evidence.ownership.last_write(&path));
                matches!(verdict, Verdict::Land(Reason::Later | Reason::WrongClock))
            }
            // A stamp that `kubectl rollout undo` removed stays away until the hub has a new one.
            None => evidence.baseline.as_ref().is_none_or(|baseline| path.find(&baseline.hub) != Some(hubs)),
        };
        let mut keepers =
            draft.findings.kept.iter().filter(|kept| kept.path.depth() == 0 || path.is_inside(&kept.path));
        if is_later && !keepers.any(|kept| kept.keep == Keep::Always) {
            draft.body = path.set(&draft.body, Some(hubs.clone()));
            draft.findings.forget([&path].into_iter());
            draft.findings.pass(&RuleId::Builtin(Builtin::RestartStamps), Some(&path), Reason::Later);
        }
    }
}
