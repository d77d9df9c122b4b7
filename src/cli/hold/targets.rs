//! The objects that `hold` is about, and whether a hold would protect them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures_util::TryStreamExt;
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::{Api, Client, ResourceExt};

use crate::cli::chooser::{Choice, Chosen, Wanted};
use crate::cli::terminal::{note, plain};
use crate::cluster::coverage::{Gap, Registered};
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::registration::Registration;
use crate::cluster::request::{self, ApiError};
use crate::object::Object;
use crate::policy::{ObjectId, RetentionHold};
use crate::retain::rule::policy;
use crate::telemetry::report::object_name;

pub struct Target {
    pub kind: Kind,
    pub name: String,
    /// As JSON, if it was read.
    pub object: Option<String>,
}

pub struct Cluster<'c> {
    pub client: &'c Client,
    pub namespace: &'c str,
    pub registration: Option<Arc<Registration>>,
}

impl Cluster<'_> {
    pub fn holds(&self) -> Api<RetentionHold> {
        Api::namespaced(self.client.clone(), self.namespace)
    }

    pub async fn holds_by_target(&self) -> Result<HashMap<ObjectId, Vec<RetentionHold>>> {
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for hold in request::list(self.holds()).await? {
            by_target.entry(hold.target()).or_default().push(hold);
        }
        Ok(by_target)
    }

    pub fn id_of(&self, Target { kind, name, .. }: &Target) -> ObjectId {
        ObjectId::new(&kind.resource.api_version, &kind.resource.kind, self.namespace, name)
    }

    /// Fails unless a hold would protect each of them, so that a typing error holds nothing.
    pub async fn to_hold(&self, choice: &Choice) -> Result<Vec<Target>> {
        let mut kinds = Kinds::new(self.client);
        let registered = self.registration.clone().map_or(Registered::Unchecked, Registered::As);
        let mut targets = Vec::new();
        for chosen @ Chosen { kind, name, .. } in &choice.in_cluster(self.client, self.registration.as_deref()).await? {
            let target =
                policy::Target { api_version: kind.resource.api_version.clone(), kind: kind.resource.kind.clone() };
            match registered.gap_for_hold(target, self.namespace, &mut kinds).await {
                None | Some(Gap::Registering(_)) => {}
                Some(gap) => bail!(gap),
            }
            let objects = match (chosen.read(self.client, self.namespace).await, name) {
                (Err(error), Some(name)) if error.downcast_ref().is_some_and(ApiError::is_forbidden) => {
                    note(format_args!(
                        "you may not read the {} {name}, so its name was not checked",
                        kind.resource.kind
                    ));
                    targets.push(Target { kind: kind.clone(), name: (*name).to_owned(), object: None });
                    continue;
                }
                (objects, _) => objects?,
            };
            for text in objects {
                let object = Object::parse(&text)?;
                ensure!(
                    !self.registration.as_ref().is_some_and(|one| one.excludes_labels(&object.labels())),
                    "the webhook is not sent {}: the chart value webhook.objectSelector leaves it out",
                    object_name(&object)
                );
                targets.push(Target {
                    kind: kind.clone(),
                    name: object.metadata("name").to_owned(),
                    object: Some(text),
                });
            }
        }
        ensure!(!targets.is_empty(), "there is no such object in the namespace {}", self.namespace);
        Ok(targets)
    }

    /// The objects need not exist any more, nor their kinds. With no kind chosen, these are all that are held.
    pub async fn held(&self, choice: &Choice) -> Result<Vec<Target>> {
        let mut kinds = Kinds::new(self.client);
        let mut targets = if choice.wanted.is_empty() { self.all_held(&mut kinds).await? } else { Vec::new() };
        for Wanted { kind, name } in &choice.wanted {
            let chosen @ Chosen { kind, .. } = &choice.all_of(self.held_kind(kind, &mut kinds).await?);
            let names: Vec<_> = match name {
                Some(name) => vec![name.clone()],
                None if choice.selector.is_some() => {
                    ensure!(
                        kind.is_served,
                        "this cluster serves no {} now, so no labels can be read; use --all",
                        plain(&kind.resource.kind)
                    );
                    let api = kind.api::<PartialObjectMeta<DynamicObject>>(self.client, Some(self.namespace));
                    request::each(api, chosen.list_params()).map_ok(|object| object.name_any()).try_collect().await?
                }
                None => request::list(self.holds()).await?.into_iter().map(|hold| hold.spec.target.name).collect(),
            };
            targets.extend(names.into_iter().map(|name| Target { kind: kind.clone(), name, object: None }));
        }
        let mut seen = HashSet::new();
        targets.retain(|target| seen.insert(self.id_of(target)));
        Ok(targets)
    }
}
