//! Searches changed files, their names and the targets of links, on every core.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::thread;

use aho_corasick::AhoCorasick;
use prestage_mask::Secrets;
use prestage_wire::{FileHit, Sweep, Swept};
use rustix::fs::{Mode, OFlags};
use walkdir::DirEntry;

use super::tidy::tidy;
use crate::changes::{Changed, Changes};
use crate::os::{Doing, if_present};

const MAX_THREADS: usize = 8;

/// Policies read around needles only in files up to this size. Known secrets are sought in files of any size.
const MAX_JUDGED_BYTES: u64 = 4 << 20;
const EXCERPT_CONTEXT: usize = 256;
const MAX_EXCERPT_BYTES: usize = 8 << 10;

pub fn sweep(changes: &Changes, wanted: &Sweep) -> io::Result<Swept> {
    let searcher = Searcher {
        secrets: Secrets::new(wanted.secrets.iter().map(|it| (it.name.as_str(), &it.value))),
        needles: (!wanted.needles.is_empty())
            .then(|| AhoCorasick::new(&wanted.needles))
            .transpose()
            .map_err(io::Error::other)?,
        tidied_bytes: wanted.tidy.then(AtomicU64::default),
    };
    let changed = changes.all()?;
    let next = AtomicUsize::new(0);
    let work = || -> io::Result<Vec<FileHit>> {
        let (mut hits, mut folder) = (Vec::new(), LastFolder::default());
        while let Some(file) = changed.get(next.fetch_add(1, Ordering::Relaxed)) {
            let found =
                if_present(searcher.search(file, &mut folder)).doing(format_args!("read {}", file.path.display()))?;
            hits.extend(found.flatten());
        }
        Ok(hits)
    };
    let mut hits = thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut hits = work()?;
        for other in others {
            hits.extend(other.join().map_err(|_| io::Error::other("the search failed"))??);
        }
        io::Result::Ok(hits)
    })?;
    hits.sort_by(|a, b| a.path.cmp(&b.path));
    let files = changed.iter().filter(|file| file.entry.file_type().is_file()).count() as u64;
    Ok(Swept { files, hits, bytes: searcher.tidied_bytes.map_or(0, AtomicU64::into_inner) })
}

/// The folder of the file before. Neighbours are opened from it, since following each whole path cost a third of a sweep.
#[derive(Default)]
struct LastFolder(Option<(PathBuf, OwnedFd)>);

impl LastFolder {
    fn open(&mut self, file: &DirEntry) -> io::Result<File> {
        let parent = file.path().parent().unwrap_or(file.path());
        let (_, folder) = match &mut self.0 {
            Some(last) if last.0.as_os_str() == parent.as_os_str() => last,
            other => {
                other.insert((parent.into(), rustix::fs::open(parent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?))
            }
        };
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = |flags| rustix::fs::openat(&*folder, file.file_name(), flags, Mode::empty());
        // Recording the time of access would cost a write for each file. Only a file's owner may forgo it.
        Ok(open(flags | OFlags::NOATIME).or_else(|_| open(flags))?.into())
    }
}

struct Searcher {
    secrets: Secrets,
    needles: Option<AhoCorasick>,
    /// Only before a snapshot. Tidying shares this pass, since looking each file up is most of the cost of both.
    tidied_bytes: Option<AtomicU64>,
}

impl Searcher {
    fn search(&self, Changed { path, entry }: &Changed, folder: &mut LastFolder) -> io::Result<Option<FileHit>> {
        let mut secrets = self.secrets.search(entry.file_name().as_bytes())?;
        let (mut excerpt, mut known_status) = (String::new(), None);
        if entry.file_type().is_symlink() {
            secrets.extend(self.secrets.search(std::fs::read_link(entry.path())?.as_os_str().as_bytes())?);
        } else if entry.file_type().is_file() && (!self.secrets.is_empty() || self.needles.is_some()) {
            let file = folder.open(entry)?;
            // Only this much is read, since a service may be appending as fast as we read.
            let status = known_status.insert(file.metadata()?);
            if let Some(needles) = self.needles.as_ref().filter(|_| status.size() <= MAX_JUDGED_BYTES) {
                let mut content = Vec::new();
                file.take(status.size()).read_to_end(&mut content)?;
                secrets.extend(self.secrets.search(&content[..])?);
                if needles.is_match(&content) {
                    excerpt = around(needles, &self.secrets.mask(&content));
                }
            } else if status.size() > MAX_JUDGED_BYTES && status.blocks() * 512 < status.size() {
                secrets.extend(self.search_between_holes(&file)?);
            } else {
                secrets.extend(self.secrets.search(file.take(status.size()))?);
            }
        }
        if let Some(bytes) = &self.tidied_bytes {
            let status = known_status.map_or_else(|| entry.path().symlink_metadata(), Ok)?;
            bytes.fetch_add(tidy(path, &status), Ordering::Relaxed);
        }
        secrets.sort();
        secrets.dedup();
        let is_hit = !secrets.is_empty() || !excerpt.is_empty();
        Ok(is_hit.then(|| FileHit { path: path.as_os_str().as_bytes().to_vec().into(), secrets, excerpt }))
    }

    fn search_between_holes(&self, mut file: &File) -> io::Result<Vec<String>> {
        let (mut found, mut end) = (Vec::new(), 0);
        loop {
            let start = match rustix::fs::seek(file, rustix::fs::SeekFrom::Data(end)) {
                Err(rustix::io::Errno::NXIO) => return Ok(found),
                start => start?,
            };
            end = rustix::fs::seek(file, rustix::fs::SeekFrom::Hole(start))?;
            file.seek(SeekFrom::Start(start))?;
            found.extend(self.secrets.search(file.take(end - start))?);
        }
    }
}

fn around(needles: &AhoCorasick, text: &[u8]) -> String {
    let (mut excerpt, mut copied) = (Vec::new(), 0);
    for found in needles.find_iter(text) {
        let start = found.start().saturating_sub(EXCERPT_CONTEXT).max(copied);
        if start > copied {
            excerpt.push(b'\n');
        }
        copied = text.len().min(found.end() + EXCERPT_CONTEXT);
        excerpt.extend_from_slice(&text[start..copied]);
        if excerpt.len() >= MAX_EXCERPT_BYTES {
            break;
        }
    }
    String::from_utf8_lossy(&excerpt).into_owned()
}
