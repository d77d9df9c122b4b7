//! Asks the API server whether a merge is valid, with dry-run updates of the object that is under review.

use std::time::Duration;

use axum::http::{self, StatusCode, header};
use kube::Client;
use kube::core::Status;
use serde_json::Value;

use super::request::{ask, get_text};
use crate::retain::{Answer, Check, Checked, refusal_without_values};

/// By this, the webhook knows its own dry runs and lets them through.
pub const CHECK_MANAGER: &str = "kube-retain-check";
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoVerdict {
    /// RBAC does not let us update this kind.
    NoRight,
    /// The object has changed since, and we may not read it to try again.
    Conflict,
    OutOfTime,
}

pub struct DryRuns<'d> {
    pub client: &'d Client,
    /// The object's path on the API server.
    pub path: &'d str,
}

impl DryRuns<'_> {
    pub async fn check(&self, check: &Check, limit: Duration) -> Result<Checked, NoVerdict> {
        tokio::time::timeout(limit, check.search(|text| self.try_object(text)))
            .await
            .unwrap_or(Err(NoVerdict::OutOfTime))
    }

    /// Goes on until there is a verdict.
    async fn try_object(&self, mut text: String) -> Result<Answer, NoVerdict> {
        loop {
            match self.update(text.clone()).await {
                Some((code, _)) if code.is_success() => return Ok(Answer::Valid),
                Some((StatusCode::CONFLICT, _)) => text = self.with_latest_version(&text).await?,
                Some((StatusCode::NOT_FOUND, _)) => return Err(NoVerdict::Conflict),
                Some((StatusCode::FORBIDDEN, status)) if status.message.contains("cannot update resource") => {
                    return Err(NoVerdict::NoRight);
                }
                // A validating webhook or a quota blocks a release as surely as the API server's own rules do.
                Some((StatusCode::UNPROCESSABLE_ENTITY | StatusCode::FORBIDDEN | StatusCode::BAD_REQUEST, status)) => {
                    return Ok(Answer::Invalid(reason(&status, &text)));
                }
                _ => tokio::time::sleep(PAUSE * 5).await,
            }
        }
    }

    /// kube would log a refusal, whose text has the object's values.
    async fn update(&self, text: String) -> Option<(StatusCode, Status)> {
        let request = http::Request::put(format!("{}?dryRun=All&fieldManager={CHECK_MANAGER}", self.path));
        let request = request.header(header::CONTENT_TYPE, "application/json").body(text.into_bytes().into()).ok()?;
        let (head, body) = self.client.send(request).await.ok()?.into_parts();
        let body = body.collect_bytes().await.ok()?;
        let status = if head.status.is_success() { None } else { serde_json::from_slice(&body).ok() };
        Some((head.status, status.unwrap_or_default()))
    }

    /// A built-in kind may be updated with no version at all. A custom resource may not.
    async fn with_latest_version(&self, text: &str) -> Result<String, NoVerdict> {
        tokio::time::sleep(PAUSE).await;
        let mut object: Value = serde_json::from_str(text).map_err(|_| NoVerdict::Conflict)?;
        let group = object.get("apiVersion").and_then(Value::as_str).and_then(|version| version.split_once('/'));
        let is_built_in =
            group.is_none_or(|(group, _)| matches!(group, "apps" | "batch" | "autoscaling" | "networking.k8s.io"));
        let version = object.pointer_mut("/metadata/resourceVersion").ok_or(NoVerdict::Conflict)?;
        *version = if is_built_in && *version != "" {
            "".into()
        } else {
            let latest = ask(get_text(self.client, self.path)).await.ok().and_then(|text| text.parse::<Value>().ok());
            latest
                .and_then(|mut latest| latest.pointer_mut("/metadata/resourceVersion").map(Value::take))
                .ok_or(NoVerdict::Conflict)?
        };
        Ok(object.to_string())
    }
}

fn reason(status: &Status, object: &str) -> String {
    let cause = status.details.iter().flat_map(|details| &details.causes).next();
    let reason = refusal_without_values(cause.map_or(&status.message, |cause| &cause.message), object);
    match cause.map(|cause| cause.field.as_str()).filter(|field| !matches!(*field, "" | "<nil>")) {
        Some(field) => format!("{}: {reason}", field.rsplit('.').next().unwrap_or(field)),
        None => reason,
    }
}
