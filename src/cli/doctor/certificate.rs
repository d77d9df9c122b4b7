//! Whether the API server can trust the certificate that the replicas serve.

use anyhow::Result;
use jiff::Timestamp;

use super::{Finding, Installation, failure, note};
use crate::cluster::SECRETS;
use crate::cluster::certificates::decoded;
use crate::tls::pem;

pub async fn check(installation: &Installation) -> Result<Vec<Finding>> {
    let Installation { namespace, service, .. } = installation;
    let own = installation.flags.as_ref().and_then(|flags| flags.certificates.cert_secret.clone());
    let remedy = match own {
        Some(_) => format!(
            "The replicas repair this themselves. See why they do not: kubectl -n {namespace} logs service/{service}"
        ),
        None => "Check the issuer and cert-manager's CA injector, or the chart value certificates.caBundle.".to_owned(),
    };
    let mounted = || Some((namespace.clone(), installation.volume("tls", "/secret/secretName")?.to_owned()));
    let Some((secret_namespace, name)) = own.or_else(mounted) else {
        return Ok(vec![note("not checked: the Secret that holds it was not found from the Deployment", "")]);
    };
    let secret = installation.cluster.get(&SECRETS.one(&secret_namespace, &name)).await?.unwrap_or_default();
    let (chain, bundle) =
        (decoded(&secret, "/data/tls.crt"), decoded(&installation.configuration, "/webhooks/0/clientConfig/caBundle"));
    let Some(leaf) = pem::certificates(&chain).unwrap_or_default().into_iter().next() else {
        return Ok(vec![failure(format!("the Secret {secret_namespace}/{name} holds no certificate"), remedy)]);
    };
    if bundle.is_empty() {
        return Ok(vec![failure("the webhook configuration has no caBundle", remedy)]);
    }
    Ok(vec![match pem::verify(&chain, &bundle, &format!("{service}.{namespace}.svc"), Timestamp::now()) {
        Ok(()) => Finding::Ok(format!("it matches the caBundle and expires at {}", pem::validity(&leaf)?.end)),
        Err(error) => failure(format!("it does not verify against the caBundle: {error}"), remedy),
    }])
}
