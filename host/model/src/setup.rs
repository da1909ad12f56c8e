use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A setup script with its settings: what a profile keeps and a launch runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    /// The bash text.
    pub script: String,
    /// The secrets that the script gets.
    #[serde(default)]
    pub secrets: Vec<SecretRef>,
    /// How long the script may run.
    pub timeout: Duration,
    /// What a failure of the script means for the launch.
    #[serde(default)]
    pub on_failure: FailurePolicy,
    /// Globs of files in which the script may leave a secret.
    #[serde(default)]
    pub allow_paths: Vec<String>,
}

impl Setup {
    /// The timeout when none is given.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
    /// The longest timeout that may be given.
    pub const MAX_TIMEOUT: Duration = Duration::from_secs(60 * 60);
    /// The largest script, in bytes.
    pub const MAX_SCRIPT_BYTES: usize = 1 << 20;
}

/// A script's use of a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretRef {
    /// The name under which the value is stored.
    pub name: String,
    /// The environment variable in which the script finds it.
    pub variable: String,
}

/// What a failing script, a timeout or an unresolved secret means for a launch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailurePolicy {
    /// Start the agent anyway, with a warning.
    #[default]
    Continue,
    /// Stop the launch.
    Fail,
}

/// Resource limits that were asked for. A backend refuses one that it cannot enforce, and has defaults for the rest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Memory, in bytes.
    pub memory: Option<u64>,
    /// Processor time, in cores.
    pub cpus: Option<f64>,
    /// Processes and threads.
    pub processes: Option<u64>,
}
