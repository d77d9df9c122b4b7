//! Which work runs where, so that cheap reviews and probes never wait for costly ones.

use std::io;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::intake::{Deadline, Received, Refusal};
use super::reviewer::{Cost, Progress, Reviewed};
use super::worker_pool::{WorkerPool, surviving_a_panic};

/// Without users' rules, a review up to this size takes about a millisecond, and is done where it arrives.
const INLINE_BYTES: usize = 256 << 10;
/// Each may take 128 MiB, and together they must fit the chart's memory limit.
const CONCURRENT_SCRIPTS: usize = 2;
/// Of those, how many may be scripts that have been slow of late.
const CONCURRENT_SLOW_SCRIPTS: usize = 1;
/// A tree can be many times the size of its text.
const CONCURRENT_LARGE_REVIEWS: usize = 1;
const CONCURRENT_COSTLY_PATHS: usize = 1;

pub struct Workers {
    large_reviews: WorkerPool,
    costly_paths: WorkerPool,
    scripts: WorkerPool,
    slow_scripts: Arc<Semaphore>,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        Ok(Self {
            large_reviews: WorkerPool::start("large-review", CONCURRENT_LARGE_REVIEWS)?,
            costly_paths: WorkerPool::start("costly-paths", CONCURRENT_COSTLY_PATHS)?,
            scripts: WorkerPool::start("script", CONCURRENT_SCRIPTS)?,
            slow_scripts: Arc::new(Semaphore::new(CONCURRENT_SLOW_SCRIPTS)),
        })
    }

    /// Tries a review in the cheapest place, and moves it on for as long as it asks for more.
    pub async fn review(
        &self,
        mut body: Received,
        deadline: Deadline,
        attempt: impl Fn(&[u8], Cost) -> Result<Progress, Refusal> + Clone + Send + 'static,
    ) -> Result<(Received, Reviewed), Refusal> {
        let mut cost = Cost::Cheap;
        loop {
            let progress = match self.pool_for(cost, body.bytes.len()) {
                None => surviving_a_panic(|| attempt(&body.bytes, cost))?,
                Some(pool) => {
                    let share = if cost == Cost::SlowScript {
                        Some(deadline.acquire(&self.slow_scripts, 1).await?)
                    } else {
                        None
                    };
                    let attempt = attempt.clone();
                    // The body and the share go with the work, and count for as long as that runs, even if the client
                    // leaves.
                    let job = move || {
                        let progress = attempt(&body.bytes, cost);
                        drop(share);
                        (body, progress)
                    };
                    let progress;
                    (body, progress) = pool.run(deadline, job).await?;
                    progress
                }
            };
            match progress? {
                Progress::Done(reviewed) => return Ok((body, reviewed)),
                Progress::Needs(more) => cost = more,
            }
        }
    }

    /// For work that runs a script's top level.
    pub fn scripts(&self) -> &WorkerPool {
        &self.scripts
    }

    fn pool_for(&self, cost: Cost, bytes: usize) -> Option<&WorkerPool> {
        match cost {
            Cost::Cheap if bytes <= INLINE_BYTES => None,
            Cost::Cheap => Some(&self.large_reviews),
            Cost::CostlyPaths => Some(&self.costly_paths),
            Cost::Script | Cost::SlowScript => Some(&self.scripts),
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::http::Uri;

    use super::*;

    #[tokio::test]
    async fn a_panic_costs_its_review_and_nothing_else() {
        let workers = Workers::start().unwrap();
        for pool in [Cost::Cheap, Cost::CostlyPaths, Cost::Script, Cost::SlowScript] {
            let review = |is_fatal: bool| {
                workers.review(Received::default(), Deadline::of(&Uri::default()), move |_, allowed| {
                    if allowed < pool {
                        return Ok(Progress::Needs(pool));
                    }
                    assert!(!is_fatal, "a planted bug");
                    Ok(Progress::Done(Reviewed::Answer(b"answer".into())))
                })
            };
            // More often than the pool has threads.
            for _ in 0..=CONCURRENT_SCRIPTS {
                assert!(matches!(review(true).await, Err(Refusal::Crashed)), "{pool:?}");
            }
            assert!(
                matches!(review(false).await, Ok((_, Reviewed::Answer(answer))) if answer == b"answer"),
                "{pool:?}"
            );
        }
    }
}
