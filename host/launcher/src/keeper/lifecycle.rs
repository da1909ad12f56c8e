//! Stopping, starting and removing a sandbox without ever losing work, and picking up after a keeper that died.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prestage_model::{Error, EventKind, Result, Script, Status, Work};
use prestage_sandbox::SandboxId;
use prestage_wire::Task;
use tokio::sync::MutexGuard;
use tokio_util::sync::CancellationToken;

use super::bring_up::guarded;
use super::live::Live;
use super::protocol::Supplied;
use super::record::{EDITS, Sandbox};
use super::second_try::Unfinished;
use super::setup::Run;
use super::{Keeper, State, not_ready};

/// How long services get to shut down.
const GRACE: Duration = Duration::from_secs(5);

/// An agent with sudo can freeze the runner; that must not keep its sandbox from stopping.
const RUNNER_PATIENCE: Duration = Duration::from_secs(15);
const SEARCH_PATIENCE: Duration = Duration::from_secs(120);

/// A look into the sandbox, which was started for it if it was stopped. Give it back with [`Keeper::leave`].
pub struct Visit<'a> {
    pub live: Arc<Live>,
    pub sandbox: Sandbox,
    pub was_stopped: bool,
    _turn: MutexGuard<'a, ()>,
}

impl Keeper {
    /// Makes the record true again, whatever state the keeper before us left it in.
    pub(super) async fn adopt(&self) -> Result<()> {
        crate::launch::leftovers::remove_drafts(&self.dir);
        match self.settle_record().await {
            // Removing a launch is how room is made. The next keeper settles the record again.
            Err(error) if error.code == prestage_store::FULL => Ok(()),
            settled => settled,
        }
    }

    async fn settle_record(&self) -> Result<()> {
        let (status, sandbox) = self.state(|state| (state.launch.status, state.record.sandbox.clone()));
        let Some(sandbox) = sandbox else {
            if status != Status::Starting {
                return self.destroy_all_but(None).await;
            }
            if self.state(|state| state.record.unfinished.as_ref().is_some_and(Unfinished::has_tries_left)) {
                self.state(|state| state.is_cut_off = true);
                return Ok(());
            }
            return self
                .fail(
                    Error::new("launch.interrupted", "the launch was cut off before it was ready").hint("launch again"),
                )
                .await;
        };
        self.destroy_all_but(Some(&sandbox.id)).await?;
        let backend = self.launcher.backend()?;
        if status == Status::Ready {
            // One whose runner we cannot talk to is stopped, and works again when it is started.
            if let Ok(Some(live)) = self.attach(&sandbox.id, true).await {
                self.state(|state| state.live = Some(live));
                return Ok(());
            }
        }
        let reason = match status {
            Status::Stopped if !backend.is_running(&sandbox.id).await? => return Ok(()),
            Status::Stopped => return backend.stop(&sandbox.id).await,
            Status::Starting => "its restart was cut off",
            _ => "the sandbox was no longer running",
        };
        self.kill(&sandbox).await?;
        self.adopt_calls().await?;
        self.record_stop(reason).await
    }

    /// Stops a sandbox that has ended by itself, or whose services' output a policy objects to.
    pub(super) async fn notice_end(&self) -> Result<()> {
        let _turn = self.lifecycle.lock().await;
        let Ok(live) = self.live() else { return Ok(()) };
        let reason = match live.console.stop.get() {
            Some(error) => error.message.clone(),
            None if live.has_ended() => self.why_ended().await.unwrap_or_else(super::live::ended).message,
            None => return Ok(()),
        };
        self.halt(&self.sandbox()?, &reason).await
    }

    pub(super) async fn end_processes(&self, live: &Live) -> Result<()> {
        let ended =
            tokio::time::timeout(RUNNER_PATIENCE, async { live.runner().await?.ask(Task::EndProcesses(GRACE)).await });
        ended.await.unwrap_or_else(|_| Err(crate::runner::frozen())).map(drop)
    }

