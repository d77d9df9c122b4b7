//! What follows from a write that a hold stopped: the hold's status and an Event show it, and a raised replica count arrives.
//!
//! A review only queues this. If it is lost, the syncer's next try brings it again.

use std::sync::Arc;

use axum::http::{self, header};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::missed_writes;
use super::request::{ApiError, ask};
use crate::policy::{Hold, RetentionHold, StoppedWrite};
use crate::retain::review::hold::Raise;
use crate::retain::write::marks::RAISING_MANAGER;

const QUEUE_LENGTH: usize = 256;

pub enum Consequence {
    Status {
        hold: Arc<Hold>,
        stopped: StoppedWrite,
    },
    HoldDeleted(Arc<Hold>),
    /// `object` is its path on the API server.
    Scale {
        object: String,
        raise: Raise,
    },
}

pub fn queue() -> (Sender<Consequence>, Receiver<Consequence>) {
    channel(QUEUE_LENGTH)
}

pub async fn follow(client: Client, mut queue: Receiver<Consequence>, records_events: bool) {
    let record = async |hold: &Hold, stopped: Option<&StoppedWrite>| match stopped.filter(|_| records_events) {
        Some(stopped) => missed_writes::record(&client, hold, stopped).await,
        None => Ok(()),
    };
    while let Some(consequence) = queue.recv().await {
        let (done, what) = match consequence {
            Consequence::Status { hold, stopped } => {
                let recorded = record(&hold, Some(&stopped)).await;
                (note_in_status(&client, &hold, &stopped).await.and(recorded), "note a stopped write")
            }
            Consequence::HoldDeleted(hold) => (record(&hold, hold.stopped.as_ref()).await, "note a stopped write"),
            Consequence::Scale { object, raise } => {
                (scale(&client, &object, raise).await, "raise a held object's count")
            }
        };
        match done {
            Err(error) if !error.is_not_found() => tracing::warn!(error = error.to_string(), "cannot {what}"),
            _ => {}
        }
    }
    // The queue closes when the server stops. A task that ended then would pass for a failure.
    std::future::pending().await
}

async fn note_in_status(client: &Client, hold: &Hold, stopped: &StoppedWrite) -> Result<(), ApiError> {
    let holds = Api::<RetentionHold>::namespaced(client.clone(), &hold.target.namespace);
    let patch = Patch::Merge(json!({"status": {"stopped": stopped}}));
    ask(holds.patch_status(&hold.name, &PatchParams::default(), &patch)).await.map(drop)
}

/// Does nothing if the count has changed since the review, be it by the other replica or by a person.
async fn scale(client: &Client, object: &str, Raise { from, to }: Raise) -> Result<(), ApiError> {
    // A Scale leaves a count of zero out.
    let unchanged = match from {
        0 => json!({"op": "test", "path": "/spec", "value": {}}),
        _ => json!({"op": "test", "path": "/spec/replicas", "value": from}),
    };
    let patch = json!([unchanged, {"op": "add", "path": "/spec/replicas", "value": to}]);
    let request = http::Request::patch(format!("{object}/scale?fieldManager={RAISING_MANAGER}"))
        .header(header::CONTENT_TYPE, "application/json-patch+json")
        .body(patch.to_string().into_bytes())
        .map_err(kube::Error::HttpError)?;
    match ask(client.request_text(request)).await {
        Ok(_) => tracing::info!(object, "let a raised count through a hold"),
        Err(ApiError::Refused { code: 422, .. }) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
