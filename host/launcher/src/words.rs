//! The timeline's events in words, for the command line and the console alike.

use prestage_model::{BoundHost, EventKind, Outcome, Script, Session};

/// Such as `1.5 s`.
pub fn duration(millis: u64) -> String {
    match millis {
        0..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{:.1} s", millis as f64 / 1000.0),
        _ => format!("{} min {} s", millis / 60_000, millis / 1000 % 60),
    }
}

/// How a command ended, to follow its name.
pub fn outcome(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Exited { code } => format!("exited with code {code}"),
        Outcome::TimedOut => "timed out".into(),
        Outcome::DidNotRun { reason } => format!("did not run: {reason}"),
        Outcome::Unknown { reason } => format!("outcome unknown: {reason}"),
    }
}

/// A script at the start of a sentence.
pub fn title(script: Script) -> &'static str {
    match script {
        Script::Setup => "Setup",
        Script::Start => "The start script",
    }
}

/// How a session ended.
pub fn session(Session { complete, calls, lost }: &Session) -> String {
    let state = if *complete { "complete" } else { "incomplete" };
    format!("The session ended {state}; calls: {calls}{}", listed("; lost: ", lost))
}

/// `label` and the names, or nothing when there are none.
fn listed(label: &str, names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("{label}{}", names.join(", ")) }
}

/// A name as one field of the JSON has it.
fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(|word| word.replace('_', " ")))
        .unwrap_or_default()
}

/// One line, with names in backticks.
pub fn describe(event: &EventKind) -> String {
    match event {
        EventKind::ProfileResolved { profile: Some(name), revision: Some(revision), reason, .. } => {
            format!("Profile `{name}`, revision {revision}: {reason}")
        }
        EventKind::ProfileResolved { reason, .. } => format!("No profile: {reason}"),
        EventKind::RepositoryReady { dir, commit, local_edits } => {
            let commit = commit.as_ref().map_or("no commit yet", |commit| commit.get(..10).unwrap_or(commit));
            format!("Repository in {dir} at {commit}{}", if *local_edits { ", with local edits" } else { "" })
        }
        EventKind::SandboxStarted { image, backend } => format!("Sandbox started from image {image} ({backend})"),
        EventKind::RuntimePicked { tool, version, reason } => format!("Using {tool} {version}: {reason}"),
        EventKind::SnapshotMissed { reason } => format!("No snapshot fits: {reason}"),
        EventKind::SnapshotAwaited => "Waiting for another launch, which is making the snapshot".into(),
        EventKind::SnapshotUsed { snapshot } => format!("Starting from snapshot {snapshot}"),
        EventKind::SnapshotSaved { snapshot, bytes, duration_ms } => {
            format!("Saved snapshot {snapshot}, {} ({})", bytesize::ByteSize(*bytes), duration(*duration_ms))
        }
        EventKind::SnapshotSkipped { reason } => format!("No snapshot is made: {reason}"),
        EventKind::NetworkLimited { phase, limits } => {
            format!("Network for {}: {}", phase.as_str(), limits.join("; "))
        }
        EventKind::ConnectionBlocked(blocked) => blocked.to_string(),
        EventKind::SetupStarted { script, secrets } => {
            format!("{} started{}", title(*script), listed(" with the secrets ", secrets))
        }
        EventKind::StepStarted { name, .. } => format!("▸ {name}"),
        EventKind::StepFinished { name, duration_ms, ok } => {
            format!("{} {name} ({})", if *ok { "✓" } else { "✗" }, duration(*duration_ms))
        }
        EventKind::Progress { plugin, label, done, total } => {
            format!("{label}: {done}{} [{plugin}]", total.map(|total| format!(" of {total}")).unwrap_or_default())
        }
        EventKind::Annotation { plugin, level, message, file, line } => {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            let place = file.as_ref().map(|file| format!("{file}{line}: ")).unwrap_or_default();
            format!("{}: {place}{message} [{plugin}]", word(level))
        }
        EventKind::Diagnosis(diagnosis) => {
            format!("Cause: {}. Fix: {} [{}]", diagnosis.cause, diagnosis.fix, diagnosis.plugin)
        }
        EventKind::CredentialFound { plugin, credential, verdict, judged_by } => {
            let plugins =
                if plugin == judged_by { plugin } else { &format!("found by {plugin}, judged by {judged_by}") };
            format!("A credential ({credential}) was printed: {} [{plugins}]", word(verdict))
        }
        EventKind::PluginFailed { error, .. } => error.to_string(),
        EventKind::SetupFinished { script, outcome: ended, duration_ms } => {
            format!("{} {} ({})", title(*script), outcome(ended), duration(*duration_ms))
        }
        EventKind::Swept { files, deleted, duration_ms } => {
            format!(
                "Searched {files} changed files for secrets ({}){}",
                duration(*duration_ms),
                listed("; deleted ", deleted)
            )
        }
        EventKind::Brokered { name, hosts } => format!("{name} is brokered, only for {}", BoundHost::list(hosts)),
        EventKind::ServicesSealed { services } => format!("Secrets put out of reach{}", listed(" in ", services)),
        EventKind::HandedOver { variables, path_entries } => {
            let variables = if variables.is_empty() { "no variables".into() } else { variables.join(", ") };
            format!(
                "Handed over {variables} and {path_entries} PATH {}",
                if *path_entries == 1 { "entry" } else { "entries" }
            )
        }
        EventKind::Warning { message } => format!("warning: {message}"),
        EventKind::Ready { duration_ms } => format!("Ready in {}", duration(*duration_ms)),
        EventKind::Failed { error } => format!("Failed: {error}"),
        EventKind::AgentStarted { program } => format!("Agent started: {program}"),
        EventKind::AgentFinished { outcome: ended } => format!("Agent {}", outcome(ended)),
        EventKind::CallFinished { command, outcome: ended, duration_ms, notes, .. } => {
            let (command, took) = (command.replace('\n', " "), duration(*duration_ms));
            format!("Call `{command}` {} ({took}){}", outcome(ended), listed("; ", notes))
        }
        EventKind::VariablesChanged { names } => listed("Variables changed: ", names),
        EventKind::WorkerReplaced { silent } => {
            format!("Replaced a worker that had {}", if *silent { "fallen silent" } else { "ended" })
        }
        EventKind::RunnerStarted => "The sandbox had no runner; started one".into(),
        EventKind::RunnerMissing { next_start_ms } => {
            format!("The sandbox has no runner again; the next starts in {}", duration(*next_start_ms))
        }
        EventKind::SessionHeld { reason } => format!("The session goes on: {reason}"),
        EventKind::SessionEnded(session) => self::session(session),
        EventKind::Stopped { reason } => format!("Stopped: {reason}"),
        EventKind::Resumed { services_down } => {
            format!("Resumed{}", listed("; these services are down: ", services_down))
        }
        EventKind::Restarting { left_behind } => format!("Restarting; {}", left_behind.join("; ")),
        EventKind::Pulled { branch } => format!("Pulled as {branch}"),
        EventKind::Pushed { remote, branch } => format!("Pushed to {remote} as {branch}"),
        EventKind::Removed => "Removed".into(),
    }
}
