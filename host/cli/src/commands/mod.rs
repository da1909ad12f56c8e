//! One module for each command or family of commands.

mod completions;
mod image;

use std::process::ExitCode;

use prestage::Launcher;

#[derive(clap::Subcommand)]
pub enum Command {
    Image(image::Images),
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        match self {
            Self::Image(command) => command.run(launcher).await?,
            Self::Completions(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
