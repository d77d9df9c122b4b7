//! Reads request bodies within a fixed amount of memory and the request's own time.
//!
//! A body's first bytes are free, so ordinary reviews never wait and a sender that trickles holds
//! nothing. Past them it reserves its whole size from one of two pools, so that moderate reviews do
//! not queue behind huge ones.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{StatusCode, Uri};
use http_body_util::BodyExt;
use jiff::SignedDuration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

pub const UNCOUNTED_BYTES: usize = 32 << 10;
const MODERATE_BYTES: usize = 1 << 20;
const MAX_BYTES: usize = 32 << 20;
/// A value takes up to thirty times its text in memory. Two objects that etcd can store have 1.6 million at most.
const MAX_VALUES: usize = 2_000_000;
const MODERATE_POOL: usize = 16 << 20;
const LARGE_POOL: usize = 48 << 20;
const MAX_WAITING: usize = 256;
/// While others wait for memory, a body that holds some must arrive this fast or give it up.
const MIN_BYTES_PER_SECOND: f64 = (1 << 20) as f64;
const PATIENCE: Duration = Duration::from_secs(1);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("not an AdmissionReview: {0}")]
    Malformed(String),
    #[error("the review is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the review has over {MAX_VALUES} values")]
    TooManyValues,
    #[error("the review did not arrive in time")]
    TooSlow,
    #[error("too many reviews are under way; try again")]
    Busy,
    #[error("not ready: {0}")]
    NotReady(String),
    #[error("the review failed; this is a bug")]
    Crashed,
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge | Self::TooManyValues => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::NotReady(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Crashed => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

/// The time that the API server gives a request, from its `timeout` parameter.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub arrival: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn of(uri: &Uri) -> Self {
        let given = uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("timeout="));
        let given = given.and_then(|text| Duration::try_from(text.parse::<SignedDuration>().ok()?).ok());
        Self {
            arrival: Instant::now(),
            timeout: given.filter(|time| !time.is_zero()).unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT),
        }
    }

    fn end(self) -> Instant {
        self.arrival + self.timeout
    }

    /// A request waits for half its time at most, which leaves the rest for the work or for the API server's retry.
    fn end_of_waiting(self) -> Instant {
        self.arrival + self.timeout / 2
    }

    pub fn time_to_wait(self) -> Duration {
        self.end_of_waiting().saturating_duration_since(Instant::now())
    }

    /// The time that is left, for a second round of waiting.
    pub fn rest(self) -> Self {
        let now = Instant::now();
        Self { arrival: now, timeout: self.end().saturating_duration_since(now) }
    }

    pub fn has_waited_enough(self) -> bool {
        Instant::now() > self.end_of_waiting()
    }

    pub async fn acquire(self, pool: &Arc<Semaphore>, amount: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let permit = pool.clone().acquire_many_owned(u32::try_from(amount).unwrap_or(u32::MAX));
        timeout_at(self.end_of_waiting(), permit).await.ok().and_then(Result::ok).ok_or(Refusal::Busy)
    }
}

/// A whole body, which counts against the pools for as long as it lives.
#[derive(Default)]
pub struct Received {
    pub bytes: Bytes,
    _reservation: Option<OwnedSemaphorePermit>,
}

pub struct Intake {
    moderate: Arc<Semaphore>,
    large: Arc<Semaphore>,
    waiting_room: Semaphore,
}

impl Intake {
    pub fn new() -> Self {
        let pool = |bytes| Arc::new(Semaphore::new(bytes));
        Self { moderate: pool(MODERATE_POOL), large: pool(LARGE_POOL), waiting_room: Semaphore::new(MAX_WAITING) }
    }

    pub async fn receive(&self, mut body: Body, deadline: Deadline) -> Result<Received, Refusal> {
        let received =
            timeout_at(deadline.end(), self.read(&mut body, deadline)).await.unwrap_or(Err(Refusal::TooSlow));
        // Closing on unread data resets the connection, and the client would never see why.
        match received {
            Err(Refusal::Busy) => discard(body, deadline.timeout).await,
            Err(Refusal::TooLarge) => discard(body, PATIENCE).await,
            _ => {}
        }
        received
    }

    async fn read(&self, body: &mut Body, deadline: Deadline) -> Result<Received, Refusal> {
        let declared = body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        if declared > Some(MAX_BYTES) {
            return Err(Refusal::TooLarge);
        }
        let (mut bytes, mut reservation, mut reserved_at) = (Vec::new(), None, None);
        while let Some(chunk) = self.next_chunk_in_time(body, reserved_at, bytes.len()).await? {
            let size = bytes.len() + chunk.len();
            if size > MAX_BYTES {
                return Err(Refusal::TooLarge);
            }
            if size > reservation.as_ref().map_or(UNCOUNTED_BYTES, OwnedSemaphorePermit::num_permits) {
                let whole =
                    declared.unwrap_or(if size <= MODERATE_BYTES { MODERATE_BYTES } else { MAX_BYTES }).max(size);
                let _seat = self.waiting_room.try_acquire().map_err(|_| Refusal::Busy)?;
                let pool = if whole <= MODERATE_BYTES { &self.moderate } else { &self.large };
                reservation = Some(deadline.acquire(pool, whole).await?);
                bytes.reserve_exact(whole - bytes.len());
                reserved_at = Some(Instant::now());
            } else if declared == Some(chunk.len()) && body.is_end_stream() {
                return Ok(Received { bytes: chunk, _reservation: None });
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Received { bytes: bytes.into(), _reservation: reservation })
    }

    async fn next_chunk_in_time(
        &self,
        body: &mut Body,
        reserved_at: Option<Instant>,
        size: usize,
    ) -> Result<Option<Bytes>, Refusal> {
        let Some(reserved_at) = reserved_at else { return next_chunk(body).await };
        let mut due = reserved_at + PATIENCE + Duration::from_secs_f64(size as f64 / MIN_BYTES_PER_SECOND);
        loop {
            match timeout_at(due, next_chunk(body)).await {
                Ok(chunk) => return chunk,
                Err(_) if self.waiting_room.available_permits() < MAX_WAITING => return Err(Refusal::Busy),
                Err(_) => due = Instant::now() + PATIENCE / 10,
            }
        }
    }
}

/// Refuses a body whose tree would not fit into memory, by counting the separators outside its strings.
pub fn limit_values(body: &[u8]) -> Result<(), Refusal> {
    if body.len() <= 2 * MAX_VALUES {
        return Ok(());
    }
    let (mut values, mut is_quoted, mut is_escaped) = (0, false, false);
    for byte in body {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES { Err(Refusal::TooManyValues) } else { Ok(()) }
}

/// Reads to the end, unless the sender pauses for longer than `patience`.
async fn discard(mut body: Body, patience: Duration) {
    let end = Instant::now() + MAX_TIMEOUT;
    while let Ok(Ok(Some(_))) = timeout_at(end.min(Instant::now() + patience), next_chunk(&mut body)).await {}
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, Refusal> {
    let frame = body.frame().await.transpose().map_err(|error| Refusal::Malformed(error.to_string()))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
