//! `kube-retain serve`: wires the server to its certificates, its policies and the cluster.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use jiff::SignedDuration;
use kube::Client;
use tokio::sync::mpsc::Sender;

use super::logging::Logging;
use super::options::RuleOptions;
use super::values::{address, duration, duration_of_a_hold, secret_name, server_name};
use crate::cluster::certificates::{CertificateKeeper, SecretName};
use crate::cluster::client::{self, ServerClients};
use crate::cluster::events::Recorder;
use crate::cluster::holds::HoldFollower;
use crate::cluster::registrar::Registrar;
use crate::cluster::reports::ledger::Ledger;
use crate::cluster::reports::writer::{self, ReportWriter};
use crate::cluster::status::{Endings, Queue, Reporter};
use crate::cluster::stopped_writes::{self, Consequence};
use crate::cluster::tasks::Tasks;
use crate::cluster::{baseline_key, policies};
use crate::policy;
use crate::retain::rule::settings::Baselines;
use crate::server::{self, Checker, Reviewer, Server, Validator};
use crate::telemetry::metrics::Metrics;
use crate::telemetry::readiness::Readiness;
use crate::tls::rotation::Schedule;
use crate::tls::{self, KeyStore, Tls};

const NEEDS_CLUSTER: &str = "needs a cluster: run in a pod, or give --kubeconfig";
const SHORTEST_LIFETIME: SignedDuration = SignedDuration::from_secs(10);
const SHORTEST_KEY: usize = 16;

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Serve {
    /// Where to serve POST /mutate and /validate over TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = address)]
    listen: SocketAddr,
    /// Where to serve /healthz, /readyz and /metrics in plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    metrics_listen: SocketAddr,
    /// Whether to patch writes, or only to report what would be kept
    #[arg(long, default_value = "enforce", ignore_case = true)]
    pub mode: Mode,
    /// How long to go on answering after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    shutdown_delay: SignedDuration,
    /// How long a RetentionHold may last. A longer one is refused, or ignored if it was stored all the same
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration_of_a_hold)]
    max_hold: SignedDuration,

    /// A file with the key for the digests in reports and Secrets' baselines, of at least 16 bytes. With no source of a key, one is
    /// derived from the TLS key
    #[arg(long, value_name = "FILE")]
    baseline_key: Option<PathBuf>,
    /// Make such a key, and share it between the pods in this Secret
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = secret_name, conflicts_with = "baseline_key")]
    pub baseline_key_secret: Option<SecretName>,

    #[command(flatten)]
    pub rules: RuleOptions,

    /// The cluster to watch. Without it, only a pod talks to a cluster
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// The name of the webhook configurations, for registering the kinds of policies and holds, and for publishing the
    /// CA
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    webhook_config: Option<String>,
    /// Do not ask the API server whether a merge is valid
    #[arg(long, help_heading = "Cluster")]
    pub no_check_merges: bool,
    /// Where to write the RetentionReports of objects that have no namespace. The default is the pod's namespace
    #[arg(long, value_name = "NAMESPACE", help_heading = "Cluster")]
    report_namespace: Option<String>,
    /// Record no Kubernetes Events
    #[arg(long, help_heading = "Cluster")]
    no_events: bool,

    #[command(flatten)]
    pub certificates: CertificateOptions,
    #[command(flatten)]
    logging: Logging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Certificates")]
