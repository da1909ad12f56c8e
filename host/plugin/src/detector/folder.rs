//! A repository in a folder of this machine.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::Path;

use prestage_model::{Context, Result};
use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::{Content, MAX_FILE_BYTES, Reader, Repository};

struct Folder(OwnedFd);

impl Repository {
    /// These files of a folder.
    pub fn in_folder(dir: &Path, paths: Vec<String>) -> Result<Self> {
        let root = rustix::fs::open(dir, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        Ok(Self::new(paths, Folder(root.or_fail("scan.source", format_args!("open {}", dir.display()))?)))
    }

    /// A folder's files, without those that its `.gitignore` files name. No link is followed.
    pub fn walk(dir: &Path) -> Result<Self> {
        let mut walk = ignore::WalkBuilder::new(dir);
        walk.standard_filters(false)
            .git_ignore(true)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git");
        let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        Self::in_folder(
            dir,
            files.filter_map(|entry| Some(entry.path().strip_prefix(dir).ok()?.to_str()?.into())).collect(),
        )
    }

    /// The files at a folder's top. Reading its `.gitignore` would cost a launch more than its pins do, so env files
    /// are left out by name.
    pub fn top_of(dir: &Path) -> Result<Self> {
        let entries = fs::read_dir(dir).or_fail("scan.source", format_args!("list {}", dir.display()))?;
        let files = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
        let names = files.filter_map(|entry| entry.file_name().into_string().ok());
        Self::in_folder(dir, names.filter(|name| !name.starts_with(".env") && !name.ends_with(".env")).collect())
    }
}

impl Folder {
    fn content(&self, path: &str) -> io::Result<Content> {
        // Opening a named pipe would otherwise wait for a writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        let file = match rustix::fs::openat2(&self.0, path, flags, Mode::empty(), resolve) {
            Err(Errno::LOOP) => {
                return Ok(Content::Link(rustix::fs::readlinkat(&self.0, path, [])?.to_string_lossy().into()));
            }
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(Content::Missing),
            opened => File::from(opened?),
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Ok(Content::TooLarge);
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(Content::File(bytes))
    }
}

impl Reader for Folder {
    fn read(&self, paths: &[&str]) -> Result<Vec<Content>> {
        Ok(paths
            .iter()
            .map(|path| self.content(path).unwrap_or_else(|cause| Content::Unreadable(cause.to_string())))
            .collect())
    }

    /// Git goes on listing a tracked file that was deleted.
    fn exists(&self, path: &str) -> bool {
        rustix::fs::statat(&self.0, path, AtFlags::SYMLINK_NOFOLLOW).is_ok()
    }
}
