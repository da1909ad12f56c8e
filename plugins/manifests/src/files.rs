//! The repository's files, each fetched and parsed once.
//!
//! A detector's instance lasts for one call, so what is read here is leaked and can be borrowed freely.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use prestage_plugin_sdk::detector::{Evidence, Repository, Warning};

use crate::node::{self, Fault, NULL};
use crate::{Node, Source, path, xml, yaml};

/// A parsed document takes up to fifty times its text, and all of them must fit in a plugin's memory.
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The files that a detector cares about, and the warnings that reading them gave.
pub struct Files<'a> {
    repository: &'a dyn Repository,
    listed: BTreeSet<&'static str>,
    by_name: BTreeMap<&'static str, Vec<&'static str>>,
    by_folder: BTreeMap<&'static str, Vec<&'static str>>,
    sources: RefCell<BTreeMap<&'static str, &'static str>>,
    documents: RefCell<BTreeMap<&'static str, &'static Node>>,
    warnings: RefCell<Vec<Warning>>,
}

impl<'a> Files<'a> {
    /// Lists the files that match `globs` and that `keep` accepts.
    pub fn list(repository: &'a dyn Repository, globs: &[&str], keep: fn(&str) -> bool) -> Self {
        let listed: BTreeSet<&'static str> =
            repository.paths(globs).into_iter().filter(|path| keep(path)).map(|path| &*path.leak()).collect();
        let [mut by_name, mut by_folder]: [BTreeMap<_, Vec<_>>; 2] = Default::default();
        for file in &listed {
            by_name.entry(path::name(file)).or_default().push(*file);
            by_folder.entry(path::dir(file)).or_default().push(*file);
        }
        let (sources, documents, warnings) = Default::default();
        Self { repository, listed, by_name, by_folder, sources, documents, warnings }
    }

    /// The listed file `name` of a folder.
    pub fn get(&self, dir: &str, name: &str) -> Option<&'static str> {
        self.listed.get(path::join(dir, name).as_str()).copied()
    }

    /// Whether a folder has the listed file `name`.
    pub fn has(&self, dir: &str, name: &str) -> bool {
        self.get(dir, name).is_some()
    }

    /// The first of these listed files that a folder has.
    pub fn first(&self, dir: &str, names: &[&str]) -> Option<&'static str> {
        names.iter().find_map(|name| self.get(dir, name))
    }

    /// A folder's listed files.
    pub fn in_folder(&self, dir: &str) -> Vec<&'static str> {
        self.by_folder.get(dir).cloned().unwrap_or_default()
    }

    /// The listed files whose name passes a test, shallowest first.
    pub fn matching(&self, test: &dyn Fn(&str) -> bool) -> Vec<&'static str> {
        let files = self.by_name.iter().filter(|(name, _)| test(name)).flat_map(|(_, files)| files);
        let sorted: BTreeSet<_> = files.map(|file| (file.matches('/').count(), *file)).collect();
        sorted.into_iter().map(|(_, file)| file).collect()
    }

    /// The listed files with any of these names, shallowest first.
    pub fn named(&self, names: &[&str]) -> Vec<&'static str> {
        self.matching(&|name| names.contains(&name))
    }

    /// Any files, listed or not, that match globs from a folder. They come in the globs' order, relative to it.
    pub fn search(&self, dir: &str, globs: &[&str]) -> Vec<String> {
        let mut base = String::new();
        for c in dir.chars() {
            base.extend("*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c]));
        }
        let found = globs.iter().flat_map(|glob| self.repository.paths(&[&path::join(&base, glob)]));
        found.filter_map(|file| path::within(dir, &file).map(String::from)).collect()
    }

    /// Reads files ahead in one batch.
    pub fn fetch(&self, files: &[&str]) {
        let mut sources = self.sources.borrow_mut();
        // A manifest may name any path, and the host ends a detector that asks for one outside the repository.
        let is_inside = |file: &&str| !file.starts_with('/') && !file.split('/').any(|name| name == "..");
        let new: BTreeSet<&str> =
            files.iter().copied().filter(|file| is_inside(file) && !sources.contains_key(file)).collect();
        let new: Vec<&str> = new.into_iter().collect();
        if !new.is_empty() {
            for (file, text) in new.iter().zip(self.repository.read(&new)) {
                sources.insert(file.to_string().leak(), text.unwrap_or_default().leak());
            }
        }
    }

    /// The text of any file.
    pub fn source(&self, dir: &str, name: &str) -> Source {
        let file = path::join(dir, name);
        self.fetch(&[&file]);
        let sources = self.sources.borrow();
        sources.get_key_value(file.as_str()).map_or(Source { file: "", text: "" }, |(file, text)| Source { file, text })
    }

    /// A JSON file, which may have comments.
    pub fn json(&self, dir: &str, name: &str) -> &'static Node {
        self.document(dir, name, node::json)
    }

    /// A TOML file.
    pub fn toml(&self, dir: &str, name: &str) -> &'static Node {
        self.document(dir, name, node::toml)
    }

    /// A YAML file's first document.
    pub fn yaml(&self, dir: &str, name: &str) -> &'static Node {
        self.document(dir, name, yaml::parse)
    }

    /// An XML file's root element.
    pub fn xml(&self, dir: &str, name: &str) -> &'static Node {
        self.document(dir, name, xml::parse)
    }

    fn document(&self, dir: &str, name: &str, parse: fn(Source) -> Result<Node, Fault>) -> &'static Node {
        let source = self.source(dir, name);
        if source.text.is_empty() {
            return &NULL;
        }
        let parse = || match source.text.len() {
            ..=MAX_DOCUMENT_BYTES => parse(source),
            _ => Err((1, format!("it is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20))),
        };
        self.documents.borrow_mut().entry(source.file).or_insert_with(|| match parse() {
            Ok(node) => Box::leak(Box::new(node)),
            Err((line, cause)) => {
                self.warn(Evidence::new(source.file, line), format!("this file was skipped: {cause}"));
                &NULL
            }
        })
    }

    /// Tells the user something about a line.
    pub fn warn(&self, evidence: Evidence, message: String) {
        self.warnings.borrow_mut().push(Warning { message, evidence: Some(evidence) });
    }

    /// All the warnings.
    pub fn into_warnings(self) -> Vec<Warning> {
        self.warnings.into_inner()
    }
}
