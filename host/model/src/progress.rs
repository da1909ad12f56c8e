use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far a long piece of work has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProgressUpdate {
    /// The work, in words for a person.
    pub what: String,
    /// How much is done, in the same unit as `total`.
    pub done: u64,
    /// How much there is, where that is known. The work is over when `done` reaches it.
    pub total: Option<u64>,
}

/// Where long work reports. The default tells no one.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<dyn Fn(ProgressUpdate) + Send + Sync>>);

impl Progress {
    /// Calls this function, which should return quickly, with each update.
    pub fn new(callback: impl Fn(ProgressUpdate) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    /// Passes on one update.
    pub fn send(&self, update: ProgressUpdate) {
        if let Some(callback) = &self.0 {
            callback(update);
        }
    }

    /// Says how far `what` has come.
    pub fn report(&self, what: impl Into<String>, done: u64, total: Option<u64>) {
        self.send(ProgressUpdate { what: what.into(), done, total });
    }
}
