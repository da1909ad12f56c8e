//! Looks after a preset's sign-in and history: in after the sweep, and out before a sandbox goes.

use std::time::Duration;

use prestage_model::{Error, Result};

use super::Keeper;
use super::live::Live;
use super::record::Sandbox;
use crate::agents::Preset;
use crate::agents::memory::{Known, Memory, bin_dir};

/// How soon other launches can have a sign-in that was made in this one.
pub const SAVE_EVERY: Duration = Duration::from_secs(5);

/// What to do with the agent's folder.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Restore,
    InterimSave,
    FullSave,
}

impl Keeper {
    pub(super) fn preset(&self) -> Option<Preset> {
        self.state(|state| state.record.resident.as_ref()?.agent.preset())
    }

    /// The caller holds the turn.
    async fn sync_memory(&self, live: &Live, step: Step) -> Result<()> {
        let Some(preset) = self.preset() else { return Ok(()) };
        let known = self.state(|state| state.record.resident.as_ref().map(|it| it.known.clone())).unwrap_or_default();
        let (runner, scope, mut now) = (live.runner().await?, self.launch().scope, known.clone());
        let is_tokens = self.state(|state| state.record.resident.as_ref().is_some_and(|it| it.is_tokens));
        let memory = Memory { store: &self.journal.store, runner: &runner, scope: &scope, preset, is_tokens };
        let result = match step {
            Step::Restore => async { memory.prepare().await.and(memory.restore(&mut now).await) }.await,
            _ => memory.save(&mut now, step == Step::InterimSave).await,
        };
        if now != known {
            self.set_known(now);
            self.save().await?;
        }
        let doing = if step == Step::Restore { "restore" } else { "keep" };
        let explained = |error: &Error| format!("could not {doing} all of {}'s history: {error}", preset.title());
        result.map_err(|error| Error { message: explained(&error), ..error })
    }

    fn set_known(&self, known: Known) {
        self.state(|state| state.record.resident.as_mut().map(|resident| resident.known = known));
    }

    fn set_saved(&self, is_saved: bool) {
        self.state(|state| state.record.resident.as_mut().map(|resident| resident.is_saved = is_saved));
    }

    fn is_saved(&self) -> bool {
        self.state(|state| {
            state.record.sandbox.is_none() || state.record.resident.as_ref().is_none_or(|it| it.is_saved)
        })
    }

    /// Gives a sandbox that is set up and swept, or resumed, the program and the project's latest files. The agent can
    /// work without its history, so a failure is a warning.
    pub(super) async fn settle_agent_in(&self, live: &Live, sandbox: &mut Sandbox) {
        if self.preset().is_none() {
            return;
        }
        let is_resumed = self.state(|state| state.record.sandbox.as_ref().is_some_and(|old| old.id == sandbox.id));
        let settled = async {
            if !is_resumed {
                sandbox.hand_over.path.insert(0, bin_dir());
                self.set_known(Known::new());
            } else if !self.is_saved() {
                self.sync_memory(live, Step::FullSave).await?;
            }
            self.sync_memory(live, Step::Restore).await
        };
        if let Err(error) = settled.await {
            self.warn(error.message);
        }
        self.set_saved(false);
    }

    /// For a sandbox in which nothing runs any more.
    pub(super) async fn save_agent(&self, live: &Live) -> Result<()> {
        let saved = self.sync_memory(live, Step::FullSave).await;
        self.set_saved(saved.is_ok());
        saved.inspect_err(|error| self.warn(error.message.clone()))
    }

    /// Whatever fails here is tried again, and reported, when the sandbox stops.
    pub(super) async fn save_agent_meanwhile(&self) {
        if let (Ok(_turn), Ok(live)) = (self.lifecycle.try_lock(), self.live()) {
            let _ = self.sync_memory(&live, Step::InterimSave).await;
        }
    }

    /// Also for a sandbox that was stopped by a crash.
    pub(super) async fn save_agent_before_removal(&self) -> Result<()> {
        if self.is_saved() {
            return Ok(());
        }
        let visit = self.visit().await?;
        let saved = self.sync_memory(&visit.live, Step::FullSave).await;
        let id = &self.journal.id;
        let or_force = |error: Error| {
            let way_out = error.hint.clone().map(|hint| hint + ", or ").unwrap_or_default();
            error.hint(format!("{way_out}give it up with `prestage rm --force {id}`"))
        };
        self.leave(visit).await.and(saved.map_err(or_force))
    }
}
