//! A watch, reduced to a map that holds just what its reader needs of each object.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio::sync::watch;

use super::{Cluster, Resource};
use crate::untyped::group_and_version;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
const RETRY_UNSERVED: Duration = Duration::from_secs(15);

/// By namespace and name.
pub type Objects<T> = BTreeMap<(String, String), T>;
/// `None` until the first list. While the API server is away, the last known objects stay.
pub type Mirror<T> = watch::Receiver<Option<Objects<T>>>;

impl Cluster {
    /// Mirrors one object, or with an empty `name` all of them.
    pub(super) fn mirror<T: PartialEq + Send + Sync + 'static>(
        &self,
        resource: Resource<'static>,
        (namespace, name): (&str, &str),
        reduce: fn(Value) -> T,
    ) -> Mirror<T> {
        let (group, version) = group_and_version(resource.api_version);
        let (api_version, plural) = (resource.api_version.to_owned(), resource.plural.to_owned());
        let kind =
            ApiResource { group: group.into(), version: version.into(), api_version, kind: String::new(), plural };
        let api = match namespace {
            "" => Api::all_with(self.client.clone(), &kind),
            _ => Api::namespaced_with(self.client.clone(), namespace, &kind),
        };
        // RBAC's `resourceNames` allows a list only with this selector.
        let config = watcher::Config::default();
        let config = if name.is_empty() { config } else { config.fields(&format!("metadata.name={name}")) };
        let (sender, receiver) = watch::channel(None);
        tokio::spawn(follow(resource.plural, api, config, reduce, sender));
        receiver
    }
}

async fn follow<T: PartialEq>(
    plural: &str,
    api: Api<DynamicObject>,
    config: watcher::Config,
    reduce: fn(Value) -> T,
    mirror: watch::Sender<Option<Objects<T>>>,
) {
    let key = |object: &DynamicObject| {
        (object.metadata.namespace.clone().unwrap_or_default(), object.metadata.name.clone().unwrap_or_default())
    };
    let entry = |mut object: DynamicObject| {
        object.metadata.managed_fields = None;
        (key(&object), reduce(serde_json::to_value(object).unwrap_or_default()))
    };
    let (mut events, mut listing, mut retry) = (pin!(watcher::watcher(api, config)), Objects::new(), None);
    while let Some(event) = events.next().await {
        let event = match event {
            Ok(event) => event,
            Err(error) => {
                let is_unserved =
                    matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404);
                if retry.is_none() {
                    tracing::warn!(resource = plural, error = error.to_string(), "cannot watch; trying again");
                }
                // Without its CRD there are no objects. A restarting API server says the same, so known ones stay.
                mirror.send_if_modified(|objects| {
                    is_unserved && objects.is_none() && objects.insert(Objects::new()).is_empty()
                });
                let pause = retry.map_or(FIRST_RETRY, |last: Duration| {
                    (last * 2).min(if is_unserved { RETRY_UNSERVED } else { SLOWEST_RETRY })
                });
                retry = Some(pause);
                tokio::time::sleep(pause).await;
                continue;
            }
        };
        if !matches!(event, Event::Init) {
            retry = None;
        }
        match event {
            Event::Init => listing.clear(),
            Event::InitApply(object) => listing.extend([entry(object)]),
            Event::InitDone => drop(mirror.send_replace(Some(std::mem::take(&mut listing)))),
            Event::Apply(object) => {
                let (key, value) = entry(object);
                mirror.send_if_modified(|objects| {
                    let objects = objects.get_or_insert_default();
                    let is_news = objects.get(&key) != Some(&value);
                    objects.insert(key, value);
                    is_news
                });
            }
            Event::Delete(object) => {
                mirror.send_modify(|objects| drop(objects.get_or_insert_default().remove(&key(&object))))
            }
        }
    }
}

/// What a mirror of one object holds: `None` before the first list, `Some(None)` if there is no such object.
pub fn only<T: Clone>(mirror: &mut Mirror<T>) -> Option<Option<T>> {
    mirror.borrow_and_update().as_ref().map(|objects| objects.values().next().cloned())
}
