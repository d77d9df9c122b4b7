//! Standard error as the log's writer. Under load, the lines of many reviews share one system call.

use std::io::{self, BufWriter, Stderr, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use tracing::Metadata;
use tracing_subscriber::fmt::MakeWriter;

/// A line with this target waits for the end of a [`Batch`]. Any other is written at once, after those that wait.
pub const BATCHED: &str = "kube_retain::batched";

fn output() -> MutexGuard<'static, BufWriter<Stderr>> {
    static OUTPUT: LazyLock<Mutex<BufWriter<Stderr>>> = LazyLock::new(|| BufWriter::new(io::stderr()).into());
    OUTPUT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it writes all lines that wait.
pub struct Batch;

impl Drop for Batch {
    fn drop(&mut self) {
        let _ = output().flush();
    }
}

#[derive(Default)]
pub struct Writer {
    may_wait: bool,
}

impl MakeWriter<'_> for Writer {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self::default()
    }

    fn make_writer_for(&self, line: &Metadata<'_>) -> Self {
        Self { may_wait: line.target() == BATCHED }
    }
}

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        output().write_all(line)?;
        if !self.may_wait {
            self.flush()?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        output().flush()
    }
}
