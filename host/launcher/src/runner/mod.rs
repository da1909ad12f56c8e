//! The host's end of one connection to a runner, on which any number of calls run side by side.

mod route;
mod tasks;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use prestage_model::{Error, Result};
use prestage_sandbox::Duplex;
use prestage_wire::{Answer, CONSOLE, CallId, FromRunner, Greeting, Place, Stream, Task, ToRunner, VERSION, frame};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::frames;
use route::Route;

const MAX_GREETING_BYTES: usize = 1 << 20;

/// Ids with this bit are a journalled shell call's number, and those with the next were chosen by a client.
pub const SHELL_CALL: CallId = 1 << 63;
pub const CLIENTS_CALL: CallId = 1 << 62;

/// Where each open call's reports go; `None` once the connection has ended.
type Routes = Arc<Mutex<Option<HashMap<CallId, Arc<Route>>>>>;

pub struct Runner {
    pub greeting: Greeting,
    outbox: mpsc::UnboundedSender<Outgoing>,
    routes: Routes,
    /// The calls of earlier connections that nothing has resumed.
    orphans: Mutex<HashMap<CallId, Place>>,
    next_call: AtomicU64,
    _tasks: JoinSet<io::Result<()>>,
}

enum Outgoing {
    Message(ToRunner),
    Input(CallId, Arc<Route>, u64, Vec<u8>),
    Confirmation(CallId, Arc<Route>),
}

pub enum Report {
    Output {
        stream: Stream,
        offset: u64,
        bytes: Vec<u8>,
    },
    /// The input before this offset.
    InputTaken(u64),
    Done(Result<Answer, String>),
}

/// Speaks about one call.
#[derive(Clone)]
pub struct Handle {
    id: CallId,
    route: Arc<Route>,
    outbox: mpsc::UnboundedSender<Outgoing>,
}

/// One call. Dropping it tells the runner to forget it, unless it is a shell call, whose answer the journal needs.
pub struct Call {
    pub handle: Handle,
    /// Where its output begins on this connection.
    pub from: Place,
    routes: Routes,
}

pub fn lost() -> Error {
    Error::new("sandbox.lost", "the sandbox's runner ended before it answered")
}

pub fn frozen() -> Error {
    Error::new("sandbox.frozen", "the sandbox does not answer")
}

/// Reads the first message on a connection.
pub async fn greeting(stream: &mut Box<dyn Duplex>) -> Result<Greeting> {
    let (hello, _) = frames::read(stream).await.map_err(|_| lost())?;
    match frame::decode(&hello[..hello.len().min(MAX_GREETING_BYTES)]) {
        Ok(FromRunner::Hello { version: VERSION, greeting }) => Ok(greeting),
        _ => Err(Error::new("sandbox.version", "another version of Prestage started this sandbox")
            .hint("stop it and start it again")),
    }
}

impl Runner {
    /// Takes over a connection on which a worker has given this greeting.
    pub fn new(stream: Box<dyn Duplex>, greeting: Greeting) -> Self {
        let ((reader, writer), (outbox, queued)) = (tokio::io::split(stream), mpsc::unbounded_channel());
        let routes = Routes::new(Mutex::new(Some(HashMap::new())));
        let (mut tasks, delivering) = (JoinSet::new(), routes.clone());
        tasks.spawn(send_all(writer, queued));
        tasks.spawn(async move {
            let ended = deliver(BufReader::new(reader), &delivering).await;
            close(&delivering);
            ended
        });
        let ours = greeting.calls.iter().map(|(call, _)| *call).filter(|call| *call < CLIENTS_CALL);
        let next_call = AtomicU64::new(ours.max().unwrap_or(CONSOLE) + 1);
        let orphans = Mutex::new(greeting.calls.iter().copied().collect());
        Self { greeting, outbox, routes, orphans, next_call, _tasks: tasks }
    }

    pub fn is_closed(&self) -> bool {
        self.routes.lock().is_none()
    }

    /// Ends every call, as the end of the connection would.
    pub fn close(&self) {
        close(&self.routes);
    }

    /// On a connection that has ended this does nothing.
    pub fn tell(&self, message: ToRunner) {
        let _ = self.outbox.send(Outgoing::Message(message));
    }

    fn route(&self, id: CallId, from: Place) -> Call {
        let route = Arc::new(Route::starting_at(from.written));
        match self.routes.lock().as_mut() {
            // A greeting can make two calls share an id, and the first would wait for ever.
            Some(routes) => routes.insert(id, route.clone()).into_iter().for_each(|earlier| earlier.end(None)),
            None => route.end(None),
        }
        Call { handle: Handle { id, route, outbox: self.outbox.clone() }, from, routes: self.routes.clone() }
    }

