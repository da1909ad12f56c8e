//! The runner proper, which is two processes: a [`watchdog`], and the worker that it starts and replaces.
//!
//! The worker takes tasks from the host, each on a thread of its own. What a successor needs is in the [`ledger`].

mod calls;
mod command;
mod console;
mod folder;
mod ledger;
mod prepare;
mod pump;
mod seal;
mod shell;
mod sweep;
mod terminal;
mod tidy;
mod watchdog;

use std::io::{self, BufReader, PipeWriter};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use prestage_wire::{Answer, CallId, FromRunner, Presence, Replaced, Task, ToRunner, VERSION, frame};

use calls::Calls;
use console::Console;
use ledger::Ledger;
use shell::Shells;
pub use watchdog::run;

use crate::changes::Changes;
use crate::{docker_processes, files, processes};

/// How long init waits for a host to say whether it wants a runner.
const HOST_PATIENCE: Duration = Duration::from_secs(2);

/// What init holds for each runner in turn.
pub struct Inheritance {
    listener: UnixListener,
    console: Console,
    changes: Changes,
    ledger: &'static Ledger,
    revived: Option<Instant>,
}

impl Inheritance {
    pub fn new(listener: UnixListener, changes: Changes) -> io::Result<Self> {
        Ok(Self { listener, console: Console::new()?, changes, ledger: Ledger::new()?, revived: None })
    }

    /// Can be read when a host is waiting to be greeted.
    pub fn listener(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    /// Tells a waiting host that there is no runner, and returns whether it wants one.
    pub fn greet_without_runner(&mut self) -> io::Result<bool> {
        let (host, _) = self.listener.accept()?;
        host.set_read_timeout(Some(HOST_PATIENCE))?;
        let presence = Presence::Absent { since_revival: self.revived.map(|then| then.elapsed()) };
        let greeting = self.ledger.greeting(presence, Vec::new());
        frame::write(&host, &FromRunner::Hello { version: VERSION, greeting }, &[])?;
        let wanted = matches!(frame::read(&host)?.0, ToRunner::Revive);
        self.revived = wanted.then(Instant::now).or(self.revived);
        Ok(wanted)
    }
}

struct Runner {
    calls: Calls,
    console: Console,
    changes: Changes,
    shells: Shells,
    ledger: &'static Ledger,
    heart: Thread,
}

fn work(inheritance: Inheritance, beats: PipeWriter, mut replaced: Option<Replaced>) -> io::Result<()> {
    rustix::thread::set_name(c"prestage-worker")?;
    let Inheritance { listener, console, changes, ledger, .. } = inheritance;
    let heart = thread::Builder::new().spawn(move || watchdog::beat(beats, ledger))?.thread().clone();
    let shells = Shells::take_over(ledger);
    let runner = Arc::new(Runner { calls: Calls::new(), console, changes, shells, ledger, heart });
    let pumping = runner.clone();
    thread::Builder::new().spawn(move || pumping.console.pump(&pumping.calls))?;
    let mut current: Option<(UnixStream, JoinHandle<()>)> = None;
    loop {
        let (host, _) = listener.accept()?;
        // The newest keeper holds the lease. Closing first also frees a thread that is stuck writing to a frozen one.
        if let Some((earlier, reader)) = current.take() {
            let _ = earlier.shutdown(Shutdown::Both);
            // A call that the greeting leaves out must never start.
            let _ = reader.join();
        }
        let presence = Presence::Serving { replaced: replaced.take() };
        runner.calls.connect(host.try_clone()?, |calls| ledger.greeting(presence, calls));
        let (runner, mut from) = (runner.clone(), BufReader::new(host.try_clone()?));
        let reader = thread::Builder::new().spawn(move || {
            while let Ok((message, payload)) = frame::read(&mut from) {
                runner.handle(message, payload);
            }
            let _ = from.get_ref().shutdown(Shutdown::Both);
        })?;
        current = Some((host, reader));
    }
}

impl Runner {
    fn handle(self: &Arc<Self>, message: ToRunner, payload: Vec<u8>) {
        match message {
            ToRunner::Start(call, task) => self.start(call, *task),
            ToRunner::Input(call, offset) => self.calls.input(call, offset, payload),
            ToRunner::Resize(call, size) => self.calls.control(call, |control| control.resize(size)),
            ToRunner::Signal(call, signal) => self.calls.control(call, |control| control.signal(signal)),
            ToRunner::Cancel(call) => self.shells.cancel(|open| open == call),
            ToRunner::Consumed(call, place) => self.calls.consumed(call, place),
            ToRunner::Resume(call) => self.calls.resume(call),
            ToRunner::Forget(call) => {
                self.calls.forget(call);
                self.ledger.forget(call);
            }
            ToRunner::Watch(silence) => {
                self.ledger.set_silence(silence);
                self.heart.unpark();
            }
            ToRunner::Revive => {}
        }
    }

    fn start(self: &Arc<Self>, call: CallId, task: Task) {
        if !self.calls.begin(call) {
            return;
        }
        let runner = self.clone();
        let started = match task {
            // Started right here, so that the input and signals that follow find it.
            Task::Run(command) => command::start(runner, call, command),
            Task::Shell(text) => shell::start(runner, call, text),
            task => thread::Builder::new().spawn(move || runner.calls.finish(call, runner.perform(task))).map(drop),
        };
        if let Err(error) = started {
            self.calls.finish(call, Err(error));
        }
    }

    fn perform(&self, task: Task) -> io::Result<Answer> {
        let nothing = |()| Answer::Nothing;
        match task {
            Task::Run(_) | Task::Shell(_) => unreachable!("commands are started by the reader"),
            Task::Status => Ok(Answer::Open(self.shells.open_calls())),
            Task::Prepare { resolv_conf } => prepare::prepare(&resolv_conf).map(nothing),
            Task::WriteFile { path, content } => files::write(path.as_ref(), &content).map(nothing),
            Task::ReadFile { path, max_bytes } => files::read(&path, max_bytes).map(Answer::Bytes),
            Task::CopyFile { from, to } => files::copy(from.as_ref(), to.as_ref()).map(nothing),
            Task::Remove(paths) => paths.iter().try_for_each(|path| files::remove(path)).map(nothing),
            Task::Folder(task) => folder::perform(task),
            Task::Sweep(wanted) => sweep::sweep(&self.changes, &wanted).map(Answer::Swept),
            Task::Seal(secrets) => seal::seal(&secrets).map(|confine| Answer::Sealed { confine }),
            Task::Connections => Ok(Answer::Bytes(files::connections())),
            Task::Processes => processes::list().map(Answer::Processes),
            Task::EndProcesses(grace) => {
                self.shells.cancel(|_| true);
                docker_processes::end_all(grace).map(nothing)
            }
            Task::Fingerprint { dir, except } => self.changes.fingerprint(&dir, &except).map(Answer::Fingerprint),
            Task::Backdate { dir, except } => self.changes.backdate(&dir, &except).map(nothing),
        }
    }
}
