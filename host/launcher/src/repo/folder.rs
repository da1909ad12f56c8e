//! Reads a checkout, with its few git commands running side by side.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use prestage_model::{Error, Result, normalize_remote};

use super::git::{Git, succeeded, text_of};
use super::{Author, Clean, Part, Source, folder_name, is_network_url, remote_config, unknown_ref};

const STATUS: [&str; 8] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--no-renames",
    "--untracked-files=normal",
    "--ignore-submodules=dirty",
];

/// Where a repository's things are.
pub struct Places {
    /// The top of its work tree, or the repository itself if it is bare.
    pub top: PathBuf,
    pub is_bare: bool,
    pub common: PathBuf,
    pub object_format: String,
}

/// `None` when the folder is in no repository.
pub async fn places(git: &Git) -> Result<Option<Places>> {
    if !git.dir().is_dir() {
        return Err(Error::new("repo.none", format!("{} is not a folder", git.dir().display()))
            .hint("name a folder that exists, or a whole git URL such as https://git.example.com/acme/shop.git"));
    }
    // In a bare repository this fails, but only at its last question.
    let args = ["rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir", "--show-toplevel"];
    let output = git.attempt(&args, &[]).await?;
    match text_of(&output.stdout).lines().collect::<Vec<_>>()[..] {
        [format, common, ref top @ ..] => {
            let (is_bare, top) = (top.is_empty(), top.first().unwrap_or(&common).into());
            Ok(Some(Places { top, is_bare, common: common.into(), object_format: format.into() }))
        }
        _ if text_of(&output.stderr).contains("not a git repository") => Ok(None),
        _ => succeeded(&args, output).map(|_| None),
    }
}

/// `top` is the folder's [`plain_top`].
async fn places_and_config(
    git: &Git,
    top: Option<PathBuf>,
) -> (Result<Option<Places>>, Result<BTreeMap<String, String>>) {
    let Some(top) = top else { return tokio::join!(places(git), git.config(&[])) };
    let config = git.config(&[]).await;
    let setting = |key: &str| config.as_ref().ok()?.get(key).map(String::as_str);
    if setting("core.bare") != Some("false") || setting("core.worktree").is_some() {
        return (places(git).await, config);
    }
    let object_format = setting("extensions.objectformat").unwrap_or("sha1").into();
    (Ok(Some(Places { common: top.join(".git"), top, is_bare: false, object_format })), config)
}

/// The folder, if it is the top of a checkout of the usual kind, about which git need not be started to ask.
pub fn plain_top(dir: &Path) -> Option<PathBuf> {
    let (top, head) = (dir.canonicalize().ok()?, std::fs::read(dir.join(".git/HEAD")).ok()?);
    let has_folder = |name| top.join(name).symlink_metadata().is_ok_and(|it| it.is_dir());
    let is_plain = head.starts_with(b"ref: refs/") && [".git", ".git/objects", ".git/refs"].into_iter().all(has_folder);
    (is_plain && !top.join(".git/commondir").exists()).then_some(top)
}

/// What tells the project of the checkout that `dir` is in: its remotes, origin first, or else its full path.
/// Outside a checkout there is nothing.
pub async fn identities(dir: &Path) -> Result<Vec<String>> {
    Ok(normalized(&origins(dir).await?))
}

/// The same as they are written, so that git can fetch from them.
pub async fn origins(dir: &Path) -> Result<Vec<String>> {
    let (places, config) = places_and_config(&Git::at(dir), plain_top(dir)).await;
    places?.map_or(Ok(Vec::new()), |places| Ok(origins_of(&places.top, &config?)))
}

pub fn normalized(origins: &[String]) -> Vec<String> {
    origins.iter().map(|origin| normalize_remote(origin)).collect()
}

pub fn origins_of(top: &Path, config: &BTreeMap<String, String>) -> Vec<String> {
    let mut remotes: Vec<_> = remotes(config).collect();
    remotes.sort_by_key(|(name, _)| *name != "origin");
    match &remotes[..] {
        [] => vec![top.display().to_string()],
        remotes => remotes.iter().map(|(_, url)| crate::projects::locate(top, url)).collect(),
    }
}

