//! Tars made entry by entry, including those that no honest tool would write.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use tar::{Builder, EntryType, Header};

use crate::support::Run;

pub const TIME: u64 = 1_000_000_000;

pub struct Layer(Builder<Vec<u8>>);

impl Layer {
    pub fn new() -> Self {
        Self(Builder::new(Vec::new()))
    }

    /// This machine's bash, cat and stat with their libraries: about the least that can be an image.
    pub fn with_bash() -> Self {
        let programs = ["/bin/bash", "/bin/cat", "/usr/bin/stat"];
        let listed = Command::new("ldd").args(programs).finish().ok().stdout;
        let libraries = listed.split_whitespace().filter(|word| word.starts_with('/') && !word.ends_with(':'));
        let paths: BTreeSet<&str> = libraries.chain(programs).collect();
        paths.iter().fold(Self::new(), |layer, path| layer.file(&path[1..], fs::read(path).unwrap()))
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, content.as_ref(), |_| {})
    }

    pub fn link(self, kind: EntryType, path: &str, target: &str) -> Self {
        self.entry(kind, path, b"", |header| header.set_link_name_literal(target).unwrap())
    }

    /// Gives the next entry an extended attribute.
    pub fn attribute(mut self, name: &str, value: &[u8]) -> Self {
        self.0.append_pax_extensions([(format!("SCHILY.xattr.{name}").as_str(), value)]).unwrap();
        self
    }

    pub fn entry(mut self, kind: EntryType, path: &str, content: &[u8], adjust: impl FnOnce(&mut Header)) -> Self {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        header.set_mtime(TIME);
        adjust(&mut header);
        header.set_cksum();
        self.0.append(&header, content).unwrap();
        self
    }

    pub fn tar(self) -> Vec<u8> {
        self.0.into_inner().unwrap()
    }
}

/// Pipes bytes through `gzip`, `xz` or `zstd`.
pub fn compress(program: &str, bytes: &[u8]) -> Vec<u8> {
    Command::new(program).args(["-1", "-c"]).finish_with(bytes).ok().bytes
}
