//! All that can be work in one repository, as a few object names that are cheap to compare.

use std::collections::BTreeMap;

use prestage_model::Result;
use serde::{Deserialize, Serialize};

use super::{Tree, object};
use crate::repo::Part;
use crate::repo::git::{ADD_WHAT_CAN_BE, LIST_REFS, failure, parse_changes, parse_refs};

/// Keeps the agent's `git gc` from taking what the work is measured against.
const BASELINE_REF: &str = "refs/prestage/baseline";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// Branches and tags.
    pub refs: BTreeMap<String, String>,
    /// Each with its message, newest first.
    pub stashes: Vec<(String, String)>,
    /// The tree in the index, unless that is empty or in the middle of a merge.
    pub staged: Option<String>,
    /// The tree of every file that is not ignored, unless there is none.
    pub files: Option<String>,
    /// What may be work too, but that none of this covers.
    pub uncovered: Vec<String>,
}

impl State {
    /// The state of a part in which nothing has run. A commit stands for its tree until [`Tree::resolved`].
    pub fn untouched(part: &Part) -> Self {
        let clean = &part.clean;
        let refs = clean.refs.iter().filter(|(name, _)| !name.starts_with("refs/remotes/"));
        Self {
            commit: clean.commit.clone(),
            branch: clean.branch.clone(),
            refs: refs.map(|(name, object)| (name.clone(), object.clone())).collect(),
            stashes: Vec::new(),
            staged: clean.commit.clone(),
            files: part.content().map(Into::into),
            uncovered: Vec::new(),
        }
    }

    /// Every object that it names.
    pub fn objects(&self) -> impl Iterator<Item = &String> {
        let stashes = self.stashes.iter().map(|(stash, _)| stash);
        self.refs.values().chain(stashes).chain(&self.commit).chain(&self.staged).chain(&self.files)
    }
}

impl Tree<'_> {
    /// Reads the state. It adds objects to the repository, and changes nothing else.
    pub async fn state(&self) -> Result<State> {
        let (commit, branch, refs, stashes, others, (staged, files, mut uncovered)) = tokio::try_join!(
            self.query(&["rev-parse", "--quiet", "--verify", "HEAD"]),
            self.query(&["symbolic-ref", "--quiet", "HEAD"]),
            self.text(&LIST_REFS),
            self.query(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--"]),
            self.text(&["worktree", "list", "--porcelain"]),
            async { self.with_spare_index(true).await?.tree.read_files().await },
        )?;
        let others = others.split("\n\n").skip(1).filter(|entry| !entry.contains("\nprunable"));
        uncovered.extend(others.filter_map(|entry| Some(format!("the linked {}", entry.lines().next()?))));
        let stashes = stashes.iter().flat_map(|listed| listed.lines()).filter_map(|line| line.split_once(' '));
        let stashes = stashes.map(|(stash, message)| (stash.into(), message.into())).collect();
        let state = State { commit, branch, refs: parse_refs(&refs), stashes, staged, files: Some(files), uncovered };
        state.objects().try_for_each(|name| object(name.clone()).map(drop))?;
        Ok(state)
    }

    async fn read_files(&self) -> Result<(Option<String>, String, Vec<String>)> {
        let staged = self.query(&["write-tree"]).await?;
        let add = ADD_WHAT_CAN_BE;
        let (code, complaints) = self.attempt(&add, None, &mut tokio::io::sink()).await?;
        if code > 1 {
            return Err(failure(&add, &complaints));
        }
        let complaint = |line: &str| {
            let text = line.strip_prefix("warning: ").or_else(|| line.strip_prefix("error: "))?;
            Some(text.replacen("adding embedded git repository:", "the repository in", 1))
        };
        Ok((staged, self.text(&["write-tree"]).await?, complaints.lines().filter_map(complaint).collect()))
    }

    pub async fn keep_as_baseline(&self, files: &str) -> Result<()> {
        self.text(&["update-ref", BASELINE_REF, files]).await.map(drop)
    }

    /// The same state with trees where it had commits or nothing, so that it compares with one that was read.
    pub async fn resolved(&self, state: &State) -> Result<State> {
        let (staged, files) =
            tokio::try_join!(self.tree_of(state.staged.as_deref()), self.tree_of(state.files.as_deref()))?;
        Ok(State { staged: Some(staged), files: Some(files), ..state.clone() })
    }

    /// With no name, the empty tree.
    pub(super) async fn tree_of(&self, name: Option<&str>) -> Result<String> {
        object(match name {
            Some(name) => self.text(&["rev-parse", "--verify", &format!("{name}^{{tree}}")]).await?,
            None => self.text(&["mktree"]).await?,
        })
    }

    /// What differs between two trees: see [`parse_changes`].
    pub(super) async fn changes(&self, from: &str, to: &str) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let listed =
            self.bytes(&["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to], &[]).await?;
        Ok(parse_changes(&listed))
    }

    /// The tree that `base` becomes with these [`Tree::changes`].
    pub(super) async fn changed(&self, base: &str, changes: BTreeMap<Vec<u8>, Vec<u8>>) -> Result<String> {
        let entries = changes.into_values().flatten().collect::<Vec<_>>();
        let spare = self.with_spare_index(false).await?;
        spare.tree.text(&["read-tree", base]).await?;
        spare.tree.bytes(&["update-index", "-z", "--index-info"], &entries).await?;
        object(spare.tree.text(&["write-tree"]).await?)
    }
}
