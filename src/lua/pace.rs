//! Whether a script has been slow of late.

use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use super::limits;

/// A usual run takes a thousandth of this.
const SLOW_CPU_TIME: Duration = Duration::from_millis(100);
/// More than one, because a script may run away on some objects only.
pub const QUICK_RUNS_TO_RECOVER: u8 = 8;

#[derive(Default)]
pub struct Pace {
    quick_runs_owed: AtomicU8,
}

impl Pace {
    pub fn is_slow(&self) -> bool {
        self.quick_runs_owed.load(Ordering::Relaxed) > 0
    }

    /// A run is slow if it computes for long or runs out of time. Waiting for a busy CPU is not its fault.
    pub fn measure<T>(&self, run: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let cpu_time_before = limits::thread_cpu_time();
        let result = run();
        let cpu_time = limits::thread_cpu_time().saturating_sub(cpu_time_before);
        if cpu_time >= SLOW_CPU_TIME || start.elapsed() >= limits::TIME {
            self.quick_runs_owed.store(QUICK_RUNS_TO_RECOVER, Ordering::Relaxed);
        } else {
            let _ = self.quick_runs_owed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |owed| owed.checked_sub(1));
        }
        result
    }
}
