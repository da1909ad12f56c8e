//! A git tree whose files are fetched by their ids, from the host's git or from GitHub.

use std::collections::{BTreeSet, HashMap};

use prestage_model::Result;
use prestage_plugin::{Content, MAX_FILE_BYTES, Reader, Repository as Files};
use tokio::runtime::Handle;

const LINK_MODE: &str = "120000";

/// A file of a tree.
pub struct Blob {
    id: String,
    size: u64,
    is_link: bool,
}

impl Blob {
    pub fn new(mode: &str, id: &str, size: u64) -> Self {
        Self { id: id.into(), size, is_link: mode == LINK_MODE }
    }
}

/// Where the contents are.
pub trait Objects: Send + Sync + 'static {
    /// The content of each blob, in order.
    fn fetch(&self, ids: &[&str]) -> impl Future<Output = Result<Vec<Vec<u8>>>>;
}

struct Tree<O> {
    blobs: HashMap<String, Blob>,
    objects: O,
    runtime: Handle,
}

pub fn files(blobs: Vec<(String, Blob)>, objects: impl Objects) -> Files {
    let paths = blobs.iter().map(|(path, _)| path.clone()).collect();
    Files::new(paths, Tree { blobs: blobs.into_iter().collect(), objects, runtime: Handle::current() })
}

impl<O: Objects> Reader for Tree<O> {
    fn read(&self, paths: &[&str]) -> Result<Vec<Content>> {
        let blobs = || paths.iter().map(|path| self.blobs.get(*path));
        let worth_fetching = blobs().flatten().filter(|blob| (1..=MAX_FILE_BYTES).contains(&blob.size));
        let ids: Vec<&str> = worth_fetching.map(|blob| blob.id.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
        // Detectors run on a thread that may block.
        let fetched = if ids.is_empty() { Vec::new() } else { self.runtime.block_on(self.objects.fetch(&ids))? };
        let fetched: HashMap<&str, Vec<u8>> = ids.into_iter().zip(fetched).collect();
        let content = |blob: &Blob| match fetched.get(blob.id.as_str()).cloned().unwrap_or_default() {
            _ if blob.size > MAX_FILE_BYTES => Content::TooLarge,
            target if blob.is_link => Content::Link(String::from_utf8_lossy(&target).into()),
            bytes => Content::File(bytes),
        };
        Ok(blobs().map(|blob| blob.map_or(Content::Missing, content)).collect())
    }
}
