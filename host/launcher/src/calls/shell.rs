//! A call to a persistent shell, as its caller holds it.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Call, Error, LaunchId, Name, Outcome, Result};
use prestage_wire::Stream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KEPT_OUTPUT_BYTES, MAX_COMMAND_BYTES};
use crate::access::Needs;
use crate::keeper::protocol::{Reply, Request};
use crate::launch::client::{Client, RECONNECTS, decode, keeper_lost};
use crate::{Launcher, Operation};

const DEFAULT_SHELL: &str = "main";
const MAX_ID_BYTES: usize = 200;

/// Runs bash text in a shell that keeps its folder and exports between calls. [`Launcher::call`] streams its output.
///
/// Dropping the future does not end the command: the same request, with the same [`call`](Self::call), gets its answer.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShellCall {
    /// The launch.
    pub id: LaunchId,
    /// The text. Its input is empty.
    pub command: String,
    /// Which shell, in place of `main`. Each runs one call at a time, beside the others.
    #[serde(default)]
    pub shell: Option<Name>,
    /// The call's id, in place of a new one. A call whose id is known is answered, and never run again.
    #[serde(default)]
    pub call: Option<String>,
    /// End it after this long, with all that it started. It also waits at most this long for a busy shell.
    #[serde(default)]
    pub timeout: Option<Duration>,
    /// The most bytes of each stream in the answer, in place of [`KEPT_OUTPUT_BYTES`].
    #[serde(default)]
    pub max_output: Option<usize>,
}

/// A call with its answer. Sensitive variables are masked in it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answered {
    /// The call's id.
    pub call: String,
    /// Its exit code, or why there is none.
    pub outcome: Outcome,
    /// Its standard output. Where there was too much, a line in the middle says how much is left out.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub stdout: Vec<u8>,
    /// Its standard error, in the same way.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub stderr: Vec<u8>,
    /// How many bytes are left out.
    pub omitted: u64,
    /// How long it took.
    pub duration_ms: u64,
    /// What the caller should know, such as that the shell was replaced.
    pub notes: Vec<String>,
}

/// What a call gives next.
#[derive(Debug)]
pub enum CallOutput {
    /// Bytes that it wrote.
    Bytes(Stream, Vec<u8>),
    /// This many bytes came while no caller was keeping up, and were not kept.
    Omitted(u64),
    /// Its end, with the journal's entry. Nothing follows.
    Ended(Outcome, Box<Call>),
}

/// A call that has been sent. If the launch's keeper dies, it goes on through a new one.
pub struct RunningCall {
    launcher: Launcher,
    call: ShellCall,
    client: Client,
    shown: u64,
    after_gap: Option<CallOutput>,
}

impl ShellCall {
    /// A call to the main shell, with no timeout.
    pub fn new(id: &LaunchId, command: impl Into<String>) -> Self {
        Self { id: id.clone(), command: command.into(), shell: None, call: None, timeout: None, max_output: None }
    }

    pub(crate) fn shell_name(&self) -> Result<Name> {
        self.shell.clone().map_or_else(|| DEFAULT_SHELL.parse(), Ok)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.command.len() > MAX_COMMAND_BYTES || self.command.contains('\0') {
            let rule = format!("a call's text is at most {} MiB, with no NUL byte", MAX_COMMAND_BYTES >> 20);
            return Err(Error::new("call.text", rule).hint("write the content to a file, and name that in the call"));
        }
        let is_id = |id: &String| (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|c| c.is_ascii_graphic());
        match self.call.iter().all(is_id) {
            true => Ok(()),
            false => Err(Error::new(
                "call.id",
                format!("a call's id is 1 to {MAX_ID_BYTES} ASCII characters, with no space"),
            )),
        }
    }
}

impl Launcher {
    /// Sends a call, and returns the way to its output. A caller that keeps reading gets all of it.
    pub async fn call(&self, mut call: ShellCall) -> Result<RunningCall> {
        self.permit(Needs::launch(&call.id)).await?;
        call.check()?;
        if call.call.is_none() {
            // Ids in order of time keep the journal's index cheap to add to.
            let (time, random) = (Timestamp::now().as_microsecond(), crate::util::random()? as u32);
            call.call = Some(format!("{time:x}{random:08x}"));
        }
        let client = self.send_call(&call, 0).await?;
        Ok(RunningCall { launcher: self.clone(), call, client, shown: 0, after_gap: None })
    }

