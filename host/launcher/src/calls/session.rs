//! The calls of a launch taken together.

use std::time::Duration;

use prestage_model::{Call, Launch, LaunchId, Result, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Needs;
use crate::keeper::protocol::Request;
use crate::launch::FindLaunch;
use crate::{Launcher, Operation};

/// Ends a call with all that it started, and returns it with its answer. One that has ended is left as it is.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CancelCall {
    /// The launch.
    pub id: LaunchId,
    /// The call's id.
    pub call: String,
}

impl Operation for CancelCall {
    type Output = Call;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Call> {
        launcher.ask(&self.id, Request::Cancel { call: self.call }).await
    }
}

/// Reads a launch's journal of calls, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListCalls {
    /// The launch.
    pub id: LaunchId,
    /// Only those after the call with this number.
    #[serde(default)]
    pub after: u64,
    /// At most this many.
    pub limit: u32,
}

impl Operation for ListCalls {
    type Output = Vec<Call>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Call>> {
        launcher.run(FindLaunch { id: self.id.to_string() }).await?;
        let journalled = launcher.store().await?.calls(&self.id, self.after, self.limit).await?;
        Ok(journalled.into_iter().map(|it| it.call).collect())
    }
}

/// Ends a session that is driven by calls, once the runner and the journal have both twice shown none unanswered.
/// The sandbox is then removed or, if it holds work that has not been pulled, stopped.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FinishSession {
    /// The launch.
    pub id: LaunchId,
    /// Give up after this long, and leave the session as it is.
    #[serde(default)]
    pub timeout: Option<Duration>,
}

/// A session that has ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finished {
    /// Whether any call was lost.
    #[serde(flatten)]
    pub session: Session,
    /// Where its launch now stands.
    pub launch: Launch,
}

impl Operation for FinishSession {
    type Output = Finished;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id).change(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Finished> {
        launcher.ask(&self.id, Request::Finish { timeout: self.timeout }).await
    }
}
