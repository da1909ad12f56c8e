//! Private keys in PEM, OpenSSH and PGP armour, over many lines or flattened into one.

use prestage_plugin_sdk::policy::Found;

pub const NEEDLE: &str = "PRIVATE KEY";
/// A PGP key with several large subkeys stays well within this.
pub const MAX_LINES: u32 = 1000;
/// Shorter runs of base64 characters may be words, except on a key's last line.
const SHORTEST_RUN: usize = 20;

#[derive(Default)]
pub struct Keys {
    /// How many more lines may belong to an open block.
    lines_left: u32,
    /// Whether the open block's previous line was key material.
    in_body: bool,
}

impl Keys {
    pub fn find<'a>(&mut self, line: &'a str, found: &mut Vec<Found<'a>>) {
        self.lines_left = self.lines_left.saturating_sub(1);
        if self.lines_left == 0 && !line.contains('K') {
            return;
        }
        let mut flattened = false;
        let mut parts = line.split("-----").peekable();
        while let Some(part) = parts.next() {
            if part.contains(NEEDLE) && part.starts_with("BEGIN ") {
                *self = Self { lines_left: MAX_LINES + 1, in_body: false };
                flattened = true;
            } else if part.contains(NEEDLE) && part.starts_with("END ") {
                self.lines_left = 0;
            } else if self.lines_left > 0 {
                let before_end = parts.peek().is_some_and(|next| next.starts_with("END "));
                let text = if flattened { flattened_body(part) } else { self.body_line(part, before_end) };
                found.extend(text.map(|text| Found { kind: "private-key", text }));
            }
        }
    }

    /// The key material of a line, which may carry a prefix, as in a build log, a diff or YAML.
    fn body_line<'a>(&mut self, line: &'a str, before_end: bool) -> Option<&'a str> {
        let longest = runs(line).max_by_key(|run| run.len())?;
        // Paths and hashes follow a header that had no key; armour has both cases.
        let has = |test: fn(&u8) -> bool| longest.as_bytes().iter().any(test);
        let is_body = longest.len() >= SHORTEST_RUN && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        let is_last = std::mem::replace(&mut self.in_body, is_body) && (!before_end || longest.len() % 4 == 0);
        if is_body { Some(longest) } else { runs(line).next_back().filter(|run| is_last && run.len() % 4 == 0) }
    }
}

/// What follows the header on its own line: the whole key, when JSON or `echo $KEY` has joined its lines.
fn flattened_body(text: &str) -> Option<&str> {
    runs(text).any(|run| run.len() >= SHORTEST_RUN).then(|| text.trim_ascii())
}

fn runs(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '+' | '/' | '=')).filter(|run| !run.is_empty())
}

#[cfg(test)]
mod tests {
    use crate::found_in;

    const BODY: [&str; 2] = ["b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtz", "c2gtZQ=="];

    fn key(label: &str, separator: &str) -> String {
        [&format!("-----BEGIN {label}-----"), BODY[0], BODY[1], &format!("-----END {label}-----")].join(separator)
    }

    fn left_of(text: &str) -> String {
        found_in(text).iter().fold(text.into(), |left, (_, found)| left.replace(found, "***"))
    }

    #[test]
    fn no_line_of_a_key_is_left_however_it_is_laid_out() {
        for label in ["PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
            for separator in ["\n", "\n    ", "\n#7 0.412 ", "\\n", " "] {
                let left = left_of(&format!("{}\n{}", key(label, separator), BODY[0].replace('A', "B")));
                assert!(BODY.iter().all(|line| !left.contains(line)), "{left}");
                assert!(left.ends_with("BBBtz"), "what follows the key stays: {left}");
            }
        }
    }

    #[test]
    fn certificates_and_talk_of_keys_stay() {
        assert_eq!(found_in(&key("CERTIFICATE", "\n")), []);
        assert_eq!(found_in("expected -----BEGIN PRIVATE KEY----- here\nread /usr/share/doc/openssl/examples\n"), []);
    }
}
