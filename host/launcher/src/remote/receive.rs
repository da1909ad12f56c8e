//! Takes a client's checkout into its project's cache. Every object must be there: none is taken on trust by its name.

use std::fs;
use std::path::{Component, Path, PathBuf};

use prestage_model::{Context, Error, Result, Scope};
use prestage_sandbox::{LayerId, take_turn};
use serde::{Deserialize, Serialize};

use super::link::Link;
use crate::Launcher;
use crate::access::Needs;
use crate::repo::git::{lines, revisions, text_of};
use crate::repo::{Author, Clean, Git, Part, Source, folder_name, mirror};
use crate::tree::is_object;

/// What the URL of an upload begins with.
pub const PREFIX: &str = "upload:";

const MAX_PACK_BYTES: u64 = 4 << 30;
const MAX_PARTS: usize = 1001;
const MAX_REMOTES: usize = 100;
/// Each upload adds a pack, and each pack slows git a little.
const MAX_PACKS: usize = 50;
/// In a cached repository: the objects from which everything is known to be there.
const WHOLE: &str = "whole";

/// A checkout, as its client describes it.
#[derive(Serialize, Deserialize)]
pub struct Checkout {
    scope: Option<Scope>,
    shown: String,
    identities: Vec<String>,
    /// Each with its edited tree.
    parts: Vec<(Clean, Option<String>)>,
    warnings: Vec<String>,
    author: Author,
    subfolder: Option<String>,
}

/// A checkout that has arrived.
#[derive(Serialize, Deserialize)]
pub(crate) struct Uploaded {
    pub source: Source,
    pub author: Author,
    /// The folder in it that was named.
    pub subfolder: Option<String>,
}

pub(super) fn is_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
}

/// The settings that a launch gives a checkout. Others could make git run a program.
fn is_plain_setting(key: &str) -> bool {
    let parts = key.split_once('.').zip(key.rsplit_once('.')).map(|((section, _), (_, name))| (section, name));
    matches!(parts, Some(("remote", "url" | "fetch") | ("branch", "remote" | "merge") | ("submodule", "url")))
}

impl Checkout {
    pub(super) fn of(source: &Source, author: Author, subfolder: Option<String>, scope: Option<Scope>) -> Self {
        let Source { shown, identities, warnings, parts, .. } = source.clone();
        let parts = parts.into_iter().map(|part| (part.clean, part.edited_tree)).collect();
        Self { scope, shown, identities, parts, warnings, author, subfolder }
    }

    fn check(&self) -> Result<()> {
        let is_ref = |name: &String| name.starts_with("refs/") && !name.contains(|c: char| c == ' ' || c.is_control());
        let is_sound = |(index, (clean, edited)): (usize, &(Clean, Option<String>))| {
            ["sha1", "sha256"].contains(&clean.object_format.as_str())
                && clean.path.is_empty() == (index == 0)
                && is_inside(&clean.path)
                && clean.tips().chain(edited).map(String::as_str).chain(clean.shallow.lines()).all(is_object)
                && clean.refs.keys().chain(&clean.branch).all(is_ref)
        };
        let fits = (1..=MAX_PARTS).contains(&self.parts.len()) && self.identities.len() <= MAX_REMOTES;
        if fits && self.parts.iter().enumerate().all(is_sound) && self.subfolder.as_deref().is_none_or(is_inside) {
            return Ok(());
        }
        Err(Error::new("upload.invalid", "the description of the checkout is not one that git could have given"))
    }
}

