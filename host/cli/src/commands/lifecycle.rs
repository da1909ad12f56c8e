use std::process::ExitCode;

use prestage::{Launcher, launch};

use super::run::print_launch;
use crate::launch_flags::{IdArg, resolve_id};
use crate::{OWN_FAILURE, live, output};

/// End all that runs in a sandbox, and keep its files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage stop 4f7k2m9x1c")]
pub struct Stop {
    #[command(flatten)]
    id: IdArg,
}

impl Stop {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        Ok(launcher.run(launch::Stop { id: self.id.resolve(launcher).await? }).await.map(drop)?)
    }
}

/// Bring a stopped sandbox back, with its files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage start 4f7k2m9x1c")]
pub struct Start {
    #[command(flatten)]
    id: IdArg,
}

impl Start {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        Ok(live::shown(launcher, launch::Start { id: self.id.resolve(launcher).await? }).await.map(drop)?)
    }
}

/// Run setup again in a fresh sandbox, and carry the agent's work over
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage restart 4f7k2m9x1c")]
pub struct Restart {
    #[command(flatten)]
    id: IdArg,
    /// Go on even if something that may be work cannot be carried over
    #[arg(long)]
    force: bool,
    /// Print the launch as JSON, also when it fails
    #[arg(long)]
    json: bool,
}

impl Restart {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let id = self.id.resolve(launcher).await?;
        let restarted = live::shown(launcher, launch::Restart { id: id.clone(), force: self.force }).await;
        print_launch(restarted.map_err(Into::into), Some(&id), self.json)
    }
}

/// Remove sandboxes, unless they hold work that has not been pulled
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage pull 4f7k2m9x1c && prestage rm 4f7k2m9x1c")]
pub struct Rm {
    /// Each launch's id, or the start of it
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Throw the work away too
    #[arg(long, short)]
    force: bool,
}

impl Rm {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        let mut code = ExitCode::SUCCESS;
        for id in &self.ids {
            let removed =
                async { launcher.run(launch::Remove { id: resolve_id(launcher, id).await?, force: self.force }).await };
            if let Err(error) = removed.await {
                output::report(&error.into());
                code = ExitCode::from(OWN_FAILURE);
            }
        }
        Ok(code)
    }
}
