//! What an agent outside the sandbox sends into it: text for a persistent shell, files, and connections.
//!
//! ```no_run
//! # async fn example(launcher: prestage::Launcher, id: prestage::model::LaunchId) -> prestage::Result<()> {
//! use prestage::calls::ShellCall;
//!
//! launcher.run(ShellCall::new(&id, "cd src && export MODE=test")).await?;
//! let answered = launcher.run(ShellCall::new(&id, "echo $PWD $MODE")).await?;
//! println!("{:?}: {}", answered.outcome, String::from_utf8_lossy(&answered.stdout));
//! # Ok(()) }
//! ```

mod carry;
mod edit;
mod files;
mod intervals;
mod port;
mod session;
mod shell;

pub use edit::EditFile;
pub use files::{CopyIn, CopyOut, FileContent, MAX_FILE_BYTES, ReadFile, WriteFile};
pub use intervals::Intervals;
pub use port::Forward;
use prestage_model::Error;
pub use session::{CancelCall, FinishSession, Finished, ListCalls};
pub use shell::{Answered, CallOutput, RunningCall, ShellCall};

/// The longest text of a call.
pub const MAX_COMMAND_BYTES: usize = 8 << 20;

/// How much of a call's output is kept for a caller that comes back, half from its start and half from its end.
pub const KEPT_OUTPUT_BYTES: usize = 1 << 20;

/// How many of a launch's latest calls keep their output. Every call keeps its outcome.
pub const CALLS_WITH_OUTPUT: u64 = 1000;

/// How many calls of one launch may wait for their answer at once.
pub const MAX_OPEN_CALLS: usize = 256;

pub(crate) fn unknown_call(id: &str) -> Error {
    Error::new("call.unknown", format!("there is no call {id:?}")).hint("`prestage calls ID` lists a launch's calls")
}
