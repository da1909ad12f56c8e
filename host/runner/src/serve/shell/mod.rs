//! Named shells that keep their folder and exports. Each takes its calls one at a time, in the order that they came.

mod bash;
mod folder;
mod tree;

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use prestage_wire::inside::PROJECT_ENV;
use prestage_wire::{Answer, CallId, Called, ShellText};
use rustix::event::EventfdFlags;

use super::Runner;
use super::ledger::Ledger;
use crate::os::readable;
use crate::{files, processes};
use bash::{Bash, Turn};
use folder::{Folder, SHELLS};
pub use tree::Tree;

const MAX_SHELLS: usize = 256;
const MAX_PROJECT_ENV_BYTES: u64 = 8 << 20;

/// How many shells in a row may end before they take a call.
const TRIES: usize = 3;

pub struct Shells {
    state: Mutex<State>,
    moved: Condvar,
}

#[derive(Default)]
struct State {
    /// The calls that have not ended, oldest first.
    open: Vec<Arc<Ticket>>,
    /// The shells that are not running a call.
    idle: HashMap<String, Shell>,
}

/// A call's place in the queue.
pub struct Ticket {
    call: CallId,
    shell: String,
    /// Can be read once the call is cancelled.
    cancelled: OwnedFd,
}

#[derive(Default)]
struct Shell {
    folder: Option<Folder>,
    bash: Option<Bash>,
    /// Whether a caller has been told that the last one ended.
    end_was_told: bool,
    /// The file of variables that it started with: which file that was, and its content.
    variables: (Option<[i64; 3]>, Vec<u8>),
}

pub fn start(runner: Arc<Runner>, call: CallId, text: ShellText) -> io::Result<()> {
    let cancelled = rustix::event::eventfd(0, EventfdFlags::CLOEXEC)?;
    let ticket = Arc::new(Ticket { call, shell: text.shell.clone(), cancelled });
    runner.shells.lock().open.push(ticket.clone());
    let working = runner.clone();
    let work = move || {
        let (result, shell) = match working.shells.wait_turn(&ticket, text.timeout) {
            Ok(mut shell) => (shell.run(&working, &ticket, &text), Some(shell)),
            Err(error) => (Err(error), None),
        };
        working.shells.leave(call, shell.map(|shell| (text.shell, shell)));
        working.calls.finish(call, result.map(Answer::Called));
    };
    thread::Builder::new().spawn(work).map(drop).inspect_err(|_| runner.shells.leave(call, None))
}

impl Ticket {
    fn is_cancelled(&self) -> bool {
        readable(&[self.cancelled.as_fd()], Some(Duration::ZERO)).is_ok_and(|ready| ready[0])
    }
}

impl Shells {
    /// Ends the calls that an earlier worker left running, and keeps its services' output flowing.
    pub fn take_over(ledger: &Ledger) -> Self {
        for tree in ledger.abandoned() {
            let _ = tree.end(processes::GRACE);
        }
        for shell in std::fs::read_dir(SHELLS).into_iter().flatten().flatten() {
            let _ = folder::take_over(&shell.file_name().to_string_lossy());
        }
        Self { state: Mutex::default(), moved: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open_calls(&self) -> Vec<CallId> {
        self.lock().open.iter().map(|ticket| ticket.call).collect()
    }

    pub fn cancel(&self, chosen: impl Fn(CallId) -> bool) {
        for ticket in self.lock().open.iter().filter(|ticket| chosen(ticket.call)) {
            let _ = rustix::io::write(&ticket.cancelled, &1u64.to_ne_bytes());
        }
        self.moved.notify_all();
    }

    fn wait_turn(&self, ticket: &Ticket, timeout: Option<Duration>) -> io::Result<Shell> {
        let must_wait = |state: &mut State| {
            let first = state.open.iter().find(|other| other.shell == ticket.shell);
            first.is_some_and(|first| first.call != ticket.call) && !ticket.is_cancelled()
        };
        let waited = self.moved.wait_timeout_while(self.lock(), timeout.unwrap_or(Duration::MAX), must_wait);
        let (mut state, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            return Err(io::Error::other("its shell was busy with an earlier call for the whole of its timeout"));
        }
        if ticket.is_cancelled() {
            return Err(io::Error::other("it was cancelled before its turn"));
        }
        match state.idle.remove(&ticket.shell) {
            Some(shell) => Ok(shell),
            None if state.idle.values().filter(|shell| shell.bash.is_some()).count() < MAX_SHELLS => {
                Ok(Shell::default())
            }
            None => Err(io::Error::other(format!("{MAX_SHELLS} shells are open; `exit` closes one"))),
        }
    }

    fn leave(&self, call: CallId, shell: Option<(String, Shell)>) {
        let mut state = self.lock();
        state.open.retain(|ticket| ticket.call != call);
        state.idle.extend(shell);
        self.moved.notify_all();
    }
}

impl Shell {
    /// An error means that the text did not run.
    fn run(&mut self, runner: &Runner, ticket: &Ticket, text: &ShellText) -> io::Result<Called> {
        let variables_changed = self.note_variables() && self.bash.take().is_some();
        let (mut shell_was_lost, mut failure) = (false, io::Error::other("its shell kept ending before it took it"));
        for _ in 0..TRIES {
            let folder = match &mut self.folder {
                Some(folder) => folder,
                none => none.insert(Folder::open(&text.shell)?),
            };
            let bash = match &mut self.bash {
                Some(bash) => bash,
                none => {
                    let is_expected = std::mem::take(&mut self.end_was_told) || variables_changed;
                    shell_was_lost |= !is_expected && folder.has_state();
                    none.insert(Bash::start(text)?)
                }
            };
            match bash.run(runner, ticket, folder, text) {
                Ok(Turn::Ran(called)) => {
                    self.end_was_told = self.bash.take_if(|_| called.shell_ended).is_some();
                    return Ok(Called { shell_was_lost, variables_changed, ..called });
                }
                Ok(Turn::FolderGone) => {
                    let dir = &text.dir;
                    return Err(io::Error::other(format!("its shell's folder is gone, so the shell is now in {dir}")));
                }
                Ok(Turn::NotTaken) => self.bash = None,
                // Its files may have been removed.
                Err(error) => (self.bash, self.folder, failure) = (None, None, error),
            }
            if ticket.is_cancelled() {
                return Err(io::Error::other("it was cancelled before it began"));
            }
        }
        Err(failure)
    }

    /// Whether the project's variables differ from those at the last call.
    fn note_variables(&mut self) -> bool {
        let file = std::fs::metadata(PROJECT_ENV).ok().map(|it| [it.ino() as i64, it.mtime(), it.mtime_nsec()]);
        if file == self.variables.0 {
            return false;
        }
        let content = files::read(PROJECT_ENV, MAX_PROJECT_ENV_BYTES).unwrap_or_default();
        std::mem::replace(&mut self.variables, (file, content)).1 != self.variables.1
    }
}
