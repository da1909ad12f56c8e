//! The byte strings that give a secret away.

use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::memmem;
use zeroize::Zeroizing;

use crate::strength::{is_placeholder, looks_random};
use crate::{escape, noise, weakness};

/// Shorter pieces of a secret, and encodings of shorter secrets, would hide ordinary text.
const MIN_PART: usize = 6;

/// One byte string to look for. It is never empty.
pub(crate) struct Form {
    pub bytes: Zeroizing<Vec<u8>>,
    /// Which secret it gives away.
    pub secret: usize,
    /// Whether it cannot be in a file by chance.
    pub distinctive: bool,
    /// Whether it is an encoding that tools break into lines.
    pub wraps: bool,
    borders: OnceLock<Vec<u32>>,
}

impl Form {
    /// How much of the form stands matched once `byte` follows its first `matched` bytes (Knuth-Morris-Pratt).
    pub fn advance(&self, mut matched: usize, byte: u8) -> usize {
        while self.bytes[matched] != byte {
            if matched == 0 {
                return 0;
            }
            matched = self.border(matched);
        }
        matched + 1
    }

    /// The length of the longest proper prefix that also ends the first `length` bytes.
    pub fn border(&self, length: usize) -> usize {
        let borders = self.borders.get_or_init(|| {
            let mut borders = vec![0_u32; self.bytes.len() + 1];
            let mut border = 0;
            for (at, &byte) in self.bytes.iter().enumerate().skip(1) {
                while border > 0 && self.bytes[border] != byte {
                    border = borders[border] as usize;
                }
                border += usize::from(self.bytes[border] == byte);
                borders[at + 1] = border as u32;
            }
            borders
        });
        borders[length] as usize
    }
}

/// Every form of one value, each once.
pub(crate) fn derive(secret: usize, value: &[u8]) -> Vec<Form> {
    // The trimmed value is inside every printing of the whole, and hiding it leaves the line's end in place.
    let value = value.trim_ascii();
    let mut forms = Forms { secret, all: Vec::new() };
    if value.is_empty() {
        return forms.all;
    }
    forms.add_encoded(value);
    forms.add_layouts(value);
    for password in url_passwords(value).filter(|password| password.len() >= MIN_PART && !is_placeholder(password)) {
        forms.add_encoded(password);
        let decoded = Zeroizing::new(percent_encoding::percent_decode(password).collect::<Vec<u8>>());
        if decoded.len() >= MIN_PART {
            forms.add_encoded(&decoded);
        }
    }
    forms.add_lines(value);
    forms.add_key_material(value);
    forms.all.sort_by(|a, b| a.bytes.cmp(&b.bytes).then((b.distinctive, b.wraps).cmp(&(a.distinctive, a.wraps))));
    forms.all.dedup_by(|a, b| a.bytes == b.bytes);
    forms.all
}

struct Forms {
    secret: usize,
    all: Vec<Form>,
}

impl Forms {
    fn add(&mut self, bytes: impl Into<Vec<u8>>, distinctive: bool, wraps: bool) {
        let bytes = Zeroizing::new(bytes.into());
        self.all.push(Form { bytes, secret: self.secret, distinctive, wraps, borders: OnceLock::new() });
    }

    /// The value itself, escaped, in base64 and in hex.
    fn add_encoded(&mut self, value: &[u8]) {
        let distinctive = weakness(value).is_none();
        self.add(value, distinctive, false);
        escape::spellings(value, |spelling| self.add(spelling, distinctive, false));
        if value.len() < MIN_PART {
            return;
        }
        for offset in 0..3 {
            let shifted = Zeroizing::new([&[0; 2][..offset], value].concat());
            // Only these characters owe nothing to the bytes around the value.
            let stable = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
            for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
                self.add(&Zeroizing::new(engine.encode(&*shifted))[stable.clone()], distinctive, true);
            }
        }
        // The usual two endings, whose first character holds the value's last bits.
        self.add(STANDARD.encode(value), distinctive, true);
        self.add(STANDARD.encode(&*Zeroizing::new([value, b"\n"].concat())), distinctive, true);
        self.add(hex::encode(value), distinctive, true);
        self.add(hex::encode_upper(value), distinctive, true);
        let od_row = |row: &[u8]| row.chunks(1).map(hex::encode).collect::<Vec<_>>().join(" ");
        self.add(value.chunks(16).map(od_row).collect::<Vec<_>>().join("\n "), distinctive, false);
    }

    /// The value after an unquoted `echo`, and with its line ends changed or dropped.
    fn add_layouts(&mut self, value: &[u8]) {
        let words: Vec<&[u8]> = value.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        let lines: Vec<&[u8]> = lines(value).collect();
        let joined = ["\n", "\r\n", " ", ""].map(|end| lines.join(end.as_bytes()));
        for layout in joined.into_iter().chain([words.join(&b' ')]) {
            let distinctive = weakness(&layout).is_none();
            self.add(layout, distinctive, false);
        }
    }

    /// Each substantial line alone. Many files share a header or a setting, so a line proves nothing.
    fn add_lines(&mut self, value: &[u8]) {
        for line in lines(value).map(<[u8]>::trim_ascii) {
            if line.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()).count() >= MIN_PART {
                self.add(line, false, false);
            }
        }
    }

    /// The random runs inside a structured value: a PEM body's lines, a key in JSON, a token in a URL.
    fn add_key_material(&mut self, value: &[u8]) {
        let mut start = 0;
        for token in value.split(|&byte| !noise::is_base64(byte)) {
            let after_backslash = start > 0 && value[start - 1] == b'\\';
            start += token.len() + 1;
            let token = token.strip_prefix(b"n").filter(|_| after_backslash).unwrap_or(token);
            // Every JSON Web Token of one kind begins with the same header.
            let is_token_header = token.starts_with(b"eyJ") && value.get(start - 1) == Some(&b'.');
            if looks_random(token) && !is_token_header {
                self.add(token, true, false);
            }
        }
    }
}

fn lines(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}

/// The password of each `scheme://user:password@host` in the value.
fn url_passwords(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| byte.is_ascii_whitespace() || *byte == b'"').filter_map(|word| {
        let rest = &word[memmem::find(word, b"://")? + 3..];
        let colon = memchr::memchr(b':', rest).filter(|&colon| !rest[..colon].contains(&b'/'))?;
        let rest = &rest[colon + 1..];
        // People leave `@` and `/` unescaped in passwords, so the host begins after the last `@` before the path.
        let first_at = memchr::memchr(b'@', rest)?;
        let path = rest[first_at..].iter().position(|byte| b"/?".contains(byte)).map_or(rest.len(), |at| first_at + at);
        let is_port_and_path = rest.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'/') && rest[0] != b'/';
        (!is_port_and_path).then_some(&rest[..memchr::memrchr(b'@', &rest[..path])?])
    })
}
