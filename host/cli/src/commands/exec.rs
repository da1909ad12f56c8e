use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use bytesize::ByteSize;
use prestage::calls::{CallOutput, CancelCall, RunningCall, ShellCall};
use prestage::launch::Stream;
use prestage::model::{Name, Outcome};
use prestage::{Launcher, launch};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::attach::{attach, exit_code};
use crate::launch_flags::IdArg;
use crate::output;

/// How soon a cancellation that came before its call is sent again.
const CANCEL_RETRY: Duration = Duration::from_millis(20);

/// Run one process in a sandbox, or bash text in its persistent shell, with the agent's environment
#[derive(clap::Args)]
#[command(after_help = "Examples:
  prestage exec 4f7k2m9x1c --timeout 2m -- npm test
  prestage exec 4f7k2m9x1c -c 'cd web && export MODE=test'
  prestage exec 4f7k2m9x1c --call push-1 -c 'git push'")]
pub struct Exec {
    #[command(flatten)]
    id: IdArg,
    /// Bash text for a shell that keeps its folder and exports between calls
    #[arg(short = 'c', value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "command")]
    text: Option<String>,
    /// End it after this long, with all that it started, and exit with 124
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "text")]
    command: Vec<String>,
    #[command(flatten)]
    call: CallFlags,
}

#[derive(clap::Args)]
#[group(multiple = true, conflicts_with = "command")]
#[command(next_help_heading = "With -c")]
struct CallFlags {
    /// Which shell; each runs one call at a time, beside the others [default: main]
    #[arg(long, value_name = "NAME")]
    shell: Option<Name>,
    /// The call's id; a call whose id is known gives its answer again, and does not run twice
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Print at the end, and at most this much of each stream: its start and its end [with --json: 1MiB]
    #[arg(long, value_name = "SIZE")]
    max_output: Option<ByteSize>,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

impl Exec {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        let (id, timeout) = (self.id.resolve(launcher).await?, self.timeout);
        let Some(command) = self.text else {
            let exec = launch::Exec { argv: self.command, timeout, ..launch::Exec::default() };
            return Ok(exit_code(&attach(launcher, &id, exec).await?.outcome));
        };
        let CallFlags { shell, call, max_output, json } = self.call;
        let max_output = max_output.map(|size| size.as_u64() as usize);
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut running =
            launcher.call(ShellCall { id: id.clone(), command, shell, call, timeout, max_output }).await?;
        let (cancel, pipe_closed) = (CancelCall { id, call: running.id().into() }, Notify::new());
        let cancel_when_asked = async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                () = pipe_closed.notified() => {}
            }
            while launcher.run(cancel.clone()).await.is_err() {
                tokio::time::sleep(CANCEL_RETRY).await;
            }
            std::future::pending().await
        };
        let show = async {
            match json || max_output.is_some() {
                true => show_answer(&mut running, json).await,
                false => show_live(&mut running, &pipe_closed).await,
            }
        };
        let outcome = tokio::select! {
            outcome = show => outcome?,
            never = cancel_when_asked => never,
        };
        Ok(exit_code(&outcome))
    }
}

fn print(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    match stream {
        Stream::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Stream::Stderr => io::stderr().write_all(bytes),
    }
}

async fn show_live(running: &mut RunningCall, pipe_closed: &Notify) -> anyhow::Result<Outcome> {
    loop {
        match running.next().await? {
            CallOutput::Bytes(stream, bytes) => match print(stream, &bytes) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => pipe_closed.notify_one(),
                printed => printed?,
            },
            CallOutput::Omitted(bytes) => output::note(format!("[{bytes} bytes of output were not kept]")),
            CallOutput::Ended(outcome, call) => {
                call.notes.iter().for_each(|note| output::note(format!("prestage: {note}")));
                return Ok(outcome);
            }
        }
    }
}

async fn show_answer(running: &mut RunningCall, json: bool) -> anyhow::Result<Outcome> {
    let answered = running.answer().await?;
    if json {
        let [stdout, stderr] = [&answered.stdout, &answered.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        output::json(&serde_json::json!({
            "call": answered.call, "outcome": answered.outcome, "stdout": stdout, "stderr": stderr,
            "omitted": answered.omitted, "duration_ms": answered.duration_ms, "notes": answered.notes,
        }))?;
    } else {
        print(Stream::Stdout, &answered.stdout).and_then(|()| print(Stream::Stderr, &answered.stderr))?;
        answered.notes.iter().for_each(|note| output::note(format!("prestage: {note}")));
    }
    Ok(answered.outcome)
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
        let exec = launch::Exec { argv: vec!["bash".into()], ..launch::Exec::default() };
        Ok(exit_code(&attach(launcher, &self.id.resolve(launcher).await?, exec).await?.outcome))
    }
}
