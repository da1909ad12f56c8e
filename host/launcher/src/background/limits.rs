//! Stops the sandboxes that have been left alone, or have run, for too long.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use prestage_model::{Launch, Result, Status};
use serde::{Deserialize, Serialize};

use super::Background;
use crate::keeper::protocol::Request;

const AT_ONCE: usize = 4;

/// When a running sandbox is stopped. Its files are kept, work and all, and it can be started again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeLimits {
    /// How long it may go with no command, call, copy or forwarded connection. By default, an hour.
    pub idle: Option<Duration>,
    /// How long it may run since it last became ready, busy or not. By default, a day.
    pub lifetime: Option<Duration>,
}

impl Default for TimeLimits {
    fn default() -> Self {
        Self { idle: Some(Duration::from_hours(1)), lifetime: Some(Duration::from_hours(24)) }
    }
}

impl TimeLimits {
    pub(super) fn check_every(self) -> Duration {
        let shortest = self.idle.into_iter().chain(self.lifetime).min().unwrap_or(Duration::MAX);
        (shortest / 4).clamp(Duration::from_millis(100), Duration::from_secs(30))
    }

    /// Why a sandbox must stop, if it must.
    pub(crate) fn passed(self, idle_for: Duration, running_for: Duration) -> Option<String> {
        let passed =
            |limit: Option<Duration>, time| limit.filter(|limit| time >= *limit).map(humantime::format_duration);
        let lifetime = passed(self.lifetime, running_for).map(|limit| format!("it reached its lifetime of {limit}"));
        lifetime.or_else(|| passed(self.idle, idle_for).map(|limit| format!("it was idle for {limit}")))
    }
}

impl Background {
    /// One round: stops each sandbox of this state folder that is past a limit.
    pub async fn enforce_limits(&self) -> Result<()> {
        let (launcher, limits) = (&self.launcher, self.limits);
        if limits.idle.or(limits.lifetime).is_none() {
            return Ok(());
        }
        let mut ready = launcher.kept_here().await?;
        ready.retain(|launch| launch.status == Status::Ready);
        let enforce = |launch: Launch| async move {
            // One with no keeper here is about to get one.
            let Some(keeper) = launcher.dial(&launch.id).await else { return Ok(()) };
            let client = launcher.client(&launch.id, Some(keeper)).await?;
            client.ask::<Launch>(launcher, Request::Enforce(limits)).await.map(drop)
        };
        stream::iter(ready).map(enforce).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }
}
