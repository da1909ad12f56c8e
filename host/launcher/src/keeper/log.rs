//! A launch's masked output on disk: all of the start, and the latest of what follows.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytesize::ByteSize;

const HEAD_BYTES: u64 = 4 << 20;
const TAIL_BYTES: usize = 1 << 20;

const HEAD: &str = "log.head";
/// How much came after the head, as eight bytes, and then the last of it.
const TAIL: &str = "log.tail";
/// The last line, while it has no end.
const PARTIAL: &str = "log.partial";

pub struct Log {
    dir: PathBuf,
    head: File,
    head_bytes: u64,
    after_head: u64,
    tail: VecDeque<u8>,
    saved_after_head: u64,
}

/// A log as it stands.
#[derive(Default)]
pub struct Stored {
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
    Stored { head, after_head, tail, partial }
}

/// The size and the time of each file.
pub type Stamp = [Option<(u64, SystemTime)>; 3];

pub fn stamp(dir: &Path) -> Stamp {
    [HEAD, TAIL, PARTIAL].map(|name| fs::metadata(dir.join(name)).and_then(|it| Ok((it.len(), it.modified()?))).ok())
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
        Ok(Self { dir: dir.into(), head, head_bytes, after_head, tail: tail.into(), saved_after_head: after_head })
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
        // A full disk costs the log, not the launch.
        let _ = self.head.write_all(start);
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
        let tail = self.tail.make_contiguous();
        let replace = |name: &str, parts: &[&[u8]]| {
            let path = self.dir.join(name);
            fs::write(path.with_extension("new"), parts.concat())
                .and_then(|()| fs::rename(path.with_extension("new"), path))
        };
        if gained > 0 {
            let _ = replace(TAIL, &[&self.after_head.to_le_bytes(), tail]);
        }
        let _ = if partial.is_empty() { fs::remove_file(self.dir.join(PARTIAL)) } else { replace(PARTIAL, &[partial]) };
        (gained, &tail[tail.len().saturating_sub(most.min(gained as usize))..])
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
