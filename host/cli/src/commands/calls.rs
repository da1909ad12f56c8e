use std::process::ExitCode;
use std::time::Duration;

use prestage::Launcher;
use prestage::calls::{CancelCall, FinishSession, ListCalls};
use prestage::model::{Call, Status};

use crate::launch_flags::IdArg;
use crate::{OWN_FAILURE, events, output};

const PAGE: u32 = 10_000;
const COMMAND_CHARS: usize = 60;

/// List a launch's shell calls with their answers, or cancel one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  prestage calls 4f7k2m9x1c\n  prestage calls 4f7k2m9x1c --cancel push-1")]
pub struct Calls {
    #[command(flatten)]
    id: IdArg,
    /// End this call with all that it started, and show only it
    #[arg(long, value_name = "CALL")]
    cancel: Option<String>,
    /// Print one call a line, as JSON
    #[arg(long)]
    json: bool,
}

impl Calls {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let id = self.id.resolve(launcher).await?;
        if let Some(call) = self.cancel {
            return print(&[launcher.run(CancelCall { id, call }).await?], self.json);
        }
        let mut after = 0;
        loop {
            let page = launcher.run(ListCalls { id: id.clone(), after, limit: PAGE }).await?;
            let Some(last) = page.last() else { break };
            after = last.number;
            print(&page, self.json)?;
        }
        if after == 0 && !self.json {
            output::note(format!("There are no calls; `prestage exec {id} -c TEXT` makes one."));
        }
        Ok(())
    }
}

fn print(calls: &[Call], json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(calls.iter().try_for_each(output::json)?);
    }
    let row = |call: &Call| {
        let answer = call.outcome.as_ref().map_or("running".into(), events::outcome);
        [call.id.clone(), call.shell.to_string(), call.command.chars().take(COMMAND_CHARS).collect(), answer]
    };
    Ok(output::table(["CALL", "SHELL", "COMMAND", "ANSWER"], calls.iter().map(row))?)
}

/// End a session of shell calls once every call has its answer
///
/// The sandbox is then removed or, if it holds work that has not been pulled, stopped. Exits with 125 if a call was
/// lost and its text was not run again.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage finish 4f7k2m9x1c --timeout 10m")]
pub struct Finish {
    #[command(flatten)]
    id: IdArg,
    /// Give up after this long, and leave the session as it is
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Finish {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        let id = self.id.resolve(launcher).await?;
        let finished = launcher.run(FinishSession { id: id.clone(), timeout: self.timeout }).await?;
        if self.json {
            output::json(&finished)?;
        }
        output::note(format!("{}.", events::session(&finished.session)));
        if finished.launch.status == Status::Stopped {
            output::note(format!("The sandbox is stopped and kept; `prestage diff {id}` shows its work."));
        }
        Ok(if finished.session.complete { ExitCode::SUCCESS } else { ExitCode::from(OWN_FAILURE) })
    }
}
