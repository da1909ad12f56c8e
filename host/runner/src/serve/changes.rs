//! The files that differ from the sandbox's layers.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::OwnedFd;

use std::path::{Path, PathBuf};

use walkdir::os::unix::MetadataExt;
use walkdir::{DirEntry, WalkDir};

use crate::os::{if_present, path_of};

/// The overlay's upper folder.
pub struct Changes(OwnedFd);

/// A file that may have changed.
pub struct Changed {
    /// Its path as the sandbox sees it.
    pub path: PathBuf,
    /// Where the runner reads it.
    pub entry: DirEntry,
}

impl Changes {
    pub fn new(upper: OwnedFd) -> Self {
        Self(upper)
    }

    /// Everything in the upper folder, and in the file systems that live in memory.
    pub fn all(&self) -> io::Result<Vec<Changed>> {
        let mut changed = walk(&path_of(&self.0), Path::new("/"), |_| true)?;
        for mount in memory_mounts()? {
            // A folder lists a device that is mounted over a file as that file.
            let is_as_listed = |entry: &DirEntry| !entry.file_type().is_file() || entry.path().is_file();
            changed.extend(walk(&mount, &mount, is_as_listed)?);
        }
        Ok(changed)
    }

    pub fn fingerprint(&self, dir: &str, except: &[String]) -> io::Result<u64> {
        let counts =
            |entry: &DirEntry| entry.depth() != 1 || !except.iter().any(|name| entry.file_name() == name.as_str());
        let mut sum = 0u64;
        for Changed { path, entry } in
            walk(&path_of(&self.0).join(dir.trim_start_matches('/')), Path::new(dir), counts)?
        {
            let Some(file) = if_present(entry.metadata().map_err(Into::into))? else { continue };
            // The top folder's own times move with the entries that do not count.
            if entry.depth() > 0 || !file.is_dir() {
                let mut hasher = DefaultHasher::new();
                (path, file.ino(), file.size(), file.ctime(), file.ctime_nsec()).hash(&mut hasher);
                sum = sum.wrapping_add(hasher.finish());
            }
        }
        Ok(sum)
    }
}

fn walk(root: &Path, seen_as: &Path, keep: impl FnMut(&DirEntry) -> bool) -> io::Result<Vec<Changed>> {
    let mut changed = Vec::new();
    for entry in WalkDir::new(root).same_file_system(true).into_iter().filter_entry(keep) {
        if let Some(entry) = if_present(entry.map_err(Into::into))? {
            changed
                .push(Changed { path: seen_as.join(entry.path().strip_prefix(root).unwrap_or(entry.path())), entry });
        }
    }
    Ok(changed)
}

fn memory_mounts() -> io::Result<Vec<PathBuf>> {
    let table = std::fs::read("/proc/self/mounts")?;
    let mount_point = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, at, "tmpfs" | "ramfs", ..] => Some(at.replace("\\040", " ").replace("\\134", "\\").into()),
        _ => None,
    };
    Ok(String::from_utf8_lossy(&table).lines().filter_map(mount_point).collect())
}
