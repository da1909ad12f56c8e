//! Reads a repository's refs from their files, as gitrepository-layout(5) has them. Starting git for that costs a
//! twentieth of a warm launch.

use std::collections::BTreeMap;
use std::path::Path;

use prestage_model::Result;

use super::git::{Git, LIST_REFS, parse_refs};

const FOLDERS: [&str; 3] = ["refs/heads/", "refs/remotes/", "refs/tags/"];

/// Branches, remote branches and tags. `git_dir` is the repository's own folder, where that is known.
pub async fn read(git: &Git, git_dir: Option<&Path>) -> Result<BTreeMap<String, String>> {
    match git_dir.and_then(from_files) {
        Some(refs) => Ok(refs),
        None => git.text(&[LIST_REFS.as_slice(), &["refs/remotes"]].concat()).await.map(|listed| parse_refs(&listed)),
    }
}

/// `None` where anything is unusual, and git must be asked.
fn from_files(git_dir: &Path) -> Option<BTreeMap<String, String>> {
    if git_dir.join("reftable").exists() {
        return None;
    }
    // Loose ones first: a ref that is packed meanwhile loses its file only once it is in the pack.
    let mut loose = Vec::new();
    let folders = FOLDERS.map(|folder| git_dir.join(folder));
    for entry in folders.iter().filter(|folder| folder.exists()).flat_map(walkdir::WalkDir::new) {
        let entry = entry.ok()?;
        if !entry.file_type().is_dir() {
            let name = entry.path().strip_prefix(git_dir).ok()?.to_str()?.to_owned();
            (entry.file_type().is_file() && is_simple(&name)).then_some(())?;
            loose.push((name, std::fs::read_to_string(entry.path()).ok()?));
        }
    }
    let packed = git_dir.join("packed-refs");
    let mut refs = if packed.exists() { parse_refs(&std::fs::read_to_string(packed).ok()?) } else { BTreeMap::new() };
    refs.retain(|name, _| FOLDERS.iter().any(|folder| name.starts_with(folder)));
    for (name, content) in loose {
        match content.starts_with("ref: ") {
            true => refs.remove(&name),
            false => refs.insert(name, content.strip_suffix('\n')?.into()),
        };
    }
    let is_object = |id: &str| matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    refs.iter().all(|(name, id)| is_simple(name) && is_object(id)).then_some(refs)
}

/// Stricter than git's own rules for a name.
fn is_simple(name: &str) -> bool {
    let is_part = |part: &str| {
        let is_edge_plain =
            !(part.is_empty() || part.starts_with('.') || part.ends_with('.') || part.ends_with(".lock"));
        is_edge_plain && !part.contains("..") && part.chars().all(|c| c.is_alphanumeric() || "._-+=,#".contains(c))
    };
    name.split('/').all(is_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn files_say_what_git_says_or_else_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let (git, git_dir) = (Git::at(dir.path()).isolated(), dir.path().join(".git"));
        let steps = [
            "init --initial-branch main",
            "commit --allow-empty -m One",
            "branch fix/größe",
            "tag -a v1.0 -m Release",
            "update-ref refs/remotes/origin/main HEAD",
            "update-ref refs/notes/other HEAD",
            "pack-refs --all",
            "commit --allow-empty -m Two",
            "symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main",
            "symbolic-ref refs/heads/fix/größe refs/heads/main",
            "tag -d v1.0",
        ];
        for step in steps {
            let line = format!("-c user.name=Test -c user.email=test@example.com {step}");
            git.text(&line.split(' ').collect::<Vec<_>>()).await.unwrap();
            assert_eq!(from_files(&git_dir), Some(read(&git, None).await.unwrap()), "after {step}");
        }
        let head = git.commit("HEAD").await.unwrap().unwrap() + "\n";
        for (name, content) in [("empty", ""), ("short", "abc\n"), ("main.lock", &head), ("main copy", &head)] {
            let path = git_dir.join("refs/heads").join(name);
            std::fs::write(&path, content).unwrap();
            assert_eq!(from_files(&git_dir), None, "with {name}");
            std::fs::remove_file(path).unwrap();
        }
    }
}
