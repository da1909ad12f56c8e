//! Works out a merge command that suits the user's checkout as it stands, uncommitted edits and all.

use std::collections::BTreeSet;
use std::path::Path;

use prestage_model::{Context, Result};

use crate::repo::git::Git;

/// `launched` is the pack and the tree of the edits that went into the sandbox. `None` if the branch is merged.
pub async fn merge_command(
    git: &Git,
    branch: &str,
    launched: Option<(&Path, &str)>,
    scratch: &Path,
    is_here: bool,
) -> Result<Option<String>> {
    let quoted = |text: &str| shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned();
    let run = if is_here { "git".into() } else { format!("git -C {}", quoted(&git.dir().display().to_string())) };
    let Ok(status) = git
        .text(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"])
        .await
    else {
        // A bare repository has nothing to merge into.
        return Ok(None);
    };
    let base = match git.commit("HEAD").await? {
        Some(_) if git.is_ancestor(branch, "HEAD").await? => return Ok(None),
        Some(_) => git.query(&["merge-base", "HEAD", branch]).await?,
        None if status.is_empty() => return Ok(Some(format!("{run} merge {branch}"))),
        None => None,
    };
    let names = |listed: String| listed.split_terminator('\0').map(String::from).collect::<BTreeSet<_>>();
    let incoming = names(match &base {
        Some(base) => git.text(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", base, branch]).await?,
        None => git.text(&["ls-tree", "-r", "-z", "--name-only", branch]).await?,
    });
    let edited: Vec<_> = status.split_terminator('\0').filter_map(|entry| entry.split_at_checked(3)).collect();
    let (in_the_way, others): (Vec<_>, Vec<_>) = edited.into_iter().partition(|(_, path)| incoming.contains(*path));
    // Git refuses a true merge while anything is staged.
    let autostash = if others.iter().any(|(code, _)| !code.starts_with([' ', '?'])) { " --autostash" } else { "" };
    let unrelated = if base.is_none() { " --allow-unrelated-histories" } else { "" };
    let merge = format!("{run} merge{autostash}{unrelated} {branch}");
    if in_the_way.is_empty() {
        return Ok(Some(merge));
    }

    let paths: Vec<_> = in_the_way.iter().map(|(_, path)| *path).collect();
    let listed = paths.iter().map(|path| quoted(path)).collect::<Vec<_>>().join(" ");
    // Only these are unknown to git; a staged deletion among them would make `git add` fail.
    let new = in_the_way
        .iter()
        .filter(|(code, _)| code.starts_with('?'))
        .map(|(_, path)| quoted(path))
        .collect::<Vec<_>>()
        .join(" ");
    let literal = format!("{run} --literal-pathspecs");
    let add = if new.is_empty() { String::new() } else { format!("{literal} add -- {new} && ") };
    let commit = format!("{add}{literal} commit -m 'Keep local edits' -- {listed}");
    // The agent began from those very edits, so where the two sides differ, its side is the later one.
    if let Some((pack, tree)) = launched
        && are_as_launched(git, &paths, pack, tree, scratch).await.unwrap_or(false)
    {
        let is_stashable = base.is_some() && in_the_way.iter().all(|(code, _)| !code.starts_with('D'));
        return Ok(Some(match is_stashable {
            true => format!(
                "{literal} stash push --include-untracked -m 'Edits that {branch} includes' -- {listed} && {merge}"
            ),
            false => format!("{commit} && {merge} -X theirs"),
        }));
    }
    Ok(Some(format!("{commit} && {merge}")))
}

/// Whether these files are just as they went into the sandbox.
async fn are_as_launched(git: &Git, paths: &[&str], pack: &Path, tree: &str, scratch: &Path) -> Result<bool> {
    let (git, _) = crate::repo::apart(git, scratch).await?;
    git.bytes(&["index-pack", "--stdin"], &tokio::fs::read(pack).await.or_fail("home", "read the launch's edits")?)
        .await?;
    git.text(&["read-tree", tree]).await?;
    git.bytes(&["update-index", "--add", "--remove", "-z", "--stdin"], (paths.join("\0") + "\0").as_bytes()).await?;
    Ok(git.text(&["write-tree"]).await? == tree)
}
