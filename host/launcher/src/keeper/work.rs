//! The agent's work: whether there is any, and getting it out.

use std::path::Path;

use prestage_model::{Context, Error, EventKind, Result, Status, Work};
use prestage_wire::inside::HOME;
use prestage_wire::{Answer, Task};

use super::Keeper;
use super::live::Live;
use super::protocol::Exported;
use super::record::{Baseline, Sandbox};
use crate::repo::Source;
use crate::runner::{Runner, lost};
use crate::tree::{State, Tree};

/// With no repository, all of the home folder is work but what shells and tools keep there for themselves.
const NOT_WORK: [&str; 6] = [".bash_history", ".cache", ".lesshst", ".npm", ".sudo_as_admin_successful", ".viminfo"];

/// The resolved states of each part, at the hand-over and now.
pub struct Comparison {
    pub base: Vec<State>,
    pub now: Vec<State>,
}

impl Comparison {
    pub fn uncovered(&self) -> Vec<String> {
        self.now.iter().flat_map(|state| state.uncovered.clone()).collect()
    }
}

impl Keeper {
    pub(super) fn source(&self) -> Result<Source> {
        self.state(|state| state.record.source.clone()).ok_or_else(|| {
            let (id, launch) = (&self.journal.id, self.launch());
            if matches!(launch.status, Status::Failed | Status::Removed) {
                return super::not_ready(&launch);
            }
            Error::new("repo.none", format!("launch {id} has no repository"))
                .hint(format!("copy its files out with `prestage exec {id} -- tar -c . > files.tar`"))
        })
    }

    async fn fingerprint(&self, runner: &Runner) -> Result<u64> {
        let dir = self.work_dir();
        let except = if dir == HOME { NOT_WORK.map(Into::into).into() } else { Vec::new() };
        let Answer::Fingerprint(sum) = runner.ask(Task::Fingerprint { dir, except }).await? else { return Err(lost()) };
        Ok(sum)
    }

    /// The state of the launch's content, in which nothing has run.
    pub(super) fn untouched(&self) -> Vec<State> {
        self.source().map(|source| source.parts.iter().map(State::untouched).collect()).unwrap_or_default()
    }

    /// `known` is the state that the repository was last known to be in. If `is_stale`, git is asked, unless no file
    /// differs from the layers.
    pub(super) async fn baseline(
        &self,
        live: &Live,
        known: Vec<State>,
        is_stale: bool,
        confined: bool,
    ) -> Result<Baseline> {
        let (runner, mut parts) = (live.runner().await?, known);
        let fingerprint = self.fingerprint(&runner).await?;
        let (Ok(source), true) = (self.source(), is_stale && fingerprint != 0) else {
            return Ok(Baseline { fingerprint, parts });
        };
        for (tree, part) in Tree::all(&runner, &source, confined).iter().zip(&mut parts) {
            // If a script broke the repository, all that it made counts as work, and nothing is lost.
            if let (Ok(state), before) = tokio::join!(tree.state(), tree.resolved(part)) {
                tree.keep_as_baseline(state.files.as_deref().unwrap_or_default()).await?;
                // In its old form it shows a warm launch that setup changed nothing.
                if before.as_ref() != Ok(&state) {
                    *part = state;
                }
            }
        }
        Ok(Baseline { fingerprint: self.fingerprint(&runner).await?, parts })
    }

    pub(super) async fn is_untouched(&self, runner: &Runner, sandbox: &Sandbox) -> Result<bool> {
        Ok(self.fingerprint(runner).await? == sandbox.baseline.fingerprint)
    }

