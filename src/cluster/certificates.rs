//! Self-managed certificates: keeps the Secret, the webhooks' `caBundle` and the served pair in step.
//!
//! A new CA goes into the Secret beside the old one and is published. Each replica switches once that
//! has settled. Later the old CA is pruned. So whatever a replica presents, the API server trusts.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Instant;

use super::client::FIELD_MANAGER;
use super::request::{ApiError, ask, ask_if_there};
use super::watch::Watch;
use crate::telemetry::readiness::Gate;
use crate::tls::rotation::{CertificateSecret, Schedule};
use crate::tls::{Pair, Tls};

/// A replica with no certificate at all has less to lose by switching early.
const FIRST_SETTLING_TIME: Duration = Duration::from_secs(1);

/// A Secret's namespace and name.
#[derive(Clone)]
pub struct SecretName {
    pub namespace: String,
    pub name: String,
}

pub struct CertificateKeeper {
    pub client: Client,
    pub secret: SecretName,
    pub webhook_configuration: String,
    pub schedule: Schedule,
    pub tls: Arc<Tls>,
    pub gate: Gate,
}

#[derive(Default)]
struct Progress {
    serving: Option<Pair>,
    published: Option<Published>,
}

/// The CA that signs, and since when this replica has seen the API server trust it.
struct Published {
    signing_key: String,
    since: Instant,
}

/// What the watches show. Any of the three objects may not exist.
struct Seen<'w> {
    secret: Option<&'w Secret>,
    mutating: Option<&'w Trust>,
    validating: Option<&'w Trust>,
}

/// The `caBundle` of each webhook in one configuration.
#[derive(Clone, PartialEq)]
struct Trust {
    resource_version: Option<String>,
    webhooks: Vec<WebhookTrust>,
}

#[derive(Clone, PartialEq)]
struct WebhookTrust {
    name: String,
    bundle: String,
}

impl Trust {
    fn of_mutating(configuration: MutatingWebhookConfiguration) -> Option<Self> {
        let webhooks = configuration.webhooks.into_iter().flatten();
        let webhooks = webhooks.map(|one| WebhookTrust { bundle: bundle_of(&one.client_config), name: one.name });
        Some(Self { resource_version: configuration.metadata.resource_version, webhooks: webhooks.collect() })
    }

    fn of_validating(configuration: ValidatingWebhookConfiguration) -> Option<Self> {
        let webhooks = configuration.webhooks.into_iter().flatten();
        let webhooks = webhooks.map(|one| WebhookTrust { bundle: bundle_of(&one.client_config), name: one.name });
        Some(Self { resource_version: configuration.metadata.resource_version, webhooks: webhooks.collect() })
    }

    fn differs_from(&self, bundle: &str) -> bool {
        self.webhooks.iter().any(|webhook| webhook.bundle != bundle)
    }
}

/// Empty if there is none.
pub fn bundle_of(webhook: &WebhookClientConfig) -> String {
    as_text(webhook.ca_bundle.as_ref())
}

pub fn stored_in(secret: Option<&Secret>) -> CertificateSecret {
    let data = secret.and_then(|secret| secret.data.as_ref());
    CertificateSecret::from_data(|key| as_text(data.and_then(|data| data.get(key))))
}

fn as_text(bytes: Option<&ByteString>) -> String {
    bytes.and_then(|bytes| str::from_utf8(&bytes.0).ok()).unwrap_or_default().to_owned()
}