pub struct CertificateOptions {
    /// The certificate chain in PEM, reloaded when it changes. With no source of certificates, one is made under certs/
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its key, as PKCS#1, PKCS#8 or SEC1 in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accept only clients with a certificate from a CA in this PEM file
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// Make and rotate certificates, keeping them in this Secret
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = secret_name, conflicts_with = "tls_cert")]
    #[arg(requires_all = ["cert_name", "webhook_config"])]
    pub cert_secret: Option<SecretName>,
    /// A DNS name or IP address that those certificates are for. Repeats
    #[arg(long, value_name = "NAME", requires = "cert_secret", value_parser = server_name)]
    cert_name: Vec<String>,
    /// How long such a certificate lasts. It is renewed after two thirds of that
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = duration)]
    cert_lifetime: SignedDuration,
    /// How long its CA lasts
    #[arg(long, value_name = "DURATION", default_value = "1825d", value_parser = duration)]
    ca_lifetime: SignedDuration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    Enforce,
    Audit,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        self.logging.start();
        if self.rules.names_writers_but_no_manager() {
            tracing::warn!("give --syncer-manager too, or a field that such a syncer only removes looks local");
        }
        let webhook = server::bind(self.listen)?;
        let admin = server::bind(self.metrics_listen)?;
        let metrics = Arc::new(Metrics::new()?);
        let readiness = Readiness::default();
        let clients = client::for_server(self.kubeconfig.as_deref()).await?;
        let client = clients.as_ref().map(|clients| clients.reviews.clone());
        let mut tasks = Tasks::default();

        let mut settings = self.rules.settings();
        settings.skips_checks = client.is_none() || self.no_check_merges;
        if self.mode == Mode::Audit {
            // Nothing is patched, so a baseline would no longer follow the hub.
            settings.baselines = Baselines::Off;
        }
        let (stopped_writes, consequences) = stopped_writes::queue();
        let reviewer = Reviewer {
            settings,
            audit: self.mode == Mode::Audit,
            policies: Arc::default(),
            holds: Arc::default(),
            autoscalers: Arc::default(),
            baseline_key: Arc::default(),
            checker: client.clone().filter(|_| !self.no_check_merges).map(Checker::new),
            stopped_writes: client.is_some().then(|| stopped_writes.clone()),
            events: (client.is_some() && !self.no_events).then(|| Recorder::new(metrics.clone())),
            reports: client.is_some().then(|| Arc::new(Ledger::new(metrics.clone()))),
            metrics: metrics.clone(),
        };
        if !self.rules.policy.is_empty() {
            policy::files::follow(self.rules.policy.clone(), reviewer.policies.clone(), metrics.clone())?;
        }
        match &clients {
            Some(clients) => {
                self.follow_cluster(clients, &reviewer, stopped_writes, &readiness, &mut tasks);
                let follow_up = stopped_writes::follow(clients.reviews.clone(), consequences, !self.no_events);
                tasks.spawn("follows up on stopped writes", follow_up);
            }
            None => ensure!(!self.rules.retain_autoscaled, "--retain-autoscaled {NEEDS_CLUSTER}"),
        }
        let watches = clients.map(|clients| clients.watches);
        let has_own_key =
            self.provide_baseline_key(&reviewer.baseline_key, watches.as_ref(), &readiness, &mut tasks)?;
        let tls = Arc::new(Tls::new(metrics, (!has_own_key).then(|| reviewer.baseline_key.clone())));
        self.provide_certificates(&tls, watches, &readiness, &mut tasks)?;

        let validator = Validator { max_hold: self.max_hold };
        let shutdown_delay = self.shutdown_delay.unsigned_abs();
        let server = Server { webhook, admin, tls, reviewer, validator, readiness, shutdown_delay };
        tokio::select! {
            stopped = server.run() => stopped,
            failure = tasks.failure() => Err(failure),
        }
    }

    /// Starts the tasks that fill the reviewer's stores, and those that report back.
    fn follow_cluster(
        &self,
        clients: &ServerClients,
        reviewer: &Reviewer,
        consequences: Sender<Consequence>,
        readiness: &Readiness,
        tasks: &mut Tasks,
    ) {
        let client = &clients.watches;
        let endings = Endings { holds: reviewer.holds.clone(), events: reviewer.events.clone() };
        let reporter = Reporter::start(client, reviewer.audit, endings, self.webhook_config.clone(), tasks);
        if let Some(webhook_configuration) = self.webhook_config.clone() {
            let (policies, holds) = (reviewer.policies.clone(), reviewer.holds.clone());
            tasks.spawn(
                "registers kinds",
                Registrar { client: client.clone(), webhook_configuration, policies, holds }.run(),
            );
        }

        let to_report = Arc::new(Queue::default());
        let store = reviewer.policies.clone();
        let gate = readiness.wait_for("policies");
        tasks.spawn("watches policies", policies::follow(client.clone(), store, gate, to_report.clone()));
        tasks.spawn("reports on policies", reporter.clone().report_on(to_report));

        let to_report = Arc::new(Queue::default());
        let store = reviewer.holds.clone();
        let holds = HoldFollower { max_hold: self.max_hold, store, to_report: to_report.clone(), consequences };
        tasks.spawn("watches holds", holds.follow(client.clone(), readiness.wait_for("holds")));
        tasks.spawn("reports on holds", reporter.report_on(to_report));

        if self.rules.retain_autoscaled {
            let gate = readiness.wait_for("autoscalers");
            tasks.spawn("watches autoscalers", reviewer.autoscalers.clone().follow(client.clone(), gate));
        }
        if let Some(ledger) = reviewer.reports.clone() {
            tasks.spawn("watches reports", writer::follow(client.clone(), ledger.clone()));
            let own_namespace = self.report_namespace.as_deref().unwrap_or(client.default_namespace()).to_owned();
            let (client, holds, readiness) = (clients.reviews.clone(), reviewer.holds.clone(), readiness.clone());
            tasks.spawn("writes reports", ReportWriter { client, ledger, holds, readiness, own_namespace }.run());
        }
        if let Some(recorder) = reviewer.events.clone() {
            tasks.spawn("records Events", recorder.send_all(clients.reviews.clone()));
        }
    }

    /// Returns whether a flag names a source.
    fn provide_baseline_key(
        &self,
        store: &Arc<KeyStore>,
        client: Option<&Client>,
        readiness: &Readiness,
        tasks: &mut Tasks,
    ) -> Result<bool> {
        if let Some(file) = &self.baseline_key {
            let key = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            ensure!(
                key.trim_ascii().len() >= SHORTEST_KEY,
                "{} must hold at least {SHORTEST_KEY} bytes",
                file.display()
            );
            store.set(key.trim_ascii());
        }
        if let Some(secret) = self.baseline_key_secret.clone() {
            let client = client.with_context(|| format!("--baseline-key-secret {NEEDS_CLUSTER}"))?.clone();
            let gate = readiness.wait_for("the baseline key");
            tasks.spawn("keeps the baseline key", baseline_key::follow(client, secret, store.clone(), gate));
        }
        Ok(self.baseline_key.is_some() || self.baseline_key_secret.is_some())
    }

    fn provide_certificates(
        &self,
        tls: &Arc<Tls>,
        client: Option<Client>,
        readiness: &Readiness,
        tasks: &mut Tasks,
    ) -> Result<()> {
        let options = &self.certificates;
        if let Some(file) = &options.client_ca {
            tls::files::follow_client_ca(file.clone(), tls.clone())?;
        }
        let Some(secret) = options.cert_secret.clone() else {
            let given = options.tls_cert.clone().zip(options.tls_key.clone());
            let (certificate, key) = given.map_or_else(tls::files::development_pair, Ok)?;
            return tls::files::follow_pair(certificate, key, tls.clone());
        };
        let leaf_lifetime = options.cert_lifetime;
        let ca_lifetime = options.ca_lifetime;
        ensure!(leaf_lifetime >= SHORTEST_LIFETIME, "--cert-lifetime must be at least {SHORTEST_LIFETIME:#}");
        ensure!(ca_lifetime >= leaf_lifetime * 2, "--ca-lifetime must be at least twice --cert-lifetime");
        let keeper = CertificateKeeper {
            client: client.with_context(|| format!("--cert-secret {NEEDS_CLUSTER}"))?,
            secret,
            webhook_configuration: self.webhook_config.clone().unwrap_or_default(),
            schedule: Schedule { names: options.cert_name.clone(), leaf_lifetime, ca_lifetime },
            tls: tls.clone(),
            gate: readiness.wait_for("a certificate"),
        };
        tasks.spawn("keeps the certificate", keeper.run());
        Ok(())
    }
}
