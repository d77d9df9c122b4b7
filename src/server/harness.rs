//! A way in for the benchmarks and the fuzz targets. It is no stable interface.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::reviewer::{Cost, Progress, Reviewed, Reviewer};
use crate::cluster::reports::ledger::Ledger;
use crate::files::documents::Source;
use crate::object::Globs;
use crate::policy::{self, ObjectId, Origin, PolicyStore};
use crate::retain::rule::settings::Settings;
use crate::retain::write::syncers::Syncers;
use crate::telemetry::metrics::Metrics;
use crate::tls::KeyStore;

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
        let metrics = Arc::new(Metrics::new()?);
        let baseline_key = Arc::<KeyStore>::default();
        baseline_key.set(b"harness");
        Ok(Self(Reviewer {
            settings: Settings { syncers, skips_checks: true, ..Settings::default() },
            audit: false,
            policies: Arc::new(store),
            holds: Arc::default(),
            autoscalers: Arc::default(),
            baseline_key,
            checker: None,
            stopped_writes: None,
            events: None,
            reports: Some(Arc::new(Ledger::new(metrics.clone()))),
            metrics,
        }))
    }

    /// To see what reports add to a review.
    pub fn without_reports(self) -> Self {
        Self(Reviewer { reports: None, ..self.0 })
    }

    /// The name that a replica gives the report of a Deployment.
    pub fn report_name(namespace: &str, name: &str) -> String {
        policy::report_name(&ObjectId::new("apps/v1", "Deployment", namespace, name))
    }

    /// Takes the waiting reports for written, and returns how many API calls that would have needed.
    pub fn write_reports(&self) -> usize {
        let Some(ledger) = &self.0.reports else { return 0 };
        let later = Instant::now() + Duration::from_hours(1);
        let mut writes = 0;
        while let Some(due) = ledger.next_due(later, Timestamp::now()) {
            writes += 1;
            let resource_version = (!due.spec.is_empty()).then(String::new);
            ledger.written(due, "", resource_version);
        }
        // As a replica does after ten seconds, find that nothing is left to write.
        ledger.next_due(later + Duration::from_hours(1), Timestamp::now());
        writes
    }

    /// The encoded answer, or `None` for a malformed review.
    pub fn review(&self, body: &[u8]) -> Option<Vec<u8>> {
        match self.0.mutate(body, Cost::SlowScript, None) {
            Ok(Progress::Done(Reviewed::Answer(answer))) => Some(answer),
            _ => None,
        }
    }
}
