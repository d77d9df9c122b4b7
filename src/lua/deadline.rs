//! The time limit of the script that this thread is running.

use std::cell::Cell;
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(1);

thread_local! {
    static END: Cell<Instant> = Cell::new(Instant::now());
}

pub fn start() {
    END.set(Instant::now() + TIME_LIMIT);
}

pub fn check() -> mlua::Result<()> {
    if Instant::now() < END.get() { Ok(()) } else { Err(mlua::Error::runtime("the script ran for more than its 1 s")) }
}
