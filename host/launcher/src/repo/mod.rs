//! The repository on the host's side: what it holds, read without writing to it or running anything in it.

mod edits;
pub(crate) mod folder;
pub(crate) mod git;
mod lfs;
pub(crate) mod mirror;
mod plain;
pub(crate) mod reach;
mod refs;
mod submodules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use prestage_model::{Error, Result, Scope, normalize_remote, remote_without_credentials};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Launcher;
use crate::projects::GitCredential;
pub(crate) use edits::record_edits;
pub(crate) use git::Git;
use reach::{Login, Reach};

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
    /// The id of a checkout that a client has uploaded.
    pub(crate) fn upload(&self) -> Option<&str> {
        if let Self::Url(url) = self { url.strip_prefix(crate::remote::UPLOAD_PREFIX) } else { None }
    }

    /// Tells a URL from a folder as git does.
    pub fn parse(text: &str) -> Self {
        let is_url = text.split('/').next().is_some_and(|first| first.contains(':'));
        if is_url && !Path::new(text).exists() { Self::Url(text.into()) } else { Self::Folder(text.into()) }
    }
}

/// All that a sandbox's copy of a repository is made from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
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
    /// If a token brought it: the project whose rights alone reach its remote, and whose caches alone hold it.
    #[serde(default)]
    pub owner: Option<Scope>,
    /// Whether it is a checkout on a client's machine.
    #[serde(default)]
    pub is_upload: bool,
    /// The credential that came with it.
    #[serde(default)]
    pub login: Option<Login>,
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

    async fn of(launcher: &Launcher) -> Result<Self> {
        Ok(match launcher.caller().token() {
            Some(token) => Self { name: Some(token.name.to_string()), email: Some("prestage@localhost".into()) },
            None => Self::from_config(&Git::at("/").config(&[]).await?),
        })
    }
}

impl Launcher {
    /// Reads a repository at `reference`, or as it stands, fetching what is not on this machine.
    pub(crate) async fn read_source(
        &self,
        repository: Option<&Repository>,
        reference: Option<&str>,
        scope: Option<&Scope>,
        credential: Option<GitCredential>,
    ) -> Result<(Option<Source>, Author)> {
        if reference.is_some_and(|reference| reference.is_empty() || reference.starts_with('-')) {
            return Err(unknown_ref(reference.unwrap_or_default(), "any repository"));
        }
        let Some(repository) = repository else { return Ok((None, Author::of(self).await?)) };
        if let Some(id) = repository.upload() {
            return self.uploaded(id, scope).map(|upload| (Some(upload.source), upload.author));
        }
        let reach = self.reach(repository, scope, credential).await?;
        let (mut source, author) = match repository {
            Repository::Url(url) => tokio::try_join!(self.read_url(&reach, url, reference), Author::of(self))?,
            Repository::Around(dir) | Repository::Folder(dir) => match folder::read(dir, reference).await? {
                Some(found) if self.caller().is_operator() => found,
                Some((source, _)) => (source, Author::of(self).await?),
                None if matches!(repository, Repository::Around(_)) || reference.is_some() => {
                    return Err(Error::new("repo.none", format!("{} is not in a git repository", dir.display()))
                        .hint("name a folder or a git URL (`.` takes this folder's files), or use --no-repo"));
                }
                None => tokio::try_join!(plain::read(self, dir), Author::of(self))?,
            },
        };
        let url = if let Repository::Url(url) = repository { Some(url.as_str()) } else { None };
        let as_it_stands = reference.is_none() && source.checkout.as_ref().is_some_and(|top| top.join(".git").exists());
        let (top, part) = (source.checkout.clone(), source.parts[0].clone());
        let lfs =
            async { if url.is_some() || top.is_some() { lfs::warning(top.as_deref(), &part).await } else { None } };
        let (added, lfs) = tokio::join!(submodules::add(self, &reach, &mut source, url, as_it_stands), lfs);
        added?;
        source.warnings.extend(lfs);
        Ok((Some(Source { owner: reach.owner, login: reach.given, ..source }), author))
    }

    /// The project that a source is launched in.
    pub(crate) async fn project_of(&self, source: Option<&Source>, scope: Option<&Scope>) -> Result<Scope> {
        match source {
            Some(Source { owner: Some(owner), .. }) => Ok(owner.clone()),
            _ => self.project_for(scope, source.map_or(&[], |source| &source.identities)).await,
        }
    }

    async fn read_url(&self, reach: &Reach, url: &str, reference: Option<&str>) -> Result<Source> {
        let part = mirror::Mirror::of(self, reach, url).await?.read(reference).await?;
        let identity = normalize_remote(url);
        let (shown, name) = (remote_without_credentials(url), folder_name(&identity));
        Ok(Source { shown, name, identities: vec![identity], parts: vec![part], ..Source::default() })
    }
}

/// The last part of a path or remote, as a name that needs no quoting.
pub(crate) fn folder_name(path: &str) -> String {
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
