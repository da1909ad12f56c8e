//! The `prestage` command: a thin client of the library.

mod attach;
mod binding;
mod commands;
mod launch_flags;
mod live;
mod network_flags;
mod output;
mod progress;
mod scope;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use prestage::launch::Keepers;
use prestage::words as events;
use prestage::{Home, Launcher};

/// Prestage's own failure, as opposed to that of a command that it ran.
const OWN_FAILURE: u8 = 125;

/// Gives a coding agent a sandbox that is already set up.
#[derive(Parser)]
#[command(name = "prestage", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match run(parse().command) {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::report(&error);
            ExitCode::from(OWN_FAILURE)
        }
    }
}

/// Only the command that is called has its arguments built. The overview needs them all, for their descriptions.
fn parse() -> Cli {
    let mut cli = Cli::command();
    if std::env::args_os().nth(1).is_none_or(|first| cli.find_subcommand(first).is_none()) {
        cli.build();
    }
    Cli::from_arg_matches_mut(&mut cli.get_matches()).unwrap_or_else(|error| error.exit())
}

fn run(command: commands::Command) -> anyhow::Result<ExitCode> {
    if matches!(command, commands::Command::Keeper(_)) {
        // SAFETY: nothing has been opened yet.
        unsafe { commands::keeper::detach() };
    }
    let keepers = Keepers::Detached(vec![std::env::current_exe()?.into(), "keeper".into()]);
    let launcher = Launcher::builder(Home::from_env()?).environment().keepers(keepers).build();
    let launcher = match command {
        commands::Command::Serve(_) | commands::Command::Keeper(_) | commands::Command::Completions(_) => launcher,
        _ => prestage_server::remote::from_env()?.into_iter().fold(launcher, |it, server| it.with_server(server)),
    };
    let runtime = match command {
        commands::Command::Serve(_) => tokio::runtime::Runtime::new()?,
        _ => tokio::runtime::Builder::new_current_thread().enable_all().build()?,
    };
    let result = runtime.block_on(command.run(&launcher));
    // A thread may still be blocked reading the terminal.
    runtime.shutdown_background();
    result
}
