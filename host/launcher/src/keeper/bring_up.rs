//! The one way through: layers, sandbox, repository, script, sweep, hand-over.

use std::sync::Arc;
use std::time::Instant;

use prestage_model::{Context, Error, EventKind, Result, Script, Status};
use prestage_network::broker::Authority;
use prestage_sandbox::{Hold, LayerId, SandboxId, Spec, Start};
use prestage_wire::inside::HOME;
use tokio_util::sync::CancellationToken;

use super::boot::AUTHOR_FILE;
use super::environment::STATUS_FILE;
use super::live::Live;
use super::protocol::Supplied;
use super::record::{Baseline, HandOver, Recipe, Sandbox};
use super::setup::{Capturable, Run};
use super::warm::Warmth;
use super::{Keeper, State};
use crate::snapshots::Stored;
use crate::tree;
use crate::util::{blocking, millis_since};

/// What stays the same from the first step of setting a sandbox up to the last.
struct Site<'a> {
    id: SandboxId,
    recipe: &'a Recipe,
    secrets: &'a Supplied,
    cancel: &'a CancellationToken,
}

pub fn cancelled() -> Error {
    Error::new("launch.cancelled", "the launch was cancelled")
}

impl Keeper {
    /// Takes a new launch to ready or to failed. An error is a failure to record which.
    pub(super) async fn begin(&self, secrets: Supplied, cancel: &CancellationToken) -> Result<()> {
        let _turn = self.lifecycle.lock().await;
        self.see_through(1, secrets, cancel).await
    }

    /// The same in the sandbox of this number, for a caller that has its turn.
    pub(super) async fn see_through(&self, number: u32, secrets: Supplied, cancel: &CancellationToken) -> Result<()> {
        let began = Instant::now();
        self.launch().warnings.into_iter().for_each(|message| self.journal.record(EventKind::Warning { message }));
        let capture = self.state(|state| state.record.recipe.capture.clone());
        let result = async {
            let (live, sandbox) = Box::pin(self.bring_up(number, &secrets, cancel)).await?;
            match &capture {
                Some(layer) => {
                    self.end_processes(&live).await?;
                    live.console.close().await;
                    self.launcher.backend()?.capture(&sandbox.id, layer).await?;
                    let layers = self.launcher.layers()?;
                    blocking(move || layers.sync()).await?;
                    self.state(|state| state.record.captured = Some(sandbox.hand_over));
                    self.retire(Status::Removed, EventKind::Removed).await
                }
                None if self.state(|state| state.record.recipe.renews.is_some()) => {
                    live.console.close().await;
                    self.retire(Status::Removed, EventKind::Removed).await
                }
                None => self.open_to_agent(live, sandbox, began).await,
            }
        };
        match result.await {
            Ok(()) => Ok(()),
            Err(error) => self.fail(error).await,
        }
    }

    /// Ends a launch that never became ready.
    pub(super) async fn fail(&self, error: Error) -> Result<()> {
        let is_sudden = ["sandbox.ended", "sandbox.lost"].contains(&&*error.code);
        let error = if is_sudden { self.why_ended().await.unwrap_or(error) } else { error };
        self.state(|state| state.launch.error = Some(error.clone()));
        let destroyed = self.destroy_all_but(None).await;
        self.retire(Status::Failed, EventKind::Failed { error }).await.and(destroyed)
    }

    /// Makes and sets up one of the launch's sandboxes from its recipe. On an error the caller destroys what is left.
    pub(super) async fn bring_up(
        &self,
        number: u32,
        secrets: &Supplied,
        cancel: &CancellationToken,
    ) -> Result<(Arc<Live>, Sandbox)> {
        let recipe = self.state(|state| state.record.recipe.clone());
        let plan = &recipe.plan;
        self.journal.record(plan.event());
        plan.fallback.iter().for_each(|fallback| self.warn(fallback.clone()));
        recipe.pinned.picked.iter().for_each(|event| self.journal.record(event.clone()));
        recipe.pinned.warnings.iter().for_each(|warning| self.warn(warning.clone()));

        let layers = self.launcher.layers()?;
        let (hold, tools) = blocking(move || {
            Authority::keep(&layers.authority()).or_fail("home", "make the broker's certificate authority")?;
            Ok((layers.hold()?, layers.tools()?))
        })
        .await?;
        self.prepare_source(number == 1).await?;
        let program = self.state(|state| state.record.resident.as_ref()?.layer.clone());
        let (id, base) = (
            SandboxId { launch: self.journal.id.clone(), number },
            [&recipe.image.layers[..], program.as_slice(), std::slice::from_ref(&tools)].concat(),
        );
        let spec = |above: &[LayerId]| Spec {
            layers: [&base, above].concat(),
            limits: recipe.limits,
            placement: self.placement(),
            start: Start::Cold,
        };
        let site = Site { id, recipe: &recipe, secrets, cancel };

        let claim = match self.warmth(&recipe, secrets, cancel).await? {
            Warmth::Hit(snapshot) => {
                self.state(|state| state.launch.warm = true);
                self.borrow_checkout(&snapshot);
                return self.start_warm(&site, spec(&snapshot.layers), &snapshot, Some(hold)).await;
            }
            Warmth::Miss(claim) => Some(claim),
            Warmth::Off => None,
        };
        let checkout = self.checkout(&tools, cancel).await?;
        let (live, mut sandbox) = self.create(&site, spec(&checkout), Some(hold)).await?;
        let mut is_stale = plan.setup.is_some();
        let set_up = async {
            let runner = live.runner().await?;
            if recipe.capture.is_none() {
                runner.write_file(format!("{HOME}/.gitconfig"), format!("[include]\n\tpath = {AUTHOR_FILE}\n")).await?;
            }
            is_stale |= !self.apply_edits(&runner).await?;
            self.note_repository();
            let Some(setup) = &plan.setup else { return Ok(None) };
            let run = Run { script: Script::Setup, setup, secrets, for_snapshot: claim.is_some() };
            self.run_script(&live, run, &mut sandbox.hand_over).await
        };
        match (guarded(&live, cancel, set_up).await?, claim) {
            (Some(Capturable { bytes, since }), Some(claim)) => {
                sandbox.baseline = self.baseline(&live, self.untouched(), true, false).await?;
                let snapshot = self.capture(claim, &live, sandbox, bytes, since).await?;
                drop(live);
                // The launch that makes a snapshot goes on from it, so that it gets just what later ones will.
                self.start_warm(&site, spec(&snapshot.layers), &snapshot, None).await
            }
            (_, claim) => {
                drop(claim);
                self.hand_over(&site, live, sandbox, self.untouched(), is_stale).await
            }
        }
    }

