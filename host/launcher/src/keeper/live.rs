//! A running sandbox as its keeper holds it: the runner's stream, found again whenever it breaks, and the network.

use std::sync::Arc;
use std::time::Duration;

use prestage_model::{Error, Result};
use prestage_sandbox::{Backend, SandboxId};
use prestage_wire::{Answer, Task};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::console::Console;
use crate::runner::{Call, Report, Runner};

/// How many times in a row a runner may end before its greeting.
const CONNECT_TRIES: usize = 5;

pub struct Live {
    pub console: Arc<Console>,
    pub network: prestage_network::Config,
    /// `None` once the sandbox is gone.
    runner: watch::Receiver<Option<Arc<Runner>>>,
    /// How much of the present runner's console has gone to `console`.
    forwarded: watch::Receiver<u64>,
    _tasks: JoinSet<()>,
}

pub fn ended() -> Error {
    Error::new("sandbox.ended", "the sandbox ended unexpectedly")
}

/// The runner of a sandbox, its console and its link; or `None` if the sandbox is not running.
pub async fn connect(
    backend: &dyn Backend,
    id: &SandboxId,
) -> Result<Option<(Runner, Call, Option<std::os::fd::OwnedFd>)>> {
    let mut tries = 1..CONNECT_TRIES;
    loop {
        let Some(connection) = backend.connect(id).await? else { return Ok(None) };
        match Runner::open(connection.runner).await {
            Ok((runner, console)) => return Ok(Some((runner, console, connection.link))),
            Err(error) if tries.next().is_none() => return Err(error),
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

/// The kernel's list of the sandbox's TCP connections. A keeper that died took their other ends with it.
async fn open_connections(runner: &Runner) -> String {
    let Ok(Answer::Bytes(tables)) = runner.ask(Task::Connections).await else { return String::new() };
    String::from_utf8_lossy(&tables).into_owned()
}

impl Live {
    /// `None` if the sandbox is not running. `on_end` is told when it ends or must be stopped.
    pub async fn attach(
        backend: Arc<dyn Backend>,
        id: SandboxId,
        console: Console,
        takes_over: bool,
        on_end: Arc<Notify>,
    ) -> Result<Option<Self>> {
        let Some((runner, mut output, link)) = connect(&*backend, &id).await? else { return Ok(None) };
        let (console, network) = (Arc::new(console), prestage_network::Config::from_host());
        let orphans = if takes_over { open_connections(&runner).await } else { String::new() };
        let (set_runner, runner) = watch::channel(Some(Arc::new(runner)));
        let (set_forwarded, forwarded) = watch::channel(0);
        let mut tasks = JoinSet::new();
        if let Some(link) = link {
            let network = network.clone().resetting(&orphans);
            tasks.spawn(async move {
                if let Err(error) = prestage_network::serve(link, network).await {
                    tracing::debug!(%error, "the sandbox's link has ended");
                }
            });
        }
        let (reader, stop, on_stop) = (console.clone(), console.stop.clone(), on_end.clone());
        tasks.spawn(async move {
            stop.wait().await;
            on_stop.notify_one();
        });
        tasks.spawn(async move {
            loop {
                while let Some(Report::Output { offset, bytes, .. }) = output.next().await {
                    let end = offset + bytes.len() as u64;
                    reader.push(bytes, offset, output.handle.clone());
                    set_forwarded.send_replace(end);
                }
                set_forwarded.send_replace(u64::MAX);
                // Init starts another runner when one dies.
                let Ok(Some((runner, console, _))) = connect(&*backend, &id).await else { break };
                output = console;
                set_forwarded.send_replace(0);
                set_runner.send_replace(Some(Arc::new(runner)));
            }
            set_runner.send_replace(None);
            on_end.notify_one();
        });
        Ok(Some(Self { console, network, runner, forwarded, _tasks: tasks }))
    }

    pub async fn runner(&self) -> Result<Arc<Runner>> {
        let mut runner = self.runner.clone();
        let found = runner.wait_for(|runner| runner.as_ref().is_none_or(|runner| !runner.is_closed())).await;
        found.ok().and_then(|runner| runner.clone()).ok_or_else(ended)
    }

    pub fn has_ended(&self) -> bool {
        self.runner.borrow().is_none()
    }

    /// Waits until the console of `runner` has been read up to `offset`, or never will be.
    pub async fn read_up_to(&self, runner: &Runner, offset: u64) {
        let _ = self.forwarded.clone().wait_for(|forwarded| *forwarded >= offset || runner.is_closed()).await;
    }
}
