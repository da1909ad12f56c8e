use prestage_model::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Launcher;

/// A request to a [`Launcher`]. Requests and answers are plain data, so they can also travel to another process.
pub trait Operation: Serialize + DeserializeOwned + Send {
    /// The answer.
    type Output: Serialize + DeserializeOwned + Send;

    /// Does the work on behalf of [`Launcher::caller`].
    fn run(self, launcher: &Launcher) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Who is asking.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Caller {
    /// The owner of the state folder, who may name host paths and use the host's credentials.
    Operator,
}
