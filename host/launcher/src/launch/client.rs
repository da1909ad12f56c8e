//! Reaches a launch's keeper, and starts one where there is none.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream as StdStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use prestage_model::{Context, Error, Launch, LaunchId, Result, Scope, Status};
use prestage_sandbox::short_path;
use prestage_store::LaunchFilter;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;

use super::{Update, unknown_launch};
use crate::Launcher;
use crate::keeper::protocol::{self, Receiver, Reply, Request, Sender, VERSION};
use crate::keeper::record::Record;
use crate::keeper::{self, SOCKET};

pub(super) const LAUNCHES: &str = "launches";

/// How long a keeper may take to greet a client, or to make way for the next.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(5);
const ASKED_AT_ONCE: usize = 128;

/// How many keepers in a row may die on a command before its caller gives up.
pub(crate) const RECONNECTS: usize = 20;

/// Where keepers run.
#[derive(Debug, Clone, Default)]
pub enum Keepers {
    /// As tasks of this process. If it ends, its sandboxes live on without a network until something asks for them.
    #[default]
    InProcess,
    /// Each in a process that outlives this one: this command line with the launch's id added, which must call
    /// [`Launcher::keep`] with that id and its standard input.
    Detached(Vec<std::ffi::OsString>),
}

/// A connection to a keeper, good for one request.
pub(crate) struct Client {
    pub from: Receiver,
    pub to: Sender,
}

impl Launcher {
    /// Acts as a detached keeper until the launch needs none. `first` is the socket to its first client.
    pub async fn keep(&self, id: LaunchId, first: OwnedFd) -> Result<()> {
        self.caller().require_operator("keep a launch")?;
        keeper::serve(self.clone(), id, into_async(first.into()).or_fail("keeper", "use the first client's socket")?)
            .await
    }

    pub(crate) fn launch_dir(&self, id: &LaunchId) -> Result<PathBuf> {
        self.home().dir(format!("{LAUNCHES}/{id}"))
    }

    /// Where that folder is, if it is anywhere.
    pub(crate) fn launch_path(&self, id: &LaunchId) -> PathBuf {
        self.home().path().join(LAUNCHES).join(id.as_str())
    }

    /// A connection to the launch's keeper, if it has one.
    pub(crate) async fn dial(&self, id: &LaunchId) -> Option<UnixStream> {
        let dir = File::open(self.launch_path(id)).ok()?;
        UnixStream::connect(short_path(&dir, SOCKET)).await.ok()
    }

    /// Has a keeper on this machine store what has happened so far. One that is frozen holds no reader up for long.
    pub(super) async fn flush_keeper(&self, id: &LaunchId) {
        let Some((mut from, mut to)) = self.dial(id).await.map(protocol::split) else { return };
        let flushed = async {
            let _ = to.send(&Request::Flush, &[]).await;
            while from.receive::<Reply>().await.is_ok() {}
        };
        let _ = tokio::time::timeout(Duration::from_secs(5), flushed).await;
    }

    /// Starts a keeper, and returns the socket of its first client.
    pub(super) fn start_keeper(&self, id: &LaunchId) -> Result<UnixStream> {
        let start = || {
            let (ours, theirs) = StdStream::pair()?;
            match self.keepers() {
                Keepers::InProcess => drop(tokio::spawn(keeper::serve(self.clone(), id.clone(), into_async(theirs)?))),
                Keepers::Detached(words) => {
                    let (program, args) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
                    let mut keeper = tokio::process::Command::new(program);
                    keeper.envs(self.settings().own());
                    keeper.args(args).arg(id.as_str()).env("PRESTAGE_HOME", self.home().path()).current_dir("/");
                    keeper.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
                }
            }
            into_async(ours)
        };
        start().or_fail("keeper", "start the launch's keeper")
    }

