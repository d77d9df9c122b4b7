//! Does one step for each of many objects, a few at a time.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::cli::terminal::Progress;

/// Enough to hide the round trip to a distant API server, and too few to crowd out its other clients.
pub const AT_ONCE: usize = 8;

/// The steps' results in their order, or the first failure. `task` is shown on a terminal meanwhile.
pub async fn run<T>(
    task: &'static str,
    steps: impl ExactSizeIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let mut progress = Progress::start(task, steps.len());
    stream::iter(steps).buffered(AT_ONCE).inspect(|_| progress.advance()).try_collect().await
}
