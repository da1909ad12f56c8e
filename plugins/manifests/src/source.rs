//! Files that are programs or lists, not data: they are read line by line and never run.

use prestage_plugin_sdk::detector::Evidence;

/// A file's text. A file that is missing has none.
#[derive(Clone, Copy)]
pub struct Source {
    /// Its path.
    pub file: &'static str,
    /// Its text.
    pub text: &'static str,
}

/// One line, without its comment and outer spaces.
#[derive(Clone, Copy)]
pub struct Line {
    /// The file's path.
    pub file: &'static str,
    /// Counted from 1.
    pub number: u32,
    /// The code.
    pub text: &'static str,
}

impl Source {
    /// The lines that hold code, in a language whose comments begin with `comment`. That of `//` also has `/* */`.
    pub fn lines(self, comment: &'static str) -> impl Iterator<Item = Line> {
        let mut in_block = false;
        self.text.lines().zip(1..).filter_map(move |(line, number)| {
            let mut text = line.trim();
            if in_block || (comment == "//" && text.starts_with("/*")) {
                let rest = text.split_once("*/");
                in_block = rest.is_none();
                text = rest?.1.trim();
            }
            let begins = |at: &usize| text[..*at].chars().next_back().is_none_or(char::is_whitespace);
            let end = text.match_indices(comment).map(|(at, _)| at).find(begins).unwrap_or(text.len());
            let text = text[..end].trim_end();
            (!text.is_empty()).then_some(Line { file: self.file, number, text })
        })
    }

    /// The first line of code that holds `needle`.
    pub fn find(self, comment: &'static str, needle: &str) -> Option<Line> {
        self.lines(comment).find(|line| line.text.contains(needle))
    }
}

impl Line {
    /// This line as evidence.
    pub fn at(self) -> Evidence {
        Evidence::new(self.file, self.number)
    }

    /// What follows `needle`.
    pub fn after(self, needle: &str) -> Option<Self> {
        self.text.split_once(needle).map(|(_, rest)| Self { text: rest.trim_start(), ..self })
    }

    /// The first quoted string.
    pub fn quoted(self) -> Option<&'static str> {
        let start = self.text.find(['"', '\''])?;
        let (quote, rest) = self.text[start..].split_at(1);
        rest.split_once(quote).map(|(inner, _)| inner)
    }

    /// The first run of digits and dots.
    pub fn digits(self) -> Option<&'static str> {
        let rest = &self.text[self.text.find(|c: char| c.is_ascii_digit())?..];
        rest.split(|c: char| !c.is_ascii_digit() && c != '.').next().map(|digits| digits.trim_end_matches('.'))
    }
}
