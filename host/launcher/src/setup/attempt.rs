//! Runs a record in a fresh sandbox, and says why it failed.

use std::time::Duration;

use prestage_model::{
    Choice, Diagnosis, Error, EventKind, FailurePolicy, Launch, LaunchId, Outcome, Result, Script, Setup,
};

use super::drive::Driver;
use super::{Proof, Record, scripts};
use crate::Launcher;
use crate::launch::{Exec, Extras, NewLaunch, Output, ReadLog, ReadTimeline, Remove, new_id};

/// How much of a command's output is kept, from its start and from its end.
const HEAD_BYTES: usize = 1500;
const TAIL_BYTES: usize = 4500;

/// The part of a record that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It has neither an app nor tests.
    Nothing,
    Install,
    Services,
    Build,
    Migrate,
    App,
    Page,
    Login,
    Tests,
}

pub struct Failure {
    pub stage: Stage,
    pub error: Error,
    pub diagnosis: Option<Diagnosis>,
    /// The end of what was printed or shown, masked.
    pub output: String,
}

impl Failure {
    pub fn new(stage: Stage, message: impl Into<String>, output: impl Into<String>) -> Self {
        Self { stage, error: Error::new("setup.unproven", message), diagnosis: None, output: output.into() }
    }

    pub fn problem(&self) -> &str {
        self.diagnosis.as_ref().map_or("", |diagnosis| &diagnosis.problem)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
    }
}

impl Driver<'_> {
    /// Gives the record with the URLs at which it was proven.
    pub async fn try_record(&mut self, record: &Record) -> Result<Result<Record, Failure>> {
        if record.start.is_empty() && record.test.is_empty() {
            let message = "neither a command that starts this project nor one that tests it was found";
            return Ok(Err(Failure::new(Stage::Nothing, message, "")));
        }
        self.run().screenshot = None;
        let setup = Setup { on_failure: FailurePolicy::Fail, ..self.once(record) };
        Ok(self.try_choice(record, Choice::Script(setup)).await?.map(|(record, _)| record))
    }

    /// A record's scripts, for a launch that keeps no snapshot.
    pub fn once(&self, record: &Record) -> Setup {
        Setup { snapshot: false, watch: Vec::new(), network: self.place.network(), ..self.setting().setup(record) }
    }

    pub async fn try_choice(&mut self, record: &Record, choice: Choice) -> Result<Result<(Record, Proof), Failure>> {
        let launch = self.launch(choice, !record.start.is_empty()).await?;
        let checked = match failure_of(self.launcher, &launch).await? {
            Some(failure) => Err(failure),
            None => self.prove(&launch.id, record).await?,
        };
        if launch.error.is_none() {
            self.launcher.run(Remove { id: launch.id, force: true }).await?;
        }
        let secrets = self.inputs.secrets();
        Ok(checked.map_err(|mut failure| {
            (failure.output, failure.error.message) =
                (secrets.mask_str(&failure.output), secrets.mask_str(&failure.error.message));
            failure
        }))
    }

    pub async fn launch(&mut self, choice: Choice, with_browser: bool) -> Result<Launch> {
        let browser = if with_browser { Some(self.launcher.browser_layer().await?) } else { None };
        let id = new_id()?;
        self.run().launches.push(id.clone());
        self.save().await?;
        let new = NewLaunch {
            id: Some(id),
            repository: Some(self.stored.request.repository.clone()),
            scope: self.stored.request.scope.clone(),
            image: self.image(),
            limits: self.place.limits(),
            choice,
            ..NewLaunch::default()
        };
        let launch = Box::pin(self.launcher.launch(new, Extras { lent: browser, ..Extras::default() })).await?;
        match launch.error {
            Some(error) if !error.code.starts_with("setup.") && !error.code.starts_with("leak.") => Err(error),
            _ => Ok(launch),
        }
    }

    pub fn image(&self) -> Option<String> {
        self.stored.request.image.clone().or(self.place.image())
    }
}

/// How a launch's scripts failed, whatever its policy made of that.
async fn failure_of(launcher: &Launcher, launch: &Launch) -> Result<Option<Failure>> {
    let (mut step, mut diagnosis, mut failed) = (String::new(), None, None);
    for event in launcher.run(ReadTimeline { id: launch.id.clone(), after: 0, limit: None }).await? {
        match event.kind {
            EventKind::StepStarted { name, .. } => step = name,
            EventKind::Diagnosis(found) => diagnosis = diagnosis.or(Some(found)),
            EventKind::SetupFinished { script, outcome, .. } if outcome != (Outcome::Exited { code: 0 }) => {
                failed = Some(script);
                break;
            }
            _ => {}
        }
    }
    let warned = failed.map(|_| Error::new("setup.failed", launch.warnings.join("; ")));
    let Some(error) = launch.error.clone().or(warned) else { return Ok(None) };
    let stage = match (failed, step.as_str()) {
        (Some(Script::Start), scripts::BUILD) => Stage::Build,
        (Some(Script::Start), scripts::MIGRATE) => Stage::Migrate,
        (_, scripts::FINISH | scripts::SERVICES) => Stage::Services,
        (Some(Script::Start), _) => Stage::App,
        _ => Stage::Install,
    };
    Ok(Some(Failure { stage, error, diagnosis, output: log_tail(launcher, &launch.id).await? }))
}

pub async fn log_tail(launcher: &Launcher, id: &LaunchId) -> Result<String> {
    let log = launcher.run(ReadLog { id: id.clone(), after: 0 }).await?;
    let all = [log.lines, log.partial].concat();
    Ok(readable(&all[all.len().saturating_sub(TAIL_BYTES)..]))
}

fn readable(bytes: &[u8]) -> String {
    console::strip_ansi_codes(&String::from_utf8_lossy(bytes)).replace('\0', "")
}

/// Runs bash text as an agent would. Of long output only the start and the end are kept.
pub async fn shell(
    launcher: &Launcher,
    id: &LaunchId,
    text: &str,
    input: &[u8],
    timeout: Duration,
) -> Result<(Outcome, String)> {
    let argv = ["bash", "-c", &format!("exec 2>&1\n{text}")].map(String::from).into();
    let mut process = launcher.exec(id, Exec { argv, input: true, timeout: Some(timeout), ..Exec::default() }).await?;
    let (to, input) = (process.input(), input.to_vec());
    tokio::spawn(async move {
        to.write(&input).await;
        to.close().await;
    });
    let (mut kept, mut left_out) = (Vec::new(), 0);
    loop {
        match process.next().await? {
            Output::Bytes(_, bytes) => {
                kept.extend(bytes);
                if kept.len() > HEAD_BYTES + TAIL_BYTES {
                    left_out += kept.drain(HEAD_BYTES..kept.len() - TAIL_BYTES).len();
                }
            }
            Output::Ended(ended) => {
                if left_out > 0 {
                    kept.splice(HEAD_BYTES..HEAD_BYTES, format!("\n[{left_out} bytes left out]\n").into_bytes());
                }
                return Ok((ended.outcome, readable(&kept)));
            }
        }
    }
}

pub fn describe(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Exited { code } => format!("exit code {code}"),
        Outcome::TimedOut => "timed out".into(),
        Outcome::DidNotRun { reason } => format!("did not run: {reason}"),
        Outcome::Unknown { reason } => format!("outcome unknown: {reason}"),
    }
}
