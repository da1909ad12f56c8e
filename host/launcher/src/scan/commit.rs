//! A commit's files, read without checking it out.

use prestage_model::{Error, Result};
use prestage_plugin::Repository as Files;

use super::blobs::{self, Blob, Objects};
use crate::repo::git::{Git, lines};

/// The files of a commit, or with no `recurse` those at its top. An empty repository has no commit.
pub async fn files(git: &Git, commit: Option<&str>, recurse: bool) -> Result<Files> {
    let mut args = vec!["ls-tree", "-z", "--long", "--full-tree"];
    args.extend(recurse.then_some("-r"));
    let listed = match commit {
        Some(commit) => git.bytes(&[&args[..], &["--end-of-options", commit]].concat(), &[]).await?,
        None => Vec::new(),
    };
    let blobs = listed.split(|byte| *byte == 0).filter_map(|entry| {
        let (about, path) = str::from_utf8(entry).ok()?.split_once('\t')?;
        let [mode, "blob", id, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        Some((path.into(), Blob::new(mode, id, size.parse().ok()?)))
    });
    Ok(blobs::files(blobs.collect(), git.clone()))
}

impl Objects for Git {
    async fn fetch(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        let output = self.bytes(&["cat-file", "--batch=%(objectsize)"], lines(ids).as_bytes()).await?;
        let mut rest = &output[..];
        let mut next = || {
            let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
            let (content, after) = after[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        let lost =
            |id| Error::new("git", format!("git has lost the object {id}")).hint("run `git fsck` in the repository");
        ids.iter().map(|id| next().ok_or_else(|| lost(id))).collect()
    }
}
