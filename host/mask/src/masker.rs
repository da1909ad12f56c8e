//! Hides secrets in a stream.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use crate::scanner::Scanner;
use crate::{MASK, Secrets};

/// Replaces each run of overlapping forms in one stream with [`MASK`].
///
/// It holds back only a tail that could still begin a secret, until later bytes or [`finish`](Self::finish) settle it.
pub struct Masker {
    secrets: Secrets,
    scanner: Scanner,
    held: VecDeque<u8>,
    /// Where in the stream `held` begins.
    held_from: u64,
    /// How far the stream has been shown or hidden. A match can take this past `held_from`.
    settled: u64,
    /// Matches that an earlier, still incomplete one may yet swallow.
    pending: Vec<Range<u64>>,
    keeps_length: bool,
}

impl Masker {
    pub(crate) fn new(secrets: Secrets) -> Self {
        let scanner = Scanner::default();
        Self {
            secrets,
            scanner,
            held: VecDeque::new(),
            held_from: 0,
            settled: 0,
            pending: Vec::new(),
            keeps_length: false,
        }
    }

    /// Shows one star for each byte that it hides, so that lengths and offsets in the stream stay true.
    #[must_use]
    pub fn keeping_length(self) -> Self {
        Self { keeps_length: true, ..self }
    }

    /// Takes the stream's next bytes, and appends to `out` all that is safe to show.
    pub fn push(&mut self, chunk: &[u8], out: &mut Vec<u8>) {
        self.scan(chunk);
        self.release(chunk, self.scanner.open_from(), out);
    }

    /// Ends the stream and appends the rest to `out`. The masker can then take another stream.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        self.release(&[], self.held_from + self.held.len() as u64, out);
        *self = Self { keeps_length: self.keeps_length, ..Self::new(self.secrets.clone()) };
    }

    /// Goes on with other secrets, which also apply to the held tail. Include the old ones to keep hiding them.
    pub fn replace_secrets(&mut self, secrets: Secrets) {
        self.secrets = secrets;
        self.scanner = Scanner::joining_at(self.held_from);
        let mut held = std::mem::take(&mut self.held);
        self.scan(held.make_contiguous());
        self.held = held;
    }

    /// How many of the bytes pushed are neither shown nor hidden yet.
    pub fn held(&self) -> usize {
        self.held.len() - (self.settled - self.held_from) as usize
    }

    fn scan(&mut self, chunk: &[u8]) {
        self.scanner.feed(&self.secrets.0.every, chunk, &mut |span, _| match self.pending.last_mut() {
            Some(last) if span.start < last.end && last.start < span.end => {
                *last = last.start.min(span.start)..last.end.max(span.end);
            }
            _ => self.pending.push(span),
        });
    }

    /// Settles the stream up to `open`, before which no further match can begin.
    fn release(&mut self, chunk: &[u8], open: u64, out: &mut Vec<u8>) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.sort_by_key(|span| span.start);
        let certain = pending.partition_point(|span| span.start <= open);
        for span in pending.drain(..certain) {
            if self.keeps_length {
                self.show_until(span.start, chunk, out);
                out.resize(out.len() + span.end.saturating_sub(self.settled) as usize, b'*');
            } else if span.start >= self.settled {
                self.show_until(span.start, chunk, out);
                out.extend_from_slice(MASK.as_bytes());
            }
            self.settled = self.settled.max(span.end);
        }
        self.pending = pending;
        self.show_until(open, chunk, out);

        let passed = (open - self.held_from) as usize;
        let passed_of_held = passed.min(self.held.len());
        self.held.drain(..passed_of_held);
        self.held.extend(&chunk[passed - passed_of_held..]);
        self.held_from = open;
    }

    fn show_until(&mut self, end: u64, chunk: &[u8], out: &mut Vec<u8>) {
        if end > self.settled {
            let (from, to) = ((self.settled - self.held_from) as usize, (end - self.held_from) as usize);
            let held = self.held.len();
            out.extend(self.held.range(from.min(held)..to.min(held)));
            out.extend_from_slice(&chunk[from.saturating_sub(held)..to.saturating_sub(held)]);
            self.settled = end;
        }
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").field("secrets", &self.secrets).field("held", &self.held()).finish()
    }
}
