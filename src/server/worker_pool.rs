//! A fixed few threads for work that must not hold up the async ones.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use tokio::sync::oneshot;

use super::intake::{Deadline, Refusal};
use crate::lua::STACK_BYTES;

type Job = Box<dyn FnOnce() + Send>;

pub struct WorkerPool(mpsc::Sender<Job>);

impl WorkerPool {
    pub fn start(name: &str, threads: usize) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel::<Job>();
        let receiver = Arc::new(Mutex::new(receiver));
        for receiver in std::iter::repeat_n(receiver, threads) {
            let next = move || receiver.lock().ok()?.recv().ok();
            thread::Builder::new()
                .name(name.into())
                .stack_size(STACK_BYTES)
                .spawn(|| std::iter::from_fn(next).for_each(|job| job()))?;
        }
        Ok(Self(sender))
    }

    /// Does the work in its turn, unless by then it is too late or the client has left.
    pub async fn run<T: Send + 'static>(
        &self,
        deadline: Deadline,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let (reply, result) = oneshot::channel();
        let job = move || {
            let is_wanted = !reply.is_closed() && !deadline.has_waited_enough();
            let _ = reply.send(if is_wanted { surviving_a_panic(work) } else { Err(Refusal::Busy) });
        };
        self.0.send(Box::new(job)).map_err(|_| Refusal::Crashed)?;
        result.await.unwrap_or(Err(Refusal::Crashed))
    }
}

/// No input should cause one. If one does, it costs that review and nothing else.
pub fn surviving_a_panic<T>(work: impl FnOnce() -> T) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Refusal::Crashed)
}
