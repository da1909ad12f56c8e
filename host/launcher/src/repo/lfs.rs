//! Git LFS, whose files reach a sandbox as pointers.

use std::path::Path;

use super::{Git, Part};

const ATTRIBUTE: &str = "filter=lfs";

/// The warning for a repository that keeps files there.
pub async fn warning(checkout: Option<&Path>, part: &Part) -> Option<String> {
    let cause = "the files that this repository keeps in Git LFS are only pointers in the sandbox";
    let way_out = "run `git lfs pull` in setup, or bring them in with `prestage cp`";
    uses_lfs(checkout, part).await?.then(|| format!("{cause}; {way_out}"))
}

async fn uses_lfs(checkout: Option<&Path>, part: &Part) -> Option<bool> {
    // A launch of a checkout is too quick to start one more git for this.
    if let Some(top) = checkout {
        let file = top.join(".gitattributes");
        let is_small = file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() < 1 << 20);
        let attributes = is_small.then(|| std::fs::read_to_string(file).ok()).flatten().unwrap_or_default();
        let is_named = attributes.lines().any(|line| !line.starts_with('#') && line.contains(ATTRIBUTE));
        return Some(is_named || std::fs::read_dir(top.join(".git/lfs/objects")).ok()?.next().is_some());
    }
    let pattern = format!("^[^#].*{ATTRIBUTE}");
    let search = ["grep", "--quiet", "-e", &pattern, part.clean.commit.as_deref()?, "--", "*.gitattributes"];
    Some(Git::at(&part.dir).query(&search).await.ok()?.is_some())
}
