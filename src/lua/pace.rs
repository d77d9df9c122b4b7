//! How long a script's runs have taken of late.

use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use super::limits;
use crate::retain::rule::policy::Pace;

/// A usual run takes a thousandth of this.
const SLOW_CPU_TIME: Duration = Duration::from_millis(100);
/// More than one, because a script may run away on some objects only.
pub const RUNS_TO_RECOVER: u8 = 8;

#[derive(Default)]
pub struct Stopwatch {
    runs_until_no_longer_slow: AtomicU8,
    /// Zero for a new script, since a try that fails costs only a millisecond.
    runs_until_quick_again: AtomicU8,
}

impl Stopwatch {
    pub fn pace(&self) -> Pace {
        if self.runs_until_no_longer_slow.load(Ordering::Relaxed) > 0 {
            Pace::Slow
        } else if self.runs_until_quick_again.load(Ordering::Relaxed) > 0 {
            Pace::Usual
        } else {
            Pace::Quick
        }
    }

    pub fn note_failed_brief_run(&self) {
        self.runs_until_quick_again.store(RUNS_TO_RECOVER, Ordering::Relaxed);
    }

    /// A run is slow if it computes for long or runs out of time. Waiting for a busy CPU is not its fault.
    pub fn measure<T, E>(&self, run: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let (start, cpu_time_before) = (Instant::now(), limits::thread_cpu_time());
        let result = run();
        let cpu_time = limits::thread_cpu_time().saturating_sub(cpu_time_before);
        let is_slow = cpu_time >= SLOW_CPU_TIME || start.elapsed() >= limits::TIME;
        let is_quick = cpu_time < limits::BRIEF_TIME / 2 && result.is_ok();
        update(&self.runs_until_no_longer_slow, |runs| if is_slow { RUNS_TO_RECOVER } else { runs.saturating_sub(1) });
        update(&self.runs_until_quick_again, |runs| if is_quick { runs.saturating_sub(1) } else { RUNS_TO_RECOVER });
        result
    }
}

fn update(count: &AtomicU8, next: impl Fn(u8) -> u8) {
    let _ = count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |runs| Some(next(runs)));
}
