//! Brings a launch's content into a sandbox: from nothing, from an earlier checkout, or from a snapshot.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use prestage_model::Result;
use prestage_wire::Task;

use super::state::BASELINE_REF;
use super::{Known, State, Tree};
use crate::repo::git::revisions;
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
        let nothing = Clean::default();
        let old = before.unwrap_or(&nothing);
        self.update_store(old).await?;
        let refs = async {
            self.update_refs(&old.refs, &clean.refs).await?;
            self.text(&["pack-refs", "--all"]).await
        };
        let files = async {
            let Some(commit) = &clean.commit else { return Ok(()) };
            self.move_files(old.commit.as_deref(), commit, Some(commit)).await
        };
        tokio::try_join!(refs, files)?;
        self.set_head(old.branch.as_deref(), clean.branch.as_deref(), clean.commit.as_deref()).await?;
        if before.is_none() { self.settle_index().await } else { Ok(()) }
    }

    /// Git trusts its index only for files that are older than it by a whole second. It would read the others again
    /// for each `status`, in every sandbox that is made from this checkout.
    async fn settle_index(&self) -> Result<()> {
        self.runner.ask(Task::Backdate { dir: self.dir.clone(), except: vec![".git".into()] }).await?;
        self.query(&["update-index", "-q", "--refresh"]).await.map(drop)
    }

    /// Lays this part's edits, which are in this pack, over its clean checkout.
    pub async fn apply_edits(&self, pack: &Path) -> Result<Known> {
        let Some(edited) = &self.part.edited_tree else { return Ok(true) };
        self.receive_file(pack).await?;
        let moved = self.move_to_content(self.part.clean.commit.as_deref());
        Ok(tokio::try_join!(moved, self.keep_as_baseline(edited))?.0)
    }

    /// Moves from the content `before`, on which setup has left the state `made`, to this part's, whose edits are
    /// in the pack `edits`. What setup made stays, but for files that differ between the two.
    pub async fn catch_up(&self, before: &Part, made: &State, edits: &Path) -> Result<Known> {
        let (old, clean) = (&before.clean, &self.part.clean);
        // A fetch or a new branch changes no file.
        let moves = (&old.commit, &before.edited_tree) != (&clean.commit, &self.part.edited_tree);
        let edits = only_if(moves && self.part.edited_tree.is_some(), self.receive_file(edits));
        let index = only_if(moves && made.staged.as_deref() != before.content(), self.stage(before.content()));
        tokio::try_join!(self.update_store(old), edits, index)?;

        let mut refs = clean.refs.clone();
        refs.extend(
            self.part.content().filter(|_| moves).map(|files| (BASELINE_REF.into(), format!("{files}^{{tree}}"))),
        );
        let refs = async {
            self.update_refs(&old.refs, &refs).await?;
            let head = self.set_head(made.branch.as_deref(), clean.branch.as_deref(), clean.commit.as_deref());
            only_if(old != clean, head).await
        };
        let files = async { if moves { self.move_to_content(before.content()).await } else { Ok(true) } };
        Ok(tokio::try_join!(refs, files)?.1 && *made == State::untouched(before))
    }

    /// All of a checkout but its refs and its files.
    async fn update_store(&self, before: &Clean) -> Result<()> {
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
        self.copy_objects(before).await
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
        git.pack(partial.as_slice(), revisions(clean.tips(), &had), receive).await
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

    /// `was` is the branch that is checked out so far.
    pub(super) async fn set_head(&self, was: Option<&str>, branch: Option<&str>, commit: Option<&str>) -> Result<()> {
        match (branch, commit) {
            (Some(_), _) if branch == was => Ok(()),
            (Some(branch), _) => self.text(&["symbolic-ref", "HEAD", branch]).await.map(drop),
            (None, Some(commit)) => self.text(&["update-ref", "--no-deref", "HEAD", commit]).await.map(drop),
            (None, None) => Ok(()),
        }
    }
}

async fn only_if(is_needed: bool, step: impl Future<Output = Result<()>>) -> Result<()> {
    if is_needed { step.await } else { Ok(()) }
}