    pub(super) async fn compare(&self, trees: &[Tree<'_>], sandbox: &Sandbox) -> Result<Comparison> {
        let mut comparison = Comparison { base: Vec::new(), now: Vec::new() };
        for (tree, base) in trees.iter().zip(&sandbox.baseline.parts) {
            let (base, now) = tokio::try_join!(tree.resolved(base), tree.state())?;
            comparison.base.push(base);
            comparison.now.push(now);
        }
        Ok(comparison)
    }

    /// Whether the sandbox holds work that is nowhere else, and that work where git was asked for it.
    pub(super) async fn look_for_work(&self, live: &Live, sandbox: &Sandbox) -> Result<(Work, Option<Vec<State>>)> {
        let runner = live.runner().await?;
        if self.is_untouched(&runner, sandbox).await? {
            return Ok((Work::None, None));
        }
        let Ok(source) = self.source() else { return Ok((Work::Unpulled, None)) };
        let comparison = self.compare(&Tree::all(&runner, &source, sandbox.hand_over.confined), sandbox).await?;
        let work = if !comparison.uncovered().is_empty() {
            Work::Unknown
        } else if comparison.now == comparison.base {
            Work::None
        } else if self.state(|state| state.record.pulled.as_ref() == Some(&comparison.now)) {
            Work::Pulled
        } else {
            Work::Unpulled
        };
        Ok((work, Some(comparison.now)))
    }

    /// Writes the patch, and returns what else is work.
    pub(super) async fn diff(&self, stat: bool, masked: bool, file: &Path) -> Result<Vec<String>> {
        let source = self.source()?;
        let visit = self.visit().await?;
        let read = async {
            let runner = visit.live.runner().await?;
            let trees = Tree::all(&runner, &source, visit.sandbox.hand_over.confined);
            let comparison = self.compare(&trees, &visit.sandbox).await?;
            let (mut patch, mut others) = (Vec::new(), comparison.uncovered());
            for ((tree, base), now) in trees.iter().zip(&comparison.base).zip(&comparison.now) {
                patch.extend(tree.patch(base, now, stat).await?);
                let moved = |(name, object): &(&String, &String)| {
                    base.refs.get(*name) != Some(object) && Some(*name) != now.branch.as_ref()
                };
                others.extend(now.refs.iter().filter(moved).map(|(name, _)| name.clone()));
                let stashes = now.stashes.iter().filter(|stash| !base.stashes.contains(stash));
                others.extend(stashes.map(|(_, message)| format!("the stash \"{message}\"")));
            }
            if masked {
                let masks = self.variables.masks().borrow().clone();
                (patch, others) = (masks.mask(&patch), others.iter().map(|it| masks.mask_str(it)).collect());
            }
            tokio::fs::write(file, patch).await.or_fail("home", "write the patch").map(|()| others)
        };
        let others = read.await;
        self.leave(visit).await.and(others)
    }

    pub(super) async fn export(&self, dir: &Path, has: &[Vec<String>], hands_out: bool) -> Result<Exported> {
        let source = self.source()?;
        let visit = self.visit().await?;
        let write = async {
            let (runner, launch) = (visit.live.runner().await?, self.launch());
            let trees = Tree::all(&runner, &source, visit.sandbox.hand_over.confined);
            let Comparison { base, now } = self.compare(&trees, &visit.sandbox).await?;
            let mut parts = vec![(Vec::new(), None); trees.len()];
            // Submodules first, since their parents record what their work became.
            let mut links: Vec<(&Path, String)> = Vec::new();
            for (index, tree) in trees.iter().enumerate().rev() {
                let here = Path::new(&tree.part.clean.path);
                let inside = links.extract_if(.., |(path, _)| path.starts_with(here));
                let inside: Vec<_> = inside
                    .map(|(path, commit)| (path.strip_prefix(here).unwrap_or(path).display().to_string(), commit))
                    .collect();
                let tips = tree.tips(&base[index], &now[index], &launch, &inside, hands_out).await?;
                links.extend(tips.iter().find(|tip| tip.label.is_empty()).map(|main| (here, main.commit.clone())));
                let bundle = dir.join(format!("{index}.bundle"));
                let written = tree.bundle(&tips, has.get(index).map_or(&[], |has| has), &bundle).await?;
                parts[index] = (tips, written.then_some(bundle));
            }
            Ok(Exported { parts, states: now })
        };
        let exported: Result<Exported> = write.await;
        if let (Ok(exported), true) = (&exported, visit.was_stopped) {
            self.state(|state| state.record.seen = Some(exported.states.clone()));
        }
        self.leave(visit).await.and(exported)
    }

    pub(super) async fn pushed(&self, remote: String, branch: String, whole: Option<Vec<State>>) -> Result<()> {
        self.journal.record(EventKind::Pushed { remote, branch });
        match whole {
            Some(states) => self.pulled(None, states).await,
            None => self.journal.flush().await,
        }
    }

    /// Notes that the host now has these states, whole.
    pub(super) async fn pulled(&self, branch: Option<String>, states: Vec<State>) -> Result<()> {
        let _turn = self.lifecycle.lock().await;
        self.state(|state| {
            let is_all =
                state.record.seen.as_ref() == Some(&states) && states.iter().all(|state| state.uncovered.is_empty());
            if is_all && state.launch.status == Status::Stopped {
                state.launch.work = Work::Pulled;
            }
            state.record.pulled = Some(states);
        });
        branch.into_iter().for_each(|branch| self.journal.record(EventKind::Pulled { branch }));
        self.save().await
    }
}
