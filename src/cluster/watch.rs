//! kube's watcher, reduced to what its reader needs of each object.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::future::{pending, ready};
use std::time::Duration;

use backon::ExponentialBuilder;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, ExponentialBackoff};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::request::{ApiError, is_ready};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);
/// A page is in memory whole before it is reduced.
const PAGE_SIZE: u32 = 100;
/// The API server ends each watch after this many seconds, so a sound connection is never silent for longer.
const WATCH_SECONDS: u32 = 25;
/// A connection that is silent for this long was dropped on the way, as by a load balancer that has failed over.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 4);

/// When a replica may start without having listed a kind.
#[derive(Clone, Copy)]
pub enum Need {
    Always,
    /// Without its CRD there are no objects.
    IfInstalled,
}

impl Need {
    fn excuses(self, error: &ApiError) -> bool {
        match self {
            Self::Always => false,
            Self::IfInstalled => error.is_not_found(),
        }
    }
}

pub struct Watch<K, T> {
    client: Client,
    events: BoxStream<'static, watcher::Result<Event<K>>>,
    need: Need,
    reduce: fn(K) -> Option<T>,
    /// By uid, and `None` until the first list. While the API server is away, the last known objects stay.
    objects: Option<BTreeMap<String, T>>,
    /// A list that is still arriving.
    listing: BTreeMap<String, T>,
    is_failing: bool,
    /// Whether the API server called itself ready after the last list that failed.
    server_was_ready: bool,
}

impl<K, T> Watch<K, T>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    T: Clone + PartialEq,
{
    /// Follows all objects of a kind. Those that `reduce` makes nothing of are left out.
    pub fn all(client: &Client, need: Need, reduce: fn(K) -> Option<T>) -> Self {
        Self::start(Api::all(client.clone()), watcher::Config::default().page_size(PAGE_SIZE), need, reduce)
    }

    /// Follows one object. RBAC's `resourceNames` allows a list only with this selector.
    pub fn one(api: Api<K>, name: &str, reduce: fn(K) -> Option<T>) -> Self {
        Self::start(api, watcher::Config::default().fields(&format!("metadata.name={name}")), Need::Always, reduce)
    }

    fn start(api: Api<K>, config: watcher::Config, need: Need, reduce: fn(K) -> Option<T>) -> Self {
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_delay(SLOWEST_RETRY);
        let events = watcher::watcher(api.clone(), config.timeout(WATCH_SECONDS))
            // `Init` comes before every attempt to list. It would pass for a success, and reset the back-off.
            .try_filter(|event| ready(!matches!(event, Event::Init)))
            .backoff(ExponentialBackoff::from(pauses.without_max_times()));
        Self {
            client: api.into_client(),
            events: events.boxed(),
            need,
            reduce,
            objects: None,
            listing: BTreeMap::new(),
            is_failing: false,
            server_was_ready: false,
        }
    }

    pub fn is_listed(&self) -> bool {
        self.objects.is_some()
    }

    pub fn objects(&self) -> impl Iterator<Item = &T> {
        self.objects.iter().flat_map(BTreeMap::values)
    }

    pub fn get(&self, uid: &str) -> Option<&T> {
        self.objects.as_ref()?.get(uid)
    }

    /// Waits for the first list or for a change, and takes in all that has arrived. It is safe to cancel.
    pub async fn changed(&mut self) {
        self.changed_uids().await;
    }

    /// The same, and tells which objects may have come, changed or gone.
    pub async fn changed_uids(&mut self) -> BTreeSet<String> {
        let mut uids = BTreeSet::from_iter(self.next_change().await);
        while let Some(more) = self.next_change().now_or_never() {
            uids.extend(more);
        }
        uids
    }

    async fn next_change(&mut self) -> Vec<String> {
        loop {
            let change = match self.events.next().await {
                Some(Ok(event)) => self.apply(event),
                Some(Err(error)) => self.bear(error).await.then(Vec::new),
                // A watcher's stream ends only with its back-off, and this one has no end.
                None => pending().await,
            };
            if let Some(uids) = change {
                return uids;
            }
        }
    }

    /// The uids that the event is about, or `None` if nothing changed.
    fn apply(&mut self, event: Event<K>) -> Option<Vec<String>> {
        self.is_failing = false;
        match event {
            Event::Init => None,
            Event::InitApply(object) => {
                let uid = object.uid().unwrap_or_default();
                // Sharing what has not changed keeps a second list of 10,000 reports from doubling the memory.
                let shared = |new| self.get(&uid).filter(|old| **old == new).cloned().unwrap_or(new);
                let reduced = (self.reduce)(object).map(shared);
                self.listing.extend(reduced.map(|reduced| (uid, reduced)));
                None
            }
            Event::InitDone => {
                let listed = std::mem::take(&mut self.listing);
                let uids = self.objects.iter().flat_map(BTreeMap::keys).chain(listed.keys()).cloned().collect();
                self.objects = Some(listed);
                Some(uids)
            }
            Event::Apply(object) => self.set(object.uid(), (self.reduce)(object)),
            Event::Delete(object) => self.set(object.uid(), None),
        }
    }

    fn set(&mut self, uid: Option<String>, reduced: Option<T>) -> Option<Vec<String>> {
        let objects = self.objects.get_or_insert_default();
        let uid = uid.unwrap_or_default();
        let change = (objects.get(&uid) != reduced.as_ref()).then(|| vec![uid.clone()]);
        match reduced {
            Some(reduced) => objects.insert(uid, reduced),
            None => objects.remove(&uid),
        };
        change
    }

    /// Whether the failure shows that there are no objects to wait for.
    async fn bear(&mut self, error: watcher::Error) -> bool {
        self.listing.clear();
        let error = cause_of(error);
        let is_excused = self.need.excuses(&error);
        if !std::mem::replace(&mut self.is_failing, true) {
            let resource = K::plural(&());
            if is_excused && error.is_not_found() {
                tracing::info!(%resource, "not served by this cluster; looking again now and then");
            } else {
                tracing::warn!(%resource, error = error.to_string(), "cannot watch; trying again");
            }
        }
        if self.is_listed() {
            return false;
        }
        // An API server that is starting answers 404 for every custom resource.
        // So such an answer counts only if the server was ready both before and after it.
        let is_ready = is_excused && is_ready(&self.client).await;
        let was_ready = std::mem::replace(&mut self.server_was_ready, is_ready);
        if was_ready && is_ready {
            self.objects = Some(BTreeMap::new());
        }
        self.is_listed()
    }
}

fn cause_of(error: watcher::Error) -> ApiError {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => cause.into(),
        WatchError(status) => kube::Error::Api(status).into(),
        NoResourceVersion => ApiError::Unreadable,
    }
}