    async fn start_warm(
        &self,
        site: &Site<'_>,
        spec: Spec,
        snapshot: &Stored,
        hold: Option<Hold>,
    ) -> Result<(Arc<Live>, Sandbox)> {
        let (live, mut sandbox) = self.create(site, Spec { start: Start::Warm, ..spec }, hold).await?;
        sandbox.hand_over = snapshot.hand_over.clone();
        let (known, is_stale) =
            guarded(&live, site.cancel, async { self.catch_up(&*live.runner().await?, snapshot).await }).await?;
        self.note_repository();
        self.hand_over(site, live, sandbox, known, is_stale).await
    }

    /// Starts a new sandbox. Its layers are on record by the time that `hold` is let go.
    async fn create(&self, site: &Site<'_>, spec: Spec, hold: Option<Hold>) -> Result<(Arc<Live>, Sandbox)> {
        self.state(|state| state.record.setting_up.clone_from(&spec.layers));
        let (live, saved) = tokio::join!(Box::pin(self.boot(&site.id, &spec)), self.save());
        let live = saved.and(live)?;
        drop(hold);
        self.check_brokering(&live, site.secrets)?;
        let backend = self.placement().kind().as_str().into();
        self.journal.record(EventKind::SandboxStarted { image: site.recipe.image.name.clone(), backend });
        self.note_bindings(&live, 0);
        let spec = Spec { start: Start::Again, ..spec };
        Ok((
            live,
            Sandbox {
                id: site.id.clone(),
                spec,
                hand_over: HandOver::default(),
                baseline: Baseline::default(),
                ready: Default::default(),
            },
        ))
    }

    /// Runs the start script, and fixes what the agent begins with.
    async fn hand_over(
        &self,
        site: &Site<'_>,
        live: Arc<Live>,
        mut sandbox: Sandbox,
        known: Vec<tree::State>,
        mut is_stale: bool,
    ) -> Result<(Arc<Live>, Sandbox)> {
        let finish = async {
            if let Some(setup) = site.recipe.plan.setup.as_ref().filter(|_| site.recipe.renews.is_none()) {
                let hand_over = &mut sandbox.hand_over;
                self.run_script(
                    &live,
                    Run { script: Script::Start, setup, secrets: site.secrets, for_snapshot: false },
                    hand_over,
                )
                .await?;
                live.brokering.end_secrets();
                self.note_ignored_base_urls(hand_over);
                is_stale |= setup.start.is_some();
                let variables = hand_over.variables.iter().map(|(name, _)| name.clone()).collect();
                self.journal.record(EventKind::HandedOver { variables, path_entries: hand_over.path.len() });
            }
            live.warden.hand_over();
            self.baseline(&live, known, is_stale, sandbox.hand_over.confined).await
        };
        sandbox.baseline = guarded(&live, site.cancel, finish).await?;
        Ok((live, sandbox))
    }

    /// The last step of a launch, a restart and a resumption.
    pub(super) async fn open_to_agent(&self, live: Arc<Live>, mut sandbox: Sandbox, began: Instant) -> Result<()> {
        self.settle_agent_in(&live, &mut sandbox).await;
        sandbox.ready = jiff::Timestamp::now();
        let launch = self.launch();
        let status = serde_json::json!({ "id": launch.id, "profile": launch.profile, "warnings": launch.warnings });
        live.runner().await?.write_file(STATUS_FILE, format!("{status:#}\n")).await?;
        let _opening = self.opening.lock().await;
        self.state(|State { launch, record, .. }| {
            (record.sandbox, record.seen, launch.work) = (Some(sandbox), None, prestage_model::Work::Unknown);
            (record.setting_up, record.unfinished) = (Vec::new(), None);
        });
        self.settle(Status::Ready, EventKind::Ready { duration_ms: millis_since(began) }).await?;
        // A ceiling that is set from now on finds this launch ready, and is sent to it.
        self.read_ceilings(&live).await?;
        self.state(|state| state.live = Some(live));
        Ok(())
    }
}

/// Does `work` in a sandbox unless the launch is cancelled, or a policy stops it.
pub(super) async fn guarded<T>(
    live: &Live,
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let result = tokio::select! {
        biased;
        () = cancel.cancelled() => Err(cancelled()),
        error = live.console.stop.wait() => Err(error.clone()),
        done = work => live.console.stop.get().cloned().map_or(done, Err),
    };
    if result.is_err() {
        live.console.close().await;
    }
    result
}
