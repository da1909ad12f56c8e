//! Which repositories a client may launch and scan, and so which launches it may use.

use std::path::{Path, PathBuf};

use prestage::launch::Repository;
use prestage::model::{Context, Launch, normalize_remote};
use prestage::{Error, Result};

/// The folders and remotes that the operator opened to a client.
#[derive(Debug, Clone)]
pub struct Reach {
    /// What a call means when it names no repository.
    first: String,
    folders: Vec<PathBuf>,
    /// Normalized, so that every spelling of a remote counts.
    remotes: Vec<String>,
}

impl Reach {
    /// Each place is a folder or a URL, and covers all that lies under it. With none, the current folder.
    pub fn new(places: &[String]) -> Result<Self> {
        let here = [".".to_owned()];
        let places = if places.is_empty() { &here } else { places };
        let mut reach = Self { first: places[0].clone(), folders: Vec::new(), remotes: Vec::new() };
        for place in places {
            match Repository::parse(place) {
                Repository::Url(url) => reach.remotes.push(normalize_remote(&url).trim_end_matches('/').into()),
                Repository::Around(dir) | Repository::Folder(dir) => reach.folders.push(real_path(&dir)?),
            }
        }
        Ok(reach)
    }

    /// A folder must be in a git checkout: any other may hold anything, and has no list of what to ignore.
    pub(super) fn repository(&self, named: Option<&str>) -> Result<Repository> {
        let named = named.unwrap_or(&self.first);
        match Repository::parse(named) {
            Repository::Url(url) if self.covers_url(&url) => Ok(Repository::Url(url)),
            Repository::Url(_) => Err(self.refusal("that URL")),
            Repository::Around(dir) | Repository::Folder(dir) => {
                let dir = real_path(&dir)?;
                let is_covered = self.folders.iter().any(|folder| dir.starts_with(folder));
                if is_covered { Ok(Repository::Around(dir)) } else { Err(self.refusal(named)) }
            }
        }
    }

    fn covers_url(&self, url: &str) -> bool {
        let identity = normalize_remote(url);
        // Each of these could make git, or a server, read another place than the one that is compared.
        let is_plain = url.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/@".contains(c))
            && !url.contains("..")
            && !url.contains("::");
        let is_under = |remote: &String| identity == *remote || identity.starts_with(&format!("{remote}/"));
        is_plain && self.remotes.iter().any(is_under)
    }

    pub(super) fn covers(&self, launch: &Launch) -> bool {
        match launch.repository.as_deref() {
            None => launch.scope.is_local(),
            Some(top) if top.starts_with('/') => {
                let top = Path::new(top);
                // A folder inside a checkout stands for the whole of it, but not for a checkout around that one.
                let is_its_checkout =
                    |folder: &PathBuf| folder.ancestors().find(|dir| dir.join(".git").exists()) == Some(top);
                self.folders.iter().any(|folder| top.starts_with(folder) || is_its_checkout(folder))
            }
            Some(url) => self.covers_url(url),
        }
    }

    pub(super) fn refusal(&self, what: &str) -> Error {
        let places = self.folders.iter().map(|folder| folder.display().to_string()).chain(self.remotes.clone());
        let places = places.collect::<Vec<_>>().join(", ");
        Error::new("mcp.reach", format!("{what} is outside what this server may reach: {places}"))
            .hint("the user can name more folders and URLs: `prestage mcp PLACE...`")
    }
}

fn real_path(dir: &Path) -> Result<PathBuf> {
    dir.canonicalize().or_fail("repo.none", format_args!("find {}", dir.display()))
}