    /// Closes the sandbox to the agent and ends what runs in it, so that what is then found stays true.
    pub(super) async fn wind_down(&self, live: &Live, sandbox: &Sandbox) -> Work {
        self.state(|state| state.live = None);
        let look = async {
            self.end_processes(live).await?;
            self.save_agent(live).await?;
            self.look_for_work(live, sandbox).await
        };
        let found = tokio::time::timeout(SEARCH_PATIENCE, look).await.ok().and_then(Result::ok);
        let (work, seen) = found.unwrap_or((Work::Unknown, None));
        live.console.close().await;
        self.state(|State { launch, record, .. }| (launch.work, record.seen) = (work, seen));
        work
    }

    /// Kills the sandbox, syncs its files and records that it is stopped.
    pub(super) async fn halt(&self, sandbox: &Sandbox, reason: &str) -> Result<()> {
        self.kill(sandbox).await?;
        self.record_stop(reason).await
    }

    async fn kill(&self, sandbox: &Sandbox) -> Result<()> {
        if let Some(live) = self.state(|state| state.live.take()) {
            live.console.close().await;
        }
        self.journal.store.check_claim().await?;
        self.launcher.backend()?.stop(&sandbox.id).await
    }

    async fn record_stop(&self, reason: &str) -> Result<()> {
        self.calls.answered_soon().await;
        self.settle(Status::Stopped, EventKind::Stopped { reason: reason.into() }).await?;
        self.journal.store.flush().await
    }

    async fn record_removal(&self) -> Result<()> {
        self.calls.answered_soon().await;
        self.retire(Status::Removed, EventKind::Removed).await
    }

    /// Records the launch's end. Its sandboxes are then strays, for [`Keeper::destroy_all_but`].
    pub(super) async fn retire(&self, status: Status, event: EventKind) -> Result<()> {
        self.state(|State { launch, record, live, .. }| {
            record.retire();
            (*live, launch.work) = (None, Work::None);
        });
        match self.settle(status, event).await {
            Err(error) if error.code == prestage_store::FULL => self.destroy_all_but(None).await.and(self.save().await),
            settled => settled,
        }
    }

    /// With nothing to keep, the launch's secrets and stored edits go too.
    pub(super) async fn destroy_all_but(&self, kept: Option<&SandboxId>) -> Result<()> {
        let backend = self.launcher.backend()?;
        for stray in backend.list_of(&self.journal.id).await?.iter().filter(|id| Some(*id) != kept) {
            self.journal.store.check_claim().await?;
            backend.destroy(stray).await?;
        }
        if kept.is_some() {
            return Ok(());
        }
        let _ = std::fs::remove_file(self.dir.join(super::warden::NAMES));
        if std::fs::remove_dir_all(self.dir.join(EDITS)).is_ok() && self.launcher.shares_store() {
            self.journal.store.remove_files(self.journal.id.as_str(), EDITS).await?;
        }
        self.journal.store.drop_launch_secrets(&self.journal.id).await
    }

    /// When the agent has ended: stops a sandbox that has work, and retires any other.
    pub(super) async fn finish(&self, live: &Arc<Live>) -> Result<()> {
        let _turn = self.lifecycle.lock().await;
        if !self.live().is_ok_and(|current| Arc::ptr_eq(&current, live)) {
            return Ok(());
        }
        let sandbox = self.sandbox()?;
        match self.wind_down(live, &sandbox).await.is_safe_to_remove() {
            true => self.record_removal().await,
            false => self.halt(&sandbox, "its agent ended").await,
        }
    }

    pub(super) async fn stop(&self) -> Result<()> {
        self.state(|state| state.starting.cancel());
        let _turn = self.lifecycle.lock().await;
        let Ok(live) = self.live() else { return Ok(()) };
        let sandbox = self.sandbox()?;
        self.wind_down(&live, &sandbox).await;
        self.halt(&sandbox, "it was asked to stop").await
    }

