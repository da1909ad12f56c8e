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

use std::pin::Pin;
use std::process::{ExitCode, Termination};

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

type Running<'a> = Pin<Box<dyn Future<Output = anyhow::Result<ExitCode>> + 'a>>;

/// Each command's future is made in a frame of its own, so a start touches only the memory that its command needs.
#[inline(never)]
fn boxed<'a, T: Termination, F>(start: impl FnOnce() -> F) -> Running<'a>
where
    F: Future<Output = anyhow::Result<T>> + 'a,
{
    let running = Box::pin(start());
    Box::pin(async { running.await.map(T::report) })
}

impl Command {
    pub fn run(self, launcher: &Launcher) -> Running<'_> {
        match self {
            Self::Run(command) => boxed(|| command.run(launcher)),
            Self::Launch(command) => boxed(|| command.run(launcher)),
            Self::Exec(command) => boxed(|| command.run(launcher)),
            Self::Shell(command) => boxed(|| command.run(launcher)),
            Self::Rm(command) => boxed(|| command.run(launcher)),
            Self::Doctor(command) => boxed(|| command.run(launcher)),
            Self::Finish(command) => boxed(|| command.run(launcher)),
            Self::Cp(command) => boxed(|| command.run(launcher)),
            Self::Port(command) => boxed(|| command.run(launcher)),
            Self::Calls(command) => boxed(|| command.run(launcher)),
            Self::Env(command) => boxed(|| command.run(launcher)),
            Self::Network(command) => boxed(|| command.run(launcher)),
            Self::Ls(command) => boxed(|| command.run(launcher)),
            Self::Timeline(command) => boxed(|| command.run(launcher)),
            Self::Logs(command) => boxed(|| command.run(launcher)),
            Self::Stop(command) => boxed(|| command.run(launcher)),
            Self::Start(command) => boxed(|| command.run(launcher)),
            Self::Restart(command) => boxed(|| command.run(launcher)),
            Self::Diff(command) => boxed(|| command.run(launcher)),
            Self::Pull(command) => boxed(|| command.run(launcher)),
            Self::Push(command) => boxed(|| command.run(launcher)),
            Self::Agent(command) => boxed(|| command.run(launcher)),
            Self::Mcp(command) => boxed(|| command.run(launcher)),
            Self::Serve(command) => boxed(|| command.run(launcher)),
            Self::Gc(command) => boxed(|| command.run(launcher)),
            Self::Migrate(command) => boxed(|| command.run(launcher)),
            Self::Key(command) => boxed(|| command.run(launcher)),
            Self::Keeper(command) => boxed(|| command.run(launcher)),
            Self::Image(command) => boxed(|| command.run(launcher)),
            Self::Project(command) => boxed(|| command.run(launcher)),
            Self::Profile(command) => boxed(|| command.run(launcher)),
            Self::Secret(command) => boxed(|| command.run(launcher)),
            Self::Automation(command) => boxed(|| command.run(launcher)),
            Self::Plugin(command) => boxed(|| command.run(launcher)),
            Self::Scan(command) => boxed(|| command.run(launcher)),
            Self::Snapshot(command) => boxed(|| command.run(launcher)),
            Self::Setup(command) => boxed(|| command.run(launcher)),
            Self::Token(command) => boxed(|| command.run(launcher)),
            Self::Audit(command) => boxed(|| command.run(launcher)),
            Self::Apply(command) => boxed(|| command.run(launcher)),
            Self::Completions(command) => boxed(|| async { command.run() }),
            Self::Man(command) => boxed(|| async { command.run() }),
        }
    }
}
