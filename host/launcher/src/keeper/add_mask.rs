//! `::add-mask::VALUE`, with which a script hides a value that it has made. No plugin may see it, so the host reads it.

use memchr::memmem::Finder;

const MARKER: &[u8] = b"::add-mask::";

/// More of a value than this is dropped from the output all the same, but not masked later.
const MAX_VALUE_BYTES: usize = 64 << 10;

pub enum Piece<'a> {
    Text(&'a [u8]),
    /// What followed a marker on its line.
    Value(Vec<u8>),
}

pub struct AddMask {
    finder: Finder<'static>,
    /// The last bytes of text, in which a marker may have begun.
    recent: Vec<u8>,
    value: Option<Vec<u8>>,
}

impl AddMask {
    pub fn new() -> Self {
        Self { finder: Finder::new(MARKER), recent: Vec::new(), value: None }
    }

    pub fn push(&mut self, mut chunk: &[u8], sink: &mut impl FnMut(Piece<'_>)) {
        while !chunk.is_empty() {
            if let Some(value) = &mut self.value {
                let end = memchr::memchr(b'\n', chunk).unwrap_or(chunk.len());
                value.extend(chunk[..end].iter().take(MAX_VALUE_BYTES - value.len()));
                chunk = &chunk[end..];
                if let Some(value) = self.value.take_if(|_| !chunk.is_empty()) {
                    sink(Piece::Value(unescaped(&value)));
                }
                continue;
            }
            let seam = [&self.recent, &chunk[..chunk.len().min(MARKER.len() - 1)]].concat();
            let across = self.finder.find(&seam).map(|at| at + MARKER.len() - self.recent.len());
            let end = across.or_else(|| self.finder.find(chunk).map(|at| at + MARKER.len()));
            let (text, rest) = chunk.split_at(end.unwrap_or(chunk.len()));
            sink(Piece::Text(text));
            self.value = end.map(|_| Vec::new());
            let last = if end.is_some() {
                &[]
            } else if text.len() < MARKER.len() {
                &seam[..]
            } else {
                text
            };
            self.recent = last[last.len().saturating_sub(MARKER.len() - 1)..].to_vec();
            chunk = rest;
        }
    }
}

/// GitHub Actions writes these three characters of a command's data as escapes.
fn unescaped(value: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(value).trim().replace("%0D", "\r").replace("%0A", "\n").replace("%25", "%").into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_taken_out_wherever_the_writes_are_split() {
        let stream = b"a:\n+ echo ::add-mask::lime%0A4471\r\n::add-mask::fig\nrest";
        for size in 1..=stream.len() {
            let (mut reader, mut seen) = (AddMask::new(), Vec::new());
            for chunk in stream.chunks(size) {
                reader.push(chunk, &mut |piece| match piece {
                    Piece::Text(text) => seen.extend(text),
                    Piece::Value(value) => seen.extend([b"<", &value[..], b">"].concat()),
                });
            }
            assert_eq!(
                String::from_utf8(seen).unwrap(),
                "a:\n+ echo ::add-mask::<lime\n4471>\n::add-mask::<fig>\nrest"
            );
        }
    }
}
