//! Waits for the API server's verdict on a merge. It holds no worker meanwhile, so other reviews do not wait with it.

use kube::Client;
use tokio::sync::Semaphore;

use super::intake::Deadline;
use crate::cluster::check::{DryRuns, NoVerdict};
use crate::retain::{Check, Checked};

/// Each holds an object's text, and takes a seat of the API server's beside the write that it is for.
const CONCURRENT_CHECKS: usize = 16;

pub struct Checker {
    client: Client,
    seats: Semaphore,
}

pub struct Question {
    pub check: Check,
    /// The object's path on the API server.
    pub path: String,
}

pub type Verdict = Result<Checked, NoVerdict>;

impl Checker {
    pub fn new(client: Client) -> Self {
        Self { client, seats: Semaphore::new(CONCURRENT_CHECKS) }
    }

    pub async fn ask(&self, question: &Question, deadline: Deadline) -> Verdict {
        let seat = tokio::time::timeout(deadline.time_to_wait(), self.seats.acquire()).await;
        let _seat = seat.map_err(|_| NoVerdict::OutOfTime)?;
        DryRuns { client: &self.client, path: &question.path }.check(&question.check, deadline.time_to_wait()).await
    }
}
