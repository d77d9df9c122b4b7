//! Looks kinds up with one request for each group and version that is asked about. It never walks API discovery.

use std::time::Duration;

use futures_util::{Stream, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource};
use kube::api::{ApiResource, DynamicObject, GetParams, ListParams, PostParams};
use kube::core::{DynamicResourceScope, GroupVersion, Request};
use kube::{Api, Client, Resource};
use serde_json::json;

use super::discovery_cache::DiscoveryCache;
use super::request::{self, ApiError, ask, ask_if_there, get_text, send};
use crate::object::Object;

/// A kind that the API server serves, in one version.
#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    pub resource: ApiResource,
    pub is_namespaced: bool,
    /// It is false only for a kind that a hold has outlived.
    pub is_served: bool,
    short_names: Vec<String>,
}

impl Kind {
    fn new(group_version: &GroupVersion, served: APIResource) -> Self {
        let kind = group_version.clone().with_kind(&served.kind);
        Self {
            resource: ApiResource::from_gvk_with_plural(&kind, &served.name),
            is_namespaced: served.namespaced,
            is_served: true,
            short_names: served.short_names.unwrap_or_default(),
        }
    }

    /// A kind whose CRD is gone. Its plural is a guess.
    pub fn gone(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersion::gv(group, version).with_kind(kind));
        Self { resource, is_namespaced: true, is_served: false, short_names: Vec::new() }
    }

    /// The objects in one namespace or in all, as `DynamicObject` or as its `PartialObjectMeta`.
    pub fn api<K>(&self, client: &Client, namespace: Option<&str>) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
    {
        match namespace {
            Some(namespace) if self.is_namespaced => Api::namespaced_with(client.clone(), namespace, &self.resource),
            _ => Api::all_with(client.clone(), &self.resource),
        }
    }

    /// One object's path on the API server.
    pub fn path_of(&self, client: &Client, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.api::<DynamicObject>(client, Some(namespace)).resource_url())
    }

    fn request(&self, client: &Client, namespace: Option<&str>) -> Request {
        Request::new(self.api::<DynamicObject>(client, namespace).resource_url())
    }

    /// One object as JSON, if it is there. Objects travel as text, since a `DynamicObject` ends at 128 levels.
    pub async fn get_json(&self, client: &Client, namespace: &str, name: &str) -> Result<Option<String>, ApiError> {
        ask_if_there(send(client, self.request(client, Some(namespace)).get(name, &GetParams::default()))).await
    }

    /// The objects as JSON, each with the `apiVersion` and `kind` that the items of a built-in kind's list lack.
    pub fn each_json<'c>(
        &self,
        client: &'c Client,
        namespace: Option<&str>,
        params: ListParams,
    ) -> impl Stream<Item = Result<String, ApiError>> + use<'c> {
        let ApiResource { api_version, kind, .. } = &self.resource;
        let start = format!(r#"{{"apiVersion":{},"kind":{},"#, json!(api_version), json!(kind));
        let texts = request::each_as_text(client, self.request(client, namespace).url_path, params);
        texts.map_ok(move |text| text.get().replacen('{', &start, 1))
    }

    /// Replaces the stored object.
    pub async fn put(&self, client: &Client, object: &Object<'_>, params: &PostParams) -> Result<(), ApiError> {
        let request = self.request(client, Some(object.metadata("namespace")));
        ask(send(client, request.replace(object.metadata("name"), params, object.whole().to_string().into())))
            .await
            .map(drop)
    }

    /// As in `there is no Deployment web in the namespace shop`.
    pub fn no_such(&self, namespace: &str, name: &str) -> String {
        let place = if self.is_namespaced { format!(" in the namespace {namespace}") } else { String::new() };
        format!("there is no {} {name}{place}", self.resource.kind)
    }

    /// As in `Deployment default/web`.
    pub fn describe(&self, object: &impl Resource) -> String {
        let name = object.meta().name.as_deref().unwrap_or_default();
        match &object.meta().namespace {
            Some(namespace) => format!("{} {namespace}/{name}", self.resource.kind),
            None => format!("{} {name}", self.resource.kind),
        }
    }

    /// Whether kubectl would take `word` for this kind, as it takes `Deployment`, `deployments` and `deploy`.
    pub fn is_called(&self, word: &str) -> bool {
        let mut names = [&self.resource.kind, &self.resource.plural].into_iter().chain(&self.short_names);
        names.any(|name| name.eq_ignore_ascii_case(word))
    }
}

