//! The files that differ from the sandbox's layers.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use prestage_wire::inside::DOCKER_DATA;
use rustix::fs::OFlags;
use walkdir::os::unix::MetadataExt;
use walkdir::{DirEntry, WalkDir};

use super::files::open_regular;
use crate::os::{if_present, path_of};

/// A second, and more than the clock that stamps files can lag.
const BACKDATING: Duration = Duration::from_millis(1020);
const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;

/// How changed files are told from the rest.
pub enum Changes {
    /// They are all that is in the overlay's upper folder.
    Upper(OwnedFd),
    /// A container cannot see that folder. They are the files whose ctime, which no program can set, is this late.
    Since {
        created: SystemTime,
        /// One moment by both clocks, to tell when the time of day has been set back.
        booted: (SystemTime, Instant),
    },
}

/// A file that may have changed.
pub struct Changed {
    /// Its path as the sandbox sees it.
    pub path: PathBuf,
    /// Where the runner reads it.
    pub entry: DirEntry,
}

impl Changes {
    pub fn since(created: SystemTime) -> Self {
        Self::Since { created, booted: (SystemTime::now(), Instant::now()) }
    }

    fn under(&self, dir: &str, keep: impl FnMut(&DirEntry) -> bool) -> io::Result<Vec<Changed>> {
        let (created, (time_of_day, instant)) = match self {
            Self::Upper(upper) => return walk(&path_of(upper).join(dir.trim_start_matches('/')), dir.as_ref(), keep),
            Self::Since { created, booted } => (*created, *booted),
        };
        let set_back = (time_of_day + instant.elapsed()).duration_since(SystemTime::now()).unwrap_or_default();
        let since = (created - set_back).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let since = (since.as_secs() as i64, i64::from(since.subsec_nanos()));
        let mut all = walk(dir.as_ref(), dir.as_ref(), keep)?;
        all.retain(|file| !file.entry.metadata().is_ok_and(|file| (file.ctime(), file.ctime_nsec()) < since));
        Ok(all)
    }

    /// What has changed in the root, and everything in Docker's data and in the file systems that live in memory.
    pub fn all(&self) -> io::Result<Vec<Changed>> {
        let mut changed = self.under("/", |_| true)?;
        for mount in memory_mounts()?.into_iter().chain([DOCKER_DATA.into()]) {
            // A folder lists a device that is mounted over a file as that file.
            let is_as_listed = |entry: &DirEntry| !entry.file_type().is_file() || entry.path().is_file();
            changed.extend(walk(&mount, &mount, is_as_listed)?);
        }
        Ok(changed)
    }

    fn under_except(&self, dir: &str, except: &[String]) -> io::Result<Vec<Changed>> {
        self.under(dir, |entry| entry.depth() != 1 || !except.iter().any(|name| entry.file_name() == name.as_str()))
    }

    pub fn backdate(&self, dir: &str, except: &[String]) -> io::Result<()> {
        let latest = SystemTime::now() - BACKDATING;
        for Changed { path, entry } in self.under_except(dir, except)? {
            if entry.file_type().is_file() && entry.metadata()?.modified()? > latest {
                open_regular(&path, OFlags::RDONLY | OFlags::NOFOLLOW)?.set_modified(latest)?;
            }
        }
        Ok(())
    }

    pub fn fingerprint(&self, dir: &str, except: &[String]) -> io::Result<u64> {
        let mut sum = 0u64;
        for Changed { path, entry } in self.under_except(dir, except)? {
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

/// Each once: ours, and those that only a container sees.
fn memory_mounts() -> io::Result<Vec<PathBuf>> {
    let mut mounts = memory_mounts_of("self")?;
    let mut namespaces = HashSet::from([std::fs::read_link("/proc/self/ns/mnt")?]);
    for pid in crate::processes::list()?.iter().map(|process| process.pid.to_string()) {
        if std::fs::read_link(format!("/proc/{pid}/ns/mnt")).is_ok_and(|namespace| namespaces.insert(namespace)) {
            let theirs = memory_mounts_of(&pid).unwrap_or_default();
            mounts.extend(theirs.iter().map(|at| format!("/proc/{pid}/root{at}")));
        }
    }
    let mut devices = HashSet::new();
    let is_new = |at: &PathBuf| {
        let in_memory = rustix::fs::statfs(at).is_ok_and(|system| [TMPFS, RAMFS].contains(&(system.f_type as u32)));
        in_memory && rustix::fs::stat(at).is_ok_and(|top| at.is_dir() && devices.insert(top.st_dev))
    };
    Ok(mounts.into_iter().map(PathBuf::from).filter(is_new).collect())
}

fn memory_mounts_of(process: &str) -> io::Result<Vec<String>> {
    let table = std::fs::read(format!("/proc/{process}/mounts"))?;
    let mount_point = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, at, "tmpfs" | "ramfs", ..] => Some(at.replace("\\040", " ").replace("\\134", "\\")),
        _ => None,
    };
    Ok(String::from_utf8_lossy(&table).lines().filter_map(mount_point).collect())
}
