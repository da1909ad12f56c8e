//! Bytes that tools put inside a secret: colour codes, and the line breaks of base64 and hex.

pub(crate) const ESCAPE: u8 = 0x1b;
/// The narrowest column at which an encoder breaks lines (`xxd -p`, Ruby; most use 64 or 76).
pub(crate) const WRAP_COLUMN: usize = 60;
/// The longest line break: CR, LF and an indent.
pub(crate) const MAX_BREAK: usize = 18;
/// The most noise that may stand between two bytes of a secret.
pub(crate) const MAX_GAP: usize = 64;

pub(crate) fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

pub(crate) fn may_begin(byte: u8) -> bool {
    matches!(byte, ESCAPE | b'\r' | b'\n')
}

/// Where in a piece of noise the last byte was.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Noise {
    /// The last byte was text.
    #[default]
    None,
    Escape,
    Parameters,
    ColourEnd,
    LineBreak,
}

impl Noise {
    /// The state after `byte`, or nothing when what looked like a colour code is something else.
    pub fn next(self, byte: u8, ends_encoded_line: bool) -> Option<Self> {
        match (self, byte) {
            (Self::Escape, b'[') | (Self::Parameters, b'0'..=b';') => Some(Self::Parameters),
            (Self::Parameters, b'm' | b'K') => Some(Self::ColourEnd),
            (Self::Escape | Self::Parameters, _) => None,
            (_, ESCAPE) => Some(Self::Escape),
            (Self::LineBreak, b'\n' | b' ' | b'\t') => Some(Self::LineBreak),
            _ if ends_encoded_line => Some(Self::LineBreak),
            _ => Some(Self::None),
        }
    }
}
