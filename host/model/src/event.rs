use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::{Blocked, Phase};
use crate::{Diagnosis, Error, LeakVerdict, Scope, Session, Severity};

/// One entry of a launch's timeline. Text in it is already masked, and it holds no variable's value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// The place in the timeline, from 1.
    pub seq: u64,
    /// When it happened.
    #[schemars(with = "crate::Time")]
    pub time: Timestamp,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What can happen in a launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum EventKind {
    /// The launch chose what to run.
    ProfileResolved {
        /// The profile's name, or nothing when a script was given or none runs.
        profile: Option<String>,
        /// Where the profile is kept.
        scope: Option<Scope>,
        /// The profile's revision.
        revision: Option<u32>,
        /// Why, level by level.
        reason: String,
    },
    /// The repository is in the sandbox.
    RepositoryReady {
        /// Where it is inside the sandbox.
        dir: String,
        /// The commit that is checked out, unless the repository has none.
        commit: Option<String>,
        /// Whether uncommitted edits went in too.
        local_edits: bool,
    },
    /// A sandbox is running.
    SandboxStarted {
        /// The image's name.
        image: String,
        /// The backend's name.
        backend: String,
    },
    /// A version that the repository pins is the one on `PATH`.
    RuntimePicked {
        /// Such as `node`.
        tool: String,
        /// In full.
        version: String,
        /// What asks for it, in a sentence.
        reason: String,
    },
    /// No snapshot fits, so setup runs.
    SnapshotMissed {
        /// What changed since the nearest one.
        reason: String,
    },
    /// Another launch is making the snapshot that this one needs.
    SnapshotAwaited,
    /// The launch starts from a snapshot, in place of running setup.
    SnapshotUsed {
        /// Its id.
        snapshot: String,
    },
    /// What setup made became a snapshot.
    SnapshotSaved {
        /// Its id.
        snapshot: String,
        /// The disk that it takes.
        bytes: u64,
        /// The time from the end of setup's services, sweep included.
        duration_ms: u64,
    },
    /// The profile asks for a snapshot, and none is made.
    SnapshotSkipped {
        /// Why.
        reason: String,
    },
    /// From here on the sandbox's network is not open.
    NetworkLimited {
        /// Whose network it is.
        phase: Phase,
        /// Each list that a destination must be on, in words.
        limits: Vec<String>,
    },
    /// The network's policy refused a destination for the first time.
    ConnectionBlocked(Blocked),
    /// A script began.
    SetupStarted {
        /// Which.
        script: Script,
        /// The names of the variables that hold its secrets.
        secrets: Vec<String>,
    },
    /// The sandbox holds a placeholder for a secret or a variable, whose value is put into requests on their way out.
    Brokered {
        /// The environment variable.
        name: String,
        /// The only hosts that get the value.
        hosts: Vec<crate::BoundHost>,
    },
    /// A step began.
    StepStarted {
        /// The step's name.
        name: String,
        /// The plugin that saw it.
        plugin: String,
    },
    /// A step ended.
    StepFinished {
        /// The step's name.
        name: String,
        /// How long it took.
        duration_ms: u64,
        /// False for the step in which the script failed.
        ok: bool,
    },
    /// A parser saw how far something has come.
    Progress {
        /// The parser.
        plugin: String,
        /// What is under way.
        label: String,
        /// How much of it is done.
        done: u64,
        /// How much there is, if that is known.
        total: Option<u64>,
    },
    /// A parser saw a remark.
    Annotation {
        /// The parser.
        plugin: String,
        /// How much it matters.
        level: Severity,
        /// The text.
        message: String,
        /// The file that it is about.
        file: Option<String>,
        /// The line in that file, from 1.
        line: Option<u32>,
    },
    /// A parser explained a failure.
    Diagnosis(Diagnosis),
    /// A leak policy found a credential of this kind in the output for the first time.
    CredentialFound {
        /// The policy that found it.
        plugin: String,
        /// Its kind, such as `github-token`.
        credential: String,
        /// The strictest verdict on it.
        verdict: LeakVerdict,
        /// The policy that gave that verdict.
        judged_by: String,
    },
    /// A plugin broke a limit or crashed.
    PluginFailed {
        /// Its name.
        plugin: String,
        /// What it did, and what that cost.
        error: Error,
    },
    /// A script ended.
    SetupFinished {
        /// Which.
        script: Script,
        /// How it ended.
        outcome: Outcome,
        /// How long it took.
        duration_ms: u64,
    },
    /// The files that setup changed were searched for secrets.
    Swept {
        /// How many files were read.
        files: u64,
        /// Temporary files that held a secret and were deleted.
        deleted: Vec<String>,
        /// How long it took.
        duration_ms: u64,
    },
    /// Services that were given a secret live on, out of the agent's sight.
    ServicesSealed {
        /// Their program names.
        services: Vec<String>,
    },
    /// The script's variables and folders became the agent's.
    HandedOver {
        /// The variables' names.
        variables: Vec<String>,
        /// How many folders went ahead of `PATH`.
        path_entries: usize,
    },
    /// Something that the user should know, which does not stop the launch.
    Warning {
        /// The text.
        message: String,
    },
    /// The sandbox is ready for the agent.
    Ready {
        /// The time since the launch or resumption began.
        duration_ms: u64,
    },
    /// The launch stopped short of ready.
    Failed {
        /// Why.
        error: Error,
    },
    /// The agent began.
    AgentStarted {
        /// Its program's name.
        program: String,
    },
    /// The agent ended.
    AgentFinished {
        /// How it ended.
        outcome: Outcome,
    },
    /// A shell call was answered.
    CallFinished {
        /// Its id.
        call: String,
        /// The start of its text.
        command: String,
        /// How it ended.
        outcome: Outcome,
        /// How long it took.
        duration_ms: u64,
        /// What else its caller was told, such as that its shell was replaced.
        notes: Vec<String>,
    },
    /// The sandbox got the project's variables as they now are.
    VariablesChanged {
        /// The names of those that were set or removed.
        names: Vec<String>,
    },
    /// The runner's watchdog started a new worker.
    WorkerReplaced {
        /// Whether the one before had fallen silent, as opposed to ended.
        silent: bool,
    },
    /// The sandbox had no runner, and the host started one.
    RunnerStarted,
    /// The sandbox has no runner, and it is too soon to start another.
    RunnerMissing {
        /// How long until one is started.
        next_start_ms: u64,
    },
    /// The session was asked to end, and may not yet.
    SessionHeld {
        /// Why.
        reason: String,
    },
    /// A session that was driven by calls ended with all of them answered.
    SessionEnded(Session),
    /// The sandbox was stopped, and its files were kept.
    Stopped {
        /// Why.
        reason: String,
    },
    /// A stopped sandbox came back.
    Resumed {
        /// Services that setup left running and that are no longer up.
        services_down: Vec<String>,
    },
    /// The launch is about to be set up again in a fresh sandbox.
    Restarting {
        /// What will not carry over.
        left_behind: Vec<String>,
    },
    /// The agent's work became a branch on the host.
    Pulled {
        /// The branch.
        branch: String,
    },
    /// The agent's commits went to a remote.
    Pushed {
        /// Its URL, without credentials.
        remote: String,
        /// The branch there.
        branch: String,
    },
    /// The sandbox and its files are gone.
    Removed,
}

/// One of a profile's two scripts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Script {
    /// The one that makes files, which a snapshot can keep.
    Setup,
    /// The one that starts services.
    Start,
}

impl Script {
    /// What messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Start => "the start script",
        }
    }
}

/// How a command ended. Nothing claims more than it knows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Outcome {
    /// It ran to its end.
    Exited {
        /// Its exit code, or 128 plus the signal that ended it.
        code: i32,
    },
    /// It was ended at its deadline.
    TimedOut,
    /// It never started.
    DidNotRun {
        /// Why.
        reason: String,
    },
    /// It may have started, and its end was not seen.
    Unknown {
        /// Why.
        reason: String,
    },
}
