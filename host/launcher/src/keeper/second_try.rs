//! A launch whose server died during its setup is set up again by the one that takes it over. No agent has run in it,
//! so nothing is lost with its sandbox.

use prestage_model::{EventKind, Launch, Result, Status};
use prestage_sandbox::SandboxId;
use serde::{Deserialize, Serialize};

use super::Keeper;
use super::bring_up::cancelled;
use super::protocol::Supplied;
use super::record::Recipe;
use crate::servers::can_move;

/// A launch may be what kills its servers.
const MAX_TRIES: u32 = 3;

/// What it takes to begin a launch again. It is on record until the launch is ready or has failed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unfinished {
    secrets: Supplied,
    tries: u32,
}

impl Unfinished {
    /// `None` for a launch that only its own machine reaches, or whose layer only its client would keep.
    pub fn of(launch: &Launch, recipe: &Recipe, secrets: &Supplied) -> Option<Self> {
        let goes_on = can_move(launch) && recipe.capture.is_none() && recipe.renews.is_none();
        goes_on.then(|| Self { secrets: secrets.clone(), tries: 1 })
    }

    pub fn has_tries_left(&self) -> bool {
        self.tries < MAX_TRIES
    }
}

impl Keeper {
    /// Does nothing unless [`Keeper::adopt`] has found the launch cut off, and then only once.
    pub(super) async fn set_up_again(&self) -> Result<()> {
        if !self.state(|state| std::mem::take(&mut state.is_cut_off)) {
            return Ok(());
        }
        let (_busy, _turn) = (self.calls.activity.busy(), self.lifecycle.lock().await);
        let next = self.state(|state| {
            let unfinished = state.record.unfinished.as_mut().filter(|_| state.launch.status == Status::Starting)?;
            unfinished.tries += 1;
            (state.launch.warm, state.launch.warnings) = (false, Vec::new());
            Some((unfinished.clone(), state.starting.clone()))
        });
        let Some((Unfinished { secrets, tries }, cancel)) = next else { return Ok(()) };
        let clear_the_way = async {
            if cancel.is_cancelled() {
                return Err(cancelled());
            }
            let message = format!("its server went away, so setup begins again: try {tries} of {MAX_TRIES}");
            self.journal.record(EventKind::Warning { message });
            self.save().await?;
            // The new sandbox has a number of its own, which a server that was only frozen does not know.
            self.destroy_all_but(Some(&SandboxId { launch: self.journal.id.clone(), number: tries })).await
        };
        match clear_the_way.await {
            Ok(()) => self.see_through(tries, secrets, &cancel).await,
            Err(error) => self.fail(error).await,
        }
    }
}
