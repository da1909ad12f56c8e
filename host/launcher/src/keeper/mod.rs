//! The keeper: the one task that looks after a launch, and the only writer of its record.
//!
//! It owns the stream to the runner, the masker, the plugins, the network and the timeline. It runs while the sandbox
//! does or a client is connected. If it dies the sandbox lives on, and the next client starts another.

mod activity;
mod add_mask;
mod boot;
mod bring_up;
mod brokering;
mod calls;
mod checkouts;
mod console;
mod content;
mod environment;
mod exec;
mod hand_over;
mod journal;
mod lifecycle;
mod live;
pub(crate) mod log;
pub(crate) mod protocol;
mod reader;
pub(crate) mod record;
mod requests;
mod resident;
mod restart;
mod screen;
mod second_try;
mod serve;
mod setup;
mod sweep;
mod variables;
mod warden;
mod warm;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use prestage_model::{Error, EventKind, Launch, Result, Status};
use tokio_util::sync::CancellationToken;

use crate::Launcher;
pub(crate) use checkouts::cached_layers;
use journal::Journal;
use live::Live;
use record::{Record, Sandbox};
pub(crate) use serve::{SOCKET, serve};

struct Keeper {
    launcher: Launcher,
    /// The launch's own folder.
    dir: PathBuf,
    journal: Arc<Journal>,
    state: Mutex<State>,
    calls: Arc<calls::Calls>,
    variables: variables::Variables,
    /// Held by whatever starts, stops or looks into the sandbox, so that these happen one at a time.
    lifecycle: tokio::sync::Mutex<()>,
    /// Held from before the launch is said to be ready until its sandbox takes commands. Requests wait for it.
    opening: tokio::sync::Mutex<()>,
    /// Tells the accept loop that it may have nothing left to keep.
    changed: Arc<tokio::sync::Notify>,
}

struct State {
    launch: Launch,
    record: Record,
    /// The running sandbox, once it is open to the agent.
    live: Option<Arc<Live>>,
    /// Ends the setup that is under way.
    starting: CancellationToken,
    /// How many agents that end the sandbox when they end are running.
    agents: usize,
    /// Whether this keeper has made a layer, which may have left an older one unused.
    made_layer: bool,
    /// Whether the keeper before us died during a setup that is yet to begin again.
    is_cut_off: bool,
}

impl Keeper {
    fn state<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        act(&mut self.state.lock())
    }

    fn launch(&self) -> Launch {
        self.state(|state| state.launch.clone())
    }

    fn placement(&self) -> prestage_sandbox::Placement {
        self.state(|state| state.record.placement.clone())
    }

    /// What the backend knows of the end of any of the launch's sandboxes.
    async fn why_ended(&self) -> Option<Error> {
        let backend = self.launcher.backend().ok()?;
        let ours = backend.list_of(&self.journal.id).await.ok()?.into_iter();
        backend.why_ended(&ours.max_by_key(|id| id.number)?).await
    }

    /// Stores the launch and its record, with the events so far.
    async fn save(&self) -> Result<()> {
        self.journal.save(None, || self.stored_state()).await
    }

    /// Moves to a status, with the event that says so.
    async fn settle(&self, status: Status, event: EventKind) -> Result<()> {
        self.state(|state| state.launch.status = status);
        self.journal.save(Some(event), || self.stored_state()).await
    }

    fn stored_state(&self) -> (Launch, Record, Option<Record>) {
        self.state(|state| (state.launch.clone(), state.record.clone(), state.record.spare()))
    }

    fn warn(&self, message: String) {
        self.state(|state| state.launch.warnings.push(message.clone()));
        self.journal.record(EventKind::Warning { message });
    }

    fn supervisor(&self, id: &prestage_sandbox::SandboxId) -> Result<live::Supervisor> {
        let (backend, intervals) = (self.launcher.backend()?, self.launcher.intervals()?);
        Ok(live::Supervisor { backend, id: id.clone(), intervals, journal: self.journal.clone() })
    }

    /// The sandbox that was handed over, running or not.
    fn sandbox(&self) -> Result<Sandbox> {
        self.state(|state| state.record.sandbox.clone().ok_or_else(|| not_ready(&state.launch)))
    }

    fn live(&self) -> Result<Arc<Live>> {
        self.state(|state| state.live.clone().ok_or_else(|| not_ready(&state.launch)))
    }
}

fn not_ready(launch: &Launch) -> Error {
    let id = &launch.id;
    let (code, what, hint) = match launch.status {
        Status::Starting => {
            ("launch.starting", "is still being set up", format!("`prestage logs {id} --follow` shows how far it is"))
        }
        Status::Ready | Status::Stopped => {
            ("launch.stopped", "is stopped", format!("`prestage start {id}` brings it back"))
        }
        Status::Failed => {
            ("launch.failed", "failed, and has no sandbox", format!("`prestage timeline {id}` shows why"))
        }
        Status::Removed => ("launch.removed", "has been removed", "`prestage launch` makes a new one".into()),
    };
    Error::new(code, format!("launch {id} {what}")).hint(hint)
}
