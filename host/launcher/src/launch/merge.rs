//! Works out a merge command that suits the user's checkout as it stands, uncommitted edits and all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use prestage_model::{Context, Result};

use crate::repo::git::{Git, parse_changes};
use crate::util::quote;

/// The user's uncommitted edits, as they went into the sandbox.
pub struct Launched {
    pub commit: Option<String>,
    pub tree: String,
    /// Holds what `tree` adds to `commit`.
    pub pack: PathBuf,
}

pub struct Merge<'a> {
    pub git: &'a Git,
    pub branch: &'a str,
    pub launched: Option<Launched>,
    pub scratch: &'a Path,
    /// Whether the command will be run at the top of the checkout.
    pub is_here: bool,
}

fn words<'a>(paths: impl IntoIterator<Item = &'a str>) -> String {
    paths.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

impl Merge<'_> {
    /// `None` if the branch is merged already, or the repository is bare.
    pub async fn command(&self) -> Result<Option<String>> {
        let (git, branch) = (self.git, self.branch);
        let run = if self.is_here {
            "git".into()
        } else {
            format!("git -C {}", quote(git.dir().to_string_lossy().trim_end_matches('/')))
        };
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"];
        let Some(status) = git.query(&status).await? else { return Ok(None) };
        let head = git.commit("HEAD").await?;
        let base = match &head {
            Some(head) if git.is_ancestor(branch, head).await? => return Ok(None),
            Some(head) => git.query(&["merge-base", head, branch]).await?,
            None => None,
        };
        let incoming = self.changed_paths(base.as_deref(), branch).await?;
        let edited = status.split_terminator('\0').filter_map(|entry| entry.split_at_checked(3));
        let (in_the_way, others): (Vec<_>, Vec<_>) = edited.partition(|(_, path)| incoming.contains(path.as_bytes()));
        let paths: Vec<_> = in_the_way.iter().map(|(_, path)| *path).collect();
        // Git refuses a true merge while anything is staged.
        let is_staged = head.is_some() && others.iter().any(|(code, _)| !code.starts_with([' ', '?']));
        let merge = format!("{run} merge{}", if is_staged { " --autostash" } else { "" });
        let literal = format!("{run} --literal-pathspecs");

        // `git stash` cannot name a path whose deletion is staged.
        if let (Some(head), Some(base), false) =
            (&head, &base, in_the_way.iter().any(|(code, _)| code.starts_with('D')))
            && let Ok(Some(target)) = self.prepare(head, base, &incoming, &paths).await
        {
            let stash = format!(
                "{literal} stash push --include-untracked -m 'Edits that {target} includes' -- {} && ",
                words(paths.clone())
            );
            return Ok(Some(format!("{}{merge} {target}", if paths.is_empty() { "" } else { &stash })));
        }
        let mut steps = Vec::new();
        let untracked = words(in_the_way.iter().filter(|(code, _)| code.starts_with('?')).map(|(_, path)| *path));
        steps.extend((!untracked.is_empty()).then(|| format!("{literal} add -- {untracked}")));
        steps
            .extend((!paths.is_empty()).then(|| format!("{literal} commit -m 'Keep local edits' -- {}", words(paths))));
        steps.push(format!("{merge}{} {branch}", if base.is_none() { " --allow-unrelated-histories" } else { "" }));
        Ok(Some(steps.join(" && ")))
    }

    /// The agent began from the user's uncommitted edits, which git's own merge base lacks, so git would see a
    /// conflict wherever the agent built on them. This merges against what the agent really began from, and returns
    /// a branch that the checkout can fast-forward to. `None` if there is no need, or there is a real conflict.
    async fn prepare(
        &self,
        head: &str,
        base: &str,
        incoming: &BTreeSet<Vec<u8>>,
        in_the_way: &[&str],
    ) -> Result<Option<String>> {
        let Some(Launched { commit: Some(commit), tree, pack }) = &self.launched else { return Ok(None) };
        let mut git = self.git.clone().env("GIT_INDEX_FILE", self.scratch.join("index"));
        git.bytes(&["unpack-objects", "-q"], &tokio::fs::read(pack).await.or_fail("home", "read the launch's edits")?)
            .await?;
        let merged_before = self.changed_paths(Some(commit), base).await?;
        let mut built_on =
            parse_changes(&git.bytes(&["diff-tree", "-r", "-z", "--no-renames", commit, tree], &[]).await?);
        built_on.retain(|path, _| incoming.contains(path) && !merged_before.contains(path));
        if built_on.is_empty() {
            return Ok(None);
        }
        git.text(&["read-tree", base]).await?;
        git.bytes(&["update-index", "-z", "--index-info"], &built_on.into_values().flatten().collect::<Vec<_>>())
            .await?;
        let began = git.text(&["write-tree"]).await?;
        git.text(&["read-tree", head]).await?;
        let listed: String = in_the_way.iter().map(|path| format!("{path}\0")).collect();
        git.bytes(&["update-index", "--add", "--remove", "-z", "--stdin"], listed.as_bytes()).await?;
        let (ours, theirs) =
            (git.text(&["write-tree"]).await?, git.text(&["rev-parse", &format!("{}^{{tree}}", self.branch)]).await?);
        if ours == began && head == base {
            return Ok(Some(self.branch.into()));
        }

        let now = format!("@{} +0000", jiff::Timestamp::now().as_second());
        for (name, value) in crate::repo::git::own_authorship(&now) {
            git = git.env(name, value);
        }
        let began = commit_tree(&git, &began, &[], "Began").await?;
        let (ours, theirs) = (
            commit_tree(&git, &ours, &[&began], "Ours").await?,
            commit_tree(&git, &theirs, &[&began], "Theirs").await?,
        );
        let Some(merged) = git.query(&["merge-tree", "--write-tree", &ours, &theirs]).await? else { return Ok(None) };
        let merged =
            commit_tree(&git, &merged, &[head, self.branch], &format!("Merge branch '{}'", self.branch)).await?;
        let target = format!("{}.merged-{}", self.branch, &merged[..7]);
        git.text(&["update-ref", &format!("refs/heads/{target}"), &merged]).await.map(|_| Some(target))
    }

    /// With no `from`, every path of `to`.
    async fn changed_paths(&self, from: Option<&str>, to: &str) -> Result<BTreeSet<Vec<u8>>> {
        let listed = match from {
            Some(from) => {
                self.git.bytes(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to], &[]).await?
            }
            None => self.git.bytes(&["ls-tree", "-r", "-z", "--name-only", to], &[]).await?,
        };
        Ok(listed.split(|byte| *byte == 0).map(Vec::from).collect())
    }
}

async fn commit_tree(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String> {
    git.text(&crate::repo::git::commit_tree(tree, parents, message)).await
}
