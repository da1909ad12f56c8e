//! A command that runs in a sandbox, as its caller holds it.

use std::sync::Arc;
use std::time::Duration;

use prestage_model::{Launch, LaunchId, Outcome, Result};
use prestage_wire::{Stream, WINDOW, WindowSize};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore};

use super::client::{Client, decode, keeper_lost};
use crate::Launcher;
use crate::keeper::protocol::{Control, Receiver, Reply, Request, Sender};

const INPUT_CHUNK: usize = 256 << 10;

/// One process to run with the agent's environment, in the repository's folder.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exec {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Variables to add.
    pub env: Vec<(String, String)>,
    /// Give it a terminal of this size in place of pipes.
    pub terminal: Option<WindowSize>,
    /// Whether input will come through its pipe.
    pub input: bool,
    /// End it after this long, with all that it started.
    pub timeout: Option<Duration>,
    /// What it is to the launch.
    pub role: Role,
}

/// What a command is to its launch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// One command of many.
    #[default]
    Command,
    /// The agent, whose start and end go on the timeline.
    Agent,
    /// The same; and when it ends the sandbox is removed or, if it holds work, stopped.
    LastAgent,
}

/// What a command gives next.
#[derive(Debug)]
pub enum Output {
    /// Bytes that it wrote.
    Bytes(Stream, Vec<u8>),
    /// Its end. Nothing follows.
    Ended(Box<Ended>),
}

/// How a command ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ended {
    /// Its exit code, or why there is none.
    pub outcome: Outcome,
    /// After an agent, where its launch now stands.
    pub launch: Option<Launch>,
}

/// A running command. Dropping it and its [`Input`]s hangs up on the command, as closing a terminal would.
pub struct Process {
    from: Receiver,
    input: Input,
}

/// The way to a running command. What is sent to one that has ended is dropped.
#[derive(Clone)]
pub struct Input {
    to: Arc<Mutex<Sender>>,
    /// How much more may be on its way, so that signals never queue behind input that the command is not reading.
    room: Arc<Semaphore>,
}

impl Launcher {
    /// Starts a command in a launch that is ready.
    pub async fn exec(&self, id: &LaunchId, exec: Exec) -> Result<Process> {
        let Client { from, mut to } = self.client(id, None).await?;
        to.send(&Request::Exec(exec), &[]).await.map_err(|_| keeper_lost())?;
        Ok(Process {
            from,
            input: Input { to: Arc::new(Mutex::new(to)), room: Arc::new(Semaphore::new(WINDOW as usize)) },
        })
    }
}

impl Process {
    /// The way to send input and signals.
    pub fn input(&self) -> Input {
        self.input.clone()
    }

    /// The next output, or the end. The future must not be dropped halfway and then asked for again.
    pub async fn next(&mut self) -> Result<Output> {
        loop {
            let ended = match self.from.receive().await {
                Ok((Reply::Output(stream), bytes)) => return Ok(Output::Bytes(stream, bytes)),
                Ok((Reply::Done(answer), _)) => decode(answer),
                Ok((Reply::InputTaken(bytes), _)) => {
                    self.input.room.add_permits(bytes.min(WINDOW) as usize);
                    continue;
                }
                Ok(_) => continue,
                Err(_) => Ok(Ended { outcome: Outcome::Unknown { reason: keeper_lost().message }, launch: None }),
            };
            self.input.room.close();
            return ended.map(|ended| Output::Ended(Box::new(ended)));
        }
    }
}

impl Input {
    /// Waits while the command is not reading, as long as [`Process::next`] is being called.
    pub async fn write(&self, bytes: &[u8]) {
        for chunk in bytes.chunks(INPUT_CHUNK) {
            let Ok(room) = self.room.acquire_many(chunk.len() as u32).await else { return };
            room.forget();
            self.send(Control::Input, chunk).await;
        }
    }

    /// Ends the input.
    pub async fn close(&self) {
        self.send(Control::Input, &[]).await;
    }

    /// Gives the command's terminal a new size.
    pub async fn resize(&self, size: WindowSize) {
        self.send(Control::Resize(size), &[]).await;
    }

    /// Sends a signal, by its number, to the command's process group.
    pub async fn signal(&self, signal: i32) {
        self.send(Control::Signal(signal), &[]).await;
    }

    async fn send(&self, control: Control, payload: &[u8]) {
        let _ = self.to.lock().await.send(&control, payload).await;
    }
}
