//! One module for each command or family of commands.

mod completions;

use std::process::ExitCode;

use prestage::Launcher;

#[derive(clap::Subcommand)]
pub enum Command {
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        match self {
            Self::Completions(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
