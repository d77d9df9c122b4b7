//! Writes into the status of each policy and hold whether it is in force.
//!
//! All replicas work out the same status, and write only what differs, so they need no leader.

mod holds;
mod policies;
mod queue;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::watch::{self, Receiver};

pub use self::holds::Endings;
pub use self::queue::Queue;
use super::coverage::{Gap, Registered};
use super::kinds::Kinds;
use super::ready::{AUDITING, READY};
use super::registration::Registration;
use super::request::{ApiError, ask};
use super::tasks::Tasks;
use super::watch::Watch;

/// For a CRD that has come, changed or gone since, and for writes that failed.
const RECHECK: Duration = Duration::from_secs(10);
/// How old an answer of API discovery may be when a status is written.
const DISCOVERY_MAX_AGE: Duration = Duration::from_secs(2);
/// After a failure that the next object would meet too.
const BACK_OFF: Duration = Duration::from_secs(5);
/// Each API server hears of a new webhook rule through a watch of its own, which may lag behind ours.
const REGISTRATION_LAG: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Reporter {
    client: Client,
    audit: bool,
    endings: Endings,
    /// `None` until the first list.
    registered: Receiver<Option<Registered>>,
}

/// A policy or a hold.
pub trait Subject: Clone + Send + Sync {
    fn metadata(&self) -> &ObjectMeta;

    /// When its status is due to change by the clock alone.
    fn changes_at(&self) -> Option<Timestamp>;

    fn update_status(&self, context: &mut Context) -> impl Future<Output = Result<(), ApiError>> + Send;
}

/// What a status depends on, beside the object itself.
pub struct Context {
    client: Client,
    audit: bool,
    endings: Endings,
    registered: Registered,
    kinds: Kinds,
}

impl Reporter {
    /// Without the configuration's name, nothing is said about what the webhook is sent.
    pub fn start(
        client: &Client,
        audit: bool,
        endings: Endings,
        webhook_configuration: Option<String>,
        tasks: &mut Tasks,
    ) -> Self {
        let (sender, registered) = watch::channel(None);
        let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
        tasks.spawn("watches the webhook configuration", async move {
            let Some(name) = webhook_configuration else {
                sender.send_replace(Some(Registered::Unchecked));
                return std::future::pending().await;
            };
            let mut watch = Watch::one(configurations, &name, |found| Some(Arc::new(Registration::from(found))));
            loop {
                watch.changed().await;
                let found = watch.objects().next().cloned();
                let rules = |registration: &Registration| registration.update_rules().cloned().collect::<Vec<_>>();
                let earlier =
                    if let Some(Registered::As(earlier)) = &*sender.borrow() { Some(rules(earlier)) } else { None };
                if earlier.is_some() && earlier != found.as_deref().map(rules) {
                    tokio::time::sleep(REGISTRATION_LAG).await;
                }
                sender.send_replace(Some(found.map_or_else(|| Registered::Missing(name.clone()), Registered::As)));
            }
        });
        Self { client: client.clone(), audit, endings, registered }
    }

    pub async fn report_on(mut self, queue: Arc<Queue<impl Subject>>) {
        let first = self.registered.wait_for(Option::is_some).await.ok().and_then(|registered| registered.clone());
        let Some(registered) = first else { return };
        let kinds = Kinds::refreshed_after(&self.client, DISCOVERY_MAX_AGE);
        let mut context = Context { client: self.client, audit: self.audit, endings: self.endings, registered, kinds };
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.registered.changed() => {
                    context.registered = self.registered.borrow_and_update().clone().unwrap_or(context.registered);
                    queue.look_at_all_again();
                }
                (uid, subject) = queue.next() => {
                    queue.look_again(&uid, time_to_next_look(&subject));
                    context.update(&subject).await;
                    // An object whose status is right needs no I/O, and thousands of them may be due at once.
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}

fn time_to_next_look(subject: &impl Subject) -> Duration {
    let to_change = subject.changes_at().and_then(|time| Timestamp::now().duration_until(time).try_into().ok());
    RECHECK.min(to_change.unwrap_or(RECHECK))
}

impl Context {
    async fn update(&mut self, subject: &impl Subject) {
        let Err(error) = subject.update_status(self).await else { return };
        // Another replica was first, or the object is gone. The watch will tell.
        if error.is_conflict() || error.is_not_found() {
            return;
        }
        let ObjectMeta { namespace, name, .. } = subject.metadata();
        tracing::warn!(namespace, name, error = error.to_string(), "cannot update the status");
        if error.is_forbidden() || matches!(error, ApiError::Unreachable(_)) {
            tokio::time::sleep(BACK_OFF).await;
        }
    }
}

/// What the Ready condition is to say.
struct ReadyCondition {
    is_ready: bool,
    reason: &'static str,
    message: String,
}

impl ReadyCondition {
    fn ready(reason: &'static str, message: String) -> Self {
        Self { is_ready: true, reason, message }
    }

    fn not_ready(reason: &'static str, message: String) -> Self {
        Self { is_ready: false, reason, message }
    }

    fn into_conditions(self, metadata: &ObjectMeta, earlier: &[Condition]) -> Vec<Condition> {
        let status = if self.is_ready { "True" } else { "False" };
        let unchanged = earlier.iter().find(|one| one.type_ == READY && one.status == status);
        vec![Condition {
            type_: READY.into(),
            status: status.into(),
            reason: self.reason.into(),
            message: self.message,
            observed_generation: metadata.generation,
            last_transition_time: unchanged.map_or(Time(Timestamp::now()), |one| one.last_transition_time.clone()),
        }]
    }
}

impl From<Gap> for ReadyCondition {
    fn from(gap: Gap) -> Self {
        Self::not_ready(gap.reason(), gap.to_string())
    }
}

/// Fails with a conflict if the object has changed since it was read.
async fn write<K>(api: Api<K>, object: &K, status: impl Serialize) -> Result<(), ApiError>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status}));
    ask(api.patch_status(&object.name_any(), &PatchParams::default(), &patch)).await.map(drop)
}
