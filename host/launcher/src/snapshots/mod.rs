//! Warm snapshots: what a profile's setup made, kept as a layer from which later launches start.

mod key;
mod origin;

use std::collections::HashMap;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::Timestamp;
use prestage_model::{Context, Error, ProfileRef, Result, Scope};
use prestage_sandbox::LayerId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::{Needs, Target};
use crate::keeper::record::{Baseline, HandOver};
use crate::repo::Part;
use crate::{Launcher, Operation};
pub(crate) use key::Key;
pub(crate) use origin::{Origin, Renews};

/// After this long a snapshot is made again, so that what setup downloads does not grow stale.
pub(crate) const LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_FOR_A_PROFILE: usize = 5;
const DEFAULT_QUOTA: ByteSize = ByteSize::gib(20);

/// A sandbox as a successful setup left it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    /// Its name.
    pub id: String,
    /// The project that it serves.
    pub project: Scope,
    /// The revision whose setup made it.
    pub profile: ProfileRef,
    /// The disk that it takes.
    pub bytes: u64,
    /// When it was made.
    #[schemars(with = "prestage_model::Time")]
    pub created: Timestamp,
    /// When a launch last started from it, to the minute.
    #[schemars(with = "prestage_model::Time")]
    pub used: Timestamp,
    /// When launches stop using it.
    #[schemars(with = "prestage_model::Time")]
    pub expires: Timestamp,
}

/// A snapshot with all that a warm launch needs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub shown: Snapshot,
    pub key: Key,
    /// The layers that go above the image and the tools: the checkout that setup ran in, and what it made.
    pub layers: Vec<LayerId>,
    /// The repository's content when setup began.
    pub parts: Vec<Part>,
    pub hand_over: HandOver,
    pub baseline: Baseline,
    pub origin: Option<Origin>,
}

impl Snapshot {
    pub(crate) fn new(id: String, project: Scope, profile: ProfileRef, bytes: u64) -> Self {
        let now = Timestamp::now();
        Self { id, project, profile, bytes, created: now, used: now, expires: now + LIFE }
    }

    pub(crate) fn is_of(&self, project: &Scope, profile: &ProfileRef) -> bool {
        (&self.project, &self.profile.scope, &self.profile.name) == (project, &profile.scope, &profile.name)
    }
}

/// The most disk that all snapshots together may take.
pub(crate) fn quota(settings: &prestage_model::Settings) -> Result<u64> {
    let Some(text) = settings.get("PRESTAGE_SNAPSHOT_QUOTA") else {
        return Ok(DEFAULT_QUOTA.as_u64());
    };
    let quota = text.parse::<ByteSize>().or_fail("snapshot.quota", "read PRESTAGE_SNAPSHOT_QUOTA");
    quota.map(|quota| quota.as_u64()).map_err(|error| error.hint("write a size such as 20GiB"))
}

impl Launcher {
    /// Most recently used first.
    pub(crate) async fn snapshots(&self, scope: Option<&Scope>) -> Result<Vec<Stored>> {
        let mut snapshots: Vec<Stored> = self.store().await?.snapshots(scope).await?;
        snapshots.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.shown.used));
        Ok(snapshots)
    }

    pub(crate) async fn put_snapshot(&self, snapshot: &Stored) -> Result<()> {
        self.store().await?.put_snapshot(&snapshot.shown.id, &snapshot.shown.project, snapshot).await
    }

    /// Forgets the snapshots that have expired, do not fit or have lost a layer, and returns the layers of the rest.
    pub(crate) async fn evict_snapshots(&self) -> Result<Vec<LayerId>> {
        let snapshots = self.snapshots(None).await?;
        let fits = fitting(snapshots.iter().map(|snapshot| &snapshot.shown), quota(self.settings())?, Timestamp::now());
        let (mut layers, here) = (Vec::new(), self.layers()?);
        for (snapshot, fits) in snapshots.into_iter().zip(fits) {
            // With a shared store, another machine may have its layers.
            if fits && (self.shares_store() || snapshot.layers.iter().all(|layer| here.contains(layer))) {
                layers.extend(snapshot.layers);
            } else {
                self.store().await?.remove_snapshot(&snapshot.shown.id).await?;
            }
        }
        Ok(layers)
    }
}

/// Which to keep, of snapshots that come most recently used first.
fn fitting<'a>(snapshots: impl Iterator<Item = &'a Snapshot>, mut room: u64, now: Timestamp) -> Vec<bool> {
    let mut counts = HashMap::new();
    let fits = |snapshot: &'a Snapshot| {
        let count =
            counts.entry((&snapshot.project, &snapshot.profile.scope, snapshot.profile.name.as_str())).or_insert(0);
        let fits = snapshot.expires > now && *count < MAX_FOR_A_PROFILE && snapshot.bytes <= room;
        if fits {
            *count += 1;
            room -= snapshot.bytes;
        }
        fits
    };
    snapshots.map(fits).collect()
}

/// Lists snapshots, most recently used first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListSnapshots {
    /// Only those of the projects in this scope.
    pub scope: Option<Scope>,
}

impl Operation for ListSnapshots {
    type Output = Vec<Snapshot>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Snapshot>> {
        Ok(launcher.snapshots(self.scope.as_ref()).await?.into_iter().map(|snapshot| snapshot.shown).collect())
    }
}

/// Forgets a snapshot, so that the next launch runs setup. Its disk is freed once no sandbox stands on it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveSnapshot {
    /// Its id, or enough of it to tell it from others.
    pub id: String,
}

impl Operation for RemoveSnapshot {
    type Output = Snapshot;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Found).change(&self.id)
    }

    fn made(snapshot: &Snapshot) -> Option<(Option<Scope>, String)> {
        Some((Some(snapshot.project.clone()), snapshot.id.clone()))
    }

    async fn run(self, launcher: &Launcher) -> Result<Snapshot> {
        let mut found = launcher.run(ListSnapshots::default()).await?;
        found.retain(|snapshot| !self.id.is_empty() && snapshot.id.starts_with(&self.id));
        let (Some(snapshot), None) = (found.pop(), found.pop()) else {
            return Err(Error::new("snapshot.unknown", format!("{:?} is not the id of one snapshot", self.id))
                .hint("`prestage snapshot list --all` shows them"));
        };
        launcher.store().await?.remove_snapshot(&snapshot.id).await?;
        launcher.collect_layers().await.map(|_| snapshot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot(profile: &str, bytes: u64) -> Snapshot {
        let project: Scope = "acme/web/shop".parse().unwrap();
        Snapshot::new(
            String::new(),
            project.clone(),
            ProfileRef { name: profile.parse().unwrap(), scope: project, revision: 1 },
            bytes,
        )
    }

    #[test]
    fn the_most_recently_used_snapshots_that_fit_are_kept() {
        let snapshots = [snapshot("a", 60), snapshot("b", 50), snapshot("c", 40)];
        assert_eq!(fitting(snapshots.iter(), 100, Timestamp::now()), [true, false, true]);
    }

    #[test]
    fn a_profile_keeps_five_snapshots_and_none_beyond_a_week() {
        let snapshots = vec![snapshot("a", 1); 6];
        assert_eq!(fitting(snapshots.iter(), 100, Timestamp::now()), [true, true, true, true, true, false]);
        assert_eq!(fitting(snapshots.iter(), 100, Timestamp::now() + LIFE), [false; 6]);
    }
}
