//! The tools that make, inspect and end launches. Each type's docs are written for the model.

use prestage::launch::{self, ListLaunches, NewLaunch, ReadLog, ReadTimeline};
use prestage::model::{Choice, EventKind, Status};
use prestage::scan::ScanRepository;
use prestage::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::bounded::page;
use super::tool::{Answer, Session, Tool};

const MAX_LISTED: usize = 50;

/// Tell how to install, start and test a repository, and which services and secrets it needs. Runs none of its code.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    /// A folder in a git checkout, or a git URL. Default: the user's current repository.
    repo: Option<String>,
}

impl Tool for Scan {
    const NAME: &str = "scan";
    const IS_READ_ONLY: bool = true;

    async fn call(self, session: &Session) -> Result<Answer> {
        let repository = session.reach.repository(self.repo.as_deref())?;
        Answer::json(&session.launcher.run(ScanRepository { repository, reference: None, scope: None }).await?)
    }
}

/// Start a sandbox with a copy of the repository, run the project's setup in it, and return the id that the other
/// tools take. Read its warnings: the sandbox may be ready although setup failed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// A folder in a git checkout, or a git URL. Default: the user's current repository, with uncommitted edits.
    repo: Option<String>,
    /// Put no repository in the sandbox.
    #[serde(default)]
    no_repo: bool,
    /// One of the project's setup profiles, in place of its default.
    profile: Option<String>,
    /// Run no setup.
    #[serde(default)]
    no_profile: bool,
}

impl Tool for Launch {
    const NAME: &str = "launch";

    // There is no `ref`: with one, a client could have setup run its own pulled work, with the profile's secrets.
    async fn call(self, session: &Session) -> Result<Answer> {
        if self.no_repo && self.repo.is_some() || self.no_profile && self.profile.is_some() {
            return Err(Error::new("mcp.arguments", "no_repo excludes repo, and no_profile excludes profile"));
        }
        let repository = (!self.no_repo).then(|| session.reach.repository(self.repo.as_deref())).transpose()?;
        let choice = self.profile.map_or(if self.no_profile { Choice::None } else { Choice::Default }, Choice::Named);
        let launch = session.launcher.run(NewLaunch { repository, choice, ..NewLaunch::default() }).await?;
        let events = session.launcher.run(ReadTimeline { id: launch.id.clone(), after: 0, limit: None }).await?;
        let mut shown = json!(launch);
        for event in events {
            if let EventKind::RepositoryReady { dir, .. } = event.kind {
                shown["dir"] = dir.into();
            }
        }
        Ok(Answer { is_error: launch.status != Status::Ready, ..Answer::json(&shown)? })
    }
}

/// Show how the repository's files differ from when the sandbox became ready, committed or not.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// The launch.
    id: String,
    /// Show only the files, and how much each changed.
    #[serde(default)]
    stat: bool,
    /// The line of the patch to start at, from 1.
    offset: Option<usize>,
}

impl Tool for Diff {
    const NAME: &str = "diff";
    const IS_READ_ONLY: bool = true;

    async fn call(self, session: &Session) -> Result<Answer> {
        let found = session
            .launcher
            .run(launch::Diff { id: session.launch(&self.id).await?, stat: self.stat, masked: true })
            .await?;
        let mut text = match &found.patch[..] {
            [] => "[no file differs]".into(),
            patch => page(&String::from_utf8_lossy(patch), self.offset, None),
        };
        if !found.other_work.is_empty() {
            text += &format!("\n[not shown: {}]", found.other_work.join(", "));
        }
        Ok(Answer::text(text))
    }
}

/// Show what happened in a launch, one JSON event a line: setup's steps, warnings, and the causes of failures.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Timeline {
    /// The launch.
    id: String,
    /// The event to start at, from 1.
    offset: Option<usize>,
}

impl Tool for Timeline {
    const NAME: &str = "timeline";
    const IS_READ_ONLY: bool = true;

    async fn call(self, session: &Session) -> Result<Answer> {
        let events =
            session.launcher.run(ReadTimeline { id: session.launch(&self.id).await?, after: 0, limit: None }).await?;
        let lines: String = events.iter().map(|event| format!("{}\n", json!(event))).collect();
        Ok(Answer::text(page(&lines, self.offset, None)))
    }
}

/// Show the output of setup and of the services that it started.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    /// The launch.
    id: String,
    /// The line to start at, from 1. Default: the start and the end of a long log.
    offset: Option<usize>,
}

impl Tool for Logs {
    const NAME: &str = "logs";
    const IS_READ_ONLY: bool = true;

    async fn call(self, session: &Session) -> Result<Answer> {
        let log = session.launcher.run(ReadLog { id: session.launch(&self.id).await?, after: 0 }).await?;
        let text = String::from_utf8_lossy(&[log.lines, log.partial].concat()).into_owned();
        Ok(Answer::text(if self.offset.is_some() { page(&text, self.offset, None) } else { text }))
    }
}

/// List the launches that are running or stopped, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {}

impl Tool for List {
    const NAME: &str = "list";
    const IS_READ_ONLY: bool = true;

    async fn call(self, session: &Session) -> Result<Answer> {
        let mut launches = session.launcher.run(ListLaunches::default()).await?;
        launches.retain(|launch| session.reach.covers(launch));
        let older = launches.split_off(launches.len().min(MAX_LISTED));
        Answer::json(&json!({ "launches": launches, "older_left_out": older.len() }))
    }
}

/// A tool that takes only a launch, and answers with the JSON of one operation on it.
macro_rules! on_a_launch {
    ($(#[$docs:meta])* $tool:ident, $name:literal, |$id:ident| $operation:expr) => {
        $(#[$docs])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $tool {
            /// The launch.
            id: String,
        }

        impl Tool for $tool {
            const NAME: &str = $name;

            async fn call(self, session: &Session) -> Result<Answer> {
                let $id = session.launch(&self.id).await?;
                Answer::json(&session.launcher.run($operation).await?)
            }
        }
    };
}

on_a_launch!(
    /// Hand the work, committed or not, to the user as a new branch in their checkout. It changes none of their
    /// files. Tell the user the branch and the merge command.
    Pull, "pull", |id| launch::Pull { id, into: None, caller_dir: std::env::current_dir().ok() }
);
on_a_launch!(
    /// End all that runs in a sandbox, and keep its files.
    Stop, "stop", |id| launch::Stop { id }
);
on_a_launch!(
    /// Bring a stopped sandbox back, with its files but without its services.
    Start, "start", |id| launch::Start { id }
);
on_a_launch!(
    /// Remove a sandbox. This is refused while it holds work that has not been pulled.
    Remove, "remove", |id| launch::Remove { id, force: false }
);
