//! A way in for the benchmarks and the fuzz targets. It is no stable interface.

use std::sync::Arc;

use anyhow::Result;

use super::reviewer::{Cost, Progress, Reviewed, Reviewer};
use crate::files::documents::Source;
use crate::object::Globs;
use crate::policy::{self, Origin, PolicyStore};
use crate::retain::rule::settings::Settings;
use crate::retain::write::syncers::Syncers;
use crate::telemetry::metrics::Metrics;

/// The server without its transport, with Karmada as the syncer.
pub struct Harness(Reviewer);

impl Harness {
    /// `policies` is the text of a policy file.
    pub fn new(policies: &str) -> Result<Self> {
        let store = PolicyStore::default();
        store.replace(
            Origin::Files,
            policy::files::load(Source { name: "policies".into(), text: policies.into() }.documents()?)?,
        );
        let syncers =
            Syncers { users: Globs::new(["*karmada*"]), managers: Globs::new(["karmada-*"]), ..Syncers::default() };
        Ok(Self(Reviewer {
            settings: Settings { syncers, skips_checks: true, ..Settings::default() },
            audit: false,
            policies: Arc::new(store),
            holds: Arc::default(),
            autoscalers: Arc::default(),
            baseline_key: Arc::default(),
            checker: None,
            stopped_writes: None,
            events: None,
            metrics: Arc::new(Metrics::new()?),
        }))
    }

    /// The encoded answer, or `None` for a malformed review.
    pub fn review(&self, body: &[u8]) -> Option<Vec<u8>> {
        match self.0.mutate(body, Cost::SlowScript, None) {
            Ok(Progress::Done(Reviewed::Answer(answer))) => Some(answer),
            _ => None,
        }
    }
}
