//! Finds forms in a stream. The filter skips most of it; around each hit, every byte is followed once.

use std::collections::VecDeque;
use std::ops::Range;

use crate::filter::LOAD;
use crate::forms::Form;
use crate::index::Index;
use crate::noise::{self, Noise, WRAP_COLUMN};

/// Takes each form found, with its place in the stream.
pub(crate) type Report<'a> = dyn FnMut(Range<u64>, &Form) + 'a;

#[derive(Default)]
pub(crate) struct Scanner {
    /// How many bytes came before the next chunk.
    position: u64,
    /// How many base64 characters ended the last chunk, counted up to `WRAP_COLUMN`.
    encoded_run: usize,
    exact: Partials,
    /// Present while a partial match has noise in it. A secret may itself hold what looks like noise, so this runs
    /// beside `exact` and never in its place.
    gapped: Option<Gapped>,
}

impl Scanner {
    /// A scanner that joins a stream midway, and so must allow that it is inside an encoded line.
    pub fn joining_at(position: u64) -> Self {
        Self { position, encoded_run: WRAP_COLUMN, ..Self::default() }
    }

    /// Where the earliest match that is still incomplete began, or else the end of what was fed.
    pub fn open_from(&self) -> u64 {
        let exact = self.position - self.exact.longest() as u64;
        self.gapped.as_ref().map_or(exact, |gapped| exact.min(gapped.start(self.position, gapped.partials.longest())))
    }

    pub fn feed(&mut self, index: &Index, chunk: &[u8], report: &mut Report) {
        let last_sample = chunk.len().saturating_sub(LOAD);
        let mut colour = None;
        let mut at = 0;
        while at < chunk.len() && !index.forms.is_empty() {
            let mut follow_through = at;
            if self.exact.0.is_empty() && self.gapped.is_none() {
                let stop = colour
                    .filter(|&stop| stop >= at)
                    .unwrap_or_else(|| index.filter.next_colour(chunk, at, last_sample).unwrap_or(last_sample));
                colour = Some(stop);
                let gram = index.filter.next_gram(chunk, at, stop);
                let (hit, earliest) = gram.unwrap_or((stop, stop.saturating_sub(index.filter.reach)));
                at = at.max(earliest);
                follow_through = if hit == last_sample { chunk.len() - 1 } else { hit };
            }
            while at <= follow_through {
                self.step(index, chunk, at, report);
                at += 1;
            }
        }
        self.encoded_run = self.encoded_run_before(chunk, chunk.len());
        self.position += chunk.len() as u64;
    }

    fn encoded_run_before(&self, chunk: &[u8], at: usize) -> usize {
        let run = chunk[..at].iter().rev().take(WRAP_COLUMN).take_while(|&&byte| noise::is_base64(byte)).count();
        if run == at { WRAP_COLUMN.min(run + self.encoded_run) } else { run }
    }

    fn step(&mut self, index: &Index, chunk: &[u8], at: usize, report: &mut Report) {
        let byte = chunk[at];
        let next = chunk.get(at + 1).copied().filter(|&next| !noise::may_begin(next));
        let end = self.position + at as u64 + 1;
        if self.gapped.is_some() || (noise::may_begin(byte) && !self.exact.0.is_empty()) {
            let ends_encoded_line = matches!(byte, b'\r' | b'\n') && self.encoded_run_before(chunk, at) == WRAP_COLUMN;
            if self.gapped.is_none() && (ends_encoded_line || byte == noise::ESCAPE) {
                self.gapped = Some(Gapped { partials: self.exact.clone(), ..Gapped::default() });
            }
            self.gapped.take_if(|gapped| !gapped.step(index, byte, next, ends_encoded_line, end, report));
        }
        self.exact.step(index, byte, next, |form| report(end - form.bytes.len() as u64..end, form));
    }
}

/// The forms that are partly matched, in the index's order, each with how many of its bytes are.
#[derive(Clone, Default)]
struct Partials(Vec<(usize, usize)>);

impl Partials {
    fn longest(&self) -> usize {
        self.0.iter().map(|&(_, matched)| matched).max().unwrap_or(0)
    }

    fn step(&mut self, index: &Index, byte: u8, next: Option<u8>, mut complete: impl FnMut(&Form)) {
        let known = self.0.len();
        for id in index.beginning(byte, next) {
            if self.0[..known].binary_search_by_key(&id, |&(id, _)| id).is_err() {
                self.0.push((id, 0));
            }
        }
        if known > 0 && self.0.len() > known {
            self.0.sort();
        }
        self.0.retain_mut(|(id, matched)| {
            let form = &index.forms[*id];
            *matched = form.advance(*matched, byte);
            if *matched == form.bytes.len() {
                complete(form);
                *matched = form.border(*matched);
            }
            *matched > 0
        });
    }
}

/// Partial matches in the stream with its noise left out.
#[derive(Default)]
struct Gapped {
    partials: Partials,
    noise: Noise,
    /// Bytes of text since this began.
    text: u64,
    /// Bytes of noise since this began.
    skipped: u64,
    /// For each gap that a partial match spans: `text` and `skipped` as they were when it opened.
    gaps: VecDeque<(u64, u64)>,
}

impl Gapped {
    /// Where the last `length` bytes of text began, in a stream that ends at `end`.
    fn start(&self, end: u64, length: usize) -> u64 {
        let first_inside = self.gaps.partition_point(|&(text, _)| self.text - text >= length as u64);
        end - length as u64 - self.gaps.get(first_inside).map_or(0, |&(_, skipped)| self.skipped - skipped)
    }

    /// Takes one byte, and says whether any partial match still spans a gap.
    fn step(&mut self, index: &Index, byte: u8, next: Option<u8>, wraps: bool, end: u64, report: &mut Report) -> bool {
        let Some(noise) = self.noise.next(byte, wraps) else { return false };
        let opens_gap = std::mem::replace(&mut self.noise, noise) == Noise::None;
        if noise != Noise::None {
            if opens_gap {
                self.gaps.push_back((self.text, self.skipped));
            }
            self.skipped += 1;
            return self.gaps.back().is_some_and(|&(_, skipped)| self.skipped - skipped <= noise::MAX_GAP as u64);
        }
        self.text += 1;
        let mut partials = std::mem::take(&mut self.partials);
        partials.step(index, byte, next, |form| {
            let start = self.start(end, form.bytes.len());
            if end - start > form.bytes.len() as u64 {
                report(start..end, form);
            }
        });
        let longest = partials.longest() as u64;
        self.partials = partials;
        while self.gaps.pop_front_if(|&mut (text, _)| self.text - text >= longest).is_some() {}
        !self.gaps.is_empty()
    }
}
