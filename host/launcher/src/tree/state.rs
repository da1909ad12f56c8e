//! All that can be work in one repository, as a few object names that are cheap to compare.

use std::collections::BTreeMap;

use prestage_model::Result;
use serde::{Deserialize, Serialize};

use super::{Tree, not_an_object, object};
use crate::repo::Part;
use crate::repo::git::{ADD_WHAT_CAN_BE, LIST_REFS, failure, parse_changes, parse_refs};

/// Keeps the agent's `git gc` from taking what the work is measured against.
pub(super) const BASELINE_REF: &str = "refs/prestage/baseline";
pub(super) const STASH: &str = "refs/stash";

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
        let ((refs, stashes), work_trees, (staged, files, mut uncovered)) =
            tokio::try_join!(self.read_refs(), self.text(&["worktree", "list", "--porcelain"]), async {
                self.with_spare_index(true).await?.tree.read_files().await
            },)?;
        let mut work_trees = work_trees.split("\n\n");
        let own = work_trees.next().unwrap_or_default();
        let field = |name| own.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
        // A branch that has no commit yet is listed with zeros.
        let (commit, branch) = (field("HEAD ").filter(|it| it.bytes().any(|digit| digit != b'0')), field("branch "));
        let others = work_trees.filter(|entry| !entry.contains("\nprunable"));
        uncovered.extend(others.filter_map(|entry| Some(format!("the linked {}", entry.lines().next()?))));
        let state = State { commit, branch, refs, stashes, staged, files: Some(files), uncovered };
        state.objects().try_for_each(|name| object(name.clone()).map(drop))?;
        Ok(state)
    }

    async fn read_refs(&self) -> Result<(BTreeMap<String, String>, Vec<(String, String)>)> {
        let mut refs = parse_refs(&self.text(&[LIST_REFS.as_slice(), &[STASH]].concat()).await?);
        let log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--"];
        let listed = if refs.remove(STASH).is_some() { self.query(&log).await? } else { None };
        let stashes = listed.iter().flat_map(|listed| listed.lines()).filter_map(|line| line.split_once(' '));
        Ok((refs, stashes.map(|(stash, message)| (stash.into(), message.into())).collect()))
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
        let [staged, files] = self.trees_of([state.staged.as_deref(), state.files.as_deref()]).await?.map(Some);
        Ok(State { staged, files, ..state.clone() })
    }

    /// The tree of each commit or tree; for no name, the empty one.
    pub(super) async fn trees_of<const N: usize>(&self, names: [Option<&str>; N]) -> Result<[String; N]> {
        let mut args = vec!["rev-parse".to_owned()];
        for name in names {
            args.push(self.or_empty(name).await? + "^{tree}");
        }
        let listed = self.text(&args.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        let trees = listed.lines().map(|line| object(line.into())).collect::<Result<Vec<_>>>()?;
        trees.try_into().map_err(|_| not_an_object())
    }

    /// With no name, the empty tree.
    pub(super) async fn or_empty(&self, name: Option<&str>) -> Result<String> {
        match name {
            Some(name) => Ok(name.into()),
            None => object(self.text(&["mktree"]).await?),
        }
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
