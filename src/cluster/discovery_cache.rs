//! Remembers the answers of API discovery, and decides when to ask again and whether to believe the new answer.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::Client;

use super::request::{ApiError, is_ready};

/// An aggregated API whose pods hang would otherwise stall a replica's work on every other kind.
const REPLICAS_TIMEOUT: Duration = Duration::from_secs(3);
/// An answer this old is for a policy or a hold that is gone.
const UNUSED_AFTER: Duration = Duration::from_mins(10);
/// No CRD can join these groups, and no Kubernetes release drops these versions.
const PERMANENT: [&str; 3] = ["v1", "apps/v1", "batch/v1"];

type Listed<T> = Result<Vec<T>, ApiError>;

pub struct DiscoveryCache<T> {
    client: Client,
    /// With `None`, an answer is never asked for again.
    max_age: Option<Duration>,
    answers: HashMap<String, Answer<T>>,
}

struct Answer<T> {
    listed: Listed<T>,
    at: Instant,
}

impl<T: PartialEq + Clone> DiscoveryCache<T> {
    pub fn new(client: &Client, max_age: Option<Duration>) -> Self {
        Self { client: client.clone(), max_age, answers: HashMap::new() }
    }

    /// `key` is the group or the API version that `fetch` asks about.
    pub async fn get<F>(&mut self, key: &str, fetch: impl Fn() -> F) -> Result<&[T], ApiError>
    where
        F: Future<Output = Listed<T>>,
    {
        if !self.is_fresh(key) {
            let earlier = self.answers.get(key).and_then(|answer| answer.listed.clone().ok());
            let listed = match self.max_age {
                Some(_) => refresh(&self.client, earlier, fetch).await,
                None => fetch().await,
            };
            self.answers.retain(|key, answer| answer.at.elapsed() < UNUSED_AFTER || PERMANENT.contains(&key.as_str()));
            self.answers.insert(key.to_owned(), Answer { listed, at: Instant::now() });
        }
        self.answers.get(key).map_or(Ok(&[]), |answer| answer.listed.as_deref().map_err(ApiError::clone))
    }

    fn is_fresh(&self, key: &str) -> bool {
        self.answers.get(key).is_some_and(|answer| {
            (answer.listed.is_ok() && PERMANENT.contains(&key))
                || self.max_age.is_none_or(|max_age| answer.at.elapsed() < max_age)
        })
    }
}

/// The earlier answer stands while discovery fails. An API server that is starting lists no custom resources, so a
/// kind or a version counts as gone only if a server that is ready says so.
async fn refresh<T: PartialEq, F>(client: &Client, earlier: Option<Vec<T>>, fetch: impl Fn() -> F) -> Listed<T>
where
    F: Future<Output = Listed<T>>,
{
    let fetch = || async {
        let answer = tokio::time::timeout(REPLICAS_TIMEOUT, fetch()).await;
        answer.unwrap_or_else(|_| Err(ApiError::Unreachable("timed out".into())))
    };
    let Some(earlier) = earlier else { return fetch().await };
    Ok(match fetch().await {
        Ok(listed) if earlier.iter().all(|one| listed.contains(one)) => listed,
        Ok(_) if is_ready(client).await => fetch().await.unwrap_or(earlier),
        _ => earlier,
    })
}
