//! Readies a sandbox's files for a snapshot, in which no process will be running.

use std::io;
use std::os::unix::ffi::OsStrExt;

use prestage_wire::inside::DOCKER_DATA;
use walkdir::os::unix::{FileTypeExt, MetadataExt};

use super::changes::{Changed, Changes};
use super::files;
use crate::os::if_present;

/// Removes the sockets and pid files that setup made, and returns the disk that the rest takes.
pub fn tidy(changes: &Changes) -> io::Result<u64> {
    let mut bytes = 0;
    let is_kept = |file: &Changed| !["/dev", "/proc", "/run"].iter().any(|in_memory| file.path.starts_with(in_memory));
    for Changed { path, entry } in changes.all()?.into_iter().filter(is_kept) {
        let is_pid_file = entry.file_type().is_file()
            && (path.extension().is_some_and(|extension| extension == "pid") || entry.file_name() == "pid")
            && files::read(&path.to_string_lossy(), 4096).is_ok_and(|text| starts_with_a_pid(&text));
        // Docker's images are not ours to edit, and its daemon clears what is stale.
        if (is_pid_file || entry.file_type().is_socket()) && !path.starts_with(DOCKER_DATA) {
            files::remove(path.as_os_str().as_bytes())?;
        } else if let Some(file) = if_present(entry.metadata().map_err(Into::into))? {
            // Package managers link one file into many places.
            bytes += file.blocks() * 512 / if file.is_dir() { 1 } else { file.nlink().max(1) };
        }
    }
    Ok(bytes)
}

fn starts_with_a_pid(text: &[u8]) -> bool {
    String::from_utf8_lossy(text).lines().next().is_some_and(|line| line.trim().parse::<u32>().is_ok())
}
