//! The repository on the host's side: what it holds, read without writing to it or running anything in it.

mod edits;
pub(crate) mod folder;
pub(crate) mod git;
pub(crate) mod mirror;
mod plain;
mod submodules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use prestage_model::{Error, Result, normalize_remote, remote_without_credentials};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Launcher;
pub(crate) use edits::record_edits;
pub(crate) use git::Git;

/// A repository, as a person names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Repository {
    /// The checkout that this folder is in.
    Around(PathBuf),
    /// The same; but if it is in none, the files in this folder.
    Folder(PathBuf),
    /// Anything that git can fetch from.
    Url(String),
}

impl Repository {
    /// Tells a URL from a folder as git does.
    pub fn parse(text: &str) -> Self {
        let is_url = text.split('/').next().is_some_and(|first| first.contains(':'));
        if is_url && !Path::new(text).exists() { Self::Url(text.into()) } else { Self::Folder(text.into()) }
    }
}

/// All that a sandbox's copy of a repository is made from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Source {
    /// Its folder or URL, free of credentials.
    pub shown: String,
    /// The user's checkout, if it came from one.
    pub checkout: Option<PathBuf>,
    /// Its folder's name in the sandbox.
    pub name: String,
    pub identities: Vec<String>,
    /// The repository itself, then its submodules, parents first.
    pub parts: Vec<Part>,
    pub warnings: Vec<String>,
}

/// One git repository of a source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Where the host's git finds its objects.
    pub dir: PathBuf,
    pub clean: Clean,
    /// Whether `dir` is a work tree that differs from `clean`.
    pub has_edits: bool,
    /// That work tree, once it has been recorded.
    pub edited_tree: Option<String>,
}

impl Part {
    /// The tree of its files, or a commit that has it; nothing if it has none.
    pub fn content(&self) -> Option<&str> {
        self.edited_tree.as_deref().or(self.clean.commit.as_deref())
    }
}

/// A clean checkout. Two that are equal can share a layer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Clean {
    /// Its place under the top of the repository; empty for the top.
    pub path: String,
    pub object_format: String,
    pub commit: Option<String>,
    /// The full name of the branch that is checked out.
    pub branch: Option<String>,
    pub refs: BTreeMap<String, String>,
    /// The commits at which a shallow history is cut off.
    pub shallow: String,
    /// Whether objects may be missing, as in a partial clone.
    pub is_partial: bool,
    pub config: BTreeMap<String, String>,
}

impl Clean {
    /// The objects from which all of it can be reached.
    pub fn tips(&self) -> impl Iterator<Item = &String> {
        self.refs.values().chain(&self.commit)
    }
}

/// Who commits in the sandbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Author {
    pub name: Option<String>,
    pub email: Option<String>,
}

impl Author {
    fn from_config(config: &BTreeMap<String, String>) -> Self {
        let value = |variable, key: &str| std::env::var(variable).ok().or_else(|| config.get(key).cloned());
        Self { name: value("GIT_AUTHOR_NAME", "user.name"), email: value("GIT_AUTHOR_EMAIL", "user.email") }
    }

    async fn of_user() -> Result<Self> {
        Ok(Self::from_config(&Git::at("/").config(&[]).await?))
    }
}

impl Launcher {
    /// Reads a repository at `reference`, or as it stands, fetching what is not on this machine.
    pub(crate) async fn read_source(
        &self,
        repository: Option<&Repository>,
        reference: Option<&str>,
    ) -> Result<(Option<Source>, Author)> {
        if reference.is_some_and(|reference| reference.is_empty() || reference.starts_with('-')) {
            return Err(unknown_ref(reference.unwrap_or_default(), "any repository"));
        }
        let (mut source, author) = match repository {
            None => return Ok((None, Author::of_user().await?)),
            Some(Repository::Url(url)) => tokio::try_join!(self.read_url(url, reference), Author::of_user())?,
            Some(Repository::Around(dir) | Repository::Folder(dir)) => match folder::read(dir, reference).await? {
                Some(found) => found,
                None if matches!(repository, Some(Repository::Around(_))) || reference.is_some() => {
                    return Err(Error::new("repo.none", format!("{} is not in a git repository", dir.display()))
                        .hint("name a folder or a git URL (`.` takes this folder's files), or use --no-repo"));
                }
                None => tokio::try_join!(plain::read(self, dir), Author::of_user())?,
            },
        };
        let url = if let Some(Repository::Url(url)) = repository { Some(url.as_str()) } else { None };
        let as_it_stands = reference.is_none() && source.checkout.as_ref().is_some_and(|top| top.join(".git").exists());
        submodules::add(self, &mut source, url, as_it_stands).await?;
        Ok((Some(source), author))
    }

    async fn read_url(&self, url: &str, reference: Option<&str>) -> Result<Source> {
        let part = mirror::Mirror::of(self, url)?.read(reference).await?;
        let identity = normalize_remote(url);
        let (shown, name) = (remote_without_credentials(url), folder_name(&identity));
        Ok(Source { shown, checkout: None, name, identities: vec![identity], parts: vec![part], warnings: Vec::new() })
    }
}

/// The last part of a path or remote, as a name that needs no quoting.
fn folder_name(path: &str) -> String {
    let last = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".git").trim_start_matches(['.', '-']);
    let name: String =
        last.chars().take(60).map(|c| if c.is_alphanumeric() || "._".contains(c) { c } else { '-' }).collect();
    if name.is_empty() { "repo".into() } else { name }
}

pub(crate) fn unknown_ref(reference: &str, place: &str) -> Error {
    Error::new("repo.ref", format!("there is no branch, tag or commit `{reference}` in {place}"))
        .hint("check the spelling of --ref; `git ls-remote` lists the names")
}

/// Whether a remote is on a network, as opposed to a path on the host.
fn is_network_url(url: &str) -> bool {
    !url.starts_with("file:") && matches!(Repository::parse(url), Repository::Url(_))
}

/// The settings that make `name` a remote in the sandbox.
fn remote_config(name: &str, url: &str) -> [(String, String); 2] {
    [
        (format!("remote.{name}.url"), remote_without_credentials(url)),
        (format!("remote.{name}.fetch"), format!("+refs/heads/*:refs/remotes/{name}/*")),
    ]
}
