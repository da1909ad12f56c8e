//! Where runs are kept. A project has one under way at a time, held by a lock that dies with it.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use prestage_model::{Context, Error, Result, Scope};
use prestage_sandbox::LayerId;

use super::operations::Stored;
use super::{SetupRun, SetupStatus};
use crate::Launcher;
use crate::launch::Remove;

pub(crate) fn unknown_setup(id: &str) -> Error {
    Error::new("setup.unknown", format!("there is no setup run {id:?}"))
        .hint("`prestage setup --show` shows this project's latest")
}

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

    pub(super) fn screenshot_path(&self, id: &str) -> Result<PathBuf> {
        Ok(self.home().dir("setups")?.join(format!("{id}.png")))
    }

    pub(super) fn try_setup_turn(&self, project: &Scope) -> Result<Option<File>> {
        let (path, doing) = (format!("{}.lock", LayerId::of(project.as_str())), "lock the project's setup");
        let file = File::create(self.home().dir("setups")?.join(path)).or_fail("home", doing)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map(|()| Some(file)).or_fail("home", doing),
        }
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
            use prestage_model::Status::{Failed, Removed};
            if store.launch(id).await.ok().flatten().is_some_and(|it| !matches!(it.status, Failed | Removed)) {
                let _ = self.run(Remove { id: id.clone(), force: true }).await;
            }
        }
    }
}