impl CertificateKeeper {
    pub async fn run(self) {
        let name = &self.webhook_configuration;
        let mut secret = Watch::one(self.secrets(), &self.secret.name, Some);
        let mut mutating = Watch::one(Api::all(self.client.clone()), name, Trust::of_mutating);
        let mut validating = Watch::one(Api::all(self.client.clone()), name, Trust::of_validating);
        let mut progress = Progress::default();
        loop {
            tokio::select! {
                () = secret.changed() => {}
                () = mutating.changed() => {}
                () = validating.changed() => {}
                () = tokio::time::sleep(self.settling_time(&progress) / 4) => {}
            }
            if !secret.is_listed() || !mutating.is_listed() {
                continue;
            }
            let seen = Seen {
                secret: secret.objects().next(),
                mutating: mutating.objects().next(),
                validating: validating.objects().next(),
            };
            match self.step(seen, &mut progress).await {
                // Another replica was first, and the watch is about to show what it wrote.
                Err(error) if error.downcast_ref().is_some_and(ApiError::is_conflict) => {}
                Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot keep the certificate up to date"),
                Ok(()) => {}
            }
        }
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.secret.namespace)
    }

    fn settling_time(&self, progress: &Progress) -> Duration {
        if progress.serving.is_some() { self.schedule.settling_time().unsigned_abs() } else { FIRST_SETTLING_TIME }
    }

    /// Does the first thing that is due: renew, publish, or switch.
    async fn step(&self, seen: Seen<'_>, progress: &mut Progress) -> Result<()> {
        let Some(secret) = seen.secret else { return Ok(self.create_empty_secret().await?) };
        let stored = stored_in(Some(secret));
        let webhooks = seen.mutating.iter().flat_map(|trust| &trust.webhooks);
        let mut bundles: Vec<_> = webhooks.map(|webhook| webhook.bundle.as_str()).collect();
        bundles.dedup();
        if let Some((next, what)) = self.schedule.next(&stored, &bundles.concat(), Timestamp::now())? {
            let patch = json!({"metadata": {"resourceVersion": secret.resource_version()}, "stringData": next.data()});
            ask(self.secrets().patch(&self.secret.name, &PatchParams::default(), &Patch::Merge(patch))).await?;
            tracing::info!("{what}");
            return Ok(());
        }

        let bundle = stored.bundle();
        if let Some(trust) = seen.mutating.filter(|trust| trust.differs_from(bundle)) {
            return Ok(self.publish::<MutatingWebhookConfiguration>(bundle, secret, trust).await?);
        }
        if let Some(trust) = seen.validating.filter(|trust| trust.differs_from(bundle)) {
            return Ok(self.publish::<ValidatingWebhookConfiguration>(bundle, secret, trust).await?);
        }
        self.switch_once_settled(stored, progress)
    }

    /// Only an update can be made conditional, so the keys follow in one. RBAC's `resourceNames` allows no POST.
    async fn create_empty_secret(&self) -> Result<(), ApiError> {
        let name = &self.secret.name;
        let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
        let empty = Patch::Apply(Secret { metadata, ..Secret::default() });
        ask(self.secrets().patch(name, &PatchParams::apply(FIELD_MANAGER), &empty)).await.map(drop)
    }

    async fn publish<K>(&self, bundle: &str, source: &Secret, trust: &Trust) -> Result<(), ApiError>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        // A replica whose watch lags must not take a newer CA out again.
        let latest = ask_if_there(self.secrets().get(&self.secret.name)).await?;
        if latest.and_then(|latest| latest.metadata.resource_version) != source.resource_version() {
            return Ok(());
        }
        // Only `caBundle` is touched: hosted clusters make their own changes to the rest.
        let client_config = json!({"caBundle": ByteString(bundle.into())});
        let webhooks =
            trust.webhooks.iter().map(|webhook| json!({"name": webhook.name, "clientConfig": client_config}));
        let patch = Patch::Strategic(json!({
            "metadata": {"resourceVersion": trust.resource_version},
            "webhooks": webhooks.collect::<Vec<_>>(),
        }));
        let configurations = Api::<K>::all(self.client.clone());
        ask(configurations.patch(&self.webhook_configuration, &PatchParams::default(), &patch)).await?;
        tracing::info!(resource = %K::plural(&()), "published the CA bundle");
        Ok(())
    }

    fn switch_once_settled(&self, stored: CertificateSecret, progress: &mut Progress) -> Result<()> {
        let settling_time = self.settling_time(progress);
        let signing_key = stored.authority.key.clone();
        progress.published.take_if(|published| published.signing_key != signing_key);
        let published = progress.published.get_or_insert(Published { signing_key, since: Instant::now() });
        if progress.serving.as_ref() == Some(&stored.serving) {
            return Ok(());
        }
        // A Secret from a backup knows nothing of the CA in use, so there is nothing to gain by waiting.
        let is_stranded = |pair| !self.schedule.is_trusted(pair, stored.bundle(), Timestamp::now());
        if published.since.elapsed() >= settling_time || progress.serving.as_ref().is_some_and(is_stranded) {
            self.tls.present(&stored.serving)?;
            progress.serving = Some(stored.serving);
            self.gate.open();
        }
        Ok(())
    }
}
