//! Finds the snapshot that a launch can start from, or makes it, once however many launches ask.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use jiff::Timestamp;
use prestage_model::network::Phase;
use prestage_model::{Context, EventKind, ProfileRef, Result, Setup};
use prestage_sandbox::LayerId;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Keeper;
use super::bring_up::cancelled;
use super::live::Live;
use super::protocol::Supplied;
use super::record::{Recipe, Sandbox, edits_pack};
use crate::repo::Part;
use crate::runner::Runner;
use crate::servers::Turn;
use crate::snapshots::{Key, Origin, Snapshot, Stored, quota};
use crate::tree::{State, Tree};
use crate::util::{blocking, millis_since};
use crate::variables::Variable;

const WAIT_PAUSE: Duration = Duration::from_millis(20);
const USE_RESOLUTION: Duration = Duration::from_secs(60);
const MAX_CHANGES_NAMED: usize = 10;

pub enum Warmth {
    /// The profile keeps no snapshot, or this launch cannot tell which would fit.
    Off,
    Hit(Box<Stored>),
    Miss(Claim),
}

/// The right to make a snapshot. Other launches that want the same one wait until it is dropped.
pub struct Claim {
    key: Key,
    profile: ProfileRef,
    _turn: Option<Turn>,
}

impl Keeper {
    fn parts(&self) -> Vec<Part> {
        self.source().map(|source| source.parts).unwrap_or_default()
    }

    pub(super) async fn warmth(
        &self,
        recipe: &Recipe,
        supplied: &Supplied,
        cancel: &CancellationToken,
    ) -> Result<Warmth> {
        let (Some(setup), Some(profile)) = (&recipe.plan.setup, &recipe.plan.profile) else { return Ok(Warmth::Off) };
        if !setup.snapshot || !supplied.unresolved.is_empty() {
            return Ok(Warmth::Off);
        }
        let mut known = self.known_snapshots(profile).await?;
        let key = match self.snapshot_key(recipe, setup, profile, supplied, &known).await {
            Ok(key) => key,
            Err(error) => {
                self.journal.record(EventKind::SnapshotSkipped { reason: error.message });
                return Ok(Warmth::Off);
            }
        };
        let mut turn = None;
        if self.usable(&known, &key).await?.is_none() {
            turn = self.turn_or_wait(&key, cancel).await?;
            known = self.known_snapshots(profile).await?;
        }
        if let Some(snapshot) = self.usable(&known, &key).await? {
            let mut snapshot = snapshot.clone();
            if recipe.renews.is_none() && snapshot.shown.used + USE_RESOLUTION < Timestamp::now() {
                snapshot.shown.used = Timestamp::now();
                self.launcher.put_snapshot(&snapshot).await?;
            }
            self.journal.record(EventKind::SnapshotUsed { snapshot: snapshot.shown.id.clone() });
            return Ok(Warmth::Hit(Box::new(snapshot)));
        }
        let reason = if recipe.renews.is_some() { "the server is making it again".into() } else { miss(&known, &key) };
        self.journal.record(EventKind::SnapshotMissed { reason });
        Ok(Warmth::Miss(Claim { key, profile: profile.clone(), _turn: turn }))
    }

    async fn known_snapshots(&self, profile: &ProfileRef) -> Result<Vec<Stored>> {
        let project = self.launch().scope;
        let mut known = self.launcher.snapshots(Some(&project)).await?;
        known.retain(|snapshot| snapshot.shown.is_of(&project, profile));
        Ok(known)
    }

