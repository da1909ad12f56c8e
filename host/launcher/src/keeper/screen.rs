//! Masks one command's output, and numbers what is shown so that another keeper can go on at the same byte.

use std::collections::VecDeque;

use prestage_mask::{Masker, Secrets};
use prestage_wire::{MAX_RUNS, Place, Stream, WINDOW};
use tokio::sync::watch;

/// Small writes to one stream share a stop, up to this size.
const STOP_BYTES: u64 = 16 << 10;

pub const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

pub struct Screen {
    masks: watch::Receiver<Secrets>,
    /// None while there is nothing to mask.
    maskers: Option<[Masker; 2]>,
    place: Place,
    /// The last place that was given to confirm.
    pub confirmed: Place,
    /// The places that could be confirmed, oldest first.
    stops: VecDeque<Stop>,
    /// The stream that was written to last, and where its latest run of bytes began.
    run: (Stream, u64),
}

struct Stop {
    stream: Stream,
    began: u64,
    place: Place,
    /// Whether all before it has been shown, and nothing after it.
    is_clean: bool,
}

/// Masked bytes, and how many were shown before them.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Piece {
    pub stream: Stream,
    pub at: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Piece {
    pub fn end(&self) -> u64 {
        self.at + self.bytes.len() as u64
    }

    /// The part from this place on, unless that is empty.
    pub fn since(mut self, shown: u64) -> Option<Self> {
        let known = shown.saturating_sub(self.at).min(self.bytes.len() as u64);
        self.bytes.drain(..known as usize);
        self.at += known;
        Some(self).filter(|piece| !piece.bytes.is_empty())
    }
}

impl Screen {
    pub fn new(mut masks: watch::Receiver<Secrets>, from: Place) -> Self {
        let secrets = masks.borrow_and_update().clone();
        let maskers = (!secrets.is_empty()).then(|| STREAMS.map(|_| secrets.masker()));
        // The sandbox kept this number, and may have changed it.
        let place = Place { shown: from.shown.min(u64::MAX / 4), ..from };
        Self { masks, maskers, place, confirmed: place, stops: VecDeque::new(), run: (Stream::Stdout, place.written) }
    }

    /// What has been pushed before, over a connection that then broke, is skipped.
    pub fn push(&mut self, stream: Stream, offset: u64, mut bytes: Vec<u8>) -> Piece {
        bytes.drain(..self.place.written.saturating_sub(offset).min(bytes.len() as u64) as usize);
        if self.masks.has_changed().unwrap_or(false) {
            let secrets = self.masks.borrow_and_update().clone();
            let maskers = self.maskers.get_or_insert_with(|| STREAMS.map(|_| secrets.masker()));
            maskers.iter_mut().for_each(|masker| masker.replace_secrets(secrets.clone()));
        }
        let mut began = self.place.written;
        if self.run.0 != stream {
            self.run = (stream, began);
        }
        self.place.written += bytes.len() as u64;
        if let Some(maskers) = &mut self.maskers {
            let mut masked = Vec::with_capacity(bytes.len());
            maskers[stream as usize].push(&bytes, &mut masked);
            bytes = masked;
        }
        let piece = self.show(stream, bytes);
        if let Some(last) = self.stops.pop_back_if(|last| last.stream == stream && began - last.began < STOP_BYTES) {
            began = last.began;
        }
        // What is held back can be sent again, if it is just the last bytes written.
        let (held, run) = (self.held(stream), self.place.written - self.run.1);
        let is_clean = held <= run && STREAMS.iter().all(|other| *other == stream || self.held(*other) == 0);
        let place = Place { written: self.place.written - if is_clean { held } else { 0 }, ..self.place };
        self.stops.push_back(Stop { stream, began, place, is_clean });
        piece
    }

    pub fn holds_back(&self) -> bool {
        STREAMS.iter().any(|stream| self.held(*stream) > 0)
    }

    fn held(&self, stream: Stream) -> u64 {
        self.maskers.as_ref().map_or(0, |maskers| maskers[stream as usize].held() as u64)
    }

    /// What was held back of a stream, now that nothing follows it.
    pub fn release(&mut self, stream: Stream) -> Piece {
        let mut rest = Vec::new();
        if let Some(maskers) = &mut self.maskers {
            maskers[stream as usize].finish(&mut rest);
        }
        self.show(stream, rest)
    }

    fn show(&mut self, stream: Stream, bytes: Vec<u8>) -> Piece {
        let piece = Piece { stream, at: self.place.shown, bytes };
        self.place.shown = piece.end();
        piece
    }

    /// How far the runner may forget, if no one needs again what was shown before `shown`. It is further, and at
    /// worst not at a clean stop, if the command would otherwise come to a standstill.
    pub fn confirm(&mut self, shown: u64) -> Option<Place> {
        let passed = self.stops.partition_point(|stop| stop.place.shown <= shown);
        let excess = self.place.written.saturating_sub(WINDOW / 4 * 3);
        let mut due = self.stops.len().saturating_sub(MAX_RUNS / 2);
        if self.confirmed.written < excess {
            due = due.max(self.stops.partition_point(|stop| stop.place.written < excess) + 1).min(self.stops.len());
        }
        let clean = self.stops.range(..passed).rposition(|stop| stop.is_clean).map_or(0, |last| last + 1);
        let count = match clean >= due {
            true => clean,
            false => due + self.stops.range(due - 1..).position(|stop| stop.is_clean).unwrap_or(0),
        };
        let place = self.stops.drain(..count).next_back()?.place;
        if place.written <= self.confirmed.written {
            return None;
        }
        self.confirmed = place;
        Some(place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keeper_that_takes_over_in_the_middle_of_a_value_goes_on_at_the_same_byte() {
        let text = b"one tangerine-90417x two tangerine-90417x three";
        let masks = watch::Sender::new(Secrets::new([("S", "tangerine-90417x")]));
        for cut in 1..text.len() {
            let mut first = Screen::new(masks.subscribe(), Place::default());
            let (mut shown, mut from) = (Vec::new(), Place::default());
            for (at, byte) in text[..cut].iter().enumerate() {
                shown.extend(first.push(Stream::Stdout, at as u64, vec![*byte]).bytes);
                from = first.confirm(u64::MAX).unwrap_or(from);
            }
            let mut second = Screen::new(masks.subscribe(), from);
            let rest = second.push(Stream::Stdout, from.written, text[from.written as usize..].into());
            shown.extend(rest.since(shown.len() as u64).into_iter().flat_map(|piece| piece.bytes));
            shown.extend(second.release(Stream::Stdout).bytes);
            assert_eq!(String::from_utf8_lossy(&shown), "one *** two *** three", "cut at {cut}");
        }
    }
}
