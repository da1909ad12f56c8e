//! A run of `prestage setup`, as it is stored and shown. It holds no secret's value.

use std::path::PathBuf;

use jiff::Timestamp;
use prestage_model::{BoundHost, Error, LaunchId, ProfileRef, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Record;

/// One go at setting a project up, from the scan to the proof, with any waits for a person between.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetupRun {
    /// Its name.
    pub id: String,
    /// Where it stands.
    pub status: SetupStatus,
    /// The project.
    pub scope: Scope,
    /// The folder or URL, without credentials.
    pub repository: String,
    /// When it began.
    #[schemars(with = "prestage_model::Time")]
    pub created: Timestamp,
    /// The names of the values that it waits for.
    pub missing: Vec<String>,
    /// The same, each with where it was found and how to give it.
    pub needs: Vec<Need>,
    /// A person's default profile, if the run waits to hear what becomes of it.
    pub existing_profile: Option<ProfileRef>,
    /// Its sandboxes, oldest first. Each has a timeline and a log, and the last may be under way.
    pub launches: Vec<LaunchId>,
    /// What it has done so far, the model's transcript included.
    pub log: Vec<Note>,
    /// What the checks saw in the clean replay.
    pub proof: Option<Proof>,
    /// A PNG file on the host: the proof, or else the last page that was refused.
    pub screenshot: Option<PathBuf>,
    /// What it learned.
    pub record: Option<Record>,
    /// Where that was written. A repository given by its URL has no checkout to write to.
    pub record_file: Option<PathBuf>,
    /// The profile that it made the project's default.
    pub profile: Option<ProfileRef>,
    /// Whether the next launch will start from a snapshot.
    pub warm: bool,
    /// The model's billable tokens.
    pub tokens: u64,
    /// What a person should know.
    pub warnings: Vec<String>,
    /// Why it failed, or the failure that made it ask.
    pub error: Option<Error>,
}

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SetupStatus {
    /// It has all that it knows to ask for, and has not been run.
    Pending,
    /// Under way.
    Running,
    /// It waits for values, or for a word on an existing profile.
    NeedsInput,
    /// The project is proven, and has its profile.
    Ready,
    /// Nothing that was tried worked.
    Failed,
}

impl SetupStatus {
    /// Whether [`super::RunSetup`] would take it further.
    pub fn can_go_on(self) -> bool {
        matches!(self, Self::Pending | Self::NeedsInput)
    }
}

/// A value that only a person can give.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Need {
    /// Its name.
    pub name: String,
    /// How to store it.
    pub store_as: Storage,
    /// The file and line that ask for it, or the failure that did.
    pub found: String,
    /// For a registry's token, the only hosts that it goes to. With none, the install steps hold the value.
    pub hosts: Vec<BoundHost>,
    /// The command that supplies it.
    pub command: String,
    /// Whether the app would be tried without it.
    pub optional: bool,
}

/// How a needed value is stored, which decides who gets it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    /// As a secret, for the install steps alone.
    Secret,
    /// As a sensitive variable of the project, for the running app.
    Variable,
}

/// What becomes of a default profile that a person wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    /// It runs ahead of the new one, on every launch.
    First,
    /// The new one takes its place as this project's default. It stays as it is.
    Replace,
}

/// One entry of a run's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    /// When.
    #[schemars(with = "prestage_model::Time")]
    pub time: Timestamp,
    /// One line.
    pub text: String,
    /// What it is about, such as the output of the model's command.
    pub detail: Option<String>,
}

/// What Prestage's own checks saw.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// Which check.
    pub kind: ProofKind,
    /// Where the browser ended up, inside the sandbox.
    pub url: Option<String>,
    /// The page's title.
    pub title: Option<String>,
    /// Whether the stored login was used, and accepted.
    pub signed_in: bool,
    /// The start of the page's text or the API's answer, or the end of the tests' output.
    pub text: String,
}

/// The kinds of proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProofKind {
    /// A page that is neither blank nor an error.
    Page,
    /// An API's answer.
    Answer,
    /// Passing tests.
    Tests,
}
