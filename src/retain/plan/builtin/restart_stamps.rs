//! The later restart wins, whichever side made it.

use std::sync::LazyLock;

use super::POD_ANNOTATIONS;
use crate::object::{FieldPath, Globs, Json, Path};
use crate::retain::evidence::Evidence;
use crate::retain::merge::draft::Draft;
use crate::retain::rule::decide::{self, Decision, Reason};
use crate::retain::rule::keep::{ByValue, Keep};
use crate::retain::rule::{Builtin, Rule, RuleId};

static STAMPS: LazyLock<Globs> =
    LazyLock::new(|| Globs::new(["*/restartedAt", "cattle.io/timestamp", "operator.1password.io/last-restarted"]));

pub static IN_TEMPLATE: LazyLock<Rule> =
    LazyLock::new(|| Rule::builtin(Path::of(POD_ANNOTATIONS).keys(STAMPS.clone()), Keep::Newest));

/// An Argo Rollout restarts by this field, even if it has no template of its own.
pub static IN_SPEC: LazyLock<Rule> = LazyLock::new(|| Rule::builtin(Path::of(&["spec", "restartAt"]), Keep::Newest));

/// Undoes what a user's rule has kept against a later restart from the hub, unless that rule says `Always`.
pub fn let_later_restarts_land<'a>(draft: &mut Draft<'a>, written: &Json<'a>, evidence: &Evidence<'_, 'a>) {
    let in_template = written.entries_at(POD_ANNOTATIONS).iter().filter(|(key, _)| STAMPS.matches(key));
    let in_template = in_template.map(|(key, _)| FieldPath::of(POD_ANNOTATIONS).key(key.clone()));
    for path in in_template.chain([FieldPath::of(&["spec", "restartAt"])]) {
        let Some(hub_stamp) = path.find(written).filter(|hub_stamp| path.find(&draft.body) != Some(hub_stamp)) else {
            continue;
        };
        let is_later = match path.find(&draft.body) {
            Some(ours) => {
                let decision =
                    decide::by_value(ByValue::Newest, ours, Some(hub_stamp), || evidence.facts.last_write(&path));
                matches!(decision, Decision::Land(Reason::Later | Reason::WrongClock))
            }
            // A stamp that `kubectl rollout undo` removed stays away until the hub has a new one.
            None => evidence.baseline.as_ref().is_none_or(|baseline| path.find(&baseline.hub) != Some(hub_stamp)),
        };
        let mut keepers =
            draft.findings.kept.iter().filter(|kept| kept.path.depth() == 0 || path.is_inside(&kept.path));
        if is_later && keepers.all(|kept| kept.keep.lets_a_later_restart_land()) {
            draft.body = path.set(&draft.body, Some(hub_stamp.clone()));
            draft.findings.forget([&path].into_iter());
            draft.findings.let_land(&RuleId::Builtin(Builtin::RestartStamps), Some(&path), Reason::Later);
        }
    }
}
