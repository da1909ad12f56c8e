//! Cuts a stream into windows of whole lines, without looking for each line's end.

use std::ops::Range;

use memchr::{memchr2, memrchr2};

/// The most that is handled at once, and so the longest line that passes whole.
pub(super) const WINDOW_BYTES: usize = 128 << 10;
/// How much of a longer line is shown. Policies see a whole window of it, so a credential across the cut is found.
pub(super) const SHOWN_BYTES: usize = 64 << 10;

pub(super) enum Piece<'a> {
    /// Whole lines, each ended by LF, CR or CRLF.
    Lines(&'a [u8]),
    /// The start of a line that is too long, with an LF added.
    Overlong(&'a [u8]),
    /// The LF of a CRLF whose CR ended the piece before.
    LateLineFeed,
}

#[derive(Default)]
pub(super) struct Windows {
    partial: Vec<u8>,
    /// Whether the rest of an overlong line is going by.
    skipping: bool,
    after_carriage_return: bool,
}

impl Windows {
    pub(super) fn push(&mut self, mut bytes: &[u8], sink: &mut dyn FnMut(Piece)) {
        while let Some(&first) = bytes.first() {
            let taken = if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                sink(Piece::LateLineFeed);
                1
            } else if self.skipping {
                let end = memchr2(b'\n', b'\r', bytes);
                self.skipping = end.is_none();
                end.map_or(bytes.len(), |end| end + 1)
            } else {
                self.take(&bytes[..bytes.len().min(WINDOW_BYTES - self.partial.len())], sink)
            };
            self.after_carriage_return = bytes[taken - 1] == b'\r';
            bytes = &bytes[taken..];
        }
    }

    fn take(&mut self, bytes: &[u8], sink: &mut dyn FnMut(Piece)) -> usize {
        let end = if self.partial.is_empty() { memrchr2(b'\n', b'\r', bytes) } else { memchr2(b'\n', b'\r', bytes) };
        let taken = end.map_or(bytes.len(), |end| end + 1);
        if end.is_some() && self.partial.is_empty() {
            sink(Piece::Lines(&bytes[..taken]));
            return taken;
        }
        self.partial.extend_from_slice(&bytes[..taken]);
        if end.is_some() {
            sink(Piece::Lines(&self.partial));
            self.partial.clear();
        } else if self.partial.len() == WINDOW_BYTES {
            self.partial.push(b'\n');
            sink(Piece::Overlong(&std::mem::take(&mut self.partial)));
            self.skipping = true;
        }
        taken
    }

    /// Ends the last line, if it has no end.
    pub(super) fn flush(&mut self, sink: &mut dyn FnMut(Piece)) {
        if self.skipping || !self.partial.is_empty() {
            self.push(b"\n", sink);
        }
    }

    pub(super) fn partial(&self) -> &[u8] {
        &self.partial
    }
}

/// The line that holds this position, without its end.
pub(super) fn line_around(text: &[u8], position: usize) -> Range<usize> {
    memrchr2(b'\n', b'\r', &text[..position]).map_or(0, |end| end + 1)..line_end(text, position)
}

pub(super) fn line_end(text: &[u8], position: usize) -> usize {
    memchr2(b'\n', b'\r', &text[position..]).map_or(text.len(), |end| position + end)
}

/// Where the next line starts, given where one ends.
pub(super) fn next_line(text: &[u8], end: usize) -> usize {
    text.len().min(end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 })
}

/// The lines of a run, without their ends.
pub(super) fn lines_of(text: &[u8], mut run: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let line = (run.start < run.end).then(|| run.start..line_end(text, run.start))?;
        run.start = next_line(text, line.end);
        Some(line)
    })
}

/// The lines that one plugin gets.
pub(super) struct Batch {
    /// Runs of whole lines in the window that they came from.
    runs: Vec<Range<usize>>,
    /// As wit/plugin.wit describes. Each line is as long as it is in the window.
    pub text: String,
}

impl Batch {
    pub(super) fn new(window: &[u8], runs: Vec<Range<usize>>) -> Self {
        let mut bytes = Vec::with_capacity(runs.iter().map(Range::len).sum::<usize>() + 1);
        for run in &runs {
            let lines = &window[run.clone()];
            if lines.ends_with(b"\n") && memchr::memchr(b'\r', lines).is_none() {
                bytes.extend_from_slice(lines);
                continue;
            }
            for line in lines_of(window, run.clone()) {
                bytes.extend_from_slice(&window[line]);
                bytes.push(b'\n');
            }
        }
        let text = String::from_utf8(bytes).unwrap_or_else(|invalid| {
            let chunks = invalid.as_bytes().utf8_chunks();
            chunks.flat_map(|chunk| [chunk.valid(), &"????"[..chunk.invalid().len()]]).collect()
        });
        Self { runs, text }
    }

    /// Where each line is in the window.
    pub(super) fn places(&self, window: &[u8]) -> Vec<Range<usize>> {
        self.runs.iter().flat_map(|run| lines_of(window, run.clone())).collect()
    }
}
