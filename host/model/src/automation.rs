use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Choice, Name, Schedule, Scope};

/// A stored launch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Automation {
    /// Its name, which no other automation of its project has.
    pub name: Name,
    /// The project that it launches.
    pub scope: Scope,
    /// The profile that it runs.
    pub choice: Choice,
    /// The agent's program and arguments.
    pub agent: Vec<String>,
    /// The folder or URL to launch, when not the project's first repository.
    pub repository: Option<String>,
    /// The branch, tag or commit, when not the repository's own.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// When a server starts it.
    #[serde(default)]
    pub schedule: Option<Schedule>,
    /// The name of a secret of its project. A request that is signed with that makes a server start it.
    #[serde(default)]
    pub webhook_secret: Option<String>,
    /// Whether the operator stored it, so that a server starts it with the host's credentials. A request cannot set this.
    #[serde(default)]
    pub by_operator: bool,
}