    pub fn start(&self, task: Task) -> Call {
        self.start_as(self.next_call.fetch_add(1, Ordering::Relaxed), task)
    }

    /// The id is a [`SHELL_CALL`] or a [`CLIENTS_CALL`].
    pub fn start_as(&self, id: CallId, task: Task) -> Call {
        let call = self.route(id, Place::default());
        self.tell(ToRunner::Start(id, Box::new(task)));
        call
    }

    /// The calls of earlier connections that nothing has resumed.
    pub fn orphans(&self) -> Vec<CallId> {
        self.orphans.lock().keys().copied().collect()
    }

    /// Goes on with one of them.
    pub fn resume(&self, id: CallId) -> Option<Call> {
        let from = self.orphans.lock().remove(&id)?;
        let call = self.route(id, from);
        self.tell(ToRunner::Resume(id));
        Some(call)
    }

    /// Gives one of them up, as if its terminal had closed.
    pub fn hang_up(&self, id: CallId) {
        if self.orphans.lock().remove(&id).is_some() {
            self.tell(ToRunner::Signal(id, rustix::process::Signal::HUP.as_raw()));
            self.tell(ToRunner::Forget(id));
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        close(&self.routes);
    }
}

fn close(routes: &Routes) {
    routes.lock().take().iter().flat_map(HashMap::values).for_each(|route| route.end(None));
}

async fn send_all(
    mut writer: impl AsyncWrite + Unpin,
    mut queued: mpsc::UnboundedReceiver<Outgoing>,
) -> io::Result<()> {
    while let Some(outgoing) = queued.recv().await {
        let (message, payload) = match outgoing {
            Outgoing::Message(message) => (message, Vec::new()),
            Outgoing::Input(id, route, offset, bytes) => {
                route.input_written(offset + bytes.len() as u64);
                (ToRunner::Input(id, offset), bytes)
            }
            Outgoing::Confirmation(id, route) => {
                let Some(place) = route.confirmation() else { continue };
                (ToRunner::Consumed(id, place), Vec::new())
            }
        };
        frames::write(&mut writer, &frame::encode(&message)?, &payload).await?;
    }
    Ok(())
}

async fn deliver(mut reader: impl AsyncRead + Unpin, routes: &Routes) -> io::Result<()> {
    let route = |call| routes.lock().as_ref().and_then(|routes| routes.get(&call).cloned());
    loop {
        let (message, bytes) = frames::read(&mut reader).await?;
        match frame::decode(&message)? {
            FromRunner::Output { call, stream, offset } => {
                route(call).map(|to| to.output(stream, offset, bytes)).transpose()?
            }
            FromRunner::InputTaken(call, offset) => route(call).map(|to| to.input_taken(offset)),
            FromRunner::Done(call, result) => route(call).map(|to| to.end(Some(Report::Done(result)))),
            FromRunner::Hello { .. } => return Err(io::ErrorKind::InvalidData.into()),
        };
    }
}

impl Handle {
    /// On a connection that has ended this does nothing; the call's reports end too, which tells its owner.
    fn send(&self, outgoing: Outgoing) {
        let _ = self.outbox.send(outgoing);
    }

    /// No bytes end the input.
    pub fn input(&self, offset: u64, bytes: Vec<u8>) {
        self.send(Outgoing::Input(self.id, self.route.clone(), offset, bytes));
    }

    pub fn resize(&self, size: prestage_wire::WindowSize) {
        self.send(Outgoing::Message(ToRunner::Resize(self.id, size)));
    }

    pub fn signal(&self, signal: i32) {
        self.send(Outgoing::Message(ToRunner::Signal(self.id, signal)));
    }

    pub fn cancel(&self) {
        self.send(Outgoing::Message(ToRunner::Cancel(self.id)));
    }

    pub fn consumed(&self, place: Place) {
        if self.route.confirm(place) {
            self.send(Outgoing::Confirmation(self.id, self.route.clone()));
        }
    }
}

impl Call {
    /// `None` when the connection has ended. The future may be dropped at any time.
    pub async fn next(&mut self) -> Option<Report> {
        self.handle.route.next().await
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let id = self.handle.id;
        if let Some(routes) = self.routes.lock().as_mut()
            && routes.get(&id).is_some_and(|route| Arc::ptr_eq(route, &self.handle.route))
        {
            routes.remove(&id);
        }
        if id != CONSOLE && id < SHELL_CALL {
            self.handle.send(Outgoing::Message(ToRunner::Forget(id)));
        }
    }
}