    /// `started` is a socket from [`Launcher::start_keeper`] to try first.
    pub(crate) async fn client(&self, id: &LaunchId, mut started: Option<UnixStream>) -> Result<Client> {
        if let Some(server) = self.server() {
            return Box::pin(server.keeper(id)).await;
        }
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let stream = match started.take() {
                Some(stream) => stream,
                None => match self.dial(id).await {
                    Some(stream) => stream,
                    None => match Box::pin(self.dial_elsewhere(id)).await? {
                        Some(stream) => stream,
                        // A state folder that cannot be written is better reported from here.
                        None => self.launch_dir(id).and_then(|_| self.start_keeper(id))?,
                    },
                },
            };
            let (mut from, to) = protocol::split(stream);
            match tokio::time::timeout(PATIENCE, from.receive()).await {
                Ok(Ok((Reply::Hello(VERSION), _))) => return Ok(Client { from, to }),
                Ok(Ok((Reply::Done(Err(error)), _))) => return Err(error),
                Ok(Ok(_)) => {
                    return Err(Error::new(
                        "keeper.version",
                        format!("another version of Prestage is keeping launch {id}"),
                    )
                    .hint(
                        "stop the launch with that version, or end its `prestage keeper` process; the sandbox lives on",
                    ));
                }
                // It was on its way out, or lost the race for the launch to another.
                _ => tokio::time::sleep(RETRY).await,
            }
        }
        Err(Error::new("keeper.silent", format!("the keeper of launch {id} does not answer"))
            .hint(format!("end the process `prestage keeper {id}`; the sandbox lives on, and gets a new keeper")))
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, id: &LaunchId, request: Request) -> Result<T> {
        self.client(id, None).await?.ask(self, request).await
    }

    /// Asks the keeper of each launch in `scope` that is ready, newest first. One that fails or is late has no answer.
    pub(crate) async fn ask_all<T: DeserializeOwned>(
        &self,
        scope: &Scope,
        request: fn() -> Request,
        patience: Duration,
    ) -> Result<Vec<(LaunchId, Option<T>)>> {
        let filter = LaunchFilter { statuses: vec![Status::Ready], scope: Some(scope.clone()), ..Default::default() };
        let launches = self.store().await?.launches(filter).await?;
        let ask = |Launch { id, .. }| async move {
            let answer = tokio::time::timeout(patience, self.ask(&id, request())).await;
            (id, answer.ok().and_then(Result::ok))
        };
        Ok(stream::iter(launches).map(ask).buffered(ASKED_AT_ONCE).collect().await)
    }

    /// What a launch's keeper has stored.
    pub(crate) async fn record_of(&self, id: &LaunchId) -> Result<Record> {
        self.store().await?.launch_detail(id).await?.ok_or_else(|| unknown_launch(id.as_str()))
    }
}

impl Client {
    pub async fn ask<T: DeserializeOwned>(mut self, launcher: &Launcher, request: Request) -> Result<T> {
        self.to.send(&request, &[]).await.map_err(|_| keeper_lost())?;
        loop {
            match self.from.receive().await.map_err(|_| keeper_lost())? {
                (Reply::Event(event), _) => launcher.watcher().show(Update::Event(&event)),
                (Reply::Lines, lines) => launcher.watcher().show(Update::Lines(&lines)),
                (Reply::Partial, line) => launcher.watcher().show(Update::Partial(&line)),
                (Reply::File(path), piece) => launcher.receive_file(&path, &piece).await?,
                (Reply::Done(answer), _) => {
                    if matches!(request, Request::Begin { .. }) {
                        // Without this word, the keeper takes it that nobody knows of the launch.
                        let _ = self.to.send(&(), &[]).await;
                    }
                    return decode(answer);
                }
                _ => {}
            }
        }
    }
}

pub(crate) fn decode<T: DeserializeOwned>(answer: Result<serde_json::Value>) -> Result<T> {
    serde_json::from_value(answer?).or_fail("internal", "read the keeper's answer")
}

pub(crate) fn keeper_lost() -> Error {
    Error::new("keeper.lost", "the launch's keeper ended before it answered")
        .hint("`prestage ls` shows where the launch stands")
}

fn into_async(stream: StdStream) -> io::Result<UnixStream> {
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}
