use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Outcome};

/// One piece of text that an agent sent to a shell, as the journal has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    /// The name that its caller gave it. It has one answer for good.
    pub id: String,
    /// Its place among the launch's calls, from 1.
    pub number: u64,
    /// The shell that it was for.
    pub shell: Name,
    /// The start of its text, masked.
    pub command: String,
    /// When it was journalled.
    #[schemars(with = "crate::Time")]
    pub started: Timestamp,
    /// How it ended, or nothing while it is open.
    pub outcome: Option<Outcome>,
    /// How long it took.
    pub duration_ms: u64,
    /// How much output it had, once masked.
    pub output_bytes: u64,
    /// What its caller should know, such as that its shell was replaced.
    pub notes: Vec<String>,
}

/// How a session that was driven by calls ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    /// Whether no call is lost.
    pub complete: bool,
    /// How many calls it had.
    pub calls: u64,
    /// The ids of calls that did not run or whose outcome is unknown, and whose text no later call ran to an end.
    pub lost: Vec<String>,
}
