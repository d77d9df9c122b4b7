//! What only the cluster can tell: the stored objects, and whether the webhook would get to apply its rules.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use serde_json::Value;

use super::manifests::{namespace_of, text};
use crate::cli::chooser::Choice;
use crate::cluster::check::{DryRuns, NoVerdict};
use crate::cluster::holds;
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::object_name::ObjectName;
use crate::cluster::registration::Registration;
use crate::cluster::request::{ApiError, if_allowed};
use crate::object::Object;
use crate::policy::{Hold, ObjectId};
use crate::retain::rule::policy::Policies;
use crate::retain::validity::check::{Check, Checked};
use crate::retain::write::Write;
use crate::retain::write::marks::KEEP;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Live {
    client: Client,
    registration: Option<Arc<Registration>>,
    kinds: Kinds,
    holds_by_namespace: HashMap<String, Vec<Hold>>,
}

impl Live {
    pub fn new(client: Client, registration: Option<Arc<Registration>>) -> Self {
        Self { kinds: Kinds::new(&client), client, registration, holds_by_namespace: HashMap::new() }
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn kind_of(&mut self, name: &ObjectName) -> Result<Kind> {
        name.kind.find(&mut self.kinds, self.registration.as_deref()).await
    }

    pub async fn chosen(&self, choice: &Choice, namespace: Option<&str>) -> Result<Vec<String>> {
        let mut objects = Vec::new();
        for chosen in choice.in_cluster(&self.client, self.registration.as_deref()).await? {
            objects.extend(chosen.read(&self.client, namespace.unwrap_or(self.default_namespace())).await?);
        }
        Ok(objects)
    }

    /// The stored version of a manifest.
    pub async fn stored(&mut self, manifest: &Value, namespace: Option<&str>) -> Result<Option<String>> {
        let kind = self.kinds.find(text(manifest, "/apiVersion"), text(manifest, "/kind")).await?;
        let name = text(manifest, "/metadata/name");
        let Some(kind) = kind.filter(|_| !name.is_empty()) else { return Ok(None) };
        let namespace = namespace_of(manifest).or(namespace).unwrap_or(self.client.default_namespace());
        Ok(kind.get_json(&self.client, namespace, name).await?)
    }

    /// Why the write would not turn out as the rules say.
    pub async fn caveats(&mut self, write: Write<'_, '_>, policies: &Policies) -> Result<Vec<String>, ApiError> {
        let object = write.observed;
        let kind = self.kinds.find(object.api_version(), object.kind()).await?;
        let gap = self.registration.as_ref().zip(kind).and_then(|(sent, kind)| sent.gap_for(&kind, object));
        if let Some(gap) = gap {
            let has_annotation = write.desired.annotation(KEEP).is_some();
            let mut idle: Vec<_> =
                policies.for_write(write).map(|policy| format!("the policy {}", policy.name)).collect();
            idle.extend(has_annotation.then(|| format!("the annotation {KEEP}")));
            let idle = if idle.is_empty() { "any rule".into() } else { idle.join(" or ") };
            return Ok(vec![format!("in this cluster nothing is kept by {idle}. {gap}")]);
        }
        let hold = self.hold_on(object).await?;
        Ok(Vec::from_iter(hold.map(|hold| format!("no syncer's write changes the object while it is {hold}"))))
    }

    pub async fn check(&mut self, check: &Check, object: &Object<'_>) -> Result<Result<Checked, NoVerdict>, ApiError> {
        let Some(kind) = self.kinds.find(object.api_version(), object.kind()).await? else {
            return Ok(Err(NoVerdict::Conflict));
        };
        let path = kind.path_of(&self.client, object.metadata("namespace"), object.metadata("name"));
        Ok(DryRuns { client: &self.client, path: &path }.check(check, PATIENCE).await)
    }

    async fn hold_on(&mut self, object: &Object<'_>) -> Result<Option<&Hold>, ApiError> {
        let id = ObjectId::of(object);
        if !id.namespace.is_empty() && !self.holds_by_namespace.contains_key(&id.namespace) {
            let holds = if_allowed(holds::current(&self.client, Some(&id.namespace)).await)?;
            self.holds_by_namespace.insert(id.namespace.clone(), holds.unwrap_or_default());
        }
        let holds = self.holds_by_namespace.get(&id.namespace).into_iter().flatten();
        Ok(holds.filter(|hold| hold.target == id).max_by_key(|hold| hold.until))
    }
}
