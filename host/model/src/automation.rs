use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Choice, Name, Scope};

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
}