    async fn usable<'a>(&self, known: &'a [Stored], key: &Key) -> Result<Option<&'a Stored>> {
        let layers = self.launcher.layers()?;
        let renewed = self.state(|state| Some(state.record.recipe.renews.as_ref()?.id.clone()));
        for snapshot in known.iter().filter(|snapshot| Some(&snapshot.shown.id) != renewed.as_ref()) {
            if snapshot.key == *key && snapshot.shown.expires > Timestamp::now() {
                self.launcher.gather_layers(&snapshot.layers).await?;
                if snapshot.layers.iter().all(|layer| layers.contains(layer)) {
                    return Ok(Some(snapshot));
                }
            }
        }
        Ok(None)
    }

    async fn snapshot_key(
        &self,
        recipe: &Recipe,
        setup: &Setup,
        profile: &ProfileRef,
        supplied: &Supplied,
        known: &[Stored],
    ) -> Result<Key> {
        let (mut key, parts) = (Key::default(), self.parts());
        key.set("the project", self.launch().scope);
        key.set("the profile", format!("{}/{} {}", profile.scope, profile.name, profile.revision));
        if setup.first.is_some() {
            key.set("the profile that runs first", LayerId::of(format!("{setup:?}")));
        }
        key.set("the image", &recipe.image.digest);
        key.set("the backend", format!("{} {}", self.placement().kind().as_str(), std::env::consts::ARCH));
        key.set("the plugins", recipe.plugins.digest());
        // What a wider network fetched must not come back under a narrower one.
        let limits = recipe.network.under(&self.launcher.ceilings_over(&self.launch().scope).await?);
        key.set(
            "setup's network",
            LayerId::of(String::from_iter(limits.iter().filter_map(|it| it.describe(Phase::Setup)))),
        );
        key.parts.extend(supplied.versions.clone());
        for Variable { name, version, sensitive, hosts, .. } in self.read_variables().await?.variables {
            key.set(format!("variable {name}"), format!("{version} {sensitive} {hosts:?}"));
        }
        let layout: Vec<_> = parts
            .iter()
            .map(|part| (&part.clean.path, &part.clean.object_format, part.clean.commit.is_some()))
            .collect();
        key.set("the repository's layout", format!("{} {layout:?}", self.work_dir()));

        let content = |parts: &[Part]| {
            format!("{:?}", parts.iter().map(|part| (&part.clean.commit, &part.edited_tree)).collect::<Vec<_>>())
        };
        let same_content = known
            .iter()
            .find(|snapshot| snapshot.shown.profile == *profile && content(&snapshot.parts) == content(&parts));
        match same_content {
            _ if setup.watch.is_empty() => key.set("the repository's content", content(&parts)),
            Some(snapshot) => key.files.clone_from(&snapshot.key.files),
            None => key.watch(&setup.watch, &parts, &self.dir).await?,
        }
        Ok(key)
    }

    /// `None` after waiting for another launch: if that made no snapshot, those who waited go on side by side.
    async fn turn_or_wait(&self, key: &Key, cancel: &CancellationToken) -> Result<Option<Turn>> {
        let (doing, job) = ("wait for the snapshot", format!("snapshot-{}", key.digest()));
        let path = self.launcher.scratch_dir()?.join(&job);
        if let Some(turn) = self.launcher.try_turn(&job, &path).await? {
            return Ok(Some(turn));
        }
        self.journal.record(EventKind::SnapshotAwaited);
        let (lock, pause) = (File::open(path).or_fail("home", doing)?, |time| cancel.run_until_cancelled(sleep(time)));
        while let Err(TryLockError::WouldBlock) = lock.try_lock_shared() {
            pause(WAIT_PAUSE).await.ok_or_else(cancelled)?;
        }
        while self.launcher.is_anothers_turn(&job).await? {
            pause(WAIT_PAUSE * 10).await.ok_or_else(cancelled)?;
        }
        Ok(None)
    }

    /// Whether a snapshot of this size may be kept. If not, the timeline says so.
    pub(super) fn fits_quota(&self, bytes: u64) -> Result<bool> {
        let quota = quota(self.launcher.settings())?;
        if bytes > quota {
            let reason =
                format!("it would take {}, and PRESTAGE_SNAPSHOT_QUOTA allows {}", ByteSize(bytes), ByteSize(quota));
            self.journal.record(EventKind::SnapshotSkipped { reason });
        }
        Ok(bytes <= quota)
    }

    /// Turns a sandbox in which nothing runs any more into a snapshot. `began` is when its services were down.
    pub(super) async fn capture(
        &self,
        claim: Claim,
        live: &Live,
        sandbox: Sandbox,
        bytes: u64,
        began: Instant,
    ) -> Result<Stored> {
        live.console.close().await;
        let layer = LayerId::of(format!("snapshot of {} at {}", sandbox.id, Timestamp::now()));
        let layers = self.launcher.layers()?;
        let _hold = blocking(move || layers.hold()).await?;
        self.launcher.backend()?.capture(&sandbox.id, &layer).await?;
        let mut shown = Snapshot::new(layer.to_string()[..12].into(), self.launch().scope, claim.profile, bytes);
        let (origin, renews) = self.state(|state| (Origin::of(&state.record), state.record.recipe.renews.clone()));
        shown.used = renews.map_or(shown.used, |renews| renews.used);
        let layers = self.state(|state| {
            state.made_layer = true;
            state.record.checkout.iter().cloned().chain([layer]).collect()
        });
        let Sandbox { hand_over, baseline, .. } = sandbox;
        let snapshot = Stored { shown, key: claim.key, layers, parts: self.parts(), hand_over, baseline, origin };
        self.launcher.put_snapshot(&snapshot).await?;
        self.journal.record(EventKind::SnapshotSaved {
            snapshot: snapshot.shown.id.clone(),
            bytes,
            duration_ms: millis_since(began),
        });
        Ok(snapshot)
    }

    /// Brings a snapshot's repository to the launch's commit and edits, around what setup made. Gives the state
    /// that each part should now be in, and whether git must be asked all the same.
    pub(super) async fn catch_up(&self, runner: &Runner, snapshot: &Stored) -> Result<(Vec<State>, bool)> {
        let mut states = snapshot.baseline.parts.clone();
        let Ok(source) = self.source() else { return Ok((states, false)) };
        let mut known = true;
        for (index, tree) in Tree::all(runner, &source, false).iter().enumerate() {
            let before = &snapshot.parts[index];
            if (&before.clean, &before.edited_tree) != (&tree.part.clean, &tree.part.edited_tree) {
                known &= tree.catch_up(before, &states[index], &self.dir.join(edits_pack(index))).await?;
                states[index] = State::untouched(tree.part);
            }
        }
        Ok((states, !known))
    }
}

/// Why none of these snapshots, most recently used first, serves.
fn miss(known: &[Stored], key: &Key) -> String {
    let Some((nearest, mut changes)) =
        known.iter().map(|it| (it, key.changes_since(&it.key))).min_by_key(|(_, changes)| changes.len())
    else {
        return "there is none yet".into();
    };
    match changes.len() {
        0 if nearest.shown.expires <= Timestamp::now() => return "it has expired".into(),
        0 => return "its files are gone".into(),
        count if count > MAX_CHANGES_NAMED => {
            changes.truncate(MAX_CHANGES_NAMED);
            changes.push(format!("{} more", count - MAX_CHANGES_NAMED));
        }
        _ => {}
    }
    format!("{} changed", changes.join(", "))
}
