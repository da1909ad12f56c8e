//! The operations that read runs.

use prestage_model::{Error, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use super::operations::Stored;
use super::{SetupRun, SetupStatus};
use crate::access::{Needs, Target};
use crate::{Launcher, Operation};

/// Reads a run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindSetup {
    /// The run.
    pub id: String,
}

impl Operation for FindSetup {
    type Output = SetupRun;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(Target::Setup(&self.id))
    }

    async fn run(self, launcher: &Launcher) -> Result<SetupRun> {
        let mut stored = launcher.stored_setup(&self.id).await?;
        if stored.run.status == SetupStatus::Running
            && let Some(_turn) = launcher.try_setup_turn(&stored.run.scope).await?
        {
            stored = launcher.stored_setup(&self.id).await?;
            launcher.settle_setup(&mut stored).await?;
        }
        Ok(stored.run)
    }
}

/// Lists runs, newest first. The first that is ready has a project's install, start and test commands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListSetups {
    /// Those of this project, or of the projects inside this scope.
    pub scope: Scope,
}

impl Operation for ListSetups {
    type Output = Vec<SetupRun>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<SetupRun>> {
        let mut runs = Vec::new();
        for Stored { run, .. } in launcher.stored_setups(&self.scope).await? {
            let is_running = run.status == SetupStatus::Running;
            runs.push(if is_running { launcher.run(FindSetup { id: run.id }).await? } else { run });
        }
        Ok(runs)
    }
}

/// Finds the runs for which a value that has just been stored was the last one missing.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ResumableSetups {
    /// Where values were stored.
    pub scope: Scope,
    /// Their names.
    pub names: Vec<String>,
}

impl Operation for ResumableSetups {
    type Output = Vec<SetupRun>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<SetupRun>> {
        let mut runs = Vec::new();
        for Stored { run, by, .. } in launcher.stored_setups(&self.scope).await? {
            let was_needed = run.needs.iter().any(|need| self.names.contains(&need.name) && !need.optional);
            if run.status == SetupStatus::NeedsInput && run.existing_profile.is_none() && was_needed {
                let inputs = Inputs::of(&launcher.with_caller(by), &run.scope).await?;
                if run.needs.iter().all(|need| need.optional || inputs.has(&need.name)) {
                    runs.push(run);
                }
            }
        }
        Ok(runs)
    }
}

/// Reads a run's screenshot.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReadScreenshot {
    /// The run.
    pub id: String,
}

/// A picture of a page.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Screenshot {
    /// The PNG file's content.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub png: Vec<u8>,
}

impl Operation for ReadScreenshot {
    type Output = Screenshot;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(Target::Setup(&self.id))
    }

    async fn run(self, launcher: &Launcher) -> Result<Screenshot> {
        let file = launcher.stored_setup(&self.id).await?.run.screenshot;
        let file = file.ok_or_else(|| Error::new("setup.unknown", format!("run {} has no screenshot", self.id)))?;
        Ok(Screenshot { png: launcher.screenshot(&self.id, &file).await? })
    }
}
