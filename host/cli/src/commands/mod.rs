//! One module for each command or family of commands.

mod apply;
mod automation;
mod completions;
mod image;
mod plugin;
mod profile;
mod project;
mod secret;

use std::process::ExitCode;

use prestage::Launcher;

#[derive(clap::Subcommand)]
pub enum Command {
    Image(image::Images),
    #[command(subcommand)]
    Project(project::Project),
    #[command(subcommand)]
    Profile(profile::Profile),
    #[command(subcommand)]
    Secret(secret::Secret),
    #[command(subcommand)]
    Automation(automation::Automation),
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    Apply(apply::Apply),
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        match self {
            Self::Image(command) => command.run(launcher).await?,
            Self::Project(command) => command.run(launcher).await?,
            Self::Profile(command) => command.run(launcher).await?,
            Self::Secret(command) => command.run(launcher).await?,
            Self::Automation(command) => return command.run(launcher).await,
            Self::Plugin(command) => return command.run(launcher).await,
            Self::Apply(command) => command.run(launcher).await?,
            Self::Completions(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
