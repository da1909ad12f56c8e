//! The host's end of one connection to a runner, on which any number of calls run side by side.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use prestage_model::{Context, Error, Result};
use prestage_sandbox::Duplex;
use prestage_wire::{
    Answer, CONSOLE, CallId, Command, Exit, FromRunner, Process, Stream, Task, ToRunner, VERSION, WINDOW, frame,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::frames;
use crate::util::lock;

const INPUT_CHUNK: u64 = 256 << 10;
const MAX_ERROR_BYTES: usize = 16 << 10;

/// Where each open call's reports go; `None` once the connection has ended.
type Routes = Arc<Mutex<Option<HashMap<CallId, mpsc::UnboundedSender<Report>>>>>;

pub struct Runner {
    outbox: mpsc::UnboundedSender<(ToRunner, Vec<u8>)>,
    routes: Routes,
    next_call: AtomicU64,
    _tasks: JoinSet<io::Result<()>>,
}

pub enum Report {
    Output { stream: Stream, offset: u64, bytes: Vec<u8> },
    InputTaken(u64),
    Done(Result<Answer, String>),
}

/// Speaks about one call.
#[derive(Clone)]
pub struct Handle {
    id: CallId,
    outbox: mpsc::UnboundedSender<(ToRunner, Vec<u8>)>,
}

/// One call. Dropping it tells the runner to forget it.
pub struct Call {
    pub handle: Handle,
    reports: mpsc::UnboundedReceiver<Report>,
    routes: Routes,
}

pub fn lost() -> Error {
    Error::new("sandbox.lost", "the sandbox's runner ended before it answered")
}

impl Runner {
    /// Returns the runner and its console.
    pub async fn open(stream: Box<dyn Duplex>) -> Result<(Self, Call)> {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut reader = BufReader::new(reader);
        let (hello, _) = frames::read(&mut reader).await.map_err(|_| lost())?;
        let Ok(FromRunner::Hello { version: VERSION, calls }) = frame::decode(&hello) else {
            return Err(Error::new("sandbox.version", "another version of Prestage started this sandbox")
                .hint("stop it and start it again"));
        };

        let (outbox, mut queued) = mpsc::unbounded_channel::<(ToRunner, Vec<u8>)>();
        let routes = Routes::new(Mutex::new(Some(HashMap::new())));
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            while let Some((message, payload)) = queued.recv().await {
                frames::write(&mut writer, &frame::encode(&message)?, &payload).await?;
            }
            Ok(())
        });
        let next_call = AtomicU64::new(calls.iter().max().unwrap_or(&CONSOLE) + 1);
        let mut runner = Self { outbox, routes: routes.clone(), next_call, _tasks: tasks };
        let console = runner.route(CONSOLE);
        // Their callers went with the keeper before us, as if a terminal had closed.
        for orphan in calls.into_iter().filter(|call| *call != CONSOLE) {
            runner.route(orphan).handle.signal(rustix::process::Signal::HUP.as_raw());
        }
        runner._tasks.spawn(async move {
            let ended = deliver(reader, &routes).await;
            lock(&routes).take();
            ended
        });
        Ok((runner, console))
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.routes).is_none()
    }

    fn route(&self, id: CallId) -> Call {
        let (sender, reports) = mpsc::unbounded_channel();
        lock(&self.routes).as_mut().map(|routes| routes.insert(id, sender));
        Call { handle: Handle { id, outbox: self.outbox.clone() }, reports, routes: self.routes.clone() }
    }

    pub fn start(&self, task: Task) -> Call {
        let call = self.route(self.next_call.fetch_add(1, Ordering::Relaxed));
        call.handle.send(ToRunner::Start(call.handle.id, Box::new(task)), Vec::new());
        call
    }

    /// Does a task that has no output.
    pub async fn ask(&self, task: Task) -> Result<Answer> {
        match self.start(task).next().await {
            Some(Report::Done(result)) => result.map_err(|reason| Error::new("sandbox.task", reason)),
            _ => Err(lost()),
        }
    }

    pub async fn write_file(&self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> Result<()> {
        self.ask(Task::WriteFile { path: path.into(), content: content.into() }).await.map(drop)
    }

    pub async fn read_file(&self, path: impl Into<String>, max_bytes: usize) -> Result<Vec<u8>> {
        let Answer::Bytes(bytes) = self.ask(Task::ReadFile { path: path.into(), max_bytes: max_bytes as u64 }).await?
        else {
            return Err(lost());
        };
        Ok(bytes)
    }

    pub async fn remove(&self, paths: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Result<()> {
        self.ask(Task::Remove(paths.into_iter().map(serde_bytes::ByteBuf::from).collect())).await.map(drop)
    }

    pub async fn processes(&self) -> Result<Vec<Process>> {
        let Answer::Processes(processes) = self.ask(Task::Processes).await? else { return Err(lost()) };
        Ok(processes)
    }

    /// Runs a command between two streams, and returns its end and the start of its standard error.
    pub async fn pipe(
        &self,
        command: Command,
        mut input: Option<&mut (dyn AsyncRead + Send + Unpin)>,
        output: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<(Exit, String)> {
        let mut call = self.start(Task::Run(command));
        let (mut errors, mut on_its_way) = (Vec::new(), 0);
        loop {
            if let Some(source) = input.as_mut().filter(|_| on_its_way < WINDOW) {
                let mut chunk = Vec::new();
                on_its_way += source.take(INPUT_CHUNK).read_to_end(&mut chunk).await.or_fail("io", "read")? as u64;
                input.take_if(|_| chunk.is_empty());
                call.handle.input(chunk);
                continue;
            }
            match call.next().await.ok_or_else(lost)? {
                Report::Output { stream, offset, bytes } => {
                    match stream {
                        Stream::Stdout => output.write_all(&bytes).await.or_fail("io", "write")?,
                        Stream::Stderr => errors.extend(bytes.iter().take(MAX_ERROR_BYTES - errors.len())),
                    }
                    call.handle.consumed(offset + bytes.len() as u64);
                }
                Report::InputTaken(bytes) => on_its_way -= bytes,
                Report::Done(Ok(Answer::Exited(exit))) => {
                    output.flush().await.or_fail("io", "write")?;
                    return Ok((exit, String::from_utf8_lossy(&errors).trim().into()));
                }
                Report::Done(result) => {
                    return Err(result.err().map_or_else(lost, |why| Error::new("sandbox.task", why)));
                }
            }
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        lock(&self.routes).take();
    }
}

async fn deliver(mut reader: impl AsyncRead + Unpin, routes: &Routes) -> io::Result<()> {
    loop {
        let (message, bytes) = frames::read(&mut reader).await?;
        let (call, report) = match frame::decode(&message)? {
            FromRunner::Output { call, stream, offset } => (call, Report::Output { stream, offset, bytes }),
            FromRunner::InputTaken(call, bytes) => (call, Report::InputTaken(bytes)),
            FromRunner::Done(call, result) => (call, Report::Done(result)),
            FromRunner::Hello { .. } => return Err(io::ErrorKind::InvalidData.into()),
        };
        if let Some(route) = lock(routes).as_ref().and_then(|routes| routes.get(&call)) {
            let _ = route.send(report);
        }
    }
}

impl Handle {
    /// On a connection that has ended this does nothing; the call's reports end too, which tells its owner.
    fn send(&self, message: ToRunner, payload: Vec<u8>) {
        let _ = self.outbox.send((message, payload));
    }

    /// No bytes end the input.
    pub fn input(&self, bytes: Vec<u8>) {
        self.send(ToRunner::Input(self.id), bytes);
    }

    pub fn resize(&self, size: prestage_wire::WindowSize) {
        self.send(ToRunner::Resize(self.id, size), Vec::new());
    }

    pub fn signal(&self, signal: i32) {
        self.send(ToRunner::Signal(self.id, signal), Vec::new());
    }

    pub fn consumed(&self, offset: u64) {
        self.send(ToRunner::Consumed(self.id, offset), Vec::new());
    }
}

impl Call {
    /// `None` when the connection has ended.
    pub async fn next(&mut self) -> Option<Report> {
        self.reports.recv().await
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        lock(&self.routes).as_mut().map(|routes| routes.remove(&self.handle.id));
        if self.handle.id != CONSOLE {
            self.handle.send(ToRunner::Forget(self.handle.id), Vec::new());
        }
    }
}
