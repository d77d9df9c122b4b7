//! Asks the API server whether a merge is valid, with dry-run updates of the object that is under review.

mod reason;
mod search;
#[cfg(test)]
mod tests;

use std::time::Duration;

use axum::http::{self, StatusCode, header};
use backon::{BackoffBuilder, ExponentialBuilder};
use kube::Client;
use kube::core::Status;

use self::reason::refusal_without_values;
pub use self::search::Found;
use self::search::{DryRunRefusal, search};
use super::request::{ask, get_text};
use crate::object::{Json, Object, RESOURCE_VERSION, group_of};
use crate::retain::validity::check::{Check, Checked};

/// By this, the webhook knows its own dry runs.
pub const CHECK_MANAGER: &str = "kube-retain-check";
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The groups whose kinds may be updated with no `resourceVersion`. A custom resource may not.
const UNVERSIONED_GROUPS: [&str; 5] = ["", "apps", "batch", "autoscaling", "networking.k8s.io"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoVerdict {
    /// RBAC does not let us update this kind.
    NoRight,
    /// The caller may not act as the user that it named.
    NoImpersonation,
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
        self.search(check, limit).await.map(Checked::from)
    }

    pub async fn search(&self, check: &Check, limit: Duration) -> Result<Found, NoVerdict> {
        tokio::time::timeout(limit, search(check, |text| self.try_object(text)))
            .await
            .unwrap_or(Err(NoVerdict::OutOfTime))
    }

    /// Goes on until the update passes or is refused. A validating webhook or a quota blocks a release as surely as the
    /// API server's own rules do, and may refuse with any code.
    pub async fn try_object(&self, mut text: String) -> Result<Option<DryRunRefusal>, NoVerdict> {
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE);
        for pause in std::iter::once(Duration::ZERO).chain(pauses.without_max_times().build()) {
            match self.update(text.clone()).await {
                Some((code, _)) if code.is_success() => return Ok(None),
                Some((StatusCode::CONFLICT, _)) => text = self.with_latest_version(&text).await?,
                Some((StatusCode::TOO_MANY_REQUESTS | StatusCode::GATEWAY_TIMEOUT, _)) | None => {}
                Some((StatusCode::FORBIDDEN, status)) if status.message.contains("cannot update resource") => {
                    return Err(NoVerdict::NoRight);
                }
                Some((StatusCode::FORBIDDEN, status)) if status.message.contains("cannot impersonate resource") => {
                    return Err(NoVerdict::NoImpersonation);
                }
                Some((code, status)) => {
                    return Ok(Some(DryRunRefusal { code: code.as_u16(), reason: reason(&status, &text) }));
                }
            }
            tokio::time::sleep(pause).await;
        }
        Err(NoVerdict::OutOfTime)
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

    /// For a dry run that the webhook was not sent, and so could not give the stored version, as with `explain`.
    async fn with_latest_version(&self, text: &str) -> Result<String, NoVerdict> {
        let needs_no_version = Object::parse(text).is_ok_and(|object| {
            UNVERSIONED_GROUPS.contains(&group_of(object.api_version()))
                && !object.metadata("resourceVersion").is_empty()
        });
        let latest = match needs_no_version {
            true => "{}".into(),
            false => ask(get_text(self.client, self.path)).await.map_err(|_| NoVerdict::Conflict)?,
        };
        let (object, latest) = Json::parse(text).ok().zip(Json::parse(&latest).ok()).ok_or(NoVerdict::Conflict)?;
        Ok(object.with(RESOURCE_VERSION, latest.at(RESOURCE_VERSION).cloned()).to_string())
    }
}

/// Another webhook may quote a Secret's value decoded, or in any other form, so nothing of its refusal is passed on.
fn reason(status: &Status, text: &str) -> Option<String> {
    let object = Object::parse(text).ok().filter(|object| !object.is_secret())?;
    let cause = status.details.iter().flat_map(|details| &details.causes).next();
    let reason = refusal_without_values(cause.map_or(&status.message, |cause| &cause.message), &object.full_body());
    Some(match cause.map(|cause| cause.field.as_str()).filter(|field| !matches!(*field, "" | "<nil>")) {
        Some(field) => format!("{}: {reason}", field.rsplit('.').next().unwrap_or(field)),
        None => reason,
    })
}
