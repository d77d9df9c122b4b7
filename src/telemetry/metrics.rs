//! The Prometheus metrics. docs/operations.md lists them.

use std::collections::HashSet;
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use jiff::Timestamp;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};

const DURATION_BUCKETS: &[f64] =
    &[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 0.5, 1.0, 3.0];
const MAX_KINDS: usize = 48;
const MAX_RULES: usize = 256;
/// For each of the two gauges that name objects.
const MAX_OBJECTS: usize = 1000;

/// An object whose RetentionReport lists a kept field.
pub struct KeptObject<'k> {
    /// Its namespace, kind and name.
    pub labels: [&'k str; 3],
    pub kept_since: Timestamp,
    pub held_back_since: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WriterKind {
    Syncer,
    Local,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReviewOutcome {
    Patched,
    Unchanged,
    Audited,
    Denied,
}

pub struct Metrics {
    registry: Registry,
    reviews: IntCounterVec,
    retained: IntCounterVec,
    reverted: IntCounterVec,
    held_back: IntCounterVec,
    checks: IntCounterVec,
    holds: IntGauge,
    policy_errors: IntCounterVec,
    refused: IntCounterVec,
    duration: Histogram,
    /// A vector without labels, so that there is no series until there is a certificate.
    certificate_expiry: IntGaugeVec,
    pub ready: IntGauge,
    pub events_dropped: IntCounter,
    pub report_updates_dropped: IntCounter,
    pub policy_reload_failures: IntCounter,
    kinds: Labels,
    rules: Labels,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help| registered(&registry, IntCounter::with_opts(options(name, help))?);
        let counters =
            |name, help, labels: &[&str]| registered(&registry, IntCounterVec::new(options(name, help), labels)?);

        let build = options("build_info", "The running version.").const_label("version", env!("CARGO_PKG_VERSION"));
        registered(&registry, IntGauge::with_opts(build)?)?.set(1);
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let duration =
            HistogramOpts::from(options("review_duration_seconds", "Time from a review's arrival to its answer."));
        let expiry = options("certificate_expiry_timestamp_seconds", "When the serving certificate expires.");
        let metrics = Self {
            reviews: counters("reviews_total", "Reviews answered.", &["kind", "writer", "outcome"])?,
            retained: counters(
                "retained_total",
                "Fields retained, or that would be in audit mode.",
                &["kind", "rule", "reason"],
            )?,
            reverted: counters("reverted_total", "Local fields that a syncer overwrote and no rule kept.", &["kind"])?,
            held_back: counters(
                "held_back_total",
                "Changes on the hub that a local value held back.",
                &["kind", "rule"],
            )?,
            checks: counters(
                "checks_total",
                "Merges that the API server was to check, by outcome.",
                &["kind", "outcome"],
            )?,
            holds: registered(&registry, IntGauge::with_opts(options("holds", "Objects that are on hold."))?)?,
            policy_errors: counters("policy_errors_total", "Reviews in which a policy failed.", &["policy"])?,
            refused: counters("refused_total", "Requests refused without a review, by HTTP status.", &["code"])?,
            duration: registered(&registry, Histogram::with_opts(duration.buckets(DURATION_BUCKETS.to_vec()))?)?,
            certificate_expiry: registered(&registry, IntGaugeVec::new(expiry, &[])?)?,
            ready: registered(&registry, IntGauge::with_opts(options("ready", "1 while the pod is ready."))?)?,
            events_dropped: counter(
                "events_dropped_total",
                "Events dropped under pressure or refused by the API server.",
            )?,
            report_updates_dropped: counter(
                "report_updates_dropped_total",
                "Changes to RetentionReports dropped under pressure or refused by the API server.",
            )?,
            policy_reload_failures: counter(
                "policy_reload_failures_total",
                "Changes to policy files that did not load.",
            )?,
            kinds: Labels::at_most(MAX_KINDS),
            rules: Labels::at_most(MAX_RULES),
            registry,
        };
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            metrics.kind(kind);
        }
        Ok(metrics)
    }

    fn kind<'k>(&self, kind: &'k str) -> &'k str {
        self.kinds.admit(kind, || {
            // Prometheus sees no increase in a series that begins at 1, and alerts hang on these two.
            self.reviews.with_label_values(&[kind, "syncer", "denied"]);
            self.reverted.with_label_values(&[kind]);
        })
    }

    pub fn count_review(&self, kind: &str, side: WriterKind, verdict: ReviewOutcome) {
        let writer = match side {
            WriterKind::Syncer => "syncer",
            WriterKind::Local => "local",
        };
        let outcome = match verdict {
            ReviewOutcome::Patched => "patched",
            ReviewOutcome::Unchanged => "unchanged",
            ReviewOutcome::Audited => "audited",
            ReviewOutcome::Denied => "denied",
        };
        self.reviews.with_label_values(&[self.kind(kind), writer, outcome]).inc();
    }

    pub fn count_retained(&self, kind: &str, rule: &str, reason: &str) {
        self.retained.with_label_values(&[self.kind(kind), self.rules.admit(rule, || ()), reason]).inc();
    }

    pub fn count_reverted(&self, kind: &str, fields: usize) {
        self.reverted.with_label_values(&[self.kind(kind)]).inc_by(fields as u64);
    }

    pub fn count_held_back(&self, kind: &str, rule: &str) {
        self.held_back.with_label_values(&[self.kind(kind), self.rules.admit(rule, || ())]).inc();
    }

    pub fn count_check(&self, kind: &str, outcome: &str) {
        self.checks.with_label_values(&[self.kind(kind), outcome]).inc();
    }

    pub fn set_holds(&self, count: usize) {
        self.holds.set(count.try_into().unwrap_or(i64::MAX));
    }

    pub fn count_policy_error(&self, policy: &str) {
        self.policy_errors.with_label_values(&[self.rules.admit(policy, || ())]).inc();
    }

    pub fn count_refusal(&self, code: &str) {
        self.refused.with_label_values(&[code]).inc();
    }

    pub fn time_review(&self, duration: Duration) {
        self.duration.observe(duration.as_secs_f64());
    }

    pub fn set_certificate_expiry(&self, expiry: Timestamp) {
        self.certificate_expiry.with_label_values::<&str>(&[]).set(expiry.as_second());
    }

    pub fn render(&self, objects: &[KeptObject<'_>]) -> prometheus::Result<String> {
        let of_objects = Registry::new();
        let kept = options("kept_since_timestamp_seconds", "When the object's oldest kept change was made.");
        add_oldest(&of_objects, kept, objects.iter().map(|one| (one.kept_since, one.labels)))?;
        let held_back =
            options("held_back_since_timestamp_seconds", "Since when a change from the hub has been held back.");
        add_oldest(&of_objects, held_back, objects.iter().filter_map(|one| Some((one.held_back_since?, one.labels))))?;
        TextEncoder::new().encode_to_string(&[self.registry.gather(), of_objects.gather()].concat())
    }
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("kube_retain")
}

