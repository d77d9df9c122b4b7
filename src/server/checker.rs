//! Waits for the API server's verdict on a merge. It holds no worker meanwhile, so other reviews do not wait with it.
//!
//! A search goes on when its review has had to answer, and the syncer's retry then finds the verdict.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::Client;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};

use super::intake::Deadline;
use super::searches::{Attempt, PendingVerdict, Searches, Source, Verdict};
use crate::cluster::check::{DryRuns, NoVerdict};
use crate::retain::validity::check::{Check, Checked};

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
        let question = Arc::new(question);
        let Question { check, path, attempt } = &*question;
        let known = self.searches().find(&check.id, attempt, Instant::now());
        let (mut progress, source) = match known {
            Some(progress) if progress.borrow().is_some() => (progress, Source::Ended),
            Some(progress) => (progress, Source::Joined),
            None => self.start(question.clone(), deadline).await?,
        };
        let found = timeout(deadline.time_to_wait(), progress.wait_for(Option::is_some)).await;
        let found = found.ok().and_then(|found| found.ok()?.clone()).unwrap_or(Err(NoVerdict::OutOfTime))?;
        let checked = self.searches().hand_out(&check.id, attempt.clone(), found, source, Instant::now());

        // A quota may have been raised since. With no answer in time the verdict stands, or a webhook that is slower
        // than a review may wait would block the write for good.
        if source == Source::Ended && matches!(checked, Checked::GiveWay(_)) {
            let dry_runs = DryRuns { client: &self.client, path };
            if timeout(deadline.time_to_wait(), dry_runs.try_object(check.merged.clone())).await == Ok(Ok(None)) {
                self.searches().forget(&check.id);
                return Ok(Checked::Valid);
            }
        }
        Ok(checked)
    }

    async fn start(&self, question: Arc<Question>, deadline: Deadline) -> Result<(PendingVerdict, Source), NoVerdict> {
        let Question { check, attempt, .. } = &*question;
        let bytes = check.bytes().clamp(MIN_SEARCH_BYTES, SEARCH_POOL_BYTES);
        let share = deadline.acquire(&self.pool, bytes).await.map_err(|_| NoVerdict::OutOfTime)?;
        let mut searches = self.searches();
        // Another retry may have started it meanwhile.
        if let Some(progress) = searches.find(&check.id, attempt, Instant::now()) {
            return Ok((progress, Source::Joined));
        }
        let (verdict, progress) = watch::channel(None);
        searches.insert(check.id.clone(), progress.clone(), Instant::now());
        let client = self.client.clone();
        tokio::spawn(async move {
            let dry_runs = DryRuns { client: &client, path: &question.path };
            verdict.send_replace(Some(dry_runs.search(&question.check, MAX_SEARCH_TIME).await));
            drop(share);
        });
        Ok((progress, Source::Own))
    }

    fn searches(&self) -> MutexGuard<'_, Searches> {
        self.searches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
