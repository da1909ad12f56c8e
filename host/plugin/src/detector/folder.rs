//! A repository in a folder of this machine.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::rc::Rc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use prestage_model::{Context, Error, Result};
use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::{Content, MAX_FILE_BYTES, Reader, Repository};

struct Folder(OwnedFd);

impl Repository {
    /// These files of a folder.
    pub fn in_folder(dir: &Path, paths: Vec<String>) -> Result<Self> {
        Ok(Self::new(paths, Folder::open(dir)?))
    }

    /// A folder's files, without those that its `.gitignore` files name. No link is followed.
    pub fn walk(dir: &Path) -> Result<Self> {
        let (folder, mut paths) = (Folder::open(dir)?, Vec::new());
        let mut pending: Vec<(String, Vec<Rc<Gitignore>>)> = vec![Default::default()];
        while let Some((prefix, mut rules)) = pending.pop() {
            let Ok(entries) = fs::read_dir(dir.join(&prefix)) else { continue };
            rules.extend(folder.rules(&prefix)?.map(Rc::new));
            for entry in entries.flatten().filter(|entry| entry.file_name() != ".git") {
                let Ok(name) = entry.file_name().into_string() else { continue };
                let (path, is_dir) = (format!("{prefix}{name}"), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                let verdict = rules.iter().rev().map(|rules| rules.matched(&path, is_dir)).find(|it| !it.is_none());
                match verdict {
                    Some(Match::Ignore(_)) => {}
                    _ if is_dir => pending.push((path + "/", rules.clone())),
                    _ => paths.push(path),
                }
            }
        }
        Ok(Self::new(paths, folder))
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
    fn open(dir: &Path) -> Result<Self> {
        let root = rustix::fs::open(dir, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        root.map(Self).or_fail("scan.source", format_args!("open {}", dir.display()))
    }

    /// A folder's `.gitignore`. The library's own walker would follow a link here, or wait on a named pipe.
    fn rules(&self, prefix: &str) -> Result<Option<Gitignore>> {
        let file = format!("{prefix}.gitignore");
        let bytes = match self.content(&file).or_fail("scan.source", format_args!("read {file}"))? {
            Content::File(bytes) => bytes,
            Content::TooLarge => {
                let message = format!("{file} is larger than {} MiB", MAX_FILE_BYTES >> 20);
                return Err(Error::new("scan.source", message).hint("shorten it"));
            }
            _ => return Ok(None),
        };
        let mut rules = GitignoreBuilder::new(if prefix.is_empty() { "." } else { prefix });
        for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
            // Git passes over a line that is no pattern.
            _ = rules.add_line(None, line);
        }
        rules.build().map(Some).or_fail("scan.source", format_args!("read {file}"))
    }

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
