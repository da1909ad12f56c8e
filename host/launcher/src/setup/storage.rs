//! Where runs are kept. A project has one under way at a time, held by a lock that dies with it.

use std::path::{Path, PathBuf};

use prestage_model::{Context, Error, Result, Scope};
use prestage_sandbox::LayerId;
use prestage_store::FileChange;

use super::operations::Stored;
use super::{SetupRun, SetupStatus};
use crate::Launcher;
use crate::launch::{KEPT, Remove};
use crate::servers::Turn;

pub(crate) fn unknown_setup(id: &str) -> Error {
    Error::new("setup.unknown", format!("there is no setup run {id:?}"))
        .hint("`prestage setup --show` shows this project's latest")
}

/// The owner of screenshots among a shared store's files.
pub(crate) const SCREENSHOTS: &str = "setups";

impl Launcher {
    pub(super) async fn stored_setups(&self, scope: &Scope) -> Result<Vec<Stored>> {
        self.store().await?.setups(scope).await
    }

    pub(super) async fn stored_setup(&self, id: &str) -> Result<Stored> {
        self.store().await?.setup(id).await?.ok_or_else(|| unknown_setup(id))
    }

    pub(super) async fn save_setup(&self, stored: &Stored) -> Result<()> {
        let SetupRun { id, scope, created, .. } = &stored.run;
        self.store().await?.put_setup(id, scope, *created, stored).await
    }

    fn screenshot_path(&self, id: &str) -> Result<PathBuf> {
        Ok(self.home().dir("setups")?.join(format!("{id}.png")))
    }

    /// Gives the file that has it on this machine. A shared store has it too, for the others.
    pub(super) async fn keep_screenshot(&self, id: &str, png: &[u8]) -> Result<PathBuf> {
        let file = self.screenshot_path(id)?;
        tokio::fs::write(&file, png).await.or_fail("home", "store the screenshot")?;
        if self.shares_store() {
            self.store().await?.change_files(SCREENSHOTS, &[(&format!("{id}.png"), FileChange::Replace(png))]).await?;
        }
        Ok(file)
    }

    pub(super) async fn screenshot(&self, id: &str, file: &Path) -> Result<Vec<u8>> {
        match self.shares_store() {
            true => Ok(self.store().await?.file(SCREENSHOTS, &format!("{id}.png"), 0).await?.bytes),
            false => tokio::fs::read(file).await.or_fail("home", "read the screenshot"),
        }
    }

    pub(super) async fn forget_setup(&self, id: &str) -> Result<()> {
        let _ = std::fs::remove_file(self.screenshot_path(id)?);
        self.store().await?.remove_files(SCREENSHOTS, &format!("{id}.png")).await?;
        self.store().await?.remove_setup(id).await
    }

    pub(super) async fn try_setup_turn(&self, project: &Scope) -> Result<Option<Turn>> {
        let lock = self.home().dir("setups")?.join(format!("{}.lock", LayerId::of(project.as_str())));
        self.try_turn(&format!("setup {project}"), &lock).await
    }

    /// With the project's turn in hand, a run that says it is under way has lost its process.
    pub(super) async fn settle_setup(&self, stored: &mut Stored) -> Result<()> {
        if stored.run.status != SetupStatus::Running {
            return Ok(());
        }
        self.remove_sandboxes_of(&stored.run).await;
        let error = Error::new("setup.interrupted", "setup was interrupted").hint("run `prestage setup` again");
        (stored.run.status, stored.run.error) = (SetupStatus::Failed, Some(error));
        self.save_setup(stored).await
    }

    /// No agent has worked in them.
    pub(super) async fn remove_sandboxes_of(&self, run: &SetupRun) {
        let Ok(store) = self.store().await else { return };
        for id in &run.launches {
            if store.launch(id).await.ok().flatten().is_some_and(|it| KEPT.contains(&it.status)) {
                let _ = self.run(Remove { id: id.clone(), force: true }).await;
            }
        }
    }
}
