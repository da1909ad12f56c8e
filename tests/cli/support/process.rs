//! Running commands so that a hang fails the test, and a failure shows what was printed.

use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

/// Far more than anything here takes on a busy machine. It tells a hang from slowness, and measures nothing.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// Waits for a condition, and fails the test if it never holds.
#[track_caller]
pub fn eventually(what: impl fmt::Display, condition: impl FnMut() -> bool) {
    assert!(wait(PATIENCE, condition), "gave up waiting for {what}");
}

pub(super) fn wait(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > patience {
            return false;
        }
        thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
    true
}

/// For a time limit that must strike after some work is done. `attempt` gets a limit in milliseconds, and a longer one
/// if it gives `None`, which it does only when the limit came before that work.
#[track_caller]
pub fn with_time_enough<T>(attempt: impl FnMut(u64) -> Option<T>) -> T {
    [500, 5_000, 40_000].into_iter().find_map(attempt).expect("no time limit was long enough")
}

/// Bash text that waits until this many processes have this command line. A background job is listed under its shell's
/// name until it has called `exec`.
pub fn until_running(count: usize, line: &str) -> String {
    format!("until (( $(pgrep -cfx '{line}') == {count} )); do :; done")
}

/// Waits for the process on this machine that has this command line, which no other test may use.
#[track_caller]
pub fn process_running(line: &str) -> Pid {
    let mut found = None;
    eventually(line, || {
        found = command_lines().find(|(_, other)| other == line);
        found.is_some()
    });
    found.unwrap().0
}

/// Stops a process, and waits for each of its threads, since they go on for a moment after the signal.
#[track_caller]
pub fn freeze(pid: Pid) {
    eventually("a process to stop", || {
        _ = kill_process(pid, Signal::STOP);
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        let mut statuses = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok());
        statuses.all(|status| status.contains("State:\tT") || status.contains("State:\tZ"))
    });
}

/// Every process on this machine, with its arguments joined by spaces.
pub fn command_lines() -> impl Iterator<Item = (Pid, String)> {
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let line = std::fs::read(entry.path().join("cmdline")).ok()?;
        Some((pid, String::from_utf8_lossy(&line).trim_end_matches('\0').replace('\0', " ")))
    })
}

/// Ways to run a [`Command`].
pub trait Run {
    /// Starts it in a process group of its own, with pipes for all three streams.
    fn start(&mut self) -> Running;

    /// Runs it to its end with no input.
    #[track_caller]
    fn finish(&mut self) -> Ran {
        self.start().finish()
    }

    /// Runs it to its end with this input.
    #[track_caller]
    fn finish_with(&mut self, input: impl AsRef<[u8]>) -> Ran {
        let mut running = self.start();
        running.write(input);
        running.finish()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        // A shell starts a background job with Ctrl-C ignored, which our children would inherit.
        // SAFETY: this installs no handler.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        let piped = self.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Running::new(self, child, stdin.map(|stdin| Box::new(stdin) as _), stdout, stderr)
    }
}

/// Collects a stream in the background.
struct Capture(Arc<Mutex<Vec<u8>>>, JoinHandle<()>);

impl Capture {
    fn new(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let collected = Arc::clone(&bytes);
        let collect = move || {
            let mut buffer = vec![0; 65536];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                collected.lock().unwrap().extend(&buffer[..count]);
            }
        };
        Self(bytes, thread::spawn(collect))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }
}

/// A command under way. Dropping it kills its process group.
pub struct Running {
    label: String,
    child: Child,
    stdin: Option<Box<dyn Write + Send>>,
    stdout: Capture,
    stderr: Capture,
    patience: Duration,
}

impl Running {
    pub(super) fn new(
        command: &Command,
        child: Child,
        stdin: Option<Box<dyn Write + Send>>,
        stdout: impl Read + Send + 'static,
        stderr: impl Read + Send + 'static,
    ) -> Self {
        let label = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        Self { label, child, stdin, stdout: Capture::new(stdout), stderr: Capture::new(stderr), patience: PATIENCE }
    }

    /// Allows for a command that installs packages.
    pub fn slow(mut self) -> Self {
        self.patience *= 8;
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// A command that has stopped reading is not an error here: its exit code tells.
    pub fn write(&mut self, input: impl AsRef<[u8]>) {
        _ = self.stdin.as_mut().unwrap().write_all(input.as_ref());
    }

    /// What it has printed so far, stdout first.
    pub fn printed(&self) -> String {
        self.stdout.text() + &self.stderr.text()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let seen = wait(self.patience, || self.printed().contains(text));
        assert!(seen, "{} never printed {text:?}, only:\n{}", self.label, self.printed());
    }

    /// Signals its process group, as a terminal would.
    pub fn signal(&mut self, signal: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }

    /// Closes its input, and waits for it to end and for nothing to hold its output open.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        self.stdin = None;
        let ended = wait(self.patience, || {
            self.stdout.1.is_finished() && self.stderr.1.is_finished() && self.child.try_wait().unwrap().is_some()
        });
        assert!(ended, "{} hangs after printing:\n{}", self.label, self.printed());
        let status = self.child.wait().unwrap();
        Ran {
            label: self.label.clone(),
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
            bytes: self.stdout.0.lock().unwrap().clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        _ = self.child.wait();
    }
}

/// A command that has ended. Its assertions chain.
#[derive(Clone)]
pub struct Ran {
    label: String,
    /// Its exit code, or 128 plus the signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Its stdout, undecoded.
    pub bytes: Vec<u8>,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code} from {self}");
        self
    }

    /// Either stream holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?} from {self}");
        self
    }

    /// Neither stream holds this text.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "did not expect {text:?} from {self}");
        self
    }

    /// Its stdout, as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in {self}"),
        }
    }

    /// Its stdout, as one JSON value a line.
    pub fn json_lines(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {self}"));
        self.stdout.lines().map(parse).collect()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { label, code, stdout, stderr, .. } = self;
        write!(f, "{label}\n--- exit code {code}\n--- stdout\n{stdout:.8000}\n--- stderr\n{stderr:.8000}")
    }
}
