//! A folder that is no repository becomes one with a single commit, kept in the cache.

use std::path::Path;

use prestage_model::{Context, Result};

use super::git::{Git, commit_tree, own_authorship};
use super::{Clean, Part, Source, folder_name, mirror};
use crate::Launcher;

const BRANCH: &str = "refs/heads/main";

/// Nobody has had cause to write a `.gitignore` here, so these stay out as if there were one.
const LEFT_OUT: &str =
    ".env\n.env.*\n!.env.example\n!.env.sample\n!.env.template\n.envrc\n.netrc\n.ssh/\n.aws/\nnode_modules/\n.venv/\n";

pub async fn read(launcher: &Launcher, dir: &Path) -> Result<Source> {
    let dir = dir.canonicalize().or_fail("repo.none", format_args!("read {}", dir.display()))?;
    let shown = dir.display().to_string();
    let cache = mirror::cached_dir(launcher, &format!("files of {shown}"))?;
    let _turn = prestage_sandbox::take_turn(&cache).await?;
    Git::at(&cache).text(&["init", "--quiet", "--bare", "--template=", "--object-format=sha1"]).await?;
    let (exclude, index) = (cache.join("left-out"), cache.join("index"));
    std::fs::write(&exclude, LEFT_OUT).or_fail("repo.cache", "write to the cache")?;
    // What an earlier launch added would stay, even once it is ignored.
    let _ = std::fs::remove_file(index);

    let mut git = Git::at(&dir).env("GIT_DIR", &cache).env("GIT_WORK_TREE", &dir);
    // The same files always give the same commit, and so the same layer.
    for (name, value) in own_authorship("@946684800 +0000") {
        git = git.env(name, value);
    }
    git.text(&["-c", &format!("core.excludesFile={}", exclude.display()), "add", "--all"]).await?;
    let tree = git.text(&["write-tree"]).await?;
    let commit = git.text(&commit_tree(&tree, &[], "The files as they were launched")).await?;
    let clean = Clean {
        object_format: "sha1".into(),
        refs: [(BRANCH.into(), commit.clone())].into(),
        commit: Some(commit),
        branch: Some(BRANCH.into()),
        ..Clean::default()
    };
    let parts = vec![Part { dir: cache, clean, has_edits: false, edited_tree: None }];
    Ok(Source {
        name: folder_name(&shown),
        identities: vec![shown.clone()],
        shown,
        checkout: None,
        parts,
        ..Source::default()
    })
}
