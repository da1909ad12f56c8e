//! The runner proper: takes tasks from the host, each on a thread of its own. It keeps nothing that a successor needs.

mod calls;
mod changes;
mod command;
mod console;
pub mod docker;
pub mod files;
mod prepare;
pub mod processes;
mod pump;
mod seal;
mod sweep;
mod terminal;
mod tidy;

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;

use prestage_wire::{Answer, CallId, Task, ToRunner, frame};

use calls::Calls;
pub use changes::Changes;
use console::Console;
pub use seal::{domain, enter};

/// What init holds for each runner in turn.
pub struct Inheritance {
    listener: UnixListener,
    console: Console,
    changes: Changes,
}

impl Inheritance {
    pub fn new(listener: UnixListener, changes: Changes) -> io::Result<Self> {
        Ok(Self { listener, console: Console::new()?, changes })
    }
}

struct Runner {
    calls: Calls,
    console: Console,
    changes: Changes,
}

pub fn run(Inheritance { listener, console, changes }: Inheritance) -> io::Result<()> {
    rustix::thread::set_name(c"prestage-runner")?;
    let runner = Arc::new(Runner { calls: Calls::new(), console, changes });
    let pumping = runner.clone();
    thread::Builder::new().spawn(move || pumping.console.pump(&pumping.calls))?;
    let mut current: Option<UnixStream> = None;
    loop {
        let (host, _) = listener.accept()?;
        // The newest keeper holds the lease. Closing first also frees a thread that is stuck writing to a frozen one.
        if let Some(replaced) = current.replace(host.try_clone()?) {
            let _ = replaced.shutdown(Shutdown::Both);
        }
        runner.calls.connect(host.try_clone()?);
        let runner = runner.clone();
        thread::Builder::new().spawn(move || {
            let mut host = BufReader::new(host);
            while let Ok((message, payload)) = frame::read(&mut host) {
                runner.handle(message, payload);
            }
            let _ = host.get_ref().shutdown(Shutdown::Both);
        })?;
    }
}

impl Runner {
    fn handle(self: &Arc<Self>, message: ToRunner, payload: Vec<u8>) {
        match message {
            ToRunner::Start(call, task) => self.start(call, *task),
            ToRunner::Input(call) => self.calls.control(call, |control| control.input(payload)),
            ToRunner::Resize(call, size) => self.calls.control(call, |control| control.resize(size)),
            ToRunner::Signal(call, signal) => self.calls.control(call, |control| control.signal(signal)),
            ToRunner::Consumed(call, offset) => self.calls.consumed(call, offset),
            ToRunner::Forget(call) => self.calls.forget(call),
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
            task => thread::Builder::new().spawn(move || runner.calls.finish(call, runner.perform(task))).map(drop),
        };
        if let Err(error) = started {
            self.calls.finish(call, Err(error));
        }
    }

    fn perform(&self, task: Task) -> io::Result<Answer> {
        let nothing = |()| Answer::Nothing;
        match task {
            Task::Run(_) => unreachable!("commands are started by the reader"),
            Task::Prepare { resolv_conf } => prepare::prepare(&resolv_conf).map(nothing),
            Task::WriteFile { path, content } => files::write(path.as_ref(), &content).map(nothing),
            Task::ReadFile { path, max_bytes } => files::read(&path, max_bytes).map(Answer::Bytes),
            Task::CopyFile { from, to } => files::copy(from.as_ref(), to.as_ref()).map(nothing),
            Task::Remove(paths) => paths.iter().try_for_each(|path| files::remove(path)).map(nothing),
            Task::Sweep(wanted) => sweep::sweep(&self.changes, &wanted).map(Answer::Swept),
            Task::Seal(secrets) => seal::seal(&secrets).map(|confine| Answer::Sealed { confine }),
            Task::Connections => Ok(Answer::Bytes(files::connections())),
            Task::Tidy => tidy::tidy(&self.changes).map(Answer::DiskUsed),
            Task::Processes => processes::list().map(Answer::Processes),
            Task::EndProcesses(grace) => docker::end_all(grace).map(nothing),
            Task::Fingerprint { dir, except } => self.changes.fingerprint(&dir, &except).map(Answer::Fingerprint),
        }
    }
}
