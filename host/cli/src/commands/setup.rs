use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{ExitCode, Stdio};

use prestage::launch::Repository;
use prestage::model::{ProfileRef, Scope};
use prestage::secrets::{SecretContent, SetSecret};
use prestage::setup::{
    Consent, FindSetup, LOGIN_PASSWORD, LOGIN_USER, ListSetups, Need, NewSetup, ProofKind, Record, ResumableSetups,
    RunSetup, SetupRun, SetupStatus, Step, Storage,
};
use prestage::variables::{NewVariable, SetVariables};
use prestage::{Error, Launcher};
use tokio::signal::unix::{SignalKind, signal};

use super::profile::settings::one_of;
use super::secret::read_value;
use crate::scope::ScopeFlag;
use crate::{live, output};

const NEEDS_INPUT: u8 = 3;

/// Set a project up, prove that it runs, and save that as its profile
///
/// It asks for secrets that only a person can give or, with no terminal, names them and exits with 3.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  prestage setup
  prestage setup --login demo@example.com --json < password.txt
  prestage setup --model openai:NAME --budget 100000")]
pub struct Setup {
    /// A folder or a git URL [default: the checkout that you are in]
    repo: Option<String>,
    /// The project [default: the repository's]
    #[arg(long, value_name = "ORG/WORKSPACE/PROJECT")]
    scope: Option<Scope>,
    /// The image for the profile [default: PRESTAGE_IMAGE, or the default image]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// Store a login for the app and sign in with it; the password comes from a hidden prompt or stdin
    #[arg(long, value_name = "USER")]
    login: Option<String>,
    /// Try without this secret
    #[arg(long, value_name = "NAME")]
    without: Vec<String>,
    /// Look for the app at this path, such as /api/orders
    #[arg(long)]
    path: Option<String>,
    /// Whether a default profile that a person wrote runs first, or gives way
    #[arg(long, value_name = "CHOICE", value_parser = one_of::<Consent>(&["first", "replace"]))]
    existing_profile: Option<Consent>,
    /// Pass over the repository's .prestage/env-setup.json
    #[arg(long)]
    fresh: bool,
    /// The model that takes over if the scan's plan fails: anthropic:NAME or openai:NAME
    #[arg(long, env = "PRESTAGE_MODEL")]
    model: Option<String>,
    /// The most billable tokens that it may use [default: 300000]
    #[arg(long, value_name = "TOKENS")]
    budget: Option<u64>,
    /// Print the run as JSON, also when it fails
    #[arg(long)]
    json: bool,
    /// Show the project's latest run, and start none
    #[arg(long, conflicts_with = "repo")]
    show: bool,
    /// Print the JSON Schema of .prestage/env-setup.json
    #[arg(long, conflicts_with_all = ["repo", "show"])]
    schema: bool,
    /// Go on with this waiting run
    #[arg(long, value_name = "ID", conflicts_with_all = ["repo", "show", "login", "without"])]
    resume: Option<String>,
}

