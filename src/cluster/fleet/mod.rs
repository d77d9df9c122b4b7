//! A Karmada hub's members, each reached through the hub's cluster proxy with the caller's own rights.

mod affinity;
mod binding;
mod overrides;
mod works;

use std::collections::HashSet;

use anyhow::{Result, ensure};
use axum::http::{self, Uri};
use kube::client::Body;
use kube::{Api, Client, Config, CustomResource, Resource, ResourceExt};
use serde::{Deserialize, Serialize};

pub use self::affinity::Affinity;
pub use self::binding::{Binding, binding_name};
pub use self::overrides::OverridePolicies;
pub use self::works::{Delivery, Works, member_of};
use super::client;
use super::kinds::Kinds;
use super::request::{self, ApiError};

pub struct Fleet {
    pub hub: Client,
    /// In order of name, in push and in pull mode alike.
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub client: Client,
    /// What to give kubectl as `--server`, beside the hub's kubeconfig.
    pub url: String,
    cluster: Cluster,
}

impl Fleet {
    /// No member is asked anything yet.
    pub async fn of_hub(mut config: Config) -> Result<Self> {
        // The proxy answers 503 for a member that is down, which kube would go on trying.
        config.default_retry = false;
        let hub_url = config.cluster_url.to_string();
        let hub = client::connect(config)?;
        ensure!(is_hub(&hub).await?, "--fleet needs the kubeconfig of a Karmada hub, and {hub_url} is none");

        let clusters = request::list(Api::<Cluster>::all(hub.clone())).await?;
        let member = |cluster: Cluster| {
            let name = cluster.name_any();
            let path = format!("{}/{name}/proxy", Cluster::url_path(&(), None));
            Member { name, url: format!("{}{path}", hub_url.trim_end_matches('/')), client: below(&hub, path), cluster }
        };
        let mut members: Vec<_> = clusters.into_iter().map(member).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { hub, members })
    }

    /// The members that Karmada has chosen for a cluster-scoped object, or `None` if it does not propagate it.
    pub async fn placement_of(&self, kind: &str, name: &str) -> Result<Option<HashSet<String>>, ApiError> {
        let binding = Binding::of(&self.hub, kind, "", name).await?;
        Ok(binding.map(|binding| binding.members().into_keys().map(str::to_owned).collect()))
    }
}

impl Member {
    /// What to do about a request to this member that failed.
    pub fn advice(&self, error: &ApiError) -> String {
        if !error.is_forbidden() {
            return format!("See what the hub knows of it: kubectl describe clusters.cluster.karmada.io {}", self.name);
        }
        let Some(subject) = subject_to_bind(&error.to_string()) else {
            return "You need clusters/proxy on the hub, and your own rights in the member.".into();
        };
        let binding = subject.trim_start_matches('-').replace(['=', '/'], "-");
        format!(
            "Karmada's proxy acts only for those whom a ClusterRoleBinding on the hub names. An administrator can add you:\n\
             kubectl create clusterrole cluster-proxy-reader --verb get --resource clusters.cluster.karmada.io/proxy\n\
             kubectl create clusterrolebinding cluster-proxy-{binding} --clusterrole cluster-proxy-reader {subject}"
        )
    }
}

/// kubectl's flag for whom the proxy may not impersonate. That is so even for an administrator whom only a group names.
fn subject_to_bind(refusal: &str) -> Option<String> {
    let (resource, rest) = refusal.split_once(" \"")?;
    let (name, cause) = rest.split_once('"')?;
    // The member wrote this text, and it goes into a command.
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || ":@._-/+".contains(c));
    let flag = match resource {
        "users" => "--user",
        "groups" => "--group",
        _ => return None,
    };
    (is_plain && cause.contains("cannot impersonate")).then(|| format!("{flag}={name}"))
}

pub async fn is_hub(client: &Client) -> Result<bool, ApiError> {
    Ok(Kinds::new(client).find(&Cluster::api_version(&()), &Cluster::kind(&())).await?.is_some())
}

/// A client whose paths all start with `prefix`. It shares the hub's, so a login plugin runs once for the whole fleet.
fn below(hub: &Client, prefix: String) -> Client {
    let (hub, namespace) = (hub.clone(), hub.default_namespace().to_owned());
    let forward = tower::service_fn(move |mut request: http::Request<Body>| {
        let hub = hub.clone();
        let uri = format!("{prefix}{}", request.uri()).parse::<Uri>();
        async move {
            *request.uri_mut() = uri.map_err(|error| kube::Error::HttpError(error.into()))?;
            hub.send(request).await
        }
    });
    Client::new(forward, namespace)
}

// As much of Karmada's resources as is read here.

#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize)]
#[kube(group = "cluster.karmada.io", version = "v1alpha1", kind = "Cluster", schema = "disabled")]
#[serde(default)]
pub struct ClusterSpec {
    provider: String,
    region: String,
    zones: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_impersonation_gives_the_subject_to_bind_if_its_name_is_plain() {
        let proxy = "system:serviceaccount:karmada-cluster:karmada-impersonator";
        let subject =
            |who: &str, verb: &str| subject_to_bind(&format!(r#"{who} is forbidden: User "{proxy}" cannot {verb}"#));
        assert_eq!(subject(r#"users "ada@example.com""#, "impersonate").unwrap(), "--user=ada@example.com");
        assert_eq!(subject(r#"groups "oidc:sre""#, "impersonate").unwrap(), "--group=oidc:sre");
        assert_eq!(subject(r#"users "a; b""#, "impersonate"), None);
        assert_eq!(subject(r#"secrets "tls""#, "get"), None);
    }
}
