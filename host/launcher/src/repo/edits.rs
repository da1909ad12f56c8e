//! Records a checkout's uncommitted edits as a tree, in an index and an object folder that are not the user's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use prestage_model::{Context, Result};

use super::Part;
use super::folder::plain_top;
use super::git::{ADD_WHAT_CAN_BE, Git, revisions, succeeded, text_of};

/// Writes what the tree adds to the commit into the file `pack`, and returns the tree.
pub async fn record_edits(part: &Part, pack: &Path) -> Result<String> {
    let doing = "record the local edits";
    let dir = pack.parent().unwrap_or(pack);
    let scratch = fs::create_dir_all(dir).and_then(|()| tempfile::tempdir_in(dir)).or_fail("repo.edits", doing)?;
    let (git, index) = (Git::at(&part.dir), scratch.path().join("index"));
    // An upload's edits were recorded where they were made.
    if let Some(tree) = &part.edited_tree {
        return pack_edits(&git, part, tree.clone(), scratch.path(), pack).await;
    }
    let [users_index, users_objects] = index_and_objects(&git).await?;
    if let Ok(modified) = fs::metadata(&users_index).and_then(|file| file.modified()) {
        // Git trusts an entry only if the file is older than the index.
        fs::copy(users_index, &index)
            .and_then(|_| File::open(&index)?.set_modified(modified))
            .or_fail("repo.edits", doing)?;
    }
    let git = git.env("GIT_INDEX_FILE", index).env("GIT_OBJECT_DIRECTORY", scratch.path()).also_reading(&users_objects);

    let add = ADD_WHAT_CAN_BE;
    let added = git.attempt(&add, &[]).await?;
    // A repository inside the checkout that has no commit yet cannot be recorded, and is no reason to stop.
    let is_harmless =
        |line: &str| !line.starts_with("error:") || line.contains("/' does not have a commit") || line.ends_with("/'");
    if added.status.code() != Some(1) || !text_of(&added.stderr).lines().all(is_harmless) {
        succeeded(&add, added)?;
    }
    let tree = git.text(&["write-tree"]).await?;
    pack_edits(&git, part, tree, scratch.path(), pack).await
}

async fn index_and_objects(git: &Git) -> Result<[PathBuf; 2]> {
    if let Some(top) = plain_top(git.dir()) {
        return Ok([".git/index", ".git/objects"].map(|name| top.join(name)));
    }
    let places =
        git.text(&["rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects"]).await?;
    Ok(<[&str; 2]>::from(places.split_once('\n').unwrap_or_default()).map(Into::into))
}

async fn pack_edits(git: &Git, part: &Part, tree: String, scratch: &Path, pack: &Path) -> Result<String> {
    let had = part.clean.commit.as_ref().map(|commit| format!("{commit}^{{tree}}"));
    let prefix = scratch.join("edits").display().to_string();
    let pack_objects =
        ["-c", "core.fsync=none", "pack-objects", "--quiet", "--revs", "--compression=1", "--window=0", &prefix];
    let name = text_of(&git.bytes(&pack_objects, revisions([&tree], &had).as_bytes()).await?);
    for kind in ["pack", "idx"] {
        fs::rename(format!("{prefix}-{name}.{kind}"), pack.with_extension(kind))
            .or_fail("repo.edits", "pack the local edits")?;
    }
    Ok(tree)
}
