//! Follows files by reading them again and again. Unlike change notifications, that sees renames and symlink swaps.

use std::time::Duration;

use anyhow::Result;

const INTERVAL: Duration = Duration::from_millis(400);

/// Calls `apply` on a thread of its own whenever what `read` gives has changed and then held still,
/// so that a file caught in the middle of being written is never taken for the new version.
pub fn follow<T: PartialEq + Send + 'static>(
    initial: T,
    read: impl Fn() -> Result<T> + Send + 'static,
    mut apply: impl FnMut(Result<&T, &str>) + Send + 'static,
) -> std::io::Result<()> {
    let poll = move || {
        let mut applied = Ok(initial);
        let mut previous = None;
        loop {
            std::thread::sleep(INTERVAL);
            let current = read().map_err(|error| format!("{error:#}"));
            if current == applied {
                previous = None;
            } else if previous.as_ref() == Some(&current) {
                apply(current.as_ref().map_err(String::as_str));
                applied = current;
            } else {
                previous = Some(current);
            }
        }
    };
    std::thread::Builder::new().name("reload".into()).spawn(poll).map(drop)
}
