//! Whether the API server can trust the certificate that the replicas serve.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::ServiceReference;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::findings::{Findings, failure, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::certificates::{bundle_of, stored_in};
use crate::cluster::request::ask_if_there;
use crate::tls::pem;

/// `kubectl` is how a command that reaches this cluster starts.
pub async fn check(installation: &Installation, kubectl: &str) -> Findings {
    let self_managed = installation.flags.as_ref().and_then(|flags| flags.certificates.cert_secret.clone());
    let secret = self_managed.clone().or_else(|| installation.mounted_certificate());
    let (Some(secret), Some(ServiceReference { namespace, name: service, .. })) = (secret, &installation.service)
    else {
        return Ok(vec![note("not checked: the Secret that holds it was not found from the Deployment", "")]);
    };
    let remedy = match self_managed {
        Some(_) => format!(
            "The pods repair this themselves. See why they do not: {kubectl} -n {namespace} logs service/{service}"
        ),
        None => "Check the issuer and cert-manager's CA injector, or the chart value certificates.caBundle.".to_owned(),
    };

    let secrets = Api::<Secret>::namespaced(installation.client.clone(), &secret.namespace);
    let chain = stored_in(ask_if_there(secrets.get(&secret.name)).await?.as_ref()).serving.certificate;
    let Some(leaf) = pem::certificates(&chain).unwrap_or_default().into_iter().next() else {
        return Ok(vec![failure(
            format!("the Secret {}/{} holds no certificate", secret.namespace, secret.name),
            remedy,
        )]);
    };
    for webhook in &installation.registration.webhooks {
        let name = &webhook.name;
        let bundle = bundle_of(&webhook.client_config);
        if bundle.is_empty() {
            return Ok(vec![failure(format!("the webhook {name} has no caBundle"), remedy)]);
        }
        if let Err(error) = pem::verify(&chain, &bundle, &format!("{service}.{namespace}.svc"), Timestamp::now()) {
            return Ok(vec![failure(format!("it does not verify against the caBundle of {name}: {error}"), remedy)]);
        }
    }
    Ok(vec![ok(format!("it matches the caBundle and expires at {}", pem::validity(&leaf)?.end))])
}
