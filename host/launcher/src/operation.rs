use prestage_model::{Result, Scope};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Launcher;
use crate::access::Needs;
use crate::remote::Remotely;

/// A request to a [`Launcher`]. Requests and answers are plain data, so they can also travel to another process.
///
/// Its type's name is its name in the audit log and on the wire.
pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send {
    /// The answer.
    type Output: Serialize + DeserializeOwned + JsonSchema + Send;

    /// Who may ask for it, and whether it is a change to audit. [`Launcher::run`] enforces this.
    fn needs(&mut self) -> Needs<'_>;

    /// For the audit log: the scope and the name of what it made, where the request cannot tell them.
    fn made(_output: &Self::Output) -> Option<(Option<Scope>, String)> {
        None
    }

    /// What it needs of this machine when the launcher drives a server.
    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Send
    }

    /// Does the work, once [`Launcher::run`] has admitted the caller. Nothing else should call it.
    fn run(self, launcher: &Launcher) -> impl Future<Output = Result<Self::Output>> + Send;
}
