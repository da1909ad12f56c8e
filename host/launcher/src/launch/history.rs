//! Reads what is on record. A launch that should have a keeper and has none is settled first, so the record is true.

use std::collections::BTreeSet;

use prestage_model::{Error, Event, Launch, LaunchId, Result, Scope, Status};
use prestage_store::LaunchFilter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unknown_launch;
use crate::access::{Needs, Target};
use crate::keeper::log;
use crate::keeper::protocol::Request;
use crate::{Launcher, Operation};

/// The statuses of a launch that has a sandbox.
pub(crate) const KEPT: [Status; 3] = [Status::Starting, Status::Ready, Status::Stopped];

const LOOK_EVERY: std::time::Duration = std::time::Duration::from_millis(250);

impl Launcher {
    /// The launch as it really stands.
    async fn settled(&self, id: &LaunchId) -> Result<Launch> {
        let launch = self.store().await?.launch(id).await?.ok_or_else(|| unknown_launch(id.as_str()))?;
        let should_be_kept = matches!(launch.status, Status::Starting | Status::Ready);
        if should_be_kept && self.dial(id).await.is_none() && !self.is_left_to_another(&launch).await? {
            return self.ask(id, Request::Describe).await;
        }
        Ok(launch)
    }

    /// The launch once its setup is over, for a caller that has lost the server on which it began.
    pub async fn after_setup(&self, id: &LaunchId) -> Result<Launch> {
        loop {
            match self.run(FindLaunch { id: id.to_string() }).await? {
                launch if launch.status == Status::Starting => tokio::time::sleep(LOOK_EVERY).await,
                launch => return Ok(launch),
            }
        }
    }

    /// Gives a keeper to each of this machine's launches that needs one, or that a dead keeper left a stray sandbox of.
    pub(crate) async fn settle_all(&self) -> Result<()> {
        let kept = self.kept_here().await?;
        let (stopped, active): (Vec<_>, Vec<_>) = kept.into_iter().partition(|launch| launch.status == Status::Stopped);
        let mut stopped: BTreeSet<_> = stopped.into_iter().map(|launch| launch.id).collect();
        let strays =
            self.backend()?.list().await?.into_iter().map(|sandbox| sandbox.launch).filter(|id| !stopped.remove(id));
        for id in active.into_iter().map(|launch| launch.id).chain(strays).collect::<BTreeSet<_>>() {
            if self.dial(&id).await.is_none() {
                // One launch's trouble shows when it is asked for by name, and must not hide the others.
                let _ = self.ask::<Launch>(&id, Request::Describe).await;
            }
        }
        Ok(())
    }
}

/// Finds a launch by its id, or by the start of it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindLaunch {
    /// The id, or enough of it to tell it from others.
    pub id: String,
}

impl Operation for FindLaunch {
    type Output = Launch;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(Target::Found)
    }

    async fn run(self, launcher: &Launcher) -> Result<Launch> {
        let (store, prefix) = (launcher.store().await?, self.id.to_ascii_lowercase());
        // A few characters usually mean a launch that is still here, whatever went before.
        for statuses in [KEPT.into(), Vec::new()].into_iter().filter(|_| !prefix.is_empty()) {
            match &store
                .launches(LaunchFilter {
                    statuses,
                    id_prefix: Some(prefix.clone()),
                    before: None,
                    limit: 2,
                    scope: launcher.caller().scope().cloned(),
                })
                .await?[..]
            {
                [] => {}
                [launch] => return launcher.settled(&launch.id).await,
                [one, other, ..] => {
                    return Err(Error::new(
                        "launch.ambiguous",
                        format!("{prefix:?} could be {} or {}", one.id, other.id),
                    )
                    .hint("give more of the id"));
                }
            }
        }
        Err(unknown_launch(&self.id))
    }
}

/// Lists launches, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListLaunches {
    /// Also those that have failed or been removed.
    pub all: bool,
    /// Only those in this scope.
    pub scope: Option<Scope>,
    /// Only those that the list has after the launch with this `created` and `id`.
    #[schemars(with = "Option<(prestage_model::Time, LaunchId)>")]
    pub before: Option<(jiff::Timestamp, LaunchId)>,
    /// At most this many.
    pub limit: Option<u32>,
}

impl Operation for ListLaunches {
    type Output = Vec<Launch>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Launch>> {
        launcher.settle_all().await?;
        let statuses = if self.all { Vec::new() } else { KEPT.into() };
        let filter = LaunchFilter {
            statuses,
            scope: self.scope,
            id_prefix: None,
            before: self.before,
            limit: self.limit.unwrap_or(u32::MAX),
        };
        launcher.store().await?.launches(filter).await
    }
}

/// Reads a launch's timeline.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReadTimeline {
    /// The launch.
    pub id: LaunchId,
    /// Only the events after this `seq`.
    #[serde(default)]
    pub after: u64,
    /// At most this many.
    #[serde(default)]
    pub limit: Option<u32>,
}

impl Operation for ReadTimeline {
    type Output = Vec<Event>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Event>> {
        launcher.settled(&self.id).await?;
        launcher.flush_keeper(&self.id).await;
        launcher.store().await?.events(&self.id, self.after, self.limit.unwrap_or(u32::MAX)).await
    }
}

/// Reads the masked output of a launch's scripts and services.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReadLog {
    /// The launch.
    pub id: LaunchId,
    /// Only what follows this [`Log::end`].
    #[serde(default)]
    pub after: u64,
}

/// A stretch of a log.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    /// Whole lines, with a note where the middle of a long log is left out.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub lines: Vec<u8>,
    /// The last line, while it has no end.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub partial: Vec<u8>,
    /// Where to go on from.
    pub end: u64,
}

impl Operation for ReadLog {
    type Output = Log;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Log> {
        launcher.settled(&self.id).await?;
        let log::Stored { before_head, head, after_head, tail, partial } = match launcher.shares_store() {
            true => log::read_shared(launcher.store().await?, &self.id, self.after).await?,
            false => log::read(&launcher.launch_path(&self.id)),
        };
        let end = before_head + head.len() as u64 + after_head;
        let mut lines = head.get(self.after.saturating_sub(before_head) as usize..).unwrap_or_default().to_vec();
        let wanted = end.saturating_sub(self.after).min(after_head);
        let shown = match tail.len().checked_sub(wanted as usize) {
            Some(start) => &tail[start..],
            None => log::from_a_line_start(&tail),
        };
        if wanted > shown.len() as u64 {
            lines.extend(log::gap(wanted - shown.len() as u64).bytes());
        }
        lines.extend(shown);
        Ok(Log { lines, partial, end })
    }
}
