//! The time and memory that a script may take.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

pub const MEMORY: usize = 128 << 20;
pub const OUT_OF_MEMORY: &str = "the script needs more than its 128 MiB";
pub const TIME: Duration = Duration::from_secs(1);
const OUT_OF_TIME: &str = "the script ran for more than its 1 s";

pub const BRIEF_TIME: Duration = Duration::from_millis(1);
const BRIEF_MEMORY: usize = 4 << 20;

/// What a run may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Limits {
    /// For a review: its writer waits, whatever the reason.
    WallTime,
    /// For a verdict that is remembered, which a pause of the process must not sway.
    CpuTime,
    /// For a first try on a thread that other reviews wait for. After any error, the script runs again elsewhere. It
    /// counts CPU time, because giving up after a pause would only do the work twice.
    Brief,
}

#[derive(Clone, Copy)]
struct Deadline {
    /// CPU time runs no faster than the wall's and costs a system call to read, so it is not read before this.
    earliest: Instant,
    cpu_time: Option<Duration>,
    limits: Limits,
}

thread_local! {
    /// Of the script that this thread is running.
    static DEADLINE: Cell<Deadline> = Cell::new(Deadline { earliest: Instant::now(), cpu_time: None, limits: Limits::WallTime });
}

pub fn start(limits: Limits) {
    let (time, cpu_time) = match limits {
        Limits::WallTime => (TIME, None),
        Limits::CpuTime => (TIME, Some(thread_cpu_time() + TIME)),
        Limits::Brief => (BRIEF_TIME, Some(thread_cpu_time() + BRIEF_TIME)),
    };
    DEADLINE.set(Deadline { earliest: Instant::now() + time, cpu_time, limits });
}

pub fn memory() -> usize {
    if DEADLINE.get().limits == Limits::Brief { BRIEF_MEMORY } else { MEMORY }
}

/// Fails unless the script may go on after `pcall` has caught an error. Running out of time is not for it to catch. In
/// a brief run nothing is, since the error may be a lack of memory that a full run would not meet.
pub fn check_caught() -> mlua::Result<()> {
    if DEADLINE.get().limits == Limits::Brief { Err(mlua::Error::runtime(OUT_OF_MEMORY)) } else { check_time() }
}

pub fn check_time() -> mlua::Result<()> {
    let deadline = DEADLINE.get();
    if Instant::now() < deadline.earliest {
        return Ok(());
    }
    let Some(left) = deadline.cpu_time.and_then(|end| end.checked_sub(thread_cpu_time())) else {
        return Err(mlua::Error::runtime(OUT_OF_TIME));
    };
    DEADLINE.set(Deadline { earliest: Instant::now() + left, ..deadline });
    Ok(())
}

/// For how long this thread has computed.
pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
