//! One bash process that takes calls, and the running of one call in it.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use prestage_wire::inside::PROJECT_ENV_SCRIPT;
use prestage_wire::{Called, Command, Io, NamedValue, ShellText};
use rustix::process::{Pid, Signal};

use super::folder::{Folder, SHELLS};
use super::{Ticket, Tree};
use crate::os::{end_of, readable};
use crate::processes::{self, Stat};
use crate::serve::pump::{Pump, read_chunk};
use crate::serve::{Runner, command};

/// How often a shell that is running a call is checked for having been stopped.
const CHECK: Duration = Duration::from_millis(250);
/// How long the host's full window may keep a deadline or the shell's end from being seen.
const ROOM_WAIT: Duration = Duration::from_millis(20);
/// Longer than any line of the shell's own.
const MAX_SAID_BYTES: usize = 64;
const CANCELLED: i32 = 130;

pub struct Bash {
    child: Child,
    ended: OwnedFd,
    input: PipeWriter,
    output: PipeReader,
    /// Keeps `output` from ending, and so from always being ready, after `exec PROGRAM`.
    _their_output: PipeWriter,
    said: Vec<u8>,
    is_ready: bool,
    /// Whether it saved its folder and exports after its latest call.
    has_saved: bool,
}

/// How a turn in the shell ended.
pub enum Turn {
    Ran(Called),
    /// The shell ended before it took the call.
    NotTaken,
    /// The shell is new, and the folder of the one before is gone.
    FolderGone,
}

