//! A running sandbox as its keeper holds it: the runner's stream, found again whenever it breaks, and the network.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use prestage_model::{Error, EventKind, Result};
use prestage_sandbox::{Backend, SandboxId};
use prestage_wire::{Answer, CONSOLE, Greeting, Presence, Replaced, SILENCE, Task, ToRunner, frame};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::brokering::Brokering;
use super::console::Console;
use super::journal::Journal;
use super::warden::Warden;
use crate::calls::Intervals;
use crate::frames;
use crate::runner::{self, CLIENTS_CALL, Report, Runner, SHELL_CALL};

/// How many times in a row a worker may end before its greeting.
const CONNECT_TRIES: usize = 50;

/// How long the client of a keeper that died has to come back for its command.
const REATTACH: Duration = Duration::from_secs(10);

/// A sandbox that breaks its stream again and again must not keep the host busy, or fill the timeline.
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);
const MAX_REPLACEMENTS_RECORDED: usize = 1000;

pub struct Live {
    pub console: Arc<Console>,
    pub network: prestage_network::Config,
    pub warden: Warden,
    pub brokering: Brokering,
    /// Whether the sandbox's traffic passes this keeper.
    pub has_link: bool,
    /// The stamp of the project's variables that the sandbox has been given.
    pub variables_given: tokio::sync::Mutex<Option<i64>>,
    reach: watch::Receiver<Reach>,
    /// How much of the present runner's console has gone to `console`.
    forwarded: watch::Receiver<u64>,
    _tasks: JoinSet<()>,
}

/// What answers in a sandbox.
#[derive(Clone)]
pub enum Reach {
    Runner(Arc<Runner>),
    /// Only init, and no runner may be started before this time.
    Init(Arc<Greeting>, Instant),
    /// Nothing: the sandbox is gone.
    Nothing,
}

/// Finds a sandbox's runner again, and has one started where there is none.
pub struct Supervisor {
    pub backend: Arc<dyn Backend>,
    pub id: SandboxId,
    pub intervals: Intervals,
    pub journal: Arc<Journal>,
}

pub fn ended() -> Error {
    Error::new("sandbox.ended", "the sandbox ended unexpectedly")
}

impl Reach {
    pub fn runner(self) -> Result<Arc<Runner>> {
        match self {
            Self::Runner(runner) => Ok(runner),
            Self::Init(_, until) => {
                let wait = until.saturating_duration_since(Instant::now()).as_secs() + 1;
                let message = format!("the sandbox's runner has died again, and the next starts in {wait} s");
                Err(Error::new("sandbox.no-runner", message)
                    .hint("try again then; `prestage stop` and `prestage start` are quicker, but end its services"))
            }
            Self::Nothing => Err(ended()),
        }
    }
}

impl Supervisor {
    /// What answers in the sandbox, and its link.
    pub async fn connect(&self) -> Result<(Reach, Option<OwnedFd>)> {
        let mut failure = runner::lost();
        for _ in 0..CONNECT_TRIES {
            let Some(mut connection) = self.backend.connect(&self.id).await? else { return Ok((Reach::Nothing, None)) };
            let greeting = match runner::greeting(&mut connection.runner).await {
                Ok(greeting) => greeting,
                Err(error) => {
                    failure = error;
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    continue;
                }
            };
            let Presence::Absent { since_revival } = greeting.presence else {
                let runner = Runner::new(connection.runner, greeting);
                if self.intervals.silence != SILENCE {
                    runner.tell(ToRunner::Watch(self.intervals.silence));
                }
                return Ok((Reach::Runner(Arc::new(runner)), connection.link));
            };
            if let Some(wait) = self.intervals.wait_to_revive(since_revival) {
                self.journal.record(EventKind::RunnerMissing { next_start_ms: wait.as_millis() as u64 });
                return Ok((Reach::Init(Arc::new(greeting), Instant::now() + wait), connection.link));
            }
            let revive = frame::encode(&ToRunner::Revive).map_err(|_| runner::lost())?;
            if frames::write(&mut connection.runner, &revive, &[]).await.is_ok() {
                self.journal.record(EventKind::RunnerStarted);
                // Init hangs up once it has read that.
                let _ = frames::read(&mut connection.runner).await;
            }
        }
        Err(failure)
    }

