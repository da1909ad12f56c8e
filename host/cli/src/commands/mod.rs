//! One module for each command or family of commands.

mod agent;
mod apply;
mod audit;
mod automation;
mod calls;
mod carry;
mod completions;
mod credential;
mod env;
mod exec;
pub mod flags;
#[cfg(test)]
mod help_tests;
mod history;
mod host;
mod image;
pub mod keeper;
mod key;
mod lifecycle;
mod limit;
mod man;
mod mcp;
mod migrate;
mod network;
mod operate;
mod plugin;
mod profile;
mod project;
mod prompt;
mod push;
mod run;
mod scan;
mod secret;
mod serve;
mod setup;
mod snapshot;
mod token;
mod work;

use std::process::ExitCode;

use prestage::Launcher;

#[derive(clap::Subcommand)]
#[command(defer = true)]
#[command(after_help = "Examples:
  prestage scan                  # how to run this repository
  prestage setup                 # set it up, and keep that as its profile
  prestage run --agent claude    # a warm sandbox with the agent in it
  prestage pull                  # the agent's work, as a branch")]
pub enum Command {
    Run(run::Run),
    Launch(run::Launch),
    Exec(exec::Exec),
    Shell(exec::Shell),
    Cp(carry::Cp),
    Port(carry::Port),
    Calls(calls::Calls),
    Finish(calls::Finish),
    #[command(aliases = ["list", "ps", "status"])]
    Ls(history::Ls),
    Timeline(history::Timeline),
    Logs(history::Logs),
    Stop(lifecycle::Stop),
    Start(lifecycle::Start),
    Restart(lifecycle::Restart),
    #[command(alias = "remove")]
    Rm(lifecycle::Rm),
    Diff(work::Diff),
    Pull(work::Pull),
    Push(push::Push),
    #[command(subcommand)]
    Agent(agent::Agent),
    Mcp(mcp::Mcp),
    Serve(serve::Serve),
    Image(image::Images),
    #[command(subcommand)]
    Project(project::Project),
    #[command(subcommand)]
    Profile(profile::Profile),
    #[command(subcommand)]
    Secret(secret::Secret),
    #[command(subcommand)]
    Env(env::Env),
    #[command(subcommand)]
    Network(network::Network),
    #[command(subcommand)]
    Automation(automation::Automation),
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    Scan(scan::Scan),
    Setup(setup::Setup),
    #[command(subcommand)]
    Snapshot(snapshot::Snapshot),
    Apply(apply::Apply),
    #[command(subcommand)]
    Token(token::Token),
    Audit(audit::Audit),
    Doctor(host::Doctor),
    Gc(host::Gc),
    Migrate(migrate::Migrate),
    #[command(subcommand)]
    Key(key::Key),
    Completions(completions::Completions),
    #[command(hide = true)]
    Man(man::Man),
    #[command(hide = true)]
    Keeper(keeper::Keeper),
}

impl Command {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(command) => return command.run(launcher).await,
            Self::Launch(command) => return command.run(launcher).await,
            Self::Exec(command) => return command.run(launcher).await,
            Self::Shell(command) => return command.run(launcher).await,
            Self::Rm(command) => return command.run(launcher).await,
            Self::Doctor(command) => return command.run(launcher).await,
            Self::Finish(command) => return command.run(launcher).await,
            Self::Cp(command) => command.run(launcher).await?,
            Self::Port(command) => command.run(launcher).await?,
            Self::Calls(command) => command.run(launcher).await?,
            Self::Env(command) => command.run(launcher).await?,
            Self::Network(command) => command.run(launcher).await?,
            Self::Ls(command) => command.run(launcher).await?,
            Self::Timeline(command) => command.run(launcher).await?,
            Self::Logs(command) => command.run(launcher).await?,
            Self::Stop(command) => command.run(launcher).await?,
            Self::Start(command) => command.run(launcher).await?,
            Self::Restart(command) => command.run(launcher).await?,
            Self::Diff(command) => command.run(launcher).await?,
            Self::Pull(command) => command.run(launcher).await?,
            Self::Push(command) => command.run(launcher).await?,
            Self::Agent(command) => command.run(launcher).await?,
            Self::Mcp(command) => command.run(launcher).await?,
            Self::Serve(command) => command.run(launcher).await?,
            Self::Gc(command) => command.run(launcher).await?,
            Self::Migrate(command) => command.run(launcher).await?,
            Self::Key(command) => command.run(launcher).await?,
            Self::Keeper(command) => command.run(launcher).await?,
            Self::Image(command) => command.run(launcher).await?,
            Self::Project(command) => command.run(launcher).await?,
            Self::Profile(command) => command.run(launcher).await?,
            Self::Secret(command) => command.run(launcher).await?,
            Self::Automation(command) => return command.run(launcher).await,
            Self::Plugin(command) => return command.run(launcher).await,
            Self::Scan(command) => command.run(launcher).await?,
            Self::Snapshot(command) => command.run(launcher).await?,
            Self::Setup(command) => return command.run(launcher).await,
            Self::Token(command) => command.run(launcher).await?,
            Self::Audit(command) => command.run(launcher).await?,
            Self::Apply(command) => command.run(launcher).await?,
            Self::Completions(command) => command.run()?,
            Self::Man(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
