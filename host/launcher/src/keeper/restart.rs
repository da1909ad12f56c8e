//! Sets the launch's original content up in a fresh sandbox, and only then puts the agent's work back, so that no
//! secret ever meets a file that the agent has touched.

use std::path::{Path, PathBuf};
use std::time::Instant;

use prestage_model::{Context, Error, EventKind, Result, Secret, Status};
use tokio_util::sync::CancellationToken;

use super::lifecycle::Visit;
use super::live::Live;
use super::protocol::Supplied;
use super::record::{Recipe, Sandbox};
use super::{Keeper, State};
use crate::tree::{Carried, Tree};

const LEFT_BEHIND: &str = "files that git ignores, anything installed or changed outside the repository, and running processes do not carry over";

impl Keeper {
    /// On an error the old sandbox is still there, with its work.
    pub(super) async fn restart(
        &self,
        recipe: Recipe,
        secrets: Supplied,
        force: bool,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let (began, visit) = (Instant::now(), self.visit().await?);
        let scratch = tempfile::tempdir_in(&self.dir).or_fail("home", "make a folder for the work");
        let (scratch, left) = match tokio::try_join!(async { scratch }, self.cannot_carry(&visit, force)) {
            Ok(both) => both,
            Err(error) => return self.leave(visit).await.and(Err(error)),
        };
        self.journal
            .record(EventKind::Restarting { left_behind: [LEFT_BEHIND.into()].into_iter().chain(left).collect() });
        self.state(|state| state.live = None);
        let packed = self.pack_work(&visit, scratch.path()).await;
        let saved = self.save_agent(&visit.live).await;
        visit.live.console.close().await;
        let old = &visit.sandbox;
        self.halt(old, "it is being restarted").await?;
        let lost = packed.as_ref().err().map(|error| format!("none of the work was carried over: {error}"));
        let carried = if force { packed.unwrap_or_default() } else { saved.and(packed)? };

        let before = self.state(|State { launch, record, starting, .. }| {
            let before = (launch.clone(), record.clone());
            (*starting, launch.status, launch.warnings) = (cancel.clone(), Status::Starting, Vec::new());
            launch.warm = false;
            launch.image.clone_from(&recipe.image.name);
            launch.profile = recipe.plan.profile.as_ref().map(|profile| profile.name.to_string());
            record.recipe = recipe;
            before
        });
        let replace = async {
            for secret in &secrets.values {
                self.journal
                    .store
                    .add_launch_secret(&self.journal.id, &secret.name, &Secret::new(&secret.value[..]))
                    .await?;
            }
            lost.into_iter().for_each(|warning| self.warn(warning));
            let (live, sandbox) = Box::pin(self.bring_up(old.id.number + 1, &secrets, cancel)).await?;
            self.put_back(&live, &sandbox, &carried, scratch.path()).await?;
            // The old sandbox goes only once the work is on disk in the new one.
            self.launcher.backend()?.sync(&sandbox.id).await?;
            let id = sandbox.id.clone();
            self.open_to_agent(live, sandbox, began).await?;
            self.journal.store.flush().await.map(|()| id)
        };
        match replace.await {
            Ok(new) => self.destroy_all_but(Some(&new)).await,
            Err(error) => {
                self.state(|state| (state.live, (state.launch, state.record)) = (None, before));
                self.settle(Status::Stopped, EventKind::Failed { error: error.clone() }).await?;
                self.destroy_all_but(Some(&old.id)).await?;
                let kept = format!("the sandbox from before is kept: `prestage start {}`", self.journal.id);
                Err(Error { hint: Some(error.hint.map_or(kept.clone(), |hint| format!("{hint}; {kept}"))), ..error })
            }
        }
    }

    /// What may be work and would be lost, which is an error without `force`.
    async fn cannot_carry(&self, visit: &Visit<'_>, force: bool) -> Result<Vec<String>> {
        let (runner, sandbox) = (visit.live.runner().await?, &visit.sandbox);
        let left = match self.source() {
            _ if self.is_untouched(&runner, sandbox).await? => Vec::new(),
            Ok(source) => match self.compare(&Tree::all(&runner, &source, sandbox.hand_over.confined), sandbox).await {
                Ok(comparison) => comparison.uncovered(),
                Err(error) => vec![format!("all of the work ({error})")],
            },
            Err(_) => vec!["the changed files in the home folder".into()],
        };
        if left.is_empty() || force {
            return Ok(left.iter().map(|what| format!("{what} does not carry over")).collect());
        }
        Err(Error::new("work.uncarried", format!("a restart cannot carry over {}", left.join("; ")))
            .hint("copy it out first, and then restart with --force"))
    }

    async fn pack_work(&self, Visit { live, sandbox, .. }: &Visit<'_>, dir: &Path) -> Result<Vec<Carried>> {
        self.end_processes(live).await?;
        let runner = live.runner().await?;
        let (Ok(source), false) = (self.source(), self.is_untouched(&runner, sandbox).await?) else {
            return Ok(Vec::new());
        };
        let trees = Tree::all(&runner, &source, sandbox.hand_over.confined);
        let comparison = self.compare(&trees, sandbox).await?;
        let mut carried = Vec::new();
        for (index, (base, now)) in comparison.base.into_iter().zip(comparison.now).enumerate() {
            carried.push(trees[index].pack_work(base, now, &pack(dir, index)).await?);
        }
        Ok(carried)
    }

    async fn put_back(&self, live: &Live, sandbox: &Sandbox, carried: &[Carried], dir: &Path) -> Result<()> {
        let (runner, Ok(source)) = (live.runner().await?, self.source()) else { return Ok(()) };
        for (index, (tree, work)) in
            Tree::all(&runner, &source, sandbox.hand_over.confined).iter().zip(carried).enumerate()
        {
            tree.put_back(work, &tree.resolved(&sandbox.baseline.parts[index]).await?, &pack(dir, index)).await?;
        }
        Ok(())
    }
}

fn pack(dir: &Path, part: usize) -> PathBuf {
    dir.join(format!("work-{part}.pack"))
}
