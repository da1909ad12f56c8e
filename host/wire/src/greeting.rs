use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{CallId, Place};

/// What a host learns when it connects.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Greeting {
    /// Differs each time a sandbox starts. A greeting knows nothing of the calls of another.
    pub boot: u64,
    /// Who is speaking.
    pub presence: Presence,
    /// The calls that can be resumed, each with how far it was confirmed.
    pub calls: Vec<(CallId, Place)>,
    /// The shell calls that any worker handed to a shell and was not told to forget. No other has run.
    pub begun: Vec<CallId>,
}

/// Whether a sandbox has a runner.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Presence {
    /// It has, and its worker is speaking.
    Serving {
        /// For the first host of a worker that replaces another, why.
        replaced: Option<Replaced>,
    },
    /// It has none, and init is speaking.
    Absent {
        /// How long ago a host last had one started.
        since_revival: Option<Duration>,
    },
}

/// Why a worker was replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replaced {
    /// It crashed or was killed.
    Ended,
    /// It gave no sign of life.
    Silent,
}
