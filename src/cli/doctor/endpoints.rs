//! How many replicas are ready behind the Service.

use futures_util::TryStreamExt;
use k8s_openapi::api::admissionregistration::v1::ServiceReference;
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};
use kube::Api;
use kube::api::ListParams;

use super::findings::{Findings, failure, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::request;

/// `kubectl` is how a command that reaches this cluster starts.
pub async fn check(installation: &Installation, kubectl: &str) -> Findings {
    let Some(ServiceReference { namespace, name, .. }) = &installation.service else {
        return Ok(vec![note("not checked: the webhook is registered by URL", "")]);
    };
    if !installation.service_exists {
        return Ok(vec![failure(format!("there is no Service {namespace}/{name}"), "Run helm upgrade to restore it.")]);
    }
    let of_service = ListParams::default().labels(&format!("kubernetes.io/service-name={name}"));
    let slices = request::each(Api::namespaced(installation.client.clone(), namespace), of_service);
    let slices: Vec<EndpointSlice> = slices.try_collect().await?;

    // A dual-stack Service lists each pod once for each family.
    let ready_in = |family: &str| {
        let of_family = slices.iter().filter(|slice| slice.address_type == family);
        of_family.flat_map(|slice| &slice.endpoints).filter(|endpoint| is_ready(endpoint)).count()
    };
    let look = format!("Look at the pods and their logs: {kubectl} -n {namespace} describe pods");
    Ok(vec![match ready_in("IPv4").max(ready_in("IPv6")) {
        0 => failure(format!("no pod is ready behind the Service {namespace}/{name}"), look),
        1 => note("only one pod is ready, so its restart holds up syncers", look),
        count => ok(format!("{count} pods are ready")),
    }])
}

/// Kubernetes takes an endpoint that does not say to be ready.
fn is_ready(endpoint: &Endpoint) -> bool {
    endpoint.conditions.as_ref().and_then(|conditions| conditions.ready) != Some(false)
}
