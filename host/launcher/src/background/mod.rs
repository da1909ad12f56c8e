//! What a server does when nobody is asking. `prestage serve` runs it, and so can any program.
//!
//! ```no_run
//! # async fn example(launcher: prestage::Launcher) {
//! use prestage::background::{Background, TimeLimits};
//!
//! let background = Background::new(&launcher, TimeLimits::default());
//! tokio::spawn(async move { background.run().await });
//! # }
//! ```
//!
//! Any number of processes may do this on one store: each firing and each rebuild is done by one of them.

mod automations;
mod limits;
mod renew;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
pub use limits::TimeLimits;
use parking_lot::Mutex;
use prestage_model::{Error, Result};
use prestage_sandbox::LayerId;

use crate::Launcher;
use crate::launch::Gc;
use crate::servers::Turn;

const SETTLE_EVERY: Duration = Duration::from_secs(10);
const SETUPS_EVERY: Duration = Duration::from_secs(300);
const FIRE_EVERY: Duration = Duration::from_secs(5);
const RENEW_EVERY: Duration = Duration::from_secs(60);
const GC_EVERY: Duration = Duration::from_secs(3600);
const KEEP_FIRINGS: Duration = Duration::from_secs(30 * 24 * 3600);

/// The background work of one state folder. Clones share their [`Duty`] records.
#[derive(Clone)]
pub struct Background {
    launcher: Launcher,
    limits: TimeLimits,
    duties: Arc<Mutex<BTreeMap<&'static str, Duty>>>,
}

/// How one kind of background work has gone.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Duty {
    /// How many rounds have ended.
    pub rounds: u64,
    /// How many of those failed.
    pub failures: u64,
    /// Why the latest did, if it did.
    pub error: Option<Error>,
}

impl Background {
    /// It acts as the operator, whoever this launcher acts for. Nothing happens yet.
    pub fn new(launcher: &Launcher, limits: TimeLimits) -> Self {
        Self { launcher: launcher.on_its_own(), limits, duties: Arc::default() }
    }

    /// Does all of the work, for ever. A round that fails is logged and tried again.
    ///
    /// Drop the future to stop. Sandboxes and their agents go on, and the next `run` picks them up.
    pub async fn run(&self) {
        let later = async {
            // A snapshot that expired while no server ran is to be made again before it is collected.
            tokio::time::sleep(GC_EVERY).await;
            self.every("gc", GC_EVERY, || self.collect()).await;
        };
        tokio::join!(
            self.every("launches", SETTLE_EVERY, || self.settle_launches()),
            self.every("setups", SETUPS_EVERY, || self.settle_setups()),
            self.every("limits", self.limits.check_every(), || self.enforce_limits()),
            self.every("schedules", FIRE_EVERY, || self.fire_schedules(Timestamp::now())),
            self.every("snapshots", RENEW_EVERY, || self.renew_snapshots(Timestamp::now())),
            Box::pin(self.keep_running_firings()),
            later,
        );
    }

    /// Each kind of work that has had a round, by name.
    pub fn duties(&self) -> BTreeMap<&'static str, Duty> {
        self.duties.lock().clone()
    }

    /// Whether the launches that were under way before this process began have been picked up.
    pub fn has_settled(&self) -> bool {
        self.duties.lock().get("launches").is_some_and(|duty| duty.rounds > duty.failures)
    }

    /// One round: gives each live sandbox that has lost its keeper a new one, and fails each launch that was cut off.
    pub async fn settle_launches(&self) -> Result<()> {
        self.launcher.settle_all().await
    }

    /// One round: fails each setup run that has lost its process, and removes its sandboxes.
    pub async fn settle_setups(&self) -> Result<()> {
        for organization in self.launcher.store().await?.setup_organizations().await? {
            self.launcher.run(crate::setup::ListSetups { scope: organization }).await?;
        }
        Ok(())
    }

    /// `None` if another process has this job, on this machine or any other.
    async fn try_turn(&self, job: &str) -> Result<Option<Turn>> {
        self.launcher.try_turn(job, &self.launcher.home().dir("turns")?.join(LayerId::of(job).to_string())).await
    }

    async fn collect(&self) -> Result<()> {
        let collected = self.launcher.run(Gc::default()).await?;
        tracing::info!(collected.sandboxes, collected.layers, collected.launches, "collected garbage");
        self.launcher.store().await?.forget_firings(Timestamp::now() - KEEP_FIRINGS).await
    }

    async fn every<F: Future<Output = Result<()>>>(&self, name: &'static str, pause: Duration, round: impl Fn() -> F) {
        loop {
            self.note(name, Box::pin(round()).await);
            tokio::time::sleep(pause).await;
        }
    }

    fn note(&self, name: &'static str, result: Result<()>) {
        let (mut duties, error) = (self.duties.lock(), result.err());
        let duty = duties.entry(name).or_default();
        if let Some(error) = error.as_ref().filter(|error| duty.error.as_ref() != Some(error)) {
            tracing::error!(duty = name, code = %error.code, %error, "background work failed");
        }
        *duty = Duty { rounds: duty.rounds + 1, failures: duty.failures + u64::from(error.is_some()), error };
    }
}
