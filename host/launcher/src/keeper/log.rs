//! A launch's masked output: all of the start, and the latest of what follows. It is kept in the launch's folder, or
//! in a store that other machines share.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytesize::ByteSize;
use prestage_model::{LaunchId, Result};
use prestage_store::{FileChange, Store};

use super::journal::Journal;

const HEAD_BYTES: u64 = 4 << 20;
const TAIL_BYTES: usize = 1 << 20;

const HEAD: &str = "log.head";
/// How much came after the head, as eight bytes, and then the last of it.
const TAIL: &str = "log.tail";
/// The last line, while it has no end.
const PARTIAL: &str = "log.partial";

pub struct Log {
    place: Place,
    head_bytes: u64,
    after_head: u64,
    tail: VecDeque<u8>,
    saved_after_head: u64,
}

enum Place {
    Folder { dir: PathBuf, head: File },
    Shared(Shared),
}

struct Shared {
    journal: Arc<Journal>,
    unsaved_head: Vec<u8>,
    saved_partial: Vec<u8>,
}

/// A log as it stands.
#[derive(Default)]
pub struct Stored {
    /// How much of the head was not read.
    pub before_head: u64,
    pub head: Vec<u8>,
    /// How much came after the head, of which `tail` is the end.
    pub after_head: u64,
    pub tail: Vec<u8>,
    pub partial: Vec<u8>,
}

pub fn gap(bytes: u64) -> String {
    format!("[{} of output left out]\n", ByteSize(bytes))
}

/// The end of `text` from the start of a line, if it has one.
pub fn from_a_line_start(text: &[u8]) -> &[u8] {
    let start = text.iter().position(|byte| *byte == b'\n').map(|end| end + 1);
    &text[start.filter(|start| *start < text.len()).unwrap_or(0)..]
}

pub fn read(dir: &Path) -> Stored {
    let (after_head, tail) = read_tail(dir);
    let [head, partial] = [HEAD, PARTIAL].map(|name| fs::read(dir.join(name)).unwrap_or_default());
    Stored { before_head: 0, head, after_head, tail, partial }
}

/// At least what follows the place `after`.
pub async fn read_shared(store: &Store, id: &LaunchId, after: u64) -> Result<Stored> {
    let id = id.as_str();
    // Once there is a tail the head is complete.
    let has_tail = store.file_end(id, TAIL).await? > 0;
    let head = store.file(id, HEAD, after).await?;
    let tail =
        if has_tail { store.file(id, TAIL, after.saturating_sub(head.end())).await? } else { Default::default() };
    let (after_head, partial) = (tail.end(), store.file(id, PARTIAL, 0).await?.bytes);
    let tail = tail.bytes[tail.bytes.len().saturating_sub(TAIL_BYTES)..].into();
    Ok(Stored { before_head: head.start, head: head.bytes, after_head, tail, partial })
}