fn remotes(config: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, &str)> {
    config.iter().filter_map(|(key, url)| Some((key.strip_prefix("remote.")?.strip_suffix(".url")?, url.as_str())))
}

/// The checkout that `dir` is in, as it stands or at `reference`.
pub async fn read(dir: &Path, reference: Option<&str>) -> Result<Option<(Source, Author)>> {
    let git = Git::at(dir);
    let status = async { if reference.is_none() { Some(git.text(&STATUS).await) } else { None } };
    let top = plain_top(dir);
    let git_dir = top.as_ref().map(|top| top.join(".git"));
    let refs = super::refs::read(&git, git_dir.as_deref());
    let (status, (places, config), refs) = tokio::join!(status, places_and_config(&git, top), refs);
    let Some(places) = places? else { return Ok(None) };
    let (config, shown) = (config?, places.top.display().to_string());

    let mut clean = Clean {
        object_format: places.object_format,
        refs: refs?,
        shallow: std::fs::read_to_string(places.common.join("shallow")).unwrap_or_default(),
        is_partial: config.keys().any(|key| key.ends_with(".promisor")),
        ..Clean::default()
    };
    let has_edits = match status.filter(|_| !places.is_bare) {
        Some(status) => read_status(&status?, &mut clean),
        None => choose(&git, reference.unwrap_or("HEAD"), &mut clean, &shown).await.map(|()| false)?,
    };
    for (name, url) in remotes(&config).filter(|(_, url)| is_network_url(url)) {
        clean.config.extend(remote_config(name, url));
    }
    let branch = clean.branch.as_deref().unwrap_or_default().trim_start_matches("refs/heads/");
    let upstream = |key: &String| ["remote", "merge"].iter().any(|part| *key == format!("branch.{branch}.{part}"));
    // A branch may name a URL, credentials and all, in place of a remote.
    let kept = config.iter().filter(|(key, value)| key.ends_with(".promisor") || upstream(key) && !value.contains(':'));
    clean.config.extend(kept.map(|(key, value)| (key.clone(), value.clone())));

    let source = Source {
        name: folder_name(&shown),
        shown,
        checkout: Some(places.top.clone()),
        identities: normalized(&origins_of(&places.top, &config)),
        parts: vec![Part { dir: places.top, clean, has_edits, edited_tree: None }],
        ..Source::default()
    };
    Ok(Some((source, Author::from_config(&config))))
}

/// Fills in what is checked out, and tells whether anything differs from it.
fn read_status(status: &str, clean: &mut Clean) -> bool {
    for entry in status.split_terminator('\0') {
        match entry.split(' ').collect::<Vec<_>>()[..] {
            ["#", "branch.oid", commit] if commit != "(initial)" => clean.commit = Some(commit.into()),
            ["#", "branch.head", branch] if branch != "(detached)" => {
                clean.branch = Some(format!("refs/heads/{branch}"))
            }
            ["#", ..] => {}
            _ => return true,
        }
    }
    false
}

/// Checks out `reference` as `git checkout` would: a remote's branch gets a local one.
pub async fn choose(git: &Git, reference: &str, clean: &mut Clean, place: &str) -> Result<()> {
    let branch = match reference {
        "HEAD" => git.query(&["symbolic-ref", "--quiet", "HEAD"]).await?.unwrap_or_default(),
        name => format!("refs/heads/{}", name.trim_start_matches("refs/heads/")),
    };
    let remote = branch.replacen("refs/heads/", "refs/remotes/origin/", 1);
    match clean.refs.get(&branch).or_else(|| clean.refs.get(&remote)).cloned() {
        Some(commit) => {
            clean.refs.insert(branch.clone(), commit.clone());
            (clean.commit, clean.branch) = (Some(commit), Some(branch));
        }
        None => clean.commit = Some(git.commit(reference).await?.ok_or_else(|| unknown_ref(reference, place))?),
    }
    Ok(())
}
