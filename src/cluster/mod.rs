//! All that talks to the API server. No review ever waits for any of it.

pub mod autoscalers;
pub mod certificates;
pub mod coverage;
pub mod events;
mod mirror;
pub mod policies;
pub mod status;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::http::{self, HeaderMap, Method};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::Value;

use crate::untyped::{items, text};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const POD_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const FIELD_MANAGER: &str = "kube-retain";
const PAGE_SIZE: usize = 500;

/// A kind that the API server serves.
#[derive(Clone, Copy)]
pub struct Resource<'r> {
    pub api_version: &'r str,
    pub plural: &'r str,
}

pub const AUTOSCALERS: Resource = Resource { api_version: "autoscaling/v2", plural: "horizontalpodautoscalers" };
pub const POLICIES: Resource = Resource { api_version: "kube-retain.dev/v1alpha1", plural: "retentionpolicies" };
pub const SECRETS: Resource = Resource { api_version: "v1", plural: "secrets" };
pub const MUTATING: Resource =
    Resource { api_version: "admissionregistration.k8s.io/v1", plural: "mutatingwebhookconfigurations" };
pub const VALIDATING: Resource = Resource { plural: "validatingwebhookconfigurations", ..MUTATING };

impl Resource<'_> {
    /// The URL path of all objects; of those in one namespace unless it is empty.
    pub fn all(self, namespace: &str) -> String {
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
        format!("{}{scope}/{}", group_version_path(self.api_version), self.plural)
    }

    pub fn one(self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.all(namespace), escape(name))
    }
}

fn group_version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// Makes text safe as one part of a URL.
pub fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// An answer of the API server's that is no success.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    pub code: u16,
    message: String,
}

impl Refused {
    pub fn has_code(error: &anyhow::Error, code: u16) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refused| refused.code == code)
    }
}

pub enum Request<'b> {
    Get,
    Create(&'b Value),
    MergePatch(&'b Value),
    StrategicPatch(&'b Value),
    Apply(&'b Value),
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
}

impl Cluster {
    /// The cluster of the given file or of this pod, and never by accident the one in `~/.kube/config`.
    pub async fn for_server(kubeconfig: Option<&Path>) -> Result<Option<Self>> {
        let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && Path::new(POD_TOKEN).exists();
        match kubeconfig {
            Some(_) => Self::new(Self::user_config(kubeconfig, None).await?).map(Some),
            None if is_in_pod => Self::new(Config::incluster()?).map(Some),
            None => Ok(None),
        }
    }

    /// The cluster that kubectl would use.
    pub async fn user_config(kubeconfig: Option<&Path>, context: Option<String>) -> Result<Config> {
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let name = kubeconfig.map_or("the kubeconfig".into(), Path::to_string_lossy);
        let file = file.map_err(|error| anyhow!("cannot read {name}: {}", anyhow!(error).root_cause()))?;
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(file, &options).await.context("cannot use the kubeconfig")
    }

    pub fn new(mut config: Config) -> Result<Self> {
        config.connect_timeout = Some(Duration::from_secs(5));
        let agent = concat!("kube-retain/", env!("CARGO_PKG_VERSION"));
        config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(agent)));
        Ok(Self { client: Client::try_from(config)? })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn send(&self, path: &str, request: Request<'_>) -> Result<(Value, HeaderMap)> {
        let (method, content_type, body) = match request {
            Request::Get => (Method::GET, "application/json", None),
            Request::Create(body) => (Method::POST, "application/json", Some(body)),
            Request::MergePatch(body) => (Method::PATCH, "application/merge-patch+json", Some(body)),
            Request::StrategicPatch(body) => (Method::PATCH, "application/strategic-merge-patch+json", Some(body)),
            Request::Apply(body) => (Method::PATCH, "application/apply-patch+yaml", Some(body)),
        };
        let body = body.map(serde_json::to_vec).transpose()?.unwrap_or_default();
        let request =
            http::Request::builder().method(method).uri(path).header(http::header::CONTENT_TYPE, content_type);
        let exchange = async {
            let (head, body) = self.client.send(request.body(body.into())?).await?.into_parts();
            anyhow::Ok((head, body.collect_bytes().await?))
        };
        let answer =
            tokio::time::timeout(REQUEST_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(anyhow!("timed out")));
        let (head, body) = answer.map_err(|error| anyhow!("cannot reach the API server: {}", error.root_cause()))?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        if head.status.is_success() {
            return Ok((body, head.headers));
        }
        let message = Some(text(&body, "/message")).filter(|message| !message.is_empty());
        Err(Refused {
            code: head.status.as_u16(),
            message: message.map_or_else(|| head.status.to_string(), str::to_owned),
        }
        .into())
    }

    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        match self.send(path, Request::Get).await {
            Err(error) if Refused::has_code(&error, 404) => Ok(None),
            answer => answer.map(|(body, _)| Some(body)),
        }
    }

    /// None if the kind is not served. `selector` may be empty.
    pub async fn list(&self, resource: Resource<'_>, namespace: &str, selector: &str) -> Result<Vec<Value>> {
        let path = format!("{}?limit={PAGE_SIZE}&labelSelector={}", resource.all(namespace), escape(selector));
        let (mut all, mut next) = (Vec::new(), String::new());
        while let Some(page) = self.get(&format!("{path}&continue={}", escape(&next))).await? {
            // The items of a built-in kind's list do not say what they are.
            let kind = text(&page, "/kind").trim_end_matches("List");
            let types =
                [("apiVersion", resource.api_version), ("kind", kind)].map(|(key, text)| (key.to_owned(), text.into()));
            let objects = items(&page, "/items").iter().filter_map(Value::as_object);
            all.extend(objects.map(|object| Value::Object(object.clone().into_iter().chain(types.clone()).collect())));
            next = text(&page, "/metadata/continue").to_owned();
            if next.is_empty() {
                break;
            }
        }
        Ok(all)
    }
}
