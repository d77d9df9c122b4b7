//! The key for Secrets' baselines, which the replicas share in a Secret. The first to find it empty fills it in.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::certificates::SecretName;
use super::client::FIELD_MANAGER;
use super::request::{ApiError, ask, ask_if_there};
use super::watch::Watch;
use crate::object::digest::BaselineKey;
use crate::telemetry::readiness::Gate;
use crate::tls::KeyStore;

const DATA_KEY: &str = "key";
const RETRY: Duration = Duration::from_secs(2);

pub async fn follow(client: Client, name: SecretName, store: Arc<KeyStore>, gate: Gate) {
    let secrets = Api::<Secret>::namespaced(client, &name.namespace);
    let mut watch = Watch::one(secrets.clone(), &name.name, Some);
    // If the Secret is deleted or emptied, the key in use goes back in, so that no baseline is lost.
    let mut in_use = None;
    loop {
        tokio::select! {
            () = watch.changed() => {}
            () = tokio::time::sleep(RETRY) => {}
        }
        let secret = watch.objects().next();
        match secret.and_then(key_in) {
            Some(key) => {
                store.set(&key.0);
                in_use = Some(key.clone());
                gate.open();
            }
            None if watch.is_listed() => match fill_in(&secrets, &name.name, secret, in_use.clone()).await {
                Err(error) if !error.downcast_ref().is_some_and(ApiError::is_conflict) => {
                    tracing::warn!(error = format!("{error:#}"), "cannot store the baseline key");
                }
                _ => {}
            },
            None => {}
        }
    }
}

pub async fn read(client: Client, name: &SecretName) -> Result<Option<BaselineKey>, ApiError> {
    let secret = ask_if_there(Api::<Secret>::namespaced(client, &name.namespace).get(&name.name)).await?;
    Ok(secret.as_ref().and_then(key_in).map(|key| BaselineKey::derive(&key.0)))
}

fn key_in(secret: &Secret) -> Option<&ByteString> {
    secret.data.as_ref()?.get(DATA_KEY).filter(|key| !key.0.is_empty())
}

/// Only an update can be made conditional, so a missing Secret is created empty first.
async fn fill_in(secrets: &Api<Secret>, name: &str, secret: Option<&Secret>, in_use: Option<ByteString>) -> Result<()> {
    let Some(secret) = secret else {
        let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
        ask(secrets.patch(
            name,
            &PatchParams::apply(FIELD_MANAGER),
            &Patch::Apply(Secret { metadata, ..Secret::default() }),
        ))
        .await?;
        return Ok(());
    };
    let mut fresh = vec![0; 32];
    aws_lc_rs::rand::fill(&mut fresh).map_err(|_| anyhow!("the system gives no random bytes"))?;
    let data = json!({DATA_KEY: in_use.unwrap_or(ByteString(fresh))});
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": secret.resource_version()}, "data": data}));
    ask(secrets.patch(name, &PatchParams::default(), &patch)).await?;
    Ok(())
}
