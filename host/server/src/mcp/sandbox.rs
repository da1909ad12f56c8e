//! The tools that act inside a sandbox. Each type's docs are written for the model.

use std::convert::Infallible;
use std::time::Duration;

use prestage::calls::{self, Answered, CancelCall, FileContent, MAX_FILE_BYTES, ShellCall};
use prestage::model::Outcome;
use prestage::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::bounded::{MAX_BYTES, page};
use super::tool::{Answer, Session, Tool};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// Run bash text in the sandbox, in a shell that keeps its folder and exports between calls. It starts in the
/// repository, has sudo and reads no input. The answer is the output and then the outcome. Start a server with `&`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bash {
    /// The launch.
    id: String,
    /// The bash text.
    command: String,
    /// End the command after this long, with all that it started. Default: 120.
    timeout_seconds: Option<std::num::NonZeroU32>,
    /// The name of another shell, to run commands side by side.
    shell: Option<String>,
}

impl Tool for Bash {
    const NAME: &str = "bash";
    const CANCELS_ITSELF: bool = true;

    async fn call(self, session: &Session) -> Result<Answer> {
        let id = session.launch(&self.id).await?;
        let limit = self.timeout_seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.get().into()));
        let shell = self.shell.map(|name| name.parse()).transpose()?;
        let (timeout, max_output) = (Some(limit), Some(MAX_BYTES / 2));
        let mut running = session
            .launcher
            .call(ShellCall { shell, timeout, max_output, ..ShellCall::new(&id, self.command) })
            .await?;
        let cancel = CancelCall { id, call: running.id().into() };
        let Answered { stdout, stderr, notes, outcome, .. } = tokio::select! {
            answered = running.answer() => answered?,
            never = cancel_when_asked(session, cancel) => match never {},
        };

        let mut text = String::new();
        for (label, bytes) in [("", stdout), ("[stderr]\n", stderr)].iter().filter(|(_, bytes)| !bytes.is_empty()) {
            let end = if bytes.ends_with(b"\n") { "" } else { "\n" };
            text += &format!("{label}{}{end}", String::from_utf8_lossy(bytes));
        }
        text.extend(notes.iter().map(|note| format!("[{note}]\n")));
        text += &match &outcome {
            Outcome::Exited { code } => format!("[exit code {code}]"),
            Outcome::TimedOut => format!("[timed out after {} s, and was ended]", limit.as_secs()),
            Outcome::DidNotRun { reason } => format!("[did not run: {reason}]"),
            Outcome::Unknown { reason } => format!("[outcome unknown: {reason}. Check before you run it again]"),
        };
        Ok(Answer { text, is_error: outcome != Outcome::Exited { code: 0 } })
    }
}

/// A cancellation can overtake its call, so it is repeated until the call is answered.
async fn cancel_when_asked(session: &Session, cancel: CancelCall) -> Infallible {
    session.cancel.cancelled().await;
    loop {
        let _ = session.launcher.run(cancel.clone()).await;
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Read a text file in the sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    /// The launch.
    id: String,
    /// The file: absolute, or from the top of the repository.
    path: String,
    /// The line to start at, from 1.
    offset: Option<usize>,
    /// The most lines to read.
    limit: Option<usize>,
}

impl Tool for ReadFile {
    const NAME: &str = "read_file";
    const IS_READ_ONLY: bool = true;

    async fn call(self, session: &Session) -> Result<Answer> {
        let (id, path) = (session.launch(&self.id).await?, self.path);
        let read = calls::ReadFile { id, path: path.clone(), offset: 0, max_bytes: None };
        let FileContent { content, truncated } = session.launcher.run(read).await?;
        if truncated || content.contains(&0) {
            let problem = if truncated { format!("over {} MiB", MAX_FILE_BYTES >> 20) } else { "not text".into() };
            return Err(Error::new("file.read", format!("{path} is {problem}")).hint("look at it with bash"));
        }
        let text = String::from_utf8_lossy(&content);
        Ok(Answer::text(page(&text, self.offset, self.limit)))
    }
}

/// Make or replace a file in the sandbox, and any folders that it needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    /// The launch.
    id: String,
    /// The file: absolute, or from the top of the repository.
    path: String,
    /// The whole of it.
    content: String,
}

impl Tool for WriteFile {
    const NAME: &str = "write_file";

    async fn call(self, session: &Session) -> Result<Answer> {
        let done = format!("Wrote {} bytes to {}.", self.content.len(), self.path);
        let write =
            calls::WriteFile { id: session.launch(&self.id).await?, path: self.path, content: self.content.into() };
        session.launcher.run(write).await.map(|()| Answer::text(done))
    }
}

/// Replace exact text in a file in the sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    /// The launch.
    id: String,
    /// The file: absolute, or from the top of the repository.
    path: String,
    /// The text to replace, which must occur exactly once.
    old: String,
    /// What takes its place.
    new: String,
    /// Replace it wherever it occurs.
    #[serde(default)]
    all: bool,
}

impl Tool for EditFile {
    const NAME: &str = "edit_file";

    async fn call(self, session: &Session) -> Result<Answer> {
        let _one_at_a_time = session.editing.lock().await;
        let Self { id, path, old, new, all } = self;
        let count =
            session.launcher.run(calls::EditFile { id: session.launch(&id).await?, path, old, new, all }).await?;
        Ok(Answer::text(format!("Replaced in {count} {}.", if count == 1 { "place" } else { "places" })))
    }
}