pub struct Kinds {
    client: Client,
    by_api_version: DiscoveryCache<Kind>,
    api_versions_by_group: DiscoveryCache<String>,
}

impl Kinds {
    /// For a command, which asks each question once.
    pub fn new(client: &Client) -> Self {
        Self::with_max_age(client, None)
    }

    /// For a replica, under which CRDs come, change their versions and go.
    pub fn refreshed_after(client: &Client, max_age: Duration) -> Self {
        Self::with_max_age(client, Some(max_age))
    }

    fn with_max_age(client: &Client, max_age: Option<Duration>) -> Self {
        Self {
            client: client.clone(),
            by_api_version: DiscoveryCache::new(client, max_age),
            api_versions_by_group: DiscoveryCache::new(client, max_age),
        }
    }

    /// `kind` is spelt as in a manifest.
    pub async fn find(&mut self, api_version: &str, kind: &str) -> Result<Option<Kind>, ApiError> {
        Ok(self.served_in(api_version).await?.iter().find(|served| served.resource.kind == kind).cloned())
    }

    /// The kind in each version that serves it, the preferred one first. A version behind a broken APIService is an
    /// error only if no other version has the kind.
    pub async fn in_every_version(&mut self, group: &str, kind: &str) -> Result<Vec<Kind>, ApiError> {
        let (mut served, mut failure) = (Vec::new(), None);
        for api_version in self.api_versions_of(group).await? {
            match self.find(&api_version, kind).await {
                Ok(found) => served.extend(found),
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| served.is_empty()).map_or(Ok(served), Err)
    }

    pub async fn served_in(&mut self, api_version: &str) -> Result<&[Kind], ApiError> {
        self.by_api_version.get(api_version, || fetch_kinds(&self.client, api_version)).await
    }

    /// A group's versions, as in `apps/v1`, the preferred one first. The core group's name is empty.
    pub async fn api_versions_of(&mut self, group: &str) -> Result<Vec<String>, ApiError> {
        Ok(self.api_versions_by_group.get(group, || fetch_api_versions(&self.client, group)).await?.to_vec())
    }
}

async fn fetch_api_versions(client: &Client, group: &str) -> Result<Vec<String>, ApiError> {
    if group.is_empty() {
        return Ok(vec!["v1".into()]);
    }
    if !is_name(group) {
        return Ok(Vec::new());
    }
    let Some(text) = ask_if_there(get_text(client, &format!("/apis/{group}"))).await? else {
        return Ok(Vec::new());
    };
    let APIGroup { mut versions, preferred_version, .. } =
        serde_json::from_str(&text).map_err(|_| ApiError::Unreadable)?;
    versions.sort_by_key(|version| Some(version) != preferred_version.as_ref());
    Ok(versions.into_iter().map(|version| version.group_version).collect())
}

async fn fetch_kinds(client: &Client, api_version: &str) -> Result<Vec<Kind>, ApiError> {
    let (group_version, list) = match api_version.split_once('/') {
        Some((group, version)) if is_name(group) && is_name(version) => {
            (GroupVersion::gv(group, version), ask_if_there(client.list_api_group_resources(api_version)).await?)
        }
        None if api_version == "v1" => {
            (GroupVersion::gv("", "v1"), ask_if_there(client.list_core_api_resources("v1")).await?)
        }
        _ => return Ok(Vec::new()),
    };
    let resources = list.into_iter().flat_map(|list| list.resources);
    // Subresources have a slash in their name, and what cannot be listed, like a TokenReview, is never stored.
    let stored = resources.filter(|one| !one.name.contains('/') && one.verbs.iter().any(|verb| verb == "list"));
    Ok(stored.map(|served| Kind::new(&group_version, served)).collect())
}

/// Groups and versions come from users and go into a URL.
fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.')
}
