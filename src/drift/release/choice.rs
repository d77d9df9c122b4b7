//! Which differences a release is about.

use crate::drift::differences::{Difference, HubValue};
use crate::object::{Json, Object, Path, Step};
use crate::retain::rule::effort::Effort;
use crate::retain::rule::{Builtin, RuleId};

impl<'a> Difference<'a> {
    /// Whether it only records a restart. Taking it away would restart the pods once more, for nothing.
    pub fn is_a_trace_of_a_restart(&self) -> bool {
        matches!(
            self.rule,
            Some(RuleId::Builtin(Builtin::RestartStamps | Builtin::ReloadMarkers | Builtin::EmptyStructs))
        )
    }

    /// Whether it may be a controller's field that the hub leaves out on purpose, such as an autoscaler's count.
    /// Given to the syncer, it would be removed by the next server-side apply.
    pub fn may_be_a_controllers(&self) -> bool {
        self.rule.is_none() && self.manager.as_ref().is_some_and(|manager| !manager.starts_with("kubectl"))
    }

    /// Whether the path selects this field, or one around it.
    pub fn is_under(&self, path: &Path, object: &Object<'a>) -> bool {
        let body = self.in_place(&object.body);
        let Ok(selection) = Effort::Full.spend_on(|budget| path.select(&body, &body, budget)) else { return false };
        let mut selection = &selection;
        let mut value = &body;
        for step in self.path.steps() {
            let position = match step {
                Step::Item { index, key, .. } if key.is_none() => {
                    Some(value.items().len().saturating_sub(1).min(*index))
                }
                _ => step.position_in(value),
            };
            match position.and_then(|position| selection.inside.get(&position).zip(value.child(position))) {
                Some(inside) if !selection.itself => (selection, value) = inside,
                _ => break,
            }
        }
        selection.itself
    }

    /// The object with something at this field, so that a path can select what was removed here.
    fn in_place(&self, body: &Json<'a>) -> Json<'a> {
        if self.local.is_some() {
            return body.clone();
        }
        let removed = match (self.path.last_step(), &self.hub) {
            (Some(Step::Item { item, .. }), _) => item.clone(),
            (_, HubValue::Is(value)) => value.clone(),
            _ => Json::Null,
        };
        self.path.insert(body, removed)
    }
}