impl Setup {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        if self.schema {
            return Ok(output::line(format!("{:#}", Record::schema())).map(|()| ExitCode::SUCCESS)?);
        }
        let (json, is_reading) = (self.json, self.show);
        let ended = self.finish(launcher).await;
        match &ended {
            Ok(run) if json => output::json(run)?,
            Ok(run) => show(run)?,
            Err(error) if json => {
                let error = error.downcast_ref().cloned().unwrap_or_else(|| Error::new("cli", error.to_string()));
                output::json(&serde_json::json!({ "status": "failed", "missing": [], "tokens": 0, "error": error }))?;
            }
            Err(_) => {}
        }
        match ended? {
            _ if is_reading => Ok(ExitCode::SUCCESS),
            SetupRun { status: SetupStatus::NeedsInput, .. } => Ok(NEEDS_INPUT.into()),
            SetupRun { error: Some(error), .. } => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    async fn finish(self, launcher: &Launcher) -> anyhow::Result<SetupRun> {
        if self.show {
            let scope = ScopeFlag { scope: self.scope }.resolve(launcher).await?;
            let none =
                Error::new("setup.unknown", format!("{scope} has never been set up")).hint("run `prestage setup`");
            return Ok(launcher.run(ListSetups { scope }).await?.into_iter().next().ok_or(none)?);
        }
        if let Some(id) = self.resume {
            return work(launcher, id).await;
        }
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        let repository = match self.repo.as_deref().map(Repository::parse) {
            Some(Repository::Folder(dir)) => Repository::Folder(std::path::absolute(dir)?),
            named => named.unwrap_or(Repository::Around(std::env::current_dir()?)),
        };
        let Self { scope, image, existing_profile, without, path, fresh, model, budget, mut login, .. } = self;
        let (model, ask_for_optional) = (model.filter(|model| !model.is_empty()), can_ask);
        let mut request = NewSetup {
            repository,
            scope,
            image,
            existing_profile,
            without,
            ask_for_optional,
            path,
            fresh,
            model,
            budget,
        };
        loop {
            let mut run = launcher.run(request.clone()).await?;
            if let Some(user) = login.take() {
                store_login(launcher, &run.scope, user).await?;
            }
            let has_run = run.status != SetupStatus::NeedsInput;
            if has_run {
                run = work(launcher, run.id).await?;
            }
            if run.status != SetupStatus::NeedsInput || !can_ask {
                return Ok(run);
            }
            let was_given = ask(launcher, &run, &mut request).await?;
            let is_unanswered = run.existing_profile.is_some() && request.existing_profile.is_none();
            if is_unanswered || (has_run && !was_given) {
                return Ok(run);
            }
        }
    }
}

/// An interruption still removes the run's sandboxes.
async fn work(launcher: &Launcher, id: String) -> anyhow::Result<SetupRun> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        run = live::shown(launcher, RunSetup { id: id.clone() }) => return Ok(run?),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    match launcher.run(FindSetup { id }).await? {
        SetupRun { status: SetupStatus::Running | SetupStatus::Pending, .. } => {
            Err(Error::new("setup.interrupted", "the run has not ended").hint("`prestage setup` follows it").into())
        }
        run => Ok(run),
    }
}

fn variable(name: &str, value: Vec<u8>) -> anyhow::Result<NewVariable> {
    let value =
        String::from_utf8(value).map_err(|_| Error::new("variable.value", format!("{name} is not UTF-8 text")))?;
    Ok(NewVariable { name: name.into(), value, sensitive: true, hosts: None })
}

async fn store_login(launcher: &Launcher, scope: &Scope, user: String) -> anyhow::Result<()> {
    let password = variable(LOGIN_PASSWORD, read_value(LOGIN_PASSWORD, "setup --login USER")?)?;
    if password.value.is_empty() {
        Err(Error::new("variable.value", "the password is empty").hint("type it at the prompt, or give it on stdin"))?;
    }
    let variables = vec![NewVariable { name: LOGIN_USER.into(), value: user, sensitive: false, hosts: None }, password];
    launcher.run(SetVariables { scope: scope.clone(), variables }).await?.warnings.iter().for_each(output::warn);
    Ok(())
}

/// Asks for what a run waits for, and tells whether any value was given.
async fn ask(launcher: &Launcher, run: &SetupRun, request: &mut NewSetup) -> anyhow::Result<bool> {
    if let Some(profile) = &run.existing_profile {
        output::note(format!("{} Should it run [f]irst, or be [r]eplaced for this project?", in_the_way(profile)));
        request.existing_profile = match io::stdin().lines().next().transpose()?.unwrap_or_default().trim() {
            "f" | "first" => Some(Consent::First),
            "r" | "replace" | "replaced" => Some(Consent::Replace),
            _ => return Ok(false),
        };
    }
    let mut was_given = false;
    for Need { name, store_as, found, command, hosts, .. } in &run.needs {
        output::note(format!(
            "{name} is needed ({found}){}. Press Enter to go without.",
            crate::binding::only_for(hosts)
        ));
        let (value, scope) = (read_value(name, command.trim_start_matches("prestage "))?, run.scope.clone());
        was_given |= !value.is_empty();
        let warnings = match store_as {
            _ if value.is_empty() => {
                request.without.push(name.clone());
                continue;
            }
            Storage::Secret => {
                let hosts = Some(hosts.clone()).filter(|hosts| !hosts.is_empty());
                launcher
                    .run(SetSecret { scope, name: name.clone(), content: SecretContent::Value(value), hosts })
                    .await?
                    .warnings
            }
            Storage::Variable => {
                launcher.run(SetVariables { scope, variables: vec![variable(name, value)?] }).await?.warnings
            }
        };
        warnings.iter().for_each(output::warn);
    }
    Ok(was_given)
}

