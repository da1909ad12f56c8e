//! Keeps values out of a body, whether it is compressed or not.

use std::collections::VecDeque;
use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use prestage_mask::{Masker, Secrets};

/// Gzip grows a thousand times at most, so this bounds the memory and the time of one step.
const PACKED_STEP: usize = 4096;

/// What is done to a body.
pub enum Filter {
    /// Each echo becomes as many stars, so lengths and offsets stay true.
    Mask(Masker),
    /// Compressed text, which goes on unpacked and masked.
    Unpack(Gunzip, Masker),
    /// A compressed file, which a checksum may cover. It goes on as it is, and is cut off before an echo.
    Watch(Box<Watch>),
}

pub struct Gunzip(Box<MultiGzDecoder<Vec<u8>>>);

pub struct Watch {
    gunzip: Gunzip,
    masker: Masker,
    /// What has been unpacked and is not yet known to be clean.
    unsettled: Vec<u8>,
    settled: usize,
    /// Pieces as they came, each with the place at which its content ends.
    waiting: VecDeque<(Bytes, usize)>,
}

impl Gunzip {
    fn new() -> Self {
        Self(Box::new(MultiGzDecoder::new(Vec::new())))
    }

    fn unpack(&mut self, packed: &[u8]) -> io::Result<Vec<u8>> {
        self.0.write_all(packed).and_then(|()| self.0.flush())?;
        Ok(std::mem::take(self.0.get_mut()))
    }
}

impl Watch {
    fn take(&mut self, packed: Option<Bytes>, out: &mut Vec<u8>) -> io::Result<()> {
        let mut masked = Vec::new();
        if let Some(packed) = packed {
            let content = self.gunzip.unpack(&packed)?;
            self.masker.push(&content, &mut masked);
            self.unsettled.extend(content);
            self.waiting.push_back((packed, self.settled + self.unsettled.len()));
        } else {
            self.masker.finish(&mut masked);
        }
        if !self.unsettled.starts_with(&masked) {
            return Err(io::Error::other("a compressed file holds a bound value"));
        }
        self.unsettled.drain(..masked.len());
        self.settled += masked.len();
        while let Some((piece, _)) = self.waiting.pop_front_if(|(_, end)| *end <= self.settled) {
            out.extend_from_slice(&piece);
        }
        Ok(())
    }
}

impl Filter {
    pub fn mask(secrets: &Secrets) -> Self {
        Self::Mask(secrets.masker().keeping_length())
    }

    pub fn unpack(secrets: &Secrets) -> Self {
        Self::Unpack(Gunzip::new(), secrets.masker().keeping_length())
    }

    pub fn watch(secrets: &Secrets) -> Self {
        let (gunzip, masker) = (Gunzip::new(), secrets.masker().keeping_length());
        Self::Watch(Box::new(Watch { gunzip, masker, unsettled: Vec::new(), settled: 0, waiting: VecDeque::new() }))
    }

    /// How much more it would have given if it held nothing back.
    pub fn held(&self) -> usize {
        match self {
            Self::Mask(masker) | Self::Unpack(_, masker) => masker.held(),
            Self::Watch(watch) => watch.waiting.iter().map(|(piece, _)| piece.len()).sum(),
        }
    }

    /// Takes some of `input`, which is `None` at the body's end, and gives what may now be shown.
    pub fn step(&mut self, input: Option<&mut Bytes>) -> io::Result<Vec<u8>> {
        let mut out = Vec::with_capacity(input.as_ref().map_or(0, |input| input.len()));
        let some = |input: &mut Bytes| input.split_to(input.len().min(PACKED_STEP));
        match (self, input) {
            (Self::Mask(masker), Some(input)) => masker.push(&std::mem::take(input), &mut out),
            (Self::Unpack(gunzip, masker), Some(input)) => masker.push(&gunzip.unpack(&some(input))?, &mut out),
            (Self::Mask(masker), None) => masker.finish(&mut out),
            (Self::Unpack(gunzip, masker), None) => {
                // Once it is unpacked, the client could no longer tell that it was cut short.
                gunzip.0.try_finish()?;
                masker.finish(&mut out);
            }
            (Self::Watch(watch), input) => watch.take(input.map(some), &mut out)?,
        }
        Ok(out)
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    const VALUE: &str = "tangerine-90417x";

    fn packed(text: &str, level: u32) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    /// What comes out, and whether it came to its end.
    fn through(make: fn(&Secrets) -> Filter, input: &[u8], size: usize) -> (Vec<u8>, bool) {
        let (mut filter, mut shown) = (make(&Secrets::new([("", VALUE)])), Vec::new());
        let mut pieces = input.chunks(size).map(|piece| Some(Bytes::copy_from_slice(piece))).chain([None]);
        let ended = pieces.try_for_each(|mut piece| filter.step(piece.as_mut()).map(|out| shown.extend(out)));
        (shown, ended.is_ok())
    }

    #[test]
    fn an_echo_never_gets_through_wherever_a_body_is_split() {
        let (echo, masked, clean) = (format!("a {VALUE} tang"), b"a **************** tang".to_vec(), "a tang b tang");
        for size in 1..50 {
            assert_eq!(through(Filter::mask, echo.as_bytes(), size), (masked.clone(), true));
            assert_eq!(through(Filter::unpack, &packed(&echo, 6), size), (masked.clone(), true));
            assert_eq!(through(Filter::watch, &packed(clean, 6), size), (packed(clean, 6), true));
            let (shown, ended) = through(Filter::watch, &packed(&echo, 0), size);
            assert!(!ended && !shown.contains(&b't'), "{shown:?}");
        }
    }

    #[test]
    fn compressed_text_that_is_cut_short_is_an_error() {
        assert!(!through(Filter::unpack, &packed("some ordinary text", 0)[..20], 7).1);
    }
}
