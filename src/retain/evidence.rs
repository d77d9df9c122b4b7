//! All that tells which side changed a field: the facts of the write, and the baseline.

use crate::object::Object;
use crate::object::digest::BaselineKey;
use crate::retain::baseline::Baseline;
use crate::retain::ownership::Facts;
use crate::retain::rule::Named;
use crate::retain::rule::effort::Effort;
use crate::retain::rule::policy::Policies;
use crate::retain::rule::settings::{Baselines, Settings};
use crate::retain::write::Write;
use crate::retain::write::marks::BASELINE;
use crate::retain::write::syncers::is_a_syncers_record;

/// What scales a workload in this cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Autoscaler {
    /// A plain HorizontalPodAutoscaler takes a count of zero as being switched off.
    StopsAtZero,
    /// KEDA, and an autoscaler with `minReplicas: 0`, scale to zero and back.
    LeavesZero,
}

/// What a review is given beside the request.
#[derive(Clone, Copy)]
pub struct Context<'c> {
    pub settings: &'c Settings,
    pub policies: &'c Policies,
    pub effort: Effort<'c>,
    /// The autoscaler that targets the object, if autoscaled replicas are retained.
    pub autoscaler: Option<Autoscaler>,
    /// For the baselines of Secrets.
    pub baseline_key: Option<&'c BaselineKey>,
}

impl<'c> Context<'c> {
    pub fn new(settings: &'c Settings, policies: &'c Policies) -> Self {
        Self { settings, policies, effort: Effort::Full, autoscaler: None, baseline_key: None }
    }
}

pub struct Evidence<'w, 'a> {
    pub context: Context<'w>,
    pub facts: Facts<'w, 'a>,
    pub baseline: Option<Baseline<'a>>,
}

impl<'w, 'a> Evidence<'w, 'a> {
    pub fn gather(write: Write<'w, 'a>, context: Context<'w>) -> Self {
        Self::with_baseline(Facts::of_write(write, &context.settings.syncers), context)
    }

    fn with_baseline(mut facts: Facts<'w, 'a>, context: Context<'w>) -> Self {
        facts.keying_rules = context.policies.keying_rules(facts.write);
        let text = facts.write.observed.annotation(BASELINE).filter(|_| context.settings.baselines != Baselines::Off);
        let baseline = text.and_then(|text| Baseline::read(text, &facts, context.baseline_key, context.effort));
        Self { context, facts, baseline }
    }

    /// Takes `last-applied-configuration` for the baseline of an object that has none for these rules.
    pub fn fall_back_on_last_applied(&mut self, covering: &[Named<'_>]) {
        let is_known = self.baseline.as_ref().is_some_and(|stored| stored.covers_anything() || stored.awaits_adoption);
        if !is_known && !covering.is_empty() && self.context.settings.baselines != Baselines::Off {
            let recalled = self
                .facts
                .previous_manifest()
                .and_then(|manifest| Baseline::of_manifest(&manifest, covering, &self.facts));
            let held_back = self.baseline.as_ref().map(|stored| stored.held_back.clone()).unwrap_or_default();
            if let Some(mut recalled) = recalled {
                recalled.held_back = held_back;
                self.baseline = Some(recalled);
            }
        }
    }
}

/// An object as the API server has it, with no write under way. The commands enter the core through this.
pub struct StoredObject<'s, 'a> {
    pub object: &'s Object<'a>,
    pub evidence: Evidence<'s, 'a>,
}

impl<'s, 'a> StoredObject<'s, 'a> {
    pub fn new(object: &'s Object<'a>, context: Context<'s>) -> Self {
        let facts = Facts::of_stored(object, &context.settings.syncers);
        Self { object, evidence: Evidence::with_baseline(facts, context) }
    }

    /// Whether a syncer writes the object. In any other object, every field would count as a local change.
    pub fn is_synced(&self) -> bool {
        (self.has_syncers_fields() || self.evidence.baseline.is_some()) && !is_a_syncers_record(self.object)
    }

    pub fn has_syncers_fields(&self) -> bool {
        self.object.managers().any(|manager| self.evidence.context.settings.syncers.managers.matches(manager))
    }
}
