//! All that decides a review in one cluster, besides the object itself.

use crate::cluster::autoscalers::Autoscalers;
use crate::object::Object;
use crate::object::digest::BaselineKey;
use crate::retain::evidence::{Context, StoredObject};
use crate::retain::plan::Plan;
use crate::retain::rule::policy::Policies;
use crate::retain::rule::settings::Settings;

pub struct Rules {
    pub settings: Settings,
    pub policies: Policies,
    /// It is false if the user may not read some.
    pub has_all_policies: bool,
    pub autoscalers: Autoscalers,
    pub baseline_key: Option<BaselineKey>,
}

impl Rules {
    pub fn context_for(&self, object: &Object<'_>) -> Context<'_> {
        Context {
            autoscaler: self.autoscalers.of(object),
            baseline_key: self.baseline_key.as_ref(),
            ..Context::new(&self.settings, &self.policies)
        }
    }

    pub fn stored<'s, 'a>(&'s self, object: &'s Object<'a>) -> StoredObject<'s, 'a> {
        let mut stored = StoredObject::new(object, self.context_for(object));
        // As the next sync will.
        let plan = Plan::new(&stored.evidence);
        stored.evidence.fall_back_on_last_applied(&plan.covering(stored.evidence.facts.write));
        stored
    }
}
