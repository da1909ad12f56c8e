//! The forms of a secret, the streaming masker and the search for them.
//!
//! [`Secrets`] holds every form in which ordinary tools print its values: quoted by a shell, escaped for JSON or XML,
//! percent-encoded, in hex or base64, line by line. A [`Masker`] hides them in a stream however its writes are split,
//! also where a colour code or a base64 line break falls inside one.
//!
//! ```
//! let secrets = prestage_mask::Secrets::new([("TOKEN", "tangerine-90417x")]);
//! let (mut masker, mut shown) = (secrets.masker(), Vec::new());
//! masker.push(b"key=tanger", &mut shown);
//! masker.push(b"ine-90417x\n", &mut shown);
//! masker.finish(&mut shown);
//! assert_eq!(shown, b"key=***\n");
//! ```

mod escape;
mod filter;
mod forms;
mod index;
mod masker;
mod noise;
mod scanner;
mod strength;

use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use index::Index;
pub use masker::Masker;
use scanner::Scanner;
pub use strength::weakness;

/// What stands in place of a secret.
pub const MASK: &str = "***";

/// Named values and all their forms. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Indexes>);

#[derive(Default)]
struct Indexes {
    names: Vec<String>,
    every: Index,
    distinctive: Index,
}

/// One place where a form of a secret stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Match<'a> {
    /// The bytes that it covers.
    pub range: Range<usize>,
    /// The secret's name.
    pub name: &'a str,
    /// False when ordinary text could hold these bytes by chance.
    pub distinctive: bool,
}

impl Secrets {
    /// Derives the forms of each `(name, value)`. A blank value has none.
    pub fn new(secrets: impl IntoIterator<Item = (impl Into<String>, impl AsRef<[u8]>)>) -> Self {
        let (mut names, mut forms) = (Vec::new(), Vec::new());
        for (name, value) in secrets {
            forms.extend(forms::derive(names.len(), value.as_ref()).into_iter().map(Arc::new));
            names.push(name.into());
        }
        let distinctive = Index::new(forms.iter().filter(|form| form.distinctive).cloned().collect());
        Self(Arc::new(Indexes { names, every: Index::new(forms), distinctive }))
    }

    /// Whether there is nothing to hide.
    pub fn is_empty(&self) -> bool {
        self.0.every.forms.is_empty()
    }

    /// A masker for one stream.
    pub fn masker(&self) -> Masker {
        Masker::new(self.clone())
    }

    /// A whole text with every form hidden.
    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let (mut masker, mut shown) = (self.masker(), Vec::with_capacity(text.len()));
        masker.push(text, &mut shown);
        masker.finish(&mut shown);
        shown
    }

    /// The same as [`mask`](Self::mask), for a string.
    pub fn mask_str(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }

    /// Every place where any form stands, ordered by start. Places may overlap.
    pub fn matches(&self, text: &[u8]) -> Vec<Match<'_>> {
        let mut matches = Vec::new();
        Scanner::default().feed(&self.0.every, text, &mut |span, form| {
            let range = span.start as usize..span.end as usize;
            matches.push(Match { range, name: &self.0.names[form.secret], distinctive: form.distinctive });
        });
        matches.sort_by_key(|found| (found.range.start, found.range.end));
        matches
    }

    /// The names of the secrets that a stream holds in a form that cannot be there by chance.
    pub fn search(&self, mut reader: impl Read) -> io::Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        let mut scanner = Scanner::default();
        let mut buffer = [0; 32 * 1024];
        while !self.0.distinctive.forms.is_empty() {
            let count = match reader.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            scanner.feed(&self.0.distinctive, &buffer[..count], &mut |_, form| {
                let name = &self.0.names[form.secret];
                if !names.contains(name) {
                    names.push(name.clone());
                }
            });
        }
        Ok(names)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Secrets").field(&self.0.names).finish()
    }
}
