//! Joins this process's terminal, or its pipes, to a command in a sandbox.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use prestage::Launcher;
use prestage::launch::{Ended, Exec, Output, Process, Stream, WindowSize};
use prestage::model::{LaunchId, Outcome};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::{OWN_FAILURE, events, output};

const TIMED_OUT: u8 = 124;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Terminals that every image has a description of.
const COMMON_TERMINALS: [&str; 8] =
    ["dumb", "linux", "screen", "screen-256color", "tmux-256color", "vt100", "xterm", "xterm-256color"];

/// Puts the terminal back as it was when dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}

fn window_size() -> WindowSize {
    let (rows, columns) = console::Term::stdout().size();
    WindowSize { rows, columns }
}

/// Runs a command to its end, on a terminal of its own if we are on one.
pub async fn attach(launcher: &Launcher, id: &LaunchId, mut exec: Exec) -> anyhow::Result<Ended> {
    let on_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    exec.input = true;
    if on_terminal {
        exec.terminal = Some(window_size());
        let terminal = std::env::var("TERM").ok().filter(|name| COMMON_TERMINALS.contains(&name.as_str()));
        exec.env.push(("TERM".into(), terminal.unwrap_or("xterm-256color".into())));
        exec.env.extend(std::env::var("COLORTERM").map(|colours| ("COLORTERM".into(), colours)));
    }
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::quit(),
        SignalKind::window_change(),
    ];
    let signals = kinds.into_iter().map(|kind| Ok((kind, signal(kind)?))).collect::<io::Result<Vec<_>>>()?;
    let _raw = on_terminal.then(RawMode::enter).transpose()?;
    let process = launcher.exec(id, exec).await?;

    let mut forwarders = JoinSet::new();
    let input = process.input();
    forwarders.spawn(async move { input.feed(tokio::io::stdin()).await });
    for (kind, mut signal) in signals {
        let input = process.input();
        forwarders.spawn(async move {
            while signal.recv().await.is_some() {
                match kind == SignalKind::window_change() {
                    true => input.resize(window_size()).await,
                    false => input.signal(kind.as_raw_value()).await,
                }
            }
        });
    }
    show_output(process).await
}

async fn show_output(mut process: Process) -> anyhow::Result<Ended> {
    let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
    loop {
        let (to, bytes): (&mut (dyn tokio::io::AsyncWrite + Unpin), _) = match process.next().await? {
            Output::Bytes(Stream::Stdout, bytes) => (&mut stdout, bytes),
            Output::Bytes(Stream::Stderr, bytes) => (&mut stderr, bytes),
            Output::Ended(ended) => return Ok(*ended),
        };
        match async { to.write_all(&bytes).await.and(to.flush().await) }.await {
            // The command learns of it as it would have without us, and ends with its own code.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => process.input().signal(libc::SIGPIPE).await,
            written => written?,
        }
    }
}

/// The command's own code where it has one; otherwise ours, with the reason on stderr.
pub fn exit_code(outcome: &Outcome) -> ExitCode {
    let because = |errno: i32, reason: &str| reason.ends_with(&io::Error::from_raw_os_error(errno).to_string());
    let (code, hint) = match outcome {
        Outcome::Exited { code } => return ExitCode::from(*code as u8),
        Outcome::TimedOut => (TIMED_OUT, Some("give it longer with --timeout")),
        Outcome::DidNotRun { reason } if because(libc::ENOENT, reason) => (NOT_FOUND, Some(to_find(reason))),
        Outcome::DidNotRun { reason } if because(libc::EACCES, reason) => {
            (CANNOT_RUN, Some("make it executable, or name its interpreter first, as in `bash FILE`"))
        }
        Outcome::DidNotRun { .. } => (OWN_FAILURE, None),
        Outcome::Unknown { .. } => (OWN_FAILURE, Some("look at the sandbox's state before you repeat it")),
    };
    output::complain("error:", &events::outcome(outcome), hint);
    ExitCode::from(code)
}

/// The way to a program that was not found. The reason starts with its name.
fn to_find(reason: &str) -> &'static str {
    match reason.rsplit_once(": ").is_some_and(|(program, _)| program.contains(' ')) {
        true => "give the program and each argument as a word of its own, or use `bash -c 'TEXT'`",
        false => "check its spelling; the image or the setup script must install it",
    }
}
