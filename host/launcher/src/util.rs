//! Small helpers that several modules share.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use prestage_model::{Context, Result};
pub use prestage_sandbox::blocking;
use sha2::{Digest, Sha256};

pub fn millis_since(start: Instant) -> u64 {
    start.elapsed().as_millis() as u64
}

/// After this much output has passed, gives the buffers that it freed back to the system, which glibc would not.
pub fn shrink_after(output_bytes: u64) {
    #[cfg(target_env = "gnu")]
    if output_bytes > prestage_wire::MAX_CHUNK as u64 {
        // SAFETY: it touches only memory that is free.
        unsafe { libc::malloc_trim(0) };
    }
}

/// Waits, for a few seconds at most, while far more threads want a core than there are cores.
pub async fn let_a_rush_pass() {
    let waiting = || std::fs::read_to_string("/proc/loadavg").ok()?.split([' ', '/']).nth(3)?.parse::<usize>().ok();
    let cores = LazyCell::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    for _ in 0..10 {
        if waiting().is_none_or(|waiting| waiting <= 3 || waiting <= 3 * *cores) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// Text as one word of a shell.
pub fn quote(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}

/// Matches each glob, and all that is in a folder that one matches.
pub fn globs_and_below(globs: impl IntoIterator<Item = String>) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in globs.into_iter().flat_map(|glob| [format!("{glob}/**"), glob]) {
        set.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
    }
    set.build()
}

/// The keys whose value is new or changed, with it, and those that are gone.
pub fn differences<'m>(
    from: &'m BTreeMap<String, String>,
    to: &'m BTreeMap<String, String>,
) -> impl Iterator<Item = (&'m str, Option<&'m str>)> {
    let gone = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.as_str(), None));
    gone.chain(
        to.iter()
            .filter(|(key, value)| from.get(*key) != Some(value))
            .map(|(key, value)| (key.as_str(), Some(value.as_str()))),
    )
}

pub fn random() -> Result<u64> {
    getrandom::u64().or_fail("internal", "make an id")
}

/// Half of a SHA-256, in hex.
pub fn short_digest(content: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(content)[..16])
}

/// A reader finds the old content or the new, whole.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// For a program that gets an environment of its own. Given a bare name and such an environment, the standard library
/// forks this whole process, which is slow for a large one.
pub fn command(program: &str) -> tokio::process::Command {
    let path = prestage_sandbox::on_path(program).filter(|path| path.is_absolute());
    tokio::process::Command::new(path.unwrap_or_else(|| program.into()))
}
