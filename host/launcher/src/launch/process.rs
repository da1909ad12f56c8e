//! A command that runs in a sandbox, as its caller holds it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use prestage_model::{Launch, LaunchId, Outcome, Result};
use prestage_wire::{Stream, WINDOW, WindowSize};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore};

use super::client::{Client, RECONNECTS, decode, keeper_lost};
use crate::Launcher;
use crate::access::Needs;
use crate::keeper::protocol::{Attach, Control, REATTACH, Receiver, Reply, Request, Sender};
use crate::runner::CLIENTS_CALL;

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
///
/// If the launch's keeper dies, the command goes on through a new one, and no input or output is lost or repeated.
pub struct Process {
    launcher: Launcher,
    id: LaunchId,
    attach: Attach,
    from: Receiver,
    input: Input,
    shown: u64,
    outcome: Option<Outcome>,
}

/// The way to a running command. What is sent to one that has ended is dropped.
#[derive(Clone)]
pub struct Input(Arc<Feed>);

struct Feed {
    sent: Mutex<Sent>,
    taken: AtomicU64,
    /// How much more may be on its way, so that signals never queue behind input that the command is not reading.
    room: Semaphore,
}

struct Sent {
    to: Sender,
    end: u64,
    /// What another keeper would have to be sent: the input that is not known to be taken, and what did not get through.
    in_doubt: VecDeque<(Control, Vec<u8>)>,
}

impl Launcher {
    /// Starts a command in a launch that is ready. Sensitive variables are masked in its output.
    pub async fn exec(&self, id: &LaunchId, exec: Exec) -> Result<Process> {
        self.start_process(id, exec, true).await
    }

    pub(crate) async fn start_process(&self, id: &LaunchId, exec: Exec, masked: bool) -> Result<Process> {
        self.permit(Needs::launch(id)).await?;
        let call = CLIENTS_CALL | (crate::util::random()? % CLIENTS_CALL);
        let attach = Attach { exec, call, shown: None, masked };
        let Client { from, mut to } = self.client(id, None).await?;
        to.send(&Request::Exec(attach.clone()), &[]).await.map_err(|_| keeper_lost())?;
        let sent = Mutex::new(Sent { to, end: 0, in_doubt: VecDeque::new() });
        let input = Input(Arc::new(Feed { sent, taken: AtomicU64::new(0), room: Semaphore::new(WINDOW as usize) }));
        Ok(Process { launcher: self.clone(), id: id.clone(), attach, from, input, shown: 0, outcome: None })
    }
}

impl Process {
    /// The way to send input and signals.
    pub fn input(&self) -> Input {
        self.input.clone()
    }

    /// The next output, or the end. The future must not be dropped halfway and then asked for again.
    pub async fn next(&mut self) -> Result<Output> {
        let mut tries = 0..RECONNECTS;
        let ended = loop {
            let failure = match self.from.receive().await {
                Ok((Reply::Output(stream, at), bytes)) => {
                    self.shown = at + bytes.len() as u64;
                    return Ok(Output::Bytes(stream, bytes));
                }
                Ok((Reply::InputTaken(offset), _)) => {
                    let Feed { taken, room, .. } = &*self.input.0;
                    room.add_permits(offset.saturating_sub(taken.fetch_max(offset, Ordering::Relaxed)) as usize);
                    continue;
                }
                Ok((Reply::Outcome(outcome), _)) => {
                    self.outcome = Some(outcome);
                    continue;
                }
                Ok((Reply::Done(Err(error)), _)) if error.code == REATTACH => error,
                // The command was started, so this is not the reason why it did not run.
                Ok((Reply::Done(Err(error)), _)) if self.attach.shown.is_some() => {
                    break Ok(self.cut_off(error.message));
                }
                Ok((Reply::Done(answer), _)) => break decode(answer),
                Ok(_) => continue,
                Err(_) => keeper_lost(),
            };
            if self.outcome.is_some() || tries.next().is_none() || self.reattach().await.is_err() {
                break Ok(self.cut_off(failure.message));
            }
        };
        self.input.0.room.close();
        ended.map(|ended| Output::Ended(Box::new(ended)))
    }

    fn cut_off(&mut self, reason: String) -> Ended {
        Ended { outcome: self.outcome.take().unwrap_or(Outcome::Unknown { reason }), launch: None }
    }

    async fn reattach(&mut self) -> Result<()> {
        let mut sent = self.input.0.sent.lock().await;
        let Client { from, mut to } = self.launcher.client(&self.id, None).await?;
        self.attach.shown = Some(self.shown);
        // A failure to send shows as a failure to receive.
        let _ = to.send(&Request::Exec(self.attach.clone()), &[]).await;
        for (control, payload) in &sent.in_doubt {
            let _ = to.send(control, payload).await;
        }
        sent.in_doubt.retain(|(control, _)| matches!(control, Control::Input(_)));
        (self.from, sent.to) = (from, to);
        Ok(())
    }
}

impl Input {
    /// Waits while the command is not reading, as long as [`Process::next`] is being called.
    pub async fn write(&self, bytes: &[u8]) {
        for chunk in bytes.chunks(INPUT_CHUNK) {
            let Ok(room) = self.0.room.acquire_many(chunk.len() as u32).await else { return };
            room.forget();
            self.send_input(chunk).await;
        }
    }

    /// Passes on all that a stream holds, and then ends the input. A failure to read ends it too.
    pub async fn feed(&self, mut from: impl tokio::io::AsyncRead + Unpin) {
        let mut chunk = Vec::with_capacity(INPUT_CHUNK);
        while tokio::io::AsyncReadExt::read_buf(&mut from, &mut chunk).await.is_ok_and(|read| read > 0) {
            self.write(&chunk).await;
            chunk.clear();
        }
        self.close().await;
    }

    /// Ends the input.
    pub async fn close(&self) {
        self.send_input(&[]).await;
    }

    /// Gives the command's terminal a new size.
    pub async fn resize(&self, size: WindowSize) {
        self.send(Control::Resize(size)).await;
    }

    /// Sends a signal, by its number, to the command's process group.
    pub async fn signal(&self, signal: i32) {
        self.send(Control::Signal(signal)).await;
    }

    async fn send_input(&self, bytes: &[u8]) {
        let Sent { to, end, in_doubt } = &mut *self.0.sent.lock().await;
        let taken = self.0.taken.load(Ordering::Relaxed);
        while in_doubt.pop_front_if(|(control, _)| matches!(control, Control::Input(at) if *at < taken)).is_some() {}
        let control = Control::Input(*end);
        *end += bytes.len() as u64;
        let _ = to.send(&control, bytes).await;
        in_doubt.push_back((control, bytes.into()));
    }

    async fn send(&self, control: Control) {
        let mut sent = self.0.sent.lock().await;
        if sent.to.send(&control, &[]).await.is_err() {
            sent.in_doubt.push_back((control, Vec::new()));
        }
    }
}
