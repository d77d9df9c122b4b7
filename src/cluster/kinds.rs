//! Looks kinds up with one request for each group and version that is asked about. It never walks API discovery.

use std::collections::{HashMap, HashSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource};
use kube::api::{ApiResource, DynamicObject, TypeMeta};
use kube::core::{DynamicResourceScope, GroupVersion};
use kube::{Api, Client, Resource};

use super::request::{ApiError, ask_if_there, get_text};

/// A kind that the API server serves, in one version.
#[derive(Clone, Debug)]
pub struct Kind {
    pub resource: ApiResource,
    pub is_namespaced: bool,
    short_names: Vec<String>,
}

impl Kind {
    fn new(group_version: &GroupVersion, served: APIResource) -> Self {
        let kind = group_version.clone().with_kind(&served.kind);
        Self {
            resource: ApiResource::from_gvk_with_plural(&kind, &served.name),
            is_namespaced: served.namespaced,
            short_names: served.short_names.unwrap_or_default(),
        }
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

    /// The object as JSON, with the `apiVersion` and `kind` that the items of a built-in kind's list lack.
    pub fn to_json(&self, mut object: DynamicObject) -> serde_json::Result<String> {
        let ApiResource { api_version, kind, .. } = self.resource.clone();
        object.types = Some(TypeMeta { api_version, kind });
        serde_json::to_string(&object)
    }

    /// One object as JSON, if it is there.
    pub async fn get_json(&self, client: &Client, namespace: &str, name: &str) -> Result<Option<String>, ApiError> {
        let object = ask_if_there(self.api::<DynamicObject>(client, Some(namespace)).get(name)).await?;
        object.map(|object| self.to_json(object)).transpose().map_err(|_| ApiError::Unreadable)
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
    by_api_version: HashMap<String, Vec<Kind>>,
    /// The groups and versions in which a kind was not found.
    incomplete: HashSet<String>,
}

impl Kinds {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), by_api_version: HashMap::new(), incomplete: HashSet::new() }
    }

    /// `kind` is spelt as in a manifest.
    pub async fn find(&mut self, api_version: &str, kind: &str) -> Result<Option<Kind>, ApiError> {
        let found = self.served_in(api_version).await?.iter().find(|served| served.resource.kind == kind).cloned();
        if found.is_none() {
            self.incomplete.insert(api_version.to_owned());
        }
        Ok(found)
    }

    /// The same, but a group that the API server cannot serve just now counts as missing until `forget_misses`.
    pub async fn find_or_pass_over(&mut self, api_version: &str, kind: &str) -> Result<Option<Kind>, ApiError> {
        if let Err(ApiError::Refused { .. }) = self.served_in(api_version).await {
            self.by_api_version.insert(api_version.to_owned(), Vec::new());
        }
        self.find(api_version, kind).await
    }

    /// Lets the next lookup see a CRD that has been installed since.
    pub fn forget_misses(&mut self) {
        for api_version in self.incomplete.drain() {
            self.by_api_version.remove(&api_version);
        }
    }

    pub async fn served_in(&mut self, api_version: &str) -> Result<&[Kind], ApiError> {
        if !self.by_api_version.contains_key(api_version) {
            let kinds = self.fetch(api_version).await?;
            self.by_api_version.insert(api_version.to_owned(), kinds);
        }
        Ok(self.by_api_version.get(api_version).map_or(&[], Vec::as_slice))
    }

    /// A group's versions, as in `apps/v1`, the preferred one first. The core group's name is empty.
    pub async fn api_versions_of(&self, group: &str) -> Result<Vec<String>, ApiError> {
        if group.is_empty() {
            return Ok(vec!["v1".into()]);
        }
        if !is_name(group) {
            return Ok(Vec::new());
        }
        let Some(text) = ask_if_there(get_text(&self.client, &format!("/apis/{group}"))).await? else {
            return Ok(Vec::new());
        };
        let APIGroup { mut versions, preferred_version, .. } =
            serde_json::from_str(&text).map_err(|_| ApiError::Unreadable)?;
        versions.sort_by_key(|version| Some(version) != preferred_version.as_ref());
        Ok(versions.into_iter().map(|version| version.group_version).collect())
    }

    async fn fetch(&self, api_version: &str) -> Result<Vec<Kind>, ApiError> {
        let (group_version, list) = match api_version.split_once('/') {
            Some((group, version)) if is_name(group) && is_name(version) => {
                let list = ask_if_there(self.client.list_api_group_resources(api_version)).await?;
                (GroupVersion::gv(group, version), list)
            }
            None if api_version == "v1" => {
                (GroupVersion::gv("", "v1"), ask_if_there(self.client.list_core_api_resources("v1")).await?)
            }
            _ => return Ok(Vec::new()),
        };
        let resources = list.into_iter().flat_map(|list| list.resources);
        // Subresources have a slash in their name, and what cannot be listed, like a TokenReview, is never stored.
        let stored = resources.filter(|one| !one.name.contains('/') && one.verbs.iter().any(|verb| verb == "list"));
        Ok(stored.map(|served| Kind::new(&group_version, served)).collect())
    }
}

/// Groups and versions come from users and go into a URL.
fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.')
}
