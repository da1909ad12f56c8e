//! Readies a sandbox's files for a snapshot, in which no process will be running.

use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use prestage_wire::inside::DOCKER_DATA;

use crate::files;

/// Removes a changed file if it is a socket or a pid file, and returns the disk that it takes in a snapshot.
pub fn tidy(path: &Path, file: &Metadata) -> u64 {
    if ["/dev", "/proc", "/run"].iter().any(|in_memory| path.starts_with(in_memory)) {
        return 0;
    }
    let is_pid_file = file.is_file()
        && (path.extension().is_some_and(|extension| extension == "pid") || path.ends_with("pid"))
        && files::read(&path.to_string_lossy(), 4096).is_ok_and(|text| starts_with_a_pid(&text));
    // Docker's images are not ours to edit, and its daemon clears what is stale.
    let is_stale = (is_pid_file || file.file_type().is_socket()) && !path.starts_with(DOCKER_DATA);
    if is_stale && files::remove(path.as_os_str().as_bytes()).is_ok() {
        return 0;
    }
    // Package managers link one file into many places.
    file.blocks() * 512 / if file.is_dir() { 1 } else { file.nlink().max(1) }
}

fn starts_with_a_pid(text: &[u8]) -> bool {
    String::from_utf8_lossy(text).lines().next().is_some_and(|line| line.trim().parse::<u32>().is_ok())
}
