//! A bound on open connections that makes room for a new one instead of turning it away.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tokio::sync::Notify;

const WEBHOOK_LIMIT: u64 = 4096;
const ADMIN_LIMIT: u64 = 64;
/// For the API server, files and the runtime.
const OTHER_FILES: u64 = 64;
/// A connection that has sent no request after this long is the first to go.
const GRACE_MILLIS: u64 = 1000;

pub struct Connections {
    limit: u64,
    epoch: Instant,
    next_id: AtomicU64,
    open: Mutex<HashMap<u64, Arc<Activity>>>,
}

/// Times are milliseconds since the epoch.
struct Activity {
    accepted: u64,
    /// Zero until the first request.
    last_request: AtomicU64,
    evicted: Notify,
}

/// Among those of one kind, the earlier time is the less useful.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Usefulness {
    SilentSince(u64),
    LastActive(u64),
}

impl Activity {
    fn usefulness(&self, now: u64) -> Usefulness {
        match self.last_request.load(Ordering::Relaxed) {
            0 if now.saturating_sub(self.accepted) >= GRACE_MILLIS => Usefulness::SilentSince(self.accepted),
            0 => Usefulness::LastActive(self.accepted),
            last => Usefulness::LastActive(last),
        }
    }
}

/// A connection's place. Dropping it gives the place up.
pub struct Slot {
    id: u64,
    activity: Arc<Activity>,
    connections: Arc<Connections>,
}

impl Connections {
    /// Raises the process's limit on open files as far as is needed, and may be.
    pub fn for_the_webhook() -> Arc<Self> {
        let files = rlimit::increase_nofile_limit(WEBHOOK_LIMIT + ADMIN_LIMIT + OTHER_FILES).unwrap_or(1024);
        Self::up_to(files.saturating_sub(ADMIN_LIMIT + OTHER_FILES).clamp(16, WEBHOOK_LIMIT))
    }

    pub fn for_the_admin_port() -> Arc<Self> {
        Self::up_to(ADMIN_LIMIT)
    }

    fn up_to(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, epoch: Instant::now(), next_id: 0.into(), open: Mutex::default() })
    }

    fn now(&self) -> u64 {
        u64::try_from(self.epoch.elapsed().as_millis()).unwrap_or(u64::MAX).max(1)
    }

    pub fn admit(self: &Arc<Self>) -> Slot {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let now = self.now();
        let activity = Arc::new(Activity { accepted: now, last_request: 0.into(), evicted: Notify::new() });
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if open.len() as u64 >= self.limit {
            let least_useful = open.iter().min_by_key(|(id, activity)| (activity.usefulness(now), **id));
            if let Some(activity) = least_useful.map(|(id, _)| *id).and_then(|id| open.remove(&id)) {
                activity.evicted.notify_one();
            }
        }
        open.insert(id, activity.clone());
        Slot { id, activity, connections: self.clone() }
    }
}

impl Slot {
    pub fn note_request(&self) {
        self.activity.last_request.store(self.connections.now(), Ordering::Relaxed);
    }

    pub async fn evicted(&self) {
        self.activity.evicted.notified().await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.connections.open.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.id);
    }
}