impl Launcher {
    pub(super) async fn receive_upload(&self, checkout: Checkout, link: &mut Link) -> Result<()> {
        self.permit(Needs::launch(checkout.scope.as_ref())).await?;
        checkout.check()?;
        let Checkout { scope, shown, identities, parts: described, warnings, author, subfolder } = checkout;
        let project = self.project_for(scope.as_ref(), &identities).await?;
        let (mut parts, mut has) = (Vec::new(), Vec::new());
        for (mut clean, edited_tree) in described {
            clean.is_partial = false;
            clean.config.retain(|key, _| is_plain_setting(key));
            let key = (&project, identities.first(), &clean.path, &clean.object_format, &clean.shallow);
            let dir = mirror::cached_dir(self, &format!("uploads of {key:?}"))?;
            has.push(whole_in(&dir));
            parts.push(Part { dir, clean, has_edits: edited_tree.is_some(), edited_tree });
        }
        link.answer(&has).await?;
        for (part, had) in parts.iter().zip(&has) {
            let pack =
                tempfile::NamedTempFile::new_in(self.scratch_dir()?).or_fail("home", "make a file for the upload")?;
            let file = tokio::fs::File::create(&pack).await.or_fail("home", "make a file for the upload")?;
            link.receive_bytes(file, MAX_PACK_BYTES).await?;
            take_in(part, had, pack.path()).await?;
        }

        let (name, owner) = (folder_name(&shown), Some(project.clone()));
        let source = Source { shown, name, identities, parts, warnings, owner, is_upload: true, ..Source::default() };
        let record =
            serde_json::to_vec(&Uploaded { source, author, subfolder }).or_fail("internal", "encode an upload")?;
        let id = LayerId::of(&record);
        replace(&self.upload_path(&id)?, &record)?;
        link.answer(&(format!("{PREFIX}{id}"), project)).await
    }

    fn upload_path(&self, id: &LayerId) -> Result<PathBuf> {
        Ok(self.home().dir("mirrors")?.join(format!("{id}.upload")))
    }

    /// An upload serves only the project that it was made for.
    pub(crate) fn uploaded(&self, id: &str, scope: Option<&Scope>) -> Result<Uploaded> {
        let read =
            || serde_json::from_slice::<Uploaded>(&fs::read(self.upload_path(&id.parse().ok()?).ok()?).ok()?).ok();
        let is_theirs = |owner: &Scope| self.caller().covers(owner) && scope.is_none_or(|scope| scope == owner);
        read().filter(|upload| upload.source.owner.as_ref().is_some_and(is_theirs)).ok_or_else(|| {
            Error::new("upload.unknown", "this server does not have that uploaded checkout")
                .hint("run the command again in the checkout")
        })
    }
}

fn whole_in(dir: &Path) -> Vec<String> {
    fs::read_to_string(dir.join(WHOLE)).unwrap_or_default().lines().map(Into::into).collect()
}

/// In one step, which also marks the folder as in use.
fn replace(path: &Path, content: &[u8]) -> Result<()> {
    crate::util::replace_file(path, content).or_fail("repo.cache", "write to the cache")
}

async fn take_in(Part { dir, clean, edited_tree, .. }: &Part, had: &[String], pack: &Path) -> Result<()> {
    let (git, _turn) = (Git::at(dir).env("GIT_DIR", dir).isolated(), take_turn(dir).await?);
    if !dir.join(WHOLE).exists() {
        git.text(&["init", "--quiet", "--bare", "--template=", &format!("--object-format={}", clean.object_format)])
            .await?;
        if !clean.shallow.is_empty() {
            replace(&dir.join("shallow"), clean.shallow.as_bytes())?;
        }
    }
    let refusal = |error: Error| {
        Error::new("upload.invalid", format!("the upload is not whole: {error}")).hint("run `git fsck` in the checkout")
    };
    let mut file = tokio::fs::File::open(pack).await.or_fail("home", "read the upload")?;
    let (args, doing) = (["index-pack", "--stdin"], "index the upload");
    let mut indexer = git.spawn(&args)?;
    let mut stdin = indexer.stdin.take().expect("it is piped");
    let feed = async move { tokio::io::copy(&mut file, &mut stdin).await };
    let indexed = tokio::join!(feed, indexer.wait_with_output()).1.or_fail("host.git", doing)?;
    if !indexed.status.success() {
        return Err(refusal(Error::new("git", text_of(&indexed.stderr))));
    }
    let walk = revisions(clean.tips().chain(edited_tree), had);
    git.bytes(&["rev-list", "--objects", "--quiet", "--stdin"], walk.as_bytes()).await.map_err(refusal)?;
    if fs::read_dir(dir.join("objects/pack")).is_ok_and(|files| files.count() > 3 * MAX_PACKS) {
        git.text(&["repack", "-q", "-a", "-d", "--keep-unreachable", "--no-write-bitmap-index"]).await?;
    }
    replace(&dir.join(WHOLE), lines(clean.tips()).as_bytes())
}
