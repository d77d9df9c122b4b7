//! Waits for the API server's verdict on a merge. It holds no worker meanwhile, so other reviews do not wait with it.
//!
//! A search goes on when its review has had to answer, and the syncer's retry then finds the verdict.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::Client;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};

use super::intake::Deadline;
use super::searches::{Attempt, PendingVerdict, Searches, Verdict};
use crate::cluster::check::{DryRuns, NoVerdict};
use crate::retain::validity::check::Check;

/// What all searches may hold together.
const SEARCH_POOL_BYTES: usize = 32 << 20;
/// What the smallest counts as, which allows 64. Each takes a seat of the API server's.
const MIN_SEARCH_BYTES: usize = SEARCH_POOL_BYTES / 64;
const MAX_SEARCH_TIME: Duration = Duration::from_mins(10);

pub struct Checker {
    client: Client,
    pool: Arc<Semaphore>,
    searches: Mutex<Searches>,
}

pub struct Question {
    pub check: Check,
    /// The object's path on the API server.
    pub path: String,
    pub attempt: Attempt,
}

impl Checker {
    pub fn new(client: Client) -> Self {
        Self { client, pool: Arc::new(Semaphore::new(SEARCH_POOL_BYTES)), searches: Mutex::default() }
    }

    pub async fn ask(&self, question: Question, deadline: Deadline) -> Verdict {
        let (id, attempt) = (question.check.id.clone(), question.attempt.clone());
        let known = self.searches().find(&id, &attempt, Instant::now());
        let mut progress = match known {
            Some(progress) => progress,
            None => self.start(question, deadline).await?,
        };
        let verdict = timeout(deadline.time_to_wait(), progress.wait_for(Option::is_some)).await;
        let checked = verdict.ok().and_then(|verdict| verdict.ok()?.clone()).unwrap_or(Err(NoVerdict::OutOfTime))?;
        Ok(self.searches().hand_out(&id, attempt, checked, Instant::now()))
    }

    async fn start(
        &self,
        Question { check, path, attempt }: Question,
        deadline: Deadline,
    ) -> Result<PendingVerdict, NoVerdict> {
        let bytes = check.bytes().clamp(MIN_SEARCH_BYTES, SEARCH_POOL_BYTES);
        let share = deadline.acquire(&self.pool, bytes).await.map_err(|_| NoVerdict::OutOfTime)?;
        let mut searches = self.searches();
        // Another retry may have started it meanwhile.
        if let Some(progress) = searches.find(&check.id, &attempt, Instant::now()) {
            return Ok(progress);
        }
        let (verdict, progress) = watch::channel(None);
        searches.insert(check.id.clone(), progress.clone(), Instant::now());
        let client = self.client.clone();
        tokio::spawn(async move {
            verdict.send_replace(Some(DryRuns { client: &client, path: &path }.check(&check, MAX_SEARCH_TIME).await));
            drop(share);
        });
        Ok(progress)
    }

    fn searches(&self) -> MutexGuard<'_, Searches> {
        self.searches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
