//! What is kept of a call's masked output: its start and its end.

use std::collections::VecDeque;

use prestage_wire::frame;

use crate::calls::KEPT_OUTPUT_BYTES;
use crate::keeper::screen::Piece;

const HALF: usize = KEPT_OUTPUT_BYTES / 2;
/// Small writes to one stream share a piece, up to this size.
const PIECE_BYTES: usize = 64 << 10;
/// What a piece costs beyond its bytes.
const OVERHEAD: usize = 8;

#[derive(Default)]
pub struct Transcript {
    head: Part,
    tail: Part,
    pub end: u64,
}

#[derive(Default)]
struct Part {
    pieces: VecDeque<Piece>,
    cost: usize,
}

impl Part {
    fn push(&mut self, piece: Piece) {
        self.cost += piece.bytes.len();
        let joins =
            |last: &Piece| last.stream == piece.stream && last.end() == piece.at && last.bytes.len() < PIECE_BYTES;
        match self.pieces.back_mut() {
            Some(last) if joins(last) => last.bytes.extend(piece.bytes),
            _ => {
                self.cost += OVERHEAD;
                self.pieces.push_back(piece);
            }
        }
    }
}

impl Transcript {
    /// The inverse of [`Transcript::encode`]. Output that is no longer stored reads as none.
    pub fn decode(stored: &[u8]) -> Self {
        let mut transcript = Self::default();
        frame::decode::<Vec<Piece>>(stored).unwrap_or_default().into_iter().for_each(|piece| transcript.push(piece));
        transcript
    }

    pub fn encode(&self) -> Vec<u8> {
        let pieces: Vec<_> = self.head.pieces.iter().chain(&self.tail.pieces).collect();
        if pieces.is_empty() { Vec::new() } else { frame::encode(&pieces).unwrap_or_default() }
    }

    /// Adds the part of a piece that is new.
    pub fn push(&mut self, piece: Piece) {
        let Some(piece) = piece.since(self.end) else { return };
        self.end = piece.end();
        if self.head.cost < HALF { self.head.push(piece) } else { self.tail.push(piece) }
    }

    /// Where the start that is always kept ends.
    pub fn head_end(&self) -> u64 {
        self.head.pieces.back().map_or(0, Piece::end)
    }

    /// The place up to which [`Transcript::trim`] would drop output, if it would drop any.
    pub fn surplus(&self) -> Option<u64> {
        let mut cost = self.tail.cost;
        let dropped = self.tail.pieces.iter().take_while(|piece| {
            cost -= piece.bytes.len() + OVERHEAD;
            cost >= HALF
        });
        dropped.last().map(Piece::end)
    }

    pub fn trim(&mut self, until: u64) {
        while let Some(dropped) = self.tail.pieces.pop_front_if(|piece| piece.end() <= until) {
            self.tail.cost -= dropped.bytes.len() + OVERHEAD;
        }
    }

    /// The first output that is kept from this place on.
    pub fn since(&self, shown: u64) -> Option<Piece> {
        let Piece { stream, at, bytes } = [&self.head, &self.tail]
            .into_iter()
            .find_map(|part| part.pieces.get(part.pieces.partition_point(|piece| piece.end() <= shown)))?;
        let known = shown.saturating_sub(*at);
        Some(Piece { stream: *stream, at: at + known, bytes: bytes[known as usize..].into() })
    }
}
