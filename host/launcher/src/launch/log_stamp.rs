//! Tells that a log has changed without reading it.

use prestage_model::{LaunchId, Result};

use crate::Launcher;
use crate::keeper::log;

/// It differs from an earlier one whenever [`ReadLog`](super::ReadLog) may have something new.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogStamp(log::Stamp);

impl Launcher {
    /// The stamp of a launch's log. It is cheap, and shows nothing of the launch.
    pub async fn log_stamp(&self, id: &LaunchId) -> Result<LogStamp> {
        match self.shares_store() {
            true => log::stamp_shared(self.store().await?, id).await.map(LogStamp),
            false => Ok(LogStamp(log::stamp(&self.launch_path(id)))),
        }
    }
}
