//! Makes a clean checkout in a sandbox, from nothing or from an earlier one.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use prestage_model::Result;

use super::{State, Tree};
use crate::repo::git::{ADD_WHAT_CAN_BE, revisions};
use crate::repo::{Clean, Git, Part};
use crate::util::differences;

impl Tree<'_> {
    pub async fn check_out(&self, before: Option<&Clean>) -> Result<()> {
        let clean = &self.part.clean;
        if before == Some(clean) {
            return Ok(());
        }
        // This also makes the folders.
        self.runner.write_file(format!("{}/.git/info/exclude", self.dir), "").await?;
        if before.is_none() {
            let format = format!("--object-format={}", clean.object_format);
            self.text(&["init", "--quiet", "--initial-branch=main", &format]).await?;
            self.text(&["config", "core.bare", "false"]).await?;
        }
        self.update_history(before.unwrap_or(&Clean::default())).await?;
        match &clean.commit {
            Some(commit) => self.move_to(commit, Some(commit)).await,
            None => Ok(()),
        }
    }

    /// Moves from the content `before`, on which setup has left the state `made`, to this part's, whose edits are
    /// in the pack `edits`. What setup made stays, but for files that differ between the two.
    pub async fn catch_up(&self, before: &Part, made: &State, edits: &Path) -> Result<()> {
        if before.clean != self.part.clean {
            self.update_history(&before.clean).await?;
        }
        // A fetch or a new branch changes no file.
        if (&before.clean.commit, &before.edited_tree) == (&self.part.clean.commit, &self.part.edited_tree) {
            return Ok(());
        }
        if self.part.edited_tree.is_some() {
            self.receive_file(edits).await?;
        }
        let (from, to) = tokio::try_join!(self.tree_of(before.content()), self.tree_of(self.part.content()))?;
        self.lay_over(&self.tree_of(made.files.as_deref()).await?, &from, &to, self.part.clean.commit.as_deref()).await
    }

    /// Gives the work tree, whose files are the tree `current`, the changes between two other trees.
    pub(super) async fn lay_over(&self, current: &str, from: &str, to: &str, staged: Option<&str>) -> Result<()> {
        let target = async { self.changed(current, self.changes(from, to).await?).await };
        // The index must know every file, so that the move can delete them.
        let (target, _) = tokio::try_join!(target, self.query(&ADD_WHAT_CAN_BE))?;
        self.move_to(&target, staged).await
    }

    /// All of a checkout but its files.
    async fn update_history(&self, before: &Clean) -> Result<()> {
        let clean = &self.part.clean;
        if clean.shallow != before.shallow {
            // The cuts of both histories hold, since the objects of both are here.
            self.runner
                .write_file(format!("{}/.git/shallow", self.dir), format!("{}{}", before.shallow, clean.shallow))
                .await?;
        }
        for (key, value) in differences(&before.config, &clean.config) {
            match value {
                Some(value) => self.text(&["config", "--replace-all", "--", key, value]).await.map(drop)?,
                None => self.query(&["config", "--unset-all", key]).await.map(drop)?,
            }
        }
        self.copy_objects(before).await?;
        self.update_refs(&before.refs, &clean.refs).await?;
        self.text(&["pack-refs", "--all"]).await?;
        self.set_head(clean.branch.as_deref(), clean.commit.as_deref()).await
    }

    async fn copy_objects(&self, before: &Clean) -> Result<()> {
        let clean = &self.part.clean;
        let known: HashSet<_> = before.tips().collect();
        if before.shallow == clean.shallow && clean.tips().all(|tip| known.contains(tip)) {
            return Ok(());
        }
        let partial = clean.is_partial.then_some("--missing=allow-promisor");
        let git = Git::at(&self.part.dir);
        // What came before may be from another checkout of the repository, or from a shallow one.
        let had = if before.shallow == clean.shallow { git.having(before.tips()).await? } else { Vec::new() };
        let receive = |mut pack| async move { self.receive(&mut pack).await };
        let [packed, received] = git.pack(partial.as_slice(), revisions(clean.tips(), &had), receive).await?;
        packed.and(received)
    }

    pub(super) async fn update_refs(
        &self,
        from: &BTreeMap<String, String>,
        to: &BTreeMap<String, String>,
    ) -> Result<()> {
        let (mut deletions, mut updates) = (String::new(), String::new());
        for (name, object) in differences(from, to) {
            match object {
                Some(object) => updates += &format!("update {name} {object}\n"),
                None => deletions += &format!("delete {name}\n"),
            }
        }
        // One transaction cannot both delete `a` and make `a/b`.
        for commands in [deletions, updates].iter().filter(|commands| !commands.is_empty()) {
            self.bytes(&["-c", "core.logAllRefUpdates=false", "update-ref", "--stdin"], commands.as_bytes()).await?;
        }
        Ok(())
    }

    pub(super) async fn set_head(&self, branch: Option<&str>, commit: Option<&str>) -> Result<()> {
        match (branch, commit) {
            (Some(branch), _) => self.text(&["symbolic-ref", "HEAD", branch]).await.map(drop),
            (None, Some(commit)) => self.text(&["update-ref", "--no-deref", "HEAD", commit]).await.map(drop),
            (None, None) => Ok(()),
        }
    }
}
