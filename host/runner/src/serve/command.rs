//! Runs one command as the sandbox's user, and sees it to its end or its deadline.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use prestage_wire::inside::{UID, USER};
use prestage_wire::{Answer, CallId, Command, Exit, Io, Stream, WindowSize};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};

use super::pump::Pump;
use super::{Runner, terminal};
use crate::os::{Doing, become_user, end_of, readable};
use crate::processes::{self, GRACE};
use crate::{accounts, domain};

/// How long a script's `exec > >(tee log)` gets to pass on the last lines.
const LAST_WORDS: Duration = Duration::from_millis(40);

/// The host's handle on a running command.
pub struct Control {
    group: Pid,
    input: Option<mpsc::Sender<Vec<u8>>>,
    terminal: Option<OwnedFd>,
}

impl Control {
    pub fn input(&mut self, bytes: Vec<u8>) {
        self.input.take_if(|input| bytes.is_empty() || input.send(bytes).is_err());
    }

    pub fn resize(&self, size: WindowSize) {
        let _ = self.terminal.as_ref().map(|ours| terminal::resize(ours, size));
    }

    pub fn signal(&self, signal: i32) {
        let _ = Signal::from_named_raw(signal).map(|signal| rustix::process::kill_process_group(self.group, signal));
    }
}

/// Our ends of a command's input and output.
#[derive(Default)]
struct Ends {
    input: Option<OwnedFd>,
    outputs: Vec<(Stream, OwnedFd)>,
    terminal: Option<OwnedFd>,
}

/// An error means that the command did not run: all that can fail, threads included, comes before it starts.
pub fn start(runner: Arc<Runner>, call: CallId, command: Command) -> io::Result<()> {
    let mut process = configure(&command, command.timeout.is_some())?;
    let ends = connect(&mut process, command.io, &runner)?;
    let input = ends.input.map(|fd| feed(runner.clone(), call, fd)).transpose()?;

    let (ended, tell_ended) = io::pipe()?;
    let (tell_exit, exit) = mpsc::channel();
    let mut pump = Pump::new(ends.outputs)?;
    let pumping = runner.clone();
    thread::Builder::new().spawn(move || {
        pump.run_until(ended.as_fd(), |stream, chunk| pumping.calls.output(call, stream, chunk));
        if let Ok(exit) = exit.recv() {
            pumping.calls.finish(call, Ok(Answer::Exited(exit)));
            pump.discard_the_rest();
        }
    })?;

    let (tell_started, started) = mpsc::channel();
    let waiting = runner.clone();
    let (timeout, on_console) = (command.timeout, matches!(command.io, Io::Console));
    thread::Builder::new().spawn(move || {
        let Ok(child) = started.recv() else { return };
        // With its end unseen, only the runner's own death tells the host the truth: outcome unknown.
        let mut exit = wait(child, timeout).unwrap_or_else(|_| process::abort());
        if on_console {
            if processes::list().is_ok_and(|left| !left.is_empty()) {
                thread::sleep(LAST_WORDS);
            }
            exit.console_end = waiting.console.end(&waiting.calls);
        }
        let _ = tell_exit.send(exit);
        drop(tell_ended);
    })?;

    let child = spawn(process)?;
    runner.calls.set_control(call, Control { group: Pid::from_child(&child), input, terminal: ends.terminal });
    let _ = tell_started.send(child);
    Ok(())
}

/// Above our own, which a kubelet may have set close to the top.
static OOM_SCORE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
    let own = std::fs::read_to_string("/proc/self/oom_score_adj").ok().and_then(|own| own.trim().parse().ok());
    (own.unwrap_or(0i32) + 500).clamp(500, 1000).to_string()
});

pub fn spawn(mut process: process::Command) -> io::Result<Child> {
    let child = process.spawn().doing(process.get_program().display())?;
    // When memory runs out, the kernel should take the command and leave the runner to report it.
    let _ = std::fs::write(format!("/proc/{}/oom_score_adj", child.id()), &*OOM_SCORE);
    Ok(child)
}