    pub(super) async fn start(&self, cancel: &CancellationToken) -> Result<()> {
        let _turn = self.lifecycle.lock().await;
        if self.live().is_ok() {
            return Ok(());
        }
        let (began, mut sandbox) = (Instant::now(), self.sandbox()?);
        let live = Box::pin(self.boot(&sandbox.id, &sandbox.spec)).await?;
        // No process that had a secret is left.
        sandbox.hand_over.confined = false;
        let (before, setup) = (
            std::mem::take(&mut sandbox.hand_over.services),
            self.state(|state| state.record.recipe.plan.setup.clone()),
        );
        let mut up = Vec::new();
        if let Some(setup) = setup.as_ref().filter(|setup| setup.start.is_some()) {
            self.state(|state| {
                (state.starting, state.launch.work, state.record.seen) = (cancel.clone(), Work::Unknown, None)
            });
            self.save().await?;
            // The agent may have changed whatever the script runs, so it gets no secrets.
            let run = Run { script: Script::Start, setup, secrets: &Supplied::default(), for_snapshot: false };
            if let Err(error) = guarded(&live, cancel, self.run_script(&live, run, &mut sandbox.hand_over)).await {
                self.halt(&sandbox, &error.message).await?;
                let id = &self.journal.id;
                return Err(error.hint(format!(
                    "it has no secrets when a sandbox is resumed; `prestage restart {id}` runs it with them"
                )));
            }
            up = std::mem::take(&mut sandbox.hand_over.services);
        }
        let services_down: Vec<_> = before.into_iter().filter(|service| !up.contains(service)).collect();
        sandbox.hand_over.services = [up, services_down.clone()].concat();
        self.journal.record(EventKind::Resumed { services_down });
        self.open_to_agent(live, sandbox, began).await?;
        // After a power cut the record must not say that this sandbox holds no work.
        self.journal.store.flush().await
    }

    pub(super) async fn remove(&self, force: bool) -> Result<()> {
        self.state(|state| state.starting.cancel());
        self.save_agent_before_removal().await.or_else(|error| if force { Ok(()) } else { Err(error) })?;
        if !force && self.state(|state| state.record.sandbox.is_some() && !state.launch.work.is_safe_to_remove()) {
            let visit = self.visit().await?;
            let (live, sandbox) = (&visit.live, &visit.sandbox);
            // A first look spares a running sandbox the stop, if it is to be kept anyway.
            let mut work = self.look_for_work(live, sandbox).await.map_or(Work::Unknown, |(work, _)| work);
            if work.is_safe_to_remove() && !visit.was_stopped {
                work = self.wind_down(live, sandbox).await;
                if !work.is_safe_to_remove() {
                    self.halt(sandbox, "work appeared while it was being removed").await?;
                }
            }
            if !work.is_safe_to_remove() {
                return self.leave(visit).await.and(Err(self.holds_work(work)));
            }
            self.record_removal().await?;
        }
        let _turn = self.lifecycle.lock().await;
        if let Ok(live) = self.live() {
            if !force {
                return Err(self.holds_work(Work::Unknown));
            }
            match self.calls.owes_answers() {
                // A sandbox that cannot be stopped is removed all the same.
                true => drop(self.kill(&self.sandbox()?).await),
                false => live.console.close().await,
            }
        }
        if self.launch().status != Status::Removed {
            self.record_removal().await?;
        }
        self.destroy_all_but(None).await
    }

    fn holds_work(&self, work: Work) -> Error {
        let id = &self.journal.id;
        let holds = if work == Work::Unpulled { "holds" } else { "may hold" };
        let keep = self
            .source()
            .err()
            .and_then(|error| error.hint)
            .unwrap_or_else(|| format!("keep it with `prestage pull {id}`"));
        Error::new("work.unpulled", format!("launch {id} {holds} work that has not been pulled"))
            .hint(format!("{keep}, or throw it away with `prestage rm --force {id}`"))
    }

    pub(super) async fn visit(&self) -> Result<Visit<'_>> {
        let launch = self.launch();
        if launch.status == Status::Starting && self.state(|state| !state.starting.is_cancelled()) {
            return Err(not_ready(&launch));
        }
        let (_turn, sandbox) = (self.lifecycle.lock().await, self.sandbox()?);
        match self.live() {
            Ok(live) => Ok(Visit { live, sandbox, was_stopped: false, _turn }),
            Err(_) => Ok(Visit {
                live: Box::pin(self.boot(&sandbox.id, &sandbox.spec)).await?,
                sandbox,
                was_stopped: true,
                _turn,
            }),
        }
    }

    pub(super) async fn leave(&self, Visit { live, sandbox, was_stopped, _turn }: Visit<'_>) -> Result<()> {
        drop(live);
        if was_stopped { self.launcher.backend()?.stop(&sandbox.id).await } else { Ok(()) }
    }
}