/// All replicas choose the same objects. Of two kinds with one name, such as Knative's Service, the older object counts.
fn add_oldest<'k>(
    registry: &Registry,
    options: Opts,
    objects: impl Iterator<Item = (Timestamp, [&'k str; 3])>,
) -> prometheus::Result<()> {
    let gauge = registered(registry, IntGaugeVec::new(options, &["namespace", "kind", "name"])?)?;
    let mut objects: Vec<_> = objects.collect();
    objects.sort_unstable();
    for (since, labels) in objects.iter().take(MAX_OBJECTS).rev() {
        gauge.with_label_values(labels).set(since.as_second());
    }
    Ok(())
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}

/// The values that a label has taken. Odd ones, and all past the limit, become `other`.
struct Labels {
    seen: RwLock<HashSet<String>>,
    limit: usize,
}

impl Labels {
    fn at_most(limit: usize) -> Self {
        Self { seen: RwLock::default(), limit }
    }

    fn admit<'v>(&self, value: &'v str, when_new: impl FnOnce()) -> &'v str {
        if self.seen.read().unwrap_or_else(PoisonError::into_inner).contains(value) {
            return value;
        }
        let is_name =
            (1..=253).contains(&value.len()) && value.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
        let mut seen = self.seen.write().unwrap_or_else(PoisonError::into_inner);
        if !is_name || seen.len() >= self.limit {
            return "other";
        }
        seen.insert(value.to_owned());
        when_new();
        value
    }
}
