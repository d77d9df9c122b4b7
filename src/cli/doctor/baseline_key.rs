//! Secrets whose baselines the replicas cannot read, as after a restore into a cluster with another key.

use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, ResourceExt};

use super::findings::{Findings, note, ok};
use crate::cli::installation::Installation;
use crate::cli::terminal::counted;
use crate::cluster::{baseline_key, request};
use crate::retain::baseline::text::key_id_in;
use crate::retain::write::marks::BASELINE;

pub async fn check(installation: &Installation, namespace: Option<&str>) -> Findings {
    let name = installation.flags.as_ref().and_then(|flags| flags.baseline_key_secret.as_ref());
    let is_sent_secrets = installation.kinds().await?.iter().any(|kind| kind.resource.kind == "Secret");
    let Some(name) = name.filter(|_| is_sent_secrets) else { return Ok(Vec::new()) };
    let client = installation.client.clone();
    let in_use = baseline_key::read(client.clone(), name).await?.map(|key| key.id());

    let secrets = match namespace {
        Some(namespace) => Api::<PartialObjectMeta<Secret>>::namespaced(client, namespace),
        None => Api::all(client),
    };
    let unreadable = request::each(secrets, ListParams::default()).try_filter_map(async |secret| {
        let key = secret.annotations().get(BASELINE).and_then(|text| key_id_in(text));
        let name = || format!("Secret {}/{}", secret.namespace().unwrap_or_default(), secret.name_any());
        Ok((key.is_some() && key != in_use).then(name))
    });
    let mut lines: Vec<_> = unreadable.try_collect().await?;
    if lines.is_empty() {
        return Ok(vec![ok("every Secret's baseline was made with the key in use")]);
    }
    let what = format!("the baselines of {} were made with another key", counted(lines.len(), "Secret"));
    lines.push(format!(
        "They count as none, so a change from the hub may be held back. Restore the Secret {}/{} from the same backup.",
        name.namespace, name.name
    ));
    Ok(vec![note(what, lines.join("\n"))])
}
