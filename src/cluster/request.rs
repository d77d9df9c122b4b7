//! What kube's requests lack: a time limit, errors that a person can read, and paging.

use std::fmt::Debug;
use std::time::Duration;

use axum::http::{self, StatusCode};
use futures_util::{Stream, TryStreamExt, stream};
use kube::api::{ListParams, ObjectList};
use kube::{Api, Client};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

const TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 500;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The API server's own answer.
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    /// The request was never sent, as with a slash in a name.
    #[error("{0}")]
    Malformed(String),
    /// The parser's own message is left out, since it may quote a value.
    #[error("cannot read the API server's answer")]
    Unreadable,
}

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        self.has_code(StatusCode::NOT_FOUND)
    }

    pub fn is_forbidden(&self) -> bool {
        self.has_code(StatusCode::FORBIDDEN)
    }

    pub fn is_conflict(&self) -> bool {
        self.has_code(StatusCode::CONFLICT)
    }

    fn has_code(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted.as_u16())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.message.is_empty() => {
                Self::Refused { code: status.code, message: format!("the API server answered {}", status.code) }
            }
            kube::Error::Api(status) => Self::Refused { code: status.code, message: status.message },
            kube::Error::BuildRequest(cause) => Self::Malformed(cause.to_string()),
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => Self::Unreadable,
            other => Self::Unreachable(anyhow::Error::from(other).root_cause().to_string()),
        }
    }
}

/// Waits for the answer to one of kube's requests, as in `ask(api.get(name)).await`.
pub async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    match tokio::time::timeout(TIMEOUT, request).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(ApiError::Unreachable("timed out".into())),
    }
}

/// As [`ask`], with `None` for an object or a kind that does not exist.
pub async fn ask_if_there<T>(request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>, ApiError> {
    match ask(request).await {
        Err(error) if error.is_not_found() => Ok(None),
        answer => answer.map(Some),
    }
}

/// `None` for an answer that the caller has no right to.
pub fn if_allowed<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if error.is_forbidden() => Ok(None),
        answer => answer.map(Some),
    }
}

/// Reads a path that no `Api` has, such as `/readyz`.
pub async fn get_text(client: &Client, path: &str) -> kube::Result<String> {
    let request = http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
    client.request_text(request).await
}

/// Sends one of kube's requests, and leaves the answer as text.
pub async fn send(
    client: &Client,
    request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
) -> kube::Result<String> {
    client.request_text(request.map_err(kube::Error::BuildRequest)?).await
}

/// An API server that is starting answers 404 for every custom resource, and fails this check.
pub async fn is_ready(client: &Client) -> bool {
    ask(get_text(client, "/readyz")).await.is_ok()
}

/// All objects, with one page of them in memory at a time. A kind that is not served has none.
pub fn each<K>(api: Api<K>, params: ListParams) -> impl Stream<Item = Result<K, ApiError>>
where
    K: kube::Resource + Clone + Debug + DeserializeOwned,
{
    paged(params, move |params| {
        let api = api.clone();
        async move { api.list(&params).await }
    })
}

/// As [`each`], with the objects at a path left as text. That is much smaller than a `DynamicObject`.
pub fn each_as_text(
    client: &Client,
    path: String,
    params: ListParams,
) -> impl Stream<Item = Result<Box<RawValue>, ApiError>> {
    paged(params, move |params| {
        let request = kube::core::Request::new(&path).list(&params);
        async move { client.request(request.map_err(kube::Error::BuildRequest)?).await }
    })
}

fn paged<T: Clone, Page>(
    params: ListParams,
    get: impl Fn(ListParams) -> Page,
) -> impl Stream<Item = Result<T, ApiError>>
where
    Page: Future<Output = kube::Result<ObjectList<T>>>,
{
    let pages = stream::try_unfold(Some(params.limit(PAGE_SIZE)), move |params| {
        let asked = params.map(|params| (get(params.clone()), params));
        async move {
            let Some((page, params)) = asked else { return Ok::<_, ApiError>(None) };
            let Some(page) = ask_if_there(page).await? else { return Ok(None) };
            let token = page.metadata.continue_.filter(|token| !token.is_empty());
            let next = token.map(|token| params.continue_token(&token));
            Ok(Some((stream::iter(page.items.into_iter().map(Ok)), next)))
        }
    });
    pages.try_flatten()
}

pub async fn list<K>(api: Api<K>) -> Result<Vec<K>, ApiError>
where
    K: kube::Resource + Clone + Debug + DeserializeOwned,
{
    each(api, ListParams::default()).try_collect().await
}
