//! What plugins tell the timeline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much an annotation matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing.
    Notice,
    /// May be wrong.
    Warning,
    /// Is wrong.
    Error,
}

/// What leak policies can decide, from mildest to strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeakVerdict {
    /// Let it through.
    Allow,
    /// Hide the credential.
    Redact,
    /// Withhold its line.
    Refuse,
    /// Withhold its line and stop the launch.
    Stop,
}

/// Why a script failed, and what to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// The parser that made it.
    pub plugin: String,
    /// A stable word to branch on, such as `registry-auth`.
    pub problem: String,
    /// The command, header, port, registry or runtime that it is about.
    pub subject: Option<String>,
    /// What went wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
    /// The names of variables that were missing or wrong.
    pub variables: Vec<String>,
    /// Bash text that should cure it when run before the failed step.
    pub remedy: Option<String>,
}
