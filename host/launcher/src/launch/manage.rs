//! Operations that are a single request to a keeper or a backend.

use prestage_model::{BackendKind, Context, Launch, LaunchId, Result};
use prestage_sandbox::Check;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::{Needs, Target};
use crate::keeper::protocol::Request;
use crate::{Launcher, Operation};

/// Ends all that runs in a sandbox, and keeps its files. It also cancels a launch that is still being set up.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    /// The launch.
    pub id: LaunchId,
}

impl Operation for Stop {
    type Output = Launch;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id).change(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Launch> {
        launcher.ask(&self.id, Request::Stop).await
    }
}

/// Brings a stopped sandbox back, with its files and its hand-over but without its services.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    /// The launch.
    pub id: LaunchId,
}

impl Operation for Start {
    type Output = Launch;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id).change(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Launch> {
        launcher.resume(&self.id, Request::Start).await
    }
}

/// Removes a sandbox, unless it may hold work that has not been pulled. The timeline and the log stay.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Remove {
    /// The launch.
    pub id: LaunchId,
    /// Remove it with its work.
    #[serde(default)]
    pub force: bool,
}

impl Operation for Remove {
    type Output = Launch;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id).change(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Launch> {
        match launcher.ask(&self.id, Request::Remove { force: self.force }).await {
            Err(error) if self.force && error.code == crate::servers::AWAY => launcher.give_up(&self.id).await,
            removed => removed,
        }
    }
}

/// Shows how the repository's files differ from the hand-over, committed or not.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// The launch.
    pub id: LaunchId,
    /// Give only the files and how much each changed.
    #[serde(default)]
    pub stat: bool,
    /// Mask sensitive variables, for a patch that is to be read and not applied.
    #[serde(default)]
    pub masked: bool,
}

/// What [`Diff`] found.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// The patch, as `git apply` takes it.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub patch: Vec<u8>,
    /// Work that the patch does not show, such as other branches and stashes.
    pub other_work: Vec<String>,
}

impl Operation for Diff {
    type Output = Patch;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Patch> {
        let file =
            tempfile::NamedTempFile::new_in(launcher.scratch_dir()?).or_fail("home", "make a file for the patch")?;
        let Self { id, stat, masked } = self;
        let other_work = launcher.ask(&id, Request::Diff { stat, masked, file: file.path().into() }).await?;
        Ok(Patch { patch: tokio::fs::read(&file).await.or_fail("home", "read the patch")?, other_work })
    }
}

/// Looks at what the host has and lacks, and tries a sandbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Doctor {
    /// Look at this backend alone, in place of that of `PRESTAGE_BACKEND` or else each that is here.
    #[serde(default)]
    pub backend: Option<BackendKind>,
}

impl Operation for Doctor {
    type Output = Vec<Check>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Server)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Check>> {
        let wanted = launcher.wanted_backend(self.backend)?;
        Ok(launcher.backends_for(wanted).await?.doctor(wanted).await)
    }
}
