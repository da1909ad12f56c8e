//! Waiting for the disk, or for another process, without holding up the runtime.

use std::fs::{File, TryLockError};
use std::path::Path;

use prestage_model::{Context, Result};

/// Runs work that blocks on a thread where that is allowed.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_fail("internal", "finish a background task")?
}

/// Locks a folder, or a file that is made if it is missing, once no one else has it locked. The turn lasts until the
/// answer is dropped or this process dies.
pub async fn take_turn(path: &Path) -> Result<File> {
    if let Some(turn) = try_turn(path)? {
        return Ok(turn);
    }
    let (file, doing) = (open(path)?, format!("lock {}", path.display()));
    blocking(move || file.lock().map(|()| file).or_fail("home", doing)).await
}

/// The same, or `None` at once if it is someone else's turn.
pub fn try_turn(path: &Path) -> Result<Option<File>> {
    let file = open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        locked => locked.map(|()| Some(file)).or_fail("home", format_args!("lock {}", path.display())),
    }
}

fn open(path: &Path) -> Result<File> {
    let file = if path.is_dir() { File::open(path) } else { File::options().create(true).append(true).open(path) };
    file.or_fail("home", format_args!("lock {}", path.display()))
}
