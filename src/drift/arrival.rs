//! Whether a member's object has taken the manifest of its Work, field by field. This is what `wait` asks.

use super::compare::differences_from;
use super::differences::{Difference, HubValue, differences};
use super::keepers::Keepers;
use super::release::values::with_hub_values;
use crate::object::digest::{Digests, is_coarse};
use crate::object::{Json, Object, REPLICAS};
use crate::retain::evidence::StoredObject;
use crate::retain::write::karmada;

/// Karmada puts the `uid` and `generation` of the hub's object into each manifest that it makes from it.
pub const TEMPLATE_UID: &str = "resourcetemplate.karmada.io/uid";
pub const TEMPLATE_GENERATION: &str = "resourcetemplate.karmada.io/generation";

/// Why a field differs from the manifest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// It was changed here, and the hub has not changed it.
    Local,
    /// It was changed here, and nothing tells whether the hub has changed it too, since `keep: Always` has no
    /// baseline.
    LocalAsFarAsKnown,
    /// It was changed here, and the baseline would tell whether the hub has changed it too. But it is a Secret's, and the
    /// key is not at hand.
    Unreadable,
    /// The manifest lacks it, and yet it came with the syncer's write. Karmada adds a Job's selector in this way.
    AddedOnTheWay,
    /// The member has not been sent the hub's value, or has refused it.
    NotArrived,
    /// The hub's value came, and a rule kept the local one.
    HeldBack,
}

pub struct Arrival<'a> {
    /// Whether the object was last written from this generation. `None` for a kind with none, such as a ConfigMap.
    pub has_generation: Option<bool>,
    pub differences: Vec<(Difference<'a>, Cause)>,
}

pub fn arrival<'a>(stored: &StoredObject<'_, 'a>, manifest: &Json<'a>) -> Arrival<'a> {
    let (object, context) = (stored.object, stored.evidence.context);
    let mark = |key| manifest.str_at(&["metadata", "annotations", key]);
    let is_marked = [TEMPLATE_UID, TEMPLATE_GENERATION].into_iter().all(|key| object.annotation(key) == mark(key));
    let has_generation = (mark(TEMPLATE_GENERATION).is_some() || !is_marked).then_some(is_marked);

    let key = context.baseline_key.filter(|_| object.is_secret());
    let lacks_the_key = object.is_secret() && key.is_none();

    // A baseline has digests of long texts. Those that the manifest still has become texts again.
    let mut stored = StoredObject::new(object, context);
    if let Some(baseline) = &mut stored.evidence.baseline {
        baseline.hub = Digests::of(object, key).leaves_resolved(&baseline.hub, [manifest, &Json::Null]);
    }
    let local = differences(&stored);
    let last_synced = Object { body: with_hub_values(&stored.evidence, &local, &[]), ..object.clone() };
    let new_on_the_hub = differences_from(&StoredObject::new(&last_synced, context), manifest, &[]);
    let keepers = Keepers::of(&stored, manifest);

    let is_comparable = |one: &Difference<'a>| match one.hub {
        HubValue::Is(_) | HubValue::Absent => true,
        HubValue::Digest => {
            let base = stored.evidence.baseline.as_ref().and_then(|baseline| one.path.find(&baseline.hub));
            !lacks_the_key && base.is_some_and(|base| !is_coarse(base))
        }
        HubValue::Unknown => false,
    };
    let cause = |one: &Difference<'a>| {
        let overlaps = |other: &&Difference<'a>| other.path.overlaps(&one.path);
        let changes: Vec<_> = local.iter().filter(overlaps).collect();
        let can_compare = changes.iter().all(|change| is_comparable(change));
        let keeper = keepers.rule_for(one);
        // A change to the object's own labels does not raise its generation.
        let came_with_this_generation = has_generation == Some(true) && !one.path.is_within(&["metadata"]);
        let is_this_clusters = keeper.as_ref().is_some_and(|rule| rule.is_builtin())
            || (one.path.is(REPLICAS) && karmada::retains_replicas(object));
        match changes.iter().find(|change| change.is_held_back) {
            _ if is_this_clusters => Cause::Local,
            _ if changes.is_empty() && came_with_this_generation && one.hub == HubValue::Absent && keeper.is_none() => {
                Cause::AddedOnTheWay
            }
            _ if changes.is_empty() => Cause::NotArrived,
            _ if can_compare && new_on_the_hub.iter().any(|new| overlaps(&new)) => Cause::NotArrived,
            Some(conflict) if conflict.rule.is_some() => Cause::HeldBack,
            // It was released or has lost its rule, and lands with Karmada's next write.
            Some(_) => Cause::NotArrived,
            None if can_compare || one.hub == HubValue::Absent => Cause::Local,
            None if lacks_the_key
                && one.rule.is_some()
                && changes.iter().any(|change| change.hub == HubValue::Digest) =>
            {
                Cause::Unreadable
            }
            None if one.rule.is_some() => Cause::LocalAsFarAsKnown,
            // With no rule, this generation's value landed when it was written, and was changed afterwards.
            None if came_with_this_generation => Cause::Local,
            None => Cause::NotArrived,
        }
    };
    let with_cause = |one: Difference<'a>| {
        let cause = cause(&one);
        (one, cause)
    };
    Arrival {
        has_generation,
        differences: differences_from(&stored, manifest, &local).into_iter().map(with_cause).collect(),
    }
}