fn in_the_way(ProfileRef { name, scope, .. }: &ProfileRef) -> String {
    format!("This project's default profile is `{name}` of {scope}, which a person wrote.")
}

/// Lets each run go on, in a process of its own, for which one of these names was the last missing.
pub async fn resume_waiting(launcher: &Launcher, scope: &Scope, names: &[String]) -> anyhow::Result<()> {
    for run in launcher.run(ResumableSetups { scope: scope.clone(), names: names.into() }).await? {
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command.args(["setup", "--resume", &run.id]).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        output::note(format!(
            "The setup of {} was waiting for that and goes on; `prestage setup` follows it.",
            run.scope
        ));
    }
    Ok(())
}

fn show(run: &SetupRun) -> io::Result<()> {
    let commands = |steps: &[Step]| {
        let with_dir =
            |step: &Step| step.run.clone() + &step.dir.as_ref().map(|dir| format!(" (in {dir})")).unwrap_or_default();
        steps.iter().map(with_dir).collect::<Vec<_>>().join("; ")
    };
    let record = run.record.clone().unwrap_or_default();
    let start: Vec<_> = record.start.into_iter().map(|app| Step { dir: app.dir, run: app.run, path: None }).collect();
    let proof = run.proof.as_ref().map(|proof| {
        let url = proof.url.as_deref().unwrap_or_default();
        let title = proof.title.as_ref().map(|title| format!(" ({title})")).unwrap_or_default();
        match proof.kind {
            ProofKind::Page => format!("the page at {url}{title}{}", if proof.signed_in { ", signed in" } else { "" }),
            ProofKind::Answer => format!("the answer of {url}"),
            ProofKind::Tests => "its tests pass".into(),
        }
    });
    let path =
        |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
    let status = serde_json::json!(run.status).as_str().unwrap_or_default().replace('_', " ");
    output::fields([
        ("status", status),
        ("cause", run.error.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("proof", proof.unwrap_or_default()),
        ("screenshot", path(&run.screenshot)),
        ("install", commands(&record.install)),
        ("start", commands(&start)),
        ("test", commands(&record.test)),
        ("secrets", record.secrets.join(", ")),
        ("record", path(&run.record_file)),
        ("profile", run.profile.as_ref().map(|it| format!("{} of {}", it.name, it.scope)).unwrap_or_default()),
        ("tokens", Some(run.tokens).filter(|tokens| *tokens > 0).map(|it| it.to_string()).unwrap_or_default()),
    ])?;
    if run.status == SetupStatus::NeedsInput && !run.needs.is_empty() {
        let row = |need: &Need| {
            [
                format!("{}{}", need.name, if need.optional { " (optional)" } else { "" }),
                need.found.clone(),
                need.command.clone(),
            ]
        };
        output::line("")?;
        output::table(["MISSING", "FROM", "TO GIVE IT"], run.needs.iter().map(row))?;
        output::note("\nSetup goes on when the last is given. `prestage setup --without NAME` tries without one.");
    }
    if let Some(profile) = &run.existing_profile {
        let ways = "Add `--existing-profile first` to run it ahead of the new one, or `--existing-profile replace`.";
        output::note(format!("{} {ways}", in_the_way(profile)));
    }
    run.warnings.iter().for_each(output::warn);
    if run.warm {
        output::note("The next `prestage run` starts warm.");
    }
    Ok(())
}
