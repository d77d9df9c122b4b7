//! Which policy or hold a replica looks at next.
//!
//! All replicas hear of a change at the same moment. If each wrote the status at once, all writes but one would
//! conflict. So each replica waits for a random time, and most then see through their watch that the work is done.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

/// This also bounds the writes of replicas that disagree in the middle of an upgrade.
const LONGEST_WAIT_MILLIS: u64 = 800;

pub struct Queue<S> {
    state: Mutex<State<S>>,
    changed: Notify,
}

struct State<S> {
    /// By uid.
    subjects: HashMap<String, S>,
    due_at: HashMap<String, Instant>,
    order: BTreeSet<(Instant, String)>,
}

impl<S> Default for Queue<S> {
    fn default() -> Self {
        let state = State { subjects: HashMap::new(), due_at: HashMap::new(), order: BTreeSet::new() };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }
}

impl<S: Clone> Queue<S> {
    /// `None` is for an object that is gone.
    pub fn set(&self, uid: &str, subject: Option<S>) {
        match subject {
            Some(subject) => self.lock().subjects.insert(uid.to_owned(), subject),
            None => self.lock().subjects.remove(uid),
        };
        self.look_again(uid, Duration::ZERO);
    }

    pub fn replace_all(&self, subjects: HashMap<String, S>) {
        self.lock().subjects = subjects;
        self.look_at_all_again();
    }

    pub(super) fn look_at_all_again(&self) {
        let uids: Vec<_> = self.lock().subjects.keys().cloned().collect();
        uids.iter().for_each(|uid| self.look_again(uid, Duration::ZERO));
    }

    /// An object that is due sooner already keeps its place.
    pub(super) fn look_again(&self, uid: &str, after: Duration) {
        let wait = Duration::from_millis(RandomState::new().hash_one(uid) % LONGEST_WAIT_MILLIS);
        let mut due = Instant::now() + after + wait;
        let State { due_at, order, .. } = &mut *self.lock();
        if let Some(earlier) = due_at.get(uid).copied() {
            order.remove(&(earlier, uid.to_owned()));
            due = due.min(earlier);
        }
        due_at.insert(uid.to_owned(), due);
        order.insert((due, uid.to_owned()));
        self.changed.notify_one();
    }

    /// Waits until an object is due, and returns its uid and its latest state. It is safe to cancel.
    pub(super) async fn next(&self) -> (String, S) {
        loop {
            let first = self.lock().order.first().map(|(due, _)| *due);
            match first {
                None => self.changed.notified().await,
                Some(due) if due > Instant::now() => drop(tokio::time::timeout_at(due, self.changed.notified()).await),
                Some(_) => {
                    if let Some(next) = self.pop() {
                        return next;
                    }
                }
            }
        }
    }

    /// `None` if the first in line has been deleted since.
    fn pop(&self) -> Option<(String, S)> {
        let mut state = self.lock();
        let (_, uid) = state.order.pop_first()?;
        state.due_at.remove(&uid);
        let subject = state.subjects.get(&uid)?.clone();
        Some((uid, subject))
    }

    fn lock(&self) -> MutexGuard<'_, State<S>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn an_object_comes_up_once_in_its_latest_state_and_a_deleted_one_does_not() {
        let queue = Queue::default();
        for (uid, state) in [("a", Some(1)), ("b", Some(1)), ("a", Some(2)), ("b", None)] {
            queue.set(uid, state);
        }
        queue.look_again("a", Duration::from_hours(1));
        tokio::time::sleep(Duration::from_millis(LONGEST_WAIT_MILLIS)).await;
        assert_eq!(queue.next().now_or_never(), Some(("a".to_owned(), 2)));
        assert_eq!(queue.next().now_or_never(), None);
    }
}
