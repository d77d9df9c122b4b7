//! Kubernetes Events: aggregated, rate-limited, and dropped before they would cost a review anything.

mod ledger;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use self::ledger::{Due, Ledger};
use super::request::{ApiError, ask, ask_if_there};
use crate::object::Object;
use crate::telemetry::event::ObjectEvent;
use crate::telemetry::metrics::Metrics;
use crate::telemetry::report::{name, one_line};

const COMPONENT: &str = "kube-retain";
const MAX_MESSAGE: usize = 1024;
/// At most five Events a second.
const SEND_INTERVAL: Duration = Duration::from_millis(200);

/// Reviews note what happened in a ledger, and one task writes that out.
#[derive(Clone)]
pub struct Recorder {
    ledger: Arc<Mutex<Ledger>>,
    metrics: Arc<Metrics>,
}

impl Recorder {
    pub const FIELDS_PER_WRITE: usize = 5;

    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { ledger: Arc::default(), metrics }
    }

    /// A warning that repeats with the same `occasion` is the same news again, and does not count twice.
    pub fn offer(&self, object: &Object<'_>, event: ObjectEvent, occasion: &str) {
        let field = |text: &str| (!text.is_empty()).then(|| name(text));
        let reference = ObjectReference {
            api_version: field(object.api_version()),
            kind: field(object.kind()),
            namespace: field(object.metadata("namespace")),
            name: field(object.metadata("name")),
            uid: field(object.metadata("uid")),
            ..ObjectReference::default()
        };
        let dropped = self.ledger().note(reference, event, name(occasion), Instant::now());
        if dropped.is_some() {
            self.metrics.events_dropped.inc();
        }
    }

    pub async fn send_all(self, client: Client) {
        let mut is_failing = false;
        loop {
            tokio::time::sleep(SEND_INTERVAL).await;
            let Some(due) = self.ledger().take_due(Instant::now()) else { continue };
            match send(&client, &due).await {
                Ok(event) => {
                    self.ledger().remember_event(&due, event.name_any());
                    is_failing = false;
                }
                Err(error) => {
                    self.metrics.events_dropped.inc();
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(error = error.to_string(), "cannot record Events");
                    }
                }
            }
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Updates the series' Event, or creates one if there is none or it has expired.
async fn send(client: &Client, due: &Due) -> Result<Event, ApiError> {
    let events = Api::<Event>::namespaced(client.clone(), due.object.namespace.as_deref().unwrap_or("default"));
    let event = due.event();
    let message = one_line(&event.message(due.count), MAX_MESSAGE);
    let count = i32::try_from(due.count).unwrap_or(i32::MAX);
    let now = Time(Timestamp::now());

    if let Some(name) = &due.event_name {
        let patch = Patch::Merge(json!({"count": count, "message": message, "lastTimestamp": now}));
        if let Some(updated) = ask_if_there(events.patch(name, &PatchParams::default(), &patch)).await? {
            return Ok(updated);
        }
    }
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{COMPONENT}-")), ..ObjectMeta::default() },
        involved_object: due.object.clone(),
        type_: Some(if event.is_warning() { "Warning" } else { "Normal" }.into()),
        reason: Some(event.reason().into()),
        message: Some(message),
        count: Some(count),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        source: Some(EventSource { component: Some(COMPONENT.into()), host: None }),
        reporting_component: Some(COMPONENT.into()),
        ..Event::default()
    };
    ask(events.create(&PostParams::default(), &event)).await
}