/// The log in this folder as a shared store has it: for each file its name, the place of its bytes, and those.
pub fn files(dir: &Path) -> io::Result<Vec<(String, u64, Vec<u8>)>> {
    // Unlike a reader, a copy must not take a file that cannot be read for an empty one.
    for path in [HEAD, TAIL, PARTIAL].map(|name| dir.join(name)).iter().filter(|path| path.exists()) {
        fs::read(path)?;
    }
    let Stored { head, after_head, tail, partial, .. } = read(dir);
    let files = [(HEAD, 0, head), (TAIL, after_head.saturating_sub(tail.len() as u64), tail), (PARTIAL, 0, partial)];
    Ok(files
        .into_iter()
        .filter(|(.., bytes)| !bytes.is_empty())
        .map(|(name, at, bytes)| (name.into(), at, bytes))
        .collect())
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stamp {
    /// The size and the time of each file.
    Files([Option<(u64, SystemTime)>; 3]),
    Shared(Vec<u8>),
}

pub async fn stamp_shared(store: &Store, id: &LaunchId) -> Result<Stamp> {
    store.files_stamp(id.as_str(), [HEAD, TAIL, PARTIAL]).await.map(Stamp::Shared)
}

pub fn stamp(dir: &Path) -> Stamp {
    let of = |name| fs::metadata(dir.join(name)).and_then(|it| Ok((it.len(), it.modified()?))).ok();
    Stamp::Files([HEAD, TAIL, PARTIAL].map(of))
}

fn read_tail(dir: &Path) -> (u64, Vec<u8>) {
    let file = fs::read(dir.join(TAIL)).unwrap_or_default();
    file.split_first_chunk().map(|(count, tail)| (u64::from_le_bytes(*count), tail.to_vec())).unwrap_or_default()
}

impl Log {
    pub fn open(dir: &Path) -> io::Result<Self> {
        let head = File::options().append(true).create(true).open(dir.join(HEAD))?;
        let (after_head, tail) = read_tail(dir);
        let head_bytes = head.metadata()?.len();
        let place = Place::Folder { dir: dir.into(), head };
        Ok(Self { place, head_bytes, after_head, tail: tail.into(), saved_after_head: after_head })
    }

    /// This log blocks its thread while it waits for the store.
    pub fn open_shared(journal: Arc<Journal>) -> Result<Self> {
        let (store, id) = (&journal.store, journal.id.as_str());
        let read =
            async { tokio::try_join!(store.file_end(id, HEAD), store.file_end(id, TAIL), store.file(id, PARTIAL, 0)) };
        let (head_bytes, after_head, partial) = journal.runtime.block_on(read)?;
        let place = Place::Shared(Shared { journal, unsaved_head: Vec::new(), saved_partial: partial.bytes });
        Ok(Self { place, head_bytes, after_head, tail: VecDeque::new(), saved_after_head: after_head })
    }

    /// Takes whole lines. Returns those that went into the head.
    pub fn append<'a>(&mut self, lines: &'a [u8]) -> &'a [u8] {
        let room = if self.after_head > 0 { 0 } else { HEAD_BYTES.saturating_sub(self.head_bytes) as usize };
        let fits = if lines.len() <= room {
            lines.len()
        } else {
            lines[..room].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1)
        };
        let (start, rest) = lines.split_at(fits);
        match &mut self.place {
            // A full disk costs the log, not the launch.
            Place::Folder { head, .. } => drop(head.write_all(start)),
            Place::Shared(shared) => shared.unsaved_head.extend(start),
        }
        self.head_bytes += start.len() as u64;
        self.after_head += rest.len() as u64;
        let kept = &rest[rest.len().saturating_sub(TAIL_BYTES)..];
        self.tail.drain(..(self.tail.len() + kept.len()).saturating_sub(TAIL_BYTES));
        self.tail.extend(kept);
        start
    }

    /// Writes the tail and the unfinished line. Returns how much the tail has gained, and its last `most` bytes of that.
    pub fn save(&mut self, partial: &[u8], most: usize) -> (u64, &[u8]) {
        let gained = self.after_head - std::mem::replace(&mut self.saved_after_head, self.after_head);
        let tail = &*self.tail.make_contiguous();
        let latest = |most: usize| &tail[tail.len().saturating_sub(most.min(gained as usize))..];
        match &mut self.place {
            Place::Folder { dir, .. } => {
                if gained > 0 {
                    let _ = replace(&dir.join(TAIL), &[&self.after_head.to_le_bytes(), tail]);
                }
                let path = dir.join(PARTIAL);
                let _ = if partial.is_empty() { fs::remove_file(path) } else { replace(&path, &[partial]) };
            }
            Place::Shared(shared) => shared.save(self.head_bytes, self.after_head, latest(TAIL_BYTES), partial),
        }
        (gained, latest(most))
    }
}

fn replace(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    fs::write(path.with_extension("new"), parts.concat()).and_then(|()| fs::rename(path.with_extension("new"), path))
}

impl Shared {
    /// `gained` is the end of the tail. A failure costs that, and the rest is tried again with the next save.
    fn save(&mut self, head_bytes: u64, after_head: u64, gained: &[u8], partial: &[u8]) {
        let ends = [
            (HEAD, &self.unsaved_head[..], head_bytes, 0),
            (TAIL, gained, after_head, after_head.saturating_sub(TAIL_BYTES as u64)),
        ];
        let grown = ends.into_iter().filter(|(_, bytes, ..)| !bytes.is_empty()).map(|(name, bytes, end, keep_from)| {
            (name, FileChange::Append { start: end - bytes.len() as u64, bytes, keep_from })
        });
        let changes: Vec<_> =
            grown.chain((partial != self.saved_partial).then_some((PARTIAL, FileChange::Replace(partial)))).collect();
        let Journal { store, id, runtime, .. } = &*self.journal;
        if !changes.is_empty() && runtime.block_on(store.change_files(id.as_str(), &changes)).is_ok() {
            (self.unsaved_head, self.saved_partial) = (Vec::new(), partial.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_head_and_tail_across_keepers() {
        let dir = tempfile::tempdir().unwrap();
        let line = |number: u32| format!("line {number:07} of a long build\n");
        for half in [0..200_000, 200_000..400_000] {
            let mut log = Log::open(dir.path()).unwrap();
            log.append(half.map(line).collect::<String>().as_bytes());
            log.save(b"Proceed? ", 0);
        }
        let stored = read(dir.path());
        assert!(stored.head.starts_with(line(0).as_bytes()) && stored.head.ends_with(b"build\n"));
        assert!(stored.tail.ends_with(line(399_999).as_bytes()));
        assert_eq!(stored.tail.len(), TAIL_BYTES);
        assert_eq!(stored.head.len() as u64 + stored.after_head, 400_000 * line(0).len() as u64);
        assert_eq!(stored.partial, b"Proceed? ");
    }
}