    async fn supervise(self, reach: watch::Sender<Reach>, console: &Console, forwarded: watch::Sender<u64>) {
        let mut replacements = 0..MAX_REPLACEMENTS_RECORDED;
        loop {
            let (now, began) = (reach.borrow().clone(), Instant::now());
            match now {
                Reach::Nothing => return,
                Reach::Init(_, until) => tokio::time::sleep_until(until.into()).await,
                Reach::Runner(runner) => {
                    if let Presence::Serving { replaced: Some(why) } = runner.greeting.presence
                        && replacements.next().is_some()
                    {
                        self.journal.record(EventKind::WorkerReplaced { silent: why == Replaced::Silent });
                    }
                    tokio::select! {
                        () = forward_console(&runner, console, &forwarded) => {}
                        () = hang_up_on_orphans(&runner) => {}
                    }
                    runner.close();
                    forwarded.send_replace(u64::MAX);
                    tokio::time::sleep(RECONNECT_PAUSE.saturating_sub(began.elapsed())).await;
                }
            }
            // Connecting would close the stream of a keeper that has replaced us.
            while self.journal.store.check_claim().await.is_err() {
                if self.journal.store.has_lost_claim() {
                    reach.send_replace(Reach::Nothing);
                    return;
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            let next = self.connect().await.map_or(Reach::Nothing, |(next, _)| next);
            forwarded.send_replace(0);
            reach.send_replace(next);
        }
    }
}

async fn forward_console(runner: &Runner, console: &Console, forwarded: &watch::Sender<u64>) {
    let Some(mut output) = runner.resume(CONSOLE) else { return };
    while let Some(Report::Output { offset, bytes, .. }) = output.next().await {
        let end = offset + bytes.len() as u64;
        console.push(bytes, offset, output.handle.clone()).await;
        forwarded.send_replace(end);
    }
}

/// Gives up the commands whose callers went with the keeper before us. It never returns.
async fn hang_up_on_orphans(runner: &Runner) {
    let orphans = runner.orphans().into_iter().filter(|call| (CONSOLE + 1..SHELL_CALL).contains(call));
    let (clients, keepers): (Vec<_>, Vec<_>) = orphans.partition(|call| *call >= CLIENTS_CALL);
    keepers.into_iter().for_each(|call| runner.hang_up(call));
    if !clients.is_empty() {
        tokio::time::sleep(REATTACH).await;
        clients.into_iter().for_each(|call| runner.hang_up(call));
    }
    std::future::pending().await
}

/// The kernel's list of the sandbox's TCP connections. A keeper that died took their other ends with it.
async fn open_connections(runner: &Runner) -> String {
    let Ok(Answer::Bytes(tables)) = runner.ask(Task::Connections).await else { return String::new() };
    String::from_utf8_lossy(&tables).into_owned()
}

impl Live {
    /// `None` if the sandbox is not running. `on_end` is told when it ends or must be stopped.
    pub async fn attach(
        supervisor: Supervisor,
        console: Arc<Console>,
        warden: Warden,
        brokering: Brokering,
        takes_over: bool,
        on_end: Arc<Notify>,
    ) -> Result<Option<Self>> {
        let (reach, link) = supervisor.connect().await?;
        let orphans = match &reach {
            Reach::Nothing => return Ok(None),
            Reach::Runner(runner) if takes_over => open_connections(runner).await,
            _ => String::new(),
        };
        let (network, has_link) = (warden.network.clone(), link.is_some());
        warden.check_link(has_link)?;
        let (set_reach, reach) = watch::channel(reach);
        let (set_forwarded, forwarded) = watch::channel(0);
        let mut tasks = JoinSet::new();
        if let Some(link) = link {
            let network = network.clone().resetting(&orphans).brokered_by(brokering.broker.clone());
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
            supervisor.supervise(set_reach, &reader, set_forwarded).await;
            on_end.notify_one();
        });
        Ok(Some(Self {
            console,
            network,
            warden,
            brokering,
            has_link,
            variables_given: Default::default(),
            reach,
            forwarded,
            _tasks: tasks,
        }))
    }

    /// What answers in the sandbox, once that is known. A connection that has ended is never given.
    pub async fn reach(&self) -> Reach {
        let is_known = |reach: &Reach| match reach {
            Reach::Runner(runner) => !runner.is_closed(),
            Reach::Init(_, until) => Instant::now() < *until,
            Reach::Nothing => true,
        };
        self.reach.clone().wait_for(is_known).await.map_or(Reach::Nothing, |reach| reach.clone())
    }

    /// A caller that would have to wait for a runner to be started is told so at once.
    pub async fn runner(&self) -> Result<Arc<Runner>> {
        self.reach().await.runner()
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.reach.borrow(), Reach::Nothing)
    }

    /// Waits until the console of `runner` has been read up to `offset`, or never will be.
    pub async fn read_up_to(&self, runner: &Runner, offset: u64) {
        let _ = self.forwarded.clone().wait_for(|forwarded| *forwarded >= offset || runner.is_closed()).await;
    }
}
