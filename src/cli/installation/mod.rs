//! The webhook as it is installed in a cluster: its registration, its Service, its pods' flags and its policies.
//!
//! Commands read these, so that what they say is what the running webhook does.

mod flags;
mod rules;
mod setup;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use k8s_openapi::api::admissionregistration::v1::ServiceReference;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Container, PodSpec, Service, Volume};
use kube::{Api, Client};

pub use self::rules::Rules;
pub use self::setup::Setup;
use super::serve::Serve;
use crate::cluster::certificates::SecretName;
use crate::cluster::coverage::Registered;
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::policies::StoredPolicy;
use crate::cluster::registration::Registration;
use crate::cluster::request::{self, ApiError, ask_if_there};
use crate::files::documents::Source;
use crate::policy;
use crate::retain::rule::policy::Policy;

/// Which installation a command is about.
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct InstallationOptions {
    /// The name of the MutatingWebhookConfiguration
    #[arg(long, value_name = "NAME", default_value = "kube-retain")]
    pub webhook_config: String,
}

pub struct Installation {
    pub client: Client,
    pub registration: Arc<Registration>,
    /// `None` for a webhook that is registered by URL.
    pub service: Option<ServiceReference>,
    pub service_exists: bool,
    /// That of the Deployment behind the Service.
    pod: Option<PodSpec>,
    /// `None` if there is no such Deployment, or if its flags are not this version's.
    pub flags: Option<Serve>,
}

impl Installation {
    /// Follows the registration to the Service and its Deployment. `None` if nothing is registered by that name.
    pub async fn find(client: &Client, options: &InstallationOptions) -> Result<Option<Self>, ApiError> {
        let Some(registration) = Registration::find(client, &options.webhook_config).await? else { return Ok(None) };
        Self::behind(client, Arc::new(registration)).await.map(Some)
    }

    async fn behind(client: &Client, registration: Arc<Registration>) -> Result<Self, ApiError> {
        let mut installation = Self {
            client: client.clone(),
            service: registration.retaining().and_then(|webhook| webhook.client_config.service.clone()),
            registration,
            service_exists: false,
            pod: None,
            flags: None,
        };
        if let Some(ServiceReference { namespace, name, .. }) = &installation.service
            && let Some(service) = ask_if_there(Api::<Service>::namespaced(client.clone(), namespace).get(name)).await?
        {
            installation.pod = pod_behind(service, Api::namespaced(client.clone(), namespace)).await?;
            installation.service_exists = true;
            installation.flags = installation.container().and_then(flags::of);
        }
        Ok(installation)
    }

    pub fn registered(&self) -> Registered {
        Registered::As(self.registration.clone())
    }

    /// The kinds that the webhook is sent.
    pub async fn kinds(&self) -> Result<Vec<Kind>, ApiError> {
        self.registration.kinds(&mut Kinds::new(&self.client)).await
    }

    pub async fn stored_policies(&self) -> Result<Vec<StoredPolicy>, ApiError> {
        request::list(Api::all(self.client.clone())).await
    }

    /// The policies that were given as chart values. An error that is no `ApiError` is a fault in one of them.
    pub async fn chart_policies(&self) -> Result<Vec<Arc<Policy>>> {
        let mounted = self.volume("policies").and_then(|volume| volume.config_map.as_ref());
        let (Some(mounted), Some(namespace)) = (mounted, self.namespace()) else { return Ok(Vec::new()) };
        let config_maps = Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
        let files = ask_if_there(config_maps.get(&mounted.name)).await?.and_then(|config_map| config_map.data);
        let sources = files.into_iter().flatten().map(|(name, text)| Source { name, text });
        policy::files::load(Source::documents_of(sources)?)
    }

    /// No replica starts with a faulty one among them, so then none counts.
    async fn sound_chart_policies(&self) -> Result<Vec<Arc<Policy>>, ApiError> {
        match self.chart_policies().await.map_err(anyhow::Error::downcast::<ApiError>) {
            Ok(policies) => Ok(policies),
            Err(Ok(unread)) => Err(unread),
            Err(Err(_faulty)) => Ok(Vec::new()),
        }
    }

    /// Those from the cluster and from the chart.
    pub async fn policies(&self) -> Result<Vec<Arc<Policy>>, ApiError> {
        let mut policies: Vec<_> = self.stored_policies().await?.iter().filter_map(StoredPolicy::compile).collect();
        policies.extend(self.sound_chart_policies().await?);
        Ok(policies)
    }

    /// The release's own namespace.
    pub fn namespace(&self) -> Option<&str> {
        self.service.as_ref().map(|service| service.namespace.as_str())
    }

    pub fn image(&self) -> Option<&str> {
        self.container()?.image.as_deref()
    }

    /// The Secret whose certificate the pods mount, if they do not make their own.
    pub fn mounted_certificate(&self) -> Option<SecretName> {
        let name = self.volume("tls")?.secret.as_ref()?.secret_name.clone()?;
        Some(SecretName { namespace: self.namespace()?.to_owned(), name })
    }

    /// The user name of the pods' ServiceAccount.
    pub fn account(&self) -> Option<String> {
        Some(format!(
            "system:serviceaccount:{}:{}",
            self.namespace()?,
            self.pod.as_ref()?.service_account_name.as_ref()?
        ))
    }

    fn container(&self) -> Option<&Container> {
        self.pod.as_ref()?.containers.first()
    }

    fn volume(&self, name: &str) -> Option<&Volume> {
        self.pod.as_ref()?.volumes.iter().flatten().find(|volume| volume.name == name)
    }
}

async fn pod_behind(service: Service, deployments: Api<Deployment>) -> Result<Option<PodSpec>, ApiError> {
    // The chart's Deployment has its Service's name. Everyone may read that one, but not list the namespace's others.
    let namesake = ask_if_there(deployments.get(&service.metadata.name.unwrap_or_default())).await?;
    let Some(selector) = service.spec.and_then(|spec| spec.selector) else { return Ok(None) };
    let is_selected =
        |labels: &BTreeMap<String, String>| selector.iter().all(|(key, value)| labels.get(key) == Some(value));
    let candidates = match namesake {
        Some(deployment) => vec![deployment],
        None => request::list(deployments).await?,
    };
    for deployment in candidates {
        let Some(template) = deployment.spec.map(|spec| spec.template) else { continue };
        if template.metadata.and_then(|metadata| metadata.labels).is_some_and(|labels| is_selected(&labels)) {
            return Ok(template.spec);
        }
    }
    Ok(None)
}
