//! The certificate that the server presents, and the ways to come by one.

pub mod files;
mod issue;
mod key_store;
pub mod pem;
pub mod rotation;

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;

pub use self::key_store::KeyStore;
pub use self::pem::Pair;
use crate::telemetry::metrics::Metrics;

/// The TLS configuration for new connections. A change that does not work leaves it as it was.
pub struct Tls {
    state: Mutex<State>,
    metrics: Arc<Metrics>,
    /// Follows the TLS key, where the baselines have no key of their own.
    baseline_key: Option<Arc<KeyStore>>,
}

#[derive(Clone, Default)]
struct State {
    pair: Option<Pair>,
    client_ca: Option<String>,
    config: Option<Arc<ServerConfig>>,
}

impl Tls {
    pub fn new(metrics: Arc<Metrics>, baseline_key: Option<Arc<KeyStore>>) -> Self {
        Self { state: Mutex::default(), metrics, baseline_key }
    }

    pub fn config(&self) -> Option<Arc<ServerConfig>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).config.clone()
    }

    pub fn present(&self, pair: &Pair) -> Result<()> {
        let expiry = pem::validity(&pair.leaf()?)?.end;
        self.update(|state| state.pair = Some(pair.clone()))?;
        if let Some(store) = &self.baseline_key {
            store.set(pair.private_key()?.secret_der());
        }
        self.metrics.set_certificate_expiry(expiry);
        tracing::info!(expires = %expiry, "serving a new certificate");
        Ok(())
    }

    pub fn require_clients_of(&self, ca: &str) -> Result<()> {
        pem::roots(ca)?;
        self.update(|state| state.client_ca = Some(ca.to_owned()))
    }

    fn update(&self, change: impl FnOnce(&mut State)) -> Result<()> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut next = state.clone();
        change(&mut next);
        next.config = next.pair.as_ref().map(|pair| server_config(pair, next.client_ca.as_deref())).transpose()?;
        *state = next;
        Ok(())
    }
}

fn server_config(pair: &Pair, client_ca: Option<&str>) -> Result<Arc<ServerConfig>> {
    let clients = match client_ca {
        Some(ca) => WebPkiClientVerifier::builder_with_provider(pem::roots(ca)?, pem::provider()).build()?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(pem::provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(pem::certificates(&pair.certificate)?, pair.private_key()?)
        .context("the key is not the certificate's, or is of an unsupported type")?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