/// With `keeps_orphans`, daemons stay its descendants, where a deadline finds them.
pub fn configure(command: &Command, keeps_orphans: bool) -> io::Result<process::Command> {
    let (program, args) = command.argv.split_first().ok_or_else(|| io::Error::other("no program was named"))?;
    let mut process = process::Command::new(program);
    process.args(args).env_clear().envs(command.env.iter().map(|it| (&it.name, OsStr::from_bytes(&it.value))));

    let domain = command.confined.then(domain::create).transpose().doing("confine the command")?;
    let groups = accounts::groups(USER, UID);
    let dir = CString::new(command.dir.as_str())?;
    let has_terminal = matches!(command.io, Io::Terminal(_));
    let before_exec = move || {
        let own = rustix::process::setsid()?;
        if has_terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        if keeps_orphans {
            rustix::process::set_child_subreaper(Some(own))?;
        }
        domain.as_ref().map(domain::enter).transpose()?;
        become_user(UID, UID, &groups)?;
        Ok(rustix::process::chdir(dir.as_c_str())?)
    };
    if !std::path::Path::new(&command.dir).is_dir() {
        return Err(io::Error::other(format!("the folder {} is gone", command.dir)));
    }
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { process.pre_exec(before_exec) };
    Ok(process)
}

fn connect(process: &mut process::Command, io: Io, runner: &Runner) -> io::Result<Ends> {
    let pipe = || -> io::Result<(OwnedFd, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        // `/dev/stdout` and its kin open the pipe anew. gVisor has no owners for pipes.
        let _ = std::os::unix::fs::fchown(&reader, Some(UID), Some(UID));
        Ok((reader.into(), writer.into()))
    };
    let mut ends = Ends::default();
    process.stdin(Stdio::null());
    match io {
        Io::Console => {
            process.stdout(runner.console.stdio()?).stderr(runner.console.stdio()?);
        }
        Io::Pipes { input } => {
            let ((stdout, their_stdout), (stderr, their_stderr)) = (pipe()?, pipe()?);
            process.stdout(their_stdout).stderr(their_stderr);
            ends.outputs = vec![(Stream::Stdout, stdout), (Stream::Stderr, stderr)];
            if input {
                let (theirs, ours) = pipe()?;
                process.stdin(theirs);
                ends.input = Some(ours);
            }
        }
        Io::Terminal(size) => {
            let (ours, theirs) = terminal::open(size).doing("open a terminal")?;
            process.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
            ends.input = Some(ours.try_clone()?);
            ends.outputs = vec![(Stream::Stdout, ours.try_clone()?)];
            ends.terminal = Some(ours);
        }
    }
    Ok(ends)
}

/// Writes input on a thread of its own, since the command may not be reading.
fn feed(runner: Arc<Runner>, call: CallId, input: OwnedFd) -> io::Result<mpsc::Sender<Vec<u8>>> {
    let (sender, chunks) = mpsc::channel::<Vec<u8>>();
    thread::Builder::new().spawn(move || {
        for chunk in chunks {
            let _ = write_all(&input, &chunk);
            runner.calls.input_taken(call, chunk.len());
        }
    })?;
    Ok(sender)
}

/// A terminal's input shares the pump's descriptor, which does not block.
fn write_all(fd: &OwnedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                let mut polled = [PollFd::new(fd, PollFlags::OUT)];
                rustix::event::poll(&mut polled, None)?;
                if polled[0].revents().contains(PollFlags::HUP) {
                    break;
                }
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn wait(mut child: Child, timeout: Option<Duration>) -> io::Result<Exit> {
    let pid = Pid::from_child(&child);
    let timed_out = timeout.is_some() && !readable(&[end_of(pid)?.as_fd()], timeout)?[0];
    if timed_out {
        processes::end(GRACE, |process| process.session == pid.as_raw_pid())?;
    }
    Ok(Exit { code: processes::exit_code(child.wait()?), timed_out, console_end: 0 })
}
