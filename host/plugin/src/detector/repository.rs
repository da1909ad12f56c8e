//! All that a detector can see. Wherever the files come from, links, limits and text are settled here.

use std::collections::HashMap;

use parking_lot::Mutex;
use prestage_model::scan::{Place, Warning};
use prestage_model::{Error, Result};

use super::bindings::prestage::plugin::repository::ReadError;
use super::listing::Listing;

/// The largest file that a detector gets.
pub const MAX_FILE_BYTES: u64 = 8 << 20;
/// The most that the detectors of one scan get in all.
const MAX_TOTAL_BYTES: usize = 128 << 20;
const MAX_LINKS: usize = 8;
/// How many files are in memory before they are counted against the total.
const BATCH: usize = 32;

/// What lies at a path.
pub enum Content {
    /// A file of no more than [`MAX_FILE_BYTES`].
    File(Vec<u8>),
    /// A symbolic link, with its target.
    Link(String),
    /// A larger file.
    TooLarge,
    /// Something that cannot be read, and why.
    Unreadable(String),
    /// Nothing.
    Missing,
}

/// Fetches the files of a listing.
pub trait Reader: Send + Sync {
    /// What lies at each path. It never follows a link.
    fn read(&self, paths: &[&str]) -> Result<Vec<Content>>;

    /// Whether a listed path is still there.
    fn exists(&self, _path: &str) -> bool {
        true
    }
}

/// A list of paths and a way to read them. Nothing outside the list can be read, by a link or otherwise.
pub struct Repository {
    listing: Listing,
    reader: Box<dyn Reader>,
    state: Mutex<State>,
}

type Text = Result<String, ReadError>;

#[derive(Default)]
struct State {
    texts: HashMap<String, Text>,
    bytes: usize,
    warnings: Vec<Warning>,
    failure: Option<Error>,
}

impl Repository {
    /// A repository of these paths, which have `/` between their names.
    pub fn new(paths: Vec<String>, reader: impl Reader + 'static) -> Self {
        Self { listing: Listing::new(paths), reader: Box::new(reader), state: Mutex::default() }
    }

    pub(super) fn paths(&self, globs: &[String]) -> Result<Vec<String>> {
        Ok(self.listing.matching(globs)?.into_iter().filter(|path| self.reader.exists(path)).map(Into::into).collect())
    }

    pub(super) fn read(&self, paths: &[String]) -> Result<Vec<Text>> {
        if let Some(path) = paths.iter().find(|path| leaves(path)) {
            return Err(Error::new("plugin.path", format!("asked for `{path:.200}`, which is outside the repository")));
        }
        let mut state = self.state.lock();
        let is_new = |path: &&str| self.listing.contains(path) && !state.texts.contains_key(*path);
        let mut new: Vec<&str> = paths.iter().map(String::as_str).filter(is_new).collect();
        new.sort_unstable();
        new.dedup();
        for batch in new.chunks(BATCH) {
            self.fetch(&mut state, batch).inspect_err(|error| state.failure = Some(error.clone()))?;
        }
        let mut handed = 0;
        let texts = paths.iter().map(|path| {
            let text = state.texts.get(path).cloned().unwrap_or(Err(ReadError::Missing));
            handed += text.as_ref().map_or(0, String::len);
            let too_much =
                || Error::new("plugin.result", format!("asked for more than {} MiB at once", MAX_TOTAL_BYTES >> 20));
            (handed <= MAX_TOTAL_BYTES).then_some(text).ok_or_else(too_much)
        });
        texts.collect()
    }

    fn fetch(&self, state: &mut State, paths: &[&str]) -> Result<()> {
        let mut pending: Vec<(&str, String)> = paths.iter().map(|path| (*path, path.to_string())).collect();
        for _ in 0..=MAX_LINKS {
            if pending.is_empty() || state.bytes > MAX_TOTAL_BYTES {
                break;
            }
            let contents = self.reader.read(&pending.iter().map(|(_, at)| at.as_str()).collect::<Vec<_>>())?;
            for ((path, at), content) in std::mem::take(&mut pending).into_iter().zip(contents) {
                match content {
                    Content::File(bytes) => state.keep(path, &bytes),
                    Content::Link(target) => match resolve(&at, &target).filter(|to| self.listing.contains(to)) {
                        Some(to) => pending.push((path, to)),
                        None => state.refuse(path, "it is a link that leads out of the repository"),
                    },
                    Content::TooLarge => state.refuse(path, &format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)),
                    Content::Unreadable(cause) => state.refuse(path, &cause),
                    Content::Missing => {}
                }
            }
        }
        let cause = match state.bytes > MAX_TOTAL_BYTES {
            true => format!("the scan has read its limit of {} MiB", MAX_TOTAL_BYTES >> 20),
            false => "it is a link that leads round in a loop".into(),
        };
        pending.into_iter().for_each(|(path, _)| state.refuse(path, &cause));
        Ok(())
    }

    pub(super) fn warnings(&self) -> Vec<Warning> {
        self.state.lock().warnings.clone()
    }

    /// Why the files could not be fetched, which is no fault of a detector.
    pub(super) fn failure(&self) -> Result<()> {
        self.state.lock().failure.clone().map_or(Ok(()), Err)
    }
}

impl State {
    fn keep(&mut self, path: &str, bytes: &[u8]) {
        // A byte-order mark decides, since PowerShell's `pip freeze >` writes UTF-16.
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        self.bytes += text.len();
        self.texts.insert(path.into(), Ok(text));
    }

    fn refuse(&mut self, path: &str, cause: &str) {
        let place = Some(Place { file: path.into(), line: 1 });
        self.warnings.push(Warning { message: format!("this file was skipped: {cause}"), place });
        self.texts.insert(path.into(), Err(ReadError::Refused));
    }
}

/// Whether a path could name something outside the repository.
pub(super) fn leaves(path: &str) -> bool {
    path.starts_with('/') || path.split('/').any(|name| name == "..")
}

/// Where a link leads, unless that is above the root.
fn resolve(link: &str, target: &str) -> Option<String> {
    let mut names: Vec<&str> = link.split('/').collect();
    names.pop();
    for name in target.split('/') {
        match name {
            ".." => drop(names.pop()?),
            "" | "." => {}
            name => names.push(name),
        }
    }
    (!target.starts_with('/')).then(|| names.join("/"))
}
