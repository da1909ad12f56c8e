use std::process::ExitCode;
use std::time::Duration;

use prestage::{Launcher, launch};

use crate::attach::{attach, exit_code};
use crate::launch_flags::IdArg;

/// Run one process in a sandbox, with the agent's environment
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage exec 4f7k2m9x1c --timeout 2m -- npm test")]
pub struct Exec {
    #[command(flatten)]
    id: IdArg,
    /// End it after this long, with all that it started, and exit with 124
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Exec {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        let exec = launch::Exec { argv: self.command, timeout: self.timeout, ..launch::Exec::default() };
        Ok(exit_code(&attach(launcher, &self.id.resolve(launcher).await?, exec).await?.outcome))
    }
}

/// Open bash in a sandbox, with the agent's environment
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage shell 4f7k")]
pub struct Shell {
    #[command(flatten)]
    id: IdArg,
}

impl Shell {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        Exec { id: self.id, timeout: None, command: vec!["bash".into()] }.run(launcher).await
    }
}
