//! Runs the program in the sandbox that moves files and connections. It is one of the agent's commands like any other.

use prestage_model::{Context, Error, LaunchId, Outcome, Result};
use prestage_wire::Stream;
use prestage_wire::inside::{CARRY, HOME};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::Launcher;
use crate::launch::{Exec, Output};

const MAX_COMPLAINT_BYTES: usize = 2000;

pub struct Carry<'a> {
    pub id: &'a LaunchId,
    pub args: &'a [&'a str],
    /// The code of its failure, and what follows "could not" in the message.
    pub doing: (&'static str, String),
    pub masked: bool,
}

/// A path as a shell would read it. One that is relative starts in the repository's folder.
pub fn with_home(path: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{HOME}{rest}"),
        _ if path.is_empty() => ".".into(),
        _ => path.into(),
    }
}

impl Carry<'_> {
    pub async fn run(
        self,
        launcher: &Launcher,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
    ) -> Result<()> {
        let (code, doing) = &self.doing;
        let argv = [CARRY].iter().chain(self.args).map(ToString::to_string).collect();
        let mut process =
            launcher.start_process(self.id, Exec { argv, input: true, ..Exec::default() }, self.masked).await?;
        let feeder = process.input();
        let feed = async {
            feeder.feed(input).await;
            std::future::pending().await
        };
        let read = async {
            let mut complaint = Vec::new();
            loop {
                match process.next().await? {
                    Output::Bytes(Stream::Stdout, bytes) => output.write_all(&bytes).await.or_fail(code, doing)?,
                    Output::Bytes(Stream::Stderr, bytes) => {
                        complaint.extend(bytes.iter().take(MAX_COMPLAINT_BYTES - complaint.len()))
                    }
                    Output::Ended(ended) => return Result::<_>::Ok((ended.outcome, complaint)),
                }
            }
        };
        let (outcome, complaint) = tokio::select! {
            never = feed => never,
            ended = read => ended?,
        };
        let cause = match outcome {
            Outcome::Exited { code: 0 } => return output.shutdown().await.or_fail(code, doing),
            Outcome::Unknown { reason } => {
                return Err(Error::new(
                    "call.unanswered",
                    format!("outcome unknown of the attempt to {doing}: {reason}"),
                ));
            }
            Outcome::DidNotRun { reason } => reason,
            Outcome::Exited { code } if complaint.is_empty() => format!("it ended with code {code}"),
            Outcome::Exited { .. } | Outcome::TimedOut => String::from_utf8_lossy(&complaint).trim().into(),
        };
        Err(Error::new(code, format!("could not {doing}: {cause}")))
    }
}