    async fn send_call(&self, call: &ShellCall, from: u64) -> Result<Client> {
        let mut client = self.client(&call.id, None).await?;
        // A failure to send shows as a failure to receive.
        let _ = client.to.send(&Request::Call { call: call.clone(), from }, &[]).await;
        Ok(client)
    }
}

impl RunningCall {
    /// The call's id, by which it can be cancelled or asked for again.
    pub fn id(&self) -> &str {
        self.call.call.as_deref().unwrap_or_default()
    }

    /// The next output, or the end. The future must not be dropped halfway and then asked for again.
    pub async fn next(&mut self) -> Result<CallOutput> {
        if let Some(output) = self.after_gap.take() {
            return Ok(output);
        }
        let mut tries = 0..RECONNECTS;
        let (at, length, output) = loop {
            match self.client.from.receive().await {
                Ok((Reply::Output(stream, at), bytes)) => break (at, bytes.len(), CallOutput::Bytes(stream, bytes)),
                Ok((Reply::Done(answer), _)) => {
                    let call: Call = decode(answer)?;
                    let outcome = call.outcome.clone().ok_or_else(keeper_lost)?;
                    break (call.output_bytes, 0, CallOutput::Ended(outcome, Box::new(call)));
                }
                Ok(_) => {}
                Err(_) => {
                    let again = match tries.next() {
                        Some(_) => self.launcher.send_call(&self.call, self.shown).await,
                        None => Err(keeper_lost()),
                    };
                    self.client = again.map_err(|cause| {
                        Error::new("call.unanswered", format!("outcome unknown: {cause}")).hint(format!(
                            "the same call with the id {} gets its answer, and never runs it twice",
                            self.id()
                        ))
                    })?;
                }
            }
        };
        let gap = at.saturating_sub(std::mem::replace(&mut self.shown, at + length as u64));
        if gap == 0 {
            return Ok(output);
        }
        self.after_gap = Some(output);
        Ok(CallOutput::Omitted(gap))
    }

    /// Reads to the end, and keeps at most [`ShellCall::max_output`] of each stream.
    pub async fn answer(&mut self) -> Result<Answered> {
        let half = self.call.max_output.unwrap_or(KEPT_OUTPUT_BYTES) / 2;
        let (mut streams, mut last) = (<[Bounded; 2]>::default(), Stream::Stdout);
        loop {
            match self.next().await? {
                CallOutput::Bytes(stream, bytes) => {
                    streams[stream as usize].push(&bytes, half);
                    last = stream;
                }
                CallOutput::Omitted(bytes) => streams[last as usize].skip(bytes),
                CallOutput::Ended(outcome, call) => {
                    let omitted = streams.iter().map(|stream| stream.omitted).sum();
                    let ([stdout, stderr], Call { id, duration_ms, notes, .. }) = (streams.map(Bounded::finish), *call);
                    return Ok(Answered { call: id, outcome, stdout, stderr, omitted, duration_ms, notes });
                }
            }
        }
    }
}

impl Operation for ShellCall {
    type Output = Answered;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Answered> {
        launcher.call(self).await?.answer().await
    }
}

/// The start and the end of a stream.
#[derive(Default)]
struct Bounded {
    head: Vec<u8>,
    omitted: u64,
    tail: VecDeque<u8>,
}

impl Bounded {
    fn push(&mut self, bytes: &[u8], half: usize) {
        let room = if self.omitted > 0 { 0 } else { half - self.head.len() };
        let (head, tail) = bytes.split_at(room.min(bytes.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.omitted += self.tail.drain(..self.tail.len().saturating_sub(half)).len() as u64;
    }

    fn skip(&mut self, bytes: u64) {
        self.omitted += bytes + std::mem::take(&mut self.tail).len() as u64;
    }

    fn finish(mut self) -> Vec<u8> {
        if self.omitted > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.omitted).as_bytes());
        }
        self.head.extend(self.tail);
        self.head
    }
}