impl Bash {
    pub fn start(text: &ShellText) -> io::Result<Self> {
        let script = include_str!("loop.sh")
            .replace("@DIR@", &format!("{SHELLS}/{}", text.shell))
            .replace("@PROJECT_ENV_SCRIPT@", PROJECT_ENV_SCRIPT);
        // In a variable, its text is in no command line for `pkill -f` to match.
        let mut env = text.env.clone();
        env.push(NamedValue::new("PRESTAGE_LOOP", format!("builtin unset PRESTAGE_LOOP\n{script}")));
        let argv = ["bash", "--norc", "-c", r#"eval "$PRESTAGE_LOOP""#].map(Into::into).into();
        let io = Io::Pipes { input: true };
        let start = Command { argv, env, dir: text.dir.clone(), io, timeout: None, confined: text.confined };
        let mut process = command::configure(&start, true)?;
        let ((their_input, input), (output, their_output)) = (io::pipe()?, io::pipe()?);
        rustix::io::ioctl_fionbio(&output, true)?;
        process.stdin(their_input).stdout(their_output.try_clone()?).stderr(Stdio::null());
        let child = command::spawn(process)?;
        let ended = end_of(Pid::from_child(&child))?;
        Ok(Self {
            child,
            ended,
            input,
            output,
            _their_output: their_output,
            said: Vec::new(),
            is_ready: false,
            has_saved: false,
        })
    }

    /// An error means that the text did not run.
    pub fn run(&mut self, runner: &Runner, ticket: &Ticket, folder: &mut Folder, text: &ShellText) -> io::Result<Turn> {
        let deadline = text.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        if !self.is_ready {
            let said = self.wait(runner, ticket, &mut Pump::new(Vec::new())?, deadline)?;
            self.is_ready = true;
            match said {
                Heard::Line(line) if line == "g" => return Ok(Turn::FolderGone),
                Heard::Line(_) => {}
                Heard::End => return Ok(Turn::NotTaken),
                Heard::Cancel | Heard::Deadline => return Err(io::Error::other("its shell was still starting")),
            }
        }
        let (call, (mut pump, writers), tree) = (ticket.call, folder.prepare(&text.text)?, Tree::from_now(self.pid()));
        let slot = runner.ledger.begin(call, tree)?;
        // A shell that has died is noticed below.
        let _ = self.input.write_all(format!("{}\n", folder.pipes).as_bytes());
        // With the call's end unseen, only the worker's own death tells the host the truth: outcome unknown.
        let turn =
            self.see_through(runner, ticket, &mut pump, tree, deadline).unwrap_or_else(|_| std::process::abort());
        slot.end();
        drop(writers);
        match &turn {
            Turn::Ran(called) if called.shell_ended => drop(folder.keep_last(self.pid())),
            Turn::Ran(_) if self.has_saved => drop(folder.keep_draft()),
            Turn::Ran(_) => {}
            Turn::NotTaken | Turn::FolderGone => runner.ledger.forget(call),
        }
        pump.drain(|stream, chunk| runner.calls.output(call, stream, chunk));
        folder.release(pump).unwrap_or_else(|_| std::process::abort());
        Ok(turn)
    }

    fn see_through(
        &mut self,
        runner: &Runner,
        ticket: &Ticket,
        pump: &mut Pump,
        tree: Tree,
        deadline: Option<Instant>,
    ) -> io::Result<Turn> {
        let (mut called, mut started) = (Called::default(), false);
        loop {
            match self.wait(runner, ticket, pump, deadline)? {
                Heard::Line(line) => match line.parse() {
                    Ok(code) if started => {
                        self.has_saved = line.starts_with('+');
                        return Ok(Turn::Ran(Called { code, ..called }));
                    }
                    _ => started |= line == "s",
                },
                Heard::End => break,
                heard @ (Heard::Cancel | Heard::Deadline) => {
                    (called.cancelled, called.timed_out) = (heard == Heard::Cancel, heard == Heard::Deadline);
                    tree.end(processes::GRACE)?;
                    break;
                }
            }
        }
        let status = self.child.wait()?;
        if !started && !std::iter::from_fn(|| self.line()).any(|line| line == "s") {
            return Ok(Turn::NotTaken);
        }
        if status.code().is_none() {
            // What it was running must not go on after the answer.
            tree.end(processes::GRACE)?;
        }
        let code = if called.cancelled { CANCELLED } else { processes::exit_code(status) };
        Ok(Turn::Ran(Called { code, shell_ended: true, ..called }))
    }

    /// Passes output on until something happens.
    fn wait(
        &mut self,
        runner: &Runner,
        ticket: &Ticket,
        pump: &mut Pump,
        deadline: Option<Instant>,
    ) -> io::Result<Heard> {
        let (call, mut checked) = (ticket.call, Instant::now());
        loop {
            if let Some(line) = self.line() {
                return Ok(Heard::Line(line));
            }
            let left = deadline.map_or(CHECK, |deadline| deadline.saturating_duration_since(Instant::now()));
            let watched = [self.output.as_fd(), self.ended.as_fd(), ticket.cancelled.as_fd()];
            let ready = match runner.calls.has_room(call, ROOM_WAIT) {
                true => {
                    pump.step(&watched, Some(left.min(CHECK)), &mut |to, chunk| runner.calls.send(call, to, chunk))?
                }
                false => readable(&watched, Some(Duration::ZERO))?,
            };
            match ready[..] {
                [_, true, _] => return Ok(self.line().map_or(Heard::End, Heard::Line)),
                [_, _, true] => return Ok(self.line().map_or(Heard::Cancel, Heard::Line)),
                _ if left.is_zero() => return Ok(self.line().map_or(Heard::Deadline, Heard::Line)),
                _ => {}
            }
            if checked.elapsed() >= CHECK {
                checked = Instant::now();
                if Stat::of(self.pid()).and_then(|stat| stat.field(3)) == Some('T') {
                    processes::signal(&[self.pid()], Signal::CONT);
                }
            }
        }
    }

    /// The next line that the shell has said, if there is one by now.
    fn line(&mut self) -> Option<String> {
        if !self.said.contains(&b'\n') {
            self.said.drain(..self.said.len().saturating_sub(MAX_SAID_BYTES));
            self.said.extend(read_chunk(self.output.as_fd())?);
        }
        let end = self.said.iter().position(|byte| *byte == b'\n')?;
        Some(String::from_utf8_lossy(&self.said.drain(..=end).as_slice()[..end]).into_owned())
    }

    fn pid(&self) -> i32 {
        self.child.id() as i32
    }
}

impl Drop for Bash {
    /// Its services are not touched; they pass to init.
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[derive(PartialEq)]
enum Heard {
    Line(String),
    End,
    Cancel,
    Deadline,
}
