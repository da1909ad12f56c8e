//! Adds a repository's submodules to its source: from the user's checkout where it has them, and else fetched.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use prestage_model::{Error, Result, remote_without_credentials};

use super::git::Git;
use super::mirror::Mirror;
use super::reach::Reach;
use super::{Part, Source, folder, is_network_url};
use crate::Launcher;

const MAX_SUBMODULES: usize = 1000;

/// A part whose submodules are yet to be read.
struct Parent {
    part: Part,
    /// What its submodules' relative URLs start from.
    url: String,
    /// Whether it goes in as its work tree stands.
    as_it_stands: bool,
}

pub async fn add(
    launcher: &Launcher,
    reach: &Reach,
    source: &mut Source,
    url: Option<&str>,
    as_it_stands: bool,
) -> Result<()> {
    let part = source.parts.remove(0);
    let url = url.map_or_else(|| origin(&part), Into::into);
    let mut parents = std::collections::VecDeque::from([Parent { part, url, as_it_stands }]);
    while let Some(mut parent) = parents.pop_front() {
        let declared = declared(&parent).await?;
        for (key, path) in &declared {
            let Some(section) = key.strip_suffix(".path").filter(|section| section.starts_with("submodule.")) else {
                continue;
            };
            let url = resolve(&parent.url, declared.get(&format!("{section}.url")).map_or("", |url| url));
            let is_wanted = declared.get(&format!("{section}.update")).is_none_or(|update| update != "none");
            let full_path = Path::new(&parent.part.clean.path).join(path).display().to_string();
            match read(launcher, reach, &parent, path, url, is_wanted).await {
                Ok(Some(mut child)) => {
                    let url = if is_network_url(&child.url) {
                        remote_without_credentials(&child.url)
                    } else {
                        format!("./{path}")
                    };
                    parent.part.clean.config.insert(format!("{section}.url"), url);
                    child.part.clean.path = full_path;
                    parents.push_back(child);
                }
                Ok(None) => {}
                Err(error) => source.warnings.push(format!("submodule {full_path} is left empty: {error}")),
            }
            if source.parts.len() + parents.len() > MAX_SUBMODULES {
                return Err(Error::new(
                    "repo.submodules",
                    format!("the repository has over {MAX_SUBMODULES} submodules"),
                ));
            }
        }
        source.parts.push(parent.part);
    }
    Ok(())
}

fn origin(part: &Part) -> String {
    part.clean.config.get("remote.origin.url").cloned().unwrap_or_else(|| part.dir.display().to_string())
}

/// The settings in its `.gitmodules`.
async fn declared(parent: &Parent) -> Result<BTreeMap<String, String>> {
    let (git, file) = (Git::at(&parent.part.dir), parent.part.dir.join(".gitmodules"));
    match &parent.part.clean.commit {
        _ if parent.as_it_stands && file.is_file() && !file.is_symlink() => {
            git.config(&["--file", ".gitmodules"]).await
        }
        Some(commit) if !parent.as_it_stands => {
            Ok(git.config(&["--blob", &format!("{commit}:.gitmodules")]).await.unwrap_or_default())
        }
        _ => Ok(BTreeMap::new()),
    }
}

/// `None` where `.gitmodules` names something that is not a submodule, or one that is not wanted.
async fn read(
    launcher: &Launcher,
    reach: &Reach,
    parent: &Parent,
    path: &str,
    url: String,
    is_wanted: bool,
) -> Result<Option<Parent>> {
    if path.is_empty()
        || !Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
    {
        return Ok(None);
    }
    let git = Git::at(&parent.part.dir).env("GIT_LITERAL_PATHSPECS", "1");
    let entry = match &parent.part.clean.commit {
        Some(commit) if !parent.as_it_stands => git.text(&["ls-tree", "-z", commit, "--", path]).await?,
        _ => git.text(&["ls-files", "-z", "--stage", "--", path]).await?,
    };
    let link = entry.strip_suffix(&format!("\t{path}\0")).and_then(|entry| entry.strip_prefix("160000 "));
    let Some(commit) = link.and_then(|rest| rest.trim_start_matches("commit ").split(' ').next()) else {
        return Ok(None);
    };

    let dir = parent.part.dir.join(path);
    let is_checked_out = dir.join(".git").exists() && dir.canonicalize().is_ok_and(|real| real == dir);
    if is_checked_out
        && let Ok(Some((mut found, _))) = folder::read(&dir, (!parent.as_it_stands).then_some(commit)).await
        && found.checkout == Some(dir)
    {
        let part = found.parts.remove(0);
        return Ok(Some(Parent { url: origin(&part), part, as_it_stands: parent.as_it_stands }));
    }
    if !is_wanted {
        return Ok(None);
    }
    let part = Mirror::of(launcher, reach, &url).await?.untrusted().read(Some(commit)).await?;
    Ok(Some(Parent { part, url, as_it_stands: false }))
}

/// A submodule's URL, which may be relative to its parent's.
fn resolve(parent: &str, mut url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.into();
    }
    let mut base = format!("{}/", parent.trim_end_matches('/'));
    while let Some((step @ ("." | ".."), rest)) = url.split_once('/') {
        if step == ".." {
            base.pop();
            base.truncate(base.rfind(['/', ':']).map_or(0, |at| at + 1));
        }
        url = rest;
    }
    base + url
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn relative_urls_start_from_the_parents() {
        assert_eq!(resolve("https://example.com/acme/shop.git", "../lib.git"), "https://example.com/acme/lib.git");
        assert_eq!(resolve("git@example.com:acme/shop", "../../other/lib"), "git@example.com:other/lib");
        assert_eq!(resolve("https://example.com/shop/", "./lib"), "https://example.com/shop/lib");
        assert_eq!(resolve("https://example.com/shop", "ssh://example.org/lib"), "ssh://example.org/lib");
    }
}
