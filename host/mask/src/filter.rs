//! Skips text that cannot hold a form, reading only a sample of it.
//!
//! Every form shows at least `run` bytes unbroken near its start. So one gram of `width` bytes, read at every
//! `run - width + 1`th position, falls inside that run, and a Bloom filter of those grams rules out the rest of the text.

use std::sync::Arc;

use crate::forms::Form;
use crate::noise::{self, ESCAPE, Noise};

/// A longer run would save little, and must stay well under a wrapped line.
const MAX_RUN: usize = 20;
/// How much of a long form confirms a gram. It reaches past a common start such as `https://`.
const LONG_HEAD: usize = 24;
/// Each sample loads this many bytes.
pub(crate) const LOAD: usize = 8;
/// Odd multipliers, whose products' high bits serve as hashes.
const MIXERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f];

#[derive(Default)]
pub(crate) struct Filter {
    /// Keeps a gram's bytes of a little-endian load.
    gram_mask: u64,
    run: usize,
    stride: usize,
    /// How far before a hit a form that has noise in it may begin.
    pub reach: usize,
    grams: Bits,
    /// The first `LONG_HEAD` bytes of each form, or the first `run` of a shorter one.
    heads: Bits,
    /// Neighbouring bytes near a form's start, between which a colour code would hide it from the grams.
    pairs: Bits,
}

impl Filter {
    pub fn new(forms: &[Arc<Form>]) -> Self {
        // A line break leaves the longer half of a form unbroken.
        let unbroken = |form: &Arc<Form>| form.bytes.len().div_ceil(if form.wraps { 2 } else { 1 });
        let Some(run) = forms.iter().map(unbroken).min().map(|run| run.min(MAX_RUN)) else { return Self::default() };
        let width = (run / 2 + 1).clamp(4, LOAD).min(run);
        let mut filter = Self {
            gram_mask: u64::MAX >> (64 - 8 * width),
            run,
            stride: run - width + 1,
            reach: LONG_HEAD.max(2 * run) + noise::MAX_BREAK,
            grams: Bits::new((forms.len() * run * 64).clamp(1 << 12, 1 << 22)),
            heads: Bits::new(1 << 16),
            pairs: Bits::new(1 << 16),
        };
        for form in forms {
            let head = &form.bytes[..form.bytes.len().min(if form.wraps { 2 * run - 1 } else { run })];
            for gram in head.windows(width) {
                let mut load = [0; LOAD];
                load[..width].copy_from_slice(gram);
                filter.hashes(load).into_iter().for_each(|hash| filter.grams.set(hash));
            }
            let confirming = form.bytes.get(..LONG_HEAD).unwrap_or(&head[..run]);
            filter.heads.set(head_hash(confirming));
            form.bytes[..head.len().max(confirming.len())]
                .windows(2)
                .for_each(|bytes| filter.pairs.set(pair(bytes[0], bytes[1])));
        }
        filter
    }

    fn hashes(&self, load: [u8; LOAD]) -> [usize; 2] {
        let gram = u64::from_le_bytes(load) & self.gram_mask;
        MIXERS.map(|odd| (gram.wrapping_mul(odd) >> 42) as usize)
    }

    /// The first sampled position in `from..to` that may be inside a form, with the earliest start of that form.
    /// `LOAD` bytes must follow `to`.
    pub fn next_gram(&self, text: &[u8], from: usize, to: usize) -> Option<(usize, usize)> {
        let mut at = from;
        while at < to {
            let [first, second] = self.hashes(*text[at..].first_chunk()?);
            if self.grams.get(first)
                && self.grams.get(second)
                && let Some(start) = self.start_around(text, at)
            {
                return Some((at, start));
            }
            at += self.stride;
        }
        None
    }

    #[cold]
    fn start_around(&self, text: &[u8], at: usize) -> Option<usize> {
        let far = at.saturating_sub(self.reach);
        let ends_encoded_line =
            |end: usize| text[..far + end].iter().rev().take(noise::WRAP_COLUMN).all(|&byte| noise::is_base64(byte));
        if text
            .get(far..at + LONG_HEAD)
            .is_none_or(|near| memchr::memchr2_iter(b'\r', b'\n', near).any(ends_encoded_line))
        {
            return Some(far);
        }
        let has_head = |start: usize, length| self.heads.get(head_hash(&text[start..][..length]));
        (at.saturating_sub(self.stride - 1)..=at).find(|&start| has_head(start, LONG_HEAD) || has_head(start, self.run))
    }

    /// The first colour code in `from..to` that may stand near the start of a form.
    pub fn next_colour(&self, text: &[u8], mut from: usize, to: usize) -> Option<usize> {
        loop {
            let at = from + memchr::memchr(ESCAPE, text.get(from..to)?)?;
            let mut state = Some(Noise::None);
            let length = text[at..].iter().take(noise::MAX_GAP + 1).position(|&byte| {
                state = state.and_then(|state| state.next(byte, false));
                matches!(state, None | Some(Noise::None))
            });
            match length {
                Some(length) if at == 0 || !self.pairs.get(pair(text[at - 1], text[at + length])) => from = at + length,
                _ => return Some(at),
            }
        }
    }
}

fn head_hash(head: &[u8]) -> usize {
    let word = match (head.first_chunk(), head.last_chunk()) {
        (Some(&first), Some(&last)) => u64::from_le_bytes(first).wrapping_mul(MIXERS[1]) ^ u64::from_le_bytes(last),
        _ => head.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    (word.wrapping_mul(MIXERS[0]) >> 48) as usize
}

fn pair(first: u8, second: u8) -> usize {
    usize::from(u16::from_le_bytes([first, second]))
}

/// A set of bits whose size is a power of two. Indexes wrap around.
#[derive(Default)]
struct Bits(Box<[u64]>);

impl Bits {
    fn new(size: usize) -> Self {
        Self(vec![0; size.next_power_of_two() / 64].into())
    }

    fn set(&mut self, index: usize) {
        self.0[(index / 64) & (self.0.len() - 1)] |= 1 << (index % 64);
    }

    fn get(&self, index: usize) -> bool {
        self.0[(index / 64) & (self.0.len() - 1)] & (1 << (index % 64)) != 0
    }
}
