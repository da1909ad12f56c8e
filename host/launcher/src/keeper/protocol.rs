//! Messages between a keeper and its clients: one request a connection, as JSON frames on a private socket.

use std::io;
use std::path::PathBuf;

use prestage_model::{Event, Launch, Outcome, Result};
use prestage_wire::{CallId, NamedValue, Stream, WindowSize};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use super::record::{Recipe, Record};
use crate::calls::ShellCall;
use crate::frames;
use crate::launch::Exec;
use crate::tree::{State, Tip};

/// Changes whenever a message does.
pub const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Makes the launch. Hanging up cancels it.
    Begin {
        launch: Box<Launch>,
        record: Box<Record>,
        secrets: Supplied,
    },
    Restart {
        recipe: Box<Recipe>,
        secrets: Supplied,
        force: bool,
    },
    Describe,
    /// Store the events that wait for their batch, and hang up.
    Flush,
    /// Stops the sandbox if it is past one of these.
    Enforce(crate::background::TimeLimits),
    Start,
    Stop,
    Remove {
        force: bool,
    },
    Exec(Attach),
    /// Makes a call unless its id is known, and follows its output from this place. Hanging up does not end it.
    Call {
        call: ShellCall,
        from: u64,
    },
    Cancel {
        call: String,
    },
    /// Ends the session once no call is unanswered. Hanging up calls that off.
    Finish {
        timeout: Option<std::time::Duration>,
    },
    /// Brings the sandbox up to date with the project's variables.
    Variables,
    /// Holds the sandbox to the ceilings as they now are.
    Ceilings,
    /// Writes the patch to a file.
    Diff {
        stat: bool,
        masked: bool,
        file: PathBuf,
    },
    /// Writes a bundle for each part into a folder, less the commits that the host has.
    Export {
        dir: PathBuf,
        has: Vec<Vec<String>>,
        /// Whether the main line goes on from the last export that did, as the next one will from this.
        hands_out: bool,
    },
    Pushed {
        remote: String,
        branch: String,
        /// The work, if the remote now has all of it.
        whole: Option<Vec<State>>,
    },
    Pulled {
        branch: Option<String>,
        states: Vec<State>,
    },
}

/// A command to start, or to go on with after the connection to a keeper was lost.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attach {
    pub exec: Exec,
    /// The client's own choice, so that it can ask for the command again.
    pub call: CallId,
    /// For a command that was started before, how much of its output the client has.
    pub shown: Option<u64>,
    /// False for a file or a connection, whose bytes must stay as they are.
    pub masked: bool,
}

/// The code of the error by which a keeper has its client attach again.
pub const REATTACH: &str = "exec.reattach";

/// A script's secrets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Supplied {
    /// Each under the name of its variable.
    pub values: Vec<NamedValue>,
    /// Why the others have no value.
    pub unresolved: Vec<String>,
    /// For a snapshot's key: something for each that changes when it is stored anew.
    pub versions: std::collections::BTreeMap<String, String>,
    /// Those of them that stay on the host, by variable.
    pub bound: std::collections::BTreeMap<String, BoundSecret>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BoundSecret {
    pub hosts: Vec<prestage_model::BoundHost>,
    /// Its name in the store, unless it came from the caller's environment.
    pub stored_as: Option<String>,
    /// Whether a value that is stored later under that name is the script's to use.
    pub trust: crate::access::Trust,
}

/// What a client sends after [`Request::Exec`].
#[derive(Serialize, Deserialize)]
pub enum Control {
    /// The payload, at this offset. An empty one ends the input.
    Input(u64),
    Resize(WindowSize),
    Signal(i32),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The keeper has counted this client, and will not exit before it has answered.
    Hello(u32),
    Event(Box<Event>),
    /// The payload is whole lines of the script's output.
    Lines,
    /// The payload is the script's last line, which has no end yet.
    Partial,
    /// The payload is a command's output, from this place on.
    Output(Stream, u64),
    /// The input before this offset.
    InputTaken(u64),
    /// The command has ended; what follows from that may take a while.
    Outcome(Outcome),
    /// From another machine: the payload is more of a file that the request asked for.
    File(PathBuf),
    Done(Result<serde_json::Value>),
}

/// The answer to [`Request::Export`].
#[derive(Serialize, Deserialize)]
pub struct Exported {
    /// For each part: its tips, and its bundle unless the host has them all.
    pub parts: Vec<(Vec<Tip>, Option<PathBuf>)>,
    pub states: Vec<State>,
}

pub struct Receiver(pub BufReader<OwnedReadHalf>);
pub struct Sender(pub OwnedWriteHalf);

pub fn split(stream: UnixStream) -> (Receiver, Sender) {
    let (reader, writer) = stream.into_split();
    (Receiver(BufReader::new(reader)), Sender(writer))
}

impl Receiver {
    /// Dropping this future halfway loses the frame.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, Vec<u8>)> {
        let (message, payload) = frames::read(&mut self.0).await?;
        // The parser's own message could quote a secret.
        Ok((serde_json::from_slice(&message).map_err(|_| io::ErrorKind::InvalidData)?, payload))
    }
}

impl Sender {
    pub async fn send(&mut self, message: &(impl Serialize + Sync), payload: &[u8]) -> io::Result<()> {
        frames::write(&mut self.0, &serde_json::to_vec(message)?, payload).await
    }
}
